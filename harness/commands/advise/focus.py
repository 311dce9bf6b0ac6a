"""Which of the advice matters most."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from harness.billing.switching import is_worth_a_switch
from harness.levers.saving import Advice, LeverPlan, largest_first

ENOUGH_CALLS = 20  # for what a log shows, or does not, to mean much
_LITTLE = Decimal("0.1")  # of the bill


class Focus(NamedTuple):
    options: list[Advice]  # outside the plan and sure to save something, the largest first
    unproven: list[Advice]  # the log cannot promise these, though they may be worth a good deal
    re_reviews: list[Advice]  # these skip whole reviews, and stand beside the way to the target
    lead: Advice | None  # the largest option, where the plan saves little

    @property
    def to_test(self) -> list[Advice]:
        """The largest option that changes answers, with any other value of the same lever."""
        changing = [one for one in self.options if not one.lever.keeps_answers]
        largest = max(changing, key=lambda one: one.saving.amount, default=None)
        return [one for one in changing if largest and one.lever.name == largest.lever.name]


def focus_of(advice: Sequence[Advice], plan: LeverPlan, bill: Decimal, calls: int) -> Focus:
    """`advice` is for the whole bot, as ranked."""
    planned = {lever.name for lever in plan.levers}
    unproven = [
        one
        for one in advice
        if one.lever.kind.hope and one.lever.name not in planned and is_worth_a_switch(one.saving.high, bill)
    ]
    unplanned = [one for one in advice if not (one.lever.kind.planned or one.lever.kind.skips_reviews)]
    options = largest_first([one for one in unplanned if is_worth_a_switch(one.saving.low, bill)])
    skipping = [one for one in advice if one.lever.kind.skips_reviews]
    re_reviews = [one for one in skipping if is_worth_a_switch(one.saving.amount, bill)]
    # A day's wait is no way to run most bots, so a batch is listed and never leads.
    lead = max(
        (one for one in options if one.lever.value != "batch"),
        key=lambda one: one.saving.amount,
        default=None,
    )
    leads = lead is not None and plan.saving.amount < min(_LITTLE * bill, lead.saving.amount)
    return Focus(options, unproven, re_reviews, lead if leads and calls >= ENOUGH_CALLS else None)
