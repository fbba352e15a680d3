"""What is compared with what, and how runs become a verdict."""

import statistics
from dataclasses import dataclass

from .probes import RATE

DEFAULT_PAIRS = 5
PAIRS_NEAR_TARGET = 15


@dataclass(frozen=True)
class Figure:
    probe: object
    key: str = RATE
    label: str = ""
    scale: float = 1

    def values(self, runs):
        """`runs` holds one libfabric's runs of one experiment, by probe."""
        return [figures[self.key] * self.scale for figures in runs[self.probe.name]]


@dataclass(frozen=True)
class Target:
    bound: float
    is_floor: bool

    def margin(self, value):
        """1 at the bound, and more on its good side."""
        return value / self.bound if self.is_floor else self.bound / value


def at_least(bound):
    return Target(bound, True)


def at_most(bound):
    return Target(bound, False)


@dataclass(frozen=True)
class Summary:
    median: float
    spread: float  # Half the distance between the quartiles, as a share of the median.

    @staticmethod
    def of(values):
        median = statistics.median(values)
        if len(values) < 2:
            return Summary(median, None)
        low, _, high = statistics.quantiles(values, method="inclusive")
        return Summary(median, (high - low) / 2 / median)


@dataclass(frozen=True)
class Finding:
    row: object
    subject: Figure
    reference: Figure
    ours: Summary
    theirs: Summary = None
    ratio: Summary = None

    @property
    def judged(self):
        return (self.ratio or self.ours).median

    @property
    def margin(self):
        return self.row.target.margin(self.judged)


@dataclass(frozen=True)
class Row:
    """Of several (subject, reference) pairs, the row shows the one that fares worst."""

    title: str
    unit: str
    pairs: list
    target: Target = None

    def judge(self, runs):
        findings = [self._compare(subject, reference, runs) for subject, reference in self.pairs]
        return min(findings, key=lambda finding: finding.margin) if self.target else findings[0]

    def _compare(self, subject, reference, runs):
        ours = subject.values(runs)
        if not reference:
            return Finding(self, subject, None, Summary.of(ours))
        theirs = reference.values(runs)
        # Runs of one round met the same noise, so the ratios are taken before the median.
        ratios = [a / b for a, b in zip(ours, theirs)]
        return Finding(self, subject, reference, *map(Summary.of, (ours, theirs, ratios)))


@dataclass(frozen=True)
class Experiment:
    """Probes that take turns, round after round, and the rows that come of them."""

    name: str
    rows: list
    pairs: int = DEFAULT_PAIRS
    curves: dict = None  # {title: {size: Figure}}

    @property
    def probes(self):
        figures = [figure for row in self.rows for pair in row.pairs for figure in pair if figure]
        figures += [figure for curve in (self.curves or {}).values() for figure in curve.values()]
        return list({figure.probe.name: figure.probe for figure in figures}.values())
