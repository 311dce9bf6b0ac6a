"""Whether a change fits the models that are to read it."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

from harness.billing.expected import LOCAL_UNPRICED
from harness.bot.conduct import assumed_answer, rehearse
from harness.bot.review_plan import Script, script_for
from harness.bot.setup import Setup
from harness.bot.stages import DIFF
from harness.core.change import Change
from harness.core.errors import HarnessError
from harness.core.prompt import size

_UNLIMITED = 10**12


def require_fit(script: Script, change: Change, name: str, mode: str) -> None:
    for request in rehearse(script, change, assumed_answer):
        if (spare := request.room or 0) < 0:
            role = request.template.role
            turns = " and its turns" if request.template.point.turns > 1 else ""
            raise HarnessError(
                f"{name}: in {mode} mode a prompt of about {size(request.prompt):,} tokens{turns}, with"
                f" {role.output_cap:,} for the answer, is {-spare:,} too long for the context of"
                f" {role.offer.model.name}. Review a smaller change, set `chunk_tokens` in a scenario, or"
                " choose a model with a larger context."
            )


def require_room(setup: Setup, modes: Sequence[str]) -> None:
    """Before any change is read: that each model has a price, and room for a diff."""
    for pipeline, mode in product(setup.pipelines, modes):
        if pipeline.lead.offer.model.rates is None:
            raise HarnessError(LOCAL_UNPRICED)
        empty = Change("empty", (1,) * len(pipeline.counters))
        require_fit(script_for(pipeline, mode), empty, "Even with an empty diff", mode)


def cut_to_fit(script: Script, change: Change) -> Change:
    """The change itself if it fits, and otherwise as much of it as does."""
    whole, chunked = _largest(script, len(change.tokens))
    if not change.pieces:
        return _clipped(change, whole, chunked, ())
    pieces = tuple(_clipped(piece, chunked, chunked, ()) for piece in change.pieces)
    return _clipped(change, whole, whole, pieces)


def _clipped(
    change: Change, most: tuple[int, ...], also: tuple[int, ...], pieces: tuple[Change, ...]
) -> Change:
    tokens = tuple(map(min, change.tokens, most, also))
    return (
        change
        if (tokens, pieces) == (change.tokens, change.pieces)
        else Change(change.id, tokens, "", pieces)
    )


@lru_cache(512)
def _largest(script: Script, counters: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """By counter, the most diff tokens that fit the stages that read all of it, and those that read
    pieces."""
    most = {False: [_UNLIMITED] * counters, True: [_UNLIMITED] * counters}
    stages = {stage.name: stage for stage, _ in script.stages}
    for request in rehearse(script, Change("empty", (0,) * counters), assumed_answer):
        role = request.template.role
        if DIFF in (stage := stages[role.stage]).reads and request.room is not None:
            most[stage.chunked][role.column] = min(most[stage.chunked][role.column], max(request.room, 0))
    return tuple(most[False]), tuple(most[True])
