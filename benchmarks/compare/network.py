"""A network of the script's own: UCX and libfabric would otherwise use the outward interface."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

from .processes import Failure, libc

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
TCP_LISTEN = "0A"


def _enter_as_user():
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _raise_loopback():
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def enter_own_network():
    try:
        if libc.unshare(CLONE_NEWNET) != 0:
            _enter_as_user()
        _raise_loopback()
    except OSError as error:
        raise Failure(
            f"cannot set up a network namespace ({error.strerror}), and nothing is measured "
            "outside one. Run as root with CAP_SYS_ADMIN, or allow unprivileged user namespaces."
        ) from None


def is_listening(port):
    sockets = (line.split() for line in Path("/proc/self/net/tcp").read_text().splitlines())
    return any(row[1].endswith(f":{port:04X}") and row[3] == TCP_LISTEN for row in sockets)
