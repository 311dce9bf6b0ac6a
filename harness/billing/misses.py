"""What a cache read that did not happen costs."""

from decimal import Decimal

from harness.billing.price import Tariff
from harness.prices.facts import CacheRules


def miss_cost(
    rates: Tariff, rules: CacheRules, tokens: int, *, long: bool, under_minimum: bool = False
) -> Decimal:
    """What `tokens` cost when they are sent again, less what they would have cost to read.

    A cache with breakpoints writes them again, for the lifetime that was asked for, unless the prefix is too
    short to store. Any other cache bills them as fresh input.
    """
    written = rules.kind == "breakpoint" and not under_minimum
    return ((rates.write_rate(long) if written else rates.input) - rates.read) * tokens
