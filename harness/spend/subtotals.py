"""The running sums of an audit."""

from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from harness.core.money import ZERO, Cost, sum_if_known
from harness.core.usage import TokenSum, Usage

PLACES = 5  # that are kept for each cause of an unknown cost


class Subtotal(Struct, gc=False):
    """The spend of one model, day, review or group."""

    calls: int = 0
    unresolved: int = 0
    known: Decimal = ZERO
    low: Decimal = ZERO  # the known spend, and the least that the rest can have cost
    read: int = 0
    prompt_with_read: int = 0  # of the calls that report a read count
    unresolved_prompt: int = 0

    @staticmethod
    def of(cost: Cost, calls: int = 1) -> "Subtotal":
        """`cost` is of all these calls together."""
        return (
            Subtotal(calls, calls, ZERO, cost.low)
            if cost.usd is None
            else Subtotal(calls, 0, cost.usd, cost.usd)
        )

    def add(self, other: "Subtotal") -> None:
        self.calls += other.calls
        self.unresolved += other.unresolved
        self.known += other.known
        self.low += other.low
        self.read += other.read
        self.prompt_with_read += other.prompt_with_read
        self.unresolved_prompt += other.unresolved_prompt

    @property
    def total(self) -> Decimal | None:
        return None if self.unresolved else self.known

    @property
    def is_unknown(self) -> bool:
        """Something may have been spent, and not even a part of it is known."""
        return bool(self.unresolved) and not self.low

    @property
    def cached_share(self) -> float | None:
        return self.read / self.prompt_with_read if self.prompt_with_read else None


class Unresolved(NamedTuple):
    file: str
    line: int | None
    cost: Cost


def in_order(place: tuple[str, int | None, *tuple[object, ...]]) -> tuple[str, int]:
    return place[0], place[1] or 0


class Reason(Struct):
    """All that is unresolved for one cause."""

    places: list[tuple[str, int | None]] = []  # the first few
    count: int = 0
    low: Decimal = ZERO
    high: Decimal | None = ZERO

    def add(self, other: "Reason") -> None:
        self.places = sorted(self.places + other.places, key=in_order)[:PLACES]
        self.count += other.count
        self.low += other.low
        self.high = sum_if_known([self.high, other.high])


class ReportedTokens(TokenSum):
    """Sums of what was reported, and how many calls reported each."""

    early_output: int = 0  # in placeholders
    calls: int = 0
    with_read: int = 0
    with_write: int = 0
    with_output: int = 0
    hits: int = 0
    prompt_with_read: int = 0

    def add_usage(self, usage: Usage, calls: int) -> None:
        """`usage` is of all these calls together. Either each read the cache, or none did."""
        if not usage.prompt and not usage.output:
            return
        self.calls += calls
        self.fresh += usage.fresh or 0
        if usage.output is not None:
            self.with_output += calls
            self.output += usage.output
        if usage.read is not None:
            self.with_read += calls
            self.read += usage.read
            self.hits += calls * (usage.read > 0)
            self.prompt_with_read += usage.prompt or 0
        if usage.write is not None:
            self.with_write += calls
            self.write += usage.write
            self.write_long += usage.write_long or 0
