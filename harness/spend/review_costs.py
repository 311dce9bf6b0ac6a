"""What a review and a pull request cost on each side of a change, and whether that is beyond chance."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from math import ceil, exp, sqrt
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from harness.core.money import decimal
from harness.logs.gaps import Gap
from harness.logs.log import Log
from harness.spend.change import NEGLIGIBLE, Comparison
from harness.spend.subtotals import Subtotal
from harness.spend.sums import Spend
from harness.support.stats import mean_interval, t_quantile
from harness.support.times import DAY, WEEK

if TYPE_CHECKING:
    from harness.spend.bot_changes import BotChange

_PLACES = 12
# How far back the reviews before a change are taken from.
_BEFORE_SECONDS = 4 * WEEK
# The most reviews whose calls are unpacked to look for an earlier change. The search itself takes fewer.
_UNPACKED_REVIEWS = 2_000
# With fewer pull requests or reviews than this, their spread is not known.
_FEWEST_FOR_A_SPREAD = 4


class DatedReview(NamedTuple):
    name: str
    start: float
    pull_request: str | None
    spend: Subtotal
    is_first: bool = False  # of its pull request. Set only where pull requests are compared


class ReviewSample(NamedTuple):
    """The reviews before a change, or those since."""

    reviews: Sequence[DatedReview]
    units: int  # what `mean` is for each of: the reviews, or the pull requests that began among them
    mean: Decimal  # where some costs are unknown, the least that it can be
    unknown_calls: int  # with about as many as the log's gaps stand for
    unknown_share: float  # of its calls or of their input, whichever is greater


class OutsideReviews(NamedTuple):
    """A day's spend on calls that name no review."""

    before: Decimal
    after: Decimal


class ReviewCosts(NamedTuple):
    before: ReviewSample
    after: ReviewSample
    # The 95% interval of the share saved. None: too few reviews, or unknown.
    saved: tuple[float, float] | None
    reviews_per_month: float | None = None  # None: the log has no whole week
    earlier_change: "BotChange | None" = None  # to the bot, from which the reviews before are taken
    per_pull_request: "ReviewCosts | None" = None  # the same figures, with a pull request as the unit
    rounds_changed: bool = False  # the reviews for each pull request did, beyond chance
    turned_away: int = 0  # reviews that are left out, since the provider served none of their calls
    outside: OutsideReviews | None = None  # only where its change could account for the difference

    @property
    def complete(self) -> bool:
        return not (self.before.unknown_calls or self.after.unknown_calls)

    @property
    def saving(self) -> Decimal | None:
        """None where calls of unknown cost, or of no review, could account for it."""
        if self.outside or max(self.before.unknown_share, self.after.unknown_share) > NEGLIGIBLE:
            return None
        return self.before.mean - self.after.mean

    @property
    def saving_per_month(self) -> Decimal | None:
        if self.saving is None or self.reviews_per_month is None:
            return None
        return round(self.saving * decimal(self.reviews_per_month), _PLACES)

    @property
    def beyond_chance(self) -> bool | None:
        return self.saved and not self.saved[0] <= 0 <= self.saved[1]


def dated_reviews(spend: Spend, log: Log) -> list[DatedReview]:
    """In order of their start."""
    reviews = [
        DatedReview(name, start, log.pull_requests.of(name), spend.reviews[name])
        for name, start in spend.review_starts.items()
        if name is not None
    ]
    return sorted(reviews, key=attrgetter("start", "name"))


def costs_in_periods(reviews: Sequence[DatedReview], comparison: Comparison, log: Log) -> ReviewCosts | None:
    """A review belongs to the day on which it began."""
    before, after = (
        [review for review in reviews if int(review.start // DAY) in span.days]
        for span in (comparison.before, comparison.after)
    )
    return review_costs(before, after, log.gaps)


def costs_around(reviews: Sequence[DatedReview], end: float, start: float, log: Log) -> ReviewCosts | None:
    """Those since `start`, against those of the four weeks to `end`, or since an earlier change in them."""
    before = [review for review in reviews if review.start < end]
    if not before:
        return None
    opening = (before[-1].start // DAY + 1) * DAY - _BEFORE_SECONDS
    before = [review for review in before if review.start >= opening]
    if change := _earlier_change(before, log):
        before = [review for review in before if review.start >= change.step.time]
    costs = review_costs(before, [review for review in reviews if review.start >= start], log.gaps)
    return costs and costs._replace(earlier_change=change)


def with_pull_requests(
    costs: ReviewCosts,
    reviews: Sequence[DatedReview],
    log: Log,
    per_month: Callable[[list[float]], float] | None,
) -> ReviewCosts:
    """A pull request's cost is a side's spend on pull requests, over the number that began on that side.

    The last ones may have rounds still to come. The late rounds of earlier ones make up for those.
    """
    rounds = log.pull_requests.rounds({review.name: review.start for review in reviews})
    firsts = {name for name, round in rounds.items() if round.number == 1}
    before, after = (
        [review._replace(is_first=review.name in firsts) for review in side.reviews if review.pull_request]
        for side in (costs.before, costs.after)
    )
    if not all(any(review.is_first for review in side) for side in (before, after)):
        return costs
    old, new = map(_per_first_review, _sides(before, after, log.gaps))
    pace = per_month and per_month([review.start for review in reviews if review.name in firsts])
    whole = ReviewCosts(old, new, None, pace, costs.earlier_change, outside=costs.outside)
    if whole.saving is not None and old.mean and new.mean:
        error = _error_per_pull_request(old, new, lambda review: float(review.spend.low))
        whole = whole._replace(saved=_share_saved(old, new, error) if error else None)
    error = _error_per_pull_request(old, new, lambda review: 1)
    ratio = len(after) * old.units / (len(before) * new.units)
    changed = error is not None and not 1 / error <= ratio <= error
    return costs._replace(per_pull_request=whole, rounds_changed=changed)


def _per_first_review(side: ReviewSample) -> ReviewSample:
    firsts = sum(review.is_first for review in side.reviews)
    spend = sum(review.spend.low for review in side.reviews)
    return side._replace(units=firsts, mean=round(spend / Decimal(firsts), _PLACES))


def _error_per_pull_request(
    old: ReviewSample, new: ReviewSample, amount: Callable[[DatedReview], float]
) -> float | None:
    """The factor within which the ratio of the sides' amounts for each pull request is known, at 95%.

    A cut in re-reviews narrows the spread, so each side has its own. A few pull requests mostly look more
    alike than they are, so neither has less than the two together.
    """
    if old.units + new.units < _FEWEST_FOR_A_SPREAD:
        return None
    squares = []
    for side in (old, new):
        mean = sum(map(amount, side.reviews)) / side.units
        groups = _by_pull_request(side.reviews)
        squares.append(sum((sum(map(amount, group)) / mean - group[0].is_first) ** 2 for group in groups))
    freedom = old.units + new.units - 2
    pooled = sum(squares) / freedom
    variance = sum(
        max(own / side.units, pooled) / side.units for own, side in zip(squares, (old, new), strict=True)
    )
    return exp(t_quantile(0.025, freedom) * sqrt(variance))


def _earlier_change(reviews: Sequence[DatedReview], log: Log) -> "BotChange | None":
    """Of a long log, it takes whole pull requests that are evenly spread."""
    # Only `--compare` needs these, and they would slow every audit's start.
    from harness.spend.bot_changes import last_change, logged_reviews
    from harness.spend.conversations import conversations

    groups = _by_pull_request(reviews)
    stride = ceil(len(reviews) / _UNPACKED_REVIEWS)
    names = {review.name for group in groups[::-stride] for review in group}
    return last_change(logged_reviews(conversations(log, only=names)))


def review_costs(
    before: Sequence[DatedReview], after: Sequence[DatedReview], gaps: Sequence[Gap] = ()
) -> ReviewCosts | None:
    """None unless both sides have a review."""
    if not before or not after:
        return None
    old, new = _sides(before, after, gaps)
    costs = ReviewCosts(old, new, None)
    if costs.saving is None:
        return costs
    return costs._replace(saved=_interval(old, new))


def _sides(
    before: Sequence[DatedReview], after: Sequence[DatedReview], gaps: Sequence[Gap]
) -> tuple[ReviewSample, ReviewSample]:
    """A gap with no time may be on either side."""
    old = _side(before, [gap for gap in gaps if gap.at is None or before[0].start <= gap.at < after[0].start])
    new = _side(after, [gap for gap in gaps if gap.at is None or gap.at >= after[0].start])
    return old, new


def _side(reviews: Sequence[DatedReview], gaps: Sequence[Gap]) -> ReviewSample:
    whole = Subtotal()
    for review in reviews:
        whole.add(review.spend)
    unread = sum(gap.calls or 1 for gap in gaps)
    of_calls = (whole.unresolved + unread) / (whole.calls + unread)
    of_input = whole.unresolved_prompt / max(whole.prompt_with_read, whole.unresolved_prompt, 1)
    mean = round(whole.low / len(reviews), _PLACES)
    return ReviewSample(reviews, len(reviews), mean, whole.unresolved + unread, max(of_calls, of_input))


def _by_pull_request(reviews: Sequence[DatedReview]) -> list[list[DatedReview]]:
    """A review of no pull request stands alone."""
    groups: dict[object, list[DatedReview]] = defaultdict(list)
    for review in reviews:
        groups[review.pull_request or id(review)].append(review)
    return list(groups.values())


def _interval(old: ReviewSample, new: ReviewSample) -> tuple[float, float] | None:
    """The 95% interval of the share saved.

    Costs have a long tail, so the first few reviews after a change mostly look cheaper and more alike than
    they are. The interval is therefore for the ratio of the means, with a relative spread from both sides.
    The rounds of a pull request cost much the same, so together they are one observation, with their weight.
    """
    if not old.mean or not new.mean:
        return None
    shares: list[float] = []  # what a review of each pull request cost, over its side's mean
    squared_weights = 0.0
    for side in (old, new):
        for group in _by_pull_request(side.reviews):
            shares.append(float(sum([review.spend.low for review in group]) / side.mean) / len(group))
            squared_weights += (len(group) / len(side.reviews)) ** 2
    count = len(shares)
    if count < _FEWEST_FOR_A_SPREAD:
        return None
    pooled = mean_interval(shares)
    error_of_one = ((pooled.high or 1) - pooled.mean) * sqrt(count * (count - 1) / (count - 2))
    return _share_saved(old, new, exp(error_of_one * sqrt(squared_weights)))


def _share_saved(old: ReviewSample, new: ReviewSample, error: float) -> tuple[float, float]:
    """`error` is the factor within which the ratio of the means is known."""
    ratio = float(new.mean / old.mean)
    # The few calls of unknown cost may have cost nothing, or as much as the others.
    highest = ratio * error / (1 - new.unknown_share)
    lowest = ratio / error * (1 - old.unknown_share)
    return round(1 - highest, 6), round(1 - lowest, 6)
