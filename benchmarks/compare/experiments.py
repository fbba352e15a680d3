"""Defines the rows that run on one host, with their targets, and the groups of all rows."""

from collections.abc import Iterator
from itertools import combinations, permutations

from . import network
from .model import (
    KIB,
    MIB,
    PAGE,
    PAIRS_NEAR_TARGET,
    Experiment,
    Figure,
    Results,
    Row,
    Target,
    at_least,
    at_most,
)
from .runners import Baseline, Bench, BusyRead, Callgrind, Ucx

SWEEP_SIZES = [8, 64, 512, *(n * KIB for n in (4, 16, 32, 64, 128, 255, 256, 512))]
SWEEP_SIZES += [n * MIB for n in (1, 4, 16, 64)]
SWITCH_SIZES = [size for size in SWEEP_SIZES if 32 * KIB <= size <= 512 * KIB]
SWEEP_BYTES_IN_FLIGHT = 4 * MIB
SWEEP_MAX_IN_FLIGHT = 1024
SWEEP_RUN_MS = 100


def size_text(size: int) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{size // unit} {name}"
    return f"{size} B"


def ucx(test: str, size: int, window: int, flags: str = "") -> Figure:
    return Figure(Ucx(test, size, window, flags), label=f"UCX `{test}{flags and ' '}{flags}`")


def bare(test: str) -> Figure:
    return Figure(Baseline("tcp", test), label="bare libfabric")


def rate(title: str, subject: Figure, reference: Figure, ratio: float) -> Row:
    return Row(title, "/s", [(subject, reference)], at_least(ratio))


def small(workload: str, plural: str, reference: str, ratio: float) -> Row:
    subject = Figure(Bench(workload, 8, 64))
    return rate(f"8-byte {plural}, 64 in flight", subject, ucx(reference, 8, 64), ratio)


def absolute(title: str, unit: str, figure: Figure, target: Target | None = None) -> Row:
    return Row(title, unit, [(figure, None)], target)


def throughput() -> Iterator[Experiment]:
    pages = Figure(Bench("pages -p 256", PAGE, 4), scale=256)
    pages_title = "Scattered 4 KiB pages, 256 a vector, 4 vectors in flight"
    for name, row in (
        ("send", small("send", "sends", "ucp_am_bw", 12)),
        ("call", small("call", "calls", "ucp_am_bw", 12)),
        ("write", small("write", "writes", "ucp_put_bw", 15)),
        ("read", small("read", "reads", "ucp_get", 15)),
        ("add", small("atomic", "adds", "ucp_fadd", 15)),
        ("pages", rate(pages_title, pages, ucx("ucp_put_bw", PAGE, 4 * 256), 5)),
    ):
        yield Experiment(name, [row], PAIRS_NEAR_TARGET)


def large(workload: str, window: int, reference: Figure, ratio: float) -> list[Row]:
    subject = Figure(Bench(workload, MIB, window))
    return [rate(f"1 MiB {workload}s, {window} in flight", subject, reference, ratio)]


def bandwidth() -> Iterator[Experiment]:
    yield Experiment("big-read", large("read", 4, ucx("ucp_get", MIB, 4), 2.5))
    yield Experiment("big-write", large("write", 64, bare("writes"), 0.9), PAIRS_NEAR_TARGET)
    puts = ucx("ucp_put_bw", MIB, 2)
    yield Experiment("big-write-2", large("write", 2, puts, 1), PAIRS_NEAR_TARGET)


def round_trips() -> Iterator[Experiment]:
    sleeping_ucx = ucx("ucp_am_lat", 8, 1, "-E sleep")
    for name, how, runner, reference, ratio in (
        ("round-trip", "", Bench("call", 8, 1), bare("round-trips"), 0.9),
        ("no-spin", ", `spin_us=0`", Bench("call", 8, 1, "spin_us=0"), sleeping_ucx, 0.67),
        ("epoll", ", both ends inside epoll", Bench("call --epoll", 8, 1), sleeping_ucx, 0.6),
    ):
        row = rate(f"8-byte call, one in flight{how}", Figure(runner), reference, ratio)
        yield Experiment(name, [row], PAIRS_NEAR_TARGET)


def one_host() -> Iterator[Experiment]:
    def local(workload: str, size: int, window: int, scale: float = 1) -> Figure:
        return Figure(Bench(workload, size, window, "provider=local"), scale=scale)

    def ucx_sm(test: str, size: int, window: int) -> Figure:
        return Figure(Ucx(test, size, window, transport="sm"), label=f"UCX `sm` `{test}`")

    def shm(test: str) -> Figure:
        return Figure(Baseline("shm", test), label="bare libfabric `shm`")

    pages = local("pages -p 256", PAGE, 4, scale=256)
    sends = local("send", 8, 256)
    for name, title, subject, reference, ratio in (
        ("send", "8-byte sends, 256 in flight", sends, ucx_sm("ucp_am_bw", 8, 256), 0.7),
        ("round-trip", "8-byte call, one in flight", local("call", 8, 1), shm("round-trips"), 0.6),
        ("pages", "scattered 4 KiB pages", pages, ucx_sm("ucp_put_bw", PAGE, 4 * 256), 3),
        ("big-write", "1 MiB writes, 64 in flight", local("write", MIB, 64), shm("writes"), 1),
    ):
        row = rate(f"Local rail: {title}", subject, reference, ratio)
        yield Experiment(f"local-{name}", [row], PAIRS_NEAR_TARGET)


def curve(workload: str, sizes: list[int]) -> dict[int, Figure]:
    def figure(size: int) -> Figure:
        window = min(max(SWEEP_BYTES_IN_FLIGHT // size, 1), SWEEP_MAX_IN_FLIGHT)
        runner = Bench("write read", size, window, run_ms=SWEEP_RUN_MS)
        return Figure(runner, f"{workload}.mb_per_second", size_text(size))

    return {size: figure(size) for size in sizes}


def dip(workload: str) -> Row:
    """A dip is a size whose throughput is more than 10% below that of any smaller size."""
    figures = curve(workload, SWITCH_SIZES).values()
    pairs = [(larger, smaller) for smaller, larger in combinations(figures, 2)]
    title = f"Worst dip of {workload}s, 32 to 512 KiB"
    return Row(title, " MB/s", pairs, at_least(0.9))


def sweep() -> Iterator[Experiment]:
    yield Experiment("dip", [dip("write"), dip("read")], PAIRS_NEAR_TARGET)
    curves = {f"{workload}s": curve(workload, SWEEP_SIZES) for workload in ("write", "read")}
    yield Experiment("sweep", [], curves=curves)


def call_cost(options: str = "", settings: str = "", label: str = "") -> Figure:
    """Microseconds per call, with one call in flight."""
    runner = Bench(f"call {options}".strip(), 8, 1, settings)
    return Figure(runner, label=label, scale=1e6, inverse=True)


def waiting() -> Iterator[Experiment]:
    cpu = Figure(Bench("paced --call-rate 1000", 8, 1, run_ms=800), "server_cpu_percent")
    title = "Server's CPU at 1,000 calls a second"
    yield Experiment("cpu", [absolute(title, "%", cpu, at_most(8))])
    pair = (call_cost("--one-core"), call_cost("--one-core", "spin_us=0", "`spin_us=0`"))
    yield Experiment(
        "one-core", [Row("A call, both ends on one core", " µs", [pair], at_most(1.5))]
    )


def progress_thread() -> Iterator[Experiment]:
    mode = "progress=thread"
    for name, title, workload, size, ratio in (
        ("call", "8-byte calls", "call", 8, 0.5),
        ("big-write", "1 MiB writes", "write", MIB, 0.9),
        ("big-read", "1 MiB reads", "read", MIB, 0.9),
    ):
        subject = Figure(Bench(workload, size, 64, mode))
        reference = Figure(Bench(workload, size, 64), label="the default mode")
        row = rate(f"`{mode}`: {title}, 64 in flight", subject, reference, ratio)
        yield Experiment(f"thread-{name}", [row])
    pair = (Figure(BusyRead(50, mode), "ms"), Figure(BusyRead(0), "ms", "both loops turning"))
    title = f"`{mode}`: a 64 MiB read between busy applications"
    yield Experiment("thread-busy", [Row(title, " ms", [pair], at_most(1.2))])


def p99_beside(transfers: str, workload: str) -> Row:
    runner = Bench(f"{workload} -p 1 --call-rate 1000", MIB, 64, run_ms=1000)
    p99 = Figure(runner, "paced.p99_us", scale=1e-3)
    return absolute(f"A call's p99 beside 64 {transfers} of 1 MiB", " ms", p99, at_most(2))


def responsiveness() -> Iterator[Experiment]:
    submit = Figure(Bench("writev -p 20000", PAGE, 1), "submit_p50_us", scale=1e-3)
    title = "Submitting 20,000 pages as one vector"
    yield Experiment("submit", [absolute(title, " ms", submit, at_most(1))])
    yield Experiment("p99", [p99_beside("writes", "writev"), p99_beside("reads", "readv")])


def segment_cost(label: str, size: int, pool: int, segments: int, regions: int = 1) -> Figure:
    """Nanoseconds per segment."""
    window = min(4, pool // segments)
    memory = f"--pool {pool} --regions {regions} --max-memory 1G"
    runner = Bench(f"writev -p {segments} {memory}", size, window, run_ms=200)
    return Figure(runner, label=label, scale=1e9 / segments, inverse=True)


def within_twofold(title: str, unit: str, figures: list[Figure]) -> Row:
    return Row(title, unit, [(a, b) for a, b in permutations(figures, 2)], at_most(2))


def by_regions(size: int) -> list[Figure]:
    return [segment_cost(f"{n:,} regions", size, 100_000, 1000, n) for n in (10, 100_000)]


def scale() -> Iterator[Experiment]:
    # A million pages would take 4 GB at each end, and copying them would hide the bookkeeping.
    lengths = [segment_cost(f"{10**n:,} a vector", 64, 10**6, 10**n) for n in (3, 4, 5, 6)]
    yield Experiment(
        "segments", [within_twofold("A 64-byte segment, by vector length", " ns", lengths)]
    )
    pages = within_twofold("A 4 KiB segment, by regions", " ns", by_regions(PAGE))
    tiny = within_twofold("A 64-byte segment, by regions", " ns", by_regions(64))
    yield Experiment("regions", [pages, tiny])
    pair = (call_cost("--idle-peers 1000"), call_cost(label="no idle peer"))
    yield Experiment("peers", [Row("A call beside 1,000 idle peers", " µs", [pair], at_most(2))])


def instructions() -> Iterator[Experiment]:
    rows = [
        absolute(f"Instructions for a call, {window} in flight: {end}", "", Figure(runner, end))
        for window, runner in ((64, Callgrind(64, 12800)), (1, Callgrind(1, 1000)))
        for end in ("client", "server")
    ]
    yield Experiment("instructions", rows, pairs=1)


LOOPBACK_TOPICS = (
    throughput,
    bandwidth,
    round_trips,
    one_host,
    sweep,
    waiting,
    progress_thread,
    responsiveness,
    scale,
    instructions,
)
# Each group has a table of its own in the docs.
GROUPS = {
    "loopback": {each.name: each for topic in LOOPBACK_TOPICS for each in topic()},
    "network": {each.name: each for each in network.experiments()},
}
EXPERIMENTS = {name: each for group in GROUPS.values() for name, each in group.items()}


def experiment_for(name: str, results: Results) -> Experiment:
    """Returns the experiment in the form that the options of these results give it."""
    experiment = EXPERIMENTS[name]
    return experiment.against_other_build() if results.get("against") else experiment
