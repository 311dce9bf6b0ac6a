"""One design played over many changes, with one cache."""

from array import array
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from harness.billing.expected import Load, expected
from harness.bot.context_window import cut_to_fit
from harness.bot.modes import Design
from harness.bot.review_plan import ReviewPlan, review_plan_for
from harness.bot.series import SERIES
from harness.bot.stages import Pipeline
from harness.core.assumptions import Trial
from harness.core.change import Change
from harness.core.prompt import size
from harness.simulate.compaction import Compacting
from harness.simulate.review import Loads, Simulator, add_loads, loads_of, wall_seconds
from harness.simulate.turns import PlayedTurns

UNIT = Decimal("1e-12")  # dollars in one step of `Trace.costs`
_APART = 10**7  # seconds between changes that have no time, so that none warms another


class Arrival(Struct, frozen=True, gc=False):
    time: float | None
    pipeline: Pipeline
    change: Change


class Trace(NamedTuple):
    loads: list[Load]  # of all the reviews
    costs: "array[int]"  # the expected cost of each change's review, in UNITs, if asked for
    seconds: "array[float]"


def trace(
    design: Design,
    trial: Trial,
    arrivals: Sequence[Arrival],
    *,
    each: bool = False,
) -> Trace:
    """`arrivals` are in time order. One too large for a model is played at the largest size that fits."""
    series = SERIES[design.series]
    review_plans = {
        pipeline: review_plan_for(pipeline, design.mode, trial) for pipeline in {a.pipeline for a in arrivals}
    }
    compacts = any(t.role.compact_at for plan in review_plans.values() for t in plan.templates)
    simulator = Compacting(series) if compacts else Simulator(series)
    alone = not any(map(_can_warm_another, review_plans.values()))  # then equal sizes cost the same
    loads: Loads = {}
    zeros = bytes(8 * len(arrivals) if each else 0)
    costs, seconds = array("q", zeros), array("d", zeros)
    began = (arrivals[0].time or 0) if arrivals else 0
    groups = _alike(arrivals) if alone else [[place] for place in range(len(arrivals))]
    for places in groups:
        arrival = arrivals[places[0]]
        review_plan = review_plans[arrival.pipeline]
        start = places[0] * _APART if alone or arrival.time is None else arrival.time - began
        played = simulator.review(review_plan, cut_to_fit(review_plan, arrival.change), start)
        add_loads(loads, played, len(places))
        if each:
            cost, took = _units(played), wall_seconds(played)
            for place in places:
                costs[place], seconds[place] = cost, took
    return Trace(list(loads.values()), costs, seconds)


def _units(played: list[PlayedTurns]) -> int:
    return round(expected(loads_of(played)) / UNIT)


def _can_warm_another(review_plan: ReviewPlan) -> bool:
    """Whether anything before the diff is long enough to cache."""
    return any(size(t.opening) >= t.role.offer.model.cache.minimum for t in review_plan.templates)


def _alike(arrivals: Sequence[Arrival]) -> list[list[int]]:
    """The places of the arrivals, by their pipeline and size."""
    groups: dict[object, list[int]] = {}
    for place, arrival in enumerate(arrivals):
        change = arrival.change
        groups.setdefault(place if change.chunks else (arrival.pipeline, change.tokens), []).append(place)
    return list(groups.values())
