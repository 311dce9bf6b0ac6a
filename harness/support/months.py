"""A month, from things that have dates. It rests on whole weeks, since work follows the days of the week."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.support.times import MONTH, WEEK


class WholeWeeks(NamedTuple):
    """From just after `start` up to `end`, in seconds since 1970."""

    length: int  # in weeks
    end: float

    @property
    def start(self) -> float:
        return self.end - self.length * WEEK

    @property
    def months(self) -> float:
        return self.length * WEEK / MONTH


def last_whole_weeks(times: Sequence[float], most: int, *, gap_weeks: float) -> WholeWeeks | None:
    """Up to `most`, ending with the last of these sorted times and holding no gap of over `gap_weeks`.

    None if there is not one: part of a week has too many working days, or too few.
    """
    count = min(int((times[-1] - times[after_last_gap(times, gap_weeks)]) / WEEK), most) if times else 0
    return WholeWeeks(count, times[-1]) if count else None


def after_last_gap(times: Sequence[float], weeks: float) -> int:
    """The place of the first time after the last gap of over so many weeks."""
    places = range(len(times) - 1, 0, -1)
    return next((place for place in places if times[place] - times[place - 1] > weeks * WEEK), 0)
