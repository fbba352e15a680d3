"""One prefill rank. It fills its KV cache and frees blocks, and takes no part in the transfers."""

import queue
import sys
from collections import Counter
from concurrent.futures import Future

from model import REQUESTS, Method, attention, heads_of, new_cache, shared_heads

import fabrt


def main(rank: int, ranks: int, decode_ranks: int) -> None:
    heads = heads_of(rank, ranks)
    readers = sum(bool(shared_heads(heads, heads_of(other, decode_ranks))) for other in range(decode_ranks))
    cache = new_cache(heads)
    computed: dict[int, Future[None]] = {request.id: Future() for request in REQUESTS}
    releases: queue.SimpleQueue[fabrt.Message] = queue.SimpleQueue()

    with fabrt.Runtime(name=f"prefill-{rank}") as rt:
        keys = b"".join(rt.register(layer, read=True).key for layer in cache)
        rt.serve(Method.KEYS, lambda message: keys)
        rt.serve(Method.COMPUTED, lambda message: computed[int(message.data)])
        rt.serve(Method.READ, releases.put)
        rt.serve(Method.ABORTED, releases.put)
        print(rt.listen("127.0.0.1:0"), flush=True)

        for request in REQUESTS:
            if not request.is_abandoned:
                for number, layer in enumerate(cache):
                    layer[request.prefill_blocks] = attention(request, number, heads)
                computed[request.id].set_result(None)

        # A request's blocks are free once every decode rank that shares a head has let go of them.
        released: Counter[int] = Counter()
        while released.total() < readers * len(REQUESTS):
            message = releases.get()
            request_id = int(message.data)
            released[request_id] += 1
            if released[request_id] == readers:
                computed[request_id].cancel()
                ending = Method(message.method).name.lower()
                print(f"prefill {rank}: request {request_id} is {ending}; its blocks are free")
        rt.drain(timeout=30).result()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
