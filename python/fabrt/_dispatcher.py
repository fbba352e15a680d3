"""The thread that steps a runtime and at the end closes it, and the interpreter's exit."""

import atexit
import errno
import os
import threading
import time
from typing import Protocol

from . import _exiting, _log
from ._errors import exception_to_raise
from ._native import Core

# How long a handler that does not return can delay the interpreter's exit.
_EXIT_SECONDS = 5

_running: "set[Dispatcher]" = set()


class Callbacks(Protocol):
    def on_message(self, method: int, data: bytes, peer_id: int, request: int, timeout_ms: int) -> None: ...
    def on_event(
        self, kind: int, peer_id: int, value: int, request: int, number: int, detail: bytes, in_doubt: int
    ) -> None: ...
    def on_closed(self) -> None: ...


class Dispatcher:
    """Opens a runtime, and runs its handlers, listeners and callbacks, one at a time."""

    def __init__(self) -> None:
        self._core: Core | None = None
        self.is_stopped = False
        self._process = os.getpid()
        self._has_ended = threading.Event()
        self._thread: threading.Thread | None = None

    def open(self, options: bytes, callbacks: Callbacks) -> Core:
        # An exit that begins from here on waits for this runtime, even while it is being opened.
        _running.add(self)
        try:
            self._check_not_exiting()
            self._core = Core(options)
            self._check_not_exiting()
            self._thread = threading.Thread(
                target=self._run, args=(self._core, callbacks), name="fabrt-dispatcher", daemon=True
            )
            self._thread.start()
            return self._core
        except BaseException:
            self.stop()
            self._core = self._thread = None  # This closes a runtime whose thread has not started.
            self._end()
            raise

    @staticmethod
    def _check_not_exiting() -> None:
        if _exiting.thread:
            raise exception_to_raise(errno.ESHUTDOWN, b"the interpreter is exiting", False)

    def _run(self, core: Core, callbacks: Callbacks) -> None:
        try:
            core.dispatch(callbacks.on_message, callbacks.on_event, _log.deliver)
            callbacks.on_closed()
        finally:
            self._end()

    def _end(self) -> None:
        _running.discard(self)
        self._has_ended.set()

    @property
    def thread_id(self) -> int | None:
        thread = self._thread
        return thread.ident if thread else None

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child, in which the thread does not exist."""
        return self._process != os.getpid()

    def stop(self) -> None:
        """Make the thread close the runtime. This never blocks, so a finalizer may call it."""
        self.is_stopped = True
        if core := self._core:
            core.stop()

    def join(self, timeout: float | None = None) -> bool:
        """Wait until the runtime has closed, unless that would be for ever. Return False at the timeout."""
        return self.is_inherited or threading.current_thread() is self._thread or self._has_ended.wait(timeout)


@atexit.register
def _close_all() -> None:
    """No progress thread may outlive the libraries that it uses."""
    _exiting.awaited = {dispatcher.thread_id for dispatcher in list(_running) if not dispatcher.is_inherited}
    _exiting.thread = threading.get_ident()
    dispatchers = list(_running)
    for dispatcher in dispatchers:
        dispatcher.stop()
    deadline = time.monotonic() + _EXIT_SECONDS
    for dispatcher in dispatchers:
        if not dispatcher.join(deadline - time.monotonic()):
            _log.logger.warning("a runtime stays open at exit, because one of its handlers has not returned")
    _exiting.awaited = set()
