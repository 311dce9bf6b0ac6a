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


class Skipped(Struct, frozen=True):
    """The reviews that would not have been made."""

    reviews: int
    findings: int | None  # that no other review of their pull request made; None: there are none to go by
    serious: int | None  # of those; None also where no finding is rated
    uncovered: int = 0  # of the reviews, those of which the findings say nothing


class Advice(Struct, frozen=True):
    lever: Lever
    saving: Saving
    setting: str = ""  # what to change, in the words of the user's own tools
    caveat: str = ""  # its price in time, or what its figure rests on
    finding: str = ""  # what is wrong today, where more is known than the lever's usual problem
    setting_caveat: str = ""  # the versions that have the setting, or what overrides it
    skipped: Skipped | None = None
    only_for: list[str] = []  # the models that take it, where some do not
    moved: Sequence[str] = ()  # the roles that get another model, or the part of their calls that does
    ground: str = ""  # what the findings say for or against it

    @property
    def caveats(self) -> str:
        return "; ".join(filter(None, [self.setting_caveat, self.caveat]))


class LeverPlan(Struct, frozen=True):
    """Levers pulled together. Their savings do not add."""

    levers: Sequence[Lever]
    saving: Saving


class Tried(Struct, frozen=True):
    """The levers that the user asked for, together."""

    levers: Sequence[Lever]
    saving: Saving | None  # None: one of them cannot be priced
    notes: list[str]  # on each: how to make the change, or why it has no effect or no price
    skipped: Skipped | None = None


def ranked(advice: Iterable[Advice]) -> list[Advice]:
    """Those that keep answers first, and then by what they save.

    Models that save something keep their given order among themselves, which is from the least risky.
    """
    given = list(advice)
    order = sorted(given, key=lambda one: (not one.lever.keeps_answers, -one.saving.amount))

    def is_cheaper_model(one: Advice) -> bool:
        return one.lever.kind.names_model and one.saving.amount > 0

    models = {
        scope: iter([one for one in given if is_cheaper_model(one) and one.lever.scope == scope])
        for scope in {one.lever.scope for one in given}
    }
    return [next(models[one.lever.scope]) if is_cheaper_model(one) else one for one in order]


def largest_first(advice: Sequence[Advice]) -> list[Advice]:
    """By what the best value of each lever saves. Its other values stay beside that one, in their order."""
    best = {one.lever.name: one.saving.amount for one in sorted(advice, key=lambda one: one.saving.amount)}
    return sorted(advice, key=lambda one: -best[one.lever.name])
