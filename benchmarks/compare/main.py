"""Measures fabrt in interleaved pairs of runs, in private network namespaces: against bare libfabric
and ucx_perftest on loopback, and against plain TCP over links with a round-trip time.
FABRT_BUILD_DIR names the build directory, which keeps its configuration if it has one. Exits with 0
if every row was measured, whether or not the rows met their targets.
"""

import argparse
import fnmatch
import json
import math
import os
import signal
import time
from pathlib import Path

from . import docs, links, programs, report
from .experiments import EXPERIMENTS, GROUPS, experiment_for
from .links import Link
from .model import Experiment, Results, Runs
from .processes import Failure, enter_own_network
from .programs import Libfabric, Setup, log
from .runners import Callgrind, PlainTcp, Runner, Ucx


def _row_names(text: str) -> list[str]:
    names: list[str] = []
    for word in text.split(","):
        matches = GROUPS.get(word) or fnmatch.filter(EXPERIMENTS, word)
        if not matches:
            raise argparse.ArgumentTypeError(f"there is no row '{word}'; see --list")
        names += matches
    return list(dict.fromkeys(names))


def _program(text: str) -> Path:
    if not os.path.isfile(text) or not os.access(text, os.X_OK):
        raise argparse.ArgumentTypeError(f"'{text}' is not a program, such as BUILD/tools/fabrt")
    return Path(text).resolve()


def _link(text: str) -> Link:
    try:
        numbers = [float(word) for word in text.split(",", 1)]
    except ValueError:
        numbers = [math.nan]
    if not all(0 <= number < math.inf for number in numbers):
        raise argparse.ArgumentTypeError(f"'{text}' is not a link, such as 20 or 20,2000")
    return Link(*numbers)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--list", action="store_true", help="name the rows and what they run")
    add(
        "--only",
        type=_row_names,
        default=list(EXPERIMENTS),
        metavar="ROW,...",
        help="rows, patterns such as 'net-*-20ms-*', or the groups loopback and network",
    )
    add("--quick", action="store_true", help="one pair, one libfabric, shorter runs over links")
    add("--fabrt", type=_program, metavar="PROGRAM", help="measure another build's fabrt")
    add("--against", type=_program, metavar="PROGRAM", help="compare with another build's fabrt")
    add("--pairs", type=_positive, metavar="N", help="runs per row (see --list)")
    add("--libfabric", metavar="WHICH", help="2.6, system or both (the default in a full run)")
    add("--settings", default="", metavar="TEXT", help="additional settings for fabrt_open")
    add("--ucx-dir", type=Path, metavar="PREFIX", help="UCX 1.22, instead of fetching it")
    add(
        "--libfabric-dir", type=Path, metavar="PREFIX", help="libfabric 2.6, instead of fetching it"
    )
    add("--load", type=Path, metavar="JSON", help="report a saved run instead of measuring")
    add("--update-docs", action="store_true", help="rewrite the groups' tables in the docs")
    add(
        "--link",
        type=_link,
        metavar="MS[,MBIT]",
        help="instead of rows, make one run over a link with this round trip and rate",
    )
    add("--bench", nargs=argparse.REMAINDER, help="with --link: run fabrt bench, not plain TCP")
    arguments = parser.parse_args()
    if arguments.bench is not None and not arguments.link:
        parser.error("--bench goes with --link")
    if not arguments.libfabric:
        arguments.libfabric = "system" if arguments.quick or arguments.link else "both"
    return arguments


def _list_rows() -> None:
    for experiment in EXPERIMENTS.values():
        print(f"{experiment.name} (pairs: {experiment.pairs})")
        for runner in experiment.runners:
            print(f"    {runner.name}")


def _prepare(arguments: argparse.Namespace, names: list[str]) -> Setup:
    kinds = {type(runner) for name in names for runner in EXPERIMENTS[name].runners}
    needs_ucx = Ucx in kinds and not arguments.against
    programs.two_cores()
    programs.build(["valgrind"] if Callgrind in kinds else [])
    return Setup(
        libfabrics=programs.find_libfabrics(arguments.libfabric, arguments.libfabric_dir),
        ucx_perftest=programs.find_ucx_perftest(arguments.ucx_dir) if needs_ucx else None,
        settings=f"{docs.DEFAULT_SETTINGS} {arguments.settings}".strip(),
        fabrt=arguments.fabrt or programs.FABRT,
        other_fabrt=arguments.against,
        is_quick=arguments.quick,
    )


def _empty_results(setup: Setup) -> Results:
    results: Results = {
        "date": time.strftime("%Y-%m-%d"),
        "machine": programs.describe_machine(),
        "build": programs.describe_build(),
        "settings": setup.settings,
        "libfabrics": [libfabric.version for libfabric in setup.libfabrics],
        "runs": {},
        "failures": {},
        "quick": setup.is_quick,
    }
    if setup.fabrt != programs.FABRT:
        results["fabrt"] = str(setup.fabrt)
    if setup.other_fabrt:
        results["against"] = str(setup.other_fabrt)
    return results


def _round(
    experiment: Experiment, libfabrics: list[Libfabric]
) -> list[tuple[Runner, list[Libfabric]]]:
    """Lists one round's runs, each with the libfabrics that it counts for. UCX and plain TCP
    do not use libfabric, so they run only once."""
    own = [runner for runner in experiment.runners if not isinstance(runner, Ucx | PlainTcp)]
    order = [(runner, [libfabric]) for libfabric in libfabrics for runner in own]
    shared = [(runner, libfabrics) for runner in experiment.runners if runner not in own]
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
    setup = _prepare(arguments, arguments.only)
    results = _empty_results(setup)
    if arguments.update_docs:
        docs.check_ready(arguments.only, results)
    enter_own_network()
    saved = programs.OUTPUT / time.strftime("%Y%m%d-%H%M%S.json")
    log(f"Saving the runs in {saved}")
    for name in arguments.only:
        experiment = experiment_for(name, results)
        pairs = arguments.pairs or (1 if setup.is_quick else experiment.pairs)
        _add_experiment(results, experiment, setup, pairs)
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


def _run_over_link(arguments: argparse.Namespace) -> None:
    setup = _prepare(arguments, [])
    enter_own_network()
    if arguments.bench is None:
        for rate in PlainTcp(arguments.link).measure(setup, setup.libfabrics[0]).values():
            print(f"plain TCP: {rate:.1f} MB/s")
    else:
        for libfabric in setup.libfabrics:
            log(f"On libfabric {libfabric.version}")
            print(links.run_bench(arguments.link, arguments.bench, setup, libfabric), end="")


def main() -> int:
    arguments = _parse_arguments()
    # Raise KeyboardInterrupt on these signals too, because unwinding kills the child processes.
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    try:
        if arguments.list:
            _list_rows()
        elif arguments.link:
            _run_over_link(arguments)
        else:
            _compare(arguments)
    except Failure as failure:
        log(f"compare: {failure}")
        return 1
    except KeyboardInterrupt:
        log("compare: interrupted")
        return 128 + signal.SIGINT
    return 0
