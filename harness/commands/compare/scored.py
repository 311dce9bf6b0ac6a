"""The part of a result that is the same for saved findings and for a run of commands."""

from collections import Counter
from collections.abc import Mapping, Sequence

from harness.commands.compare.result import Compared
from harness.commands.compare.reviewers import Reviewer
from harness.commands.compare.rule import Standard
from harness.commands.compare.saved_reviews import NO_FINDING, copied_from
from harness.commands.compare.scores import Traffic, VariantScore, score
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.standings import too_many_left_out
from harness.commands.compare.twins import twins, twins_warning
from harness.core.errors import suggestion
from harness.support.text import plural


def scored(
    so_far: ReviewsSoFar, standard: Standard, traffic: Traffic, skipped: Mapping[str, int]
) -> Compared:
    """`skipped` counts the changes that were never planned, by the reason."""
    variants, recommended = score(so_far, standard, traffic)
    left_out = dict(Counter(so_far.left_out.values()) + Counter(skipped))
    copied = _copied(so_far)
    withheld = _why_withheld(so_far, copied, recommended)
    return Compared(
        basis="recorded",
        coverage="incomplete" if any(each.per_review is None for each in variants) else "complete",
        source=None,
        variants=variants,
        changes=variants[0].changes,
        planned=len(so_far.sizes),
        left_out=left_out,
        reference=so_far.reference.kind,
        reference_description=so_far.reference.description,
        max_loss=standard.max_loss,
        gated=standard.gated,
        may_lose=sorted(standard.may_lose),
        recommended=None if withheld else recommended,
        withheld=withheld,
        traffic=traffic,
        caveats=[
            *left_out_text(left_out),
            *_spoilt(so_far),
            *_copy_caveat(so_far, copied),
            *_failures(variants[1:]),
        ],
        warnings=[*_twins(so_far), *_fallbacks(variants), *_unknown_roles(so_far, standard)],
        notes=[*_empty_reviews(so_far), *_uncosted(variants)],
    )


def left_out_text(left_out: Mapping[str, int]) -> list[str]:
    if not left_out:
        return []
    reasons = "; ".join(f"{count:,} where {why}" for why, count in left_out.items())
    if len(left_out) == 1:
        reasons = next(iter(left_out))
    return [f"Left out {plural(sum(left_out.values()), 'change')}: {reasons}."]


def _why_withheld(so_far: ReviewsSoFar, copied: Reviewer | None, recommended: str | None) -> str | None:
    if copied and copied is not so_far.today and copied.name == recommended:
        return (
            f"the reference is taken word for word from {copied.name}. Give a second run of today's bot, or"
            " labels"
        )
    if too_many_left_out(so_far):
        return "over a tenth of the changes had to be left out"
    if so_far.has_guessed_findings:
        return "release 0.3.0 read these reviews by rules that often erred"
    return None


def _copied(so_far: ReviewsSoFar) -> Reviewer | None:
    """A bot that ran may well repeat a file's words, so only files are suspected of being copies."""
    if so_far.today.runs or so_far.reference.reviewer.runs:
        return None
    return copied_from(so_far.reference, [each for each in (so_far.today, *so_far.variants) if not each.runs])


def _spoilt(so_far: ReviewsSoFar) -> list[str]:
    return [
        f"On {plural(count, 'change')} the errors hit only {each.name}, so its groups count those as misses."
        for each in so_far.variants
        if (count := len(so_far.spoilt_tallies(each)))
    ]


def _copy_caveat(so_far: ReviewsSoFar, copied: Reviewer | None) -> list[str]:
    if copied is not so_far.today:
        return []
    return [
        f"The reference is a copy of {so_far.today.name}, which is taken for a bot with no noise. If its"
        " findings vary from run to run, give a second run."
    ]


def _failures(variants: Sequence[VariantScore]) -> list[str]:
    return [
        f"{plural(each.failures, 'review')} by {each.name} failed, and so found nothing:"
        f" {each.why_failed[0]}."
        for each in variants
        if each.failures
    ]


def _twins(so_far: ReviewsSoFar) -> list[str]:
    return [twins_warning(*pair) for pair in twins([so_far.today, *so_far.variants])]


def _fallbacks(variants: Sequence[VariantScore]) -> list[str]:
    return [
        f"In {plural(count, 'review')}, {each.name} fell back to another model when its calls to {model}"
        " failed."
        for each in variants
        for model, count in each.fell_back_from.items()
    ]


def _unknown_roles(so_far: ReviewsSoFar, standard: Standard) -> list[str]:
    if not standard.may_lose:
        return []
    reviews = [*so_far.today.reviews.values(), *so_far.reference.reviewer.reviews.values()]
    roles = {role for review in reviews for finding in review.findings for role in finding.roles}
    return [
        f"--may-lose {role}: no finding names that role.{suggestion(role, roles)}"
        for role in sorted(standard.may_lose - roles)
    ]


def _empty_reviews(so_far: ReviewsSoFar) -> list[str]:
    notes = []
    for each in (so_far.today, *so_far.variants):
        if count := sum(review is NO_FINDING for review in each.reviews.values()):
            notes.append(
                f"{each.name} has no row for {plural(count, 'case')} and marks no case as clean, so those"
                " count as reviews with no finding. Its cost is from the cases that have one."
            )
    return notes


def _uncosted(variants: Sequence[VariantScore]) -> list[str]:
    most = max(each.uncosted for each in variants)
    return [f"The cost of a review leaves out {plural(most, 'change')} of unknown cost."] if most else []
