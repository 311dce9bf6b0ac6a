"""One review played call by call, as a run predicts it before anything is sent."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from harness.billing.expected import Load
from harness.bot.conduct import Answer, Waves, assumed_answer, conduct, rehearse
from harness.bot.context_window import require_fit
from harness.bot.modes import Design
from harness.bot.review_plan import Request, ReviewPlan, review_plan_for
from harness.bot.series import SERIES
from harness.bot.stages import Pipeline
from harness.core import limits
from harness.core.assumptions import Trial
from harness.core.change import Change
from harness.core.errors import HarnessError
from harness.simulate.review import Simulator, loads_of, wall_seconds
from harness.simulate.turns import PlayedTurns
from harness.simulate.unfit import why_unfit


class Rehearsal(NamedTuple):
    design: Design
    change: int  # its place among the run's changes
    review_plan: ReviewPlan
    played: list[PlayedTurns]
    largest: list[Request]  # its requests if every answer reaches its cap
    waves: Callable[[], Waves]  # starts the review afresh
    unfit: str | None = None

    @property
    def tasks(self) -> tuple[str, ...]:
        """The agents that it is sure to have."""
        open_stages = {stage.name for stage, _ in self.review_plan.stages if stage.each_finding}
        roles = ((request.agent, request.template.role) for request in self.largest)
        return tuple(
            agent for agent, role in roles if role.stage not in open_stages and role.writes != "probe"
        )


def _rehearsal(design: Design, pipeline: Pipeline, change: Change, place: int, today: Design) -> Rehearsal:
    review_plan, series = review_plan_for(pipeline, design.mode), SERIES[design.series]
    return Rehearsal(
        design,
        place,
        review_plan,
        Simulator(series, quick=False).review(review_plan, change),
        rehearse(review_plan, change, lambda request: Answer(request.template.role.output_cap)),
        partial(conduct, review_plan, series, change),
        why_unfit(design, pipeline, today),
    )


def rehearsals_of(
    designs: Sequence[Design],
    pipeline: Pipeline,
    change: Change,
    name: str,
    *,
    today: Design,
    repeat: int = 1,
    place: int = 0,
) -> list[Rehearsal]:
    """Refuses a change that does not fit, and a run of too many calls."""
    calls = 0
    for design in designs:
        review_plan = review_plan_for(pipeline, design.mode)
        require_fit(review_plan, change, name, design.mode)
        calls += sum(
            request.template.point.turns for request in rehearse(review_plan, change, assumed_answer)
        )
        if calls * repeat > limits.CALLS:
            raise HarnessError(
                f"The run is over the limit of {limits.CALLS:,} calls. Use fewer repeats, agents or turns."
            )
    return [_rehearsal(design, pipeline, change, place, today) for design in designs]


def play_once(pipeline: Pipeline, change: Change, design: Design, trial: Trial) -> tuple[list[Load], float]:
    """One review's tokens and seconds, from an empty cache."""
    played = Simulator(SERIES[design.series]).review(review_plan_for(pipeline, design.mode, trial), change)
    return loads_of(played), round(wall_seconds(played), 3)
