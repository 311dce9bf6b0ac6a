"""Calls, chained into agents' conversations.

A log that names its agents is believed. Otherwise a call follows another if it read what that one stored,
or if the whole log plainly holds one conversation after another, each growing. Siblings of a similar size
are not a conversation: a turn starts after the one before has ended, and holds its prompt and its answer.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from math import sqrt
from typing import Any

from msgspec import Struct

from harness.core.usage import TokenSum
from harness.prices.facts import Model

_FASTEST = 1_000  # output tokens a second
FRAMING = 32  # tokens that may follow the last marker of a turn
_ODD = 0.2  # a share of calls that is small enough to be the exception
_OPEN = 64  # conversations among which a call's own is looked for
_RESUMED = 12 * 3600  # seconds after which growth alone is no sign of the same conversation


class Turn(Struct, kw_only=True, gc=False):
    """One logged call, or one sum of calls."""

    model: Model
    at: float | None  # its own time, of the request or of the reply
    prompt: int
    read: int  # 0 where it is not reported: see `reported`
    write: int
    write_long: int
    output: int | None  # None: the log has only a placeholder
    reasoning: int = 0
    reported: bool = True  # it gives both cache counts
    least_output: int = 0  # the placeholder
    covered: bool = False  # its output is unknown, but is counted in a sum
    summed: bool = False
    time: float | None = None  # `at`, or a neighbour's: good for its rates
    tier: str | None = None
    region: str | None = None
    miss: str | None = None  # the provider's own reason for a cache miss
    format: str = ""
    file: str = ""
    line: int = 0
    rates: Any = None  # the Tariff for a short prompt. None: its input has no exact price

    paid_share: Decimal | None = None  # of list price, where the provider's charge set `rates`

    # A replay fills these in.
    hit: float = 1.0  # what it read, over what the rules allow
    hidden_output: int = 0  # the most that its placeholder is taken to hide

    @property
    def tokens(self) -> TokenSum:
        """With no output where that is unknown."""
        fresh = self.prompt - self.read - self.write - self.write_long
        return TokenSum(fresh, self.read, self.write, self.write_long, self.output or 0)

    @property
    def stored(self) -> int:
        """How much of its prompt it left in the cache."""
        if self.model.cache.kind == "breakpoint":
            return self.read + self.write + self.write_long
        return self.prompt if self.prompt >= self.model.cache.minimum else 0


class Conversation(Struct, gc=False):
    review: str | None
    agent: str | None  # None: the log names none
    role: str | None  # what the agent is for, or else its name
    turns: list[Turn]  # in order
    chained: bool = True  # False: a sum, or a call that may be a turn of some conversation, we cannot tell
    pull_request: str | None = None  # of its review
    is_described: bool = False  # it is a generic sub-agent, and its role is what the lead called it


Stream = tuple[str | None, str | None, str | None]  # review, agent and role


def chain(streams: Mapping[Stream, list[Turn]]) -> list[Conversation]:
    """`streams` holds the calls that the log labels alike, in the log's order."""
    found: list[Conversation] = []
    unnamed: dict[str | None, list[tuple[Stream, list[Turn]]]] = defaultdict(list)
    for (review, agent, role), calls in streams.items():
        if agent is not None and len(calls) == 1:  # nothing to order or to cut
            found.append(Conversation(review, agent, role, calls, not calls[0].summed))
            continue
        turns, apart = _in_order(calls)
        found += [Conversation(review, agent, role, [call], False) for call in apart]
        if agent is None or not _is_one_agent(turns, review):
            by_model = defaultdict(list)
            for turn in turns:
                by_model[turn.model.name].append(turn)
            unnamed[role] += [((review, agent, role), some) for some in by_model.values()]
        elif turns:
            found += [Conversation(review, agent, role, part) for part in _named(turns, review)]
    for alike in unnamed.values():
        found += _by_counts(alike)
    return found


def _in_order(calls: list[Turn]) -> tuple[list[Turn], list[Turn]]:
    """Those that can be put in order, and the rest: sums, and the odd call with no time."""
    sums, turns = [call for call in calls if call.summed], [call for call in calls if not call.summed]
    undated = [turn for turn in turns if not turn.at]
    if len(undated) <= len(turns) * _ODD:
        return sorted((turn for turn in turns if turn.at), key=lambda turn: turn.at or 0), sums + undated
    for turn in turns:
        turn.at = None  # the log's own order is all that there is
    return turns, sums


def _is_one_agent(turns: Sequence[Turn], review: str | None) -> bool:
    """A name that many conversations share, at once or in turn, shows as a prompt that keeps shrinking."""
    shrinks = sum([later.prompt < turn.prompt for turn, later in pairwise(turns)])
    return shrinks <= max(len(turns) // 3, 2 if review else 0)


def _named(turns: list[Turn], review: str | None) -> list[list[Turn]]:
    """With no review to tell them apart, a prompt that shrinks begins the agent's next conversation."""
    if review is not None:
        return [turns]
    starts = [0, *(n for n in range(1, len(turns)) if turns[n].prompt < turns[n - 1].prompt), len(turns)]
    return [turns[start:end] for start, end in pairwise(starts)]


def _by_counts(streams: Sequence[tuple[Stream, list[Turn]]]) -> Iterable[Conversation]:
    sequential = _is_sequential([turns for _, turns in streams])
    linked = [(labels, *_link(turns, sequential)) for labels, turns in streams]
    doubtful, calls = sum(doubts for *_, doubts in linked), sum(len(turns) for _, turns in streams)
    for labels, chains, _ in linked:
        yield from (Conversation(*labels, turns, doubtful <= calls * _ODD) for turns in chains)


def _is_sequential(streams: Sequence[list[Turn]]) -> bool:
    """Whether prompts grow from call to call far more often than unrelated ones would."""
    steps = sum(len(turns) - 1 for turns in streams)
    grown = sum(_may_follow(turn, later) for turns in streams for turn, later in pairwise(turns))
    # Among n values in random order, the number of rises has mean (n - 1) / 2 and variance (n + 1) / 12.
    spread = sqrt(sum((len(turns) + 1) / 12 for turns in streams if len(turns) > 1))
    return grown > 0 and grown >= max(0.65 * steps, steps / 2 + 2 * spread)


def _link(turns: list[Turn], sequential: bool) -> tuple[list[list[Turn]], int]:
    """The chains, and how many of them may really go on from another."""
    chains: list[list[Turn]] = []
    ends: dict[int, list[Turn]] = {}  # the latest chains, the most recently used last
    doubts, latest = 0, None
    for turn in turns:
        evidenced = turn.read and (turn.stored > turn.read)
        read = [one for one in ends.values() if _read_all(one[-1], turn)] if evidenced else []
        grew = latest is not None and _may_follow(latest[-1], turn)
        if read:
            latest = min(reversed(read), key=lambda one: abs(one[-1].stored - turn.read))
        elif latest is None or not (grew and sequential):
            # Behind a marker that never moves, it makes no difference to the cache what follows what.
            fixed = latest is not None and turn.stored > 0 and turn.stored == latest[-1].stored
            doubts += grew and not fixed
            chains.append(latest := [])
        latest.append(turn)
        ends.pop(id(latest), None)
        ends[id(latest)] = latest
        if len(ends) > _OPEN:
            del ends[next(iter(ends))]
    return chains, doubts


def _may_follow(turn: Turn, later: Turn) -> bool:
    answer = max((turn.output or turn.least_output) - turn.reasoning, 1)
    if later.prompt < turn.prompt + answer:
        return False
    return not (turn.at and later.at) or answer / _FASTEST <= later.at - turn.at <= _RESUMED


def _read_all(turn: Turn, later: Turn) -> bool:
    """It read the whole of the earlier prompt, which a sibling with another ending cannot."""
    rules = turn.model.cache
    if rules.kind == "breakpoint":
        return later.read == turn.stored >= turn.prompt - FRAMING and later.prompt > turn.prompt
    short_by = turn.prompt - later.read
    return -(turn.output or 0) <= short_by < rules.block + FRAMING and _may_follow(turn, later)
