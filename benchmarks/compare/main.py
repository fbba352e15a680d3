"""Measures fabrt in interleaved pairs of runs, in private network namespaces: against bare libfabric
and ucx_perftest on loopback, and against plain TCP over links with a round-trip time.
FABRT_BUILD_DIR names the build directory, which keeps its configuration if it has one. Exits with 0
if every row was measured, whether or not the rows met their targets.
"""

import argparse
import fnmatch
import itertools
import math
import os
import signal
import time
from pathlib import Path

from . import docs, links, programs, python, report, saved
from .experiments import EXPERIMENTS, GROUPS, experiment_for
from .links import Link
from .model import Experiment, Results
from .processes import Failure, enter_own_network
from .programs import Libfabric, Setup, log
from .runners import Callgrind, PlainTcp, Runner, Ucx, uses_libfabric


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
        help="rows, patterns such as 'net-*-20ms-*', or the groups loopback, network and python",
    )
    add("--quick", action="store_true", help="one pair, one libfabric, shorter runs over links")
    add("--fabrt", type=_program, metavar="PROGRAM", help="measure another build's fabrt")
    add("--against", type=_program, metavar="PROGRAM", help="compare with another build's fabrt")
    add("--pairs", type=_positive, metavar="N", help="runs per row (see --list)")
    add("--minutes", type=_positive, metavar="N", help="make fewer pairs, to end in this time")
    add("--libfabric", metavar="WHICH", help="2.6, system or both (the default in a full run)")
    add("--settings", default="", metavar="TEXT", help="additional settings for fabrt_open")
    add("--ucx-dir", type=Path, metavar="PREFIX", help="UCX 1.22, instead of fetching it")
    add(
        "--libfabric-dir", type=Path, metavar="PREFIX", help="libfabric 2.6, instead of fetching it"
    )
    add(
        "--load",
        type=Path,
        nargs="+",
        metavar="JSON",
        help="report saved runs instead of measuring; a later file's rows replace an earlier one's",
    )
    add("--update-docs", action="store_true", help="publish the groups of this run in the docs")
    add("--render-docs", action="store_true", help="only rewrite the docs from the published runs")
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
    needs_python = python.Python in kinds
    packages = ["valgrind"] * (Callgrind in kinds) + python.PACKAGES * needs_python
    programs.build(packages, [python.TARGET] * needs_python)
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
    """Lists one round's runs, each with the libfabrics that it counts for. A runner that does
    not use libfabric runs only once."""
    own = [runner for runner in experiment.runners if uses_libfabric(runner)]
    order = [(runner, [libfabric]) for libfabric in libfabrics for runner in own]
    shared = [(runner, libfabrics) for runner in experiment.runners if runner not in own]
    return order[: len(own)] + shared + order[len(own) :]


def _add_round(results: Results, experiment: Experiment, setup: Setup, nth: int) -> None:
    """Reverses every second round, so that a drift affects the runners equally."""
    order = _round(experiment, setup.libfabrics)
    try:
        for runner, libfabrics in reversed(order) if nth % 2 else order:
            figures = runner.measure(setup, libfabrics[0])
            by_version = results["runs"].setdefault(experiment.name, {})
            for version in results["libfabrics"]:
                runs = by_version.setdefault(version, {})
                if any(libfabric.version == version for libfabric in libfabrics):
                    runs.setdefault(runner.name, []).append(figures)
    except Failure as failure:
        results["runs"].pop(experiment.name, None)
        results["failures"][experiment.name] = str(failure)
        log(f"{experiment.name}: {failure}")


def _measure(arguments: argparse.Namespace) -> Results:
    """Makes one round of every row before the next round of any. A row's pairs then sample the
    whole run, and a slow minute of the machine does not decide one row."""
    setup = _prepare(arguments, arguments.only)
    results = _empty_results(setup)
    if arguments.update_docs:
        docs.check_ready(arguments.only, results)
    enter_own_network()
    path = programs.OUTPUT / time.strftime("%Y%m%d-%H%M%S.json")
    log(f"Saving the runs in {path}")
    deadline = time.monotonic() + 60 * (arguments.minutes or math.inf)
    pairs = arguments.pairs or (1 if setup.is_quick else None)
    seconds = dict.fromkeys(arguments.only, 0.0)  # That each row's latest round took.
    for nth in itertools.count():
        due = [name for name in arguments.only if name not in results["failures"]]
        due = [name for name in due if nth < (pairs or EXPERIMENTS[name].pairs)]
        if not due or time.monotonic() + sum(seconds[name] for name in due) > deadline:
            break
        for name in due:
            started = time.monotonic()
            _add_round(results, experiment_for(name, results), setup, nth)
            seconds[name] = time.monotonic() - started
            saved.save(results, path)
        log(f"Round {nth + 1}: {sum(seconds[name] for name in due):.0f} s")
    return results


def _compare(arguments: argparse.Namespace) -> None:
    results = saved.load(arguments.load) if arguments.load else _measure(arguments)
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
        elif arguments.render_docs:
            docs.render()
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
