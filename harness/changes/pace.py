"""From a window of changes to a month of them."""

from bisect import bisect_right
from collections.abc import Sequence
from math import inf, sqrt
from statistics import NormalDist, fmean, quantiles

from msgspec import Struct

from harness.support.months import after_last_gap, last_whole_weeks
from harness.support.times import MONTH, WEEK

YEAR_WEEKS = 52
LONE = 2  # so few changes, far from the rest, may have come from a wrong clock
_WEEKS = 13
_BUSY = 30  # with fewer changes than this in 13 weeks, chance alone moves the rate by about a fifth
_MONTHS = 12
_FEWEST_FOR_QUARTILES = 3
_QUARTILE = NormalDist().inv_cdf(0.75)


class Pace(Struct, frozen=True):
    """A rate, and the whole weeks that it rests on."""

    per_month: float | None = None  # None: the times cannot say
    changes: int = 0
    weeks: int = 0
    end: float = 0

    @property
    def start(self) -> float:
        return self.end - self.weeks * WEEK


def pace(times: Sequence[float]) -> Pace:
    """Changes a month over the 13 whole weeks up to the newest, or up to 52 if those are quiet."""
    times = sorted(times)
    if not times:
        return Pace()
    first, gap_weeks = after_last_gap(times, _WEEKS), float(_WEEKS)
    if first and len(times) - first <= LONE and times[-1] - times[first] < WEEK:
        # Stray dates, unless the history is so quiet that a long gap is its usual pace.
        earlier = times[:first]
        if _in_last(_WEEKS, earlier) >= _BUSY or times[first] - earlier[-1] > YEAR_WEEKS * WEEK:
            times = earlier
        else:
            gap_weeks = inf
    most = _WEEKS if _in_last(_WEEKS, times) >= _BUSY else YEAR_WEEKS
    weeks = last_whole_weeks(times, most, gap_weeks=gap_weeks)
    if weeks is None:
        return Pace()
    changes = _in_last(weeks.length, times)
    return Pace(changes / weeks.months, changes, weeks.length, weeks.end)


def _in_last(weeks: int, times: Sequence[float]) -> int:
    return len(times) - bisect_right(times, times[-1] - weeks * WEEK)


def swing(
    times: Sequence[float | None], costs: Sequence[int], own: Pace, per_month: float | None
) -> tuple[float, float]:
    """A quiet and a busy month against the mean one, as quartiles.

    At the history's own pace they are those of the last whole months. At another pace, or with too
    few months, only the mix of sizes varies.
    """
    dated = [time for time in times if time is not None]
    span = dated[-1] - dated[after_last_gap(dated, _WEEKS)] if dated else 0
    bills = [0] * min(int(span / MONTH), _MONTHS)
    if per_month is None or per_month != own.per_month or len(bills) < _FEWEST_FOR_QUARTILES:
        mean = fmean(costs)
        variance = fmean((cost - mean) ** 2 for cost in costs)
        half = _QUARTILE * sqrt(variance / per_month) / mean if per_month and mean else 0
        return max(1 - half, 0), 1 + half
    for time, cost in zip(reversed(dated), reversed(costs), strict=True):
        if (month := int((dated[-1] - time) / MONTH)) >= len(bills):
            break
        bills[month] += cost
    quiet, _, busy = quantiles(bills, method="inclusive")
    mean = fmean(bills)
    return (min(quiet / mean, 1), max(busy / mean, 1)) if mean else (1, 1)
