"""The logged calls that are too long for the model that a lever moves them to, which would reject them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.commands.advise.effects import LeverEffect, reshaped
from harness.commands.advise.log_replay import LogReplay
from harness.commands.advise.runs_of_turns import TurnRun
from harness.core.assumptions import SUMMARY_TOKENS
from harness.support.text import plural


class Overlong(NamedTuple):
    calls: int
    model: str  # the one that would reject most of them
    roles: frozenset[str | None]

    def __str__(self) -> str:
        return f"{plural(self.calls, 'call')} would be too long for {self.model}"


def find_overlong(replay: LogReplay, effects: Sequence[LeverEffect]) -> Overlong | None:
    """Every call is looked at, even in a log that is replayed in part."""
    at_risk = {
        number
        for number, (group, effect) in enumerate(zip(replay.groups, effects, strict=True))
        if effect.model is not group.model and not effect.dropped and _may_overflow(replay, number, effect)
    }
    if not at_risk:
        return None
    models = Counter[str]()
    roles = set()
    for run, prompts in _prompts(replay, effects, at_risk):
        effect = effects[run.group]
        for turn, prompt in zip(run.turns, prompts, strict=True):
            # A sum does not say how long its calls were.
            if not turn.summed and not _fits(effect, prompt, turn.output or 0):
                models[effect.model.name] += 1
                roles.add(run.conversation.role)
    if not models:
        return None
    return Overlong(models.total(), max(models, key=models.__getitem__), frozenset(roles))


def _may_overflow(replay: LogReplay, group: int, effect: LeverEffect) -> bool:
    prompt, answer = replay.longest[group]
    longer_answers = effect.output > 1  # which lengthen the history too
    return longer_answers or not _fits(effect, prompt + effect.preamble, answer)


def _prompts(
    replay: LogReplay, effects: Sequence[LeverEffect], groups: set[int]
) -> Iterator[tuple[TurnRun, list[int]]]:
    """The runs of these groups, each with its prompts as the levers leave them."""
    ends: dict[int, int] = {}  # by run, its last prompt
    for run in replay.runs:
        if run.group not in groups:
            continue
        effect = effects[run.group]
        if effect.reshapes:
            before = ends.pop(run.before.number, run.before.turns[-1].prompt) if run.before else 0
            prompts, _ = reshaped(run, effect, before, SUMMARY_TOKENS, upper=False)
            ends[run.number] = prompts[-1]
        else:
            prompts = [turn.prompt + effect.preamble for turn in run.turns]
        yield run, prompts


def _fits(effect: LeverEffect, logged_prompt: int, logged_answer: int) -> bool:
    """The sizes are in the logged model's tokens."""
    model = effect.model
    prompt = round(logged_prompt * effect.factor)
    answer = round(logged_answer * effect.factor * effect.output)
    if model.max_input and prompt > model.max_input:
        return False
    if model.max_output and answer > model.max_output:
        return False
    return not model.context or prompt + answer <= model.context
