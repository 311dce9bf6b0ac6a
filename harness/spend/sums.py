"""Adding up logged calls. Prices are linear, so tokens are summed by rate and each sum is priced once."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from math import inf
from operator import add
from typing import Any

from msgspec import structs

from harness.billing.price import Split, Tariff, quantities
from harness.billing.totals import Tally
from harness.core.call import Outcome
from harness.core.money import ZERO, Cost
from harness.core.usage import NOTHING, TokenSum, Usage
from harness.logs.entry import Entry
from harness.logs.fields import own_value
from harness.spend.change import Mix
from harness.spend.pricing import Pricer
from harness.spend.subtotals import PLACES, Reason, ReportedTokens, Subtotal, UnreadWrites, Unresolved
from harness.support.times import DAY

UNDATED, UNNAMED = "undated", "(none)"
PLACEHOLDER = "its output count is a placeholder, logged before the answer ended"
_LISTED = 1000  # unresolved entries that are kept with their places
_CELLS = 20_000  # sums held before they are priced


# Where a call's spend is shown: its model, day, review, agent and groups, then its outcome and task.
SpendLabels = tuple[str, int | None, str | None, str | None, tuple[str | None, ...], Outcome | None, Hashable]


_CellKey = tuple[
    SpendLabels, Tariff, bool, bool, bool
]  # and whether the output, read and write are unreported


class _Cell(TokenSum, gc=False):
    """Calls that are shown and priced alike. It starts with what `Tariff.split` takes."""

    web_searches: int = 0
    file_searches: int = 0
    calls: int = 0
    hits: int = 0


@cache
def day_name(day: int | None) -> str:
    return UNDATED if day is None else f"{datetime.fromtimestamp(day * DAY, UTC):%Y-%m-%d}"


class Spend:
    def __init__(self, by: Sequence[str], pricer: Pricer, *, after: int = 0) -> None:
        """`after`: how many calls may come before the first that this one is given."""
        self.tally, self.tokens, self.split, self.writes = (
            Tally(),
            ReportedTokens(),
            Split(),
            UnreadWrites(after),
        )
        self.models: dict[str, Subtotal] = defaultdict(Subtotal)
        self.days: dict[int | None, Subtotal] = defaultdict(Subtotal)
        self.reviews: dict[str | None, Subtotal] = defaultdict(Subtotal)
        self.agents: dict[str | None, Subtotal] = defaultdict(Subtotal)
        self.groups: dict[str, dict[str | None, Subtotal]] = {name: defaultdict(Subtotal) for name in by}
        self.mixes: dict[tuple[int, str], Mix] = defaultdict(Mix)  # by day and model
        self.review_days: dict[str | None, int] = {}  # the day on which each review began
        self.unresolved: list[Unresolved] = []
        self.reasons: dict[str, Reason] = defaultdict(Reason)
        self.counts: Counter[str] = Counter()  # of calls that rest on an assumption, a charge or a sum
        self.charged = self.computed = ZERO  # over the calls that have both the provider's charge and ours
        self.by_charge = ZERO  # over those that have only the provider's
        self.earliest, self.latest = inf, 0.0
        self._by, self._pricer = by, pricer
        self._cells: dict[_CellKey, _Cell] = {}

    def add(self, entry: Entry) -> None:
        call, model, early = entry.call, entry.model, entry.early_output
        usage, time = call.usage, call.at or entry.near
        if time and time > self.latest:
            self.latest = time
        if time and time < self.earliest:
            self.earliest = time
        day, task = int(time // DAY) if time else None, entry.run and entry.run.task
        groups = self._groups(entry) if self._by else ()
        labels = model.name, day, call.review, call.role or call.agent, groups, call.outcome, task
        rates = self._pricer.exact_rates(entry)
        if usage is None or rates is None:
            self._add_unpriced(entry, labels)
            return

        long = entry.run is not None and entry.run.long
        fresh, read, write, write_long, output, web, files = quantities(usage, long)
        unended = early is not None and not entry.covered
        if unended:
            output = early or 0
            self._list_unended(entry, rates, (fresh, read, write, write_long, output, web, files))
        elif usage.charged is not None:
            self._compare(usage, rates.split(fresh, read, write, write_long, output, web, files).total)
        key = labels, rates, unended, usage.read is None, usage.write is None
        cell = self._cells.get(key) or self._new_cell(key)
        cell.fresh += fresh
        cell.read += read
        cell.write += write
        cell.write_long += write_long
        cell.output += output
        cell.web_searches += web
        cell.file_searches += files
        cell.calls += entry.requests or 1
        cell.hits += read > 0
        if usage.summed:
            self.counts["uncounted sums"] += entry.requests is None
        elif read or write or write_long:
            rate = rates.write_long if write_long > write else rates.write
            self.writes.add(model.name, time, read, write + write_long, rate)
        if write and usage.write_long is None and not long and rates.rates.write_long is not None:
            self.counts["no lifetime"] += 1

    def _groups(self, entry: Entry) -> tuple[str | None, ...]:
        given = entry.groups or [None] * len(self._by)
        return tuple(value or own_value(entry, name) for name, value in zip(self._by, given, strict=True))

    def _new_cell(self, key: _CellKey) -> _Cell:
        if len(self._cells) >= _CELLS:
            self.settle()
        return self._cells.setdefault(key, _Cell())

    def settle(self) -> None:
        """Price the sums that are waiting."""
        for (labels, rates, unended, no_read, no_write), cell in self._cells.items():
            *counts, calls, hits = structs.astuple(cell)
            split, prompt = rates.split(*counts), cell.prompt
            self.split += split
            cost = Cost(why=PLACEHOLDER, low=split.total) if unended else Cost(split.total)
            self.post(labels, cost, calls, cell.read, 0 if no_read else prompt)
            read, write = None if no_read else cell.read, None if no_write else cell.write
            output = None if unended else cell.output
            self.tokens.add_usage(
                Usage(prompt, cell.fresh, read, write, cell.write_long, output), calls, hits
            )
            self.tokens.early_output += cell.output * unended
            if labels[1] is not None:
                self.mixes[labels[1], labels[0]].add_priced(calls, counts, rates)
        self._cells.clear()

    def absorb(self, later: "Spend") -> None:
        """Add the settled spend of the calls that came next."""
        self.tally.absorb(later.tally)
        self.writes.absorb(later.writes)
        self.tokens = ReportedTokens(*map(add, structs.astuple(self.tokens), structs.astuple(later.tokens)))
        self.split += later.split
        for ours, theirs in zip(self._tables(), later._tables(), strict=True):
            for key, part in theirs.items():
                ours[key].add(part)
        self.unresolved = (self.unresolved + later.unresolved)[:_LISTED]
        for review, day in later.review_days.items():
            self.review_days[review] = min(day, self.review_days.get(review, day))
        self.counts.update(later.counts)
        self.charged += later.charged
        self.computed += later.computed
        self.by_charge += later.by_charge
        self.earliest, self.latest = min(self.earliest, later.earliest), max(self.latest, later.latest)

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

    def post(
        self, labels: SpendLabels, cost: Cost, calls: int = 1, read: int = 0, prompt_with_read: int = 0
    ) -> None:
        """`cost` is of all these calls together."""
        model, day, review, agent, groups, outcome, task = labels
        self.tally.add(task, outcome or "unknown", cost, calls)
        self.counts["judged"] += outcome is not None
        if cost.usd is None:
            line = Subtotal(calls, calls, ZERO, cost.low, read, prompt_with_read)
            self.reasons[cost.why or ""].add(Reason([], calls, cost.low, cost.high))
        else:
            line = Subtotal(calls, 0, cost.usd, cost.usd, read, prompt_with_read)
        if day is not None and day < self.review_days.get(review, day + 1):
            self.review_days[review] = day
        for total in (self.models[model], self.days[day], self.reviews[review], self.agents[agent]):
            total.add(line)
        for name, value in zip(self._by, groups, strict=True):
            self.groups[name][value].add(line)

    def add_gap(self, file: str, line: int | None, why: str) -> None:
        """Something that is missing, and is no call."""
        self.tally.gap("parts of the log cannot be read" if line else why)
        self.reasons[why].add(Reason(count=1, high=None))
        self.place(file, line, Cost(why=why))

    def place(self, file: str, line: int | None, cost: Cost) -> None:
        places = self.reasons[cost.why or ""].places
        if len(places) < PLACES:
            places.append((file, line))
        if len(self.unresolved) < _LISTED:
            self.unresolved.append(Unresolved(file, line, cost))

    def _list_unended(self, entry: Entry, rates: Tariff, counts: tuple[int, ...]) -> None:
        if len(self.unresolved) < _LISTED or len(self.reasons[PLACEHOLDER].places) < PLACES:
            self.place(entry.file, entry.line, Cost(why=PLACEHOLDER, low=rates.split(*counts).total))

    def _add_unpriced(self, entry: Entry, labels: SpendLabels) -> None:
        usage, calls = entry.call.usage, entry.requests or 1
        self.counts["uncounted sums"] += entry.requests is None
        if usage == NOTHING:  # unbilled, whatever the model
            return self.post(labels, Cost(ZERO))
        charge = self._pricer.charge(entry)
        if usage is None or charge is None:
            cost = self._pricer.bounds(entry)
        else:
            cost = Cost(charge)
            self.by_charge += charge
            self.counts["by charge"] += calls
            if labels[1] is not None:
                self.mixes[labels[1], labels[0]].add_charged(calls, quantities(usage), charge)
        if cost.usd is None:
            self.place(entry.file, entry.line, cost)
        if usage is None or self._pricer.may_be_outside(entry):
            return self.post(labels, cost, calls)
        self.tokens.add_usage(usage)
        self.tokens.early_output += 0 if entry.covered else entry.early_output or 0
        return self.post(labels, cost, calls, usage.read or 0, 0 if usage.read is None else usage.prompt or 0)

    def _compare(self, usage: Usage, cost: Decimal) -> None:
        self.charged += usage.charge or ZERO
        self.computed += cost
        self.counts["charged"] += 1
        self.counts["charge differs"] += usage.charge_differs(cost)
