"""Where the cache lost money: each read that did not happen, by its cause."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from heapq import nlargest
from itertools import pairwise
from typing import NamedTuple

from harness.billing.misses import miss_cost
from harness.commands.advise.log_replay import LogReplay
from harness.commands.advise.runs_of_turns import RunToday, TurnRun, has_shrunk, is_diagnosed, next_read
from harness.core.money import ZERO
from harness.spend.chains import Turn

CAUSES = {
    "expired": "the cache expired",
    "never_read": "the cache expired or the prompt's start changes",
    "never_on": "caching was off",
    "tail": "only the start was cached",
    "siblings": "requests were sent together",
    "model": "the model changed",
    "prefix": "tools or system prompt changed",
    "rewritten": "the history was rewritten",
    "minimum": "too short to cache",
    "unexplained": "unexplained",
}
# Anthropic's words, then OpenAI's. Any other names a setting that is part of the prefix.
_REPORTED = {
    "model_changed": "model",
    "messages_changed": "rewritten",
    "input_changed": "rewritten",
    "context_compacted": "rewritten",
}
_LISTED = 20


class CostlyMiss(NamedTuple):
    cost: Decimal
    cause: str
    reported: bool  # by the provider; otherwise inferred from counts and times
    tokens: int
    turn: Turn
    role: str | None


class CauseTotal(NamedTuple):
    name: str
    reported: bool
    cost: Decimal
    calls: int


def find_misses(
    replay: LogReplay, uncached: Mapping[str | None, Decimal]
) -> tuple[list[CauseTotal], list[CostlyMiss]]:
    """By cause and one by one, the costliest first. `uncached` is what each role's uncached history cost."""
    misses: list[CostlyMiss] = []
    stored: set[tuple[str, str]] = set()
    calls_by_cause: dict[str | None, Counter[str]] = defaultdict(Counter)  # of each role
    for run in replay.runs:
        group = replay.groups[run.group]
        if group.simulated:
            misses += _misses(run, replay.today[run.number], stored)
            if group.chained and (group.unmarked or group.leaves_tail):
                calls_by_cause[group.role]["never_on" if group.unmarked else "tail"] += len(run.turns)
    totals: dict[tuple[str, bool], tuple[Decimal, int]] = {}
    for role, counts in calls_by_cause.items():
        if uncached.get(role, ZERO) > 0:
            ((cause, _),) = counts.most_common(1)
            cost, calls = totals.get((cause, False), (ZERO, 0))
            totals[cause, False] = cost + uncached[role], calls + counts.total()
    for miss in misses:
        cost, calls = totals.get((miss.cause, miss.reported), (ZERO, 0))
        totals[miss.cause, miss.reported] = cost + miss.cost, calls + 1
    causes = sorted(
        (CauseTotal(*key, *total) for key, total in totals.items()), key=lambda cause: -cause.cost
    )
    return causes, nlargest(_LISTED, misses, key=lambda miss: miss.cost)


def _misses(run: TurnRun, today: RunToday, stored: set[tuple[str, str]]) -> Iterator[CostlyMiss]:
    """`stored` holds the shared prefixes that earlier conversations began with."""
    first = run.turns[0]
    found = [_later(run, today, run.before.turns[-1], first) if run.before else _first(run, today, stored)]
    found += [
        _later(run, today, before, turn)
        for before, turn in (pairwise(run.turns) if len(run.turns) > 1 else ())
        if turn.hit < 1 or not (turn.read or before.stored)
    ]
    for turn, cause, tokens in found:
        if tokens > 0:
            rates, reported = turn.rates.tier(turn.prompt), is_diagnosed(turn) and cause != "minimum"
            cost = miss_cost(rates, turn.model.cache, tokens, long=run.long, under_minimum=cause == "minimum")
            cause = _REPORTED.get(turn.miss or "", "prefix") if reported else cause
            if cost > 0:
                yield CostlyMiss(cost, cause, reported, tokens, turn, run.conversation.logged.role)


def _first(run: TurnRun, today: RunToday, stored: set[tuple[str, str]]) -> tuple[Turn, str, int]:
    conversation, turn = run.conversation, run.turns[0]
    earlier = 0
    for name, size in conversation.shared:  # the longest last
        if (key := (turn.model.name, name)) in stored:
            earlier = size
        stored.add(key)
    if not conversation.dated and not is_diagnosed(turn):
        return turn, "unexplained", 0  # nothing says that any earlier call came in time
    if today.allowed > turn.read:
        cause = "siblings" if today.races else "prefix" if today.unstable else "unexplained"
        return turn, cause, today.allowed - turn.read
    if is_diagnosed(turn):
        return turn, "prefix", turn.stored - turn.read
    # Equal sizes may be different text, such as two timestamps.
    cause = "prefix" if today.unstable else "expired" if conversation.sure else "never_read"
    return turn, cause, min(earlier, turn.stored) - turn.read


def _later(run: TurnRun, today: RunToday, before: Turn, turn: Turn) -> tuple[Turn, str, int]:
    rules, opens = turn.model.cache, turn is run.turns[0]
    if not before.stored and before.prompt < rules.minimum and turn.prompt >= before.prompt:
        return turn, "minimum", before.prompt - turn.read
    possible = min(next_read(rules, before.stored, turn.prompt), turn.stored)
    if turn.model is not before.model:
        cause = "model"
    elif opens and run.expired and not today.unstable:
        cause = "expired"
    elif has_shrunk(before, turn):
        cause = "rewritten"
    else:
        # To fall back to a preamble of another size than it began with, the preamble must have changed.
        first = run.conversation.turns[0]
        moved = (
            rules.kind == "breakpoint" and 0 < turn.read < first.stored and first.read not in (0, turn.read)
        )
        cause = "prefix" if today.unstable or moved else "unexplained"
    return turn, cause, possible - turn.read
