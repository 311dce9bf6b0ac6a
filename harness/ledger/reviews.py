"""Each review of a ledger, with its totals and what the guard makes of it."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from harness.billing.price import Split, billed_parts, quantities, tariff_for
from harness.billing.totals import Tally, Totals
from harness.bot.modes import Design
from harness.cache.guard import Miss, judge
from harness.ledger.reading import Attempt, Ledger
from harness.ledger.schema import Lane, Plan, Stop


class Review(Struct, frozen=True):
    index: int
    lane: Lane
    plan: Plan
    entries: list[Attempt]
    totals: Totals
    stopped: Stop | None
    misses: list[Miss]
    split: Split | None  # None unless the total is known

    @property
    def design(self) -> Design:
        return Design(self.lane.mode, self.lane.series, self.plan.setup)

    @property
    def whole(self) -> bool:
        """Every task passed and nothing is missing, so it can be compared with another."""
        return self.totals.coverage == "complete" and self.totals.successes == self.totals.tasks

    @property
    def seconds(self) -> float | None:
        calls = [entry.call for entry in self.entries]
        if not calls or any(call.seconds is None for call in calls):
            return None
        return round(max(call.offset + (call.seconds or 0) for call in calls), 3)

    @property
    def digest(self) -> str | None:
        """None if it has no digest, and empty if that failed."""
        digests = [entry.call for entry in self.entries if entry.role.writes == "digest"]
        return "\n".join(call.text or "" for call in digests if call.outcome == "pass") if digests else None


def reviews_of(ledger: Ledger) -> list[Review]:
    by_lane = defaultdict(list)
    for entry in ledger.entries:
        by_lane[entry.lane].append(entry)
    reviews = []
    for index, lane in enumerate(ledger.header.lanes):
        entries = by_lane[index]
        tally = _tally(ledger, [index], entries)
        if why := ledger.lane_gap(index):
            tally.gap(why)
        totals = tally.totals(priced=ledger.priced)
        misses = [miss for entry in entries if (miss := judge(entry.call, entry.role.offer))]
        split = None if totals.total is None else sum(map(_split, entries), Split())
        reviews.append(
            Review(index, lane, ledger.plan(index), entries, totals, ledger.stops.get(index), misses, split)
        )
    return reviews


def totals_of(ledger: Ledger) -> Totals:
    tally = _tally(ledger, range(len(ledger.header.lanes)), ledger.entries)
    for why in ledger.gaps(tally.totals(priced=ledger.priced).coverage == "complete"):
        tally.gap(why)
    return tally.totals(priced=ledger.priced)


def _split(entry: Attempt) -> Split:
    offer, split = entry.role.offer, Split()
    for model, usage, _ in billed_parts(entry.call, offer, entry.others):
        if usage and (rates := tariff_for(usage, model, entry.call.moment)):
            split += rates.split(*quantities(usage, offer.long))
    return split


def _tally(ledger: Ledger, lanes: Iterable[int], entries: Iterable[Attempt]) -> Tally:
    tally = Tally()
    tally.expect((index, agent) for index in lanes for agent in ledger.header.lanes[index].tasks)
    for entry in entries:
        tally.add(entry.task, entry.call.outcome or "unknown", entry.call.cost)
    return tally
