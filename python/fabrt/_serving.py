"""Handlers: how a message reaches one, and how its result becomes the reply."""

import asyncio
import errno
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from inspect import isawaitable
from traceback import format_exception_only
from types import CoroutineType
from typing import Any, TypeAlias

from . import _exiting
from ._errors import Error, ReplyError
from ._log import logger
from ._loops import LoopThread, TaskStarter
from ._memory import Buffer, payload_of
from ._native import Core
from ._peer import Peer

_MAX_FAILURE_TEXT = 1000


class Message:
    """An incoming send or call. It stays valid after its handler has returned."""

    __slots__ = ("_core", "_runtime", "method", "data", "_peer_id", "request", "_timeout_ms")

    def __init__(
        self, core: Core, runtime: object, method: int, data: bytes, peer_id: int, request: int, timeout_ms: int
    ) -> None:
        self._core = core
        self._runtime = runtime
        self.method = method
        self.data = data
        self._peer_id = peer_id
        self.request = request
        """A number that identifies a call in `EventKind.GIVEN_UP`. It is 0 for a send."""
        self._timeout_ms = timeout_ms

    @property
    def peer(self) -> Peer:
        """The sender."""
        return Peer(self._core, self._runtime, self._peer_id)

    @property
    def timeout(self) -> float | None:
        """How many more seconds the sender would wait when the message arrived, or None for ever."""
        return self._timeout_ms / 1000 or None

    def __repr__(self) -> str:
        return f"<fabrt.Message for method {self.method}, {len(self.data)} bytes>"


Handler: TypeAlias = Callable[[Message], "Buffer | None | Awaitable[Buffer | None] | Future[Any]"]


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def _removed(message: Message) -> None:
    raise LookupError("the handler was removed while the message was arriving")


class Handlers:
    """The handlers of one runtime."""

    def __init__(self) -> None:
        self._by_method: dict[int, tuple[Handler, TaskStarter | None]] = {}
        self._loop_thread: LoopThread | None = None

    def set(self, core: Core, method: int, handler: Handler | None, loop: asyncio.AbstractEventLoop | None) -> None:
        if handler is None:
            core.serve(method, False)
            if method in self._by_method:  # The dispatcher may be waiting for the GIL with a message.
                self._by_method[method] = _removed, None
            return
        if not callable(handler):
            raise TypeError(f"a handler must be callable, not {type(handler).__name__}")
        self._by_method[method] = handler, TaskStarter(loop) if loop else None
        try:
            core.serve(method, True)
        except BaseException:
            del self._by_method[method]
            raise

    def handle(self, message: Message) -> None:
        """Run on the dispatcher for each message."""
        try:
            handler, starter = self._by_method[message.method]
            result = handler(message)
            if type(result) is bytes or result is None:
                self._reply(message, result)
            elif type(result) is CoroutineType:
                (starter or self._own_starter()).start(result, partial(self._finish, message))
            elif isinstance(result, Future):
                result.add_done_callback(partial(self._finish, message))
            elif isawaitable(result):
                (starter or self._own_starter()).start(_awaited(result), partial(self._finish, message))
            else:
                self._reply(message, result)
        except BaseException as error:
            self._fail(message, error)

    def _own_starter(self) -> TaskStarter:
        if not self._loop_thread:
            self._loop_thread = LoopThread()
        return self._loop_thread.starter

    def close(self) -> None:
        self._by_method.clear()
        if self._loop_thread:
            self._loop_thread.stop()

    def _finish(self, message: Message, future: "Future[Any] | asyncio.Future[Any]") -> None:
        if future.cancelled():
            self._refuse(message, ReplyError(ReplyError.HANDLER_FAILED, b"it was cancelled"))
            return
        try:
            self._reply(message, future.result())
        except BaseException as error:
            self._fail(message, error)

    def _reply(self, message: Message, result: Any, code: int = 0) -> None:
        if not message.request:
            return
        payload = b"" if result is None else payload_of(result)
        try:
            message._core.reply(message.request, code, payload)
        except Error as error:
            if error.errno not in (errno.ENOENT, errno.ESHUTDOWN):  # The caller or this runtime is gone.
                raise

    def _refuse(self, message: Message, error: ReplyError) -> None:
        self._reply(message, error.data, error.code)

    def _fail(self, message: Message, error: BaseException) -> None:
        if isinstance(error, SystemExit) and _exiting.thread:
            return
        if isinstance(error, ReplyError) and error.code != ReplyError.HANDLER_FAILED and message.request:
            try:
                return self._refuse(message, error)
            except Exception as invalid:
                error = invalid
        logger.error("the handler for method %d has failed", message.method, exc_info=error)
        text = "".join(format_exception_only(type(error), error)).strip()[:_MAX_FAILURE_TEXT]
        self._refuse(message, ReplyError(ReplyError.HANDLER_FAILED, text.encode(errors="replace")))
