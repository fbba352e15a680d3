"""The structure of a comparison, and the statistics that decide whether a row meets its target."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NotRequired, TypedDict

from .runners import RATE, Figures, OtherBuild, Runner

KIB = 1 << 10
MIB = 1 << 20
PAGE = 4 * KIB

DEFAULT_PAIRS = 5
PAIRS_NEAR_TARGET = 15

# One experiment on one libfabric: the figures of each round, by the runner's name.
Runs = dict[str, list[Figures]]


class Results(TypedDict):
    """Everything that one invocation measured, as it is saved in JSON."""

    date: str
    machine: str
    build: str
    settings: str
    libfabrics: list[str]
    runs: dict[str, dict[str, Runs]]  # By experiment, then by libfabric version.
    failures: dict[str, str]  # By experiment.
    # The options with these names, if they were given.
    quick: NotRequired[bool]
    fabrt: NotRequired[str]
    against: NotRequired[str]


@dataclass(frozen=True)
class Figure:
    """One of a runner's figures, multiplied by `scale`."""

    runner: Runner
    key: str = RATE
    label: str = ""
    scale: float = 1
    inverse: bool = False  # Divide `scale` by the figure, which turns a rate into a time.

    def values(self, runs: Runs) -> list[float]:
        measured = [figures[self.key] for figures in runs[self.runner.name]]
        return [self.scale / value if self.inverse else self.scale * value for value in measured]


@dataclass(frozen=True)
class Target:
    bound: float
    is_floor: bool

    def margin(self, value: float) -> float:
        """Returns 1 at the bound, and more than 1 if the value is better than the bound."""
        return value / self.bound if self.is_floor else self.bound / value


def at_least(bound: float) -> Target:
    return Target(bound, True)


def at_most(bound: float) -> Target:
    return Target(bound, False)


@dataclass(frozen=True)
class Summary:
    median: float
    spread: float | None  # Half the interquartile range, divided by the median.

    @staticmethod
    def of(values: list[float]) -> "Summary":
        median = statistics.median(values)
        if len(values) < 2:
            return Summary(median, None)
        low, _, high = statistics.quantiles(values, method="inclusive")
        return Summary(median, (high - low) / 2 / median)


@dataclass(frozen=True)
class Finding:
    """The result of one row on one libfabric."""

    row: "Row"
    subject: Figure
    reference: Figure | None
    ours: Summary
    theirs: Summary | None = None
    ratio: Summary | None = None

    @property
    def judged(self) -> float:
        return (self.ratio or self.ours).median

    @property
    def margin(self) -> float:
        assert self.row.target
        return self.row.target.margin(self.judged)


@dataclass(frozen=True)
class Row:
    """A line of the table. With several (subject, reference) pairs, it shows the worst pair."""

    title: str
    unit: str
    pairs: Sequence[tuple[Figure, Figure | None]]
    target: Target | None = None

    def judge(self, runs: Runs) -> Finding:
        findings = [self._compare(subject, reference, runs) for subject, reference in self.pairs]
        return min(findings, key=lambda finding: finding.margin) if self.target else findings[0]

    def _compare(self, subject: Figure, reference: Figure | None, runs: Runs) -> Finding:
        ours = subject.values(runs)
        if not reference:
            return Finding(self, subject, None, Summary.of(ours))
        theirs = reference.values(runs)
        # The runs of one round see the same noise, so take the ratios first and then their median.
        ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
        return Finding(self, subject, reference, *map(Summary.of, (ours, theirs, ratios)))


@dataclass(frozen=True)
class Experiment:
    """Rows whose runners run alternately, for `pairs` rounds."""

    name: str
    rows: list[Row]
    pairs: int = DEFAULT_PAIRS
    curves: dict[str, dict[int, Figure]] = field(default_factory=dict)  # By title, then by size.

    @property
    def runners(self) -> list[Runner]:
        figures = [figure for row in self.rows for pair in row.pairs for figure in pair if figure]
        figures += [figure for curve in self.curves.values() for figure in curve.values()]
        return list({figure.runner.name: figure.runner for figure in figures}.values())

    def against_other_build(self) -> "Experiment":
        """Returns an experiment that compares each of fabrt's figures with the other build's."""

        def row_for(title: str, unit: str, figure: Figure) -> Row:
            other = replace(figure, runner=OtherBuild(figure.runner), label="other build")
            return Row(title, unit, [(figure, other)])

        rows = [
            row_for(row.title, row.unit, subject)
            for row in self.rows
            for subject in dict.fromkeys(subject for subject, _ in row.pairs)
        ]
        rows += [
            row_for(title.capitalize(), " MB/s", figure)
            for title, curve in self.curves.items()
            for figure in curve.values()
        ]
        return Experiment(self.name, rows, self.pairs)
