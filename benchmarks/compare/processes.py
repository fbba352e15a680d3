"""Child processes that never outlive the script, and the network namespaces that they run in."""

import contextlib
import ctypes
import fcntl
import os
import shlex
import signal
import socket
import struct
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

Command = Sequence[str | int | Path]
Environment = dict[str, str]
Process = subprocess.Popen[str]

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
TCP_LISTEN = "0A"
PR_SET_PDEATHSIG = 1
GRACE_SECONDS = 2
RUN_TIMEOUT_SECONDS = 120

libc = ctypes.CDLL(None, use_errno=True)


class Failure(Exception):
    """An error that is reported to the user without a traceback."""


def _end_with_parent() -> None:
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def _end_group(process: Process) -> None:
    # killpg is safe here: the group's id cannot be reused until its leader has been reaped.
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, signal_number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)


@contextlib.contextmanager
def started(
    command: Command, environment: Environment | None = None, shows_errors: bool = False
) -> Iterator[Process]:
    """Runs the command in a process group of its own, and kills that group after the block. With
    `shows_errors`, the command writes to this script's stderr."""
    try:
        process = subprocess.Popen(
            [str(word) for word in command],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if shows_errors else subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=_end_with_parent,  # noqa: PLW1509 (this script starts no threads)
        )
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
    with process:
        try:
            yield process
        finally:
            _end_group(process)


def await_output(process: Process, timeout: float | None = RUN_TIMEOUT_SECONDS) -> str:
    assert isinstance(process.args, list)
    command = shlex.join(process.args)
    try:
        output, errors = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        raise Failure(f"'{command}' did not end within {timeout} s") from None
    if process.returncode != 0:
        printed = output + (errors or "")
        raise Failure(f"'{command}' ended with {process.returncode}:\n{printed}".strip())
    return output


def run(
    command: Command,
    environment: Environment | None = None,
    timeout: float | None = RUN_TIMEOUT_SECONDS,
    shows_errors: bool = False,
) -> str:
    with started(command, environment, shows_errors) as process:
        return await_output(process, timeout)


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _enter_as_user() -> None:
    """Becomes root of a new user namespace, so that child processes may make network devices."""
    user, group = os.geteuid(), os.getegid()
    _check(libc.unshare(CLONE_NEWUSER | CLONE_NEWNET))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")


def _raise_loopback() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def enter_own_network() -> None:
    """Enters a new network namespace, or UCX and libfabric would use the external interface."""
    try:
        if libc.unshare(CLONE_NEWNET) != 0:
            _enter_as_user()
        _raise_loopback()
    except OSError as error:
        raise Failure(
            f"cannot set up a network namespace ({error.strerror}), and nothing is measured "
            "outside one. Run as root with CAP_SYS_ADMIN, or allow unprivileged user namespaces."
        ) from None


@contextlib.contextmanager
def _current_network() -> Iterator[int]:
    with open("/proc/self/ns/net", "rb") as namespace:
        yield namespace.fileno()


@contextlib.contextmanager
def inside(namespace: int) -> Iterator[None]:
    """Runs the block in the network namespace with this fd."""
    with _current_network() as previous:
        _check(libc.setns(namespace, CLONE_NEWNET))
        try:
            yield
        finally:
            _check(libc.setns(previous, CLONE_NEWNET))


@contextlib.contextmanager
def new_network() -> Iterator[int]:
    """Yields the fd of a new network namespace, without entering that namespace."""
    with _current_network() as previous:
        enter_own_network()
        with _current_network() as new:
            _check(libc.setns(previous, CLONE_NEWNET))
            yield new


def is_listening(port: int) -> bool:
    sockets = (line.split() for line in Path("/proc/self/net/tcp").read_text().splitlines())
    return any(row[1].endswith(f":{port:04X}") and row[3] == TCP_LISTEN for row in sockets)
