"""What a bot's logs come to: the bill, what a review costs, and what the bill rests on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from msgspec import Struct, field, structs

from harness.billing.price import Split
from harness.billing.totals import Totals
from harness.core.call import Basis
from harness.core.errors import HarnessError
from harness.core.money import ZERO, Cost
from harness.logs.attempts import check_attempts, one_currency
from harness.logs.gaps import Gap
from harness.logs.log import Log
from harness.logs.period import Period
from harness.logs.pull_requests import HOW_TO_NAME
from harness.spend.adding import add_stated, add_up
from harness.spend.alike import alike
from harness.spend.change import Comparison
from harness.spend.notes import bill_notes
from harness.spend.periods import Movement, comparison_of, last_week_of
from harness.spend.pricing import Pricer
from harness.spend.producer import ProducerCost
from harness.spend.review_costs import ReviewCosts
from harness.spend.rounds import RoundSpend, spend_by_round
from harness.spend.shortfall import Shortfall
from harness.spend.subtotals import Reason, ReportedTokens, Subtotal, Unresolved, in_order
from harness.spend.sums import LISTED, UNNAMED, Spend, day_name
from harness.support.stats import median_and_p95

ENOUGH_CALLS = 100  # for a week's cached share to be worth a warning


class PerReview(NamedTuple):
    mean: Decimal
    median: Decimal
    p95: Decimal


class Missing(NamedTuple):
    """Roughly what the bill lacks. The dollars are estimates, and None where nothing gives one."""

    unresolved: Decimal | None = None  # over and above the floor
    unsized: int = 0  # gaps that this leaves out, since nothing tells their size
    unlogged: Mapping[str, int] = {}  # calls that their producer never logs, by kind
    unlogged_cost: Decimal | None = None


class Audit(Struct, frozen=True, kw_only=True):
    basis: Basis = "recorded"
    made_up: bool = False  # it is of the bundled sample
    named: list[str]  # the paths, as the user gave them
    sources: list[str]
    formats: list[str]
    prices: str | None = None  # None when the rows carry their own costs
    currency: str | None
    totals: Totals
    judged: bool = True  # whether the rows say which calls succeeded
    counted: bool = True  # False where a sum does not say how many calls it holds
    merged: int = 0  # rows that repeated a call
    copies: int = 0  # files that were only the start of another
    skipped: int = 0  # rows of no known format that count no tokens
    by: Sequence[str]
    lines: dict[str, dict[str, Subtotal]]  # by model, day, agent and each of `by`: dearest or latest first
    agents: dict[str, Subtotal] = {}  # by what each agent is for, or else by its name
    unit: str = "review"  # the log's word for what stands in for one
    reviews: dict[str, Subtotal] = {}  # dearest first
    rounds: RoundSpend | None = None  # None: the log names no pull request
    unresolved: list[Unresolved]  # the first thousand
    reasons: dict[str, Reason]
    missing: Missing = Missing()
    producer_cost: ProducerCost | None = None  # over the rows that have both their producer's cost and ours
    tokens: ReportedTokens | None = None
    split: Split | None = None  # of the tokens that we priced
    by_charge: Subtotal = field(default_factory=Subtotal)  # calls priced by their provider's own charge
    unread: tuple[int, int, Decimal] = (0, 0, ZERO)  # writes with no later read: calls, tokens, cost
    period: Period = Period()
    latest: datetime | None = None
    last_week: Subtotal = field(default_factory=Subtotal)
    comparison: Comparison | None = None
    review_costs: ReviewCosts | None = None  # on each side of that comparison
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
    reviews = _reviews(spend, log)
    moved = comparison_of(spend, log, compare_from, names_reviews=bool(reviews)) if compared else Movement()
    by_day = {day_name(day): spend.days[day] for day in (*reversed(days), None) if day in spend.days}
    totals, producer_cost = spend.tally.totals(), spend.stated.total()
    producer_cost.add(spend.charged)
    return Audit(
        basis=_basis(log),
        made_up=bool(log.made_up),
        named=log.named,
        sources=log.files,
        formats=log.formats,
        prices=", ".join(log.books),
        currency="USD",
        totals=structs.replace(totals, high=None) if log.unlogged else totals,
        judged=bool(spend.counts.judged) or not spend.models,
        counted=not spend.counts.uncounted_sums,
        merged=log.rows.merged,
        copies=log.copies,
        skipped=log.rows.skipped,
        by=by,
        lines={name: _costliest_first(lines) for name, lines in spend.groups.items()}
        | {"model": _costliest_first(spend.models), "day": by_day},
        agents=_costliest_first(spend.agents) if set(spend.agents) - {None} else {},
        unit=log.unit,
        reviews=reviews,
        rounds=_rounds(spend, log),
        unresolved=sorted(spend.unresolved, key=in_order)[:LISTED],
        reasons=dict(sorted(spend.reasons.items(), key=lambda pair: in_order(pair[1].places[0]))),
        missing=_missing(spend, log),
        producer_cost=producer_cost if producer_cost.calls else None,
        tokens=spend.tokens,
        split=spend.split,
        by_charge=Subtotal(spend.counts.by_charge, known=spend.by_charge),
        unread=spend.writes.unread(),
        period=log.period,
        latest=datetime.fromtimestamp(spend.latest, UTC) if spend.latest else None,
        last_week=last_week_of(spend, days),
        comparison=moved.spend,
        review_costs=moved.per_review,
        min_hit_rate=min_hit_rate,
        assume_no_writes=assume_no_writes,
        notes=bill_notes(spend, log, moved.caveats, assume_no_writes=assume_no_writes),
    )


def pricer_for(log: Log, assume_no_writes: bool) -> Pricer:
    return Pricer(assume_no_writes=assume_no_writes, dated=log.period.is_bounded)


def _missing(spend: Spend, log: Log) -> Missing:
    sizes = [told.tokens for told in log.unlogged if told.tokens]
    prompt, output = sum(size[0] for size in sizes), sum(size[1] for size in sizes)
    unlogged = Shortfall(len(log.unlogged) - len(sizes), prompt, output)
    return Missing(
        unresolved=spend.shortfall.estimate(spend.priced),
        unsized=spend.shortfall.unsized,
        unlogged=dict(sorted(Counter(told.source for told in log.unlogged).items())),
        unlogged_cost=unlogged.estimate(spend.priced),
    )


def _spend(log: Log, by: Sequence[str], assume_no_writes: bool) -> Spend:
    spend, pricer = Spend(by), pricer_for(log, assume_no_writes)
    for share in log.map(partial(add_up, by, pricer_for(log, assume_no_writes), log.places)):
        spend.absorb(share)
    spend.unresolved += [Unresolved(*log.place(call), pricer.cost(call)) for call in spend.unpriced]
    for sums in alike(log.stated_sums, pricer):
        add_stated(spend, pricer, sums)
    spend.add_gaps(log.gaps)
    for file, run in log.whole_runs():
        spend.tally.expect(run.tasks)
        spend.add_gaps(Gap(file, None, why) for why in run.gaps)
    for name, lines in spend.groups.items():
        if list(lines) == [None] and name == "pr":
            raise HarnessError(f"--by pr: {HOW_TO_NAME}")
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


def _costliest_first(lines: Mapping[str, Subtotal] | Mapping[str | None, Subtotal]) -> dict[str, Subtotal]:
    ranked = sorted(lines.items(), key=lambda pair: (-pair[1].low, pair[0] or ""))
    return {UNNAMED if value is None else value: line for value, line in ranked}


def _reviews(spend: Spend, log: Log) -> dict[str, Subtotal]:
    """An id that is unique to each call groups nothing, unless it is known to be a review's."""
    lines = {review: line for review, line in spend.reviews.items() if review is not None}
    groups = spend.counts.uncounted_sums or any(line.calls > 1 for line in lines.values())
    return _costliest_first(lines) if groups or log.are_reviews(lines) else {}


def _rounds(spend: Spend, log: Log) -> RoundSpend | None:
    """A review with no time has only its place in the log, and comes before the dated ones."""
    if not log.has_calls:
        return None  # a ledger's reviews are no pushes, whatever their variants are called
    starts = spend.review_places | spend.review_starts
    rounds = log.pull_requests.rounds({name: start for name, start in starts.items() if name})
    return spend_by_round(spend.reviews, rounds)


def audit_attempts(log: Log, tasks: list[str] | None, by: Sequence[str]) -> Audit:
    rows = [row for table in log.attempts for row in table.rows]
    currency = one_currency(log.attempts)
    check_attempts(rows, None if tasks is None else set(tasks))
    columns = dict.fromkeys(column for table in log.attempts for column in table.columns)
    for name in by:
        if rows and name.lower() not in columns:
            raise HarnessError(f"--by {name}: there is no such column. Choose from: {', '.join(columns)}.")
    spend = Spend(by)
    spend.tally.expect(tasks or ())
    for row in rows:
        spend.tally.add(row.task, row.outcome, row.cost)
        for name, value in zip(by, row.groups, strict=True):
            spend.groups[name][value].add(Subtotal.of(row.cost))
        if row.cost.usd is None:
            spend.add_unresolved(row.file, row.line, row.cost)
    attempted = {row.task for row in rows}
    for task in tasks or ():
        if task not in attempted:
            spend.add_unresolved(log.files[0], None, Cost(why=f"task {task!r} has no attempt"))
    return Audit(
        named=log.named,
        sources=log.files,
        formats=["attempts"],
        currency=currency,
        totals=spend.tally.totals(),
        by=by,
        lines={name: _costliest_first(lines) for name, lines in spend.groups.items()},
        unresolved=spend.unresolved[:LISTED],
        reasons=spend.reasons,
    )
