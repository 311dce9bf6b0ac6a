"""Sums of replayed tokens, kept apart by their rates, and their price."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TypeVar

from msgspec import Struct

from harness.billing.price import Tariff
from harness.core.money import ZERO
from harness.core.usage import TokenSum
from harness.spend.chains import Turn

K = TypeVar("K")


class TurnCounts(TokenSum, gc=False):
    """Its output counts a placeholder as what it says."""

    hidden_output: int = 0  # the most that placeholders are taken to hide

    def add(self, other: "TurnCounts", long: bool | None = None) -> None:
        """`long` moves all its writes to one lifetime."""
        written = other.write + other.write_long
        write_long = other.write_long if long is None else written * long
        self.fresh += other.fresh
        self.read += other.read
        self.write += written - write_long
        self.write_long += write_long
        self.output += other.output
        self.hidden_output += other.hidden_output

    def add_turn(self, turn: Turn, long: bool | None = None) -> None:
        """As it was logged, but for its lifetime."""
        written = turn.write + turn.write_long
        write_long = turn.write_long if long is None else written * long
        self.fresh += turn.prompt - turn.read - written
        self.read += turn.read
        self.write += written - write_long
        self.write_long += write_long
        self.output += turn.least_output if turn.output is None else turn.output
        self.hidden_output += turn.hidden_output


CountsByRates = dict[tuple[int, Tariff], TurnCounts]  # by group and rates


def no_sums() -> CountsByRates:
    return defaultdict(TurnCounts)


def as_logged(turns: Sequence[Turn]) -> TurnCounts:
    """As `add_turn` on each would give, but quicker, since each pass sums every turn."""
    prompt = read = write = write_long = output = hidden_output = 0
    for turn in turns:
        prompt += turn.prompt
        read += turn.read
        write += turn.write
        write_long += turn.write_long
        output += turn.least_output if turn.output is None else turn.output
        hidden_output += turn.hidden_output
    fresh = prompt - read - write - write_long
    return TurnCounts(fresh, read, write, write_long, output, hidden_output=hidden_output)


def by_rates(rates: Tariff, prompts: Sequence[int]) -> Iterable[tuple[Tariff, slice]]:
    """Which of these prompts are billed at which rates."""
    start = 0
    while start < len(prompts):
        own, end = rates.tier(prompts[start]), len(prompts)
        if rates.rates.above:
            end = next((n for n in range(start, end) if rates.tier(prompts[n]) is not own), end)
        yield own, slice(start, end)
        start = end


class Bill(Struct, gc=False):
    input: Decimal = ZERO
    output: Decimal = ZERO
    hidden: Decimal = ZERO  # the most that placeholders are taken to hide
    # Its reads, weighed by the gap between the write and read rates. The weight is the same whatever the
    # lifetime, so that a difference between two bills shows only the reads that moved.
    at_stake: Decimal = ZERO
    passed_on: Decimal = ZERO  # what its output would cost as another agent's input

    @property
    def cost(self) -> Decimal:
        return self.input + self.output


def bills(sums: CountsByRates, labels: Sequence[K]) -> dict[K, Bill]:
    """`labels` says under what each group is shown."""
    found: dict[K, Bill] = defaultdict(Bill)
    for (group, rates), counts in sums.items():
        bill = found[labels[group]]
        split = rates.split(*counts.buckets)
        bill.input += split.total - split.output
        bill.output += split.output
        bill.hidden += rates.output * counts.hidden_output
        bill.passed_on += rates.write * counts.output
        bill.at_stake += (rates.write - rates.read) * counts.read
    return found
