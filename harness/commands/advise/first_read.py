"""What a run's first turn reads under some levers.

The cache model says what the rules allow. But the log may show that this turn, as the bot runs today, read
less or more than they allowed. No lever is known to cure that, so it carries over. `_CASES` says how, and the
first case that holds decides.
"""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from harness.commands.advise.changed_run import ChangedRun, moved, moved_start
from harness.commands.advise.outlook import Doubts, Uncertain
from harness.commands.advise.runs_of_turns import RunToday, is_diagnosed


class _FirstTurn(Struct, frozen=True, gc=False):
    changed: ChangedRun
    today: RunToday
    allowed: int  # by the rules, under the levers
    seen: int  # what the log shows it to have read, in the changed prompt's tokens
    surplus: int  # what it read today, less what the rules allowed today
    prefix_changes: bool
    is_stabilised: bool  # under the hope that a lever stops its prefix from changing
    is_staggered: bool  # it now waits for the sibling that it started with

    @property
    def resumes(self) -> bool:
        """Under the levers, the rules let it read its own history."""
        return self.allowed > self.changed.shared_tokens

    @property
    def reads_from_outside(self) -> bool:
        """It read what no logged call had left. Nothing says how old that was."""
        return self.surplus > 0 and not self.today.resumes and self.seen > self.allowed

    @property
    def has_same_model(self) -> bool:
        return self.changed.effect.model is self.changed.run.turns[0].model

    @property
    def can_cache_what_it_read(self) -> bool:
        effect = self.changed.effect
        is_too_short = self.seen < effect.rules.minimum and (effect.preamble or not self.has_same_model)
        return effect.rules.kind != "unknown" and not is_too_short

    @property
    def has_shorter_lifetime(self) -> bool:
        changed = self.changed
        logged = changed.run.turns[0].model.cache.lifetime(changed.run.conversation.long)
        return changed.effect.rules.lifetime(changed.shares_for_long) < logged


def _as_allowed(turn: _FirstTurn) -> Uncertain:
    return Uncertain(turn.allowed)


def _as_seen(turn: _FirstTurn) -> Uncertain:
    return Uncertain(turn.seen)


def _still_missed(turn: _FirstTurn) -> Uncertain:
    """No more than today, but for what it missed only by racing its sibling."""
    waited_for = 0
    if turn.is_staggered and turn.today.races:
        waited_for = moved_start(turn.changed.run.conversation.sure_of_siblings, turn.changed.effect)
    return Uncertain(min(turn.allowed, max(turn.seen, waited_for)))


class _Case(NamedTuple):
    name: str
    holds: Callable[[_FirstTurn], bool]
    read: Callable[[_FirstTurn], Uncertain]


_CASES = (
    _Case(
        "the rules explain the log",
        lambda turn: turn.surplus == 0 and not turn.prefix_changes,
        _as_allowed,
    ),
    _Case(
        "it read more of its own history than the rules allow, and still has that history",
        lambda turn: turn.surplus > 0 and turn.today.resumes and turn.resumes,
        _as_seen,
    ),
    _Case(
        "it read from outside the log what can no longer be cached",
        lambda turn: turn.reads_from_outside and not turn.can_cache_what_it_read,
        _as_allowed,
    ),
    _Case(
        "it read from outside the log what a shorter lifetime probably loses",
        lambda turn: turn.reads_from_outside and turn.has_shorter_lifetime,
        lambda turn: Uncertain(turn.allowed, best=turn.seen),
    ),
    _Case(
        "it read from outside the log what may not be there on another model",
        lambda turn: turn.reads_from_outside and not turn.has_same_model,
        lambda turn: Uncertain(turn.seen, worst=turn.allowed),
    ),
    _Case(
        "it read from outside the log, and will again",
        lambda turn: turn.reads_from_outside,
        _as_seen,
    ),
    _Case(
        "its prefix is hoped to stop changing",
        lambda turn: turn.is_stabilised,
        _as_allowed,
    ),
    _Case(
        "its prefix changes",
        lambda turn: turn.prefix_changes,
        _still_missed,
    ),
    _Case(
        "only a lever keeps its history alive, of which a miss on a shared prefix says nothing",
        lambda turn: turn.resumes and not turn.today.resumes,
        _as_allowed,
    ),
    _Case(
        "it missed, and no rule says why",
        lambda turn: turn.surplus < 0,
        _still_missed,
    ),
    _Case(
        "what it read beyond the rules is within them now, or gone with its history",
        lambda turn: True,
        _as_allowed,
    ),
)


def first_read(
    changed: ChangedRun, today: RunToday, allowed: int, doubts: Doubts, *, stabilised: bool
) -> int:
    """`allowed` is what the cache model served it."""
    run, effect, logged = changed.run, changed.effect, changed.run.turns[0]
    opens_conversation = run.before is None
    turn = _FirstTurn(
        changed=changed,
        today=today,
        allowed=allowed,
        seen=moved(logged.read, run, effect, changed.prompts[0]),
        surplus=logged.read - today.allowed,
        prefix_changes=today.unstable or is_diagnosed(logged),
        is_stabilised=stabilised,
        is_staggered=effect.stagger and opens_conversation and run.conversation.leader is not None,
    )
    for case in _CASES:
        if case.holds(turn):
            break
    read = doubts.settle(*case.read(turn))
    if opens_conversation:  # then what it shares with others is itself inferred
        return doubts.settle(
            read, worst=min(read, _surely_shared(turn)), best=max(read, _possibly_shared(turn))
        )
    return read


def _surely_shared(turn: _FirstTurn) -> int:
    conversation = turn.changed.run.conversation
    sure = max(conversation.sure, conversation.sure_of_siblings if turn.is_staggered else 0)
    return max(turn.seen, moved_start(sure, turn.changed.effect))


def _possibly_shared(turn: _FirstTurn) -> int:
    """The most that it might read of prefixes that nobody was seen to share."""
    conversation, effect = turn.changed.run.conversation, turn.changed.effect
    lifetime, most = effect.rules.lifetime(turn.changed.long), 0
    for tokens, age, is_siblings in conversation.chances:
        if is_siblings and conversation.leader:
            is_freed = turn.is_staggered
        else:
            had_expired = age > conversation.lifetime and not turn.today.unstable
            is_freed = effect.marks_all or turn.is_stabilised or had_expired
        if is_freed and age <= lifetime:
            most = max(most, moved_start(tokens, effect))
    return most if most >= effect.rules.minimum else 0
