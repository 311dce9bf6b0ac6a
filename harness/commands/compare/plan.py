"""What a run is likely to cost, and how likely it is to pass a variant that is as good as today's.

The formulas are fits to the simulation that `python -m benchmarks verdicts` runs.
"""

from decimal import Decimal
from math import ceil, sqrt
from typing import NamedTuple

from msgspec import Struct

from harness.commands.compare.bounds import LEAST_LOSS
from harness.commands.compare.rule import MOST_FINDINGS_COUNTED, SCREEN_CHANGES
from harness.core.assumptions import DEFAULT_MAX_LOSS
from harness.core.money import ZERO, decimal
from harness.render.words import percent
from harness.support.text import plural

ASSUMED_FINDINGS = 3  # for a change, before any review has shown it

# With this many of today's findings, an equal variant passes half of the time.
_EVEN_ODDS = 170
_EVEN_ODDS_IF_POSTED = 200
_BEST_CHANCE = 0.9
_BEST_CHANCE_OF_ANOTHER_MODEL = 0.3  # it finds other things, which today's own runs cannot vouch for
_FINDINGS_TO_DECIDE = 300


class PlanFacts(NamedTuple):
    planned: int  # changes
    max_loss: float
    findings: float = ASSUMED_FINDINGS
    is_posted: bool = False
    is_another_model: bool = False  # and the reference is today's bot again
    cost_per_change: Decimal | None = None  # of the reviews that go on: today's, and the cheapest variant's
    first_costs: Decimal = ZERO  # of the other variants' first changes
    cap: Decimal | None = None  # without the part that is only ever reserved


class RunPlan(Struct, frozen=True, kw_only=True):
    changes: int  # expected
    cost: Decimal | None  # expected; None: what a review costs is not known
    chance: float
    most_changes: int  # within the cap
    most_cost: Decimal | None
    facts: PlanFacts


def plan_of(facts: PlanFacts) -> RunPlan:
    most, each = facts.planned, facts.cost_per_change
    if each and facts.cap is not None:
        most = min(most, max(int((facts.cap - facts.first_costs) / each), 0))
    evidence = _findings_worth(facts.findings, facts.max_loss) * most
    evidence /= _EVEN_ODDS_IF_POSTED if facts.is_posted else _EVEN_ODDS
    best = _BEST_CHANCE_OF_ANOTHER_MODEL if facts.is_another_model else _BEST_CHANCE
    expected = most / sqrt(1 + evidence**2 / 4)
    return RunPlan(
        changes=round(expected),
        cost=None if each is None else round(facts.first_costs + each * decimal(expected), 4),
        chance=min(best, evidence**2 / (1 + evidence**2)),
        most_changes=most,
        most_cost=None if each is None else facts.first_costs + each * most,
        facts=facts,
    )


def changes_needed(changes: int, findings: float, max_loss: float) -> int | None:
    """In all, for a run that has ended undecided. None for a bot that finds nothing."""
    if not findings:
        return None
    needed = max(2 * changes, _FINDINGS_TO_DECIDE / _findings_worth(findings, max_loss))
    return 10 * ceil(round(needed, 6) / 10)


def chance_text(plan: RunPlan) -> str:
    changes = plural(plan.most_changes, "change")
    within = f"the {changes} that the cap allows" if plan.most_changes < plan.facts.planned else changes
    said = (
        f"On {within}, a variant that is as good as today's has about a {percent(round(plan.chance, 2))}"
        " chance to pass."
    )
    if plan.most_changes < SCREEN_CHANGES:
        said += (
            " So few changes are only a screen: a first look at the saving and the misses, which seldom"
            " passes."
        )
    return said


def _findings_worth(findings: float, max_loss: float) -> float:
    """What one change counts for. Half the margin needs four times the findings."""
    return min(findings, MOST_FINDINGS_COUNTED) * (max(max_loss, LEAST_LOSS) / DEFAULT_MAX_LOSS) ** 2
