"""What a review would have cost if its cache had begun empty.

A second run of one change reads what the first one cached, and may look five times cheaper for it. So a
call's read is limited to what an earlier call of the same review and model, whose reply had begun, stored of
a prefix that they share. That size is the provider's count for the earlier call, times the shared part's
share of its characters. The rest of the read is priced as a write, or as fresh input where writes are free.

A call that broke off counts as what it is known to have used, or else as its retry. One that the provider
turned away is no part of the cost.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import structs

from harness.billing.price import call_cost, tariff_for
from harness.core.call import Call
from harness.core.money import ZERO, sum_if_known
from harness.core.usage import Usage
from harness.relay.review_calls import SettledCall, failure_of, retry_of

_LOOK_BACK = 500  # calls


class ColdCost(NamedTuple):
    usd: Decimal | None
    guessed: Decimal  # the part of it that is failed calls, counted as their retries


def billed(call: Call) -> Decimal | None:
    """A gateway's own charge comes before its list price."""
    charge = call.usage.charge if call.usage else None
    return call.cost.usd if charge is None else charge


def cost_from_cold(calls: Sequence[SettledCall]) -> ColdCost:
    """`calls` are one review's, in the order sent."""
    served = [each for each in calls if not each.call.unbilled]
    costs = {id(each): _cost(each, served[max(n - _LOOK_BACK, 0) : n]) for n, each in enumerate(served)}
    guessed = ZERO
    for each in served:
        if each.error and costs[id(each)] is None and (retry := retry_of(failure_of(each), served)):
            costs[id(each)] = costs[id(retry)]
            guessed += costs[id(retry)] or ZERO
    return ColdCost(sum_if_known(list(costs.values())), guessed)


def _cost(this: SettledCall, earlier: Sequence[SettledCall]) -> Decimal | None:
    call, paid = this.call, billed(this.call)
    cold = _from_cold(this, earlier)
    cost = (
        call.cost
        if cold is call.usage
        else call_cost(structs.replace(call, usage=cold), this.offer, this.others)
    )
    if paid is None:
        return cost.low if this.error and cost.low else None
    if cold is call.usage or not paid:
        return paid
    listed = call.cost.usd
    if cost.usd is None or not listed:
        return None
    return cost.usd if paid == listed else cost.usd * paid / listed


def _from_cold(this: SettledCall, earlier: Sequence[SettledCall]) -> Usage | None:
    usage = this.call.usage
    if usage is None or not usage.read:
        return usage
    allowed = max((_readable(this, each) for each in earlier), default=0)
    return usage if allowed >= usage.read else _reading_only(allowed, usage, this)


def _readable(this: SettledCall, earlier: SettledCall) -> int:
    """The tokens that `earlier` left in the cache for `this`."""
    usage, rules, shape = earlier.call.usage, this.model.cache, earlier.request.shape
    begun = earlier.answered_at is not None and earlier.answered_at <= this.sent_at
    if not (usage and usage.prompt and begun and earlier.model.name == this.model.name):
        return 0
    if this.request.continues:  # its prefix is the earlier call's whole exchange, which we are not shown
        return usage.prompt + (usage.output or 0)
    if any(this.request.settings.get(kind) != earlier.request.settings.get(kind) for kind in rules.scope):
        return 0
    shared = this.request.shape.shared_with(shape)
    implicit = earlier.request.implicit_breakpoint and this.model.maker != "anthropic"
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
    rates = tariff_for(usage, this.model, this.call.moment)
    if not (rates and rates.bills_writes):
        return structs.replace(usage, read=allowed, fresh=(usage.fresh or 0) + excess)
    long = min(max((usage.prompt or 0) * shape.long_end // max(shape.size, 1) - allowed, 0), excess)
    if shape.long_end and shape.long_end >= max(shape.breakpoints, default=0):
        long = excess
    write, write_long = (usage.write or 0) + excess - long, (usage.write_long or 0) + long
    return structs.replace(usage, read=allowed, write=write, write_long=write_long)
