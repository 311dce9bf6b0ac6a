"""What a bot's logs come to: the bill, what a review costs, and what the bill rests on."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct, field

from harness.billing.price import Split
from harness.billing.totals import Totals
from harness.core.call import Basis
from harness.core.errors import HarnessError
from harness.core.money import ZERO, Cost, dollars
from harness.logs.attempts import check_attempts, one_currency
from harness.logs.period import Period
from harness.logs.read import NO_MODEL, Log
from harness.prices.book import age_warning
from harness.spend.change import Comparison
from harness.spend.periods import (
    comparison_of,
    last_week_of,
)
from harness.spend.pricing import Pricer
from harness.spend.subtotals import Reason, ReportedTokens, Subtotal, Unresolved
from harness.spend.sums import UNNAMED, Spend, day_name
from harness.support.stats import median_and_p95
from harness.support.text import plural
from harness.support.workers import cores, spread

_WORTH_A_WORKER = 25_000  # calls
ENOUGH_CALLS = 100  # for a week's cached share to be worth a warning


class PerReview(NamedTuple):
    mean: Decimal
    median: Decimal
    p95: Decimal


class Audit(Struct, frozen=True, kw_only=True):
    basis: Basis = "recorded"
    made_up: bool = False  # it is of the bundled sample
    sources: list[str]
    formats: list[str]
    prices: str | None = None  # None when the rows carry their own costs
    currency: str | None
    totals: Totals
    judged: bool = True  # whether the rows say which calls succeeded
    counted: bool = True  # False where a sum does not say how many calls it holds
    merged: int = 0  # rows that repeated a call
    skipped: int = 0  # rows of no known format that count no tokens
    by: Sequence[str]
    lines: dict[str, dict[str, Subtotal]]  # by model, day, agent and each of `by`: dearest or latest first
    agents: dict[str, Subtotal] = {}  # by what each agent is for, or else by its name
    unit: str = "review"  # the log's word for what stands in for one
    reviews: dict[str, Subtotal] = {}  # dearest first
    unresolved: list[Unresolved]  # the first thousand
    reasons: dict[str, Reason]
    tokens: ReportedTokens | None = None
    split: Split | None = None  # of the tokens that we priced
    by_charge: Subtotal = field(default_factory=Subtotal)  # calls priced by their provider's own charge
    unread: tuple[int, int, Decimal] = (0, 0, ZERO)  # writes with no later read: calls, tokens, cost
    period: Period = Period()
    latest: datetime | None = None
    last_week: Subtotal = field(default_factory=Subtotal)
    comparison: Comparison | None = None
    min_hit_rate: float | None = None
    assume_no_writes: bool = False
    notes: list[str] = []

    @property
    def hit_rate(self) -> float | None:
        """The cached share: by tokens, over the calls that report a read count."""
        tokens = self.tokens
        return tokens.read / tokens.prompt_with_read if tokens and tokens.prompt_with_read else None

    @property
    def per_review(self) -> PerReview | None:
        """Where a review has calls of unknown cost, these are the least that the figures can be."""
        costs = [line.low for line in self.reviews.values()]
        if not costs:
            return None
        return PerReview(round(sum(costs, ZERO) / len(costs), 12), *median_and_p95(costs))

    @property
    def gate_failed(self) -> bool:
        """A log with calls and no cache counts cannot show the rate, so it fails too."""
        if self.min_hit_rate is None or self.totals.coverage == "no_data":
            return False
        return self.hit_rate is None or self.hit_rate < self.min_hit_rate

    @property
    def last_week_failed(self) -> bool:
        """A broken week can hide in a good average."""
        share = self.last_week.cached_share
        enough = self.last_week.calls >= ENOUGH_CALLS and not self.gate_failed
        return enough and share is not None and self.min_hit_rate is not None and share < self.min_hit_rate

    @property
    def exit_code(self) -> int:
        return 2 if self.gate_failed else 0 if self.totals.coverage == "complete" else 3


def audit_log(
    log: Log,
    by: Sequence[str],
    *,
    compare_from: float | None,
    min_hit_rate: float | None,
    assume_no_writes: bool,
    compared: bool = True,
) -> Audit:
    spend = _spend(log, by, assume_no_writes)
    days = sorted(day for day in spend.days if day is not None)
    comparison, caveats = comparison_of(spend, days, compare_from) if compared else (None, [])
    by_day = {day_name(day): spend.days[day] for day in (*reversed(days), None) if day in spend.days}
    return Audit(
        basis=_basis(log),
        made_up=bool(log.made_up),
        sources=log.files,
        formats=log.formats,
        prices=", ".join(log.books),
        currency="USD",
        totals=spend.tally.totals(),
        judged=bool(spend.counts["judged"]) or not spend.models,
        counted=not spend.counts["uncounted sums"],
        merged=log.collected.counts["merged"],
        skipped=log.collected.counts["skipped"],
        by=by,
        lines={name: _dearest_first(lines) for name, lines in spend.groups.items()}
        | {"model": _dearest_first(spend.models), "day": by_day},
        agents=_dearest_first(spend.agents) if set(spend.agents) - {None} else {},
        unit=log.unit,
        reviews=_reviews(spend, log),
        unresolved=sorted(spend.unresolved, key=lambda entry: (entry.file, entry.line or 0)),
        reasons={why: reason for why, reason in spend.reasons.items() if reason.count},
        tokens=spend.tokens,
        split=spend.split,
        by_charge=Subtotal(spend.counts["by charge"], known=spend.by_charge),
        unread=spend.writes.unread(),
        period=log.period,
        latest=datetime.fromtimestamp(spend.latest, UTC) if spend.latest else None,
        last_week=last_week_of(spend, days),
        comparison=comparison,
        min_hit_rate=min_hit_rate,
        assume_no_writes=assume_no_writes,
        notes=[
            *_absent(log),
            *_assumptions(spend, log, assume_no_writes),
            *_charges(spend),
            *caveats,
            *_left_out(log),
        ],
    )


def _spend(log: Log, by: Sequence[str], assume_no_writes: bool) -> Spend:
    calls = log.collected.size
    parts = min(calls // _WORTH_A_WORKER + 1, cores())

    def add_up(index: int) -> Spend:
        part = Spend(
            by, Pricer(assume_no_writes=assume_no_writes, dated=log.period.is_bounded), after=index * calls
        )
        for entry in log.part(index, parts):
            part.add(entry)
        part.settle()
        return part

    spend, *rest = spread(add_up, range(parts))
    for later in rest:
        spend.absorb(later)
    for gap in log.gaps:
        spend.add_gap(*gap)
    for file, run in log.whole_runs():
        spend.tally.expect(run.tasks)
        for why in run.gaps:
            spend.add_gap(file, None, why)
    for name, lines in spend.groups.items():
        if list(lines) == [None] and name not in ("model", "day"):
            raise HarnessError(
                f"--by {name}: no row has that field. Name a key of the rows, with dots for nested ones."
            )
    return spend


def _basis(log: Log) -> Basis:
    if log.made_up:
        if log.made_up < len(log.files):
            raise HarnessError("The sample log is made up, and no part of a real bill. Name it alone.")
        return "simulated"
    simulated = {run.simulated for _, run in log.runs}
    if True in simulated and (False in simulated or log.has_calls):
        raise HarnessError(
            "These logs mix simulated runs with real calls, and their sum would be neither. Audit them apart."
        )
    return "simulated" if True in simulated else "recorded"


def _dearest_first(lines: Mapping[str, Subtotal] | Mapping[str | None, Subtotal]) -> dict[str, Subtotal]:
    ranked = sorted(lines.items(), key=lambda pair: pair[1].low, reverse=True)
    return {UNNAMED if value is None else value: line for value, line in ranked}


def _reviews(spend: Spend, log: Log) -> dict[str, Subtotal]:
    """An id that is unique to each call groups nothing, unless the user says that it is a review's."""
    lines = {review: line for review, line in spend.reviews.items() if review is not None}
    groups = (
        "review" in log.fields or spend.counts["uncounted sums"] or any(n.calls > 1 for n in lines.values())
    )
    return _dearest_first(lines) if groups else {}


def _assumptions(spend: Spend, log: Log, assume_no_writes: bool) -> list[str]:
    counts, tokens, book, notes = spend.counts, spend.tokens, log.book, []
    if log.made_up:
        notes.append("This log is made up: no bot made these calls.")
    if log.unused_model and spend.models:
        notes.append(
            "--model changed nothing, since every row names its model. To price these calls on another, use"
            f" `harness advise LOGS --try model={log.unused_model}`."
        )
    if book.version in log.books and (warning := age_warning(book.version, book.checked)):
        notes.append(warning)
    if None in spend.days and spend.days[None].low:
        undated = plural(spend.days[None].calls, "undated call")
        notes.append(f"Assumed for {undated}: the book's current rates, at peak hours.")
    if assume_no_writes:
        silent = plural(tokens.calls - tokens.with_write, "call")
        notes.append(f"Assumed, on request: the {silent} with no cache-write count wrote nothing.")
    if counts["no lifetime"] or log.collected.counts["totals with no lifetime"]:
        writes = (
            "writes"
            if log.collected.counts["totals with no lifetime"]
            else plural(counts["no lifetime"], "write")
        )
        notes.append(f"Assumed for {writes} with no lifetime given: the default lifetime.")
    if log.collected.counts["no region"] and not any("anthropic." in name for name in spend.models):
        notes.append(
            "Assumed for replies from Bedrock, which name no region: the global price. Others cost more."
        )
    if exclusive := log.collected.counts["exclusive"]:
        notes.append(
            f"The input count of {plural(exclusive, 'span')} is read as leaving cached tokens out, since"
            " their instrumentation reports more cached tokens than input."
        )
    return notes


def _charges(spend: Spend) -> list[str]:
    counts, notes = spend.counts, []
    if counts["by charge"]:
        notes.append(
            f"{dollars(spend.by_charge)} is the provider's own charge, for"
            f" {plural(counts['by charge'], 'call')} that the book cannot price."
        )
    if counts["charged"]:
        notes.append(
            f"The provider's own charge on {plural(counts['charged'], 'call')} is"
            f" {dollars(spend.charged, places=6)}, against our {dollars(spend.computed, places=6)} at list"
            f" rates. It differs on {counts['charge differs']:,}. Totals use ours."
        )
    return notes


def _absent(log: Log) -> list[str]:
    counts = {"sub-agent": len(log.absent_agents), "compaction": log.absent_compactions}
    absent = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
    return (
        [f"Not in the bill: the calls of {absent}, which the logs mention but do not hold."] if absent else []
    )


def _left_out(log: Log) -> list[str]:
    notes = []
    if unbilled := log.collected.counts["unbilled"]:
        notes.append(f"Not counted: {plural(unbilled, 'request')} that no provider billed.")
    if log.ignored:
        notes.append(
            f"Passed over: {plural(len(log.ignored), 'file')} with no calls, such as {log.ignored[0]}."
        )
    return notes


def audit_attempts(log: Log, tasks: list[str] | None, by: Sequence[str]) -> Audit:
    entries = [entry for table in log.attempts for entry in table.entries]
    currency = one_currency(log.attempts)
    check_attempts(entries, None if tasks is None else set(tasks))
    columns = dict.fromkeys(column for table in log.attempts for column in table.columns)
    for name in by:
        if entries and name.lower() not in columns:
            raise HarnessError(f"--by {name}: there is no such column. Choose from: {', '.join(columns)}.")
    spend = Spend(log.by, Pricer())
    spend.tally.expect(tasks or ())
    for entry in entries:
        call = entry.call
        spend.post((NO_MODEL, None, None, None, entry.groups, call.outcome, call.review), call.cost)
        if call.cost.usd is None:
            spend.place(entry.file, entry.line, call.cost)
    attempted = {entry.call.review for entry in entries}
    for task in tasks or ():
        if task not in attempted:
            why = f"task {task!r} has no attempt"
            spend.reasons[why] = Reason(count=1, high=None)
            spend.place(log.files[0], None, Cost(why=why))
    return Audit(
        sources=log.files,
        formats=["attempts"],
        currency=currency,
        totals=spend.tally.totals(),
        by=by,
        lines={name: _dearest_first(lines) for name, lines in spend.groups.items()},
        unresolved=spend.unresolved,
        reasons=spend.reasons,
    )
