"""Each probe runs one client and server once, and returns their figures by name."""

import json
import re
import tempfile
import time
from pathlib import Path

from .network import is_listening
from .processes import Failure, await_output, run, started
from .workbench import BASELINE, FABRT, SCENARIO, clean_environment, two_cores

RUN_MS = 250
WARMUP_DIVISOR = 4
RATE = "ops_per_second"


class Bench:
    """`fabrt bench`. With several workloads, a figure's name starts with its workload's."""

    def __init__(self, workloads, size, window, settings="", run_ms=RUN_MS):
        self.arguments = f"bench {workloads} -s {size} -w {window}"
        self.settings = settings
        self.run_ms = run_ms
        self.name = f"fabrt {self.arguments} {settings}".strip()

    def measure(self, workbench, libfabric):
        timing = ["-d", f"{self.run_ms}ms", "--warmup", f"{self.run_ms // WARMUP_DIVISOR}ms"]
        settings = f"{workbench.settings} {self.settings}"
        command = [FABRT, *self.arguments.split(), *timing, "-o", settings, "--json"]
        rows = [json.loads(line) for line in run(command, libfabric.environment).splitlines()]
        if len(rows) == 1:
            return rows[0]
        return {f"{row['workload']}.{key}": value for row in rows for key, value in row.items()}


class Scenario:
    def __init__(self, arguments, settings="", run_ms=RUN_MS):
        self.arguments = arguments
        self.settings = settings
        self.run_ms = run_ms
        self.name = f"scenario {arguments} {settings}".strip()

    def measure(self, workbench, libfabric):
        command = [SCENARIO, *self.arguments.split(), "--duration", self.run_ms]
        command += ["--settings", f"{workbench.settings} {self.settings}"]
        return json.loads(run(command, libfabric.environment))


class Baseline:
    def __init__(self, provider, test):
        self.arguments = [provider, test]
        self.name = f"baseline {provider} {test}"

    def measure(self, workbench, libfabric):
        return json.loads(run([BASELINE, *self.arguments, RUN_MS], libfabric.environment))


class Ucx:
    """`ucx_perftest`. It takes no duration, so the count follows from the previous rate."""

    PORT = 13337
    START_SECONDS = 20

    def __init__(self, test, size, window, flags="", transport="tcp"):
        self.arguments = f"-t {test} -s {size} -O {window} {flags}".strip()
        self.transport = transport
        self.name = f"UCX_TLS={transport} ucx_perftest {self.arguments}"
        # A latency test's rate counts the message and its answer.
        self.messages_per_operation = 2 if test.endswith("_lat") else 1
        self.least_count = max(100, 4 * window)
        self.rate = None

    def measure(self, workbench, libfabric):
        if self.rate is None:
            self.rate = self._run(workbench, 4 * self.least_count)
        count = max(self.least_count, round(self.rate * RUN_MS / 1000))
        self.rate = self._run(workbench, count)
        return {RATE: self.rate, "operations": count}

    def _run(self, workbench, count):
        environment = clean_environment(UCX_TLS=self.transport, UCX_NET_DEVICES="lo")
        server_core, client_core = two_cores()
        common = [workbench.ucx_perftest, *self.arguments.split(), "-p", self.PORT, "-f", "-v"]
        common += ["-n", count, "-w", count // WARMUP_DIVISOR]
        with started([*common, "-c", server_core], environment) as server:
            self._await_listener(server)
            output = run([*common, "-c", client_core, "127.0.0.1"], environment)
            await_output(server)
        overall_rate = re.search(r"^ *\d+,.*,(\d+)$", output, re.MULTILINE)
        if not overall_rate:
            raise Failure(f"{self.name} printed no rate:\n{output}")
        return int(overall_rate[1]) / self.messages_per_operation

    def _await_listener(self, server):
        deadline = time.monotonic() + self.START_SECONDS
        while not is_listening(self.PORT):
            if server.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{self.name} did not listen:\n{await_output(server, 1)}")
            time.sleep(0.005)


class Callgrind:
    """libfabrt's instructions for a call. The difference of two runs leaves out the set-up."""

    def __init__(self, window, calls):
        self.arguments = f"bench call -s 8 -w {window}"
        self.calls = calls
        self.name = f"callgrind fabrt {self.arguments} spin_us=0"

    def measure(self, workbench, libfabric):
        short = self._count(workbench, libfabric, self.calls)
        long = self._count(workbench, libfabric, 2 * self.calls)
        return {end: (long[end] - short[end]) / self.calls for end in short}

    def _count(self, workbench, libfabric, calls):
        with tempfile.TemporaryDirectory() as folder:
            command = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={folder}/%p"]
            command += ["--compress-strings=no", "--compress-pos=no"]
            command += [FABRT, *self.arguments.split(), "-n", calls, "--warmup", "0"]
            command += ["-o", f"{workbench.settings} spin_us=0"]
            with started(command, libfabric.environment) as client:
                await_output(client)
            return {
                "client" if path.name == str(client.pid) else "server": _own_instructions(path)
                for path in Path(folder).iterdir()
            }


def _own_instructions(profile):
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
