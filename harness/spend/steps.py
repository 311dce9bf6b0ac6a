"""Finding the review from which some figure of a bot has been at another level."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from harness.support.times import DAY, WEEK

_SURE = 6  # standard errors. Many figures are searched at many places, and reviews are not independent
_LEAST_ODDS, _MOSTLY = 1e-6, 0.7
_CLEAR = 1.5  # standard deviations of one review
_FEWEST_BEFORE, _SHORTEST_SEARCH = 5, 24  # reviews

Readings = Sequence[tuple[float, float]]  # a time and a value for each review, in order of time


class Step(NamedTuple):
    certainty: float  # in standard errors
    time: float  # of the first review at the new level
    before: float
    after: float


def clearest_step(series: Readings, *, least: float, fewest: int) -> Step | None:
    """A step of at least `least`, with `fewest` reviews or more on each side.

    Ever shorter later parts are searched too, since a fault and its fix cancel over the whole.
    """
    steps = (step for part in _later_parts(series) if (step := _best_split(part, least, fewest)))
    real = (step for step in steps if not (_is_a_streak(step, series) or _is_weekly(step, series, least)))
    return max(real, default=None)


def _later_parts(series: Readings) -> Iterator[Readings]:
    yield series
    while len(series) > _SHORTEST_SEARCH:
        yield (series := series[len(series) // 3 :])


def _best_split(series: Readings, least: float, fewest: int) -> Step | None:
    values, count = [value for _, value in series], len(series)
    if count < 2 * fewest or max(values) - min(values) < least:
        return None
    sums, mean = list(accumulate(values, initial=0.0)), fmean(values)
    explained, place = max(
        ((sums[n] - n * mean) ** 2 * count / (n * (count - n)), n) for n in range(1, count)
    )
    before, after = sums[place] / place, (sums[-1] - sums[place]) / (count - place)
    unexplained = max(sum([(value - mean) ** 2 for value in values]) - explained, 0)
    deviation = max(sqrt(unexplained / (count - 2)), least / 100)
    certainty = sqrt(explained) / deviation
    large = abs(after - before) >= max(least, _CLEAR * deviation)
    if large and certainty >= _SURE and max(fewest, _FEWEST_BEFORE) <= place <= count - fewest:
        return Step(certainty, series[place][0], before, after)
    return None


def _is_a_streak(step: Step, series: Readings) -> bool:
    """What is rare, such as a warm cache, comes a few times close together now and then."""
    is_new = [(time, abs(value - step.after) < abs(value - step.before)) for time, value in series]
    since = [new for time, new in is_new if time >= step.time]
    rarity = fmean([new for time, new in is_new if time < step.time] or [0])
    # If the new level used to be the usual one, the step is a return to it.
    return fmean(since) < _MOSTLY or (rarity < 0.5 and rarity ** len(since) > _LEAST_ODDS)


def _is_weekly(step: Step, series: Readings, least: float) -> bool:
    """The same days of the week before were at that level too, as when a log ends on a quiet weekend."""
    first, last = (step.time - WEEK) // DAY, (series[-1][0] - WEEK) // DAY
    if last >= step.time // DAY:
        return False
    earlier = [value for time, value in series if first <= time // DAY <= last]
    return bool(earlier) and abs(fmean(earlier) - step.after) < max(least, abs(step.after - step.before)) / 2
