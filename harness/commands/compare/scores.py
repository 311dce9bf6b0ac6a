"""All that is reported of each variant, and the one to recommend."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct, structs

from harness.commands.compare.costs import VariantCost, variant_cost
from harness.commands.compare.excess import Excess
from harness.commands.compare.matches import Located, missed_and_new
from harness.commands.compare.plan import changes_needed
from harness.commands.compare.reviewers import Asked, Reviewer
from harness.commands.compare.rule import GroupScore, KeptVerdict, Standard, judge
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.standings import VariantStanding, cheapest_first, standings
from harness.core.money import decimal
from harness.quality.severity import rank_of

_WIDEST_MARGIN = 50  # percent; nobody would accept a larger loss


class Traffic(NamedTuple):
    """The bot's real reviews, of which the compared changes are only a sample."""

    changes_per_month: float | None = None
    cost_per_review: Decimal | None = None

    def saving_per_month(self, cost: VariantCost) -> Decimal | None:
        if self.changes_per_month is None or cost.saving is None:
            return None
        saving = cost.saving
        if self.cost_per_review is not None and cost.saving_share is not None:
            saving = cost.saving_share * self.cost_per_review
        return round(saving * decimal(self.changes_per_month), 12)


class VariantScore(Struct, frozen=True, kw_only=True):
    """Today's bot has no `kept` and no `verdict`."""

    name: str
    changes: int = 0
    per_review: Decimal | None = None
    saving: Decimal | None = None  # dollars a review
    saving_share: Decimal | None = None
    per_month: Decimal | None = None  # that saving, in a month
    surely_saves: bool = False
    saving_rests_on_a_guess: bool = False
    uncosted: int = 0  # changes that its costs leave out
    findings_per_change: float | None = None
    failures: int = 0
    why_failed: list[str] = []  # the commonest reason first
    asked: dict[Asked, int] = {}  # calls
    fell_back_from: dict[str, int] = {}  # reviews, by the model that failed
    kept: float | None = None
    kept_low: float | None = None
    kept_high: float | None = None
    verdict: KeptVerdict | None = None
    stopped: bool = False  # it fell short
    groups: Sequence[GroupScore] = ()
    changes_needed: int | None = None
    passing_loss: float | None = None  # the least --max-loss at which it would keep, if it does not now
    excess: Excess | None = None
    missed: list[Located] = []
    new: list[Located] = []

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(asked.model for asked in self.asked))

    @property
    def wordy(self) -> bool:
        return self.excess is not None

    def group(self, kind: str) -> GroupScore | None:
        return next((group for group in self.groups if group.kind == kind), None)


class Scores(NamedTuple):
    variants: list[VariantScore]  # today's is first
    recommended: str | None  # today's, if none is better; None if a cost is unknown


def score(so_far: ReviewsSoFar, standard: Standard, traffic: Traffic) -> Scores:
    variants = standings(so_far, standard)
    today = _todays_score(so_far, traffic)
    scores = [
        _variants_score(so_far, number, each, standard, traffic) for number, each in enumerate(variants)
    ]
    if best := next((each for each in cheapest_first(variants) if each.can_be_recommended), None):
        return Scores([today, *scores], best.reviewer.name)
    keeping = [each for each in scores if each.verdict == "keeps" and not each.wordy]
    is_unknown = any(each.per_review is None for each in (today, *keeping))
    return Scores([today, *scores], None if is_unknown else today.name)


def _todays_score(so_far: ReviewsSoFar, traffic: Traffic) -> VariantScore:
    today = so_far.today
    found = {change: ways[0].todays for matched in so_far.matched for change, ways in matched.items()}
    changes, findings = list(found), sum(map(len, found.values()))
    return _described(today, changes, findings, variant_cost(today, today, changes), traffic)


def _variants_score(
    so_far: ReviewsSoFar, number: int, variant: VariantStanding, standard: Standard, traffic: Traffic
) -> VariantScore:
    judgement, tallies = variant.judgement, variant.tallies
    findings = sum(each.findings for each in tallies)
    described = _described(
        variant.reviewer, [each.change for each in tallies], findings, variant.cost, traffic
    )
    if not tallies:
        return described
    missed, new = [], []
    for change, ways in so_far.matched[number].items():
        own_missed, own_new = missed_and_new(so_far.matcher, change, ways)
        missed += own_missed
        new += own_new
    return structs.replace(
        described,
        kept=judgement.kept,
        kept_low=judgement.low,
        kept_high=judgement.high,
        verdict=judgement.verdict,
        stopped=judgement.falls_short,
        groups=judgement.groups,
        changes_needed=_changes_needed(variant, standard),
        passing_loss=_passing_loss(variant, standard),
        excess=variant.excess,
        missed=_by_severity(missed),
        new=_by_severity(new),
    )


def _described(
    reviewer: Reviewer, changes: Sequence[str], findings: int, cost: VariantCost, traffic: Traffic
) -> VariantScore:
    reviews = [reviewer.reviews[change] for change in changes]
    reasons = Counter(review.why for review in reviewer.reviews.values() if review.failed)
    return VariantScore(
        name=reviewer.name,
        changes=len(changes),
        per_review=cost.per_review,
        saving=cost.saving,
        saving_share=cost.saving_share,
        per_month=traffic.saving_per_month(cost),
        surely_saves=cost.surely_saves,
        saving_rests_on_a_guess=cost.rests_on_a_guess,
        uncosted=cost.uncosted,
        findings_per_change=findings / len(changes) if changes else None,
        failures=reasons.total(),
        why_failed=[why for why, _ in reasons.most_common()],
        asked=dict(Counter(asked for review in reviews for asked in review.asked).most_common()),
        fell_back_from=dict(Counter(model for review in reviews for model in review.fell_back_from)),
    )


def _changes_needed(variant: VariantStanding, standard: Standard) -> int | None:
    judgement = variant.judgement
    if judgement.verdict != "undecided" or judgement.falls_short or variant.has_nothing_to_keep:
        return None
    findings = fmean(each.todays_findings for each in variant.tallies)
    return changes_needed(judgement.changes, findings, standard.max_loss)


def _passing_loss(variant: VariantStanding, standard: Standard) -> float | None:
    low = variant.judgement.low
    if variant.judgement.verdict not in ("undecided", "differs") or low is None:
        return None
    if not all(group.holds for group in variant.judgement.groups):  # a wider margin would only hide that
        return None
    narrowest = max(standard.max_loss, 1 - low)  # a wider margin never raises the bound
    for percent in range(int(100 * narrowest) + 1, _WIDEST_MARGIN + 1):
        if judge(variant.tallies, standard._replace(max_loss=percent / 100), variant.look).verdict == "keeps":
            return percent / 100
    return None


def _by_severity(findings: list[Located]) -> list[Located]:
    return sorted(findings, key=lambda each: rank_of(each.finding.level))
