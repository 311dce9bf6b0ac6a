"""Whether a change fits the models that are to read it."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

from harness.billing.expected import LOCAL_UNPRICED
from harness.bot.conduct import assumed_answer, rehearse
from harness.bot.review_plan import ReviewPlan, review_plan_for
from harness.bot.setup import Setup
from harness.bot.stages import DIFF
from harness.core.change import Change
from harness.core.errors import HarnessError
from harness.core.prompt import size

_UNLIMITED = 10**12


def require_fit(review_plan: ReviewPlan, change: Change, name: str, mode: str) -> None:
    for request in rehearse(review_plan, change, assumed_answer):
        if (spare := request.spare_tokens or 0) < 0:
            role = request.template.role
            turns = " and its turns" if request.template.point.turns > 1 else ""
            raise HarnessError(
                f"{name}: in {mode} mode a prompt of about {size(request.prompt):,} tokens{turns}, with"
                f" {role.output_cap:,} for the answer, is {-spare:,} too long for the context of"
                f" {role.offer.model.name}. Review a smaller change, set `chunk_tokens` in a scenario, or"
                " choose a model with a larger context."
            )


def require_context_space(setup: Setup, modes: Sequence[str]) -> None:
    """Before any change is read: that each model has a price, and room for a diff."""
    for pipeline, mode in product(setup.pipelines, modes):
        if pipeline.lead.offer.model.rates is None:
            raise HarnessError(LOCAL_UNPRICED)
        empty = Change("empty", (1,) * len(pipeline.counters))
        require_fit(review_plan_for(pipeline, mode), empty, "Even with an empty diff", mode)


def cut_to_fit(review_plan: ReviewPlan, change: Change) -> Change:
    """The change itself if it fits, and otherwise as much of it as does."""
    whole, chunked = _largest(review_plan, len(change.tokens))
    if not change.chunks:
        return _clipped(change, whole, chunked, ())
    chunks = tuple(_clipped(chunk, chunked, chunked, ()) for chunk in change.chunks)
    return _clipped(change, whole, whole, chunks)


def _clipped(
    change: Change, most: tuple[int, ...], also: tuple[int, ...], chunks: tuple[Change, ...]
) -> Change:
    tokens = tuple(map(min, change.tokens, most, also))
    return (
        change
        if (tokens, chunks) == (change.tokens, change.chunks)
        else Change(change.id, tokens, "", chunks)
    )


@lru_cache(512)
def _largest(review_plan: ReviewPlan, counters: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """By counter, the most diff tokens that fit the stages that read all of it, and those that read
    pieces."""
    most = {False: [_UNLIMITED] * counters, True: [_UNLIMITED] * counters}
    stages = {stage.name: stage for stage, _ in review_plan.stages}
    for request in rehearse(review_plan, Change("empty", (0,) * counters), assumed_answer):
        role = request.template.role
        if DIFF in (stage := stages[role.stage]).reads and request.spare_tokens is not None:
            most[stage.chunked][role.column] = min(
                most[stage.chunked][role.column], max(request.spare_tokens, 0)
            )
    return tuple(most[False]), tuple(most[True])
