"""Roughly what is missing from a bill, so that a small gap can be told from a large one.

It is an estimate from the calls that do have a price, and never part of a total or of its bounds.
"""

from decimal import Decimal
from typing import NamedTuple

from harness.billing.price import Split
from harness.core.money import ZERO, Cost
from harness.core.usage import TokenSum, Usage
from harness.support.counts import Counters

TYPICAL_OUTPUT = 500  # tokens in an answer of a recorded reviewer


class Priced(NamedTuple):
    """The calls that the estimate rests on."""

    calls: int
    tokens: TokenSum
    split: Split
    ended: int  # those whose output is known
    ended_output: int


class Shortfall(Counters):
    calls: int = 0  # of which nothing is known
    prompt: int = 0  # tokens with no price
    output: int = 0
    spread: Decimal = ZERO  # between the bounds of the calls that have both
    counted: Decimal = ZERO  # what the floor has of all these already
    unended: int = 0
    unended_rates: Decimal = ZERO  # the sum of their output rates
    unended_counted: Decimal = ZERO
    unsized: int = 0  # gaps whose size nothing tells

    def add_unknown(self, cost: Cost, calls: int, usage: Usage) -> None:
        """The arguments are of all these calls together."""
        if cost.high is not None:
            self.spread += cost.high - cost.low
        elif usage.prompt:
            self.prompt += usage.prompt
            self.output += calls * TYPICAL_OUTPUT if usage.output is None else usage.output
            self.counted += cost.low
        else:
            self.calls += calls

    def estimate(self, priced: Priced) -> Decimal | None:
        """None where no call has a price to go by, or nothing that is missing has a size."""
        split, tokens = priced.split, priced.tokens
        if not split.total or self == Shortfall(unsized=self.unsized):
            return None
        # An answer that was logged whole is no guide to the others, where it is the exception.
        usual = Decimal(priced.ended_output) / priced.ended if priced.ended > self.unended else TYPICAL_OUTPUT
        outputs = max(self.unended_rates * usual - self.unended_counted, ZERO)
        unpriced = (split.total - split.output) * self.prompt / max(tokens.prompt, 1)
        unpriced += split.output * self.output / max(tokens.output, 1)
        absent = (split.total + outputs) * self.calls / priced.calls
        return round(outputs + max(unpriced - self.counted, ZERO) + absent + self.spread / 2, 9)
