"""The thread that steps a runtime and at the end closes it, and the interpreter's exit."""

import atexit
import errno
import os
import threading
import time
from collections.abc import Callable

from . import _exiting, _log
from ._errors import error_for
from ._native import Core

# How long a handler that does not return can delay the interpreter's exit.
_EXIT_SECONDS = 5

_running: "set[Dispatcher]" = set()


class Dispatcher:
    """Runs a runtime's handlers, listeners and callbacks, one at a time."""

    def __init__(
        self,
        core: Core,
        on_message: Callable[[int, bytes, int, int, int], None],
        on_event: Callable[[int, int, int, int, int, bytes, int], None],
        on_closed: Callable[[], None],
    ) -> None:
        self._core = core
        self._process = os.getpid()
        self._has_ended = threading.Event()
        self.is_stopped = False
        self._thread = threading.Thread(
            target=self._run, args=(on_message, on_event, on_closed), name="fabrt-dispatcher", daemon=True
        )
        _running.add(self)
        try:
            if _exiting.thread:
                raise error_for(errno.ESHUTDOWN, b"the interpreter is exiting")
            self._thread.start()
        except BaseException:
            _running.discard(self)
            self.stop()
            raise

    def _run(
        self,
        on_message: Callable[[int, bytes, int, int, int], None],
        on_event: Callable[[int, int, int, int, int, bytes, int], None],
        on_closed: Callable[[], None],
    ) -> None:
        try:
            self._core.dispatch(on_message, on_event, _log.deliver)
            on_closed()
        finally:
            _running.discard(self)
            self._has_ended.set()

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child, in which the thread does not exist."""
        return self._process != os.getpid()

    def stop(self) -> None:
        """Make the thread close the runtime. This never blocks, so a finalizer may call it."""
        self.is_stopped = True
        self._core.stop()

    def join(self, timeout: float | None = None) -> bool:
        """Wait until the runtime has closed, unless that would be for ever. Return False at the timeout."""
        return self.is_inherited or threading.current_thread() is self._thread or self._has_ended.wait(timeout)


@atexit.register
def _close_all() -> None:
    """No progress thread may outlive the libraries that it uses."""
    _exiting.thread = threading.get_ident()
    dispatchers = list(_running)
    for dispatcher in dispatchers:
        dispatcher.stop()
    deadline = time.monotonic() + _EXIT_SECONDS
    for dispatcher in dispatchers:
        if not dispatcher.join(deadline - time.monotonic()):
            _log.logger.warning("a runtime stays open at exit, because one of its handlers has not returned")
