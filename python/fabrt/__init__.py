"""Remote calls, remote memory access and atomics, for threads and asyncio.

    with fabrt.Runtime() as rt:
        rt.serve(1, lambda message: message.data.upper())
        peer = rt.connect(f"127.0.0.1:{rt.listen('127.0.0.1:0')}")
        assert peer.call(1, b"hello").result() == b"HELLO"

The manual's page docs/python.md explains the package. Start with `Runtime`.
"""

from . import _loading  # isort: split

from ._errors import Error, ReplyError
from ._events import Event, EventKind
from ._layout import Layout
from ._memory import Buffer, Indexes, dmabuf, raw_memory
from ._native import Memory
from ._operation import Operation, Options
from ._peer import Atomic, Peer, Segment, WriteOptions
from ._region import Allocation, Key, Region
from ._reports import Connection, Device, DeviceKind, Finding, FindingKind, Native, survey, topology_of
from ._runtime import Runtime
from ._serving import Handler, Message

__version__: str = _loading.version

__all__ = [
    "Allocation",
    "Atomic",
    "Buffer",
    "Connection",
    "Device",
    "DeviceKind",
    "Error",
    "Event",
    "EventKind",
    "Finding",
    "FindingKind",
    "Handler",
    "Indexes",
    "Key",
    "Layout",
    "Memory",
    "Message",
    "Native",
    "Operation",
    "Options",
    "Peer",
    "Region",
    "ReplyError",
    "Runtime",
    "Segment",
    "WriteOptions",
    "dmabuf",
    "raw_memory",
    "survey",
    "topology_of",
]
