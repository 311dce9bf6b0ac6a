"""How each variant stands: its verdict, its cost, and whether it is the one to switch to."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.commands.compare.costs import VariantCost, variant_cost
from harness.commands.compare.excess import Excess, excess_of
from harness.commands.compare.reviewers import Reviewer
from harness.commands.compare.rule import SAVED_ERROR, Judgement, LookAt, Standard, end_error, judge
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.tally import ChangeTally
from harness.ledger.comparison import LastLook

LEFT_OUT_SHARE = 0.1  # with more of the changes left out, nothing is recommended
# If none of so many findings by today's bot matches the reference, more changes will not help.
_UNMATCHED_FINDINGS = 30


class VariantStanding(NamedTuple):
    reviewer: Reviewer
    tallies: Sequence[ChangeTally]
    look: LookAt
    judgement: Judgement
    cost: VariantCost
    excess: Excess | None

    @property
    def can_be_recommended(self) -> bool:
        return self.judgement.verdict == "keeps" and self.cost.surely_saves and not self.excess

    @property
    def has_nothing_to_keep(self) -> bool:
        if self.judgement.kept is not None:
            return False
        return sum(each.todays_findings for each in self.tallies) >= _UNMATCHED_FINDINGS


def standings(so_far: ReviewsSoFar, standard: Standard) -> list[VariantStanding]:
    """In the order of the variants."""
    found = []
    for variant, tallies in zip(so_far.variants, so_far.tallies, strict=True):
        look = LookAt(
            variants=len(so_far.variants),
            end_error=_end_error(so_far, variant, len(tallies)),
            can_differ=so_far.reference.kind != "given",
            spoilt=so_far.spoilt_tallies(variant),
        )
        cost = variant_cost(variant, so_far.today, [each.change for each in tallies])
        excess = excess_of(variant, so_far.today, tallies)
        found.append(VariantStanding(variant, tallies, look, judge(tallies, standard, look), cost, excess))
    return found


def cheapest_first(variants: Sequence[VariantStanding]) -> list[VariantStanding]:
    """By the share saved, since they have not all reviewed the same changes."""
    return sorted(variants, key=lambda each: -(each.cost.saving_share or 0))


def too_many_left_out(so_far: ReviewsSoFar) -> bool:
    return len(so_far.left_out) > LEFT_OUT_SHARE * (len(so_far.left_out) + len(so_far.ready))


def last_looks(so_far: ReviewsSoFar, standard: Standard, *, capped: bool) -> dict[str, LastLook]:
    """For the ledger, as a run ends: by variant, where its changes or the cap have run out."""
    looks = {}
    for variant in standings(so_far, standard):
        earlier, changes = so_far.looks.get(variant.reviewer.id, ()), variant.judgement.changes
        is_cut_off = capped and not variant.judgement.falls_short
        is_new = changes > 1 and all(look.changes != changes for look in earlier)
        if is_new and (is_cut_off or changes == len(so_far.remaining)):
            looks[variant.reviewer.id] = LastLook(changes=changes, error=end_error(earlier, changes))
    return looks


def _end_error(so_far: ReviewsSoFar, variant: Reviewer, changes: int) -> float | None:
    """None unless the changes or the cap have run out for it."""
    if not so_far.commands:
        return SAVED_ERROR
    earlier = so_far.looks.get(variant.id, ())
    if same := [look for look in earlier if look.changes == changes]:
        return same[0].error
    return end_error(earlier, changes) if changes == len(so_far.remaining) else None
