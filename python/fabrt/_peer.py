"""A connection to another runtime, and the operations on it."""

from __future__ import annotations

import enum
import errno
import operator
from collections.abc import Iterable
from typing import TypeAlias, Unpack

from ._errors import ignoring
from ._layout import Layout
from ._memory import Buffer, Indexes, memory_of, payload_of
from ._native import Core, Memory, Ticket
from ._operation import Operation, Options
from ._region import Key
from ._reports import Connection, connection_in, counters_in, rows

Segment: TypeAlias = tuple[Buffer, Key, int]
"""A local buffer, a key, and an offset within the key's memory."""


class WriteOptions(Options, total=False):
    """The keyword arguments of every write."""

    notify: int | None
    """Give the target an `EventKind.NOTIFY` with this value, once the data has arrived."""
    high_pps: bool
    """A hint to favour packet rate."""


class Atomic(enum.IntEnum):
    """The kinds of atomic. MIN and MAX compare signed numbers, and UMIN and UMAX unsigned ones."""

    LOAD = 0
    SWAP = 1
    COMPARE_SWAP = 2
    ADD = 3
    AND = 4
    OR = 5
    XOR = 6
    MIN = 7
    MAX = 8
    UMIN = 9
    UMAX = 10


def _word(value: int, width: int) -> int:
    """Return a signed or unsigned number as an unsigned word."""
    if width not in (4, 8):
        raise ValueError(f"width must be 4 or 8, not {width!r}")
    number, limit = operator.index(value), 1 << 8 * width
    if not -limit // 2 <= number < limit:
        raise ValueError(f"{number} is out of range of {width} bytes")
    return number % limit


def _borrowed(segments: Iterable[Segment]) -> tuple[tuple[Memory, Key, int], ...]:
    return tuple([(memory_of(buffer), key, offset) for buffer, key, offset in segments])


class Peer:
    """A connection to another runtime. Both sides can do the same things, from any thread.

    Objects for the same connection are equal, so a peer can be a key of a dict. Dropping the object
    does not disconnect.

    A method that returns an `Operation` raises at once for a bad argument, a full queue
    (`BlockingIOError`) or a closed runtime. Any other failure is the operation's.
    """

    __slots__ = ("_core", "_runtime", "_target", "_id")

    def __init__(self, core: Core, runtime: object, target: int | Ticket) -> None:
        self._core = core
        self._runtime = runtime
        self._target = target
        self._id = target if isinstance(target, int) else target.peer_id()

    # ---- Messages ----

    def send(self, method: int, data: Buffer = b"", **options: Unpack[Options]) -> Operation[None]:
        """Send a copy of `data` to the peer's handler for `method`. It ends when the handler has run."""
        return Operation(self._core.send(self._target, method, payload_of(data), options), self._runtime)

    def call(self, method: int, data: Buffer = b"", **options: Unpack[Options]) -> Operation[bytes]:
        """Like `send`, but the result is the reply. If the handler fails, it raises `ReplyError`."""
        return Operation(self._core.call(self._target, method, payload_of(data), options), self._runtime)

    # ---- Writes and reads. The result of each is its number of bytes. ----

    def write(self, data: Buffer, key: Key, offset: int = 0, **options: Unpack[WriteOptions]) -> Operation[int]:
        """Copy all of `data` to `offset` in the key's memory. Leave `data` unchanged until the end."""
        return self._vector(True, [(data, key, offset)], options)

    def read(self, into: Buffer, key: Key, offset: int = 0, **options: Unpack[Options]) -> Operation[int]:
        """Fill all of `into`, from `offset` in the key's memory."""
        return self._vector(False, [(into, key, offset)], options)

    def writev(self, segments: Iterable[Segment], **options: Unpack[WriteOptions]) -> Operation[int]:
        """Write each `(data, key, offset)`, as one operation."""
        return self._vector(True, segments, options)

    def readv(self, segments: Iterable[Segment], **options: Unpack[Options]) -> Operation[int]:
        """Read each `(into, key, offset)`, as one operation."""
        return self._vector(False, segments, options)

    def write_pages(
        self,
        pool: Buffer,
        key: Key,
        *,
        local: Indexes,
        remote: Indexes,
        page_size: int,
        offset: int = 0,
        local_stride: int | None = None,
        remote_stride: int | None = None,
        **options: Unpack[WriteOptions],
    ) -> Operation[int]:
        """Copy page `local[i]` of `pool` to page `remote[i]` of the key's memory, for each i.

        The remote page 0 is at `offset`. A stride is the distance between pages, by default
        `page_size`. All are in bytes. The lists are copied, so they may change afterwards.
        """
        sides = Layout(local, local_stride), Layout(remote, remote_stride)
        return self._strided(True, [(pool, key, offset)], 1, page_size, *sides, options)

    def read_pages(
        self,
        pool: Buffer,
        key: Key,
        *,
        local: Indexes,
        remote: Indexes,
        page_size: int,
        offset: int = 0,
        local_stride: int | None = None,
        remote_stride: int | None = None,
        **options: Unpack[Options],
    ) -> Operation[int]:
        """Like `write_pages`, but copy the remote pages into `pool`."""
        sides = Layout(local, local_stride), Layout(remote, remote_stride)
        return self._strided(False, [(pool, key, offset)], 1, page_size, *sides, options)

    def write_strided(
        self,
        layers: Iterable[Segment],
        *,
        local: Layout,
        remote: Layout,
        slice_size: int,
        slice_count: int = 1,
        **options: Unpack[WriteOptions],
    ) -> Operation[int]:
        """Write the same slices of the same pages in each layer, as one operation.

        A layer is `(pool, key, offset)`, with the offset of its remote page 0. Each page has
        `slice_count` slices of `slice_size` bytes, and a `Layout` says where one side keeps them.
        """
        return self._strided(True, layers, slice_count, slice_size, local, remote, options)

    def read_strided(
        self,
        layers: Iterable[Segment],
        *,
        local: Layout,
        remote: Layout,
        slice_size: int,
        slice_count: int = 1,
        **options: Unpack[Options],
    ) -> Operation[int]:
        """Like `write_strided`, but copy the remote slices into the pools."""
        return self._strided(False, layers, slice_count, slice_size, local, remote, options)

    def _vector(self, is_write: bool, segments: Iterable[Segment], options: Options) -> Operation[int]:
        return Operation(self._core.vector(self._target, is_write, _borrowed(segments), options), self._runtime)

    def _strided(
        self,
        is_write: bool,
        layers: Iterable[Segment],
        slice_count: int,
        slice_size: int,
        local: Layout,
        remote: Layout,
        options: Options,
    ) -> Operation[int]:
        if not (isinstance(local, Layout) and isinstance(remote, Layout)):
            raise TypeError("`local` and `remote` must each be a fabrt.Layout, such as Layout(pages)")
        ticket = self._core.strided(
            self._target,
            is_write,
            _borrowed(layers),
            slice_count,
            slice_size,
            *local.resolve(slice_count, slice_size),
            *remote.resolve(slice_count, slice_size),
            options,
        )
        return Operation(ticket, self._runtime)

    # ---- Atomics. The result of each is the old value, as an unsigned number. ----

    def atomic(
        self,
        kind: Atomic,
        key: Key,
        offset: int = 0,
        value: int = 0,
        *,
        expected: int = 0,
        width: int = 8,
        **options: Unpack[Options],
    ) -> Operation[int]:
        """Apply `kind` with `value` to an aligned word of 4 or 8 bytes. It is ordered with sends and calls."""
        operands = _word(value, width), _word(expected, width)
        return Operation(self._core.atomic(self._target, kind, width, key, offset, *operands, options), self._runtime)

    def load(self, key: Key, offset: int = 0, *, width: int = 8, **options: Unpack[Options]) -> Operation[int]:
        """Read a word atomically."""
        return self.atomic(Atomic.LOAD, key, offset, width=width, **options)

    def add(
        self, key: Key, offset: int = 0, value: int = 1, *, width: int = 8, **options: Unpack[Options]
    ) -> Operation[int]:
        """Add `value`, which may be negative, to a word."""
        return self.atomic(Atomic.ADD, key, offset, value, width=width, **options)

    def swap(self, key: Key, offset: int, value: int, *, width: int = 8, **options: Unpack[Options]) -> Operation[int]:
        """Store `value` in a word."""
        return self.atomic(Atomic.SWAP, key, offset, value, width=width, **options)

    def compare_swap(
        self, key: Key, offset: int, *, expected: int, value: int, width: int = 8, **options: Unpack[Options]
    ) -> Operation[int]:
        """Store `value` in a word if that holds `expected`."""
        return self.atomic(Atomic.COMPARE_SWAP, key, offset, value, expected=expected, width=width, **options)

    # ---- The connection ----

    @property
    def connected(self) -> Operation[None]:
        """The connect, for a peer from `Runtime.connect`. Other operations need not wait for it."""
        if isinstance(self._target, int):
            raise AttributeError("only the object that Runtime.connect has returned has this attribute")
        return Operation(self._target, self._runtime)

    def flush(self, *, timeout: float | None = None, hard_timeout: bool = False) -> Operation[None]:
        """Wait for every earlier write, read, send, atomic and reply.

        Like `os.fsync`, it fails with the first failure since the previous flush, even one that has
        been raised already.
        """
        options = {"timeout": timeout, "hard_timeout": hard_timeout}
        return Operation(self._core.flush(self._target, options), self._runtime)

    def ping(self, *, timeout: float | None = None) -> Operation[None]:
        """Make a round trip that runs no handler."""
        return Operation(self._core.ping(self._target, {"timeout": timeout}), self._runtime)

    def disconnect(self) -> None:
        """Drop the peer, unless it is gone already. Its outstanding operations end with ECANCELED."""
        with ignoring(errno.ENOTCONN, errno.ESHUTDOWN):
            self._core.disconnect(self._id)

    def pause(self) -> None:
        """Run no handler for this peer's messages until `resume`. Its writes and reads go on."""
        self._core.set_paused(self._id, True)

    def resume(self) -> None:
        """End a `pause`."""
        self._core.set_paused(self._id, False)

    def watch(self, timeout: float | None) -> None:
        """Drop the peer after `timeout` seconds of silence, even if nothing waits for it. None ends that."""
        self._core.watch(self._id, timeout)

    @property
    def address(self) -> str:
        """The peer's "host:port". It is known until the end of the peer's `EventKind.PEER_DOWN`."""
        [[address]] = rows(self._core.peer_address(self._id), 1)
        return address

    def describe(self) -> Connection:
        """Return what the two runtimes have negotiated. The peer must be up."""
        return connection_in(self._core.describe(self._id))

    def stats(self) -> dict[str, int]:
        """Return this peer's counters, which docs/settings.md lists."""
        return counters_in(self._core.peer_stats(self._id))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Peer) and self._core is other._core and self._id == other._id

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        try:
            return f"<fabrt.Peer {self.address}>"
        except OSError:
            return "<fabrt.Peer, gone>"
