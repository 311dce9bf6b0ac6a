"""The running sums of an audit."""

from array import array
from collections import defaultdict
from decimal import Decimal
from math import inf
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

    def add(self, other: "Subtotal") -> None:
        self.calls += other.calls
        self.unresolved += other.unresolved
        self.known += other.known
        self.low += other.low
        self.read += other.read
        self.prompt_with_read += other.prompt_with_read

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


class Reason(Struct):
    """All that is unresolved for one cause."""

    places: list[tuple[str, int | None]] = []  # the first few
    count: int = 0
    low: Decimal = ZERO
    high: Decimal | None = ZERO

    def add(self, other: "Reason") -> None:
        self.places += other.places[: PLACES - len(self.places)]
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

    def add_usage(self, usage: Usage, calls: int = 1, hits: int | None = None) -> None:
        """`usage` is of all these calls together."""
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
            self.hits += usage.read > 0 if hits is None else hits
            self.prompt_with_read += usage.prompt or 0
        if usage.write is not None:
            self.with_write += calls
            self.write += usage.write
            self.write_long += usage.write_long or 0


def _floats() -> "array[float]":
    return array("d")


class UnreadWrites:
    """Which writes were never read: no later call on their model read a prefix of that size."""

    def __init__(self, after: int) -> None:
        """`after`: how many calls may come before the first that this one is given."""
        self._written: dict[tuple[str, Decimal], array[float]] = defaultdict(_floats)
        self._last_read: dict[str, dict[int, float]] = defaultdict(dict)
        self._undated = after

    def add(self, model: str, when: float | None, read: int, written: int, rate: Decimal) -> None:
        if not when:
            when = self._undated = self._undated + 1  # the order of the log is all that there is
        reads = self._last_read[model]
        if read and when > reads.get(read, -inf):
            reads[read] = when
        if written:
            self._written[model, rate].extend((read + written, when, written))

    def absorb(self, later: "UnreadWrites") -> None:
        for model, reads in later._last_read.items():
            ours = self._last_read[model]
            ours |= reads | {
                size: ours[size] for size in ours.keys() & reads.keys() if ours[size] > reads[size]
            }
        for key, flat in later._written.items():
            self._written[key] += flat

    def unread(self) -> tuple[int, int, Decimal]:
        """Calls, tokens and cost."""
        calls, tokens, cost = 0, 0, ZERO
        for (model, rate), flat in self._written.items():
            reads, triples = self._last_read[model], zip(*[iter(flat)] * 3, strict=True)
            lost = [written for size, when, written in triples if reads.get(int(size), -inf) < when]
            calls, tokens, cost = calls + len(lost), tokens + int(sum(lost)), cost + rate * int(sum(lost))
        return calls, tokens, cost
