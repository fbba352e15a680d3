"""Runs the coroutines of `async def` handlers in an asyncio loop."""

import asyncio
import contextlib
import threading
import weakref
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any

# It gets the task that has ended, or a future that stands for a task that could not start.
Finish = Callable[["asyncio.Future[Any] | Future[Any]"], object]
_Queue = deque[tuple[Coroutine[Any, Any, Any], Finish]]


def _abandon(queue: _Queue) -> None:
    failed: Future[Any] = Future()
    failed.set_exception(RuntimeError("the handler's event loop is closed"))
    with contextlib.suppress(IndexError):
        while True:
            coroutine, finish = queue.popleft()
            coroutine.close()
            finish(failed)


class _Wakeup:
    """A callback that a loop has yet to run. A loop that closes drops it instead."""

    def __init__(self, run: Callable[[], None], queue: _Queue) -> None:
        self._run = run
        self._queue: _Queue | None = queue

    def __call__(self) -> None:
        self._queue = None
        self._run()

    def __del__(self) -> None:
        if self._queue:
            _abandon(self._queue)


class TaskStarter:
    """Starts tasks in a loop from another thread. A burst of them wakes the loop only once."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._queue: _Queue = deque()
        self._is_scheduled = False
        self._running: dict[asyncio.Future[Any], Finish] = {}  # A loop holds its tasks only weakly.

    def start(self, coroutine: Coroutine[Any, Any, Any], finish: Finish) -> None:
        """Run the coroutine, and then `finish`."""
        self._queue.append((coroutine, finish))
        if self._loop.is_closed():
            _abandon(self._queue)
        elif not self._is_scheduled:
            self._is_scheduled = True
            self._loop.call_soon_threadsafe(_Wakeup(self._start_queued, self._queue))

    def _start_queued(self) -> None:
        self._is_scheduled = False
        for _ in range(len(self._queue)):
            coroutine, finish = self._queue.popleft()
            task = self._loop.create_task(coroutine)
            self._running[task] = finish
            task.add_done_callback(self._end)

    def _end(self, task: asyncio.Future[Any]) -> None:
        self._running.pop(task)(task)


def _run_until_stopped(runner: asyncio.Runner) -> None:
    """A handler's SystemExit or KeyboardInterrupt fails its own call, and must not end the loop."""
    with runner:
        while True:
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                return runner.get_loop().run_forever()


class LoopThread:
    """A loop in a thread of its own, for handlers that were set outside any loop."""

    def __init__(self) -> None:
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        loop = runner.get_loop()
        self.starter = TaskStarter(loop)
        self._stop = weakref.finalize(self, loop.call_soon_threadsafe, loop.stop)
        self._stop.atexit = False
        threading.Thread(target=_run_until_stopped, args=(runner,), name="fabrt-asyncio", daemon=True).start()

    def stop(self) -> None:
        """Make the thread cancel its tasks and end. Dropping this object does that too."""
        self._stop()
