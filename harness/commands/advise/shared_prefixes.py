"""Which conversations begin with the same text, going by the counts of their first calls.

Logs hold no text, so a prefix is known by its model and its size. One is known to be shared where a first
call read it. A marker that falls on the same token in different prompts makes it likely. Past that there is
only a chance, which widens a range and is never part of a saving.
"""

from bisect import bisect, bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from harness.commands.advise.runs_of_turns import Chance, Track
from harness.spend.chains import FRAMING

TOGETHER_SECONDS = 30  # most logs time the reply, and replies that began together end apart
_RECENT = 64  # conversations among which a prefix's writer is looked for
_DEPTH = 3  # shared prefixes of one prompt; its history takes the fourth marker


class _Prefix(Struct, gc=False):
    tokens: int
    parent: "_Prefix | None" = None
    used: float = float("-inf")  # the last turn of any conversation that begins with it
    held: set[str | None] = set()  # by these reviews
    read: set[str | None] = set()  # in these
    crosses: bool = False  # a review read it before any of its own calls had stored it
    prompts: dict[str | None, int] = {}  # by role, the size of a first prompt that begins with it
    recurs: bool = False  # in different reviews' prompts of different sizes

    def lineage(self) -> Iterator["_Prefix"]:
        prefix: _Prefix | None = self
        while prefix is not None:
            yield prefix
            prefix = prefix.parent


def find_shared(tracks: Sequence[Track]) -> None:
    """Fill in what each track shares. They are in order of their start."""
    alike: dict[tuple[str, bool], list[Track]] = defaultdict(list)
    for track in tracks:
        if track.simulated:
            alike[track.turns[0].model.name, track.dated].append(track)
    for some in alike.values():
        _find_leaders(some)
        tree = _Tree()
        for track in some:
            tree.add(track)
        roles: dict[str | None, list[Track]] = defaultdict(list)
        for track in some:
            roles[track.role].append(track)
        for peers in roles.values():
            if not tree.guess_preambles(peers):
                _chances_between_reviews(peers)
        _chances_between_siblings(some)
        for track in some:
            tree.describe(track)


def _find_leaders(tracks: Iterable[Track]) -> None:
    leaders: dict[str | None, Track] = {}
    for track in tracks:
        leader = leaders.get(track.conversation.review)
        if leader and track.dated and track.start - leader.start <= TOGETHER_SECONDS:
            track.leader = leader
        else:
            leaders[track.conversation.review] = track


class _Tree:
    """The prefixes of one model, each under the shorter one with which it begins."""

    def __init__(self) -> None:
        self._prefixes: dict[int, _Prefix] = {}
        self._deepest: dict[int, _Prefix] = {}  # by the id of a track
        self._doubted: set[int] = set()  # tracks whose preamble is a guess between two
        self._recent: deque[Track] = deque(maxlen=_RECENT)

    def add(self, track: Track) -> None:
        first, review = track.turns[0], track.conversation.review
        if first.read:
            prefix = self._of_size(first.read)
            if prefix.used < track.start - track.lifetime:
                for writer in self._writers(track):
                    self._join(writer, prefix)
            prefix.crosses |= review not in prefix.held or (review is None and track.leader is None)
            prefix.read.add(review)
            self._join(track, prefix)
        if first.write and first.write_long:  # the lifetime changes at a marker
            self._join(track, self._of_size(first.read + first.write_long))
        elif first.read < first.stored < first.prompt - FRAMING:
            # A marker short of the end is there to share.
            self._join(track, self._of_size(first.stored))
        self._recent.append(track)

    def _of_size(self, tokens: int) -> _Prefix:
        return self._prefixes.get(tokens) or self._prefixes.setdefault(tokens, _Prefix(tokens))

    def _writers(self, reader: Track) -> list[Track]:
        """The latest that can have stored what it read, by preference of its own role, and their siblings."""
        tokens, whose, since = reader.turns[0].read, reader.conversation, reader.start - reader.lifetime
        able = [
            track
            for track in reversed(self._recent)
            if track.turns[0].read < tokens <= track.turns[0].stored and track.end >= since
        ]
        own_role = (track for track in able if track.role == reader.role)
        own_review = (track for track in able if track.conversation.review == whose.review)
        writer = next(own_role, None) or next(own_review, None)
        if writer is None:
            return []
        return [track for track in able if (track.leader or track) is (writer.leader or writer)]

    def _join(self, track: Track, prefix: _Prefix) -> None:
        deepest = self._deepest.get(id(track))
        if deepest is None or deepest.tokens < prefix.tokens:
            prefix.parent = prefix.parent or deepest
            self._deepest[id(track)] = prefix
        elif all(one is not prefix for one in deepest.lineage()):
            child = [one for one in deepest.lineage() if one.tokens > prefix.tokens][-1]
            prefix.parent, child.parent = prefix.parent or child.parent, prefix
        whose, size = track.conversation, track.turns[0].prompt
        for one in islice(prefix.lineage(), _DEPTH):
            one.used = max(one.used, track.end)
            elsewhere = whose.review is None or whose.review not in one.held
            one.recurs |= one.prompts.setdefault(track.role, size) != size and elsewhere
            one.held.add(whose.review)

    def guess_preambles(self, peers: Sequence[Track]) -> bool:
        """A cold start has the preamble that its role read around that time. False if it never read one."""
        readers = [track for track in peers if (read := track.turns[0].read) and self._prefixes[read].crosses]
        times = [track.start for track in readers]
        drifts = len({track.turns[0].read for track in readers}) > 1
        for track in peers if readers else ():
            track.drifts = drifts
            first, place = track.turns[0], bisect(times, track.start)
            sizes = [reader.turns[0].read for reader in readers[max(place - 1, 0) : place + 1]]
            if not first.read and sizes[-1] <= (first.stored or first.prompt):
                self._join(track, self._prefixes[sizes[-1]])
                if sizes[0] != sizes[-1]:
                    self._doubted.add(id(track))
        return bool(readers)

    def describe(self, track: Track) -> None:
        deepest, review = self._deepest.get(id(track)), track.conversation.review
        if deepest is None:
            return
        lineage = list(islice(deepest.lineage(), _DEPTH))
        track.shared = tuple(
            (f"{one.tokens}" if one.crosses or one.recurs else f"{one.tokens} of {review}", one.tokens)
            for one in reversed(lineage)
        )
        if id(track) not in self._doubted:
            track.sure = next((one.tokens for one in lineage if one.crosses), 0)
        track.sure_of_siblings = next((one.tokens for one in lineage if review in one.read), 0)


def _chances_between_reviews(peers: Sequence[Track]) -> None:
    """A role's first prompts may share all of the shortest, unless one that set markers found it not so."""
    shortest = min(track.turns[0].prompt for track in peers)
    uses = sorted(turn.at or 0 if track.dated else track.start for track in peers for turn in track.turns)
    ages = [
        (track, track.start - uses[place - 1])
        for track in peers
        if track.leader is None and (place := bisect_left(uses, track.start))
    ]
    refuted = any(age <= track.lifetime and track.turns[0].stored for track, age in ages)
    for track, age in ages:
        if not refuted or age <= track.lifetime:
            track.chances += (Chance(shortest, age, False),)
    for track in peers if len(peers) > 1 and not refuted else ():
        track.possible = shortest


def _chances_between_siblings(tracks: Iterable[Track]) -> None:
    """Two agents of a review may share all of the shorter first prompt, unless one was seen to read less."""
    latest: dict[str | None, Track] = {}
    for track in tracks:
        review = track.conversation.review
        other = track.leader or (latest.get(review) if review is not None else None)
        if other and track.turns[0].read <= other.turns[0].read:
            tokens = min(track.turns[0].prompt, other.turns[0].stored or other.turns[0].prompt)
            track.chances += (Chance(tokens, max(track.start - other.end, 0), True),)
        if track.leader:
            track.chances += tuple(chance for chance in track.leader.chances if not chance.sibling)
        latest[review] = track
