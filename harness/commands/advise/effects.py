"""What a set of levers does to one group of logged calls, and to the sizes of their prompts."""

from msgspec import Struct

from harness.commands.advise.runs_of_turns import CallGroup, TurnRun
from harness.levers.table import Lever
from harness.prices.facts import CacheRules, Model


class LeverEffect(Struct, frozen=True, gc=False):
    model: Model
    rules: CacheRules
    tier: str | None
    region: str | None
    long: bool | None = None  # the lifetime of every write. None: as it is today
    marks_all: bool = False
    stagger: bool = False
    stable: bool = False
    dropped: bool = False
    factor: float = 1.0  # tokens of this model for each of the logged one
    output: float = 1.0
    preamble: int = 0
    turn_tokens: int | None = None
    compact: int | None = None
    applied: tuple[Lever, ...] = ()
    recounts: bool = False  # steady turns are not as they were logged, even apart from their lifetime
    moves_reads: bool = False
    reshapes: bool = False  # a prompt's size depends on the turns before it


def no_effect(group: CallGroup) -> LeverEffect:
    return LeverEffect(group.model, group.model.cache, group.tier, group.region)


def reshaped(
    run: TurnRun, effect: LeverEffect, size: int, summary: int, upper: bool
) -> tuple[list[int], list[int]]:
    """Its prompts, in the logged model's tokens, and the places of the turns that follow a summary.

    `size` is that of the prompt before it. `upper`: an unknown output is the most that it can be.
    """
    prompts: list[int] = []
    summarised: list[int] = []
    restart = run.conversation.turns[0].prompt + effect.preamble + summary
    limit = effect.compact if effect.compact and restart < effect.compact else None
    cap, unwritten = effect.turn_tokens, 1 - effect.output
    before = run.before.turns[-1] if run.before else None
    for turn in run.turns:
        if before is None:
            size = max(turn.prompt + effect.preamble, 1)
        elif (growth := turn.prompt - before.prompt) < 0:
            size = max(min(size, turn.prompt + effect.preamble), 1)
        else:
            if unwritten:
                unknown = before.least_output + before.hidden_output * upper
                growth -= round(min(unknown if before.output is None else before.output, growth) * unwritten)
            if limit and size >= limit:
                summarised.append(len(prompts))
                size = restart
            size += cap if cap and growth > cap else growth
        prompts.append(size)
        before = turn
    return prompts, summarised
