"""Which days of a log make its month, its last week and the two periods that are compared."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.core.money import ZERO, decimal
from harness.spend.change import Comparison, compare
from harness.spend.subtotals import Subtotal
from harness.spend.sums import Spend, day_name
from harness.support.months import WholeWeeks, last_whole_weeks
from harness.support.times import DAY, WEEK

_WEEK_DAYS = WEEK // DAY

_MONTH_WEEKS, _LONGEST_GAP_WEEKS = 4, 2

UNDATED_SHARE = 0.01  # of calls, past which the log's length is not known


class Month(NamedTuple):
    weeks: WholeWeeks  # that it rests on; their times are the starts of days
    low: Decimal  # the least that a month of them costs


def last_week_of(spend: Spend, days: list[int]) -> Subtotal:
    week = Subtotal()
    for day in days:
        if day > days[-1] - _WEEK_DAYS:
            week.add(spend.days[day])
    return week


def month_of(spend: Spend, days: list[int]) -> Month | None:
    """None unless the log has a whole week after its first day, and next to no call is undated."""
    undated = spend.days[None].calls if None in spend.days else 0
    if not days or undated >= UNDATED_SHARE * sum(line.calls for line in spend.days.values()):
        return None
    whole = days[:-1] if _is_cut_short(spend, days[-1]) else days
    weeks = last_whole_weeks([day * DAY for day in whole], _MONTH_WEEKS, gap_weeks=_LONGEST_GAP_WEEKS)
    if weeks is None:
        return None
    spent = sum((spend.days[day].low for day in whole if day * DAY > weeks.start), ZERO)
    return Month(weeks, spent / decimal(weeks.months))


def comparison_of(spend: Spend, days: list[int], start: float | None) -> tuple[Comparison | None, list[str]]:
    """With what must be said of it."""
    if start is None and (not days or days[-1] - days[0] + 1 < 2 * _WEEK_DAYS):
        return None, []
    last, notes = days[-1] if days else 0, []
    # A day that is not over would read as a fall in calls.
    if days and _is_cut_short(spend, last):
        if last > (days[0] + 2 * _WEEK_DAYS - 1 if start is None else start // DAY):
            notes.append(
                f"The comparison leaves out {day_name(last)}, since the log ends partway through it."
            )
            last -= 1
        else:
            notes.append(f"The log ends partway through {day_name(last)}, the last day compared.")
    first = last - _WEEK_DAYS + 1 if start is None else int(start // DAY)
    comparison = compare(spend.mixes, first, last)
    if comparison is None:
        if start is None:
            return None, []
        dated = (
            f"Its calls run from {day_name(days[0])} to {day_name(days[-1])}."
            if days
            else "No call is dated."
        )
        raise HarnessError(
            f"--compare {day_name(first)}: the log needs priced calls on both sides of that day. {dated}"
        )
    if comparison.before.days[0] < days[0]:
        notes.append(
            f"The earlier period starts on {day_name(comparison.before.days[0])}, before the first call on"
            f" {day_name(days[0])}. Pass a later --compare, or --until, for two full periods."
        )
    return comparison, notes


def _is_cut_short(spend: Spend, last: int) -> bool:
    """It is today, or it stops before noon with under half the calls of the day and the week before."""
    if last == datetime.now(UTC).timestamp() // DAY:
        return True
    usual = min(spend.days.get(last - back, Subtotal()).calls for back in (1, _WEEK_DAYS))
    return spend.latest % DAY < DAY / 2 and spend.days[last].calls < usual / 2
