"""What a run's ledger shows: each design's cost, the verdict, the hit-rate curve and the guard."""

from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path

from msgspec import Struct, structs

from harness.billing.expected import expected_if_known
from harness.billing.misses import miss_cost
from harness.billing.price import Split, tariff, tariff_for
from harness.billing.switching import is_worth_a_switch
from harness.billing.totals import Totals
from harness.bot.modes import Design
from harness.cache.guard import Miss, allowed_read, is_checked, judge
from harness.changes.diff import left_out_notes
from harness.core.call import Call
from harness.core.money import ZERO, decimal, dollars
from harness.ledger.reading import Attempt, Ledger
from harness.ledger.reviews import Review, reviews_of, totals_of
from harness.live.needs import cap_overrun
from harness.quality.citations import citations
from harness.simulate.ranking import Ranking, Upset, rank
from harness.summary.calls import billing_notes
from harness.summary.notes import price_notes
from harness.summary.today import TodayCost, today_cost
from harness.support.stats import Interval, mean_interval, share_interval
from harness.support.text import plural


class Curve(Struct, frozen=True):
    """A design's cost as its hit rate goes from none to all of the reads that the rules allow."""

    all_miss: Decimal
    all_hit: Decimal
    uncached: Decimal

    def cost(self, hit_rate: float) -> Decimal:
        return self.all_miss - (self.all_miss - self.all_hit) * decimal(hit_rate)

    @property
    def break_even(self) -> float | None:
        """The hit rate under which caching loses money. None when it never pays."""
        rate = float((self.all_miss - self.uncached) / (self.all_miss - self.all_hit))
        return max(rate, 0) if rate <= 1 else None


class DesignResult(Struct, frozen=True):
    """One design over its repeats. Figures are None unless every repeat is whole."""

    design: Design
    reviews: list[Review]
    hit_rate: Interval | None
    seconds: Interval | None = None
    cost: Decimal | None = None  # simulated: the expected cost; live: the mean
    split: Split | None = None  # the mean of the listed calls
    low: Decimal | None = None  # simulated: the assumptions' band; live: a 95% interval over repeats
    high: Decimal | None = None
    curve: Curve | None = None

    @property
    def unfit(self) -> str | None:
        return self.reviews[0].plan.unfit


class Findings(Struct, frozen=True):
    run_dir: Path
    ledger: Ledger
    totals: Totals
    reviews: list[Review]
    outcomes: dict[Design, DesignResult]
    today: TodayCost | None
    ranking: Ranking | None  # None when no winner can be declared
    upset: Upset | None
    predicted: dict[tuple[int, str | None], Call]  # live: the simulator's call for each lane and agent
    unmentioned: list[str]  # changed files that a live digest left out
    notes: list[str]

    @property
    def reviewed(self) -> bool:
        """False when the bot skips the change, or every file of it."""
        return bool(self.ledger.header.lanes)

    @property
    def best(self) -> Design | None:
        """Of those that ran. One that hides the diff from reviewers is not chosen on its price alone."""
        return (self.ranking.faithful or self.ranking.winner) if self.ranking else None

    @property
    def recommended(self) -> Design | None:
        """Today's design stays unless the best saves more than a change of wording would."""
        best, today = self.best, self.today
        cost = best and self.outcomes[best].cost
        if today is None or today.cost is None or cost is None:
            return best
        return best if is_worth_a_switch(today.cost - cost, today.cost) else today.design

    @property
    def misses(self) -> list[tuple[Review, Miss]]:
        return [(review, miss) for review in self.reviews for miss in review.misses]

    @property
    def checked(self) -> int:
        return sum(is_checked(entry.call) for entry in self.ledger.entries)

    @property
    def per_review(self) -> Decimal | None:
        """All spend, digests and failures included, over the answers with findings that passed."""
        entries = self.ledger.entries
        passed = {e.task for e in entries if e.call.outcome == "pass" and e.role.writes == "findings"}
        return self.totals.total / len(passed) if self.totals.total is not None and passed else None

    @property
    def exit_code(self) -> int:
        if cap_overrun(self.ledger):
            return 3
        if self.misses and not self.ledger.header.soft_cache:
            return 2
        return 0 if self.totals.coverage == "complete" and all(review.whole for review in self.reviews) else 3


def findings(run_dir: Path, ledger: Ledger, *, assume_no_writes: bool = False) -> Findings:
    header = ledger.header
    reviews, totals = reviews_of(ledger), totals_of(ledger)
    if not header.lanes:  # no call was due, so the cost is known to be nothing
        nothing = dict.fromkeys(("total", "known", "low", "high", "lost"), ZERO)
        totals = structs.replace(totals, coverage="complete", unresolved=0, why="not reviewed", **nothing)
    designs: dict[Design, list[Review]] = {}
    for review in reviews:
        designs.setdefault(review.design, []).append(review)
    results = {design: _result(ledger, design, repeats) for design, repeats in designs.items()}

    costs = {d: (r.cost, r.seconds.mean) for d, r in results.items() if r.cost is not None and r.seconds}
    comparable = len(costs) == len(results) and totals.coverage == "complete"
    ranking = (
        rank(costs, [design for design, result in results.items() if result.unfit]) if comparable else None
    )
    paths = list(dict.fromkeys(file.path for file in header.files))
    cited = [citations(review.digest, paths) for review in reviews if review.digest]
    return Findings(
        run_dir=run_dir,
        ledger=ledger,
        totals=totals,
        reviews=reviews,
        outcomes=results,
        today=today_cost(ledger, costs),
        ranking=ranking,
        upset=_upset(ledger, ranking, results) if ranking else None,
        predicted={(r.index, call.agent): call for r in reviews for call in ledger.predicted(r.index)},
        unmentioned=[path for path in paths if any(path not in files for files in cited)],
        notes=_notes(ledger, assume_no_writes),
    )


def _in_trial(ledger: Ledger, review: Review, trial: str) -> Decimal | None:
    return expected_if_known(ledger.loads(review.plan.loads[trial])) if trial in review.plan.loads else None


def _upset(ledger: Ledger, ranking: Ranking, results: dict[Design, DesignResult]) -> Upset | None:
    """Among the trials that the ledger holds, which at the run's own prices include any that upsets it."""
    for trial, values in ledger.header.trials.items() if ranking.rivals else ():
        priced = (
            (d, _in_trial(ledger, results[d].reviews[0], trial)) for d in (ranking.winner, *ranking.rivals)
        )
        costs = {design: cost for design, cost in priced if cost is not None}
        if ranking.winner in costs and (cheapest := min(costs, key=costs.__getitem__)) != ranking.winner:
            return Upset(cheapest, values, values)
    return None


def _result(ledger: Ledger, design: Design, repeats: list[Review]) -> DesignResult:
    live = ledger.header.basis == "live"
    spread = live and len(repeats) > 1
    entries = [entry for review in repeats for entry in review.entries]
    hit_rate = _measured_hit_rate(entries, spread) if live else _assumed_hit_rate(repeats[0], entries)
    if not all(review.whole for review in repeats):
        return DesignResult(design, repeats, hit_rate)
    seconds = mean_interval([review.seconds or 0 for review in (repeats if spread else repeats[:1])])
    splits = [review.split for review in repeats if review.split]
    if not splits:
        return DesignResult(design, repeats, hit_rate, seconds)

    split = sum(splits, Split()) / len(splits)
    cost, low, high = split.total if live else _in_trial(ledger, repeats[0], "middle"), None, None
    if spread:
        interval = mean_interval([float(one.total) for one in splits])
        low, high = (decimal(round(end or 0, 9)) for end in (interval.low, interval.high))
    elif not live:
        ends = [_in_trial(ledger, repeats[0], trial) for trial in ("middle", "cheap", "dear")]
        if len(known := [end for end in ends if end is not None]) == len(ends):
            low, high = min(known), max(known)
    curve = _curve(entries, split, len(splits)) if hit_rate else None
    return DesignResult(design, repeats, hit_rate, seconds, cost, split, low, high, curve)


def _counted(entries: Iterable[Attempt]) -> list[Attempt]:
    """The warm calls that could have hit, and that reported a count."""
    return [
        e
        for e in entries
        if e.call.usage and e.call.usage.read is not None and allowed_read(e.call, e.role.offer)
    ]


def _measured_hit_rate(entries: list[Attempt], spread: bool) -> Interval | None:
    warm = _counted(entries)
    if not warm:
        return None
    hits = sum(judge(entry.call, entry.role.offer) is None for entry in warm)
    return share_interval(hits, len(warm)) if spread else Interval(hits / len(warm))


def _assumed_hit_rate(review: Review, entries: list[Attempt]) -> Interval | None:
    """The share of the allowed reads that its expected cost takes."""
    loads = review.plan.loads["middle"]
    if reads := sum(load.read for load in loads):
        return Interval(round(sum(load.read * load.hit_rate for load in loads) / reads, 9))
    return Interval(0) if _counted(entries) else None


def _curve(entries: list[Attempt], split: Split, repeats: int) -> Curve | None:
    saved = missed = ZERO  # what the reads saved, and what the allowed reads that failed would have
    for entry in entries:
        call, offer = entry.call, entry.role.offer
        if call.usage and (rates := tariff_for(call.usage, offer.model, call.moment)):
            read = call.usage.read or 0
            each = miss_cost(rates, offer.model.cache, 1, long=offer.long)
            saved += each * read
            missed += each * max(allowed_read(call, offer) - read, 0)
    if not saved + missed:
        return None
    return Curve(split.total + saved / repeats, split.total - missed / repeats, split.uncached)


def _notes(ledger: Ledger, assume_no_writes: bool) -> list[str]:
    header = ledger.header
    notes = [*billing_notes(ledger), *header.notes, *left_out_notes([file.path for file in header.left_out])]
    notes += price_notes((entry.role.offer for entry in ledger.entries), header.prices, header.prices_checked)
    charged = [(e.call.usage, e.call.cost.usd) for e in ledger.entries if e.call.usage]
    if differing := [(usage.charge, ours) for usage, ours in charged if usage.charge_differs(ours)]:
        theirs, ours = (sum(column, ZERO) for column in zip(*differing, strict=True))
        notes.append(
            f"The provider's own charge differs from ours on {plural(len(differing), 'call')}: it says"
            f" {dollars(theirs, places=6)}, we compute {dollars(ours, places=6)}. Totals use ours; check the"
            " price book."
        )
    source = ledger.lead.offer.price_as
    if source and (rates := tariff(source)) and rates.bills_writes:
        notes.append(
            f"This price leaves out cache writes, which a local server does not report and {source.name}"
            " bills. Simulate that model to include them."
        )
    if assume_no_writes:
        notes.append("As you asked, a call with no cache-write count is taken to have written nothing.")
    return notes
