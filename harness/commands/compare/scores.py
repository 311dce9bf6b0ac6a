"""Each variant's cost and verdict, and the one to recommend."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from itertools import combinations
from typing import NamedTuple

from msgspec import Struct, structs

from harness.billing.switching import is_worth_a_switch
from harness.commands.compare.bounds import Kept, KeptVerdict, kept, surely_positive
from harness.commands.compare.matches import Located, Matcher, Matches, Reference, counted
from harness.commands.compare.reviewers import Asked, Reviewer
from harness.core.money import ZERO, decimal, sum_if_known

WORDY = 1.5  # times today's findings
_AS_MANY, _DIFFERENT = 0.9, 0.95
_UNKNOWN_COSTS = 0.1  # the share of a run's changes that may be left out of its costs
_SAME_PROMPT = 0.01


class Standard(NamedTuple):
    """What a variant is held to."""

    max_loss: float
    error: float
    next_error: float  # of the look that more changes would give
    changes_per_month: float | None = None


class VariantScore(Struct, frozen=True, kw_only=True):
    """Today's bot has no `kept` and no `verdict`."""

    name: str
    changes: int = 0
    per_review: Decimal | None = None
    saving: Decimal | None = None  # dollars a review
    per_month: Decimal | None = None  # that saving, in a month
    surely_saves: bool = False
    findings_per_change: float | None = None
    failures: int = 0
    why_failed: list[str] = []  # the commonest reason first
    clean_in_prose: int = 0
    unreadable: bool = False
    asked: dict[Asked, int] = {}  # calls
    fell_back_from: dict[str, int] = {}  # reviews, by the model that failed
    kept: float | None = None
    kept_low: float | None = None
    kept_high: float | None = None
    verdict: KeptVerdict | None = None
    changes_needed: int | None = None
    stopped: bool = False
    wordy: bool = False
    finds_different_things: bool = False
    # The shares of the findings of today's first run that it missed, and that the reference missed.
    misses: tuple[float, float] | None = None
    missed: list[Located] = []
    new: list[Located] = []

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(asked.model for asked in self.asked))

    @property
    def saving_share(self) -> Decimal | None:
        today = (self.per_review or ZERO) + (self.saving or ZERO)
        return self.saving / today if self.saving is not None and today else None


class Scores(NamedTuple):
    changes: list[str]  # those compared
    variants: list[VariantScore]
    kept: list[Kept | None]  # for each variant after today's
    recommended: str | None
    uncosted: int  # changes that are left out of the costs
    twins: list[tuple[str, str]]  # variants that seem to send the same requests


def score(
    reviewers: Sequence[Reviewer], reference: Reference, changes: Sequence[str], standard: Standard
) -> Scores:
    """Today's bot is the first reviewer."""
    changes = [change for change in changes if _is_compared(change, reviewers, reference)]
    matcher = Matcher(reviewers[0], reference, changes)
    costed = _costed(reviewers, changes)
    made = sum(map(len, matcher.today.values()))
    today = _with_costs(_described(reviewers[0], changes, made), reviewers[0], reviewers[0], costed, standard)
    variants, shares = [today], []
    for reviewer in reviewers[1:]:
        findings = counted(reviewer, changes)
        own, todays = sum(map(len, findings.values())), sum(len(matcher.today[change]) for change in findings)
        variant = _described(reviewer, list(findings), own)
        variant, share = _with_costs(variant, reviewer, reviewers[0], costed, standard), None
        if not (today.unreadable or variant.unreadable):
            matches = matcher.matches(findings)
            share = kept(matches.variant, matches.today, standard.max_loss)
            variant = structs.replace(
                _with_verdict(variant, share, standard),
                misses=_misses(matches, todays),
                missed=_by_severity(matches.missed),
                new=_by_severity(matches.new),
                wordy=own > WORDY * todays,
            )
        different = reference.kind == "rerun" and own >= _AS_MANY * todays and _differs(variant, today)
        variants.append(structs.replace(variant, finds_different_things=different))
        shares.append(share)
    uncosted = len(changes) - len(costed)
    return Scores(changes, variants, shares, _recommended(variants), uncosted, twins(reviewers, changes))


def _is_compared(change: str, reviewers: Sequence[Reviewer], reference: Reference) -> bool:
    wanted = reference.reviewer.reviews.get(change)
    if wanted is None or (reference.kind == "given" and wanted.kind == "failed"):
        return False
    return all(change in reviewer.reviews or reviewer.stopped for reviewer in reviewers)


def _is_unreadable(reviewer: Reviewer, changes: Sequence[str]) -> bool:
    kinds = {reviewer.reviews[change].kind for change in changes}
    return "prose" in kinds and "findings" not in kinds


def _described(reviewer: Reviewer, changes: Sequence[str], findings: int) -> VariantScore:
    reviews = [reviewer.reviews[change] for change in changes]
    reasons = Counter(review.why for review in reviews if review.kind == "failed")
    return VariantScore(
        name=reviewer.name,
        changes=len(changes),
        findings_per_change=findings / len(changes) if changes else None,
        failures=reasons.total(),
        why_failed=[why for why, _ in reasons.most_common()],
        clean_in_prose=sum(review.kind == "prose" for review in reviews),
        unreadable=_is_unreadable(reviewer, changes),
        asked=dict(Counter(asked for review in reviews for asked in review.asked).most_common()),
        fell_back_from=dict(Counter(model for review in reviews for model in review.fell_back_from)),
        stopped=reviewer.stopped,
    )


def _costed(reviewers: Sequence[Reviewer], changes: Sequence[str]) -> list[str]:
    """One reply that a provider cut short must not take the cost away from a long run."""
    ran = [reviewer.reviews for reviewer in reviewers if reviewer.ran]
    known = [c for c in changes if all(reviews[c].cost is not None for reviews in ran if c in reviews)]
    return known if len(changes) - len(known) <= _UNKNOWN_COSTS * len(changes) else list(changes)


def _with_costs(
    variant: VariantScore, reviewer: Reviewer, today: Reviewer, changes: Sequence[str], standard: Standard
) -> VariantScore:
    changes = [change for change in changes if change in reviewer.reviews]
    own, todays = ([each.reviews[change].cost for change in changes] for each in (reviewer, today))
    total, todays_total = sum_if_known(own), sum_if_known(todays)
    if total is None or not changes:
        return variant
    variant = structs.replace(variant, per_review=_mean(total, len(changes)))
    if todays_total is None:
        return variant
    saving, monthly = _mean(todays_total - total, len(changes)), standard.changes_per_month
    savings = [float((before or ZERO) - (after or ZERO)) for before, after in zip(todays, own, strict=True)]
    return structs.replace(
        variant,
        saving=saving,
        per_month=None if monthly is None else _mean(saving * decimal(monthly), 1),
        surely_saves=surely_positive(savings) and is_worth_a_switch(todays_total - total, todays_total),
    )


def _mean(total: Decimal, count: int) -> Decimal:
    return round(total / count, 12)


def _with_verdict(variant: VariantScore, share: Kept | None, standard: Standard) -> VariantScore:
    if share is None:
        return structs.replace(variant, verdict="undecided")
    low, high = share.bounds(standard.error) or (None, None)
    verdict = share.verdict(standard.error)
    needed = share.changes_needed(standard.next_error) if verdict == "undecided" else None
    return structs.replace(
        variant, kept=share.share, kept_low=low, kept_high=high, verdict=verdict, changes_needed=needed
    )


def _misses(matches: Matches, todays: int) -> tuple[float, float] | None:
    return (1 - sum(matches.repeats) / todays, 1 - sum(matches.today) / todays) if todays else None


def _by_severity(findings: list[Located]) -> list[Located]:
    return sorted(findings, key=lambda each: each.finding.severity_rank)


def _differs(variant: VariantScore, today: VariantScore) -> bool:
    """Against a second run of today's bot, another model falls short even if it is as good."""
    short = variant.verdict != "keeps" and variant.kept is not None and variant.kept < _DIFFERENT
    another_model = not variant.models or set(variant.models) != set(today.models)
    return short and bool(variant.new) and (another_model or variant.verdict == "loses")


def _recommended(variants: Sequence[VariantScore]) -> str | None:
    today, keeping = variants[0], [each for each in variants if each.verdict == "keeps" and not each.wordy]
    if cheaper := [each for each in keeping if each.surely_saves]:
        return min(cheaper, key=lambda each: each.per_review or ZERO).name
    unknown = any(each.per_review is None for each in (today, *keeping))
    return None if unknown else today.name


def same_size(prompt: int, other: int) -> bool:
    return abs(prompt - other) <= _SAME_PROMPT * prompt


def twins(reviewers: Sequence[Reviewer], changes: Sequence[str]) -> list[tuple[str, str]]:
    """Those that ask for the same models at the same efforts, and begin with prompts of the same size."""

    def alike(one: Reviewer, other: Reviewer) -> bool:
        pairs = [
            (one.reviews[c], other.reviews[c]) for c in changes if c in one.reviews and c in other.reviews
        ]
        sizes = [(a.first_prompt, b.first_prompt) for a, b in pairs if a.first_prompt and b.first_prompt]
        asked = [{asked for pair in pairs for asked in pair[side].asked} for side in (0, 1)]
        return bool(sizes) and asked[0] == asked[1] and all(same_size(a, b) for a, b in sizes)

    return [(one.name, other.name) for one, other in combinations(reviewers, 2) if alike(one, other)]
