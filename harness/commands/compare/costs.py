"""What a variant's review costs, and what it saves."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from harness.billing.switching import is_worth_a_switch
from harness.commands.compare.bounds import surely_positive
from harness.commands.compare.reviewers import Reviewer
from harness.commands.compare.saved_reviews import NO_FINDING
from harness.core.money import ZERO

# One reply that a provider cut short must not take the cost away from a long run.
_UNKNOWN_SHARE = 0.1


class VariantCost(NamedTuple):
    per_review: Decimal | None = None
    saving: Decimal | None = None  # dollars a review, on the same changes
    saving_share: Decimal | None = None
    is_worth_it: bool = False  # by its mean
    surely_saves: bool = False
    rests_on_a_guess: bool = False  # it saves only what today's failed calls may have cost
    uncosted: int = 0  # changes that these leave out


def variant_cost(variant: Reviewer, today: Reviewer, changes: Sequence[str]) -> VariantCost:
    own, todays = _known_costs(variant, changes), _known_costs(today, changes)
    if not own:
        return VariantCost()
    both = [change for change in own if change in todays]
    if not both:
        return VariantCost(_mean(list(own.values())), uncosted=len(changes) - len(own))
    savings = [todays[change] - own[change] for change in both]
    saved, before = sum(savings, ZERO), sum((todays[change] for change in both), ZERO)
    # What today's failed calls are only guessed to have cost never counts for a switch.
    least_savings = [todays[change] - today.reviews[change].guessed - own[change] for change in both]
    is_worth_it = is_worth_a_switch(sum(least_savings, ZERO), before)
    return VariantCost(
        per_review=_mean([own[change] for change in both]),
        saving=_mean(savings),
        saving_share=saved / before if before else None,
        is_worth_it=is_worth_it,
        surely_saves=is_worth_it and surely_positive(list(map(float, least_savings))),
        rests_on_a_guess=is_worth_a_switch(saved, before) and not is_worth_it,
        uncosted=len(changes) - len(both),
    )


def _known_costs(reviewer: Reviewer, changes: Sequence[str]) -> dict[str, Decimal]:
    """None of them, if too many are unknown. A case that a file has no row for is not counted as that."""
    costs = {
        change: review.cost for change in changes if (review := reviewer.reviews[change]) is not NO_FINDING
    }
    known = {change: cost for change, cost in costs.items() if cost is not None}
    allowed = _UNKNOWN_SHARE * len(costs) if reviewer.runs else 0
    return known if len(costs) - len(known) <= allowed else {}


def _mean(amounts: Sequence[Decimal]) -> Decimal:
    return round(sum(amounts, ZERO) / len(amounts), 12)
