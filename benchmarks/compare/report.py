"""Formats the results as text, and as the tables for the terminal."""

import math
from collections.abc import Iterator

from .experiments import experiment_for, size_text
from .model import Finding, Results, Statistic, Summary, Verdict

Table = list[list[str]]
# By (title, libfabric version), then by size.
Curves = dict[tuple[str, str], dict[int, Summary]]

HEADINGS = ["Work", "libfabric", "fabrt", "Against", "Ratio", "Target", "Met"]


def findings(results: Results) -> Iterator[dict[str, Finding]]:
    """Yields {libfabric version: Finding} for each row that was measured."""
    for name, by_version in results["runs"].items():
        for row in experiment_for(name, results).rows:
            yield {version: row.judge(runs) for version, runs in by_version.items()}


def curves(results: Results) -> Curves:
    return {
        (title, version): {size: Summary.of(figure.values(runs)) for size, figure in curve.items()}
        for name, by_version in results["runs"].items()
        for title, curve in experiment_for(name, results).curves.items()
        for version, runs in by_version.items()
    }


def three_digits(value: float) -> str:
    decimals = 2 - math.floor(math.log10(abs(value) or 1))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def summary_text(summary: Summary | None, unit: str, label: str = "") -> str:
    if not summary:
        return ""
    spread = "" if summary.spread is None else f" ±{summary.spread:.0%}"
    return f"{label}{label and ': '}{three_digits(summary.median)}{unit}{spread}"


def _result_unit(finding: Finding) -> str:
    return "×" if finding.reference else finding.row.unit


def result_text(finding: Finding, with_spread: bool = True) -> str:
    """Returns the ratio, or the figure of a row without a reference, with the judged statistic."""
    unit = _result_unit(finding)
    judged = " to ".join(three_digits(value) + unit for value in finding.judged)
    if finding.row.statistic is Statistic.INTERVAL:
        return judged
    median = summary_text(finding.result if with_spread else Summary(finding.result.median), unit)
    return median if finding.row.statistic is Statistic.MEDIAN else f"{median}, at worst {judged}"


def target_text(finding: Finding) -> str:
    target = finding.row.target
    if not target:
        return ""
    always = " in every pair" * (finding.row.statistic is Statistic.WORST_ROUND)
    return f"{'≥' if target.is_floor else '≤'} {target.bound:,g}{_result_unit(finding)}{always}"


def cells(finding: Finding) -> list[str]:
    """Returns the cells from "fabrt" to "Met"."""
    unit, reference, verdict = finding.row.unit, finding.reference, finding.verdict
    return [
        summary_text(finding.ours, unit, finding.subject.label),
        summary_text(finding.theirs, unit, reference.label if reference else ""),
        result_text(finding) if reference else "",
        target_text(finding),
        "**no**" if verdict is Verdict.MISSED else verdict.value if verdict else "",
    ]


def comparison_table(results: Results) -> Table:
    lines = [
        ["" if nth else finding.row.full_title, version, *cells(finding)]
        for by_version in findings(results)
        for nth, (version, finding) in enumerate(by_version.items())
    ]
    return [HEADINGS, *lines] if lines else []


def sweep_table(results: Results) -> Table:
    columns = curves(results)
    if not columns:
        return []
    headings = ["Size", *(f"{title} on {version}, MB/s" for title, version in columns)]
    return [headings] + [
        [size_text(size), *(summary_text(column[size], "") for column in columns.values())]
        for size in next(iter(columns.values()))
    ]


def as_text(table: Table) -> str:
    plain = [[cell.replace("`", "").replace("**no**", "NO") for cell in line] for line in table]
    widths = [max(map(len, column)) for column in zip(*plain, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in plain)


def as_markdown(table: Table) -> str:
    lines = [f"| {' | '.join(line)} |" for line in table]
    return "\n".join([lines[0], "|---" * len(table[0]) + "|", *lines[1:]])


def caption(results: Results) -> str:
    build = results.get("fabrt") or f"built with {results['build']}"
    if "against" in results:
        build += f", against {results['against']}"
    pairs = max(
        (
            len(rounds)
            for by_version in results["runs"].values()
            for runs in by_version.values()
            for rounds in runs.values()
        ),
        default=0,
    )
    return (
        f"On {results['machine']}; {build}; libfabric {' and '.join(results['libfabrics'])}; "
        f"pairs of runs: up to {pairs}; {results['date']}."
    )
