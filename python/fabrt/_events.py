"""What happens to a runtime's peers."""

import enum
from dataclasses import dataclass

from ._errors import Error
from ._peer import Peer


class EventKind(enum.IntEnum):
    PEER_UP = 1
    """A peer is connected. This comes on both sides, before any message from the peer."""
    PEER_DOWN = 2
    """A peer is gone, and `error` says why. This comes after all of its operations have ended."""
    WRITABLE = 3
    """The peer's queue has room again, after a `BlockingIOError`."""
    NOTIFY = 4
    """A peer's write with `notify=value` has ended."""
    RAIL_DOWN = 6
    """A link from the rail `value` to the peer has failed, and other links have taken its work."""
    RAIL_UP = 7
    """The rail `value` carries the peer's traffic again."""
    GIVEN_UP = 8
    """The caller of the unanswered call `request` has cancelled it, or has timed out."""


@dataclass(frozen=True, slots=True)
class Event:
    """What a listener of `Runtime.on_event` gets."""

    kind: EventKind
    peer: Peer
    error: Error | None
    value: int
    request: int
    """For GIVEN_UP, the `request` of the call's `Message`."""
