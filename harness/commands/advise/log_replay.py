"""A log's own traffic, ready to be played again with levers pulled. It gives tokens, and never money.

The traffic is first played as it is. Where a call read more or less than the rules allow, that difference
stays in every later play. So a play with no lever is the log itself, and the rules' own error cancels.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from itertools import pairwise

from harness.commands.advise.counts import Sums, as_logged, by_rates, no_sums
from harness.commands.advise.levers import Edit, FindModel, edit_for
from harness.commands.advise.replay_pass import Outlook, Player
from harness.commands.advise.runs_of_turns import Stretch, make_stretches, make_tracks
from harness.commands.advise.shared_prefixes import find_shared
from harness.levers.table import Lever
from harness.spend.chains import Conversation

Roles = Set[str | None]


class Replay:
    def __init__(self, conversations: Sequence[Conversation], find: FindModel, named: Set[str] = frozenset()):
        """`named` holds the agents that a lever's scope may name."""
        self.tracks, self.find = make_tracks(conversations, named), find
        find_shared(self.tracks)
        self.stretches, self.groups = make_stretches(self.tracks, named)
        self.observed, self._steady = _logged(self.stretches)
        today = Player(self.edits([]), "likely")
        for stretch in self.stretches:
            today.predict(stretch)
        self.predicted = today.sums  # by the rules alone
        _find_unstable(self.stretches)
        holders: dict[tuple[str, str], set[str | None]] = defaultdict(set)
        for track in self.tracks:
            for name, _ in track.shared:
                holders[track.turns[0].model.name, name].add(track.role)
        self._links = {frozenset(roles) for roles in holders.values() if len(roles) > 1}

    def edits(self, levers: Sequence[Lever]) -> list[Edit]:
        return [edit_for(group, levers, self.find) for group in self.groups]

    def sharing_with(self, roles: Roles) -> set[str | None]:
        """These roles, and all that shared prefixes link them to."""
        found = set(roles)
        while more := {role for linked in self._links if linked & found for role in linked} - found:
            found |= more
        return found

    def play(self, edits: Sequence[Edit], outlook: Outlook) -> Player:
        """Its sums are of every group."""
        roles = self.sharing_with(
            {g.role for g, edit in zip(self.groups, edits, strict=True) if edit.applied}
        )
        played = [group.role in roles for group in self.groups]
        player = Player(edits, outlook)
        for stretch in self.stretches:
            if played[stretch.group]:
                player.play(stretch)
        for (group, rates), counts in self._steady.items():
            if played[group] and not edits[group].recounts:
                player.sums[group, rates].add(counts, edits[group].long)
        for (group, rates), counts in self.observed.items():
            if not played[group]:
                player.sums[group, rates].add(counts)
        return player


def _logged(stretches: Iterable[Stretch]) -> tuple[Sums, Sums]:
    """The tokens of all turns, and of those after the first of each stretch."""
    every, steady = no_sums(), no_sums()
    for stretch in stretches:
        first, later = stretch.turns[0], stretch.turns[1:]
        rates = first.rates if first.summed else first.rates.tier(first.prompt)
        every[stretch.group, rates].add(as_logged([first]))
        for rates, part in by_rates(first.rates, [turn.prompt for turn in later]):
            steady[stretch.group, rates].add(as_logged(later[part]))
    for key, counts in steady.items():
        every[key].add(counts)
    return every, steady


def _find_unstable(stretches: Sequence[Stretch]) -> None:
    """A conversation, or a whole role, that had several chances to read the cache and took none."""
    chances: Counter[object] = Counter()
    readers: set[object] = set()
    for stretch in stretches:
        track, first = stretch.track, stretch.turns[0]
        role = track.role, first.model.name
        # A read that does not advance is of a preamble.
        took = [turn.hit >= 1 or turn.read > a.read > 0 for a, turn in pairwise(stretch.turns) if a.stored]
        if stretch.before and stretch.allowed:
            took.append(first.read >= stretch.allowed or first.read > stretch.before.turns[-1].read > 0)
        elif len(track.turns) == 1 and (first.read or track.sure_of_siblings):
            readers.add(role)  # or writes what its siblings read
        elif not stretch.before and first.stored and not first.read and track.leader is None:
            chances[role] += stretch.allowed > 0 or any(c.age <= track.lifetime for c in track.chances)
        chances[id(track)] += len(took)
        chances[role] += len(took)
        if any(took):
            readers.update((id(track), role))
    for stretch in stretches:
        track = stretch.track
        owners = id(track), (track.role, stretch.turns[0].model.name)
        track.unstable |= track.simulated and any(chances[one] > 1 and one not in readers for one in owners)
