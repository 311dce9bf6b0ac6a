"""Our price against the one that the log's own producer put on the same calls."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from harness.billing.price import Split
from harness.core.money import ZERO, dollars
from harness.support.text import plural

_TOLERANCE = Decimal("0.02")
SAMPLE = 50  # calls of each model that are kept, to find the field
_EXPLAINED = 0.9  # of the squared differences
_FIELDS = {
    "fresh": "uncached input",
    "read": "cache reads",
    "write": "cache writes",
    "output": "output",
    "fees": "search fees",
}


class ProducerCost(Struct):
    calls: int = 0
    theirs: Decimal = ZERO
    ours: Decimal = ZERO

    def add(self, other: "ProducerCost") -> None:
        self.calls += other.calls
        self.theirs += other.theirs
        self.ours += other.ours


class Sampled(NamedTuple):
    theirs: Decimal
    ours: Split


class ProducerCosts:
    """By model."""

    def __init__(self) -> None:
        self.models: dict[str, ProducerCost] = defaultdict(ProducerCost)
        self.samples: dict[str, list[Sampled]] = defaultdict(list)

    def absorb(self, other: "ProducerCosts") -> None:
        for model, cost in other.models.items():
            self.models[model].add(cost)
            self.samples[model] = (self.samples[model] + other.samples[model])[:SAMPLE]

    def total(self) -> ProducerCost:
        total = ProducerCost()
        for cost in self.models.values():
            total.add(cost)
        return total

    def disagreement(self) -> str | None:
        total = self.total()
        if abs(total.theirs - total.ours) <= _TOLERANCE * total.ours:
            return None
        sign = 1 if total.theirs > total.ours else -1
        model = max(
            sorted(self.models), key=lambda name: sign * (self.models[name].theirs - self.models[name].ours)
        )
        field = _field_at_fault(self.samples[model])
        where = f"the {field} of {model}" if field else model
        return (
            f"The log's own cost for {plural(total.calls, 'row')} is {dollars(total.theirs)}, against our"
            f" {dollars(total.ours)}. Most of the difference is in {where}."
            " Totals use ours; if your rates differ from the price book's, pass them with --prices."
        )


def _field_at_fault(samples: Sequence[Sampled]) -> str | None:
    """The one kind of charge whose rate would explain the differences, where a factor on all does worse."""
    gaps = [float(theirs - ours.total) for theirs, ours in samples]

    def explained(field: str) -> float:
        parts = [float(getattr(ours, field)) for _, ours in samples]
        scale = sum(part * part for part in parts) * sum(gap * gap for gap in gaps)
        return round(sum(map(float.__mul__, parts, gaps)) ** 2 / scale, 6) if scale else 0

    best = max(["total", *_FIELDS], key=explained)
    return _FIELDS.get(best) if explained(best) > _EXPLAINED else None
