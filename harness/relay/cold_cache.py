"""What a review would have cost if its cache had begun empty.

A second run of one change reads what the first one cached, and may look five times cheaper for it. So a
call's read is limited to what an earlier call of the same review and model, whose reply had begun, stored of
a prefix that they share. That size is the provider's count for the earlier call, times the shared part's
share of its characters. The rest of the read is priced as a write, or as fresh input where writes are free.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import structs

from harness.billing.price import price, tariff_for
from harness.core.call import Call
from harness.core.money import sum_if_known
from harness.core.usage import Usage
from harness.prices.offers import Offer
from harness.relay.model_request import ModelRequest

_LOOK_BACK = 500  # calls


class SettledCall(NamedTuple):
    request: ModelRequest
    offer: Offer
    call: Call
    sent_at: float  # on the monotonic clock
    answered_at: float | None  # when its reply began


def billed(call: Call) -> Decimal | None:
    """A gateway's own charge comes before its list price."""
    charge = call.usage.charge if call.usage else None
    return call.cost.usd if charge is None else charge


def cost_from_cold(calls: Sequence[SettledCall]) -> Decimal | None:
    """`calls` are one review's, in the order sent. One that the provider turned away is no part of it."""
    served = [each for each in calls if (each.call.status or 0) < 300]
    return sum_if_known([_cost(each, served[max(n - _LOOK_BACK, 0) : n]) for n, each in enumerate(served)])


def _cost(this: SettledCall, earlier: Sequence[SettledCall]) -> Decimal | None:
    usage, paid, listed = this.call.usage, billed(this.call), this.call.cost.usd
    if paid is None or not usage or not usage.read or not paid:
        return paid
    allowed = max((_readable(this, each) for each in earlier), default=0)
    if allowed >= usage.read:
        return paid
    cold = price(_reading_only(allowed, usage, this), this.offer.model, this.call.moment).usd
    if cold is None or not listed:
        return None
    return cold if paid == listed else cold * paid / listed


def _readable(this: SettledCall, earlier: SettledCall) -> int:
    """The tokens that `earlier` left in the cache for `this`."""
    usage, rules, shape = earlier.call.usage, this.offer.model.cache, earlier.request.shape
    begun = earlier.answered_at is not None and earlier.answered_at <= this.sent_at
    if not (usage and usage.prompt and begun and earlier.call.model == this.call.model):
        return 0
    if this.request.continues:  # its prefix is the earlier call's whole exchange, which we are not shown
        return usage.prompt + (usage.output or 0)
    if any(this.request.settings.get(kind) != earlier.request.settings.get(kind) for kind in rules.scope):
        return 0
    shared = this.request.shape.shared_with(shape)
    implicit = earlier.request.implicit_breakpoint and this.offer.model.maker != "anthropic"
    breakpoints = [*shape.breakpoints, *([shape.size] if implicit else [])]
    if rules.kind == "breakpoint" and breakpoints:
        stored = min((usage.read or 0) + (usage.written or 0), usage.prompt)
        reached = max((end for end in breakpoints if end <= shared), default=0)
        tokens = stored * reached // max(*breakpoints, 1)
    else:
        tokens = usage.prompt * shared // max(shape.size, 1)
        tokens -= tokens % rules.block
    return tokens if tokens >= rules.minimum else 0


def _reading_only(allowed: int, usage: Usage, this: SettledCall) -> Usage:
    excess, shape = (usage.read or 0) - allowed, this.request.shape
    rates = tariff_for(usage, this.offer.model, this.call.moment)
    if not (rates and rates.bills_writes):
        return structs.replace(usage, read=allowed, fresh=(usage.fresh or 0) + excess)
    long = min(max((usage.prompt or 0) * shape.long_end // max(shape.size, 1) - allowed, 0), excess)
    if shape.long_end and shape.long_end >= max(shape.breakpoints, default=0):
        long = excess
    write, write_long = (usage.write or 0) + excess - long, (usage.write_long or 0) + long
    return structs.replace(usage, read=allowed, write=write, write_long=write_long)
