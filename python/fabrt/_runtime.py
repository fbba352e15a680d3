"""The runtime, which owns peers, regions and handlers."""

from __future__ import annotations

import asyncio
import errno
import math
import os
import select
import warnings
import weakref
from collections.abc import Callable, Iterable
from types import TracebackType

from . import _log
from ._dispatcher import Dispatcher
from ._errors import error_for, ignoring
from ._events import Event, EventKind
from ._memory import Buffer, memory_of
from ._operation import Operation, check_callback
from ._peer import Peer
from ._region import Allocation, Region, rights_of
from ._reports import Device, counters_in, devices_in, rows
from ._serving import Handler, Handlers, Message
from ._settings import Setting, format_settings

Listener = Callable[[Event], object]


class Runtime:
    """One endpoint of fabrt. Any thread may use it.

    The keyword arguments are the settings of docs/settings.md, such as `secret`, `name` and
    `provider`. `progress` is always "thread", so peers' writes and reads never wait for Python
    code. `log` follows the level that the logger "fabrt" has now, unless it is given.

    Use it in a `with` or `async with` statement, or call `close`.
    """

    def __init__(self, **settings: Setting) -> None:
        if settings.pop("progress", None) not in (None, "thread"):
            raise ValueError("the package works only with progress='thread'")
        options = format_settings({"log": _log.current_setting(), **settings})
        self._handlers = Handlers()
        self._listeners: list[Listener] = []
        self._dispatcher = Dispatcher()
        self._core = self._dispatcher.open(options, _Callbacks(self))
        weakref.finalize(self, _close_dropped, self._dispatcher).atexit = False

    # ---- Peers ----

    def listen(self, address: str) -> int:
        """Listen at "host:port", and return the port. With port 0, the system chooses one.

        An address other than loopback needs the setting `secret` or `allow_anyone`.
        """
        return self._core.listen(address)

    def unlisten(self, port: int) -> None:
        """Stop listening on `port`. Peers that are connected stay connected."""
        self._core.unlisten(port)

    def connect(self, address: str, *, timeout: float | None = None, wait_for_ready: bool = False) -> Peer:
        """Connect to "host:port". The peer is usable at once: if the connect fails, its operations do too.

        With `wait_for_ready`, a server that is not there yet is tried again until the timeout.
        """
        ticket = self._core.connect(address, {"timeout": timeout, "wait_for_ready": wait_for_ready})
        return Peer(self._core, self, ticket)

    def peers(self) -> list[Peer]:
        """Return the peers that are up."""
        return [Peer(self._core, self, int(number)) for [number] in rows(self._core.peers(), 1)]

    # ---- Memory ----

    def register(
        self,
        buffer: Buffer,
        *,
        read: bool = False,
        write: bool = False,
        atomic: bool = False,
        rails: Iterable[int] = (),
    ) -> Region:
        """Register a buffer, and give the holders of its key these rights.

        Device memory must be registered even for this side's own writes and reads. `rails` replaces
        fabrt's choice of the nearest rails.
        """
        return Region(self._core.register(memory_of(buffer), rights_of(read, write, atomic), rails), self)

    def alloc(self, size: int, *, read: bool = False, write: bool = False, atomic: bool = False) -> Allocation:
        """Allocate and register zeroed host memory, which a peer on this host accesses directly."""
        return Allocation(self._core.alloc(size, rights_of(read, write, atomic)), self)

    # ---- Handlers and events ----

    def serve(self, method: int, handler: Handler | None, *, loop: asyncio.AbstractEventLoop | None = None) -> None:
        """Set the handler for `method`, or remove it with None. Its result is the reply to a call.

        A plain function runs on the dispatcher, in the order of the messages. It should be quick, and
        cannot wait for this runtime's operations. It may return a `concurrent.futures.Future`.

        An `async def` function runs as a task of `loop`. The default is the running loop or, outside
        any loop, one in a thread of the runtime's.

        An exception is logged, and fails the call with a `ReplyError`.
        """
        self._handlers.set(self._core, method, handler, loop or asyncio._get_running_loop())

    def on_event(self, listener: Listener) -> None:
        """Call `listener` on the dispatcher for each event. Add it before connecting or listening.

        While there is a listener, a peer's write with `notify` ends only after the listener has run.
        """
        check_callback(listener)
        self._listeners.append(listener)
        self._core.want_events(True)

    def off_event(self, listener: Listener) -> None:
        """Remove a listener."""
        self._listeners.remove(listener)
        with ignoring(errno.ESHUTDOWN):
            self._core.want_events(bool(self._listeners))

    # ---- Waits ----

    def sleep(self, seconds: float) -> Operation[None]:
        """Return an operation that ends after `seconds`, for `after` or `add_done_callback`."""
        return Operation(self._core.sleep(math.ceil(seconds * 1e6)), self)

    def ready(self, fd: int, events: int = select.POLLIN, *, timeout: float | None = None) -> Operation[int]:
        """Return an operation that ends when `fd` is ready. Its result has the events of `select.poll`."""
        duplicate = _Duplicate(fd)
        return Operation(self._core.ready(duplicate.fd, events, duplicate, {"timeout": timeout}), self)

    # ---- Reports ----

    def stats(self) -> dict[str, int]:
        """Return the counters, which docs/settings.md lists."""
        return counters_in(self._core.stats())

    def topology(self) -> list[Device]:
        """Return this runtime's NICs in the order of their rails, and then the host's accelerators."""
        return devices_in(self._core.topology())

    # ---- Ending ----

    def drain(self, *, timeout: float | None = None) -> Operation[None]:
        """Stop listening, take no new messages, answer the open calls, and disconnect every peer.

        What peers send meanwhile fails there with ESHUTDOWN, and is not in doubt.
        """
        return Operation(self._core.drain({"timeout": timeout}), self)

    @property
    def closed(self) -> bool:
        """Whether `close` has been called, or this is a forked child."""
        return self._dispatcher.is_stopped or self._dispatcher.is_inherited

    def close(self) -> None:
        """End every operation with ECANCELED, drop the peers, and return the memory of all regions.

        This waits for a handler that is running, but for no peer: use `Peer.flush` or `drain` first.
        In a handler, it returns at once, and the runtime closes after the handler.
        """
        self._dispatcher.stop()
        self._dispatcher.join()

    def __enter__(self) -> Runtime:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()

    async def __aenter__(self) -> Runtime:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._dispatcher.stop()
        await asyncio.to_thread(self._dispatcher.join)


class _Duplicate:
    """An fd that stays open while libfabrt watches it, whatever the program does with its own."""

    def __init__(self, fd: int) -> None:
        self.fd = os.dup(fd)
        weakref.finalize(self, os.close, self.fd).atexit = False


class _Callbacks:
    """What the dispatcher calls. It holds the runtime only weakly, so that one that is dropped closes."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = weakref.ref(runtime)

    def on_message(self, method: int, data: bytes, peer_id: int, request: int, timeout_ms: int) -> None:
        if runtime := self._runtime():
            runtime._handlers.handle(Message(runtime._core, runtime, method, data, peer_id, request, timeout_ms))

    def on_event(
        self, kind: int, peer_id: int, value: int, request: int, number: int, detail: bytes, in_doubt: int
    ) -> None:
        if not (runtime := self._runtime()):
            return
        error = error_for(number, detail, in_doubt) if number else None
        event = Event(EventKind(kind), Peer(runtime._core, runtime, peer_id), error, value, request)
        for listener in list(runtime._listeners):
            try:
                listener(event)
            except Exception:
                _log.logger.exception("an event listener has failed")

    def on_closed(self) -> None:
        if runtime := self._runtime():
            runtime._handlers.close()
            runtime._listeners.clear()


def _close_dropped(dispatcher: Dispatcher) -> None:
    was_open = not (dispatcher.is_stopped or dispatcher.is_inherited)
    dispatcher.stop()
    if was_open:
        warnings.warn("a fabrt.Runtime was dropped without being closed", ResourceWarning, stacklevel=1)
