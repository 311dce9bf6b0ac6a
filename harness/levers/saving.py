"""What a lever, or several together, is found to save."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from msgspec import Struct

from harness.levers.table import Lever


class Saving(Struct, frozen=True):
    """Dollars over the whole log or window. A loss is negative."""

    amount: Decimal
    low: Decimal
    high: Decimal
    per_month: Decimal | None = None  # None: there is too little to tell

    @property
    def too_close(self) -> bool:
        """It is no larger than its own uncertainty."""
        return self.low <= 0 <= self.high and self.low != self.high


class Advice(Struct, frozen=True):
    lever: Lever
    saving: Saving
    setting: str = ""  # what to change, in the words of the user's own tools
    caveat: str = ""  # its price in time, or what its figure rests on


class LeverPlan(Struct, frozen=True):
    """Levers pulled together. Their savings do not add."""

    levers: Sequence[Lever]
    saving: Saving


def ranked(advice: Iterable[Advice]) -> list[Advice]:
    """Those that keep answers first, and then by what they save."""
    return sorted(advice, key=lambda one: (not one.lever.keeps_answers, -one.saving.amount))
