"""What prefill and decode agree on: the shape of the KV cache, the requests and the methods."""

import enum
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LAYERS = 32
HEADS = 8  # The ranks of a side divide these evenly.
HEAD_SIZE = 64
BLOCK_TOKENS = 16
BLOCKS = 24
HEAD_BYTES = 2 * HEAD_SIZE * np.dtype(np.float16).itemsize  # Its key and its value.

Cache = NDArray[np.float16]


class Method(enum.IntEnum):
    """The data of all but KEYS is a request's id, in decimal."""

    KEYS = 1  # The reply has the key of each layer.
    COMPUTED = 2  # The reply comes once the request's blocks are filled.
    READ = 3  # The sender has read its part of the blocks.
    ABORTED = 4  # The sender will not read them.


@dataclass(frozen=True)
class Request:
    """What a router tells both sides."""

    id: int
    prefill_blocks: list[int]
    decode_blocks: list[int]
    is_abandoned: bool = False  # Its user leaves while the prompt is still being computed.


REQUESTS = [
    Request(17, prefill_blocks=[9, 2, 20, 3, 14], decode_blocks=[0, 7, 8, 23, 5]),
    Request(18, prefill_blocks=[4, 5, 11], decode_blocks=[1, 12, 2], is_abandoned=True),
]


def heads_of(rank: int, ranks: int) -> range:
    return range(rank * HEADS // ranks, (rank + 1) * HEADS // ranks)


def shared_heads(ours: range, theirs: range) -> range:
    return range(max(ours.start, theirs.start), min(ours.stop, theirs.stop))


def new_cache(heads: range) -> list[Cache]:
    """Return a pool of blocks for each layer. A torch tensor, on the CPU or a GPU, would do as well."""
    return [np.zeros((BLOCKS, BLOCK_TOKENS, len(heads), 2, HEAD_SIZE), np.float16) for _ in range(LAYERS)]


def attention(request: Request, layer: int, heads: range) -> Cache:
    """Stand in for the model: return these heads of the request's blocks."""
    shape = (len(request.prefill_blocks), BLOCK_TOKENS, HEADS, 2, HEAD_SIZE)
    values = np.random.default_rng([request.id, layer]).random(shape, np.float32)
    return values[:, :, heads.start : heads.stop].astype(np.float16)
