"""What each variant said of each change, whether it was run or read from a file."""

from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import Literal, NamedTuple

from msgspec import Struct

from harness.core.errors import HarnessError
from harness.ledger.comparison import ComparisonLedger, PlannedChange, ReviewEnded
from harness.ledger.convert import recast
from harness.quality.bot_output import MOST_FINDINGS
from harness.quality.findings import BotFinding, prepared
from harness.quality.saved import SavedReviews, read_saved
from harness.support.files import display

_SHORTEST_COMMIT_ID = 7
PROVIDER_TRIES = 2


class Asked(NamedTuple):
    model: str
    effort: str | None


class VariantReview(Struct, frozen=True, gc=False):
    findings: list[BotFinding]  # prepared
    cost: Decimal | None
    kind: Literal["findings", "prose", "failed"] = "findings"
    why: str = ""  # it failed
    asked: tuple[Asked, ...] = ()  # by each call
    first_prompt: int | None = None  # tokens
    fell_back_from: tuple[str, ...] = ()  # models that never answered, in a review that did not fail


class Reviewer(Struct, frozen=True):
    name: str
    reviews: dict[str, VariantReview]  # by change
    ran: bool = False  # through the relay
    stopped: bool = False  # early, since it was sure to lose


def saved_reviewers(path: str, name: str, cases: Collection[str] | None = None) -> list[Reviewer]:
    """One for each `mode` in the file."""
    modes = read_saved(path, cases)
    if not modes:
        raise HarnessError(
            f'{display(path)}: holds no row. Write one for each case, such as {{"case": "1"}}.'
        )
    return [
        Reviewer(mode if mode and len(modes) > 1 else name, _reviews(path, by_case))
        for mode, by_case in modes.items()
    ]


def _reviews(path: str, by_case: SavedReviews) -> dict[str, VariantReview]:
    for case, review in by_case.items():
        if len(review.findings) > MOST_FINDINGS:
            raise HarnessError(
                f"{display(path)}: case {case!r} is over the limit of {MOST_FINDINGS:,} findings. Give each"
                " change a `case` of its own."
            )
    return {case: VariantReview(prepared(review.findings), review.cost) for case, review in by_case.items()}


def under_change_ids(reviewer: Reviewer, changes: Iterable[PlannedChange]) -> Reviewer:
    """A file may name a change by its commit, at any length, or as --changes lists it."""
    reviews = reviewer.reviews
    by_start = {case[:_SHORTEST_COMMIT_ID]: case for case in reviews}
    found = {}
    for change in changes:
        by_commit = by_start.get((change.head or "")[:_SHORTEST_COMMIT_ID], "")
        names = change.id, change.listed_as, by_commit if (change.head or "").startswith(by_commit) else None
        if case := next((name for name in names if name in reviews), None):
            found[change.id] = reviews[case]
    return Reviewer(reviewer.name, found)


def last_review(ledger: ComparisonLedger, reviewer: str, change: str) -> ReviewEnded | None:
    """None unless it is finished, and says something of the bot."""
    tries = ledger.reviews.get((reviewer, change))
    return tries[-1] if tries and tries[-1].ending != "provider" else None


def is_given_up(ledger: ComparisonLedger, reviewers: Iterable[str], change: str) -> bool:
    """Whether a provider's errors spoilt one of its reviews twice."""
    tries = (ledger.reviews.get((reviewer, change), []) for reviewer in reviewers)
    return any([review.ending for review in each] == ["provider"] * PROVIDER_TRIES for each in tries)


def ran_reviewer(ledger: ComparisonLedger, reviewer: str, name: str) -> Reviewer:
    ended = (last_review(ledger, reviewer, change) for change in ledger.changes)
    reviews = {review.change: _review(ledger, review) for review in ended if review}
    return Reviewer(name, reviews, ran=True, stopped=reviewer in ledger.stopped)


def _review(ledger: ComparisonLedger, ended: ReviewEnded) -> VariantReview:
    calls = ledger.calls_by_review.get(ended.number, [])
    prompts = (each.call.usage.prompt for each in calls if each.call.usage)
    asked = [Asked(each.began.offer.partition("/")[2], each.began.effort) for each in calls]
    failed = {one.model for one, each in zip(asked, calls, strict=True) if each.call.failure == "provider"}
    answered = {one.model for one, each in zip(asked, calls, strict=True) if each.call.failure != "provider"}
    return VariantReview(
        findings=prepared(recast(finding, BotFinding) for finding in ended.findings),
        cost=ended.cost,
        kind="findings" if ended.ending == "findings" else "prose" if ended.ending == "prose" else "failed",
        why=ended.why,
        asked=tuple(asked),
        fell_back_from=() if ended.why else tuple(sorted(failed - answered)),
        first_prompt=next(prompts, None),
    )
