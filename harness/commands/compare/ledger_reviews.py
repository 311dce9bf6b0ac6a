"""A run's reviews, from its ledger."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal

from msgspec import structs

from harness.commands.compare.bots import Bots
from harness.commands.compare.matches import LatestMatcher
from harness.commands.compare.outputs import Outputs
from harness.commands.compare.reviewers import Asked, Reference, Reviewer, VariantReview
from harness.commands.compare.rule import end_error
from harness.commands.compare.saved_reviews import under_change_ids, with_empty_reviews
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.workload import shuffled
from harness.core.money import ZERO
from harness.ledger.comparison import ComparisonLedger, LastLook, RelayedCall, ReviewEnded
from harness.ledger.convert import recast
from harness.quality.findings import BotFinding, prepared

_PROVIDER_TRIES = 2


class LedgerReviews:
    """It keeps each review as it is matched, since a run asks again after every one."""

    def __init__(self, bots: Bots, ledger: ComparisonLedger, outputs: Outputs) -> None:
        self._bots, self._ledger, self._outputs = bots, ledger, outputs
        self._latest_matcher = LatestMatcher()
        self._made: dict[int, tuple[ReviewEnded, VariantReview]] = {}

    def so_far(self, unreadable_in_rehearsal: frozenset[str] = frozenset()) -> ReviewsSoFar:
        bots, ledger = self._bots, self._ledger
        finished: dict[str, dict[str, VariantReview]] = defaultdict(dict)
        for ended in ledger.reviews.values():
            if ended.ending not in ("provider", "to_read"):
                finished[ended.reviewer][ended.change] = self.review(ended)
        today, *variants = (self._reviewer(each, finished[each]) for each in bots.variants)
        reference = self._reference(finished[bots.reference])
        # A file that was given later may cover only some of the changes.
        covered = ledger.changes if reference.reviewer.runs else reference.reviewer.reviews
        return ReviewsSoFar(
            sizes={
                change.id: change.size for change in shuffled(ledger.changes.values()) if change.id in covered
            },
            today=today,
            reference=reference,
            variants=variants,
            outages=self._outages(finished),
            looks={variant.id: self._looks(variant) for variant in variants},
            last_before_resume=ledger.last_before_resume,
            unreadable_in_rehearsal=unreadable_in_rehearsal,
            latest_matcher=self._latest_matcher,
        )

    def review(self, ended: ReviewEnded) -> VariantReview:
        if self._made.get(ended.number, (None,))[0] is not ended:
            review = _review(ended, self._ledger.calls_by_review.get(ended.number, []))
            if ended.digest is None and not review.failed:
                review = self._from_format_3(review, ended)
            self._made[ended.number] = ended, review
        return self._made[ended.number][1]

    def _from_format_3(self, review: VariantReview, ended: ReviewEnded) -> VariantReview:
        """It keeps its findings. They are in doubt unless today's rules read the same ones in its output."""
        output = self._outputs.read_again(ended)
        if output is None:  # a finding that was cut out of a text has its file's name among its words
            from_text = any(
                each.file and each.file.rpartition("/")[2] in each.text for each in ended.findings
            )
            return structs.replace(review, read_by_guess=from_text or ended.ending == "prose")
        if output.kind != "findings" or [each.line for each in output.findings] != [
            each.line for each in ended.findings
        ]:
            return structs.replace(review, read_by_guess=True)
        pairs = zip(review.findings, output.findings, strict=True)
        return structs.replace(review, findings=[structs.replace(old, roles=new.roles) for old, new in pairs])

    def _reviewer(self, reviewer: str, reviews: dict[str, VariantReview]) -> Reviewer:
        name = self._bots.name(reviewer)
        if reviewer not in self._bots.saved:
            return Reviewer(name, reviews, reviewer, runs=True)
        return structs.replace(self._planned(self._bots.saved[reviewer]), name=name, id=reviewer)

    def _reference(self, reviews: dict[str, VariantReview]) -> Reference:
        bots = self._bots
        if bots.given:
            saved = under_change_ids(bots.given.reviewer, self._ledger.changes.values())
            return bots.given._replace(reviewer=saved)
        return Reference(
            bots.reference_kind, self._reviewer(bots.reference, reviews), bots.reference_description
        )

    def _planned(self, saved: Reviewer) -> Reviewer:
        changes = self._ledger.changes
        return with_empty_reviews(under_change_ids(saved, changes.values()), changes)

    def _outages(self, finished: dict[str, dict[str, VariantReview]]) -> dict[str, dict[str, list[int]]]:
        tries = defaultdict(list)
        for ended in self._ledger.reviews.values():
            is_open = ended.reviewer in self._bots.runners and ended.change not in finished[ended.reviewer]
            if ended.ending == "provider" and is_open:
                tries[ended.reviewer, ended.change].append(ended.number)
        outages: dict[str, dict[str, list[int]]] = {}
        for (reviewer, change), numbers in tries.items():
            if len(numbers) >= _PROVIDER_TRIES:
                outages.setdefault(change, {})[reviewer] = numbers
        return outages

    def _looks(self, variant: Reviewer) -> list[LastLook]:
        """A verdict under format 3 was a look too, if the run went on after it."""
        recorded = self._ledger.looks.get(variant.id, [])
        judged = sum(
            0 < each.number <= self._ledger.last_judged_in_format_3 for each in variant.reviews.values()
        )
        if 0 < judged < len(variant.reviews):
            return [LastLook(changes=0, error=end_error([], judged)), *recorded]
        return recorded


def spent_by_model(calls: Sequence[RelayedCall]) -> Counter[str]:
    """In millionths of a dollar. Each call counts at least one, so that free models are ranked too."""
    spent = Counter[str]()
    for each in calls:
        cost = each.call.cost.usd or each.call.cost.low or ZERO
        spent[_asked(each).model] += max(int(cost * Decimal(1_000_000)), 1)
    return spent


def _asked(call: RelayedCall) -> Asked:
    return Asked(call.began.offer.partition("/")[2], call.began.effort)


def _review(ended: ReviewEnded, calls: Sequence[RelayedCall]) -> VariantReview:
    prompts = (each.call.usage.prompt for each in calls if each.call.usage)
    failed = {_asked(each).model for each in calls if each.call.failure == "provider"}
    answered = {_asked(each).model for each in calls if each.call.failure != "provider"}
    spent = spent_by_model(calls)
    # A call that was turned away and then served is one call. A model that never answered is still listed.
    served = {_asked(each) for each in calls if not each.call.unbilled}
    counted = [each for each in calls if not (each.call.unbilled and _asked(each) in served)]
    return VariantReview(
        findings=prepared(recast(finding, BotFinding) for finding in ended.findings),
        cost=ended.cost,
        ending=ended.ending if ended.ending in ("failed", "unreadable", "unread") else "findings",
        why=ended.why,
        number=ended.number,
        guessed=ended.guessed,
        digest=ended.digest,
        asked=tuple(map(_asked, counted)),
        main_model=max(spent, key=spent.__getitem__, default=None),
        first_prompt=next(prompts, None),
        fell_back_from=() if ended.why else tuple(sorted(failed - answered)),
        made_up=ended.made_up,
        read_by_model=ended.read_by is not None,
        places=ended.places,
        places_taken=ended.places_taken,
    )
