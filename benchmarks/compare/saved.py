"""Saves and loads results as JSON."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .experiments import experiment_for
from .model import Results, Runs
from .processes import Failure


def save(results: Results, path: Path) -> None:
    """Writes all runs of a runner on one line."""
    text = json.dumps(results, indent=1, ensure_ascii=False)
    text = re.sub(r"\[\n[^\]]*\]", lambda runs: " ".join(runs[0].split()), text)
    path.write_text(text + "\n", "utf-8")


def _used_figures(name: str, results: Results, runs: Runs) -> Runs:
    keys: dict[str, list[str]] = {}
    for figure in experiment_for(name, results).figures:
        keys.setdefault(figure.runner.name, []).append(figure.key)
    return {
        runner: [{key: figures[key] for key in used} for figures in runs[runner]]
        for runner, used in keys.items()
    }


def subset(results: Results, names: Iterable[str]) -> Results:
    """Returns these experiments, with only the figures that their rows use."""
    part = results.copy()
    try:
        part["runs"] = {
            name: {
                version: _used_figures(name, results, runs)
                for version, runs in results["runs"][name].items()
            }
            for name in names
        }
    except KeyError as missing:
        raise Failure(f"the saved runs do not fit the present rows: {missing}") from None
    return part


def _read(path: Path) -> Results:
    try:
        results: Results = json.loads(path.read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise Failure(f"cannot load {path}: {error}") from None
    if not isinstance(results, dict) or Results.__required_keys__ - results.keys():
        raise Failure(f"{path} holds no saved runs")
    return results


def _conditions(results: Results) -> dict[str, object]:
    return {key: value for key, value in results.items() if key not in ("date", "runs", "failures")}


def load(paths: Sequence[Path]) -> Results:
    """The experiments of a later file replace those of an earlier file."""
    results = _read(paths[0])
    for path in paths[1:]:
        later = _read(path)
        if _conditions(later) != _conditions(results):
            raise Failure(f"{path} and {paths[0]} differ in their machine, build or options")
        results["runs"] |= later["runs"]
        failures = results["failures"] | later["failures"]
        results["failures"] = {n: why for n, why in failures.items() if n not in results["runs"]}
    return subset(results, results["runs"])
