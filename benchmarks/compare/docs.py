"""Publishes results. The runs of each group are kept in benchmarks/results, and the tables of the
performance page and the README are written from those files."""

from collections.abc import Iterable
from pathlib import Path

from . import chart, report, saved, tables
from .experiments import GROUPS
from .model import Results
from .processes import Failure
from .programs import ROOT, TARGET_LIBFABRIC

PUBLISHED = ROOT / "benchmarks/results"
README = ROOT / "README.md"
PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/performance.svg"
DEFAULT_SETTINGS = "provider=tcp"


def _split(page: Path, section: str) -> tuple[str, str]:
    """Returns the page up to and including the section's first marker, and from its second."""
    begin, end = f"<!-- {section}:begin -->", f"<!-- {section}:end -->"
    before, _, rest = page.read_text("utf-8").partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise Failure(f"{page} needs the lines {begin} and {end}")
    return before + begin, end + after


def _rewrite(page: Path, section: str, parts: list[str]) -> None:
    before, after = _split(page, section)
    page.write_text("\n\n".join([before, *parts, after]), "utf-8")


def _groups_of(names: Iterable[str]) -> list[str]:
    return [group for group, members in GROUPS.items() if members.keys() & names]


def check_ready(names: list[str], results: Results) -> None:
    _split(README, "speed")
    for group in _groups_of(names):
        _split(PAGE, group)
        if GROUPS[group].keys() - names:
            raise Failure(f"the docs take only whole groups, such as --only {group}")
    if TARGET_LIBFABRIC not in results["libfabrics"]:
        raise Failure(f"the docs take only a run with libfabric {TARGET_LIBFABRIC}")
    if results["settings"] != DEFAULT_SETTINGS:
        raise Failure("the docs take only a run with default settings")
    if results.get("quick") or results.get("fabrt") or results.get("against"):
        raise Failure("the docs take no run with --quick, --fabrt or --against")


def render() -> None:
    paths = {group: PUBLISHED / f"{group}.json" for group in GROUPS}
    published = {group: saved.load([path]) for group, path in paths.items() if path.exists()}
    for group, results in published.items():
        layout = tables.link_matrix if group == "network" else tables.row_list
        parts = [report.as_markdown(layout(results)), report.caption(results)]
        if report.curves(results):
            CHART.write_text(chart.draw(results), "utf-8")
            parts.append(f"![{chart.TITLE}]({CHART.name})")
        _rewrite(PAGE, group, parts)
    _rewrite(README, "speed", [report.as_markdown(tables.readme_summary(list(published.values())))])


def update(results: Results) -> None:
    check_ready(list(results["runs"]), results)
    for group in _groups_of(results["runs"]):
        saved.save(saved.subset(results, GROUPS[group]), PUBLISHED / f"{group}.json")
    render()
