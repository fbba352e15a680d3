"""Lays out the tables of the manual and the README. They show the libfabric that the targets apply
to, and another libfabric only where it differs by more than noise."""

from collections.abc import Iterator
from dataclasses import dataclass

from .experiments import EXPERIMENTS
from .links import Link
from .model import Finding, Results, Summary, Verdict
from .programs import TARGET_LIBFABRIC
from .report import Table, cells, result_text, summary_text, target_text, three_digits
from .runners import is_rival


@dataclass(frozen=True)
class Entry:
    finding: Finding
    differing: dict[str, Finding]  # By libfabric version.


def entries(results: Results) -> Iterator[Entry]:
    for name, by_version in results["runs"].items():
        runs = by_version[TARGET_LIBFABRIC]
        for row in EXPERIMENTS[name].rows:
            others = {v: other for v, other in by_version.items() if row.differs(runs, other)}
            yield Entry(row.judge(runs), {v: row.judge(other) for v, other in others.items()})


def row_list(results: Results) -> Table:
    others = [version for version in results["libfabrics"] if version != TARGET_LIBFABRIC]
    headings = ["Work", "fabrt", "Against", "Ratio", "Target", "Met"]
    return [headings + [f"On {version}" for version in others]] + [
        [entry.finding.row.title, *cells(entry.finding)]
        + [result_text(entry.differing[v]) if v in entry.differing else "" for v in others]
        for entry in entries(results)
    ]


def _span(values: list[float]) -> str:
    return " to ".join(dict.fromkeys(three_digits(each(values)) for each in (min, max)))


def _matrix_cell(entry: Entry) -> str:
    finding = entry.finding
    result = result_text(finding)
    lines = [f"**{result}**" if finding.verdict is Verdict.MISSED else result]
    if finding.reference:
        lines.append(f"{three_digits(finding.ours.median)} {finding.subject.label}".strip())
    else:
        lines.append(finding.subject.label)
    lines += [f"{version}: {result_text(other)}" for version, other in entry.differing.items()]
    return "<br>".join(lines)


def _matrix_line(link: Link, line: list[Entry], titles: list[str]) -> list[str]:
    by_title = {entry.finding.row.title: _matrix_cell(entry) for entry in line}
    findings = [entry.finding for entry in line]
    return [
        str(link),
        _span([finding.theirs.median for finding in findings if finding.theirs]),
        *(by_title.get(title, "") for title in titles),
        ", ".join(dict.fromkeys(target_text(each) for each in findings if not each.reference)),
    ]


def link_matrix(results: Results) -> Table:
    """Has a line for each link, and a column for each kind of work."""
    lines: dict[Link, list[Entry]] = {}
    columns: dict[str, str] = {}
    for entry in entries(results):
        finding, title = entry.finding, entry.finding.row.title
        assert finding.row.link
        lines.setdefault(finding.row.link, []).append(entry)
        columns[title] = f"{title}<br>{target_text(finding)}" if finding.reference else title
    headings = ["Link", "plain TCP", *columns.values(), "a call's target"]
    return [headings] + [_matrix_line(link, line, list(columns)) for link, line in lines.items()]


def _rival_name(finding: Finding) -> str:
    """Leaves out the name of the rival's test."""
    assert finding.reference
    return finding.reference.label.split(" `")[0]


def _is_for_readme(finding: Finding) -> bool:
    if not finding.reference or finding.row.link:
        return False
    loses = min(finding.result.median, *finding.judged) < 1
    return finding.row.is_headline or (is_rival(finding.reference.runner) and loses)


def _link_summaries(findings: list[Finding]) -> Iterator[list[str]]:
    """Yields one line for all links of each rate."""
    by_rate: dict[str, dict[Link, list[Finding]]] = {}
    for finding in findings:
        if (link := finding.row.link) and finding.reference:
            by_rate.setdefault(link.rate, {}).setdefault(link, []).append(finding)
    for rate, by_link in by_rate.items():
        group = [finding for on_link in by_link.values() for finding in on_link]
        round_trips = [link.round_trip_ms for link in by_link]
        times = " to ".join(dict.fromkeys(f"{each(round_trips):g}" for each in (min, max)))
        yield [
            f"Transfers over a link of {times} ms, {rate}",
            _span([finding.ours.median for finding in group]) + group[0].row.unit,
            _span([finding.result.median for finding in group]) + "×",
            _rival_name(group[0]),
        ]


def readme_summary(groups: list[Results]) -> Table:
    """Has the headline rows, and every row in which fabrt is behind a rival."""
    findings = [entry.finding for results in groups for entry in entries(results)]
    lines = [
        [
            finding.row.title,
            summary_text(Summary(finding.ours.median), finding.row.unit),
            result_text(finding, with_spread=False),
            _rival_name(finding),
        ]
        for finding in filter(_is_for_readme, findings)
    ]
    return [["Work", "fabrt", "Ratio", "Against"], *lines, *_link_summaries(findings)]
