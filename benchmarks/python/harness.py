"""Runs a benchmark's server and client as two processes, each on a core of its own."""

import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable

import fabrt

Figures = dict[str, float]
Announce = Callable[[int], object]

WARMUP_SECONDS = 0.25
RUN_SECONDS = 0.75


class Meter:
    """Counts operations after a warm-up."""

    def __init__(self) -> None:
        self.count = 0
        self.is_running = True
        self._start = (0, 0.0)

    def start(self) -> None:
        self._start = self.count, time.perf_counter()

    def stop(self) -> float:
        """Return the operations per second since `start`."""
        self.is_running = False
        return (self.count - self._start[0]) / (time.perf_counter() - self._start[1])


def open_runtime() -> fabrt.Runtime:
    """Open a runtime with the settings that follow the program's first argument."""
    return fabrt.Runtime(**dict(word.split("=", 1) for word in sys.argv[2:]))


def run(serve: Callable[[Announce], object], measure: Callable[[int], Figures]) -> None:
    """`serve` announces its port and never returns. Print the figures of `measure(port)` as JSON."""
    server_core, client_core = sorted(os.sched_getaffinity(0))[:2]
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    os.sched_setaffinity(0, [server_core])
    server = context.Process(target=serve, args=(sender.send,))
    server.start()
    sender.close()
    os.sched_setaffinity(0, [client_core])
    try:
        print(json.dumps(measure(receiver.recv())))
    finally:
        server.kill()
