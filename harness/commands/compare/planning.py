"""The plan that is shown before any money is spent, from a rehearsal of each command."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from statistics import fmean
from typing import NamedTuple

from harness.commands.compare.bots import TODAY, Bots
from harness.commands.compare.plan import ASSUMED_FINDINGS, PlanFacts, RunPlan, chance_text, plan_of
from harness.commands.compare.reader_request import usual_cost
from harness.commands.compare.rehearsal import Rehearsed
from harness.commands.compare.rule import FIRST_JUDGED, Standard
from harness.commands.compare.saved_reviews import under_change_ids
from harness.commands.compare.scored import left_out_text
from harness.commands.compare.words import about, refused_text, stale_text
from harness.core.money import ZERO, dollars
from harness.ledger.comparison import RERUN, ComparisonLedger
from harness.prices.offers import Offer
from harness.quality.posted import EXPORT
from harness.render.words import percent
from harness.support.text import plural

_WORTH_SAYING = 0.15  # more chance to pass
_WIDER_MARGIN = 0.25


class Planning(NamedTuple):
    bots: Bots
    ledger: ComparisonLedger
    rehearsed: Mapping[str, Rehearsed]  # by reviewer
    standard: Standard
    reader: Offer  # the one that was named, or the likely one
    is_reader_fixed: bool
    cap: Decimal | None

    @property
    def reservation(self) -> Decimal:
        """The largest worst case of one call. So much of the cap is never spent."""
        return max(each.reservation for each in self.rehearsed.values())

    @property
    def facts(self) -> PlanFacts:
        bots, changes = self.bots, self.ledger.changes
        findings: float = ASSUMED_FINDINGS
        if bots.given and bots.posted:
            comments = under_change_ids(bots.given.reviewer, changes.values()).reviews.values()
            findings = fmean(len(review.findings) for review in comments)
        facts = PlanFacts(
            planned=len(changes),
            max_loss=self.standard.max_loss,
            findings=findings,
            is_posted=bots.posted is not None,
            is_another_model=bots.reference_kind != "given" and self._asks_for_another_model(),
            cap=None if self.cap is None else self.cap - self.reservation,
        )
        return self._with_costs(facts)

    def _with_costs(self, facts: PlanFacts) -> PlanFacts:
        todays = self.ledger.starts[-1].cost_per_review
        if todays is None:
            return facts
        costs = {each: todays * self._share_of_today(each) + self._reading(each) for each in self.rehearsed}
        variants = sorted(costs.pop(each) for each in self.bots.variants[1:] if each in costs)
        going_on = len(variants) if self.standard.gated else 1
        first = min(FIRST_JUDGED, facts.planned)
        return facts._replace(
            cost_per_change=sum([*costs.values(), *variants[:going_on]], ZERO),
            first_costs=first * sum(variants[going_on:], ZERO),
        )

    def _share_of_today(self, reviewer: str) -> Decimal:
        """By its rehearsed prompts, which show a cheaper model or fewer agents, but not less output."""
        own = self.rehearsed[reviewer].floor
        todays = self.rehearsed[TODAY].floor if TODAY in self.rehearsed else None
        return own / todays if own and todays else Decimal(1)

    def _reading(self, reviewer: str) -> Decimal:
        is_free_text = self.rehearsed[reviewer].run.output.kind == "free_text"
        return (usual_cost(self.reader) or ZERO) if is_free_text else ZERO

    def _asks_for_another_model(self) -> bool:
        """Whether every variant does, since any one that does not has the better chance."""
        models = {each: {asked.model for asked in self.rehearsed[each].asked} for each in self.rehearsed}
        variants = [models[each] for each in self.bots.variants[1:] if each in models]
        return TODAY in models and bool(variants) and all(own - models[TODAY] for own in variants)

    def lines(self, plan: RunPlan) -> list[str]:
        """The price and the odds."""
        facts = plan.facts
        if plan.cost is None or plan.most_cost is None:
            price = (
                "To see what the run should cost, add --cost-per-review USD, which `harness advise` prints."
            )
        else:
            price = (
                f"The run should cost about {about(plan.cost)} (estimated), for about"
                f" {plural(plan.changes, 'change')}."
            )
            if plan.most_changes > plan.changes:
                price += f" If it needs all {plan.most_changes:,}, that is {about(plan.most_cost)}."
        source = "as in the posted comments" if facts.is_posted else "an assumed figure"
        lines = [price, f"{chance_text(plan)} That is at {facts.findings:.2g} findings a change, {source}."]
        if facts.is_another_model:
            lines.append(
                "Another model finds different defects, which count as misses here, so its chance is at"
                " most 30%. Known defects, given with --reference, are a fairer test."
            )
        return [*lines, *self._better_ways(plan)]

    def _better_ways(self, plan: RunPlan) -> Iterator[str]:
        facts, todays = plan.facts, self.ledger.starts[-1].cost_per_review
        if self.bots.reference == RERUN:
            price = ""
            if todays is not None and facts.cost_per_change:
                price = f", which saves about {percent(todays / facts.cost_per_change)} on each change"
            yield (
                "A cheaper way: if the bot posts inline comments on GitHub, they can take the place of its"
                f" second run{price}. Save them with `{EXPORT} > comments.json`, and add --reference"
                " comments.json."
            )
        whole = plan_of(facts._replace(cap=None))
        if whole.most_cost and whole.chance >= plan.chance + _WORTH_SAYING:
            cap = about(whole.most_cost + self.reservation + 1)
            yield f"A cap of {cap} would raise the chance to {percent(round(whole.chance, 2))}."
        wider = plan_of(facts._replace(max_loss=_WIDER_MARGIN))
        if wider.chance >= plan.chance + _WORTH_SAYING:
            yield (
                f"If you can accept a loss of up to {percent(_WIDER_MARGIN)}, --max-loss {_WIDER_MARGIN}"
                f" would raise the chance to {percent(round(wider.chance, 2))}."
            )

    @property
    def reader_line(self) -> str:
        cost = usual_cost(self.reader)
        price = (
            f" That costs about {dollars(cost)} a review (estimated), within the same cap." if cost else ""
        )
        which = self.reader.wire_name
        if not self.is_reader_fixed:
            which = f"the model on which today's bot spends most, probably {which} (--reader names another)"
        return f"A review in free text is sent to be read by {which}.{price}"

    @property
    def warnings(self) -> list[str]:
        """What makes the bot under test unlike the one in CI."""
        start = self.ledger.starts[-1]
        failures = [each.warning for name, each in self.rehearsed.items() if each.warning and name != RERUN]
        unlike = filter(None, [refused_text(start.refused), stale_text(start.stale_files)])
        return [*left_out_text(start.skipped), *unlike, *failures]
