"""Conversations made ready to replay: what can be priced, cut into runs of steady turns.

Within a run nothing expires, shrinks or changes model, whatever lever is pulled, so each turn can read
just what the one before it stored. Only its first turn needs the cache model.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from itertools import pairwise
from statistics import fmean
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
_NO_DIAGNOSIS = (None, "unavailable", "previous_message_not_found")

Opening = Literal["first", "shrank", "switched", "later"]


class PossiblePrefix(NamedTuple):
    """A prefix that an earlier conversation may have left, though nobody was seen to read it."""

    tokens: int
    age: float
    sibling: bool  # of the same review


class PricedConversation(Struct, gc=False):
    """The turns of one conversation that have a price, and what is inferred of its first prompt.

    `find_shared` fills in the fields from `shared` on, before it is cut into runs. Nothing changes it later.
    """

    logged: Conversation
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
    leader: "PricedConversation | None" = None  # the sibling with which it started
    chances: tuple[PossiblePrefix, ...] = ()
    possible: int = 0  # the most that it may share with all of its role, if nothing is known to be
    drifts: bool = False  # its role's preamble changes from time to time

    @property
    def lifetime(self) -> int:
        return self.turns[0].model.cache.lifetime(self.long)

    @property
    def unmarked(self) -> bool:
        """Its provider needs breakpoints, and every call reports that it set none."""
        for turn in self.turns:
            if not turn.reported or turn.model.cache.kind != "breakpoint" or turn.stored:
                return False
        return True

    @property
    def leaves_tail(self) -> bool:
        """It sets a breakpoint, and most turns leave what follows to be sent again in full."""
        if len(self.turns) == 1:
            return False
        behind = sum([0 < turn.stored < turn.prompt - FRAMING * 8 for turn in self.turns[:-1]])
        return behind > (len(self.turns) - 1) / 2


class CallGroup(Struct, kw_only=True, gc=False):
    """Runs of turns that any lever changes alike."""

    model: Model
    role: str | None
    agent: str | None  # only if a lever names it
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
    is_described: bool  # its agents are generic ones, which only their lead's prompt names
    first_prompt: float = 0  # the mean of its conversations'


class TurnRun(Struct, frozen=True, kw_only=True, gc=False):
    conversation: PricedConversation
    turns: list[Turn]
    group: int
    opening: Opening
    start: float
    end: float
    long: bool  # its history is stored for the long lifetime
    before: "TurnRun | None"
    number: int
    continues: bool  # another run follows

    @property
    def pause(self) -> float:
        """Seconds since its conversation's turn before."""
        return self.start - self.before.end if self.before and self.conversation.dated else 0

    @property
    def is_given(self) -> bool:
        """No rule can say what its first turn read, so a prediction takes that from the log."""
        return self.opening in ("first", "shrank") or not self.conversation.simulated

    def predicted_read(self, allowed: int) -> int:
        """Of its first turn. Recorded preambles that drift are seldom the same after a long pause."""
        if self.is_given:
            return self.turns[0].read
        return 0 if self.conversation.drifts and (self.expired or self.opening == "switched") else allowed

    @property
    def expired(self) -> bool:
        before = self.before
        return before is not None and self.pause > before.turns[0].model.cache.lifetime(before.long)


class RunToday(Struct, frozen=True, gc=False):
    """What the first pass infers of a run, as the bot is today."""

    allowed: int  # what the rules let its first turn read
    resumes: bool  # that includes its own history
    races: bool  # or what only the sibling that it started with had stored
    unstable: bool  # its conversation never reads what it should, as when a prefix changes


def is_diagnosed(turn: Turn) -> bool:
    """Its provider says why it missed the cache."""
    return turn.miss not in _NO_DIAGNOSIS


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


def priced_conversations(
    logged_conversations: Sequence[Conversation], named: Set[str]
) -> list[PricedConversation]:
    """In order of their start."""
    _correct_rules(logged_conversations)
    tokens = Counter[str | None]()
    for logged in logged_conversations:
        tokens[logged.role] += logged.turns[-1].prompt * len(logged.turns)
    roles = {role for role, _ in tokens.most_common(limits.ROLES)} | set(named)
    conversations: list[PricedConversation] = []
    for logged in logged_conversations:
        if turns := [turn for turn in logged.turns if turn.rates is not None]:
            role = logged.role if logged.role in roles else None
            simulated, dated = all(map(_follows_rules, turns)), all(turn.at for turn in turns)
            start, end = (turns[0].at, turns[-1].at) if dated else (len(conversations) * _UNDATED_STEP,) * 2
            conversations.append(
                PricedConversation(logged, role, turns, simulated, dated, start or 0, end or 0)
            )
    _find_lifetimes(conversations)
    _bound_outputs(conversations)
    return sorted(conversations, key=lambda conversation: (conversation.start, conversation.turns[0].read))


def _correct_rules(logged_conversations: Sequence[Conversation]) -> None:
    """Where the log plainly contradicts the book on a model's cache, the log is right.

    It may show a prefix stored that is under the minimum. And some hosts, such as Codex's, cache a model
    that needs markers as if it were automatic: reads advance, and nothing is ever written.
    """
    least, automatic = _caching_seen(logged_conversations)

    def corrected(model: Model) -> Model:
        rules, name = model.cache, model.name
        if rules.kind == "breakpoint" and name in automatic:
            return structs.replace(model, cache=structs.replace(rules, kind="prefix", block=_HOSTED_BLOCK))
        if rules.kind == "breakpoint" and least.get(name, rules.minimum) < rules.minimum:
            return structs.replace(model, cache=structs.replace(rules, minimum=least[name]))
        return model

    models: dict[str, Model] = {}  # one object for each name, however the log spelt it
    for logged in logged_conversations:
        for turn in logged.turns:
            name = turn.model.name
            turn.model = models.get(name) or models.setdefault(name, corrected(turn.model))


def _caching_seen(logged_conversations: Sequence[Conversation]) -> tuple[dict[str, int], set[str]]:
    """By model, the shortest prefix that was read or written; and the models that cache with no write."""
    least: dict[str, int] = {}
    writing, advancing = set(), set()
    for logged in logged_conversations:
        read = 0
        for turn in logged.turns:
            name, stored = turn.model.name, turn.read + turn.write + turn.write_long
            if 0 < stored < least.get(name, stored + 1):
                least[name] = stored
            if stored > turn.read:
                writing.add(name)
            elif turn.read > read > 0:
                advancing.add(name)
            read = turn.read
    return least, advancing - writing


def _follows_rules(turn: Turn) -> bool:
    kind = turn.model.cache.kind
    if turn.summed or kind == "unknown" or turn.rates.rates.read is None:
        return False
    return kind == "breakpoint" or not (turn.write or turn.write_long or turn.read > turn.stored)


def _find_lifetimes(conversations: list[PricedConversation]) -> None:
    """A conversation that only reads takes the lifetime of those that write on its model."""
    silent, long_models = [], set()
    for conversation in conversations:
        for turn in conversation.turns:
            if turn.write_long:
                conversation.long = True
                long_models.add(turn.model.name)
            if turn.write or turn.write_long:
                break
        else:
            silent.append(conversation)
    for conversation in silent if long_models else ():
        conversation.long = conversation.turns[0].read > 0 and conversation.turns[0].model.name in long_models


def _bound_outputs(conversations: list[PricedConversation]) -> None:
    """The next prompt holds an answer, and so bounds it. A last answer is held to a long one."""
    for conversation in conversations:
        turns = conversation.turns
        for after, turn in enumerate(turns, 1):
            if turn.output is None and not turn.covered:
                later = turns[after] if after < len(turns) else None
                grew = later is not None and later.prompt >= turn.prompt
                most = later.prompt - turn.prompt if later and grew else _LONG_ANSWER
                turn.hidden_output = max(most - turn.least_output, 0)
            elif turn.covered:
                turn.least_output = 0  # a sum holds all of it


def runs_of_turns(
    conversations: list[PricedConversation], named: Set[str]
) -> tuple[list[TurnRun], list[CallGroup]]:
    """In order of their start. `named` holds the scopes that levers may have, besides roles and models."""
    runs: list[TurnRun] = []
    groups: list[CallGroup] = []
    numbers: dict[tuple[object, ...], int] = {}
    for conversation, unawaited in zip(conversations, _unawaited(conversations), strict=True):
        whose, before = conversation.logged, None
        agent = whose.agent if whose.agent in named else None
        unmarked, leaves_tail = conversation.unmarked, conversation.leaves_tail
        cuts = _cut(conversation)
        for opening, long, turns in cuts:
            first = turns[0]
            group = CallGroup(
                role=conversation.role,
                agent=agent,
                model=first.model,
                tier=first.tier,
                region=first.region,
                simulated=conversation.simulated,
                chained=whose.chained,
                dated=conversation.dated,
                unmarked=unmarked,
                leaves_tail=leaves_tail,
                loops=len(conversation.turns) > 1,
                unawaited=unawaited,
                format=first.format,
                is_described=whose.is_described,
            )
            key = id(group.model), *structs.astuple(group)[1:]  # a model has no hash
            if key not in numbers:
                numbers[key] = len(groups)
                groups.append(group)
            start, end = (
                (first.at or 0, turns[-1].at or 0)
                if conversation.dated
                else (conversation.start, conversation.end)
            )
            before = TurnRun(
                conversation=conversation,
                turns=turns,
                group=numbers[key],
                opening=opening,
                start=start,
                end=end,
                long=long,
                before=before,
                number=len(runs),
                continues=turns is not cuts[-1][2],
            )
            runs.append(before)
    first_prompts: list[list[int]] = [[] for _ in groups]
    for run in runs:
        first_prompts[run.group].append(run.conversation.turns[0].prompt)
    for group, prompts in zip(groups, first_prompts, strict=True):
        group.first_prompt = fmean(prompts)
    return sorted(runs, key=lambda run: run.start), groups


def _cut(conversation: PricedConversation) -> list[tuple[Opening, bool, list[Turn]]]:
    first = conversation.turns[0]
    long = conversation.long and not first.write
    steady, stored = [first], first.stored
    cuts: list[tuple[Opening, bool, list[Turn]]] = [("first", long, steady)]
    for before, turn in pairwise(conversation.turns):
        rules, was_long, had = turn.model.cache, long, stored
        long = not turn.write if turn.write or turn.write_long else long
        stored, allowed = turn.stored, next_read(rules, had, turn.prompt)
        pause = (turn.at or 0) - (before.at or 0) if conversation.dated else 0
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


def _unawaited(conversations: list[PricedConversation]) -> list[bool]:
    looping_roles: set[str | None] = set()
    loops: dict[str | None, list[PricedConversation]] = defaultdict(list)
    for conversation in conversations:
        if len(conversation.logged.turns) > 1:
            looping_roles.add(conversation.role)
            loops[conversation.logged.review].append(conversation)
    last_turn = {review: max(loop.end for loop in some) for review, some in loops.items()}

    def in_loop(conversation: PricedConversation) -> bool:
        review = conversation.logged.review
        return review in loops and (
            not conversation.dated or loops[review][0].start <= conversation.start <= last_turn[review]
        )

    return [
        conversation.logged.chained and conversation.role not in looping_roles and not in_loop(conversation)
        for conversation in conversations
    ]
