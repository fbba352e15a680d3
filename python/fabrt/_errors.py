"""The exceptions that stand for libfabrt's failures."""

import contextlib
import errno
import threading
from collections.abc import Iterator
from typing import Any

from . import _exiting


class Error(OSError):
    """A failure of fabrt, with its `errno`.

    Where that applies, it is also a `TimeoutError`, `PermissionError`, `FileNotFoundError` or a
    subclass of `ConnectionError`. For EAGAIN it is a `BlockingIOError`, and for EINVAL and ERANGE a
    `ValueError`.
    """

    in_doubt: bool = False
    """False if the operation has had no effect on the peer, and never will."""


class ReplyError(Error):
    """A reply whose code is not 0. Its errno is EREMOTEIO.

    A handler raises it to give such a reply, and the call then raises it at the caller.
    """

    HANDLER_FAILED = 0xFFFF_FFFF
    """The code for any other exception in a handler. The data then describes that exception."""

    def __init__(self, code: int, data: bytes = b"") -> None:
        if not 0 < code <= self.HANDLER_FAILED:
            raise ValueError(f"the code must be from 1 to {self.HANDLER_FAILED}, not {code}")
        if code == self.HANDLER_FAILED:
            detail = f"the handler has failed: {data.decode(errors='replace')}"
        else:
            detail = f"the reply has the code {code}"
        super().__init__(errno.EREMOTEIO, detail)
        self.code = code
        self.data = data
        self.in_doubt = True

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.data)


class InvalidArgument(Error, ValueError):
    pass


class TimedOut(Error, TimeoutError):
    pass


class QueueFull(Error, BlockingIOError):
    pass


class AccessDenied(Error, PermissionError):
    pass


class NotFound(Error, FileNotFoundError):
    pass


class ConnectionRefused(Error, ConnectionRefusedError):
    pass


class ConnectionReset(Error, ConnectionResetError):
    pass


class ConnectionAborted(Error, ConnectionAbortedError):
    pass


class ShutDown(Error, BrokenPipeError):
    pass


_CLASSES: dict[int, type[Error]] = {
    errno.EINVAL: InvalidArgument,
    errno.ERANGE: InvalidArgument,
    errno.ETIMEDOUT: TimedOut,
    errno.EAGAIN: QueueFull,
    errno.EACCES: AccessDenied,
    errno.EPERM: AccessDenied,
    errno.ENOENT: NotFound,
    errno.ECONNREFUSED: ConnectionRefused,
    errno.ECONNRESET: ConnectionReset,
    errno.ECONNABORTED: ConnectionAborted,
    errno.ESHUTDOWN: ShutDown,
    errno.EPIPE: ShutDown,
}


def error_for(number: int, detail: bytes, in_doubt: int = False) -> Error:
    error = _CLASSES.get(number, Error)(number, detail.decode(errors="replace"))
    error.in_doubt = bool(in_doubt)
    return error


@contextlib.contextmanager
def ignoring(*numbers: int) -> Iterator[None]:
    """Suppress an `Error` that has one of these errno values."""
    try:
        yield
    except Error as error:
        if error.errno not in numbers:
            raise


def exception_to_raise(number: int, detail: bytes, in_doubt: int) -> BaseException:
    """Return what the extension module raises for a failure.

    The interpreter's exit closes the runtimes under any daemon threads that still use them. Those
    threads end silently, because one that prints a traceback then can abort the interpreter. The
    exit waits for the dispatchers, so their callbacks get the usual errors.
    """
    thread = threading.get_ident()
    if _exiting.thread not in (None, thread) and thread not in _exiting.awaited:
        return SystemExit()
    return error_for(number, detail, in_doubt)
