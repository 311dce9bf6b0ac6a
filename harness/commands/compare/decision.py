"""The first lines of the report: what to do, and why."""

import shlex
from math import ceil, floor

from harness.commands.compare.result import Compared
from harness.commands.compare.rule import FIRST_JUDGED, SERIOUS_TO_TELL, GroupScore
from harness.commands.compare.scores import VariantScore
from harness.commands.compare.words import about, asked_text, named
from harness.core.money import ZERO, dollars
from harness.render.words import number, percent
from harness.support.text import plural

_VERDICTS = ("keeps", "undecided", "differs", "loses")  # the most promising first
_OTHER_CALLS = 0.05  # of today's, before a count of calls is worth saying


def lower_bound(share: float | None) -> str:
    """Rounded outward, so that a variant just under the margin is not shown at it."""
    return "" if share is None else f"{floor(round(share * 100, 6))}%"


def upper_bound(share: float | None) -> str:
    return "" if share is None else f"{ceil(round(share * 100, 6))}%"


def margin(result: Compared) -> str:
    return f"{100 - 100 * result.max_loss:.4g}%"


def group_name(group: GroupScore) -> str:
    names = {
        "role": f"findings of the role {group.name}",
        "unknown_rating": f"findings rated {group.name}",
        "large": "findings in large changes",
        "rated": f"findings that it also rates {group.name}",
        "placed": "findings at the same place",
        "explained": f"{group.name} findings that it explains alike".removeprefix("all "),
    }
    return names.get(group.kind, f"{group.kind} findings")


def count_of(matches: float) -> str:
    """A mean over today's two runs may end in a half, which is rounded up."""
    return f"{ceil(matches):,}"


def featured(result: Compared) -> VariantScore | None:
    """The recommended variant, or else the one that the reader would most like to switch to."""
    judged = [each for each in result.variants[1:] if each.verdict]
    recommended = next((each for each in judged if each.name == result.recommended), None)
    return recommended or min(judged, key=_promise, default=None)


def _promise(variant: VariantScore) -> tuple[bool, bool, int, float]:
    costs_more = variant.saving is not None and variant.saving <= 0
    return costs_more, variant.stopped, _VERDICTS.index(variant.verdict), -(variant.kept or 0)


def decision(result: Compared) -> str:
    variant, today = featured(result), result.variants[0].name
    if variant is None:
        return "No change was reviewed by both today's bot and a variant, so there is no verdict."
    if result.withheld:
        return f"Nothing is recommended, since {result.withheld}."
    keeps = f"keeps at least {lower_bound(variant.kept_low)} of what {today} catches"
    if (variant.kept_low or 0) >= 1:
        keeps = f"catches at least as much as {today}"
    if variant.name == result.recommended:
        return f"Switch to {variant.name}: it saves {_saving(variant)}. It {keeps}."
    if result.recommended is None and variant.verdict == "keeps" and not variant.wordy:
        return f"{variant.name} {keeps}. The cost of a review is unknown, so none is recommended."
    for_now = " for now" if variant.verdict in ("undecided", "differs") else ""
    return f"Stay with {today}{for_now}. {_why_not(variant, result)}"


def supporting_lines(result: Compared) -> list[str]:
    """About the featured variant."""
    variant = featured(result)
    if variant is None or variant.kept is None or result.withheld:
        return []
    lines = [
        _what_it_changes(variant, result.variants[0]),
        _serious(variant, result),
        _unknown_ratings(variant),
        _roles(variant, result),
    ]
    if variant.verdict in ("undecided", "differs") and variant.changes >= FIRST_JUDGED:
        lines.append(_trade(variant, result))
    return [line for line in lines if line]


def _saving(variant: VariantScore) -> str:
    month = f", about {about(variant.per_month)} a month" if variant.per_month else ""
    return f"{dollars(variant.saving)} a review ({percent(variant.saving_share)}){month}"


def _why_not(variant: VariantScore, result: Compared) -> str:
    if variant.kept is None:
        return _nothing_to_hold_to(variant, result)
    if variant.verdict == "keeps":
        return _keeps_but(variant, result)
    subject = variant.name
    if (variant.saving or ZERO) > 0 and variant.failures < variant.changes:
        subject = f"{variant.name} would save {_saving(variant)}. But it"
    if variant.changes < FIRST_JUDGED and not variant.stopped:
        return (
            f"{subject} has reviewed only {plural(variant.changes, 'change')}, too few to"
            f" tell.{_outlook(variant, result)}"
        )
    return f"{subject} {_shortfall(variant, result)}{_outlook(variant, result)}"


def _nothing_to_hold_to(variant: VariantScore, result: Compared) -> str:
    against = "its two runs share no finding"
    if result.reference != "rerun":
        against = f"it matches none of {result.reference_description}"
    return f"On {plural(variant.changes, 'change')} {against}, so there is nothing to hold a variant to."


def _keeps_but(variant: VariantScore, result: Compared) -> str:
    if variant.excess:
        what, own, todays = variant.excess
        return (
            f"{variant.name} keeps enough, but it makes {count_of(own)} {what} where"
            f" {result.variants[0].name} makes {count_of(todays)}. With that many, some match by chance, and"
            " your team has to read them all."
        )
    if variant.saving_rests_on_a_guess:
        return (
            f"{variant.name} keeps enough, but it looks cheaper only because calls of"
            f" {result.variants[0].name} failed, and what those cost is unknown."
        )
    if (variant.saving or ZERO) > 0:
        return (
            f"{variant.name} keeps enough, but its saving of {dollars(variant.saving)} a review is too small"
            " to be sure of."
        )
    return f"{variant.name} keeps enough, but it costs no less."


def _is_short_in_all(variant: VariantScore, result: Compared) -> bool:
    return (variant.kept_high or 0) < 1 - result.max_loss


def _shortfall(variant: VariantScore, result: Compared) -> str:
    today, needed = result.variants[0].name, margin(result)
    low, high = lower_bound(variant.kept_low), upper_bound(variant.kept_high)
    is_enough_in_all = (variant.kept_low or 0) >= 1 - result.max_loss
    weak = [group for group in variant.groups if group.is_lost or (is_enough_in_all and not group.holds)]
    if _is_short_in_all(variant, result):
        most = "less than" if high == needed else "at most"
        return f"keeps {most} {high} of what {today} catches, where {needed} is needed."
    if weak:
        group = weak[0]
        return (
            f"catches {count_of(group.variant)} {group_name(group)}, where {today} catches"
            f" {count_of(group.today)}."
        )
    if is_enough_in_all:
        return (
            f"has met too few serious findings to pass before the run's end, though it keeps at least {low}"
            " in all."
        )
    return f"keeps anywhere from {low} to {high} of what {today} catches, and must be sure of {needed}."


def _outlook(variant: VariantScore, result: Compared) -> str:
    lost = next((group for group in variant.groups if group.kind == "role" and group.is_lost), None)
    if lost and not _is_short_in_all(variant, result):
        return f" If you dropped {lost.name} on purpose, add --may-lose {shlex.quote(lost.name)}."
    if variant.verdict == "differs":
        return (
            " It makes about as many findings, but other ones, and today's own runs cannot say which are"
            " better."
        )
    if variant.verdict == "loses":
        return ""
    if variant.stopped:
        return " More changes are unlikely to pass it, though it is not proven to lose."
    return (
        f" About {variant.changes_needed:,} changes in all should decide it."
        if variant.changes_needed
        else ""
    )


def _what_it_changes(variant: VariantScore, today: VariantScore) -> str:
    """As far as its requests show."""
    if not (variant.asked and today.asked):
        return ""
    differences = []
    if variant.asked.keys() != today.asked.keys():
        differences.append(f"asks for {asked_text(variant.asked)} in place of {asked_text(today.asked)}")
    own, todays = (sum(each.asked.values()) / each.changes for each in (variant, today))
    if abs(own - todays) > _OTHER_CALLS * todays:
        differences.append(f"makes {number(own)} calls a review in place of {number(todays)}")
    if not differences:
        return f"It makes as many calls as {today.name}, to the same models at the same effort."
    return f"It {', and '.join(differences)}."


def _serious(variant: VariantScore, result: Compared) -> str:
    group, today = variant.group("serious"), result.variants[0].name
    if group is None:
        return "No finding is rated critical or high, so the loss of serious findings was not tested."
    own, todays = count_of(group.variant), count_of(group.today)
    among = count_of(group.reference)
    said = (
        f"Of {among} serious findings by {today}, it repeated {own}. Run again, {today} itself repeats"
        f" {todays}."
    )
    if result.reference == "given":
        said = f"Of the reference's {among} serious findings, it made {own} and {today} made {todays}."
    return f"{said} That is too few to tell." if group.today < SERIOUS_TO_TELL else said


def _unknown_ratings(variant: VariantScore) -> str:
    ratings = [group.name for group in variant.groups if group.kind == "unknown_rating"]
    if not ratings:
        return ""
    return f"These ratings may or may not be serious, so each is a group of its own: {named(ratings)}."


def _roles(variant: VariantScore, result: Compared) -> str:
    if result.may_lose:
        return (
            f"It was allowed to lose the role {named(result.may_lose)}, whose findings still count in the"
            " total."
        )
    return "" if variant.group("role") else "No finding names a role, so the loss of one role was not tested."


def _trade(variant: VariantScore, result: Compared) -> str:
    today = result.variants[0].name
    said = (
        f"It missed {len(variant.missed):,} of {today}'s findings, and made {len(variant.new):,} that"
        f" {today} did not."
    )
    said += " An unchanged bot does some of both."
    if variant.passing_loss is None:
        return said
    return (
        f"{said} It would pass if a loss of {percent(variant.passing_loss)} were acceptable (--max-loss"
        f" {variant.passing_loss})."
    )
