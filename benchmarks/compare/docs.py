"""Writes the table and the chart of a complete run into the docs."""

from collections.abc import Iterable

from . import chart, report
from .experiments import EXPERIMENTS
from .model import Results
from .processes import Failure
from .programs import ROOT, TARGET_LIBFABRIC

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/performance.svg"
BEGIN = "<!-- compare:begin -->"
END = "<!-- compare:end -->"
DEFAULT_SETTINGS = "provider=tcp"


def _around_markers() -> tuple[str, str]:
    before, _, rest = PAGE.read_text().partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise Failure(f"{PAGE} needs the lines {BEGIN} and {END}")
    return before, after


def check_ready(names: Iterable[str], versions: list[str], settings: str) -> None:
    _around_markers()
    if set(names) != set(EXPERIMENTS) or TARGET_LIBFABRIC not in versions:
        raise Failure(f"the docs take only a run of every row, with libfabric {TARGET_LIBFABRIC}")
    if settings != DEFAULT_SETTINGS:
        raise Failure("the docs take only a run with default settings")


def update(results: Results) -> None:
    check_ready(results["runs"], results["libfabrics"], results["settings"])
    before, after = _around_markers()
    parts = [
        BEGIN,
        f"![Each row against its target, and writes and reads by size]({CHART.name})",
        report.as_markdown(report.comparison_table(results)),
        report.caption(results),
        END,
    ]
    CHART.write_text(chart.draw(results))
    PAGE.write_text(before + "\n\n".join(parts) + after)
