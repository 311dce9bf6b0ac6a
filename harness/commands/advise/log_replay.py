"""A log's own traffic, ready to be played again with levers pulled. It gives tokens, and never money.

Take one agent's three calls, on a cache that lives for five minutes:

    call   time   prompt     read   written
    A      0:00   10,000        0    10,000
    B      0:20   11,000   10,000     1,000
    C      9:00   12,000        0    12,000

They are one *conversation*. It is cut into *runs of turns* wherever a lever could change what is read: at a
pause, a shrunken history or another model. Here that gives [A, B] and [C]. Within a run, each turn reads what
the one before it stored, whatever the lever, so only a run's first turn needs the cache model. Runs that
every lever treats alike, such as those of one role on one model, are a *group*.

The first *pass* plays the runs as they are, and infers for each what the rules let its first turn read.
For A that is nothing, and for C nothing too, since B's entry had expired. The log agrees, so the rules
explain this log exactly.

A lever then has an *effect* on each group, and a new pass plays the runs with it. Under ttl=1h, B's entry is
alive at 9:00, so C reads 11,000 and writes 1,000, and every write is for the hour. The saving is the price of
the logged tokens less the price of these.

Had B read nothing, no rule would explain it. Such a difference between the log and the first pass stays in
every later pass. So a pass with no lever is the log itself, and the rules' own error cancels.

Some things a log cannot tell. Had C come an hour after B to the second, it might or might not find the entry.
A pass settles each such doubt by its *outlook*: the likely one gives the saving, and the worst and the best
give its range.

So the steps come in this order, and none changes what an earlier one found:

    priced_conversations   the turns that have a price, and their lifetimes     runs_of_turns.py
    find_shared            what each conversation's first prompt shares         shared_prefixes.py
    runs_of_turns          the runs, and their groups                           runs_of_turns.py
    first_pass             a `RunToday` for each run                            first_pass.py
    play                   any number of passes with levers                     replay_pass.py
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence, Set
from decimal import Decimal
from functools import cached_property
from itertools import chain

from harness.commands.advise.counts import CountsByRates, as_logged, bills, by_rates, no_sums
from harness.commands.advise.effects import LeverEffect
from harness.commands.advise.first_pass import first_pass
from harness.commands.advise.outlook import Outlook
from harness.commands.advise.replay_pass import ReplayPass
from harness.commands.advise.runs_of_turns import (
    PricedConversation,
    TurnRun,
    priced_conversations,
    runs_of_turns,
)
from harness.commands.advise.shared_prefixes import find_shared
from harness.spend.chains import Conversation, Turn

Roles = Set[str | None]

_WHOLE_UP_TO, _NEARLY_ALL = 4000, 0.9  # conversations, and the share of them that are single calls
_STRETCHES, _STRETCH = 12, 200  # conversations in each
_FEWEST_REVIEWS = 5  # in a stretch


class LogReplay:
    def __init__(
        self, conversations: list[PricedConversation], named: Set[str], unstable: Set[int] | None = None
    ):
        """See `replay_of` and `first_pass`."""
        self.conversations, self._named = conversations, named
        self.runs, self.groups = runs_of_turns(conversations, named)
        self.calls = sum([len(conversation.turns) for conversation in conversations])
        self.observed, self._steady = _logged(self.runs)
        self.predicted, self.today, self.unstable = first_pass(self.runs, self.groups, unstable)
        holders: dict[tuple[str, str], set[str | None]] = defaultdict(set)
        for conversation in self.conversations:
            for name, _ in conversation.shared:
                holders[conversation.turns[0].model.name, name].add(conversation.role)
        self._links = {frozenset(roles) for roles in holders.values() if len(roles) > 1}

    @property
    def cost(self) -> Decimal:
        """Of the logged tokens."""
        return bills(self.observed, [None] * len(self.groups))[None].cost

    @cached_property
    def reviews(self) -> set[str]:
        return {review for one in self.conversations if (review := one.logged.review)}

    @cached_property
    def longest(self) -> list[tuple[int, int]]:
        """For each group, the tokens of its longest prompt and of its longest answer."""
        turns: list[list[Turn]] = [[] for _ in self.groups]
        for run in self.runs:
            turns[run.group] += run.turns
        return [
            (max([turn.prompt for turn in some]), max([turn.output or 0 for turn in some])) for some in turns
        ]

    def sample(self) -> list["LogReplay"]:
        """Even stretches of a long log of single calls, each as a log of its own. Others are kept whole.

        A single call is a run to itself, so a pass over many takes about as long as reading them did.
        """
        count = len(self.conversations)
        singles = sum([len(conversation.turns) == 1 for conversation in self.conversations])
        if count <= _WHOLE_UP_TO or singles < _NEARLY_ALL * count:
            return [self]
        reviews: dict[object, list[PricedConversation]] = defaultdict(list)
        for conversation in self.conversations:
            reviews[conversation.logged.review or id(conversation.leader or conversation)].append(
                conversation
            )
        ordered, length = list(reviews.values()), len(reviews) * _STRETCH // count
        if length < _FEWEST_REVIEWS:
            return [self]
        starts = (len(ordered) * number // _STRETCHES for number in range(_STRETCHES))
        stretches = (list(chain(*ordered[start : start + length])) for start in starts)
        return [LogReplay(stretch, self._named, self.unstable) for stretch in stretches]

    def sharing_with(self, roles: Roles) -> set[str | None]:
        """These roles, and all that shared prefixes link them to."""
        found = set(roles)
        while more := {role for linked in self._links if linked & found for role in linked} - found:
            found |= more
        return found

    def costs_by_role(self, reviews: Container[str]) -> dict[str | None, Decimal]:
        """Of the logged tokens of those reviews."""
        counts, _ = _logged(run for run in self.runs if run.conversation.logged.review in reviews)
        return {role: bill.cost for role, bill in bills(counts, [g.role for g in self.groups]).items()}

    def play(self, effects: Sequence[LeverEffect], outlook: Outlook, skipped: Set[str]) -> ReplayPass:
        """Its sums are of every group, without the `skipped` reviews."""
        runs, steady = self.runs, self._steady
        if skipped:
            runs = [run for run in runs if run.conversation.logged.review not in skipped]
            _, steady = _logged(runs)
        roles = self.sharing_with(
            {g.role for g, effect in zip(self.groups, effects, strict=True) if effect.applied}
        )
        played = [group.role in roles for group in self.groups]
        replay_pass = ReplayPass(effects, outlook)
        for run in runs:
            if played[run.group]:
                replay_pass.play(run, self.today[run.number])
        for (group, rates), counts in steady.items():
            if played[group] and not effects[group].recounts:
                replay_pass.sums[group, rates].add(counts, effects[group].long)
        for (group, rates), counts in self.observed.items():
            if not played[group]:
                replay_pass.sums[group, rates].add(counts)
        return replay_pass


def replay_of(logged: Sequence[Conversation], named: Set[str] = frozenset()) -> LogReplay:
    """`named` holds the agents that a lever's scope may name."""
    conversations = priced_conversations(logged, named)
    find_shared(conversations)
    return LogReplay(conversations, named)


def _logged(runs: Iterable[TurnRun]) -> tuple[CountsByRates, CountsByRates]:
    """The tokens of all turns, and of those after the first of each run."""
    every, steady = no_sums(), no_sums()
    for run in runs:
        first, later = run.turns[0], run.turns[1:]
        rates = first.rates if first.summed else first.rates.tier(first.prompt)
        every[run.group, rates].add_turn(first)
        for rates, part in by_rates(first.rates, [turn.prompt for turn in later]) if later else ():
            steady[run.group, rates].add(as_logged(later[part]))
    for key, counts in steady.items():
        every[key].add(counts)
    return every, steady
