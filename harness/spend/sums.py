"""The sums of a log's calls: by model, day, review, agent and group, and what is unresolved."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cache
from math import inf
from operator import add, attrgetter
from typing import Any

from msgspec import structs

from harness.billing.price import Split
from harness.billing.totals import Tally
from harness.core.money import ZERO, Cost
from harness.core.usage import TokenSum
from harness.logs.call import LoggedCall
from harness.logs.gaps import Gap
from harness.spend.change import Mix
from harness.spend.producer import ProducerCost, ProducerCosts
from harness.spend.shortfall import Priced, Shortfall
from harness.spend.subtotals import Reason, ReportedTokens, Subtotal, Unresolved, in_order
from harness.spend.unread import UnreadWrites
from harness.support.counts import Counters
from harness.support.times import DAY

UNDATED, UNNAMED = "undated", "(none)"
LISTED = 1000  # unresolved entries that are kept with their places


@cache
def day_name(day: int | None) -> str:
    return UNDATED if day is None else f"{datetime.fromtimestamp(day * DAY, UTC):%Y-%m-%d}"


def keep_earliest(starts: dict[str | None, float], times: Iterable[tuple[str | None, float]]) -> None:
    for review, time in times:
        if time < starts.get(review, inf):
            starts[review] = time


class CallCounts(Counters):
    """The calls that an estimate, an assumption, a charge or a sum applies to."""

    priced: int = 0  # by the book's rates
    ended: int = 0  # of those, single calls whose output is known
    ended_output: int = 0  # their tokens
    no_lifetime: int = 0  # they wrote to the cache, and do not say for how long
    by_charge: int = 0  # priced by their provider's own charge
    charge_differs: int = 0  # from our price
    judged: int = 0  # groups that say whether they succeeded
    uncounted_sums: int = 0  # groups that do not say how many calls they hold


class Spend:
    """Those of several shares of a log add up."""

    def __init__(self, by: Sequence[str]) -> None:
        self.tally, self.tokens, self.writes = Tally(), ReportedTokens(), UnreadWrites()
        self.split, self.priced_tokens = Split(), TokenSum()  # of the calls that the book's rates price
        self.models: dict[str, Subtotal] = defaultdict(Subtotal)
        self.days: dict[int | None, Subtotal] = defaultdict(Subtotal)
        self.reviews: dict[str | None, Subtotal] = defaultdict(Subtotal)
        self.agents: dict[str | None, Subtotal] = defaultdict(Subtotal)
        self.groups: dict[str, dict[str | None, Subtotal]] = {name: defaultdict(Subtotal) for name in by}
        self.mixes: dict[tuple[int, str], Mix] = defaultdict(Mix)  # by day and model
        self.review_starts: dict[str | None, float] = {}  # the time of each review's first dated call
        self.review_places: dict[str | None, float] = {}  # where in the log its first undated one is
        self.turned_away: Counter[str | None] = Counter()  # each review's calls that got an unbilled error
        self.unpriced: list[LoggedCall] = []  # the first of the calls whose cost is unknown
        self.unresolved: list[Unresolved] = []
        self.reasons: dict[str, Reason] = defaultdict(Reason)
        self.shortfall = Shortfall()
        self.counts = CallCounts()
        self.stated = ProducerCosts()  # of the calls that have both the producer's reckoning and ours
        self.charged = ProducerCost()  # of those that have both the provider's charge and ours
        self.by_charge = ZERO  # over those that have only the provider's
        self.earliest, self.latest = inf, 0.0

    @property
    def priced(self) -> Priced:
        counts = self.counts
        return Priced(counts.priced, self.priced_tokens, self.split, counts.ended, counts.ended_output)

    def absorb(self, other: "Spend") -> None:
        self.tally.absorb(other.tally)
        self.writes.absorb(other.writes)
        self.tokens = ReportedTokens(*map(add, structs.astuple(self.tokens), structs.astuple(other.tokens)))
        self.split += other.split
        self.priced_tokens.add_tokens(other.priced_tokens)
        for ours, theirs in zip(self._tables(), other._tables(), strict=True):
            for key in ours.keys() & theirs.keys():
                theirs[key].add(ours[key])
            ours |= theirs
        keep_earliest(self.review_starts, other.review_starts.items())
        keep_earliest(self.review_places, other.review_places.items())
        self.turned_away.update(other.turned_away)
        self.unpriced += other.unpriced
        self.keep_first_unpriced()
        self.shortfall.add(other.shortfall)
        self.counts.add(other.counts)
        self.stated.absorb(other.stated)
        self.charged.add(other.charged)
        self.by_charge += other.by_charge
        self.earliest, self.latest = min(self.earliest, other.earliest), max(self.latest, other.latest)

    def keep_first_unpriced(self) -> None:
        self.unpriced = sorted(self.unpriced, key=attrgetter("part", "line"))[:LISTED]

    def _tables(self) -> list[dict[Any, Any]]:
        return [
            self.models,
            self.days,
            self.reviews,
            self.agents,
            self.mixes,
            self.reasons,
            *self.groups.values(),
        ]

    def add_gaps(self, gaps: Iterable[Gap]) -> None:
        """What is missing, and is no call of the log. Those of one cause are told with the first's file."""
        told: dict[str, str] = {}
        for gap in sorted(gaps, key=in_order):
            self.tally.gap("parts of the log cannot be read" if gap.line else gap.why)
            self.add_unresolved(gap.file, gap.line, Cost(why=gap.told), told.setdefault(gap.why, gap.told))
            self.shortfall.calls += gap.calls or 0
            self.shortfall.unsized += gap.calls is None

    def add_unresolved(self, file: str, line: int | None, cost: Cost, reason: str | None = None) -> None:
        self.reasons[reason or cost.why or ""].add(Reason([(file, line)], 1, cost.low, cost.high))
        self.unresolved.append(Unresolved(file, line, cost))
