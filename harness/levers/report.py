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
_ACTION_WIDTH = 52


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
        "action": lever.action,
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


def starred(lever: Lever) -> str:
    return shorten(lever.action, _ACTION_WIDTH) + ("" if lever.keeps_answers else " *")


def how_to(advice: Advice) -> str:
    """For a lever that the user chose."""
    return f"{advice.lever}: {sentences(advice.setting, advice.caveats)}"


def skipped_text(skipped: Skipped | None) -> str:
    if skipped is None:
        return ""
    said = f"it skips {plural(skipped.reviews, 'review')} of the log"
    if skipped.findings is None:
        return said
    serious = (
        f", {skipped.serious:,} of them serious" if skipped.findings and skipped.serious is not None else ""
    )
    return f"{said}, which alone made {plural(skipped.findings, 'finding')}{serious}"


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

    def tried(self, tried: Tried) -> str:
        saving = tried.saving
        if saving is None:
            return "What you tried cannot be priced."
        if saving.too_close:
            low, high = self.amount(saving.low), self.each_month(saving.high)
            return f"What you tried is {TOO_CLOSE}: it saves from {low} to {high}."
        if not saving.amount:
            return "What you tried saves nothing."
        verb = "save" if saving.amount > 0 else "add"
        left = self.each_month(self.bill - saving.amount)
        return f"What you tried would {verb} {self.worth(saving)}, which leaves {left}."

    def explained(self, advice: Advice, *, saves: str | None = None, problem: str = "") -> str:
        """What is wrong, what to change and what that saves. `problem` and `saves` replace its own."""
        lever, saving = advice.lever, advice.saving
        if saves is None:
            saves = f"that {'saves' if saving.amount >= 0 else 'adds'} {self.worth(saving)}"
        if saving.high > 0:
            problem = problem or advice.finding or lever.problem
        named = f"{shorten(lever.action, 90)} ({shorten(str(lever), 90)})"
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
                starred(one.lever),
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
