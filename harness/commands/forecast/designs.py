"""A history's bill in each design: the winner, the saving against today, and what costs most."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct

from harness.billing.switching import is_worth_a_switch
from harness.bot.modes import MODES, Design, designs_of
from harness.bot.review_plan import review_plan_for
from harness.bot.setup import Setup
from harness.bot.stages import Pipeline
from harness.changes.pace import Pace
from harness.commands.forecast.adviser import Bills, ScenarioAdviser, bills_of
from harness.commands.forecast.levers import other_lifetime_setup
from harness.commands.forecast.other_bots import OtherBot
from harness.commands.forecast.size_rule import SizeRule, best_rule
from harness.commands.forecast.traffic import UNIT
from harness.commands.forecast.window import PlayedTokens, Projection, Window
from harness.core.change import ChangeSize
from harness.core.prompt import size
from harness.levers.saving import Advice, Tried
from harness.simulate.ranking import Ranking, Upset, can_win, find_upset, rank, unsure
from harness.simulate.unfit import why_unfit
from harness.support.progress import Event, Progress
from harness.support.workers import spread, start_cost

_WORTH_WORKERS = 15_000  # agents to simulate


class RouteShare(NamedTuple):
    route: str | None  # None: no route took them
    changes: int
    per_review: Decimal  # the mean first review, as the bot runs today


class Forecast(Struct, frozen=True, kw_only=True):
    source: str
    planned: bool  # the changes come from a traffic plan
    prices: str
    windows: list[Window]  # one for each model, then the same with the other cache lifetime
    models: int
    too_large: list[ChangeSize]
    below_cache_minimum: int
    projections: dict[Design, Projection]  # cheapest first
    today: Projection
    unfit: dict[Design, str]  # why each is never recommended
    ranking: Ranking | None
    upset: Upset | None
    recommended: Projection  # today's, unless a design that changes no answer is cheaper on today's model
    doubt: Upset | None  # values at which another such design beats it
    advice: list[Advice]
    tried: Tried | None
    rule: SizeRule | None
    rule_saves: Decimal | None  # over the window, against the winner
    skipped_cost: Decimal  # what reviewing the excluded files would add to the recommended window
    paths: list[tuple[str, Decimal]]  # the dearest in the recommended design, over the window
    routes: list[RouteShare]
    other_bots: list[OtherBot]
    notes: list[str]

    @property
    def setups(self) -> list[Setup]:
        return [window.setup for window in self.windows]

    @property
    def changes(self) -> list[ChangeSize]:
        return self.windows[0].changes

    @property
    def reviewed(self) -> list[ChangeSize]:
        return self.windows[0].reviewed

    @property
    def pace(self) -> Pace:
        return self.windows[0].pace

    @property
    def changes_per_month(self) -> float | None:
        return self.windows[0].per_month

    def monthly(self, window: Decimal) -> Decimal | None:
        return self.windows[0].a_month(window)


def forecast_of(
    windows: list[Window],
    modes: Sequence[str],
    series: Sequence[str],
    adviser: ScenarioAdviser,
    progress: Progress,
    *,
    source: str,
    planned: bool,
    prices: str,
    other_bots: list[OtherBot],
    notes: list[str],
) -> Forecast:
    """`windows` has one for each model."""
    first, models = windows[0], len(windows)
    windows, designs = _with_other_lifetimes(windows, modes, series)
    played, bills = _play(windows, list(dict.fromkeys([*designs, first.setup.today])), adviser, progress)
    today = played[first.setup.today]
    projections = {
        d: played[d] for d in sorted(designs, key=lambda d: (played[d].expected, played[d].p95[1]))
    }
    unfit = {d: why for d in designs if (why := why_unfit(d, windows[d.setup].setup.whole, today.design))}
    ranking = _rank(windows, projections, unfit)
    choice = _choose(
        windows, models, {d: p for d, p in played.items() if d == today.design or d not in unfit}
    )
    recommended = played[choice.winner]
    rule, saves = _size_rule(windows, projections, ranking) if ranking else (None, None)
    large = set().union(*(window.too_large(modes) for window in windows[:models]))
    return Forecast(
        source=source,
        planned=planned,
        prices=prices,
        windows=windows,
        models=models,
        too_large=[first.reviewed[place] for place in sorted(large)],
        below_cache_minimum=_below_minimum(first),
        projections=projections,
        today=today,
        unfit=unfit,
        ranking=ranking,
        upset=_upset(windows, ranking) if ranking else None,
        recommended=recommended,
        doubt=_upset(windows, choice),
        advice=adviser.advice(bills, today.expected),
        tried=adviser.tried(bills, today.expected),
        rule=rule,
        rule_saves=saves,
        skipped_cost=windows[choice.winner.setup].skipped_cost(recommended),
        paths=first.dearest_paths(recommended),
        routes=_routes(first, today),
        other_bots=other_bots,
        notes=notes,
    )


def _with_other_lifetimes(
    windows: list[Window], modes: Sequence[str], series: Sequence[str]
) -> tuple[list[Window], list[Design]]:
    """A mode that can win and sets any marker is also played with its models' other lifetime."""
    designs = [design for index in range(len(windows)) for design in designs_of(modes, series, index)]
    everything = list(windows)
    for window in windows:
        whole = window.setup.whole
        contending = [mode for mode in modes if not (MODES[mode].floor or MODES[mode].unfit(whole))]
        marking = [mode for mode in contending if review_plan_for(whole, mode).marks]
        if marking and (other := other_lifetime_setup(window.declared)):
            designs += designs_of(marking, series, len(everything))
            everything.append(replace(window, declared=other))
    return everything, designs


def _play(
    windows: list[Window], designs: list[Design], adviser: ScenarioAdviser, progress: Progress
) -> tuple[dict[Design, Projection], list[Bills | None]]:
    """The designs and the levers, in one set of workers."""
    work: list[Callable[[], Any]] = [partial(_project, windows[design.setup], design) for design in designs]
    work += [partial(bills_of, window) for window in adviser.windows]
    agents = sum(len(a.pipeline.roles) for design in designs for a in windows[design.setup].arrivals)
    worth_it = agents > _WORTH_WORKERS * start_cost()
    done = []
    for result in spread(partial(_do, work), range(len(work)), worth_it=worth_it, picklable=True):
        done.append(result)
        progress(Event("step", "Simulating designs and changes", len(done), len(work)))
    projections = {}
    for design, (projection, sampled) in zip(designs, done, strict=False):
        projections[design] = projection
        windows[design.setup].sampled |= sampled
    return projections, done[len(designs) :]


def _do(work: Sequence[Callable[[], Any]], place: int) -> Any:
    """So that a fresh worker is sent the history once, and not with each design."""
    return work[place]()


def _project(window: Window, design: Design) -> tuple[Projection, dict[Hashable, PlayedTokens]]:
    """With what it sampled, since a worker's memory ends with it."""
    known = len(window.sampled)
    return window.project(design), dict(islice(window.sampled.items(), known, None))


def _rank(
    windows: list[Window], projections: dict[Design, Projection], unfit: dict[Design, str]
) -> Ranking | None:
    """Each design competes at its better cache lifetime."""
    contenders: dict[tuple[str, str, str], Projection] = {}
    for design, projection in projections.items():
        model = windows[design.setup].setup.whole.lead.offer.model.name
        contenders.setdefault((design.mode, design.series, model), projection)
    return rank({p.design: (p.expected, p.p95[1]) for p in contenders.values()}, unfit)


def _choose(windows: list[Window], models: int, played: dict[Design, Projection]) -> Ranking:
    """Among the designs that show today's model the whole diff: nobody has measured what the others miss."""
    today, model = windows[0].setup.today, windows[0].setup.whole.lead.offer.model

    def keeps_answers(design: Design) -> bool:
        same_model = design.setup == 0 or (
            design.setup >= models and windows[design.setup].setup.whole.lead.offer.model == model
        )
        return same_model and can_win(design) and MODES[design.mode].loses in (None, MODES[today.mode].loses)

    costs = {design: (p.expected, p.p95[1]) for design, p in played.items() if keeps_answers(design)}
    best = rank(costs)
    now = played[today].expected
    if best is None or not is_worth_a_switch(now - played[best.winner].expected, now):
        return Ranking(today, None, (), today)
    return Ranking(best.winner, today, tuple(dict.fromkeys([today, *best.rivals])), best.winner)


def _upset(windows: list[Window], ranking: Ranking) -> Upset | None:
    designs = ranking.winner, *ranking.rivals
    bands = unsure(role.assume for design in designs for role in windows[design.setup].setup.roles)
    return find_upset(ranking, bands, lambda design, trial: windows[design.setup].sample_cost(design, trial))


def _size_rule(
    windows: list[Window], projections: dict[Design, Projection], ranking: Ranking
) -> tuple[SizeRule | None, Decimal | None]:
    sizes = [change.tokens[0] for change in windows[0].reviewed]
    rule = best_rule(
        sizes, {design: projections[design].costs for design in (ranking.winner, *ranking.rivals)}
    )
    if rule is None:
        return None, None
    saves = projections[ranking.winner].expected
    # Played again, as each cache now sees only its own changes.
    for design, small in ((rule.under, True), (rule.above, False)):
        window = windows[design.setup]
        own = [
            arrival
            for arrival, tokens in zip(window.arrivals, sizes, strict=True)
            if (tokens < rule.tokens) == small
        ]
        saves -= window.cost(design, arrivals=own)
    return (rule, saves) if saves > 0 else (None, None)


def _below_minimum(window: Window) -> int:
    pipeline = window.setup.whole
    lead = next(t for t in review_plan_for(pipeline, "cache").templates if t.role is pipeline.lead)
    most = lead.role.offer.model.cache.minimum - size(lead.opening) - lead.wrapper_tokens
    return sum(change.tokens[0] < most for change in window.reviewed)


def _routes(window: Window, today: Projection) -> list[RouteShare]:
    costs: dict[Pipeline, list[int]] = {pipeline: [] for pipeline in window.setup.pipelines}
    for arrival, cost in zip(window.arrivals, today.costs, strict=True):
        costs[arrival.pipeline].append(cost)
    shares = [
        RouteShare(p.route, len(each), sum(each) // len(each) * UNIT) for p, each in costs.items() if each
    ]
    return shares if window.setup.routes else []
