"""A run of turns as the levers leave it: the sizes of its prompts, and how much of each is stored."""

from collections.abc import Sequence

from msgspec import Struct

from harness.commands.advise.effects import LeverEffect, reshaped
from harness.commands.advise.outlook import Doubts
from harness.commands.advise.runs_of_turns import PricedConversation, TurnRun, next_read
from harness.core.assumptions import SUMMARY_TOKENS
from harness.spend.chains import FRAMING, Turn

_REREAD = 8_000  # tokens. After a summary, recorded agents go on from 12,000 over their first prompt

SharedPrefixes = tuple[tuple[str, int], ...]  # the id and the size of each, shortest first


class ChangedRun(Struct, frozen=True, gc=False):
    """Its sizes are in the tokens of its new model."""

    run: TurnRun
    effect: LeverEffect
    long: bool  # its history is stored for the long lifetime
    shared: SharedPrefixes
    prompts: list[int]
    stored: list[int]
    history: int  # how much of the first prompt the conversation has stored before
    summarised: Sequence[int] = ()  # the turns that follow a summary

    @property
    def shared_tokens(self) -> int:
        return self.shared[-1][1] if self.shared else 0

    @property
    def shares_for_long(self) -> bool:
        """Whether the start of its prompt is stored for the long lifetime."""
        return self.run.conversation.long if self.effect.long is None else self.effect.long

    def steady_reads(self) -> list[int]:
        """What the rules let each turn after the first read."""
        reads, rules = self.stored[:-1], self.effect.rules
        preamble = self.shared_tokens if self.shared_tokens >= rules.minimum else 0
        for place in filter(None, self.summarised):
            reads[place - 1] = min(preamble, reads[place - 1])
        if rules.kind != "breakpoint":
            return [
                next_read(rules, read, prompt) for read, prompt in zip(reads, self.prompts[1:], strict=True)
            ]
        return list(map(min, reads, self.stored[1:]))


class RunChanger:
    """It takes a conversation's runs in order, since each goes on from the size at which the last ended."""

    def __init__(self, doubts: Doubts) -> None:
        self._doubts = doubts
        self._ends: dict[int, tuple[int, int]] = {}  # by run: its last prompt, and what that stored

    def changed(self, run: TurnRun, effect: LeverEffect, *, whole: bool, unstable: bool) -> ChangedRun:
        """Unless `whole`, of its first and last turns only."""
        turns = run.turns if whole else [run.turns[0], run.turns[-1]]
        size_before, history = self._ends.pop(run.before.number) if run.before else (0, 0)
        summarised: Sequence[int] = ()
        has_drifted = run.before and size_before != max(run.before.turns[-1].prompt + effect.preamble, 1)
        if effect.reshapes or has_drifted:
            sizes, summarised = self._reshaped(run, effect, size_before)
            sizes = sizes if whole else [sizes[0], sizes[-1]]
        elif effect.preamble:
            sizes = [max(turn.prompt + effect.preamble, 1) for turn in turns]
        else:
            sizes = [turn.prompt for turn in turns]

        prompts = sizes if effect.factor == 1 else [round(size * effect.factor) or 1 for size in sizes]
        stored = _stored(run.conversation, turns, prompts, effect)
        if run.continues:
            self._ends[run.number] = sizes[-1], stored[-1]
        if run.opening == "shrank":
            history = min(history, moved(turns[0].read, run, effect, prompts[0]))
        if summarised and summarised[0] == 0:
            history = 0
        long = run.long if effect.long is None else effect.long
        shared = self._shared(run.conversation, effect, unstable)
        return ChangedRun(run, effect, long, shared, prompts, stored, history, summarised)

    def _reshaped(self, run: TurnRun, effect: LeverEffect, size_before: int) -> tuple[list[int], list[int]]:
        outlook = self._doubts.outlook
        summary = SUMMARY_TOKENS + (_REREAD if outlook == "worst" else 0)
        sizes, summarised = reshaped(run, effect, size_before, summary, upper=outlook == "best")
        if summarised:
            self._doubts.note("worst")
        if effect.output != 1 and any(turn.hidden_output for turn in run.turns):
            self._doubts.note("best")
        return sizes, summarised

    def _shared(
        self, conversation: PricedConversation, effect: LeverEffect, unstable: bool
    ) -> SharedPrefixes:
        """Where none is known, a new breakpoint or a longer lifetime may at best bring one to light."""
        known = tuple(
            [(name, end) for name, size in conversation.shared if (end := moved_start(size, effect))]
        )
        if known or unstable or not conversation.possible:
            return known
        caches_more = effect.marks_all or (effect.long and not conversation.long)
        if caches_more and self._doubts.note("best"):
            return ((f"possibly of {conversation.role}", moved_start(conversation.possible, effect)),)
        return ()


def moved_start(tokens: int, effect: LeverEffect) -> int:
    """Where a place in a conversation's first prompt comes to lie."""
    return tokens and round(max(tokens + effect.preamble, 0) * effect.factor)


def moved(tokens: int, run: TurnRun, effect: LeverEffect, prompt: int) -> int:
    """Where a place in a run's first prompt comes to lie, now that it has this size."""
    opening, logged = run.conversation.turns[0].prompt, run.turns[0].prompt
    if tokens <= opening or logged <= opening:
        return min(moved_start(tokens, effect), prompt)
    start = min(moved_start(opening, effect), prompt)
    return start + (prompt - start) * (tokens - opening) // (logged - opening)


def _stored(
    conversation: PricedConversation, turns: list[Turn], prompts: list[int], effect: LeverEffect
) -> list[int]:
    rules = effect.rules
    if rules.kind == "unknown":
        return [0] * len(turns)
    if effect.marks_all or rules.kind != "breakpoint":
        return [prompt if prompt >= rules.minimum else 0 for prompt in prompts]
    marks = [turn.read + turn.write + turn.write_long for turn in turns]
    is_resized = effect.reshapes or effect.preamble or prompts[0] != turns[0].prompt
    if not is_resized and effect.model is turns[0].model:
        return marks
    opening, stored = conversation.turns[0].prompt, []
    for turn, mark, prompt in zip(turns, marks, prompts, strict=True):
        # A breakpoint well inside the first prompt stays at its text. Any other stays as far from the end.
        if mark < opening and mark < turn.prompt - FRAMING:
            place = moved_start(mark, effect)
        elif effect.factor == 1:
            place = prompt - (turn.prompt - mark)
        else:
            place = prompt - round((turn.prompt - mark) * effect.factor)
        stored.append(place if rules.minimum <= place <= prompt else 0)
    return stored
