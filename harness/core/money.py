"""Exact dollars, known or not."""

from collections.abc import Sequence
from decimal import ROUND_HALF_EVEN, Context, Decimal, localcontext

from msgspec import Struct

ZERO = Decimal(0)


class Cost(Struct, frozen=True, omit_defaults=True, gc=False):
    """What an attempt cost. `usd` is None when unknown; then `why` says why, and the bounds apply."""

    usd: Decimal | None = None
    why: str | None = None
    low: Decimal = ZERO
    high: Decimal | None = None  # None: no upper bound


def sum_if_known(amounts: Sequence[Decimal | None]) -> Decimal | None:
    """One unknown amount makes the sum unknown."""
    return None if None in amounts else sum(filter(None, amounts), ZERO)


def total_cost(costs: Sequence[Cost]) -> Cost:
    if len(costs) == 1:
        return costs[0]
    known = sum((cost.usd for cost in costs if cost.usd is not None), ZERO)
    unknown = [cost for cost in costs if cost.usd is None]
    if not unknown:
        return Cost(known)
    low = known + sum(cost.low for cost in unknown)
    return Cost(why=unknown[0].why, low=low, high=sum_if_known([known, *(cost.high for cost in unknown)]))


def decimal(number: float) -> Decimal:
    """The number as it is written, not its binary expansion."""
    return Decimal(str(number))


def exact(amount: Decimal) -> str:
    """Every digit, with no exponent and no trailing zeros."""
    return format(amount.normalize(), "f")


def dollars(amount: Decimal | None, *, places: int | None = None, rounding: str = ROUND_HALF_EVEN) -> str:
    """For display: cents from a dollar up and three significant digits below, so no cost reads as zero."""
    if amount is None:
        return "unknown"
    if places is None:
        shown = Context(3, rounding).plus(amount)  # 0.9996 rounds up to a dollar
        places = 2 if not amount or abs(shown) >= 1 else 2 - shown.adjusted()
    if amount:
        places = max(places, -amount.adjusted())
    with localcontext(rounding=rounding):
        return f"{'-' if amount < 0 else ''}${abs(amount):,.{places}f}"
