"""What a run does next. It is a pure function of the reviews so far, so a resume needs no other state."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from harness.commands.compare.reviewers import Reviewer
from harness.commands.compare.rule import FIRST_JUDGED, Standard
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.standings import VariantStanding, cheapest_first, standings, too_many_left_out
from harness.commands.compare.trouble import Trouble, find_trouble, has_worked


class DueReview(NamedTuple):
    reviewer: str
    change: str


class StartReviews(NamedTuple):
    reviews: list[DueReview]  # none: wait for those that are running


class StopRun(NamedTuple):
    """Reviews that are running finish first, and may change this."""

    trouble: Trouble | None = None  # None: a variant is recommended, or none is left to test


def next_step(
    so_far: ReviewsSoFar, standard: Standard, running: Collection[DueReview] = (), room: int = 1
) -> StartReviews | StopRun:
    """`room` is how many more reviews may run at once."""
    if trouble := find_trouble(so_far):
        return StopRun(trouble)
    to_test = _to_test(so_far, standard)
    if not to_test:
        return StopRun()
    due = _due(so_far, to_test, standard)
    return StartReviews(list(islice((each for each in due if each not in running), room)))


def _to_test(so_far: ReviewsSoFar, standard: Standard) -> list[VariantStanding]:
    """Those that need more reviews, cheapest first. None is needed that costs more than one that passed."""
    to_test = []
    for variant in cheapest_first(standings(so_far, standard)):
        if not _is_settled(variant, so_far):
            to_test.append(variant)
        elif variant.can_be_recommended and not standard.gated:
            break
    return to_test


def _is_settled(variant: VariantStanding, so_far: ReviewsSoFar) -> bool:
    judgement, cost = variant.judgement, variant.cost
    if judgement.changes == len(so_far.remaining):
        return True
    if judgement.changes < FIRST_JUDGED:
        return False
    if judgement.verdict != "keeps":
        return judgement.falls_short or variant.has_nothing_to_keep
    may_yet_save = cost.is_worth_it and not cost.surely_saves
    return not (may_yet_save or too_many_left_out(so_far))


def _due(so_far: ReviewsSoFar, to_test: Sequence[VariantStanding], standard: Standard) -> Iterator[DueReview]:
    """Every variant reviews the first changes, which show its cost. Then the cheapest goes on alone."""
    everyone = [variant.reviewer for variant in to_test]
    going_on = everyone if standard.gated else everyone[:1]
    first = _reviews(so_far, everyone, so_far.remaining[:FIRST_JUDGED])
    due = chain(first, _reviews(so_far, going_on, so_far.remaining[FIRST_JUDGED:]))
    if not so_far.commands[0].reviews:  # its first review decides which model reads the others
        return islice(due, 1)
    commands = [each for each in (so_far.today, so_far.reference.reviewer, *everyone) if each.runs]
    if not all(has_worked(each, so_far) for each in commands):
        return _of_first_change(due)
    return due


def _reviews(
    so_far: ReviewsSoFar, variants: Sequence[Reviewer], changes: Sequence[str]
) -> Iterator[DueReview]:
    reviewers = [each for each in (so_far.today, so_far.reference.reviewer, *variants) if each.runs]
    for change in changes:
        yield from (DueReview(each.id, change) for each in reviewers if change not in each.reviews)


def _of_first_change(due: Iterator[DueReview]) -> Iterator[DueReview]:
    """One change at a time, so that a command that cannot work costs little."""
    change = None
    for review in due:
        change = change or review.change
        if review.change != change:
            return
        yield review
