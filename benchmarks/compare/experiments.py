"""Defines the rows that run on one host, with their targets, and the groups of all rows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, permutations

from . import network, python
from .model import (
    KIB,
    MIB,
    PAGE,
    PAIRS_NEAR_TARGET,
    Experiment,
    Figure,
    Results,
    Row,
    Statistic,
    Target,
    at_least,
    at_most,
)
from .runners import Baseline, Bench, BusyRead, Callgrind, Copy, LocalBench, Ucx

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


def ucx_sm(test: str, size: int, window: int) -> Figure:
    return Figure(Ucx(test, size, window, transport="sm"), label=f"UCX `sm` `{test}`")


def bare(test: str) -> Figure:
    return Figure(Baseline("tcp", test), label="bare libfabric")


def rate(title: str, subject: Figure, reference: Figure, ratio: float) -> Row:
    return Row(title, "/s", [(subject, reference)], at_least(ratio))


def headline(row: Row) -> Row:
    return replace(row, is_headline=True)


def small(workload: str, plural: str, reference: str, ratio: float) -> Row:
    subject = Figure(Bench(workload, 8, 64))
    return rate(f"tcp: 8-byte {plural}, 64 in flight", subject, ucx(reference, 8, 64), ratio)


def absolute(title: str, unit: str, figure: Figure, target: Target | None = None) -> Row:
    return Row(title, unit, [(figure, None)], target)


def throughput() -> Iterator[Experiment]:
    pages = Figure(Bench("pages -p 256", PAGE, 4), scale=256)
    pages_title = "tcp: scattered 4 KiB pages"
    for name, row in (
        ("send", small("send", "sends", "ucp_am_bw", 12)),
        ("call", headline(small("call", "calls", "ucp_am_bw", 22))),
        ("write", headline(small("write", "writes", "ucp_put_bw", 15))),
        ("read", small("read", "reads", "ucp_get", 15)),
        ("add", small("atomic", "adds", "ucp_fadd", 15)),
        ("pages", headline(rate(pages_title, pages, ucx("ucp_put_bw", PAGE, 4 * 256), 7))),
    ):
        yield Experiment(name, [row], PAIRS_NEAR_TARGET)


def large(workload: str, window: int, reference: Figure, ratio: float) -> list[Row]:
    subject = Figure(Bench(workload, MIB, window))
    return [headline(rate(f"tcp: 1 MiB {workload}s, {window} in flight", subject, reference, ratio))]


def bandwidth() -> Iterator[Experiment]:
    yield Experiment("big-read", large("read", 4, ucx("ucp_get", MIB, 4), 2.5), PAIRS_NEAR_TARGET)
    yield Experiment("big-write", large("write", 64, bare("writes"), 1.05), PAIRS_NEAR_TARGET)
    puts = ucx("ucp_put_bw", MIB, 2)
    yield Experiment("big-write-2", large("write", 2, puts, 1.1), PAIRS_NEAR_TARGET)


def round_trips() -> Iterator[Experiment]:
    sleeping_ucx = ucx("ucp_am_lat", 8, 1, "-E sleep")
    for name, how, runner, reference, ratio in (
        ("round-trip", "", Bench("call", 8, 1), bare("round-trips"), 0.9),
        ("no-spin", ", `spin_us=0`", Bench("call", 8, 1, "spin_us=0"), sleeping_ucx, 0.95),
        ("epoll", ", inside epoll", Bench("call --epoll", 8, 1), sleeping_ucx, 0.95),
    ):
        row = rate(f"tcp: a call, one in flight{how}", Figure(runner), reference, ratio)
        yield Experiment(name, [row], PAIRS_NEAR_TARGET)


def local(workload: str, size: int, window: int, scale: float = 1) -> Figure:
    return Figure(LocalBench(workload, size, window), scale=scale)


def one_host() -> Iterator[Experiment]:
    def row(title: str, subject: Figure, reference: Figure, ratio: float) -> Row:
        return rate(f"One host: {title}", subject, reference, ratio)

    def shm(test: str) -> Figure:
        return Figure(Baseline("shm", test), label="bare libfabric `shm`")

    messages = ucx_sm("ucp_am_bw", 8, 256)
    sends = row("8-byte sends, 256 in flight", local("send", 8, 256), messages, 1.2)
    call = local("call", 8, 1)
    calls = [
        headline(row("a call, one in flight", call, ucx_sm("ucp_am_lat", 8, 1), 0.85)),
        row("a call, one in flight", call, shm("round-trips"), 0.6),
    ]
    pages, puts = local("pages -p 256", PAGE, 4, 256), ucx_sm("ucp_put_bw", PAGE, 4 * 256)
    writes = local("write", MIB, 64)
    for name, rows in (
        ("send", [headline(replace(sends, statistic=Statistic.WORST_ROUND))]),
        ("round-trip", calls),
        ("pages", [row("scattered 4 KiB pages", pages, puts, 3)]),
        ("big-write", [row("1 MiB writes, 64 in flight", writes, shm("writes"), 1)]),
    ):
        yield Experiment(f"local-{name}", rows, PAIRS_NEAR_TARGET)


def allocated_memory() -> Iterator[Experiment]:
    def mapped(workload: str, size: int, window: int, scale: float = 1) -> Figure:
        return local(f"{workload} --memory allocated", size, window, scale)

    def row(title: str, subject: Figure, reference: Figure, ratio: float) -> Row:
        return headline(rate(f"Allocated memory: {title}", subject, reference, ratio))

    for name, title, workload, window, test, ratio in (
        ("write", "8-byte writes, 64 in flight", "write", 64, "ucp_put_bw", 1),
        ("add", "adds, 64 in flight", "atomic", 64, "ucp_fadd", 1.2),
        ("add-1", "adds, one in flight", "atomic", 1, "ucp_fadd", 0.4),
    ):
        rows = [row(title, mapped(workload, 8, window), ucx_sm(test, 8, window), ratio)]
        yield Experiment(f"alloc-{name}", rows, PAIRS_NEAR_TARGET)

    copy = Figure(Copy(MIB, 1), label="`memcpy`")
    transfers = {f"{workload}s": mapped(workload, MIB, 1) for workload in ("write", "read")}
    rows = [row(f"1 MiB {name}, one buffer", each, copy, 0.9) for name, each in transfers.items()]
    owner = [(Figure(each.runner, "server_cpu_percent"), None) for each in transfers.values()]
    rows.append(Row("Allocated memory: the owner's CPU during those two", "%", owner, at_most(1)))
    yield Experiment("alloc-big", rows, PAIRS_NEAR_TARGET)

    pages, copies = mapped("pages -p 256", PAGE, 4, 256), Copy(PAGE, 4 * 256)
    rows = [row("scattered 4 KiB pages", pages, Figure(copies, label="`memcpy`"), 0.7)]
    yield Experiment("alloc-pages", rows, PAIRS_NEAR_TARGET)


def curve(workload: str, sizes: list[int]) -> dict[int, Figure]:
    def figure(size: int) -> Figure:
        window = min(max(SWEEP_BYTES_IN_FLIGHT // size, 1), SWEEP_MAX_IN_FLIGHT)
        runner = Bench("write read", size, window, run_ms=SWEEP_RUN_MS)
        return Figure(runner, f"{workload}.mb_per_second", size_text(size))

    return {size: figure(size) for size in sizes}


def dip(workload: str) -> Row:
    """A dip is a size whose throughput is more than 10% below that of any smaller size."""
    figures = curve(workload, SWITCH_SIZES).values()
    cases = [(larger, smaller) for smaller, larger in combinations(figures, 2)]
    title = f"tcp: {workload}s of 32 to 512 KiB, against smaller ones"
    return Row(title, " MB/s", cases, at_least(0.9), Statistic.INTERVAL)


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
    yield Experiment("cpu", [absolute(title, "%", cpu, at_most(5))], PAIRS_NEAR_TARGET)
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
    cases = [(a, b) for a, b in permutations(figures, 2)]
    return Row(title, unit, cases, at_most(2), Statistic.INTERVAL)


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
    yield Experiment("regions", [pages, tiny], pairs=5)
    pair = (call_cost("--idle-peers 1000"), call_cost(label="no idle peer"))
    yield Experiment("peers", [Row("A call beside 1,000 idle peers", " µs", [pair], at_most(2))])


def instructions() -> Iterator[Experiment]:
    rows = [
        absolute(f"Instructions for a call, {window}: {end}", "", Figure(runner, end), target)
        for window, runner, target in (
            ("64 in flight", Callgrind(64, 12800), None),
            ("one in flight", Callgrind(1, 1000), at_most(1500)),
        )
        for end in ("client", "server")
    ]
    yield Experiment("instructions", rows, pairs=1)


LOOPBACK_TOPICS = (
    throughput,
    bandwidth,
    round_trips,
    one_host,
    allocated_memory,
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
    "python": {each.name: each for each in python.experiments()},
}
EXPERIMENTS = {name: each for group in GROUPS.values() for name, each in group.items()}


def experiment_for(name: str, results: Results) -> Experiment:
    """Returns the experiment in the form that the options of these results give it."""
    experiment = EXPERIMENTS[name]
    return experiment.against_other_build() if results.get("against") else experiment
