"""Prints a line for each test, in the form that scripts/test-report counts."""

import os
import re

results = {}


def pytest_runtest_logreport(report):
    topic, _, behaviour = report.nodeid.rpartition("/")[2].partition(".py::")
    name = "::".join(re.sub(r"\W", "_", part.removeprefix("test_")) for part in (topic, behaviour))
    if report.failed:
        results[report.nodeid] = f"not ok - {name}"
    elif report.skipped:
        results[report.nodeid] = f"ok - {name} # SKIP {report.longrepr[2].removeprefix('Skipped: ')}"
    else:
        results.setdefault(report.nodeid, f"ok - {name}")


def pytest_unconfigure():
    if os.environ.get("CRITERION_OUTPUTS", "").startswith("tap:"):
        print("TAP version 13", *results.values(), sep="\n")
