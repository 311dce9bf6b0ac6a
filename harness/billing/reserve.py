"""The most that a call can cost: nothing read, all written where it can be, the output cap reached."""

from datetime import UTC, datetime
from decimal import Decimal
from math import ceil

from harness.billing.price import tariff
from harness.core.call import Call
from harness.core.money import ZERO
from harness.core.prompt import Prompt, is_marked, size
from harness.prices.offers import Offer

_UNSEEN_TOKENS = 300  # the nonce, and instructions that a provider adds for a schema


def reservation(offer: Offer, prompt: Prompt, output_cap: int, count_margin: float) -> Decimal:
    # Where we cannot switch a provider's implicit writes off, any call may be billed for one.
    writes = is_marked(prompt) or not offer.controls or offer.provider.caches_unmarked
    tokens = ceil(size(prompt) * count_margin) + _UNSEEN_TOKENS
    return worst_case(offer, tokens, output_cap, writes=writes)


def worst_case(
    offer: Offer, tokens: int, output_cap: int, *, writes: bool, region: str | None = None
) -> Decimal:
    worst = ZERO
    for at in () if offer.free else (None, datetime.now(UTC)):  # the peak may begin while it waits
        # A provider may serve a request for a cheaper tier on the standard one.
        for base in filter(None, (tariff(offer.model, at, tier, region) for tier in (offer.tier, None))):
            rates = base.tier(tokens)
            rate = max(rates.input, rates.write_rate(offer.long)) if writes else rates.input
            worst = max(worst, rate * tokens + rates.output * output_cap)
    return worst


def held(offer: Offer, reserved: Decimal, call: Call) -> Decimal:
    """What an attempt takes from the cap, which is on real money: a gateway may charge more than list."""
    ours = next(amount for amount in (call.cost.usd, call.cost.high, reserved) if amount is not None)
    return ZERO if offer.free else max(ours, (call.usage and call.usage.charge) or ZERO)
