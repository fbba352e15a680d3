"""Defines the rows of the Python package, whose programs are in benchmarks/python."""

import json
from collections.abc import Iterator

from .model import KIB, PAIRS_NEAR_TARGET, Experiment, Figure, Row, at_least, at_most
from .processes import Failure, run
from .programs import BUILD, FABRT, ROOT, Libfabric, Setup, build_option
from .runners import Bench, Figures

PACKAGES = ["python3-grpcio", "python3-zmq"]
TARGET = "python-package"
# As in benchmarks/python/harness.py.
RUN_MS = 750


class Python:
    """Runs a program of benchmarks/python."""

    def __init__(self, program: str, choice: str) -> None:
        self.program, self.choice = program, choice
        self.name = f"{program} {choice}"

    def measure(self, setup: Setup, libfabric: Libfabric) -> Figures:
        if setup.fabrt != FABRT:
            raise Failure("the Python rows take only this build's package, not --fabrt or --against")
        command = [build_option("test_python"), str(ROOT / "benchmarks/python" / self.program), self.choice]
        environment = {**libfabric.environment, "PYTHONPATH": str(BUILD / "python")}
        figures: Figures = json.loads(run([*command, *setup.settings.split()], environment))
        return figures


def calls() -> Experiment:
    plain, coroutine = (Figure(Python("calls.py", choice)) for choice in ("fabrt", "fabrt-async"))
    grpcio, pyzmq = (Figure(Python("calls.py", rival), label=rival) for rival in ("grpcio", "pyzmq"))
    title = "Python: 8-byte calls from asyncio, 64 in flight"
    rows = [
        Row(title, "/s", [(plain, grpcio)], at_least(10), is_headline=True),
        Row(title, "/s", [(plain, pyzmq)], at_least(1), is_headline=True),
        Row(f"{title}, to an `async def` handler", "/s", [(coroutine, grpcio)], at_least(10)),
    ]
    return Experiment("python-call", rows, pairs=5)


def experiments() -> Iterator[Experiment]:
    yield calls()
    pages = Figure(Python("pages.py", "rate"), scale=256)
    in_c = Figure(Bench("pages -p 256", 32 * KIB, 4, run_ms=RUN_MS), label="fabrt in C", scale=256)
    row = Row("Python: scattered 32 KiB pages", "/s", [(pages, in_c)], at_least(0.9), is_headline=True)
    yield Experiment("python-pages", [row], PAIRS_NEAR_TARGET)
    submit = Figure(Python("pages.py", "submit"), "submit_ms")
    title = "Python: submitting 20,000 pages from a numpy array"
    yield Experiment("python-submit", [Row(title, " ms", [(submit, None)], at_most(0.5))])
