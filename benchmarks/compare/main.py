"""Measures fabrt against bare libfabric and ucx_perftest, in interleaved pairs, on loopback in a
network namespace of its own. FABRT_BUILD_DIR names the build directory; one that is configured
already is used as it is. Exits with 0 if every row was measured, whether or not it met its target.
"""

import argparse
import json
import signal
import time
from pathlib import Path

from . import docs, report, workbench
from .experiments import EXPERIMENTS
from .network import enter_own_network
from .probes import Callgrind, Ucx
from .processes import Failure
from .schedule import run_experiment
from .workbench import say


def _row_names(text):
    names = text.split(",")
    for name in names:
        if name not in EXPERIMENTS:
            raise argparse.ArgumentTypeError(f"there is no row '{name}'; see --list")
    return names


def _positive(text):
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def _parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--list", action="store_true", help="name the rows and what they run")
    add("--only", type=_row_names, default=list(EXPERIMENTS), metavar="ROW,...")
    add("--pairs", type=_positive, metavar="N", help="instead of 5, and 15 near a target")
    add("--libfabric", default="both", metavar="WHICH", help="2.6, system or both (the default)")
    add("--settings", default="", metavar="TEXT", help="further settings for fabrt, to try out")
    add("--ucx-dir", type=Path, metavar="PREFIX", help="UCX 1.22, instead of fetching it")
    add("--libfabric-dir", type=Path, metavar="PREFIX", help="libfabric 2.6, likewise")
    add("--load", type=Path, metavar="JSON", help="report a saved run instead of measuring")
    add("--update-docs", action="store_true", help="rewrite docs/performance.md's table and chart")
    return parser.parse_args()


def _list_rows():
    for experiment in EXPERIMENTS.values():
        print(f"{experiment.name} (pairs: {experiment.pairs})")
        for probe in experiment.probes:
            print(f"    {probe.name}")


def _prepare(arguments):
    kinds = {type(probe) for name in arguments.only for probe in EXPERIMENTS[name].probes}
    workbench.two_cores()
    workbench.build(["valgrind"] if Callgrind in kinds else [])
    return workbench.Workbench(
        libfabrics=workbench.find_libfabrics(arguments.libfabric, arguments.libfabric_dir),
        ucx_perftest=workbench.find_ucx_perftest(arguments.ucx_dir) if Ucx in kinds else None,
        settings=f"{docs.DEFAULT_SETTINGS} {arguments.settings}".strip(),
    )


def _empty_results(bench):
    return {
        "date": time.strftime("%Y-%m-%d"),
        "machine": workbench.describe_machine(),
        "build": workbench.describe_build(),
        "settings": bench.settings,
        "libfabrics": [libfabric.version for libfabric in bench.libfabrics],
        "runs": {},
        "failures": {},
    }


def _add_experiment(results, experiment, bench, pairs):
    started = time.monotonic()
    try:
        results["runs"][experiment.name] = run_experiment(experiment, bench, pairs)
        say(f"{experiment.name}: {time.monotonic() - started:.0f} s")
    except Failure as failure:
        results["failures"][experiment.name] = str(failure)
        say(f"{experiment.name}: {failure}")


def _measure(arguments):
    bench = _prepare(arguments)
    results = _empty_results(bench)
    if arguments.update_docs:
        docs.check_ready(arguments.only, results["libfabrics"], bench.settings)
    enter_own_network()
    saved = workbench.OUTPUT / time.strftime("%Y%m%d-%H%M%S.json")
    say(f"Saving the runs in {saved}")
    for name in arguments.only:
        experiment = EXPERIMENTS[name]
        _add_experiment(results, experiment, bench, arguments.pairs or experiment.pairs)
        saved.write_text(json.dumps(results, indent=1))
    return results


def _load(path):
    try:
        return json.loads(path.read_text())
    except (OSError, ValueError) as error:
        raise Failure(f"cannot load {path}: {error}") from None


def _compare(arguments):
    results = _load(arguments.load) if arguments.load else _measure(arguments)
    for table in filter(None, (report.sweep_table(results), report.comparison_table(results))):
        print(f"\n{report.as_text(table)}")
    print(f"\n{report.caption(results)}")
    if results["failures"]:
        raise Failure(f"not measured: {', '.join(results['failures'])}")
    if arguments.update_docs:
        docs.update(results)


def main():
    arguments = _parse_arguments()
    # Unwinding is what ends the children.
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    try:
        if arguments.list:
            _list_rows()
        else:
            _compare(arguments)
    except Failure as failure:
        say(f"compare: {failure}")
        return 1
    except KeyboardInterrupt:
        say("compare: interrupted")
        return 128 + signal.SIGINT
    return 0
