"""Advice as JSON, in words and as tables, for `advise` and `forecast`."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from harness.core.money import ZERO, dollars
from harness.levers.saving import Advice, LeverPlan, Saving, Skipped, Tried
from harness.levers.table import Lever
from harness.render.blocks import Block, Bullets, Table, section
from harness.render.words import NONE, percent, sparse_table
from harness.support.text import plural, shorten

TOO_CLOSE = "too close to call"
_LEAST_SHARE = Decimal("0.001")
_ACTION_WIDTH = 120
_LABEL_WIDTH = 52  # of an action in a table or a chart
_NAMES_WIDTH = 50
_LEAST_NAMES_WIDTH = 16


def saving_data(saving: Saving) -> dict[str, Any]:
    return {
        "saving": saving.amount,
        "low": saving.low,
        "high": saving.high,
        "per_month": saving.per_month,
        "too_close": saving.too_close,
    }


def advice_data(advice: Advice) -> dict[str, Any]:
    lever = advice.lever
    return {
        "lever": lever.name,
        "value": lever.value,
        "scope": lever.scope,
        "keeps_answers": lever.keeps_answers,
        **saving_data(advice.saving),
        "action": action_of(advice),
        "setting": advice.setting or None,
        "caveat": advice.caveats or None,
    }


def plan_data(plan: LeverPlan) -> dict[str, Any]:
    return {"levers": [str(lever) for lever in plan.levers], **saving_data(plan.saving)}


def tried_data(tried: Tried) -> dict[str, Any]:
    unknown = dict.fromkeys(("saving", "low", "high", "per_month", "too_close"))
    return {
        "levers": [str(lever) for lever in tried.levers],
        **(saving_data(tried.saving) if tried.saving else unknown),
        "keeps_answers": all(lever.keeps_answers for lever in tried.levers),
        "notes": tried.notes,
    }


def sentences(*clauses: str) -> str:
    """Each that is not empty, with a capital and a full stop."""
    return " ".join(f"{clause[0].upper()}{clause[1:].removesuffix('.')}." for clause in clauses if clause)


def listed(names: Sequence[str], width: int = _NAMES_WIDTH) -> str:
    """The first that fit, and a count of the rest."""
    said = ""
    for count in range(min(len(names), width), 0, -1):
        rest = f" and {len(names) - count:,} more" if count < len(names) else ""
        said = shorten(", ".join(names[:count]), width + 1) + rest
        if len(said) <= width:
            break
    return said


def action_of(advice: Advice, width: int = _ACTION_WIDTH) -> str:
    """A change of model names the roles that move, where the log tells."""
    if advice.only_for:
        return shorten(f"{advice.lever.action} for {listed(advice.only_for)}", width)
    if not advice.moved:
        return shorten(advice.lever.action, width)
    room = width - len(f"Move  to {advice.lever.value}")
    return f"Move {listed(advice.moved, max(room, _LEAST_NAMES_WIDTH))} to {advice.lever.value}"


def starred(advice: Advice) -> str:
    label = shorten(action_of(advice, _LABEL_WIDTH), _LABEL_WIDTH)
    return label + ("" if advice.lever.keeps_answers else " *")


def how_to(advice: Advice) -> str:
    """For a lever that the user chose."""
    moves = action_of(advice) if advice.moved or advice.only_for else ""
    return f"{advice.lever}: {sentences(moves, advice.ground, advice.setting, advice.caveats)}"


def findings_text(findings: int, serious: int | None) -> str:
    """`serious` is None where no finding is rated."""
    said = plural(findings, "finding")
    if serious is None or not findings:
        return said
    return f"{said}, {serious:,} serious" if serious else f"{said}, none rated serious"


def skipped_text(skipped: Skipped | None) -> str:
    if skipped is None:
        return ""
    if skipped.findings is None:
        return f"it skips {plural(skipped.reviews, 'review')} of the log"
    found = findings_text(skipped.findings, skipped.serious)
    reviews = plural(skipped.reviews, "skipped review")
    if skipped.uncovered:
        covered = skipped.reviews - skipped.uncovered
        return f"the findings cover only {covered:,} of the {reviews}, which alone made {found}"
    return f"the {reviews} alone made {found}"


def unpriced(lever: Lever, why: str) -> str:
    return f"{lever} cannot be priced: {why}."


def without_effect(lever: Lever) -> str:
    return f"{lever} changes nothing: {lever.kind.idle}."


class SavingWords(NamedTuple):
    """Savings by the month or, where there is no month, over the whole log or window."""

    bill: Decimal  # what that costs today
    months: Decimal | None  # how many it is worth

    def amount(self, amount: Decimal) -> str:
        return dollars(amount / self.months if self.months else amount)

    def each_month(self, amount: Decimal) -> str:
        return self.amount(amount) + (" a month" if self.months else "")

    def share(self, amount: Decimal) -> str:
        share = amount / self.bill if self.bill else ZERO
        if share and abs(share) < _LEAST_SHARE:
            return "under 0.1%"
        return percent(share, 1 if 0 < abs(share) < 0.1 else 0)

    def range(self, saving: Saving) -> str | None:
        low, high = self.amount(saving.low), self.amount(saving.high)
        return None if low == high else f"{low} to {high}"

    def worth(self, saving: Saving) -> str:
        """Its size, whether it is a gain or a loss."""
        if saving.amount < 0:
            saving = Saving(-saving.amount, -saving.high, -saving.low)
        ends = f"; range {span}" if (span := self.range(saving)) else ""
        return f"{self.each_month(saving.amount)} ({self.share(saving.amount)}{ends})"

    def verdict(self, saving: Saving) -> str:
        """What to say of a change that is expected to save something."""
        if not saving.too_close:
            return f"saves {self.worth(saving)}"
        return f"is {TOO_CLOSE}: it saves from {self.amount(saving.low)} to {self.each_month(saving.high)}"

    def tried(self, tried: Tried) -> str:
        saving = tried.saving
        if saving is None:
            return "What you tried cannot be priced."
        if saving.too_close:
            return f"What you tried {self.verdict(saving)}."
        if not saving.amount:
            return "What you tried saves nothing."
        verb = "save" if saving.amount > 0 else "add"
        left = self.each_month(self.bill - saving.amount)
        return f"What you tried would {verb} {self.worth(saving)}, which leaves {left}."

    def explained(self, advice: Advice, *, saves: str | None = None) -> str:
        """What is wrong, what to change and what that saves. `saves` replaces its own words."""
        lever, saving = advice.lever, advice.saving
        if saves is None:
            saves = f"that {'saves' if saving.amount >= 0 else 'adds'} {self.worth(saving)}"
        problem = advice.ground
        if saving.high > 0:
            problem = problem or advice.finding or lever.problem
        named = f"{action_of(advice)} ({shorten(str(lever), 90)})"
        return sentences(named, problem, advice.setting, advice.caveats, skipped_text(advice.skipped), saves)

    def table(self, advice: Sequence[Advice]) -> Table:
        rows = [
            {
                "--try": str(one.lever),
                self._heading: self.amount(one.saving.amount),
                "of bill": self.share(one.saving.amount),
                "range": self.range(one.saving) or NONE,
            }
            for one in advice
        ]
        return sparse_table(rows)

    def short_table(self, advice: Sequence[Advice]) -> Table:
        """In words, for a screen."""
        rows = [
            [
                starred(one),
                self.amount(one.saving.amount),
                self.share(one.saving.amount),
            ]
            for one in advice
        ]
        heading = "other changes" + (
            "" if all(one.lever.keeps_answers for one in advice) else " (* test first)"
        )
        return Table([heading, self._heading, "of bill"], rows)

    def sections(self, advice: Sequence[Advice]) -> list[Block]:
        """Every lever's figures, and how to pull those that may save something."""
        blocks: list[Block] = []
        for keeps, kind in ((True, "send the model the same text"), (False, "alter the answers")):
            some = [one for one in advice if one.lever.keeps_answers is keeps]
            # A cache setting that may lose money has no advice, which would contradict its opposite's.
            worth = (one for one in some if one.saving.high > 0 and not (keeps and one.saving.low < 0))
            how = [self.explained(one, saves="") for one in worth]
            blocks += section(f"Changes that {kind}", self.table(some), Bullets(how))
        return blocks

    @property
    def _heading(self) -> str:
        return "saves a month" if self.months else "saves"
