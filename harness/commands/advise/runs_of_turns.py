"""Conversations made ready to replay: what can be priced, cut into stretches of steady turns.

Within a stretch nothing expires, shrinks or changes model, whatever lever is pulled, so each turn can read
just what the one before it stored. Only its first turn needs the cache model.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from harness.cache.model import readable
from harness.core import limits
from harness.prices.facts import CacheRules, Model
from harness.spend.chains import FRAMING, Conversation, Turn

STEADY_SECONDS = 150  # well inside the shortest lifetime of any provider
_LONG_ANSWER = 8_000  # tokens
_HOSTED_BLOCK = 128
_UNDATED_STEP = 1e-6  # seconds between calls that have no time: in order, and never expiring

Opening = Literal["first", "shrank", "switched", "later"]


class Chance(NamedTuple):
    """A prefix that an earlier conversation may have left, though nobody was seen to read it."""

    tokens: int
    age: float
    sibling: bool  # of the same review


class Track(Struct, gc=False):
    """The turns of one conversation that have a price, and what is inferred of its first prompt."""

    conversation: Conversation
    role: str | None  # None also for each of a great many, which are names of single agents
    turns: list[Turn]
    simulated: bool  # False: a sum, or its cache has no rules that we know it to follow
    dated: bool
    start: float
    end: float
    long: bool = False  # the start of its prompt is stored for the long lifetime
    shared: tuple[tuple[str, int], ...] = ()  # the prefixes that others have too: id and size, shortest first
    sure: int = 0  # how much of that is known to be shared between reviews
    sure_of_siblings: int = 0  # and within its own
    leader: "Track | None" = None  # the sibling with which it started
    chances: tuple[Chance, ...] = ()
    possible: int = 0  # the most that it may share with all of its role, if nothing is known to be
    drifts: bool = False  # its role's preamble changes from time to time
    unstable: bool = False  # it never reads what it should, as when a prefix changes

    @property
    def lifetime(self) -> int:
        return self.turns[0].model.cache.lifetime(self.long)

    @property
    def unmarked(self) -> bool:
        """Its provider needs markers, and every call reports that it set none."""
        return all(
            turn.reported and not turn.stored and turn.model.cache.kind == "breakpoint" for turn in self.turns
        )

    @property
    def leaves_tail(self) -> bool:
        """It sets a marker, and most turns leave what follows to be sent again in full."""
        behind = sum([0 < turn.stored < turn.prompt - FRAMING * 8 for turn in self.turns[:-1]])
        return behind > (len(self.turns) - 1) / 2


class Cohort(Struct, gc=False):
    """Stretches that any lever changes alike."""

    role: str | None
    agent: str | None  # only if a lever names it
    model: Model
    tier: str | None
    region: str | None
    simulated: bool
    chained: bool
    dated: bool
    unmarked: bool
    leaves_tail: bool
    loops: bool
    unawaited: bool  # one call, that nothing waits on in a loop
    format: str


class Stretch(Struct, gc=False):
    track: Track
    turns: list[Turn]
    group: int
    opening: Opening
    start: float
    end: float
    long: bool  # its history is stored for the long lifetime
    before: "Stretch | None"
    number: int
    continues: bool = False  # another stretch follows
    allowed: int = 0  # what the rules let its first turn read, as the bot runs today
    resumes: bool = False  # that includes its own history

    @property
    def pause(self) -> float:
        """Seconds since its conversation's turn before."""
        return self.start - self.before.end if self.before and self.track.dated else 0

    @property
    def is_given(self) -> bool:
        """No rule can say what its first turn read, so a prediction takes that from the log."""
        return self.opening in ("first", "shrank") or not self.track.simulated

    @property
    def predicted(self) -> int:
        """Its first turn's read. Recorded preambles that drift are seldom the same after a long pause."""
        if self.is_given:
            return self.turns[0].read
        return 0 if self.track.drifts and (self.expired or self.opening == "switched") else self.allowed

    @property
    def expired(self) -> bool:
        before = self.before
        return before is not None and self.pause > before.turns[0].model.cache.lifetime(before.long)


def has_shrunk(before: Turn, turn: Turn) -> bool:
    """Without markers, a prompt too short to hold the last answer has had earlier text taken out."""
    kept_answer = turn.model.cache.kind != "breakpoint" and turn.model is before.model
    answer = (before.output or 0) - before.reasoning if kept_answer else 0
    return turn.prompt < before.prompt + answer


def next_read(rules: CacheRules, stored: int, prompt: int) -> int:
    """What a steady turn can read of what the turn before it stored."""
    if rules.kind == "breakpoint":
        return stored
    return 0 if rules.kind == "unknown" else readable(rules, stored, prompt)


def make_tracks(conversations: Sequence[Conversation], named: Set[str]) -> list[Track]:
    """In order of their start."""
    _correct_rules(conversations)
    tokens = Counter[str | None]()
    for conversation in conversations:
        tokens[conversation.role] += conversation.turns[-1].prompt * len(conversation.turns)
    roles = {role for role, _ in tokens.most_common(limits.ROLES)} | set(named)
    tracks: list[Track] = []
    for conversation in conversations:
        if turns := [turn for turn in conversation.turns if turn.rates is not None]:
            role = conversation.role if conversation.role in roles else None
            simulated, dated = all(map(_follows_rules, turns)), all(turn.at for turn in turns)
            start, end = (turns[0].at, turns[-1].at) if dated else (len(tracks) * _UNDATED_STEP,) * 2
            tracks.append(Track(conversation, role, turns, simulated, dated, start or 0, end or 0))
    _find_lifetimes(tracks)
    _bound_outputs(tracks)
    return sorted(tracks, key=lambda track: (track.start, track.turns[0].read))


def _correct_rules(conversations: Sequence[Conversation]) -> None:
    """Where the log plainly contradicts the book on a model's cache, the log is right.

    It may show a prefix stored that is under the minimum. And some hosts, such as Codex's, cache a model
    that needs markers as if it were automatic: reads advance, and nothing is ever written.
    """
    least: dict[str, int] = {}  # by model, the shortest prefix that was read or written
    writing, advancing = set(), set()
    for conversation in conversations:
        read = 0
        for turn in conversation.turns:
            name, stored = turn.model.name, turn.read + turn.write + turn.write_long
            if 0 < stored < least.get(name, stored + 1):
                least[name] = stored
            if stored > turn.read:
                writing.add(name)
            elif turn.read > read > 0:
                advancing.add(name)
            read = turn.read

    def corrected(model: Model) -> Model:
        rules, name = model.cache, model.name
        if rules.kind == "breakpoint" and name in advancing - writing:
            return structs.replace(model, cache=structs.replace(rules, kind="prefix", block=_HOSTED_BLOCK))
        if rules.kind == "breakpoint" and least.get(name, rules.minimum) < rules.minimum:
            return structs.replace(model, cache=structs.replace(rules, minimum=least[name]))
        return model

    models: dict[str, Model] = {}  # one object for each name, however the log spelt it
    for conversation in conversations:
        for turn in conversation.turns:
            name = turn.model.name
            turn.model = models.get(name) or models.setdefault(name, corrected(turn.model))


def _follows_rules(turn: Turn) -> bool:
    kind = turn.model.cache.kind
    if turn.summed or kind == "unknown" or turn.rates.rates.read is None:
        return False
    return kind == "breakpoint" or not (turn.write or turn.write_long or turn.read > turn.stored)


def _find_lifetimes(tracks: list[Track]) -> None:
    """A conversation that only reads takes the lifetime of those that write on its model."""
    silent, long_models = [], set()
    for track in tracks:
        writer = next((turn for turn in track.turns if turn.write or turn.write_long), None)
        if writer is None:
            silent.append(track)
        elif writer.write_long:
            track.long = True
            long_models.add(writer.model.name)
    for track in silent:
        track.long = track.turns[0].read > 0 and track.turns[0].model.name in long_models


def _bound_outputs(tracks: list[Track]) -> None:
    """The next prompt holds an answer, and so bounds it. A last answer is held to a long one."""
    for track in tracks:
        for turn, later in pairwise([*track.turns, None]):
            if turn and turn.output is None and not turn.covered:
                grew = later is not None and later.prompt >= turn.prompt
                most = later.prompt - turn.prompt if later and grew else _LONG_ANSWER
                turn.hidden_output = max(most - turn.least_output, 0)
            elif turn and turn.covered:
                turn.least_output = 0  # a sum holds all of it


def make_stretches(tracks: list[Track], named: Set[str]) -> tuple[list[Stretch], list[Cohort]]:
    """In order of their start. `named` holds the scopes that levers may have, besides roles and models."""
    stretches: list[Stretch] = []
    groups: list[Cohort] = []
    numbers: dict[tuple[object, ...], int] = {}
    for track, unawaited in zip(tracks, _unawaited(tracks), strict=True):
        whose, before = track.conversation, None
        agent = whose.agent if whose.agent in named else None
        marking = track.unmarked, track.leaves_tail
        traits = track.simulated, whose.chained, track.dated, *marking, len(track.turns) > 1, unawaited
        for opening, long, turns in _cut(track):
            first = turns[0]
            key = track.role, agent, id(first.model), first.tier, first.region, traits, first.format
            if key not in numbers:
                numbers[key] = len(groups)
                offer = first.model, first.tier, first.region
                groups.append(Cohort(track.role, agent, *offer, *traits, first.format))
            start, end = (first.at or 0, turns[-1].at or 0) if track.dated else (track.start, track.end)
            if before:
                before.continues = True
            before = Stretch(track, turns, numbers[key], opening, start, end, long, before, len(stretches))
            stretches.append(before)
    return sorted(stretches, key=lambda stretch: stretch.start), groups


def _cut(track: Track) -> list[tuple[Opening, bool, list[Turn]]]:
    first = track.turns[0]
    long = track.long and not first.write
    steady, stored = [first], first.stored
    cuts: list[tuple[Opening, bool, list[Turn]]] = [("first", long, steady)]
    for before, turn in pairwise(track.turns):
        rules, was_long, had = turn.model.cache, long, stored
        long = not turn.write if turn.write or turn.write_long else long
        stored, allowed = turn.stored, next_read(rules, had, turn.prompt)
        pause = (turn.at or 0) - (before.at or 0) if track.dated else 0
        if has_shrunk(before, turn):
            cuts.append(("shrank", long, steady := [turn]))
        elif turn.model is not before.model:
            cuts.append(("switched", long, steady := [turn]))
        elif (
            pause > STEADY_SECONDS
            or pause > rules.lifetime_seconds
            or long != was_long
            or turn.rates is not before.rates
            or stored < had
            or (turn.read and not allowed)
        ):
            cuts.append(("later", long, steady := [turn]))
        else:
            if turn.read != allowed:
                turn.hit = turn.read / allowed
            steady.append(turn)
    return cuts


def _unawaited(tracks: list[Track]) -> list[bool]:
    looping_roles: set[str | None] = set()
    loops: dict[str | None, list[Track]] = defaultdict(list)
    for track in tracks:
        if len(track.conversation.turns) > 1:
            looping_roles.add(track.role)
            loops[track.conversation.review].append(track)
    last_turn = {review: max(loop.end for loop in some) for review, some in loops.items()}

    def in_loop(track: Track) -> bool:
        review = track.conversation.review
        return review in loops and (
            not track.dated or loops[review][0].start <= track.start <= last_turn[review]
        )

    return [
        track.conversation.chained and track.role not in looping_roles and not in_loop(track)
        for track in tracks
    ]
