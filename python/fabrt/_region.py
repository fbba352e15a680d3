"""Registered memory, and the keys with which peers access it."""

from __future__ import annotations

import errno
from types import TracebackType
from typing import TypeVar

from ._errors import ignoring
from ._memory import Buffer, payload_of
from ._native import Memory, Registration
from ._operation import Operation

_Self = TypeVar("_Self", bound="Region")


class Key(bytes):
    """The right to access a region or window: 48 bytes that can be sent or pickled."""

    __slots__ = ()
    SIZE = 48

    def __new__(cls, data: Buffer) -> Key:
        key = super().__new__(cls, payload_of(data))  # type: ignore[arg-type]
        if len(key) != cls.SIZE:
            raise ValueError(f"a key has {cls.SIZE} bytes, not {len(key)}")
        return key

    def __repr__(self) -> str:
        return "<fabrt.Key>"  # The bytes are a secret.

    __str__ = __repr__


def rights_of(read: bool, write: bool, atomic: bool) -> int:
    return bool(read) | bool(write) << 1 | bool(atomic) << 2


class Region:
    """Memory that peers can access with its key: a whole region, or a window of one.

    It stays registered, and keeps its buffer, until `close` or until the runtime closes, even if
    this object is dropped. It can also be the local buffer of a write or read.
    """

    def __init__(self, registration: Registration, runtime: object) -> None:
        self._registration = registration
        self._runtime = runtime
        self._closing: Operation[None] | None = None
        self.key = Key(registration.key())
        self.size = len(registration.memory())
        """In bytes."""

    def window(
        self, offset: int, size: int, *, read: bool = False, write: bool = False, atomic: bool = False
    ) -> Region:
        """Return a part of this memory, with its own key and rights. It is cheap enough for one request."""
        return Region(self._registration.window(offset, size, rights_of(read, write, atomic)), self._runtime)

    def part(self, offset: int, size: int, /) -> Memory:
        """Return `size` bytes from `offset` on, as the local buffer of a write or read."""
        return self._registration.memory().part(offset, size)

    def close(self) -> Operation[None]:
        """Revoke the key, and those of all windows. Once the operation has ended, no peer touches the memory.

        It waits for this side's transfers of the memory too. A further call returns the same operation.
        """
        if self._closing is None:
            self._closing = Operation(self._registration.close(), self._runtime)
        return self._closing

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with ignoring(errno.ENOENT, errno.ESHUTDOWN):  # Its parent or its runtime has closed first.
            self.close().result()

    async def __aenter__(self: _Self) -> _Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with ignoring(errno.ENOENT, errno.ESHUTDOWN):
            await self.close()

    def __fabrt_memory__(self) -> Memory:
        return self._registration.memory()

    def __repr__(self) -> str:
        return f"<fabrt.{type(self).__name__} of {self.size} bytes>"


class Allocation(Region, Memory):
    """A region from `Runtime.alloc`. It is also a buffer, for `numpy.frombuffer` or `torch.frombuffer`.

    Its bytes stay valid for as long as anything refers to them, even after the region or the runtime
    has closed.
    """

    def __new__(cls, registration: Registration, runtime: object) -> Allocation:
        return Memory.__new__(cls, registration.memory())

    def part(self, offset: int, size: int, /) -> Memory:
        return Memory.part(self, offset, size)
