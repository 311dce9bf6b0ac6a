"""Percentiles, and 95% intervals. One observation has no interval."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache
from math import atan, ceil, pi, sqrt
from statistics import fmean, stdev

from msgspec import Struct

_Z = 1.96
# Student's t by degrees of freedom. Between two rows the wider one is used. A released run must keep its
# intervals, so these do not give way to `t_quantile`.
_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365, 8: 2.306, 9: 2.262, 10: 2.228}
_T |= {12: 2.179, 15: 2.131, 20: 2.086, 30: 2.042, 60: 2.0, 120: 1.98}


class Interval(Struct, frozen=True):
    mean: float
    low: float | None = None
    high: float | None = None


def mean_interval(values: Sequence[float]) -> Interval:
    """For a quantity that cannot be negative."""
    mean = fmean(values)
    if len(values) < 2:
        return Interval(mean)
    half = _t(len(values)) * stdev(values) / sqrt(len(values))
    return Interval(mean, max(mean - half, 0), mean + half)


def share_interval(hits: float, trials: int) -> Interval:
    """Wilson's interval, which stays honest when every trial hits."""
    share, pull = hits / trials, _Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    half = _Z * sqrt(share * (1 - share) / trials + pull / (4 * trials)) / (1 + pull)
    return Interval(share, max(min(centre - half, share), 0), min(max(centre + half, share), 1))


def ratio_interval(tops: Sequence[float], bottoms: Sequence[float]) -> Interval | None:
    """A ratio of sums over cases, such as recall, with the case as the unit of sampling."""
    if not sum(bottoms):
        return None
    ratio = sum(tops) / sum(bottoms)
    if len(tops) < 2:
        return Interval(ratio)
    residuals = [top - ratio * bottom for top, bottom in zip(tops, bottoms, strict=True)]
    half = _t(len(tops)) * stdev(residuals) * sqrt(len(tops)) / sum(bottoms)
    return Interval(ratio, ratio - half, ratio + half)


def median_and_p95(values: Iterable[Decimal | float]) -> tuple[Decimal, Decimal]:
    """The median of an even number is the mean of the middle two. The 95th percentile is the nearest rank."""
    ordered = sorted(values)
    count = len(ordered)
    low, high, p95 = (
        Decimal(str(ordered[place])) for place in ((count - 1) // 2, count // 2, ceil(count * 95 / 100) - 1)
    )
    return (low + high) / 2, p95


@cache
def t_quantile(tail: float, freedom: int) -> float:
    """The value that Student's t exceeds with probability `tail`, which is under a half."""
    freedom = min(freedom, 2_000)  # past that it is the same to three places, and a little on the safe side
    low, high = 0.0, 1.0
    while _t_tail(high, freedom) > tail:
        low, high = high, 2 * high
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if _t_tail(middle, freedom) > tail else (low, middle)
    return high


def _t_tail(t: float, freedom: int) -> float:
    """By the finite series that whole degrees of freedom allow."""
    odd, cosine_squared = freedom % 2, freedom / (freedom + t * t)
    term, series = sqrt(cosine_squared) if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= cosine_squared * (power + 1) / (power + 2)
    series *= t / sqrt(freedom + t * t)
    return (1 - ((atan(t / sqrt(freedom)) + series) * 2 / pi if odd else series)) / 2


def _t(samples: int) -> float:
    return _T[max(freedom for freedom in _T if freedom < samples)]
