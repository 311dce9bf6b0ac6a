"""Which days of a log make its month, its last week and the two periods that are compared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from datetime import UTC, datetime
from math import ceil, inf, isfinite
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.logs.gaps import Gap
from harness.logs.log import Log
from harness.logs.period import Period
from harness.spend.change import NEGLIGIBLE, Comparison, Day, Days, compare
from harness.spend.outside_reviews import moved_outside
from harness.spend.review_costs import (
    DatedReview,
    ReviewCosts,
    costs_around,
    costs_in_periods,
    dated_reviews,
    with_pull_requests,
)
from harness.spend.subtotals import Subtotal
from harness.spend.sums import Spend, day_name
from harness.support.months import after_last_gap, last_whole_weeks
from harness.support.times import DAY, MONTH, WEEK

_WEEK_DAYS = WEEK // DAY
_MONTH_WEEKS, _LONGEST_GAP_WEEKS = 4, 2
_IDLE_WEEKENDS = 0.05  # of all calls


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
    """All that `period` asks for, if the log covers it. Otherwise whole weeks. None under a week.

    Days outside the log are not days with no spend, so they never count, however wide the period is.
    """
    first, last = _covered_days(days, period)
    before, after = _idle_days_beside(days, first, last)
    is_covered = (first - before - 1) * DAY < period.start and period.end < (last + after + 2) * DAY
    if is_covered:
        start = max(period.start, not_before)
        return MonthSpan(start, period.end, given=True) if period.end - start >= WEEK else None
    starts = [day * DAY for day in sorted(days.calls)]
    if place := after_last_gap(starts, _LONGEST_GAP_WEEKS):
        first = starts[place] // DAY
    return _whole_weeks(days, first, last, period, not_before)


def _covered_days(days: LogDays, period: Period) -> tuple[int, int]:
    """The first and last whole day of the period on which the log was being kept.

    A quiet day at the period's edge is one of them only if the log has calls beyond that edge.
    """
    first, last = days.first + days.starts_midday, days.last - days.ends_midday
    longest_gap = _LONGEST_GAP_WEEKS * WEEK
    if period.has_earlier_calls and days.earliest - period.start <= longest_gap:
        first = ceil(period.start / DAY)
    if period.has_later_calls and period.end - days.latest <= longest_gap:
        last = int(period.end // DAY) - 1
    return first, last


def _whole_weeks(days: LogDays, first: int, last: int, period: Period, not_before: float) -> MonthSpan | None:
    """The last four of these days' whole weeks, or under `--since` all of them."""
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


class Movement(NamedTuple):
    """How a log's spend moved, and what must be said of that."""

    spend: Comparison | None = None
    per_review: ReviewCosts | None = None
    caveats: Sequence[str] = ()


def comparison_of(spend: Spend, log: Log, start: float | None, *, names_reviews: bool) -> Movement:
    """Before and after `start`, or else the log's last two weeks."""
    calls = {day: line.calls for day, line in spend.days.items() if day is not None}
    if not calls:
        if start is None:
            return Movement()
        raise HarnessError("--compare needs the time of each call, and none has one. Add --field time=KEY.")
    logged = LogDays(calls, spend.earliest, spend.latest)
    choices = _choices(logged, start)
    reviews = dated_reviews(spend, log) if choices else []
    days = _days(spend, reviews if names_reviews else [], log.gaps)
    comparison = next(filter(None, (compare(days, *pair) for pair in choices)), None)
    if comparison is None:
        if start is None:
            return Movement()
        raise HarnessError(
            f"--compare {day_name(int(start // DAY))}: the log needs priced calls on both sides of that day."
            f" Its calls run from {day_name(logged.first)} to {day_name(logged.last)}."
        )
    if start is not None:
        comparison = comparison._replace(day=_sides(start)[0])
    per_review = _per_review(spend, log, reviews, comparison, start, month_span(logged, log.period))
    return Movement(comparison, per_review, list(_caveats(logged, comparison)))


def _per_review(
    spend: Spend,
    log: Log,
    reviews: Sequence[DatedReview],
    comparison: Comparison,
    start: float | None,
    month: MonthSpan | None,
) -> ReviewCosts | None:
    """A review that the provider turned away whole, as when credit runs out, is not a cheap one."""
    served = [review for review in reviews if spend.turned_away[review.name] < review.spend.calls]
    if start is None:
        costs = costs_in_periods(served, comparison, log)
    else:
        end, first = _sides(start)
        costs = costs_around(served, end * DAY, first * DAY, log)
    if costs is None:
        return None
    costs = costs._replace(turned_away=len(reviews) - len(served))
    if outside := moved_outside(costs, spend, reviews):
        costs = costs._replace(outside=outside, saved=None)
    if start is not None:
        costs = with_pull_requests(costs, served, log, month.per_month if month else None)
    if month:
        costs = costs._replace(reviews_per_month=month.per_month(review.start for review in served))
    return costs


def _days(spend: Spend, reviews: Sequence[DatedReview], gaps: Sequence[Gap]) -> Days:
    """Where many calls are of no review, the reviews do not account for the calls, and are left out."""
    pull_requests: dict[int, list[str | None]] = defaultdict(list)
    in_reviews = sum(review.spend.calls for review in reviews)
    if spend.reviews.get(None, Subtotal()).calls <= NEGLIGIBLE * in_reviews:
        for review in reviews:
            pull_requests[int(review.start // DAY)].append(review.pull_request)
    days = {day: Day(copy(line), pull_requests[day]) for day, line in spend.days.items() if day is not None}
    for gap in gaps:
        if gap.at and gap.calls and (day := days.get(int(gap.at // DAY))):
            day.spend.add(Subtotal(calls=gap.calls, unresolved=gap.calls))
    return Days(spend.mixes, days)


def _choices(logged: LogDays, start: float | None) -> list[tuple[range, range]]:
    """The pairs of periods that could be compared, the best first."""
    # A day that is cut short would read as a fall or a rise in calls, so it is used only as a last resort.
    whole = range(logged.first + logged.starts_midday, logged.last + 1 - logged.ends_midday)
    if start is not None:
        spans = whole, range(whole.start, logged.last + 1), range(logged.first, logged.last + 1)
        return [pair for span in dict.fromkeys(spans) for pair in _periods_around(start, span)]
    if logged.last + 1 - logged.first < 2 * _WEEK_DAYS:
        return []
    week = whole[_WEEK_DAYS:][-_WEEK_DAYS:]
    return [(_earlier(week, _WEEK_DAYS), week)]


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
