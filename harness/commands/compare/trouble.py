"""Signs that a run is not measuring the user's bot. Each stops it, and nothing is recommended."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from harness.commands.compare.reviewers import Reviewer, VariantReview
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.standings import LEFT_OUT_SHARE
from harness.support.text import plural

RESUME = "repeat the command with --resume and this run's folder"

_IN_A_ROW = 3
_READER_REMEDIES = f"Name another model with --reader, or have the bot print JSON, and {RESUME}."
# Reviews also cite places in praise and in passed checks. In 25 real ones, findings held 4 places in 5.
_LEAST_SHARE_TAKEN = 0.4
_FEWEST_PLACES = 20
_USUAL_SHARE = 0.9  # of a bot's reviews, for a model to be missed in the next few


class Trouble(NamedTuple):
    why: str
    void: tuple[int, ...] = ()  # reviews that a resume does again


def find_trouble(so_far: ReviewsSoFar) -> Trouble | None:
    return next(_troubles(so_far), None)


def has_worked(reviewer: Reviewer, so_far: ReviewsSoFar) -> bool:
    """A variant may fail, and is scored for it. But its output must have been read at least once."""
    good = ("findings",) if reviewer is so_far.today else ("findings", "failed")
    return any(review.ending in good for review in reviewer.reviews.values())


def _troubles(so_far: ReviewsSoFar) -> Iterator[Trouble]:
    for reviewer in so_far.commands:
        yield from _own_cache(reviewer, so_far)
        yield from _edited(reviewer, so_far.last_before_resume)
        yield from _unread(reviewer)
        yield from _never_worked(reviewer, so_far)
    yield from _half_read(so_far.today)
    yield from _outage(so_far)
    yield from _left_out(so_far)


def _own_cache(reviewer: Reviewer, so_far: ReviewsSoFar) -> Iterator[Trouble]:
    uncalled = {change: each for change, each in reviewer.reviews.items() if each.answers_without_calls}
    is_usual = len(uncalled) >= _IN_A_ROW and len(uncalled) > len(reviewer.reviews) / 2
    if is_usual or any(each.made_up or _is_copy(each, change, so_far) for change, each in uncalled.items()):
        yield Trouble(
            f"{reviewer.name} gave a review with no model call, so it is probably answering from a cache"
            f" of its own. Turn that cache off or empty it for each review, and {RESUME}.",
            _numbers(uncalled.values()),
        )


def _is_copy(review: VariantReview, change: str, so_far: ReviewsSoFar) -> bool:
    others = (each.reviews.get(change) for each in so_far.commands)
    return any(
        other and other is not review and review.digest and other.digest == review.digest for other in others
    )


def _edited(reviewer: Reviewer, last_before_resume: int) -> Iterator[Trouble]:
    called = [review for review in reviewer.reviews.values() if review.main_model]
    before = [review for review in called if review.number <= last_before_resume]
    since = [review for review in called if review.number > last_before_resume]
    if not (before and since):
        return
    ((main, _),) = Counter(review.main_model for review in before).most_common(1)
    old_models, new_models = (
        {asked.model for each in reviews for asked in each.asked} for reviews in (before, since)
    )
    was_usual = sum(
        any(asked.model == main for asked in each.asked) for each in before
    ) >= _USUAL_SHARE * len(before)
    is_plain = bool(new_models - old_models) or (was_usual and len(since) >= _IN_A_ROW)
    if main not in new_models and is_plain:
        yield Trouble(
            f"{reviewer.name} no longer calls {main}, so it is not the bot that this run began with. Start a"
            f" new run, or undo the edit and {RESUME}.",
            _numbers(since),
        )


def _unread(reviewer: Reviewer) -> Iterator[Trouble]:
    in_order = sorted(reviewer.reviews.values(), key=lambda review: review.number)
    for is_unread, run in groupby(in_order, key=lambda review: review.ending == "unread"):
        if is_unread and len(unread := list(run)) >= _IN_A_ROW:
            said = f"{_IN_A_ROW} reviews in a row by {reviewer.name} could not be read: {unread[-1].why}."
            yield Trouble(f"{said} {_READER_REMEDIES}")


def _never_worked(reviewer: Reviewer, so_far: ReviewsSoFar) -> Iterator[Trouble]:
    reviews = [review for review in reviewer.reviews.values() if review.ending != "unread"]
    if not reviews or has_worked(reviewer, so_far):
        return
    is_unreadable = all(review.ending == "unreadable" for review in reviews)
    is_confirmed = is_unreadable and reviewer.id in so_far.unreadable_in_rehearsal
    if is_confirmed or len(reviews) >= min(_IN_A_ROW, len(so_far.sizes)):
        name = reviewer.name
        what = f"The output of {name} cannot be read" if is_unreadable else f"Every review by {name} failed"
        failed = (review for each in so_far.commands for review in each.reviews.values() if review.failed)
        yield Trouble(
            f"{what}: {reviews[-1].why}. What it wrote is in the run's `outputs` folder. Fix the bot or the"
            f" --base-url, and {RESUME}.",
            _numbers(failed),
        )


def _half_read(today: Reviewer) -> Iterator[Trouble]:
    """A reader that takes only each review's first finding would pass a variant that makes no others."""
    places = sum(review.places for review in today.reviews.values())
    taken = sum(review.places_taken for review in today.reviews.values())
    if places >= _FEWEST_PLACES and taken < _LEAST_SHARE_TAKEN * places:
        yield Trouble(
            f"{today.name} cites {places:,} places in its reviews, and the reader found a finding at only"
            f" {taken:,} of them, so it may be missing most. {_READER_REMEDIES}"
        )


def _outage(so_far: ReviewsSoFar) -> Iterator[Trouble]:
    for is_spoilt, run in groupby(so_far.sizes, key=so_far.outages.__contains__):
        if is_spoilt and len(list(run)) >= _IN_A_ROW:
            said = (
                f"The provider's errors spoilt {_IN_A_ROW} changes in a row. When it works again, {RESUME}."
            )
            yield Trouble(said, _spoilt(so_far))


def _left_out(so_far: ReviewsSoFar) -> Iterator[Trouble]:
    if not so_far.commands or len(so_far.left_out) <= LEFT_OUT_SHARE * len(so_far.sizes):
        return
    ((why, _),) = Counter(so_far.left_out.values()).most_common(1)
    shared = (so_far.today, so_far.reference.reviewer)
    failed = [review for each in shared for review in each.reviews.values() if review.failed]
    detail = f" ({failed[-1].why})" if failed else ""
    remedy = _READER_REMEDIES if failed and failed[-1].ending == "unread" else f"Fix that, and {RESUME}."
    yield Trouble(
        f"Over a tenth of the {plural(len(so_far.sizes), 'change')} had to be left out, mostly since"
        f" {why}{detail}, so nothing can be recommended. {remedy}",
        _numbers(review for review in failed if review.ending != "unread") + _spoilt(so_far),
    )


def _spoilt(so_far: ReviewsSoFar) -> tuple[int, ...]:
    tries = (numbers for by_reviewer in so_far.outages.values() for numbers in by_reviewer.values())
    return tuple(number for numbers in tries for number in numbers)


def _numbers(reviews: Iterable[VariantReview]) -> tuple[int, ...]:
    return tuple(review.number for review in reviews if review.ending != "unread")
