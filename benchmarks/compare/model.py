"""The structure of a comparison, and the statistics that decide whether a row meets its target."""

import enum
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NotRequired, TypedDict

from . import noise
from .links import Link
from .runners import RATE, Figures, OtherBuild, Runner

KIB = 1 << 10
MIB = 1 << 20
PAGE = 4 * KIB

DEFAULT_PAIRS = 3
PAIRS_NEAR_TARGET = 15
# Two libfabrics differ in a row if one is confidently ahead by at least this factor.
SMALLEST_DIFFERENCE = 1.03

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

    def shortfall(self, value: float) -> float:
        """Returns how far the value is on the wrong side of the bound."""
        return self.bound - value if self.is_floor else value - self.bound

    def is_met_by(self, value: float) -> bool:
        return self.shortfall(value) <= 0


def at_least(bound: float) -> Target:
    return Target(bound, True)


def at_most(bound: float) -> Target:
    return Target(bound, False)


@dataclass(frozen=True)
class Summary:
    median: float
    spread: float | None = None  # Half the interquartile range, divided by the median.

    @staticmethod
    def of(values: list[float]) -> "Summary":
        median = statistics.median(values)
        if len(values) < 2 or median == 0:
            return Summary(median)
        low, _, high = statistics.quantiles(values, method="inclusive")
        return Summary(median, (high - low) / 2 / median)


class Statistic(enum.Enum):
    """What a row compares with its target."""

    MEDIAN = enum.auto()  # Of the rounds, in the worst case.
    WORST_ROUND = enum.auto()
    # A confidence interval for the worst case. Among many similar cases, noise alone would make
    # the worst median miss.
    INTERVAL = enum.auto()


class Verdict(enum.Enum):
    MET = "yes"
    MISSED = "no"
    UNCLEAR = "unclear"


# fabrt's figure, and the figure that it is divided by.
Case = tuple[Figure, Figure | None]


def _rounds(case: Case, runs: Runs) -> list[float]:
    """The runs of one round see the same noise, so a ratio is taken within each round."""
    subject, reference = case
    if not reference:
        return subject.values(runs)
    return [a / b for a, b in zip(subject.values(runs), reference.values(runs), strict=True)]


@dataclass(frozen=True)
class Finding:
    """The result of one row on one libfabric."""

    row: "Row"
    subject: Figure
    reference: Figure | None
    ours: Summary
    theirs: Summary | None
    result: Summary  # Of the ratios, or of fabrt's figures if there is no reference.
    judged: tuple[float, ...]  # The row's statistic: one value, or the ends of an interval.

    @property
    def verdict(self) -> Verdict | None:
        if not self.row.target:
            return None
        met = [self.row.target.is_met_by(value) for value in self.judged]
        lacks_interval = self.row.statistic is Statistic.INTERVAL and len(met) == 1
        if lacks_interval or any(met) != all(met):
            return Verdict.UNCLEAR
        return Verdict.MET if all(met) else Verdict.MISSED


@dataclass(frozen=True)
class Row:
    """A line of the table. With several cases, it shows the worst case."""

    title: str
    unit: str
    cases: Sequence[Case]
    target: Target | None = None
    statistic: Statistic = Statistic.MEDIAN
    is_headline: bool = False  # The README shows the row even if fabrt wins.
    link: Link | None = None  # The row's line in a matrix, whose column is the title.

    @property
    def full_title(self) -> str:
        return f"{self.link}: {self.title}" if self.link else self.title

    def judge(self, runs: Runs) -> Finding:
        series = {case: _rounds(case, runs) for case in self.cases}
        worst = max(series, key=lambda case: self._shortfall(statistics.median(series[case])))
        subject, reference = worst
        return Finding(
            self,
            subject,
            reference,
            ours=Summary.of(subject.values(runs)),
            theirs=Summary.of(reference.values(runs)) if reference else None,
            result=Summary.of(series[worst]),
            judged=self._judged(series[worst], list(series.values())),
        )

    def differs(self, runs: Runs, other_runs: Runs) -> bool:
        """Returns whether the same rounds on two libfabrics differ by more than noise."""
        for case in self.cases:
            ours, others = _rounds(case, runs), _rounds(case, other_runs)
            if ours != others:
                ratios = [a / b for a, b in zip(ours, others, strict=True)]
                if noise.is_beyond(ratios, SMALLEST_DIFFERENCE, noise.RISK / 2 / len(self.cases)):
                    return True
        return False

    def _shortfall(self, value: float) -> float:
        return self.target.shortfall(value) if self.target else 0

    def _judged(self, worst: list[float], series: list[list[float]]) -> tuple[float, ...]:
        if self.statistic is Statistic.WORST_ROUND:
            return (max((value for values in series for value in values), key=self._shortfall),)
        if self.statistic is Statistic.INTERVAL and self.target and len(worst) > 1:
            is_floor = self.target.is_floor
            return (noise.interval_of_lowest if is_floor else noise.interval_of_highest)(series)
        return (statistics.median(worst),)


@dataclass(frozen=True)
class Experiment:
    """Rows whose runners run alternately, for `pairs` rounds."""

    name: str
    rows: list[Row]
    pairs: int = DEFAULT_PAIRS
    curves: dict[str, dict[int, Figure]] = field(default_factory=dict)  # By title, then by size.

    @property
    def figures(self) -> list[Figure]:
        figures = [figure for row in self.rows for case in row.cases for figure in case if figure]
        return figures + [figure for curve in self.curves.values() for figure in curve.values()]

    @property
    def runners(self) -> list[Runner]:
        return list({figure.runner.name: figure.runner for figure in self.figures}.values())

    def against_other_build(self) -> "Experiment":
        """Returns an experiment that compares each of fabrt's figures with the other build's."""

        def row_for(title: str, unit: str, figure: Figure) -> Row:
            other = replace(figure, runner=OtherBuild(figure.runner), label="other build")
            return Row(title, unit, [(figure, other)])

        rows = [
            row_for(row.full_title, row.unit, subject)
            for row in self.rows
            for subject in dict.fromkeys(subject for subject, _ in row.cases)
        ]
        rows += [
            row_for(title.capitalize(), " MB/s", figure)
            for title, curve in self.curves.items()
            for figure in curve.values()
        ]
        return Experiment(self.name, rows, self.pairs)
