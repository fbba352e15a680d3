"""Writes the table of each group of rows that was run into the docs, and the loopback chart."""

from collections.abc import Iterable

from . import chart, report
from .experiments import GROUPS
from .model import Results
from .processes import Failure
from .programs import ROOT, TARGET_LIBFABRIC

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/performance.svg"
DEFAULT_SETTINGS = "provider=tcp"


def _split_page(group: str) -> tuple[str, str]:
    """Returns the page up to and including the group's first marker, and from its second."""
    begin, end = f"<!-- {group}:begin -->", f"<!-- {group}:end -->"
    before, _, rest = PAGE.read_text().partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise Failure(f"{PAGE} needs the lines {begin} and {end}")
    return before + begin, end + after


def _groups_of(names: Iterable[str]) -> list[str]:
    return [group for group, members in GROUPS.items() if members.keys() & names]


def check_ready(names: list[str], results: Results) -> None:
    for group in _groups_of(names):
        _split_page(group)
        if GROUPS[group].keys() - names:
            raise Failure(f"the docs take only whole groups, such as --only {group}")
    if TARGET_LIBFABRIC not in results["libfabrics"]:
        raise Failure(f"the docs take only a run with libfabric {TARGET_LIBFABRIC}")
    if results["settings"] != DEFAULT_SETTINGS:
        raise Failure("the docs take only a run with default settings")
    if results.get("quick") or results.get("fabrt") or results.get("against"):
        raise Failure("the docs take no run with --quick, --fabrt or --against")


def update(results: Results) -> None:
    check_ready(list(results["runs"]), results)
    for group in _groups_of(results["runs"]):
        own = results.copy()
        own["runs"] = {name: results["runs"][name] for name in GROUPS[group]}
        parts = [report.as_markdown(report.comparison_table(own)), report.caption(own)]
        if group == "loopback":
            CHART.write_text(chart.draw(own))
            description = "Each row against its target, and writes and reads by size"
            parts.insert(0, f"![{description}]({CHART.name})")
        before, after = _split_page(group)
        PAGE.write_text("\n\n".join([before, *parts, after]))
