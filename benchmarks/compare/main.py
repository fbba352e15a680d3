"""Measures fabrt against bare libfabric and ucx_perftest, in interleaved pairs, on loopback in a
private network namespace. FABRT_BUILD_DIR names the build directory, which keeps its configuration
if it has one. Exits with 0 if every row was measured, whether or not the rows met their targets.
"""

import argparse
import json
import signal
import time
from pathlib import Path

from . import docs, programs, report
from .experiments import EXPERIMENTS
from .model import Experiment, Results, Runs
from .processes import Failure, enter_own_network
from .programs import Libfabric, Setup, log
from .runners import Callgrind, Runner, Ucx


def _row_names(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in EXPERIMENTS:
            raise argparse.ArgumentTypeError(f"there is no row '{name}'; see --list")
    return names


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--list", action="store_true", help="name the rows and what they run")
    add("--only", type=_row_names, default=list(EXPERIMENTS), metavar="ROW,...")
    add("--pairs", type=_positive, metavar="N", help="runs per row (5, or 15 near a target)")
    add("--libfabric", default="both", metavar="WHICH", help="2.6, system or both (the default)")
    add("--settings", default="", metavar="TEXT", help="additional settings for fabrt_open")
    add("--ucx-dir", type=Path, metavar="PREFIX", help="UCX 1.22, instead of fetching it")
    add(
        "--libfabric-dir", type=Path, metavar="PREFIX", help="libfabric 2.6, instead of fetching it"
    )
    add("--load", type=Path, metavar="JSON", help="report a saved run instead of measuring")
    add("--update-docs", action="store_true", help="rewrite docs/performance.md's table and chart")
    return parser.parse_args()


def _list_rows() -> None:
    for experiment in EXPERIMENTS.values():
        print(f"{experiment.name} (pairs: {experiment.pairs})")
        for runner in experiment.runners:
            print(f"    {runner.name}")


def _prepare(arguments: argparse.Namespace) -> Setup:
    kinds = {type(runner) for name in arguments.only for runner in EXPERIMENTS[name].runners}
    programs.two_cores()
    programs.build(["valgrind"] if Callgrind in kinds else [])
    return Setup(
        libfabrics=programs.find_libfabrics(arguments.libfabric, arguments.libfabric_dir),
        ucx_perftest=programs.find_ucx_perftest(arguments.ucx_dir) if Ucx in kinds else None,
        settings=f"{docs.DEFAULT_SETTINGS} {arguments.settings}".strip(),
    )


def _empty_results(setup: Setup) -> Results:
    return {
        "date": time.strftime("%Y-%m-%d"),
        "machine": programs.describe_machine(),
        "build": programs.describe_build(),
        "settings": setup.settings,
        "libfabrics": [libfabric.version for libfabric in setup.libfabrics],
        "runs": {},
        "failures": {},
    }


def _round(
    experiment: Experiment, libfabrics: list[Libfabric]
) -> list[tuple[Runner, list[Libfabric]]]:
    """Lists one round's runs, each with the libfabrics that it counts for. UCX runs only once."""
    own = [runner for runner in experiment.runners if not isinstance(runner, Ucx)]
    order = [(runner, [libfabric]) for libfabric in libfabrics for runner in own]
    shared = [(runner, libfabrics) for runner in experiment.runners if isinstance(runner, Ucx)]
    return order[: len(own)] + shared + order[len(own) :]


def _run_experiment(experiment: Experiment, setup: Setup, rounds: int) -> dict[str, Runs]:
    """Alternates the runners, so that noise affects them equally. Returns runs by libfabric."""
    runs: dict[str, Runs] = {libfabric.version: {} for libfabric in setup.libfabrics}
    order = _round(experiment, setup.libfabrics)
    for _ in range(rounds):
        for runner, libfabrics in order:
            figures = runner.measure(setup, libfabrics[0])
            for libfabric in libfabrics:
                runs[libfabric.version].setdefault(runner.name, []).append(figures)
        order.reverse()
    return runs


def _add_experiment(results: Results, experiment: Experiment, setup: Setup, pairs: int) -> None:
    started = time.monotonic()
    try:
        results["runs"][experiment.name] = _run_experiment(experiment, setup, pairs)
        log(f"{experiment.name}: {time.monotonic() - started:.0f} s")
    except Failure as failure:
        results["failures"][experiment.name] = str(failure)
        log(f"{experiment.name}: {failure}")


def _measure(arguments: argparse.Namespace) -> Results:
    setup = _prepare(arguments)
    results = _empty_results(setup)
    if arguments.update_docs:
        docs.check_ready(arguments.only, results["libfabrics"], setup.settings)
    enter_own_network()
    saved = programs.OUTPUT / time.strftime("%Y%m%d-%H%M%S.json")
    log(f"Saving the runs in {saved}")
    for name in arguments.only:
        experiment = EXPERIMENTS[name]
        _add_experiment(results, experiment, setup, arguments.pairs or experiment.pairs)
        saved.write_text(json.dumps(results, indent=1))
    return results


def _load(path: Path) -> Results:
    try:
        results: Results = json.loads(path.read_text())
        return results
    except (OSError, ValueError) as error:
        raise Failure(f"cannot load {path}: {error}") from None


def _compare(arguments: argparse.Namespace) -> None:
    results = _load(arguments.load) if arguments.load else _measure(arguments)
    for table in filter(None, (report.sweep_table(results), report.comparison_table(results))):
        print(f"\n{report.as_text(table)}")
    print(f"\n{report.caption(results)}")
    if results["failures"]:
        raise Failure(f"not measured: {', '.join(results['failures'])}")
    if arguments.update_docs:
        docs.update(results)


def main() -> int:
    arguments = _parse_arguments()
    # Raise KeyboardInterrupt on these signals too, because unwinding kills the child processes.
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    try:
        if arguments.list:
            _list_rows()
        else:
            _compare(arguments)
    except Failure as failure:
        log(f"compare: {failure}")
        return 1
    except KeyboardInterrupt:
        log("compare: interrupted")
        return 128 + signal.SIGINT
    return 0
