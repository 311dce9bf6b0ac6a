"""Which cache writes were never read: no later call on their model read a prefix of that size."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from math import inf

from harness.billing.price import Tariff
from harness.core.money import ZERO
from harness.logs.call import LoggedCall

_Write = tuple[int, float, int]  # the size of the prefix that it left, its time, and its own tokens


class UnreadWrites:
    def __init__(self) -> None:
        self._written: dict[tuple[str, Decimal], list[_Write]] = defaultdict(list)
        self._last_read: dict[str, dict[int, float]] = defaultdict(dict)

    def add(self, model: str, rates: Tariff, calls: Iterable[LoggedCall], times: Iterable[float]) -> None:
        reads = self._last_read[model]
        short, long = self._written[model, rates.write], self._written[model, rates.write_long]
        for call, when in zip(calls, times, strict=True):
            if usage := call.usage:
                read, write, write_long = usage.read or 0, usage.write or 0, usage.write_long or 0
                if read and when > reads.get(read, -inf):
                    reads[read] = when
                if written := write + write_long:
                    (long if write_long > write else short).append((read + written, when, written))

    def prune(self) -> None:
        """Forget the writes that are known to have been read."""
        for (model, _), writes in self._written.items():
            last = self._last_read[model].get
            writes[:] = [write for write in writes if last(write[0], -inf) < write[1]]

    def absorb(self, other: "UnreadWrites") -> None:
        for model, reads in other._last_read.items():
            ours = self._last_read[model]
            ours |= reads | {
                size: ours[size] for size in ours.keys() & reads.keys() if ours[size] > reads[size]
            }
        for key, writes in other._written.items():
            self._written[key] += writes

    def unread(self) -> tuple[int, int, Decimal]:
        """Calls, tokens and cost."""
        self.prune()
        tokens = {key: sum(write[2] for write in writes) for key, writes in self._written.items()}
        cost = sum((rate * count for (_, rate), count in tokens.items()), ZERO)
        return sum(map(len, self._written.values())), sum(tokens.values()), cost
