"""The pass with no lever, and all that is inferred from setting it beside the log. It is made once."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from harness.commands.advise.counts import CountsByRates
from harness.commands.advise.effects import no_effect
from harness.commands.advise.replay_pass import ReplayPass
from harness.commands.advise.runs_of_turns import CallGroup, RunToday, TurnRun


class FirstPass(NamedTuple):
    predicted: CountsByRates  # by the rules alone
    today: list[RunToday]  # by the number of a run
    unstable: Set[int]  # the ids of the conversations that never read what they should


def first_pass(runs: Sequence[TurnRun], groups: Sequence[CallGroup], unstable: Set[int] | None) -> FirstPass:
    """`unstable` is given for a part of a log, which is too little to tell that from."""
    played = ReplayPass([no_effect(group) for group in groups], "likely")
    allowed = {run.number: played.predict(run) for run in runs}
    racing = _racing(runs, allowed)
    if unstable is None:
        unstable = _unstable(runs, allowed)
    today = [RunToday(0, False, False, False)] * len(runs)
    for run in runs:
        read, shared = allowed[run.number], run.conversation.shared
        today[run.number] = RunToday(
            allowed=read,
            resumes=read > (shared[-1][1] if shared else 0),
            races=run.number in racing,
            unstable=id(run.conversation) in unstable,
        )
    return FirstPass(played.sums, today, unstable)


def _racing(runs: Sequence[TurnRun], allowed: Mapping[int, int]) -> set[int]:
    """The runs that may read what only the sibling that they started with had stored."""
    allowed_to_leaders: dict[int, int] = {}  # by the id of a conversation
    racing = set()
    for run in (run for run in runs if run.before is None):
        conversation = run.conversation
        if conversation.leader is None:
            allowed_to_leaders[id(conversation)] = allowed[run.number]
            continue
        in_common = min(allowed[run.number], conversation.sure_of_siblings)
        if in_common > allowed_to_leaders.get(id(conversation.leader), 0):
            racing.add(run.number)
    return racing


def _unstable(runs: Sequence[TurnRun], allowed: Mapping[int, int]) -> set[int]:
    """A conversation, or a whole role, that had several chances to read the cache and took none."""
    chances = Counter[object]()  # by the id of a conversation, and by a role with its model
    readers: set[object] = set()
    for run in runs:
        conversation, first = run.conversation, run.turns[0]
        role = conversation.role, first.model.name
        if taken := _chances_at_history(run, allowed[run.number]):
            chances[id(conversation)] += len(taken)
            chances[role] += len(taken)
            readers.update((id(conversation), role) if any(taken) else ())
        if len(conversation.turns) == 1 and (first.read or conversation.sure_of_siblings):
            readers.add(role)  # or it writes what its siblings read
        elif _missed_a_preamble(run, allowed[run.number]):
            chances[role] += 1
    unread = {owner for owner, count in chances.items() if count > 1} - readers
    found = set()
    for run in runs if unread else ():
        conversation = run.conversation
        owners = id(conversation), (conversation.role, run.turns[0].model.name)
        if conversation.simulated and not unread.isdisjoint(owners):
            found.add(id(conversation))
    return found


def _chances_at_history(run: TurnRun, allowed: int) -> list[bool]:
    """Whether each turn that could read its history did. A read that does not advance is of a preamble."""
    first, pairs = run.turns[0], pairwise(run.turns) if len(run.turns) > 1 else ()
    taken = [turn.hit >= 1 or turn.read > before.read > 0 for before, turn in pairs if before.stored]
    if run.before and allowed:
        taken.append(first.read >= allowed or first.read > run.before.turns[-1].read > 0)
    return taken


def _missed_a_preamble(run: TurnRun, allowed: int) -> bool:
    conversation, first = run.conversation, run.turns[0]
    if run.before or first.read or not first.stored or conversation.leader:
        return False
    return allowed > 0 or any(chance.age <= conversation.lifetime for chance in conversation.chances)
