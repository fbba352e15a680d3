"""Formats the results as tables, for the terminal and for the docs."""

import math
from collections.abc import Iterator

from .experiments import experiment_for, size_text
from .model import Finding, Results, Summary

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


def _summary_text(summary: Summary | None, unit: str, label: str = "") -> str:
    if not summary:
        return ""
    spread = "" if summary.spread is None else f" ±{summary.spread:.0%}"
    return f"{label}{label and ': '}{three_digits(summary.median)}{unit}{spread}"


def judged_unit(finding: Finding) -> str:
    return "×" if finding.ratio else finding.row.unit


def target_text(finding: Finding) -> str:
    target = finding.row.target
    assert target
    return f"{'≥' if target.is_floor else '≤'} {target.bound:g}{judged_unit(finding)}"


def _cells(finding: Finding) -> list[str]:
    unit, reference = finding.row.unit, finding.reference
    figures = [
        _summary_text(finding.ours, unit, finding.subject.label),
        _summary_text(finding.theirs, unit, reference.label if reference else ""),
        _summary_text(finding.ratio, "×"),
    ]
    if not finding.row.target:
        return [*figures, "", ""]
    return [*figures, target_text(finding), "yes" if finding.margin >= 1 else "**no**"]


def comparison_table(results: Results) -> Table:
    lines = [
        ["" if nth else finding.row.title, version, *_cells(finding)]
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
        [size_text(size), *(_summary_text(column[size], "") for column in columns.values())]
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
    return (
        f"On {results['machine']}; {build}; "
        f"{results['date']}.\nFigures are medians, and ± is half the distance between the "
        "quartiles. A ratio is the median of its pairs' ratios."
    )
