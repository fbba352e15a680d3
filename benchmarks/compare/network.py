"""Defines the rows that run over links with a round-trip time, and their targets."""

import math
from collections.abc import Iterator

from .links import Link
from .model import KIB, MIB, PAGE, Experiment, Figure, Row, at_least, at_most
from .runners import THROUGHPUT, BenchOverLink, PlainTcp

PAIRS = 3
ROUND_TRIPS_MS = (1, 5, 20)
FAST_LINKS = [Link(ms, megabits) for megabits in (0, 2000) for ms in ROUND_TRIPS_MS]
SLOW_LINK = Link(20, 100)

# The windows for a link without a rate limit are sized as if the link had this rate.
UNLIMITED_MEGABITS = 16_000
ROUND_TRIPS_IN_FLIGHT = 4
MIN_BYTES_IN_FLIGHT = 4 * MIB
MAX_BYTES_IN_FLIGHT = 32 * MIB
# The default of `queue_ops`, less room for the paced calls.
MAX_OPERATIONS_IN_FLIGHT = 64_000


def _name(link: Link, work: str) -> str:
    rate = f"{link.megabits:g}mbit" if link.megabits else "unlimited"
    return f"net-{rate}-{link.round_trip_ms:g}ms-{work}"


def _filling(link: Link, workload: str, size: int, pages: int = 1) -> BenchOverLink:
    """Returns a runner that keeps enough operations in flight to fill the link."""
    round_trip_bytes = (link.megabits or UNLIMITED_MEGABITS) * 1e6 / 8 * link.round_trip_ms / 1e3
    wanted = ROUND_TRIPS_IN_FLIGHT * round_trip_bytes
    in_flight = min(max(wanted, MIN_BYTES_IN_FLIGHT), MAX_BYTES_IN_FLIGHT)
    window = min(math.ceil(in_flight / size / pages), MAX_OPERATIONS_IN_FLIGHT)
    return BenchOverLink(link, f"{workload} -s {size} -w {window}")


def _plain_tcp(link: Link) -> Figure:
    return Figure(PlainTcp(link), THROUGHPUT, "plain TCP")


def _throughput(link: Link) -> Iterator[Experiment]:
    for work, title, runner, ratio in (
        ("write", "1 MiB writes", _filling(link, "write", MIB), 0.9),
        ("read", "1 MiB reads", _filling(link, "read", MIB), 0.9),
        ("pages", "scattered 4 KiB pages", _filling(link, "pages -p 256", PAGE, 256), 0.9),
        ("send", "16 KiB sends", _filling(link, "send", 16 * KIB), 0.9),
        ("small", "200-byte sends", _filling(link, "send", 200), 0.5),
    ):
        pair = (Figure(runner, THROUGHPUT), _plain_tcp(link))
        row = Row(title, " MB/s", [pair], at_least(ratio), link=link)
        yield Experiment(_name(link, work), [row], PAIRS)


def _latency(link: Link) -> Experiment:
    """Each row shows the worse of two cases: beside writes, and beside reads."""
    runners = {work: _filling(link, f"{work} --call-rate 1000", MIB) for work in ("write", "read")}

    def latency(title: str, key: str) -> Row:
        cases = [
            (Figure(runner, f"paced.{key}", f"beside {work}s", scale=1e-3), None)
            for work, runner in runners.items()
        ]
        return Row(title, " ms", cases, at_most(2 * link.round_trip_ms + 2), link=link)

    # A transfer that left the link idle would make the latency easy to meet.
    transfers = [
        (Figure(runner, f"{work}.{THROUGHPUT}", f"{work}s"), _plain_tcp(link))
        for work, runner in runners.items()
    ]
    rows = [
        latency("a call's median", "p50_us"),
        latency("a call's p99", "p99_us"),
        Row("the transfer beside the calls", " MB/s", transfers, at_least(0.9), link=link),
    ]
    return Experiment(_name(link, "call"), rows, PAIRS)


def experiments() -> Iterator[Experiment]:
    for link in FAST_LINKS:
        yield from _throughput(link)
        yield _latency(link)
    yield _latency(SLOW_LINK)
