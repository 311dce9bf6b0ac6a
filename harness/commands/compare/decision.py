"""The first lines of the report: what to do, and why."""

from collections.abc import Sequence
from decimal import Decimal
from math import ceil, floor

from harness.commands.compare.result import Compared
from harness.commands.compare.scores import WORDY, VariantScore
from harness.core.money import ZERO, dollars
from harness.render.words import percent
from harness.support.text import plural

_FEW_CHANGES = 20


def lower_bound(share: float | None) -> str:
    """Rounded outward, so that a variant just under the margin is not shown at it."""
    return "" if share is None else f"{floor(round(share * 100, 6))}%"


def upper_bound(share: float | None) -> str:
    return "" if share is None else f"{ceil(round(share * 100, 6))}%"


def margin(result: Compared) -> str:
    return f"{100 - 100 * result.max_loss:.4g}%"


def about(amount: Decimal) -> str:
    return dollars(amount, places=0 if abs(amount) >= 10 else None)


def decision(result: Compared) -> str:
    today, *others = result.variants
    if not result.changes:
        return "No change was reviewed by every variant, so there is no verdict."
    if chosen := next((each for each in others if each.name == result.recommended), None):
        return f"Switch to {chosen.name}: it {_saves(chosen)}. It {_finds(chosen, result, 'at least')}."
    if today.unreadable or all(each.unreadable for each in others):
        name = today.name if today.unreadable else others[0].name
        return f"There is no verdict: no finding could be read in what {name} wrote."
    closest = min((each for each in others if each.verdict), key=_promise)
    if result.recommended is None and closest.verdict == "keeps" and not closest.wordy:
        return (
            f"{closest.name} {_finds(closest, result, 'at least')}. The cost of a review is unknown, so"
            " none is recommended."
        )
    for_now = " for now" if closest.verdict == "undecided" or closest.finds_different_things else ""
    return f"Stay with {today.name}{for_now}. {_why_not(closest, result)}"


def other_findings(variants: Sequence[VariantScore]) -> list[str]:
    """A cheaper variant that may be as good, though a second run of today's bot cannot show it."""
    today = variants[0].name
    return [
        f"{each.name} makes as many findings as {today}, but it finds different things: {len(each.new):,}"
        f" of its findings are in neither of {today}'s two runs. An equally good model often does that."
        for each in variants
        if each.finds_different_things
    ]


def _promise(variant: VariantScore) -> tuple[bool, bool, int, float]:
    """The variant that the reader would most like to switch to sorts first."""
    costs_more = variant.saving is not None and variant.saving <= 0
    rank = ("keeps", "undecided", "loses").index(variant.verdict or "loses")
    return costs_more, variant.verdict == "loses", rank, -(variant.kept or 0)


def _saves(variant: VariantScore, verb: str = "saves") -> str:
    month = f", about {about(variant.per_month)} a month" if variant.per_month else ""
    return f"{verb} {dollars(variant.saving)} a review ({percent(variant.saving_share)}){month}"


def _finds(variant: VariantScore, result: Compared, bound: str) -> str:
    today, share = result.variants[0].name, percent(variant.kept)
    if result.reference == "rerun":
        said = f"catches {share} as much as a second run of {today} does"
    else:
        said = f"finds {share} as many of {result.reference_description} as {today} does"
    low, high = lower_bound(variant.kept_low), upper_bound(variant.kept_high)
    ends = {"at least": f", and at least {low}", "at most": f", and at most {high}"}
    return said + (ends.get(bound, f", but that could be anywhere from {low} to {high}") if low else "")


def _what_would_decide(variant: VariantScore, changes: int) -> str:
    if variant.changes_needed:
        return f"About {variant.changes_needed:,} changes in all should decide it."
    if changes < _FEW_CHANGES:
        return f"{changes:,} changes are too few to tell."
    return "It is so near that line that more changes may not decide it."


def _why_not(variant: VariantScore, result: Compared) -> str:
    name, today, needed = variant.name, result.variants[0].name, margin(result)
    saves = (variant.saving or ZERO) > 0
    subject = f"{name} {_saves(variant, 'would save')}. It" if saves else name
    if variant.kept is None:
        against = (
            "its two runs share no finding"
            if result.reference == "rerun"
            else f"it found none of {result.reference_description}"
        )
        return f"On {plural(result.changes, 'change')} {against}, so there is nothing to hold a variant to."
    if variant.verdict == "loses":
        return f"{subject} {_finds(variant, result, 'at most')}, where {needed} is needed."
    if variant.kept_low is None:
        return f"{subject} {_finds(variant, result, 'both')}, but one change decides nothing."
    if variant.verdict == "undecided":
        more = _what_would_decide(variant, result.changes)
        return f"{subject} {_finds(variant, result, 'both')}. It must be sure of {needed}. {more}"
    if variant.wordy:
        return (
            f"{name} keeps enough, but it makes {variant.findings_per_change:.1f} findings a change, over"
            f" {WORDY:g} times as many as {today}. So many match by chance, and they tire their readers."
        )
    if saves:
        return (
            f"{name} keeps enough, but its saving of {dollars(variant.saving)} a review is too small to be"
            " sure of."
        )
    return f"{name} keeps enough, but it costs no less."
