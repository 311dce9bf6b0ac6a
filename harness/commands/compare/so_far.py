"""The reviews of a comparison so far: all that its verdicts and its next step depend on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from harness.commands.compare.matches import FIRST_VARIANT, LatestMatcher, Matcher
from harness.commands.compare.reviewers import Reference, Reviewer
from harness.commands.compare.tally import ChangeTally, Matched, tally
from harness.ledger.comparison import LastLook

OUTAGE = "the provider's errors spoilt a review twice"
NO_ROW = "a file has no row for it"

_LARGE_SHARE = 0.25
# These show a run's common words. With more, each new review would match all the others again.
_SAMPLED_CHANGES = 100


@dataclass(frozen=True, kw_only=True)
class ReviewsSoFar:
    sizes: Mapping[str, float]  # of all the planned changes, in the order of their reviews
    today: Reviewer
    reference: Reference
    variants: Sequence[Reviewer]
    # The rest is for a run of commands.
    # The changes that were given up, with the spoilt reviews of each reviewer.
    outages: Mapping[str, Mapping[str, Sequence[int]]] = field(default_factory=dict)
    looks: Mapping[str, Sequence[LastLook]] = field(default_factory=dict)  # by variant
    last_before_resume: int = 0  # the number of a review
    unreadable_in_rehearsal: frozenset[str] = frozenset()  # reviewers
    latest_matcher: LatestMatcher = field(default_factory=LatestMatcher)

    @cached_property
    def commands(self) -> list[Reviewer]:
        """In the order in which they review a change."""
        return [each for each in self._everyone if each.runs]

    @cached_property
    def has_guessed_findings(self) -> bool:
        return any(review.read_by_guess for each in self.commands for review in each.reviews.values())

    @cached_property
    def left_out(self) -> dict[str, str]:
        """With why. Where today's bot or the reference failed, any variant would look better than it is."""
        reasons = {change: self._why_left_out(change) for change in self.sizes}
        return {change: why for change, why in reasons.items() if why}

    @cached_property
    def remaining(self) -> list[str]:
        return [change for change in self.sizes if change not in self.left_out]

    @cached_property
    def ready(self) -> list[str]:
        """The changes on which a variant can be scored."""
        today, wanted = self.today.reviews, self.reference.reviewer.reviews
        return [change for change in self.remaining if change in today and change in wanted]

    @cached_property
    def matcher(self) -> Matcher:
        sample = self.ready[:_SAMPLED_CHANGES] if self.commands else self.ready
        return self.latest_matcher.of(self._everyone, self.reference, sample)

    @cached_property
    def matched(self) -> list[dict[str, list[Matched]]]:
        """For each variant, by change."""
        return [
            {each.change: self.matcher.ways(self._everyone, number, each.change) for each in tallies}
            for number, tallies in enumerate(self.tallies, FIRST_VARIANT)
        ]

    @cached_property
    def tallies(self) -> list[list[ChangeTally]]:
        """For each variant."""
        large, everyone = largest_quarter(self.sizes), self._everyone
        tallies: list[list[ChangeTally]] = [[] for _ in self.variants]
        for change in self.ready:  # a change at a time, while its findings' words are at hand
            for number, own in enumerate(tallies, FIRST_VARIANT):
                if change in everyone[number].reviews:
                    own.append(self.matcher.tally(everyone, number, change, large=change in large))
        return tallies

    def spoilt_tallies(self, variant: Reviewer) -> list[ChangeTally]:
        """Of the changes that were left out for its own calls' errors, as if it had found nothing there."""
        shared, tallies = (self.today, self.reference.reviewer), []
        for change, spoilt in self.outages.items():
            reviews = [each.reviews.get(change) for each in shared]
            if variant.id in spoilt and all(review and not review.failed for review in reviews):
                ways = self.matcher.ways_of(self._everyone, change, [])
                tallies.append(tally(change, ways, large=change in largest_quarter(self.sizes)))
        return tallies

    @cached_property
    def _everyone(self) -> list[Reviewer]:
        return [self.today, self.reference.reviewer, *self.variants]

    def _why_left_out(self, change: str) -> str | None:
        if change in self.outages:
            return OUTAGE
        second = "today's" if self.reference.kind == "rerun" else "the reference's"
        for whose, reviewer in (("today's", self.today), (second, self.reference.reviewer)):
            if (review := reviewer.reviews.get(change)) and review.failed:
                return f"{whose} review {'was not read' if review.ending == 'unread' else 'failed'}"
        files = (each for each in (self.today, *self.variants) if not each.runs)
        return NO_ROW if any(change not in each.reviews for each in files) else None


def largest_quarter(sizes: Mapping[str, float]) -> set[str]:
    """A change that is no larger than one outside it is not in it."""
    ordered = sorted(sizes.values(), reverse=True)
    largest_outside = ordered[int(len(ordered) * _LARGE_SHARE)] if ordered else 0
    return {change for change, size in sizes.items() if size > largest_outside}
