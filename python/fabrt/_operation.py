"""The object that every operation returns."""

import asyncio
from collections.abc import Callable, Generator
from inspect import iscoroutinefunction
from typing import Any, Generic, TypedDict, TypeVar

from ._errors import Error
from ._log import logger
from ._native import Ticket
from ._waking import when_done

T = TypeVar("T", covariant=True)


def check_callback(callback: object) -> None:
    """Refuse what the dispatcher could not run."""
    if not callable(callback) or iscoroutinefunction(callback):
        raise TypeError(f"a listener or callback must be a plain function, not {callback!r}")


class Operation(Generic[T]):
    """An operation that has been submitted. Poll it, wait for it in any thread, or await it in any loop.

    The operation goes on if this object is dropped. Its buffers stay borrowed until it has ended. A
    failure that nothing has retrieved is logged.
    """

    __slots__ = ("_ticket", "_runtime")

    def __init__(self, ticket: Ticket, runtime: object) -> None:
        self._ticket = ticket
        self._runtime = runtime  # This keeps the runtime open.

    def done(self) -> bool:
        """Return whether the operation has ended, and so has returned its buffers."""
        return self._ticket.done()

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for up to `timeout` seconds, without the GIL, and return `done()`."""
        return self._ticket.wait(timeout)

    def result(self, timeout: float | None = None) -> T:
        """Wait for the operation, and return its result or raise its `Error`.

        If the operation has not ended after `timeout` seconds, this raises `TimeoutError` and the
        operation goes on. To end it instead, give the timeout to the method that submits it.
        """
        self._ticket.wait(timeout)
        result: T = self._ticket.result()
        return result

    def exception(self, timeout: float | None = None) -> Error | None:
        """Like `result`, but return the operation's failure, or None if it has succeeded."""
        has_ended = self.wait(timeout)
        try:
            self._ticket.result()
        except Error as error:
            if not has_ended:
                raise
            return error
        return None

    def cancel(self) -> bool:
        """Ask the operation to end with ECANCELED. Return False if it is too late for that.

        The operation may still succeed. It may use its buffers until `done()` is true.
        """
        return self._ticket.cancel()

    def add_done_callback(self, callback: "Callable[[Operation[T]], object]") -> None:
        """Call `callback(self)` on the dispatcher when the operation ends, or at once if it has ended."""
        check_callback(callback)

        def run() -> None:
            try:
                callback(self)
            except Exception:
                logger.exception("an operation's callback has failed")

        if not self._ticket.call_when_done(run):
            run()

    @property
    def elapsed(self) -> float | None:
        """For a write or read of 64 KiB or more that has ended, the seconds since its submission."""
        return self._ticket.elapsed_ns() / 1e9 or None

    def __await__(self) -> Generator[Any, None, T]:
        """Cancelling the task that awaits the operation cancels the operation too."""
        ticket = self._ticket
        try:
            yield from when_done(ticket)
        except asyncio.CancelledError:
            ticket.cancel()
            raise
        result: T = ticket.result()
        return result

    def __repr__(self) -> str:
        return f"<fabrt.Operation, {'done' if self.done() else 'pending'}>"


class Options(TypedDict, total=False):
    """The keyword arguments of every send, call, atomic, write and read."""

    timeout: float | None
    """Seconds after which the operation is cancelled, and fails with `TimeoutError`."""
    after: Operation[object] | None
    """Start once this operation has succeeded. If it fails, end with ECANCELED and have no effect."""
    fence: bool
    """Start once all earlier operations on this peer have taken effect. End with ECANCELED if any has
    failed since the last `Peer.flush`."""
    hard_timeout: bool
    """Drop the peer if that is the only way to get the buffers back at the timeout."""
