"""One decode rank. It pulls its heads of each request's blocks from the prefill ranks that have them."""

import sys
import time
from dataclasses import dataclass

import numpy as np
from model import (
    BLOCK_TOKENS,
    HEAD_BYTES,
    LAYERS,
    REQUESTS,
    Method,
    Request,
    attention,
    heads_of,
    new_cache,
    shared_heads,
)

import fabrt

TIMEOUT = 60


@dataclass
class Pull:
    """Three operations, each of which starts when the one before it has succeeded."""

    peer: fabrt.Peer
    request: Request
    computed: fabrt.Operation[bytes]
    read: fabrt.Operation[int]
    told: fabrt.Operation[None]

    def abort(self) -> None:
        for operation in (self.told, self.read, self.computed):
            operation.cancel()
        # Neither side may reuse the blocks until the read has ended.
        self.read.wait()
        if self.told.exception():
            self.peer.send(Method.ABORTED, b"%d" % self.request.id, timeout=TIMEOUT).result()


class Source:
    """A prefill rank that has some of this rank's heads."""

    def __init__(self, peer: fabrt.Peer, pools: list[fabrt.Region], ours: range, theirs: range) -> None:
        self.peer, self.ours, self.theirs = peer, ours, theirs
        self.shared = shared_heads(ours, theirs)
        reply = peer.call(Method.KEYS, timeout=TIMEOUT).result()
        keys = [fabrt.Key(reply[at : at + fabrt.Key.SIZE]) for at in range(0, len(reply), fabrt.Key.SIZE)]
        # On each side, a layer begins at the first shared head.
        here, there = ((self.shared.start - heads.start) * HEAD_BYTES for heads in (ours, theirs))
        self.layers = [(pool.part(here, pool.size - here), key, there) for pool, key in zip(pools, keys, strict=True)]

    def pull(self, request: Request) -> Pull:
        name = b"%d" % request.id
        computed = self.peer.call(Method.COMPUTED, name, timeout=TIMEOUT)
        # One operation covers all layers. A slice is the shared heads of one token.
        read = self.peer.read_strided(
            self.layers,
            local=fabrt.Layout(request.decode_blocks, slice_stride=len(self.ours) * HEAD_BYTES),
            remote=fabrt.Layout(request.prefill_blocks, slice_stride=len(self.theirs) * HEAD_BYTES),
            slice_size=len(self.shared) * HEAD_BYTES,
            slice_count=BLOCK_TOKENS,
            after=computed,
            timeout=TIMEOUT,
        )
        return Pull(self.peer, request, computed, read, self.peer.send(Method.READ, name, after=read))


def main(rank: int, ranks: int, addresses: list[str]) -> None:
    heads = heads_of(rank, ranks)
    cache = new_cache(heads)
    wanted, abandoned = REQUESTS

    with fabrt.Runtime(name=f"decode-{rank}") as rt:
        pools = [rt.register(layer) for layer in cache]
        sources = [
            Source(rt.connect(address), pools, heads, theirs)
            for number, address in enumerate(addresses)
            if shared_heads(heads, theirs := heads_of(number, len(addresses)))
        ]
        pulls = {request.id: [source.pull(request) for source in sources] for request in REQUESTS}

        for pull in pulls[abandoned.id]:
            pull.abort()
        print(f"decode {rank}: request {abandoned.id} is aborted")

        while not all(pull.told.done() for pull in pulls[wanted.id]):
            time.sleep(0.005)  # The forward pass of other requests.
        size = sum(pull.read.result() for pull in pulls[wanted.id])
        for pull in pulls[wanted.id]:
            pull.told.result()

    for number, layer in enumerate(cache):
        if not np.array_equal(layer[wanted.decode_blocks], attention(wanted, number, heads)):
            sys.exit(f"decode {rank}: layer {number} is wrong")
    print(f"decode {rank}: request {wanted.id} has arrived: {len(heads)} heads of {LAYERS} layers, {size} bytes")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
