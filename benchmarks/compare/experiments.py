"""Every row, with its target."""

from itertools import combinations, permutations

from .model import PAIRS_NEAR_TARGET, Experiment, Figure, Row, at_least, at_most
from .probes import Baseline, Bench, Callgrind, Scenario, Ucx

KIB = 1 << 10
MIB = 1 << 20
PAGE = 4 * KIB

SWEEP_SIZES = [8, 64, 512, *(n * KIB for n in (4, 16, 32, 64, 128, 255, 256, 512))]
SWEEP_SIZES += [n * MIB for n in (1, 4, 16, 64)]
SWITCH_SIZES = [size for size in SWEEP_SIZES if 32 * KIB <= size <= 512 * KIB]
SWEEP_BYTES_IN_FLIGHT = 4 * MIB
SWEEP_MOST_IN_FLIGHT = 1024
SWEEP_RUN_MS = 100


def size_text(size):
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{size // unit} {name}"
    return f"{size} B"


def ucx(test, size, window, flags=""):
    return Figure(Ucx(test, size, window, flags), label=f"UCX `{test}{flags and ' '}{flags}`")


def bare(test):
    return Figure(Baseline("tcp", test), label="bare libfabric")


def rate(title, subject, reference, ratio):
    return Row(title, "/s", [(subject, reference)], at_least(ratio))


def small(workload, plural, reference, ratio):
    subject = Figure(Bench(workload, 8, 64))
    return rate(f"8-byte {plural}, 64 in flight", subject, ucx(reference, 8, 64), ratio)


def alone(title, unit, figure, target=None):
    return Row(title, unit, [(figure, None)], target)


def throughput():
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


def large(workload, window, reference, ratio):
    subject = Figure(Bench(workload, MIB, window))
    return [rate(f"1 MiB {workload}s, {window} in flight", subject, reference, ratio)]


def bandwidth():
    yield Experiment("big-read", large("read", 4, ucx("ucp_get", MIB, 4), 2.5))
    yield Experiment("big-write", large("write", 64, bare("writes"), 0.9), PAIRS_NEAR_TARGET)
    puts = ucx("ucp_put_bw", MIB, 2)
    yield Experiment("big-write-2", large("write", 2, puts, 1), PAIRS_NEAR_TARGET)


def round_trips():
    sleeping_ucx = ucx("ucp_am_lat", 8, 1, "-E sleep")
    for name, how, probe, reference, ratio in (
        ("round-trip", "", Bench("call", 8, 1), bare("round-trips"), 0.9),
        ("no-spin", ", `spin_us=0`", Bench("call", 8, 1, "spin_us=0"), sleeping_ucx, 0.67),
        ("epoll", ", both ends inside epoll", Scenario("calls --epoll"), sleeping_ucx, 0.6),
    ):
        row = rate(f"8-byte call, one in flight{how}", Figure(probe), reference, ratio)
        yield Experiment(name, [row], PAIRS_NEAR_TARGET)


def one_host():
    def local(workload, size, window, scale=1):
        return Figure(Bench(workload, size, window, "provider=local"), scale=scale)

    def ucx_sm(test, size, window):
        return Figure(Ucx(test, size, window, transport="sm"), label=f"UCX `sm` `{test}`")

    def shm(test):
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


def curve(workload, sizes):
    def figure(size):
        window = min(max(SWEEP_BYTES_IN_FLIGHT // size, 1), SWEEP_MOST_IN_FLIGHT)
        probe = Bench("write read", size, window, run_ms=SWEEP_RUN_MS)
        return Figure(probe, f"{workload}.mb_per_second", size_text(size))

    return {size: figure(size) for size in sizes}


def dip(workload):
    """A dip is any size that moves a tenth fewer bytes a second than any smaller one."""
    figures = curve(workload, SWITCH_SIZES).values()
    pairs = [(larger, smaller) for smaller, larger in combinations(figures, 2)]
    title = f"Worst dip of {workload}s, 32 to 512 KiB"
    return Row(title, " MB/s", pairs, at_least(0.9))


def sweep():
    yield Experiment("dip", [dip("write"), dip("read")], PAIRS_NEAR_TARGET)
    curves = {f"{workload}s": curve(workload, SWEEP_SIZES) for workload in ("write", "read")}
    yield Experiment("sweep", [], curves=curves)


def call_cost(arguments="", settings="", label=""):
    return Figure(Scenario(f"calls {arguments}", settings), "us_per_call", label)


def waiting():
    cpu = Figure(Scenario("paced", run_ms=800), "server_cpu_percent")
    title = "Server's CPU at 1,000 calls a second"
    yield Experiment("cpu", [alone(title, "%", cpu, at_most(8))])
    pair = (call_cost("--one-core"), call_cost("--one-core", "spin_us=0", "`spin_us=0`"))
    yield Experiment(
        "one-core", [Row("A call, both ends on one core", " µs", [pair], at_most(1.5))]
    )


def p99_beside(transfers, flag=""):
    bulk = f"--size {MIB} --slots 64 --segments 1 --window 64 {flag}"
    p99 = Figure(Scenario(f"mixed {bulk}", run_ms=1000), "p99_ms")
    return alone(f"A call's p99 beside 64 {transfers} of 1 MiB", " ms", p99, at_most(2))


def responsiveness():
    submit = Figure(Scenario("vectors --slots 20000 --segments 20000"), "submit_ms")
    title = "Submitting 20,000 pages as one vector"
    yield Experiment("submit", [alone(title, " ms", submit, at_most(1))])
    yield Experiment("p99", [p99_beside("writes"), p99_beside("reads", "--reads")])


def segment_cost(label, size, slots, segments, regions=1):
    window = min(4, slots // segments)
    memory = f"--size {size} --slots {slots} --regions {regions}"
    probe = Scenario(f"vectors {memory} --segments {segments} --window {window}", run_ms=200)
    return Figure(probe, "ns_per_segment", label)


def level(title, unit, figures):
    return Row(title, unit, list(permutations(figures, 2)), at_most(2))


def by_regions(size):
    return [segment_cost(f"{n:,} regions", size, 100_000, 1000, n) for n in (10, 100_000)]


def scale():
    # A million pages would take 4 GB at each end, and copying them would hide the bookkeeping.
    lengths = [segment_cost(f"{10**n:,} a vector", 64, 10**6, 10**n) for n in (3, 4, 5, 6)]
    yield Experiment("segments", [level("A 64-byte segment, by vector length", " ns", lengths)])
    pages = level("A 4 KiB segment, by regions", " ns", by_regions(PAGE))
    tiny = level("A 64-byte segment, by regions", " ns", by_regions(64))
    yield Experiment("regions", [pages, tiny])
    pair = (call_cost("--idle-peers 1000"), call_cost(label="no idle peer"))
    yield Experiment("peers", [Row("A call beside 1,000 idle peers", " µs", [pair], at_most(2))])


def instructions():
    rows = [
        alone(f"Instructions for a call, {window} in flight: {end}", "", Figure(probe, end))
        for window, probe in ((64, Callgrind(64, 12800)), (1, Callgrind(1, 1000)))
        for end in ("client", "server")
    ]
    yield Experiment("instructions", rows, pairs=1)


GROUPS = (throughput, bandwidth, round_trips, one_host, sweep, waiting, responsiveness, scale)
GROUPS += (instructions,)
EXPERIMENTS = {experiment.name: experiment for group in GROUPS for experiment in group()}
