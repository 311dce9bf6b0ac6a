"""From a window of changes to a month of them."""

from collections.abc import Sequence
from statistics import quantiles

from msgspec import Struct

DAY = 86_400
MONTH = 365.25 * DAY / 12
_MONTHS = 12
_FEWEST_FOR_QUARTILES = 3


class Pace(Struct, frozen=True):
    per_month: float | None  # None: the times cannot say
    months: float  # of history behind the rate


def pace(times: Sequence[float | None]) -> Pace:
    """Changes a month over the window's last 12 months. Under a day of history gives no rate."""
    dated = [time for time in times if time is not None]
    span = max(dated) - min(dated) if dated else 0
    if len(dated) < len(times) or span < DAY:
        return Pace(None, span / MONTH)
    if span < _MONTHS * MONTH:
        return Pace((len(dated) - 1) / span * MONTH, span / MONTH)
    year_began = max(dated) - _MONTHS * MONTH
    return Pace(sum(time > year_began for time in dated) / _MONTHS, _MONTHS)


def swing(times: Sequence[float | None], costs: Sequence[int], months: float) -> tuple[float, float]:
    """A quiet and a busy month against the mean one: the quartiles of the last whole months' costs."""
    bills = [0] * int(months)
    if len(bills) < _FEWEST_FOR_QUARTILES or None in times:
        return 1, 1
    end = times[-1] or 0
    for time, cost in zip(reversed(times), reversed(costs), strict=True):
        if (month := int((end - (time or 0)) / MONTH)) >= len(bills):
            break
        bills[month] += cost
    quiet, _, busy = quantiles(bills, method="inclusive")
    mean = sum(bills) / len(bills)
    return (min(quiet / mean, 1), max(busy / mean, 1)) if mean else (1, 1)
