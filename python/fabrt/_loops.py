"""Runs the coroutines of `async def` handlers in an asyncio loop."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

Finish = Callable[["asyncio.Future[Any]"], object]


class TaskStarter:
    """Starts tasks in a loop from another thread. A burst of them wakes the loop only once."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._queue: deque[tuple[Coroutine[Any, Any, Any], Finish]] = deque()
        self._is_scheduled = False
        self._tasks: set[asyncio.Future[Any]] = set()  # A loop holds its tasks only weakly.

    def start(self, coroutine: Coroutine[Any, Any, Any], finish: Finish) -> None:
        """Run the coroutine, and then `finish(task)`. Raise RuntimeError if the loop is closed."""
        if self._loop.is_closed():
            coroutine.close()
            raise RuntimeError("the handler's event loop is closed")
        self._queue.append((coroutine, finish))
        if not self._is_scheduled:
            self._is_scheduled = True
            self._loop.call_soon_threadsafe(self._start_queued)

    def _start_queued(self) -> None:
        self._is_scheduled = False
        for _ in range(len(self._queue)):
            self._start_one(*self._queue.popleft())

    def _start_one(self, coroutine: Coroutine[Any, Any, Any], finish: Finish) -> None:
        def end(task: "asyncio.Future[Any]") -> None:
            self._tasks.discard(task)
            finish(task)

        task = self._loop.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(end)


class LoopThread:
    """A loop in a thread of its own, for handlers that were set outside any loop."""

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self.starter = TaskStarter(self._loop)
        threading.Thread(target=self._run, name="fabrt-asyncio", daemon=True).start()

    def _run(self) -> None:
        with self._runner:
            self._loop.run_forever()

    def stop(self) -> None:
        """Make the thread cancel its tasks and end."""
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._loop.stop)
