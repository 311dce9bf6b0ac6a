"""One review's cost as one or two variables move, and the values at which the cheaper design changes."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from itertools import combinations, cycle, islice, pairwise, product

from msgspec import Struct, structs

from harness.billing.expected import expected
from harness.bot.context_window import cut_to_fit
from harness.bot.modes import MODES, Design
from harness.bot.review_plan import review_plan_for
from harness.bot.setup import Setup
from harness.bot.stages import Pipeline
from harness.commands.sweep.axes import VARIABLES, Axis
from harness.core.assumptions import Trial
from harness.core.change import Change
from harness.core.diff import FileChange
from harness.core.errors import HarnessError
from harness.scenario.change import ReviewedChange
from harness.simulate.first_prompt import fit_diff_in_first_prompts
from harness.simulate.ranking import rank
from harness.simulate.rehearsal import play_once
from harness.simulate.unfit import why_unfit
from harness.support.progress import Event, Progress

_PRECISION = 1e-7
# The variables that shape the review itself. The others are assumptions, of these names unless they have
# their own.
_SHAPES = ("diff_tokens", "reviewers")
_ASSUMPTIONS = {"output_tokens": "review_output_tokens"}


class Sample(Struct, frozen=True):
    values: dict[str, float]
    costs: dict[Design, Decimal]  # empty where the diff does not fit the model
    winner: Design | None
    today: Decimal | None


class BreakEven(Struct, frozen=True):
    """From `value` of `variable` upwards, `above` is cheaper; under it, `below` is no dearer."""

    variable: str
    value: float
    below: Design
    above: Design
    given: dict[str, float]  # the other variable


class Sweep(Struct, frozen=True):
    prices: str
    setup: Setup
    pipeline: Pipeline
    fixed: dict[str, float]
    axes: list[Axis]
    designs: list[Design]
    points: list[Sample]  # none if every file of the change is left out
    break_evens: list[BreakEven]
    notes: list[str]
    left_out: tuple[FileChange, ...]


class Sweeper:
    def __init__(
        self,
        setup: Setup,
        subject: ReviewedChange,
        designs: list[Design],
        axes: list[Axis],
        held: dict[str, float],
    ) -> None:
        self._setup, self._subject, self._designs, self._axes, self._held = (
            setup,
            subject,
            designs,
            axes,
            held,
        )
        named = {*held, *(axis.name for axis in axes)}
        self._resized = "diff_tokens" in named
        # A diff of another size has no known lines or paths to route it by.
        unrouted = fit_diff_in_first_prompts(setup, subject.sized.tokens)[0].pipeline(None)
        self.pipeline = unrouted if self._resized else subject.pipeline
        if "reviewers" in named and self.pipeline.panel is None:
            raise HarnessError("--vary reviewers: no stage of this scenario has roles. Vary something else.")
        self._shaped = cache(self._shape)
        self._bills = cache(self._play)

    @property
    def fixed(self) -> dict[str, float]:
        panel, varied = self.pipeline.panel, {axis.name for axis in self._axes}
        usual = {"diff_tokens": self._subject.tokens, **({"reviewers": len(panel.roles)} if panel else {})}
        values = {**usual, "hit_rate": self.pipeline.lead.assume.hit_rate.mid, **self._held}
        return {name: value for name, value in values.items() if name not in varied}

    @property
    def notes(self) -> list[str]:
        if self._resized and any(route.conditional for route in self._setup.routes):
            return [
                "A diff of a given size has no known lines or paths, so no route applies: everything runs."
            ]
        return self._subject.notes

    def points(self, progress: Progress) -> list[Sample]:
        grid, points = list(product(*(axis.values for axis in self._axes))), []
        for values in grid:
            named, bills = self._named(values), self._bills(values)
            costs = {design: bills[design] for design in self._designs} if bills else {}
            ranking = rank(costs, [design for design in costs if self._is_unfit(design, named)])
            today = bills.get(self._setup.today)
            dollars = {design: cost for design, (cost, _) in costs.items()}
            points.append(
                Sample(named, dollars, ranking.winner if ranking else None, today[0] if today else None)
            )
            progress(Event("step", "Simulating points", len(points), len(grid)))
        return points

    def break_evens(self) -> Iterator[BreakEven]:
        """Along the first variable, for each value of the second."""
        designs, today = [d for d in self._designs if not MODES[d.mode].floor], self._setup.today
        if today.mode not in {design.mode for design in designs}:
            designs.insert(0, today)
        pairs = combinations(designs, 2)
        for others, pair in product(product(*(axis.values for axis in self._axes[1:])), pairs):
            yield from self._crossings(others, *pair)

    def _crossings(self, others: tuple[float, ...], one: Design, other: Design) -> Iterator[BreakEven]:
        def lead(value: float) -> int | None:
            """1 where `other` is cheaper, -1 where `one` is, 0 at a tie."""
            bills = self._bills((value, *others))
            return int(bills[one][0].compare(bills[other][0])) if one in bills else None

        axis = self._axes[0]
        whole = VARIABLES[axis.name].whole
        for low, high in pairwise(value for value in axis.values if lead(value)):
            if lead(low) != (side := lead(high)):
                while high - low > (1 if whole else _PRECISION):
                    half = (low + high) // 2 if whole else (low + high) / 2
                    low, high = (low, half) if lead(half) == side else (half, high)
                below, above = (one, other) if side == 1 else (other, one)
                second = {axis.name: value for axis, value in zip(self._axes[1:], others, strict=True)}
                yield BreakEven(axis.name, round(high, 6), below, above, second)

    def _named(self, values: tuple[float, ...]) -> dict[str, float]:
        return {axis.name: value for axis, value in zip(self._axes, values, strict=True)}

    def _is_unfit(self, design: Design, named: dict[str, float]) -> bool:
        turns = (self._held | named).get("turns")
        pipeline = self.pipeline if turns is None else self._shaped(None, 0, turns)
        return bool(why_unfit(design, pipeline, self._setup.today))

    def _play(self, values: tuple[float, ...]) -> dict[Design, tuple[Decimal, float]]:
        """Dollars and seconds, with today's if it fits. Empty where the diff does not fit a design."""
        at = self._held | self._named(values)
        trial: Trial = {
            _ASSUMPTIONS.get(name, name): value for name, value in at.items() if name not in _SHAPES
        }
        pipeline = self._shaped(
            at.get("reviewers"), int(max(at.get("digest_tokens", 0), at.get("output_tokens", 0))), None
        )
        change = self._change(at["diff_tokens"]) if self._resized else self._subject.change
        bills = {}
        for design in dict.fromkeys([*self._designs, self._setup.today]):
            if cut_to_fit(review_plan_for(pipeline, design.mode, trial), change) is change:
                loads, seconds = play_once(pipeline, change, design, trial)
                bills[design] = expected(loads, trial.get("hit_rate", "mid")), seconds
            elif design in self._designs:
                return {}
        return bills

    def _change(self, tokens: float) -> Change:
        sized, factor = self._subject.sized, tokens / self._subject.tokens
        resized = structs.replace(
            sized, tokens=tuple(round(count * factor) for count in sized.tokens), files=None
        )
        return self._setup.change(resized, "diff")

    def _shape(self, reviewers: float | None, least_cap: int, turns: float | None) -> Pipeline:
        """More reviewers than there are roles repeat them, and the cap makes room for the output."""
        pipeline = self.pipeline.with_roles(
            lambda role: structs.replace(role, max_output_tokens=max(role.max_output_tokens, least_cap))
        )
        if turns is not None:
            pipeline = pipeline.with_roles(lambda role: role.assuming(turns=turns))
        if reviewers is None or (panel := pipeline.panel) is None:
            return pipeline
        roles = (
            role if number <= len(panel.roles) else structs.replace(role, name=f"{role.name}-{number}")
            for number, role in enumerate(islice(cycle(panel.roles), int(reviewers)), 1)
        )
        return pipeline.with_stage(panel, structs.replace(panel, roles=tuple(roles)))
