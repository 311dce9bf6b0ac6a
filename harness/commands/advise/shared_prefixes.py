"""Which conversations begin with the same text, going by the counts of their first calls.

Logs hold no text, so a prefix is known by its model and its size. One is known to be shared where a first
call read it. A marker that falls on the same token in different prompts makes it likely. Past that there is
only a chance, which widens a range and is never part of a saving.

Equal sizes are not equal text, though. Two agents whose prompts start with their own roles may each have a
prefix of 4,650 tokens, and each read its own in the next review. So each agent of a review keeps a prefix of
its own, until one is seen to read what only another can have stored.
"""

from bisect import bisect, bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from msgspec import Struct

from harness.commands.advise.runs_of_turns import PossiblePrefix, PricedConversation
from harness.spend.chains import FRAMING

TOGETHER_SECONDS = 30  # most logs time the reply, and replies that began together end apart
_RECENT = 64  # conversations among which a prefix's writer is looked for
_DEPTH = 3  # shared prefixes of one prompt; its history takes the fourth marker


class _Prefix(Struct, gc=False):
    tokens: int
    parent: "_Prefix | None" = None
    used: float = float("-inf")  # the last turn of any conversation that begins with it
    held: set[str | None] = set()  # by these reviews
    holders: dict[str | None, PricedConversation] = {}  # of each role, the last to end
    is_from_outside: bool = False  # since it was last cold, no logged call can have stored it
    is_common: bool = False  # one agent read it where only another can have stored it
    crosses: bool = False  # a review read it before any of its own calls had stored it
    prompts: dict[str | None, int] = {}  # by role, the size of a first prompt that begins with it
    recurs: bool = False  # in different reviews' prompts of different sizes

    def lineage(self, most: int | None = _DEPTH) -> list["_Prefix"]:
        """It, and then the ever shorter ones with which it begins."""
        found = [self]
        while (parent := found[-1].parent) is not None and len(found) != most:
            found.append(parent)
        return found


def find_shared(conversations: Sequence[PricedConversation]) -> None:
    """Fill in what each conversation shares. They are in order of their start."""
    alike: dict[tuple[str, bool], list[PricedConversation]] = defaultdict(list)
    for conversation in conversations:
        if conversation.simulated:
            alike[conversation.turns[0].model.name, conversation.dated].append(conversation)
    for some in alike.values():
        _find_leaders(some)
        tree = _Tree()
        for conversation in some:
            tree.add(conversation)
        roles: dict[str | None, list[PricedConversation]] = defaultdict(list)
        for conversation in some:
            roles[conversation.role].append(conversation)
        for peers in roles.values():
            if not tree.guess_preambles(peers):
                _chances_between_reviews(peers)
        _chances_between_siblings(some)
        tree.describe(some)


def _find_leaders(conversations: Iterable[PricedConversation]) -> None:
    leaders: dict[str | None, PricedConversation] = {}
    for conversation in conversations:
        leader = leaders.get(conversation.logged.review)
        if leader and conversation.dated and conversation.start - leader.start <= TOGETHER_SECONDS:
            conversation.leader = leader
        else:
            leaders[conversation.logged.review] = conversation


class _Tree:
    """The prefixes of one model, each under the shorter one with which it begins."""

    def __init__(self) -> None:
        self._prefixes: dict[int, _Prefix] = {}
        self._deepest: dict[int, _Prefix] = {}  # by the id of a conversation
        self._doubted: set[int] = set()  # conversations whose preamble is a guess between two
        self._recent: deque[tuple[int, int, PricedConversation]] = deque(maxlen=_RECENT)  # read, stored

    def add(self, conversation: PricedConversation) -> None:
        first, review = conversation.turns[0], conversation.logged.review
        stored = first.stored
        if first.read:
            prefix = self._of_size(first.read)
            if prefix.used < conversation.start - conversation.lifetime:
                writers = self._writers(conversation)
                prefix.is_from_outside = not writers
                for writer in writers:
                    self._join(writer, prefix)
            prefix.crosses |= review not in prefix.held or (review is None and conversation.leader is None)
            prefix.is_common = prefix.is_common or self._reads_another_agents(conversation, prefix)
            self._join(conversation, prefix)
        if first.write and first.write_long:  # the lifetime changes at a marker
            self._join(conversation, self._of_size(first.read + first.write_long))
        elif first.read < stored < first.prompt - FRAMING:
            # A marker short of the end is there to share.
            self._join(conversation, self._of_size(stored))
        self._recent.appendleft((first.read, stored, conversation))

    def _of_size(self, tokens: int) -> _Prefix:
        return self._prefixes.get(tokens) or self._prefixes.setdefault(tokens, _Prefix(tokens))

    def _able_to_store(self, reader: PricedConversation) -> list[PricedConversation]:
        """Those that wrote past the end of what it read, in time for it. The latest first."""
        tokens, since = reader.turns[0].read, reader.start - reader.lifetime
        return [one for read, stored, one in self._recent if read < tokens <= stored and one.end >= since]

    def _reads_another_agents(self, reader: PricedConversation, prefix: _Prefix) -> bool:
        since, own = reader.start - reader.lifetime, prefix.holders.get(reader.role)
        if prefix.used < since or prefix.is_from_outside:
            return False
        if own is None or own.end < since - TOGETHER_SECONDS:
            own = next((one for one in self._able_to_store(reader) if one.role == reader.role), None)
        if own is None:
            return True
        review = reader.logged.review
        is_sibling = own.logged.review == review if review else reader.leader is (own.leader or own)
        return is_sibling and own.turns[0].read < prefix.tokens

    def _writers(self, reader: PricedConversation) -> list[PricedConversation]:
        """The latest that can have stored what it read, by preference of its own role, and their siblings."""
        whose, able = reader.logged, self._able_to_store(reader)
        own_role = (conversation for conversation in able if conversation.role == reader.role)
        own_review = (conversation for conversation in able if conversation.logged.review == whose.review)
        writer = next(own_role, None) or next(own_review, None)
        if writer is None:
            return []
        return [
            conversation
            for conversation in able
            if (conversation.leader or conversation) is (writer.leader or writer)
        ]

    def _join(self, conversation: PricedConversation, prefix: _Prefix) -> None:
        deepest = self._deepest.get(id(conversation))
        if deepest is None or deepest.tokens < prefix.tokens:
            prefix.parent = prefix.parent or deepest
            self._deepest[id(conversation)] = prefix
        elif deepest is not prefix and all(one is not prefix for one in deepest.lineage(None)):
            child = [one for one in deepest.lineage(None) if one.tokens > prefix.tokens][-1]
            prefix.parent, child.parent = prefix.parent or child.parent, prefix
        whose, size = conversation.logged, conversation.turns[0].prompt
        for one in prefix.lineage():
            if conversation.end > one.used:
                one.used = conversation.end
            elsewhere = whose.review is None or whose.review not in one.held
            one.recurs |= one.prompts.setdefault(conversation.role, size) != size and elsewhere
            one.held.add(whose.review)
            if conversation.end >= one.holders.get(conversation.role, conversation).end:
                one.holders[conversation.role] = conversation

    def guess_preambles(self, peers: Sequence[PricedConversation]) -> bool:
        """A cold start has the preamble that its role read around that time. False if it never read one."""
        readers = [
            conversation
            for conversation in peers
            if (read := conversation.turns[0].read) and self._prefixes[read].crosses
        ]
        times = [conversation.start for conversation in readers]
        drifts = len({conversation.turns[0].read for conversation in readers}) > 1
        for conversation in peers if readers else ():
            conversation.drifts = drifts
            first, place = conversation.turns[0], bisect(times, conversation.start)
            sizes = [reader.turns[0].read for reader in readers[max(place - 1, 0) : place + 1]]
            if not first.read and sizes[-1] <= (first.stored or first.prompt):
                self._join(conversation, self._prefixes[sizes[-1]])
                if sizes[0] != sizes[-1]:
                    self._doubted.add(id(conversation))
        return bool(readers)

    def describe(self, conversations: Sequence[PricedConversation]) -> None:
        for prefix in self._prefixes.values():
            for shorter in prefix.lineage() if prefix.is_common else ():
                shorter.is_common = True
        started: dict[tuple[int, str | None], int] = defaultdict(int)  # with one leader, by role
        for conversation in conversations:
            key = id(conversation.leader or conversation), conversation.role
            started[key] += 1
            if deepest := self._deepest.get(id(conversation)):
                self._describe(conversation, deepest, started[key])

    def _describe(self, conversation: PricedConversation, deepest: _Prefix, number: int) -> None:
        """`number` is its place among those of its role that started together."""
        shared = []
        for one in deepest.lineage():
            name = f"{one.tokens}" if one.is_common else f"{one.tokens} for {conversation.role} {number}"
            shared.append(
                (name if one.crosses or one.recurs else f"{name} of {conversation.logged.review}", one.tokens)
            )
            if one.crosses and not conversation.sure and id(conversation) not in self._doubted:
                conversation.sure = one.tokens
            if one.is_common and not conversation.sure_of_siblings:
                conversation.sure_of_siblings = one.tokens
        conversation.shared = tuple(reversed(shared))


def _chances_between_reviews(peers: Sequence[PricedConversation]) -> None:
    """A role's first prompts may share all of the shortest, unless one that set markers found it not so."""
    shortest = min(conversation.turns[0].prompt for conversation in peers)
    uses = sorted(
        turn.at or 0 if conversation.dated else conversation.start
        for conversation in peers
        for turn in conversation.turns
    )
    ages = [
        (conversation, conversation.start - uses[place - 1])
        for conversation in peers
        if conversation.leader is None and (place := bisect_left(uses, conversation.start))
    ]
    refuted = any(age <= conversation.lifetime and conversation.turns[0].stored for conversation, age in ages)
    for conversation, age in ages:
        if not refuted or age <= conversation.lifetime:
            conversation.chances += (PossiblePrefix(shortest, age, False),)
    for conversation in peers if len(peers) > 1 and not refuted else ():
        conversation.possible = shortest


def _chances_between_siblings(conversations: Iterable[PricedConversation]) -> None:
    """Two agents of a review may share all of the shorter first prompt, unless one was seen to read less."""
    latest: dict[str | None, PricedConversation] = {}
    for conversation in conversations:
        review = conversation.logged.review
        other = conversation.leader or (latest.get(review) if review is not None else None)
        if other and conversation.turns[0].read <= other.turns[0].read:
            tokens = min(conversation.turns[0].prompt, other.turns[0].stored or other.turns[0].prompt)
            conversation.chances += (PossiblePrefix(tokens, max(conversation.start - other.end, 0), True),)
        if conversation.leader:
            conversation.chances += tuple(
                chance for chance in conversation.leader.chances if not chance.sibling
            )
        latest[review] = conversation
