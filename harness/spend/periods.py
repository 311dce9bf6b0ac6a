"""Which days of a log make its month, its last week and the two periods that are compared."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from math import inf, isfinite, log
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.logs.period import Period
from harness.spend.change import Comparison, ReviewCosts, compare, review_costs
from harness.spend.steps import clearest_step
from harness.spend.subtotals import Subtotal
from harness.spend.sums import Spend, day_name
from harness.support.months import after_last_gap, last_whole_weeks
from harness.support.times import DAY, MONTH, WEEK

_WEEK_DAYS = WEEK // DAY
_MONTH_WEEKS, _LONGEST_GAP_WEEKS = 4, 2
_IDLE_WEEKENDS = 0.05  # of all calls
_FREE = 1e-6  # dollars, in place of a review's cost of nothing, which has no logarithm


class LogDays(NamedTuple):
    """When a log's calls were made. It has at least one."""

    calls: Mapping[int, int]  # by UTC day since 1970
    earliest: float
    latest: float

    @property
    def first(self) -> int:
        return int(self.earliest // DAY)

    @property
    def last(self) -> int:
        return int(self.latest // DAY)

    @property
    def starts_midday(self) -> bool:
        return self.earliest % DAY > DAY / 2 and self._is_thin(self.first, 1)

    @property
    def ends_midday(self) -> bool:
        return self.last == _today() or (self.latest % DAY < DAY / 2 and self._is_thin(self.last, -1))

    def _is_thin(self, day: int, inward: int) -> bool:
        """It has under half the calls of the same weekday, or in a short log of the day beside it."""
        apart = _WEEK_DAYS if self.last - self.first >= _WEEK_DAYS else 1
        return self.calls[day] < self.calls.get(day + inward * apart, 0) / 2


class MonthSpan(NamedTuple):
    """The stretch of a log that a monthly figure rests on, from `start` up to `end`."""

    start: float
    end: float
    given: bool = False  # by --since and --until
    idle_weekend: bool = False  # it takes in a weekend that the log does not reach

    @property
    def months(self) -> float:
        return (self.end - self.start) / MONTH

    @property
    def days(self) -> range:
        return range(int(self.start // DAY), -int(-self.end // DAY))

    def per_month(self, times: Iterable[float]) -> float:
        """How many of the things that happened at these times come in a month."""
        return sum(self.start <= time < self.end for time in times) / self.months

    def __str__(self) -> str:
        count, weeks = len(self.days), len(self.days) // _WEEK_DAYS
        length = f"{count} days" if self.given else f"{weeks} weeks" if weeks > 1 else "week"
        return f"the {length} from {day_name(self.days[0])} to {day_name(self.days[-1])}"


def month_span(days: LogDays, period: Period, *, not_before: float = -inf) -> MonthSpan | None:
    """The last four whole weeks after the last long gap, or all that `period` asks for. None under a week."""
    if isfinite(period.start) and isfinite(period.end):
        start, end = max(period.start, not_before), min(period.end, (max(_today(), days.last) + 1) * DAY)
        return MonthSpan(start, end, given=True) if end - start >= WEEK else None
    starts = [day * DAY for day in sorted(days.calls)]
    first, last = int(starts[after_last_gap(starts, _LONGEST_GAP_WEEKS)] // DAY), days.last - days.ends_midday
    first += first == days.first and days.starts_midday
    if days.earliest - period.start <= _LONGEST_GAP_WEEKS * WEEK:
        first = -int(-period.start // DAY)
    if period.end - days.latest <= _LONGEST_GAP_WEEKS * WEEK and period.end < _today() * DAY:
        last = int(period.end // DAY) - 1
    before, after = _idle_days_beside(days, first, last)
    opening = max((first - before) * DAY, not_before)
    most = last - first + _WEEK_DAYS if isfinite(period.start) else _MONTH_WEEKS
    weeks = last_whole_weeks([opening, max((last + 1 + after) * DAY, opening)], most, gap_weeks=inf)
    if weeks is None:
        return None
    lacking = max(weeks.length * WEEK - ((last + 1) * DAY - max(first * DAY, not_before)), 0)
    end = (last + 1) * DAY + min(lacking, after * DAY)
    return MonthSpan(end - weeks.length * WEEK, end, idle_weekend=lacking > 0)


def _idle_days_beside(days: LogDays, first: int, last: int) -> tuple[int, int]:
    """The days of a weekend before and after, if the bot rests then: Monday to Friday is its week."""
    at_weekends = sum(calls for day, calls in days.calls.items() if _weekday(day) >= 5)
    if at_weekends > _IDLE_WEEKENDS * sum(days.calls.values()):
        return 0, 0
    return {0: 2, 6: 1}.get(_weekday(first), 0), {4: 2, 5: 1}.get(_weekday(last), 0)


def _weekday(day: int) -> int:
    """Monday is 0."""
    return (day + 3) % _WEEK_DAYS


def _today() -> int:
    return int(datetime.now(UTC).timestamp() // DAY)


def last_week_of(spend: Spend, days: list[int]) -> Subtotal:
    week = Subtotal()
    for day in days:
        if day > days[-1] - _WEEK_DAYS:
            week.add(spend.days[day])
    return week


def comparison_of(spend: Spend, days: list[int], start: float | None) -> tuple[Comparison | None, list[str]]:
    """Before and after `start`, or else the log's last two weeks. With what must be said of it."""
    if not days:
        if start is None:
            return None, []
        raise HarnessError("--compare needs the time of each call, and none has one. Add --field time=KEY.")
    logged = LogDays({day: spend.days[day].calls for day in days}, spend.earliest, spend.latest)
    # A day that is cut short would read as a fall or a rise in calls, so it is used only as a last resort.
    whole = range(logged.first + logged.starts_midday, logged.last + 1 - logged.ends_midday)
    if start is not None:
        spans = whole, range(whole.start, logged.last + 1), range(logged.first, logged.last + 1)
        choices = [pair for span in dict.fromkeys(spans) for pair in _periods_around(start, span)]
    elif logged.last + 1 - logged.first >= 2 * _WEEK_DAYS:
        week = whole[_WEEK_DAYS:][-_WEEK_DAYS:]
        choices = [(_earlier(week, _WEEK_DAYS), week)]
    else:
        return None, []
    comparison = next(filter(None, (compare(spend.mixes, *pair) for pair in choices)), None)
    if comparison is None:
        if start is None:
            return None, []
        raise HarnessError(
            f"--compare {day_name(int(start // DAY))}: the log needs priced calls on both sides of that day."
            f" Its calls run from {day_name(days[0])} to {day_name(days[-1])}."
        )
    per_review = _per_review(spend, comparison, start)
    if per_review and (span := month_span(logged, Period())):
        starts = (time for name, time in spend.review_starts.items() if name is not None)
        per_review = per_review._replace(reviews_per_month=span.per_month(starts))
    day = None if start is None else int(start // DAY)
    return comparison._replace(day=day, per_review=per_review), list(_caveats(logged, comparison))


def _sides(start: float) -> tuple[int, int]:
    """The end of the days before, and the first day after. One that holds both is in neither."""
    return int(start // DAY), -int(-start // DAY)


def _periods_around(start: float, span: range) -> list[tuple[range, range]]:
    """The days before and after that could be compared, the best first: the same weekdays, and the most."""
    end, first = _sides(start)
    shifted = [
        (_earlier(after, shift), after)
        for shift in range(_WEEK_DAYS, len(span), _WEEK_DAYS)
        if (after := range(max(first, span.start + shift), min(span.stop, end + shift)))
    ]
    length = min(end - span.start, span.stop - first)
    adjoining = [(range(end - length, end), range(first, first + length))] if length > 0 else []
    return sorted(shifted, key=lambda pair: -len(pair[1])) + adjoining


def _earlier(days: range, shift: int) -> range:
    return range(days.start - shift, days.stop - shift)


def _per_review(spend: Spend, comparison: Comparison, start: float | None) -> ReviewCosts | None:
    """A review belongs to the day on which it began. Around a given day, it takes more than the periods."""
    reviews = [
        (int(time // DAY), spend.reviews[name])
        for name, time in spend.review_starts.items()
        if name is not None
    ]
    reviews.sort(key=lambda review: review[0])
    if start is None:
        before, after = (
            [line for day, line in reviews if day in span.days]
            for span in (comparison.before, comparison.after)
        )
        return review_costs(before, after)
    end, first = _sides(start)
    return review_costs(
        _as_it_last_was([review for review in reviews if review[0] < end]),
        [line for day, line in reviews if day >= first],
    )


def _as_it_last_was(reviews: list[tuple[int, Subtotal]]) -> list[Subtotal]:
    """Those of the last four weeks, or since an earlier change that plainly moved their cost."""
    reviews = [review for review in reviews if review[0] > reviews[-1][0] - _MONTH_WEEKS * _WEEK_DAYS]
    costs = [(day * DAY, log(line.low or _FREE)) for day, line in reviews]
    while (step := clearest_step(costs, least=log(1.1), fewest=8)) and step.time > costs[0][0]:
        costs = [cost for cost in costs if cost[0] >= step.time]
    return [line for _, line in reviews[len(reviews) - len(costs) :]]


def _caveats(logged: LogDays, comparison: Comparison) -> Iterator[str]:
    before, after = comparison.before.days, comparison.after.days
    for verb, day, is_cut, compared in (
        ("starts", logged.first, logged.starts_midday, before),
        ("ends", logged.last, logged.ends_midday, after),
    ):
        if is_cut and day in compared:
            yield f"The log {verb} partway through {day_name(day)}, so the spend of that day is too low."
        elif is_cut and day in (compared.start - 1, compared.stop):
            yield f"The comparison leaves out {day_name(day)}, since the log {verb} partway through it."
