"""Whether reviews only look cheaper, or dearer, because some of their calls stopped or began to name them."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from harness.spend.change import NEGLIGIBLE
from harness.spend.review_costs import DatedReview, OutsideReviews, ReviewCosts, ReviewSample
from harness.spend.subtotals import Subtotal
from harness.spend.sums import Spend
from harness.support.times import DAY


def moved_outside(costs: ReviewCosts, spend: Spend, reviews: Sequence[DatedReview]) -> OutsideReviews | None:
    """The spend on calls of no review, if its change could be half of the difference between the sides.

    It must also have doubled or halved, since a log may hold other programs' calls, which vary by themselves.
    """
    unnamed = spend.reviews.get(None, Subtotal())
    if not costs.saving or unnamed.calls <= NEGLIGIBLE * sum(review.spend.calls for review in reviews):
        return None
    by_day = _outside_by_day(spend, reviews)
    outside = OutsideReviews(_daily(by_day, costs.before), _daily(by_day, costs.after))
    if max(outside) < 2 * min(outside):
        return None
    daily_saving = costs.saving * len(costs.after.reviews) / len(_days(costs.after))
    return outside if 2 * (outside.after - outside.before) / daily_saving >= 1 else None


def _outside_by_day(spend: Spend, reviews: Sequence[DatedReview]) -> dict[int | None, Decimal]:
    by_day = {day: line.low for day, line in spend.days.items()}
    for review in reviews:
        by_day[int(review.start // DAY)] -= review.spend.low
    return by_day


def _days(side: ReviewSample) -> set[int]:
    return {int(review.start // DAY) for review in side.reviews}


def _daily(by_day: Mapping[int | None, Decimal], side: ReviewSample) -> Decimal:
    """A review that runs past midnight makes its first day's figure too low, and the next one's too high."""
    days = _days(side)
    return max(sum(by_day[day] for day in days), Decimal(0)) / Decimal(len(days))
