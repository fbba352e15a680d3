"""A runner runs one client and server once, and returns their figures by name."""

import dataclasses
import json
import re
import tempfile
import time
from pathlib import Path
from typing import Protocol

from . import links
from .links import Link
from .processes import Failure, Process, await_output, is_listening, run, started
from .programs import BASELINE, BUSY_READ, COPY, Libfabric, Setup, clean_environment, two_cores

RUN_MS = 250
WARMUP_DIVISOR = 4
RATE = "ops_per_second"
THROUGHPUT = "mb_per_second"


Figures = dict[str, float]


class Runner(Protocol):
    name: str  # Identifies the runner's runs in the saved results.

    def measure(self, setup: Setup, libfabric: Libfabric) -> Figures: ...


def _bench_figures(output: str) -> Figures:
    """If `fabrt bench` has printed several rows, each figure is named "WORKLOAD.FIELD"."""
    rows = [json.loads(line) for line in output.splitlines()]
    return {
        key if len(rows) == 1 else f"{row['workload']}.{key}": value
        for row in rows
        for key, value in row.items()
        if not isinstance(value, str)
    }


class Bench:
    """Runs `fabrt bench` on loopback."""

    def __init__(
        self, workloads: str, size: int, window: int, settings: str = "", run_ms: int = RUN_MS
    ) -> None:
        """`workloads` may be followed by further options."""
        self.arguments = f"bench {workloads} -s {size} -w {window}"
        self.settings = settings
        self.run_ms = run_ms
        self.name = f"fabrt {self.arguments} {settings}".strip()

    def measure(self, setup: Setup, libfabric: Libfabric) -> Figures:
        timing = ["-d", f"{self.run_ms}ms", "--warmup", f"{self.run_ms // WARMUP_DIVISOR}ms"]
        settings = f"{setup.settings} {self.settings}"
        command = [str(setup.fabrt), *self.arguments.split(), *timing, "-o", settings, "--json"]
        return _bench_figures(run(command, libfabric.environment))


class LocalBench(Bench):
    """Runs `fabrt bench` on the local rail."""

    def __init__(self, workloads: str, size: int, window: int) -> None:
        super().__init__(workloads, size, window, "provider=local")


class BusyRead:
    """Runs benchmarks/busy-read."""

    def __init__(self, step_ms: int, settings: str = "") -> None:
        self.step_ms = step_ms
        self.settings = settings
        self.name = f"busy-read {step_ms} {settings}".strip()

    def measure(self, setup: Setup, libfabric: Libfabric) -> Figures:
        settings = f"{setup.settings} {self.settings}"
        output = run([BUSY_READ, self.step_ms, settings], libfabric.environment)
        return {"ms": json.loads(output)["ms"]}


def _link_times_ms(setup: Setup) -> tuple[int, int]:
    """Returns the warm-up and the timed part. TCP needs many round trips to find a link's rate."""
    return (300, 500) if setup.is_quick else (500, 1000)


class BenchOverLink:
    """Runs `fabrt bench` with the delay relay between its client and its server."""

    def __init__(self, link: Link, arguments: str) -> None:
        self.link = link
        self.arguments = arguments
        self.name = f"fabrt bench {arguments} ({link})"

    def measure(self, setup: Setup, libfabric: Libfabric) -> Figures:
        warmup_ms, run_ms = _link_times_ms(setup)
        arguments = f"{self.arguments} -d {run_ms}ms --warmup {warmup_ms}ms --json".split()
        return _bench_figures(links.run_bench(self.link, arguments, setup, libfabric))


class PlainTcp:
    """Runs benchmarks/plain-tcp with the delay relay between its client and its server."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.name = f"plain-tcp ({link})"

    def measure(self, setup: Setup, libfabric: Libfabric) -> Figures:
        output = links.run_plain_tcp(self.link, *_link_times_ms(setup))
        return {THROUGHPUT: json.loads(output)[THROUGHPUT]}


class OtherBuild:
    """Runs another runner with the `fabrt` that --against names."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.name = f"other build: {runner.name}"

    def measure(self, setup: Setup, libfabric: Libfabric) -> Figures:
        assert setup.other_fabrt
        return self.runner.measure(dataclasses.replace(setup, fabrt=setup.other_fabrt), libfabric)


class Baseline:
    """Runs benchmarks/baseline, which uses libfabric directly."""

    def __init__(self, provider: str, test: str) -> None:
        self.arguments = [provider, test]
        self.name = f"baseline {provider} {test}"

    def measure(self, setup: Setup, libfabric: Libfabric) -> Figures:
        output = run([BASELINE, *self.arguments, RUN_MS], libfabric.environment)
        return {RATE: json.loads(output)[RATE]}


class Copy:
    """Runs benchmarks/copy, which calls memcpy on the buffers that `fabrt bench` would transfer."""

    def __init__(self, size: int, buffers: int) -> None:
        self.arguments = [size, buffers]
        self.name = f"copy {size} {buffers}"

    def measure(self, setup: Setup, libfabric: Libfabric) -> Figures:
        output = run([COPY, *self.arguments, RUN_MS], libfabric.environment)
        return {RATE: json.loads(output)[RATE]}


class Ucx:
    """Runs `ucx_perftest`. It has no duration option, so the previous rate sets the count."""

    PORT = 13337
    START_SECONDS = 20

    def __init__(
        self, test: str, size: int, window: int, flags: str = "", transport: str = "tcp"
    ) -> None:
        self.arguments = f"-t {test} -s {size} -O {window} {flags}".strip()
        self.transport = transport
        self.name = f"UCX_TLS={transport} ucx_perftest {self.arguments}"
        # A latency test's rate counts the message and its answer.
        self.messages_per_operation = 2 if test.endswith("_lat") else 1
        self.min_count = max(400, 16 * window)
        self.rate = 0.0

    def measure(self, setup: Setup, libfabric: Libfabric) -> Figures:
        while True:
            count = max(self.min_count, round(self.rate * RUN_MS / 1000))
            self.rate = self._run(setup, count)
            # A run that was far too short only serves to find the count.
            if count / self.rate >= RUN_MS / 1000 / 2:
                return {RATE: self.rate, "operations": count}

    def _run(self, setup: Setup, count: int) -> float:
        environment = clean_environment(UCX_TLS=self.transport, UCX_NET_DEVICES="lo")
        server_core, client_core = two_cores()
        assert setup.ucx_perftest
        common: list[str | int | Path] = [setup.ucx_perftest, *self.arguments.split(), "-f", "-v"]
        common += ["-p", self.PORT, "-n", count, "-w", count // WARMUP_DIVISOR]
        with started([*common, "-c", server_core], environment) as server:
            self._await_listener(server)
            output = run([*common, "-c", client_core, "127.0.0.1"], environment)
            await_output(server)
        overall_rate = re.search(r"^ *\d+,.*,(\d+)$", output, re.MULTILINE)
        if not overall_rate:
            raise Failure(f"{self.name} printed no rate:\n{output}")
        return int(overall_rate[1]) / self.messages_per_operation

    def _await_listener(self, server: Process) -> None:
        deadline = time.monotonic() + self.START_SECONDS
        while not is_listening(self.PORT):
            if server.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{self.name} did not listen:\n{await_output(server, 1)}")
            time.sleep(0.005)


class Callgrind:
    """Counts libfabrt's instructions per call. Subtracting two runs removes the set-up's cost."""

    def __init__(self, window: int, calls: int) -> None:
        self.arguments = f"bench call -s 8 -w {window}"
        self.calls = calls
        self.name = f"callgrind fabrt {self.arguments} spin_us=0"

    def measure(self, setup: Setup, libfabric: Libfabric) -> Figures:
        short = self._count(setup, libfabric, self.calls)
        long = self._count(setup, libfabric, 2 * self.calls)
        return {end: (long[end] - short[end]) / self.calls for end in short}

    def _count(self, setup: Setup, libfabric: Libfabric, calls: int) -> dict[str, int]:
        with tempfile.TemporaryDirectory() as folder:
            command = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={folder}/%p"]
            command += ["--compress-strings=no", "--compress-pos=no"]
            command += [str(setup.fabrt), *self.arguments.split(), "-n", str(calls), "--warmup", "0"]
            command += ["-o", f"{setup.settings} spin_us=0"]
            with started(command, libfabric.environment) as client:
                await_output(client)
            return {
                "client" if path.name == str(client.pid) else "server": _own_instructions(path)
                for path in Path(folder).iterdir()
            }


def uses_libfabric(runner: Runner) -> bool:
    return not isinstance(runner, Ucx | PlainTcp | Copy | LocalBench)


def is_rival(runner: Runner) -> bool:
    """Returns whether the runner measures something other than fabrt."""
    return isinstance(runner, Ucx | PlainTcp | Copy | Baseline)


def _own_instructions(profile: Path) -> int:
    total, in_fabrt = 0, False
    lines = iter(profile.read_text().splitlines())
    for line in lines:
        if line.startswith("ob="):
            in_fabrt = "/libfabrt.so" in line
        elif line.startswith("calls="):
            next(lines)  # The callee's cost.
        elif in_fabrt and line[:1].isdigit():
            total += sum(int(cost) for cost in line.split()[1:2])
    if total == 0:
        raise Failure("callgrind saw no instruction of libfabrt.so")
    return total
