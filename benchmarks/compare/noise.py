"""Confidence intervals for ratios, which tell a real difference from noise.

The logarithms of the ratios are taken to be independent and roughly normal, so Student's t applies.
"""

import bisect
import functools
import itertools
import math
import statistics
from collections.abc import Sequence

# The probability that noise alone carries the true value past one end of an interval.
RISK = 0.05
INTEGRATION_STEPS = 20_000

Interval = tuple[float, float]


@functools.cache
def t_quantile(tail: float, degrees: int) -> float:
    """Returns the value that Student's t exceeds with probability `tail`."""
    # With t = sqrt(degrees) * tan(angle), the angle's density is cos(angle) ** (degrees - 1).
    angles = [(i + 0.5) * math.pi / 2 / INTEGRATION_STEPS for i in range(INTEGRATION_STEPS)]
    area = list(itertools.accumulate(math.cos(angle) ** (degrees - 1) for angle in angles))
    return math.sqrt(degrees) * math.tan(angles[bisect.bisect(area, (1 - 2 * tail) * area[-1])])


def interval(ratios: Sequence[float], risk: float) -> Interval:
    """Returns the interval for the geometric mean of at least two ratios."""
    logs = [math.log(ratio) for ratio in ratios]
    centre, degrees = statistics.fmean(logs), len(logs) - 1
    variance = sum((log - centre) ** 2 for log in logs) / degrees
    reach = t_quantile(risk, degrees) * math.sqrt(variance / len(logs))
    return math.exp(centre - reach), math.exp(centre + reach)


def interval_of_lowest(series: Sequence[Sequence[float]]) -> Interval:
    """Returns the interval for the lowest true ratio of several series. Each series is another
    chance for noise to lower the upper end, so for that end they share the risk (Bonferroni)."""
    return (
        min(interval(ratios, RISK)[0] for ratios in series),
        min(interval(ratios, RISK / len(series))[1] for ratios in series),
    )


def interval_of_highest(series: Sequence[Sequence[float]]) -> Interval:
    low, high = interval_of_lowest([[1 / ratio for ratio in ratios] for ratios in series])
    return 1 / high, 1 / low


def is_beyond(ratios: Sequence[float], factor: float, risk: float) -> bool:
    """Returns whether the true ratio is above `factor`, or below its inverse. A single ratio is
    taken as exact."""
    low, high = interval(ratios, risk) if len(ratios) > 1 else (ratios[0], ratios[0])
    return low > factor or high < 1 / factor
