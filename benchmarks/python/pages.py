"""Usage: pages.py rate|submit [SETTING=VALUE...]

rate:   writes vectors of 256 scattered 32 KiB pages, with 4 in flight, as `fabrt bench pages` does.
submit: times only the call that submits 20,000 scattered 4 KiB pages from numpy arrays.
"""

import mmap
import statistics
import sys
import threading
import time
from collections import deque

import numpy as np
from harness import RUN_SECONDS, WARMUP_SECONDS, Announce, Figures, Meter, open_runtime, run
from numpy.typing import NDArray

import fabrt

GET_KEY = 1
SUBMITS = 21


class Workload:
    def __init__(self, page_size: int, pages: int, window: int) -> None:
        self.page_size, self.window = page_size, window
        self.shape = (window * pages, page_size // 8)
        self.indexes = np.random.default_rng(1).permutation(window * pages).reshape(window, pages)

    def new_pool(self) -> NDArray[np.uint64]:
        """numpy's own arrays are not aligned to pages, and ask for huge pages, unlike the C program's."""
        memory = mmap.mmap(-1, self.shape[0] * self.page_size, mmap.MAP_PRIVATE)
        pool = np.frombuffer(memory, np.uint64).reshape(self.shape)
        pool.fill(0)
        return pool

    def serve(self, announce: Announce) -> None:
        with open_runtime() as runtime:
            region = runtime.register(self.new_pool(), read=True, write=True)
            runtime.serve(GET_KEY, lambda message: region.key)
            announce(runtime.listen("127.0.0.1:0"))
            threading.Event().wait()

    def measure(self, port: int) -> Figures:
        with open_runtime() as runtime:
            self.peer = runtime.connect(f"127.0.0.1:{port}")
            self.key = fabrt.Key(self.peer.call(GET_KEY).result())
            self.pool = self.new_pool()
            self.pool += np.arange(1, len(self.pool) + 1, dtype=np.uint64)[:, None]
            runtime.register(self.pool)
            figures = self.measure_rate() if self.window > 1 else self.measure_submit()
            self.peer.read(theirs := np.empty_like(self.pool), self.key).result()
        if not np.array_equal(theirs, self.pool):
            sys.exit("the pages are wrong")
        return figures

    def write(self, slot: int) -> fabrt.Operation[int]:
        pages = self.indexes[slot]
        return self.peer.write_pages(self.pool, self.key, local=pages, remote=pages, page_size=self.page_size)

    def measure_rate(self) -> Figures:
        meter = Meter()
        in_flight = deque(self.write(slot) for slot in range(self.window))
        for seconds in (WARMUP_SECONDS, RUN_SECONDS):
            meter.start()
            deadline = time.perf_counter() + seconds
            while time.perf_counter() < deadline:
                in_flight.popleft().result()
                in_flight.append(self.write(meter.count % self.window))
                meter.count += 1
        rate = meter.stop()
        self.peer.flush().result()
        return {"ops_per_second": rate}

    def measure_submit(self) -> Figures:
        times = []
        for _ in range(SUBMITS):
            start = time.perf_counter()
            write = self.write(0)
            times.append(time.perf_counter() - start)
            write.result()
        return {"submit_ms": statistics.median(times) * 1e3}


def main() -> None:
    shapes = {"rate": (32 << 10, 256, 4), "submit": (4 << 10, 20_000, 1)}
    if len(sys.argv) < 2 or sys.argv[1] not in shapes:
        sys.exit(__doc__)
    workload = Workload(*shapes[sys.argv[1]])
    run(workload.serve, workload.measure)


if __name__ == "__main__":
    main()
