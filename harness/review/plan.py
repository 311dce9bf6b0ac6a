"""The calls that a mode would make, without making them."""

from contextlib import suppress

from harness.records.assumptions import Point
from harness.records.prompt import Answer, Call, Change
from harness.records.setup import Setup
from harness.review.modes import MODES


def planned_calls(setup: Setup, mode: str, change: Change, digest: Answer) -> list[Call]:
    """Every call of one review, given the answer that its digest would get."""
    stages = MODES[mode].stages(setup.kit, change)
    calls: list[Call] = []
    stage = next(stages)
    with suppress(StopIteration):
        while True:
            calls += stage
            stage = stages.send([digest] * len(stage))
    return calls


def room(setup: Setup, call: Call, point: Point) -> int | None:
    """How many more tokens the call's prompt could hold, negative if too long. None: no known limit."""
    model = setup.endpoint(call).model
    limits = [model.max_input] if model.max_input else []
    if model.context:
        limits.append(model.context - setup.output_cap(call))
    growth = round(point.tokens_per_turn) * (round(point.turns) - 1) if call.kind == "review" else 0
    return min(limits) - call.tokens - growth if limits else None
