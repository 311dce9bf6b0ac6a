"""The most that a call can cost: nothing read, all written where it can be, the output cap reached."""

from datetime import UTC, datetime
from decimal import Decimal
from math import ceil

from harness.prices.pricing import tariff
from harness.records.money import ZERO
from harness.records.prompt import Call
from harness.records.setup import Setup

_UNSEEN_TOKENS = 300  # the nonce, and instructions that a provider adds for a schema


def reservation(setup: Setup, call: Call) -> Decimal:
    endpoint = setup.endpoint(call)
    # Where we cannot switch a provider's implicit writes off, any call may be billed for one.
    writes = (
        any(segment.marker for segment in call.prompt)
        or not endpoint.controls
        or endpoint.provider.caches_unmarked
    )
    prompt = ceil(call.tokens * setup.count_margin) + _UNSEEN_TOKENS
    worst = ZERO
    for at in () if endpoint.free else (None, datetime.now(UTC)):  # the peak may begin while it waits
        if base := tariff(endpoint.model, at):
            rates = base.tier(prompt)
            rate = max(rates.input, rates.write_rate(endpoint.long)) if writes else rates.input
            worst = max(worst, rate * prompt + rates.output * setup.output_cap(call))
    return worst
