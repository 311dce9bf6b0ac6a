"""Each design's findings on a golden set, scored beside their cost."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from msgspec import Struct

from harness.billing.expected import expected_if_known
from harness.billing.totals import Totals
from harness.bot.modes import Design
from harness.core.call import Basis
from harness.core.money import sum_if_known
from harness.ledger.reading import Ledger
from harness.ledger.reviews import Review, reviews_of, totals_of
from harness.live.needs import cap_overrun
from harness.quality.cases import Case
from harness.quality.findings import BotFinding
from harness.quality.golden import GoldenSet
from harness.quality.match import distinct, random_found, score
from harness.quality.results import CaseResult, quality
from harness.quality.saved import SavedReview, SavedReviews
from harness.summary.calls import billing_notes
from harness.summary.notes import price_notes
from harness.summary.today import TodayCost, today_cost
from harness.wire.answer import read_review

_NO_FINDING = "A case with no row counts as reviewed with no finding, at an unknown cost."
_NOT_REVIEWED = "A case with no row was not reviewed, since the file has rows for its clean cases."


class ScoredBot(Struct, frozen=True):
    """One mode on one model, or one mode of another bot."""

    mode: str
    model: str | None
    results: list[CaseResult]

    @property
    def whole(self) -> bool:
        return not any(result.failures or not result.attempted for result in self.results)

    @property
    def comparable_cost(self) -> Decimal | None:
        """A review that failed or stopped costs less, and is no saving."""
        return quality(self.results).cost if self.whole else None


class Bench(Struct, frozen=True):
    basis: Basis
    golden: GoldenSet
    tolerance: int | None  # None: the default, with which words match too
    bots: list[ScoredBot]
    run_dir: Path | None = None
    ledger: Ledger | None = None
    totals: Totals | None = None
    today: TodayCost | None = None  # over all the cases, on the first model
    notes: list[str] = []

    @property
    def cost(self) -> Decimal | None:
        """Of every design: expected if simulated."""
        return sum_if_known([quality(bot.results).cost for bot in self.bots])

    @property
    def exit_code(self) -> int:
        troubled = not all(bot.whole for bot in self.bots)
        troubled |= bool(self.ledger and cap_overrun(self.ledger))
        return 3 if troubled or (self.totals and self.totals.coverage != "complete") else 0


def score_run(golden: GoldenSet, tolerance: int | None, folder: Path, ledger: Ledger) -> Bench:
    """The ledger's changes are the set's cases, once for each setup."""
    header, count = ledger.header, len(golden.cases)
    reviews = {(review.design, review.plan.change % count): review for review in reviews_of(ledger)}
    bots = []
    costs: dict[Design, tuple[Decimal | None, None]] = {}
    for design in dict.fromkeys(design for design, _ in reviews):
        results = [
            _case_result(ledger, case, reviews.get((design, n)), tolerance)
            for n, case in enumerate(golden.cases)
        ]
        bots.append(
            ScoredBot(design.mode, ledger.roles[header.setups[design.setup].lead].offer.model.name, results)
        )
        costs[design] = bots[-1].comparable_cost, None
    notes = [
        *billing_notes(ledger),
        *header.notes,
        *price_notes((e.role.offer for e in ledger.entries), header.prices, header.prices_checked),
    ]
    today = today_cost(ledger, costs)
    return Bench(header.basis, golden, tolerance, bots, folder, ledger, totals_of(ledger), today, notes)


def _case_result(ledger: Ledger, case: Case, review: Review | None, tolerance: int | None) -> CaseResult:
    live = ledger.header.basis == "live"
    if review is None:  # the bot skips all its files, and so finds nothing at no cost
        return (
            _result(case, [], tolerance, "", cost=Decimal(0)) if live else CaseResult(case, None, Decimal(0))
        )
    if not live:
        return CaseResult(case, None, expected_if_known(ledger.loads(review.plan.loads["middle"])))
    last = {entry.call.agent: entry for entry in review.entries}
    failures = [
        f"{agent}: {e.call.failure or e.call.outcome}"
        for agent, e in last.items()
        if e.call.outcome != "pass"
    ]
    unfinished = not last.keys() >= set(review.lane.tasks) or ledger.lane_gap(review.index)
    if unfinished and review.stopped not in ("digest", "stage"):
        return CaseResult(case, None, None, failures=failures, attempted=False)
    final = ledger.cast(review.index)[-1].stage
    answers = [
        read_review(e.call.text or "")
        for e in last.values()
        if e.call.outcome == "pass" and e.role.stage == final
    ]
    verdicts = {answer.verdict for answer in answers}
    return _result(
        case,
        [
            BotFinding(text=f.issue, file=f.file, line=f.line, side=f.side)
            for a in answers
            for f in a.findings
        ],
        tolerance,
        review.digest,
        cost=sum_if_known([entry.call.cost.usd for entry in review.entries]),
        verdict=None if failures else "request_changes" if "request_changes" in verdicts else "approve",
        failures=failures,
    )


def _result(
    case: Case, findings: Sequence[BotFinding], tolerance: int | None, digest: str | None, **more: Any
) -> CaseResult:
    found = distinct(case, findings)
    return CaseResult(
        case, score(case, found, tolerance, digest), chance=random_found(case, len(found), tolerance), **more
    )


def score_file(golden: GoldenSet, modes: dict[str | None, SavedReviews], tolerance: int | None) -> Bench:
    bots, notes = [], ["All labels count as visible."]
    for mode, saved in (modes or {None: SavedReviews()}).items():
        lacking = None if saved.lists_clean_cases else SavedReview()
        results = [_saved_result(case, saved.get(case.id, lacking), tolerance) for case in golden.cases]
        bots.append(ScoredBot(mode or "findings", None, results))
        if any(case.id not in saved for case in golden.cases):
            notes.append(_NO_FINDING if lacking else _NOT_REVIEWED)
    return Bench("recorded", golden, tolerance, bots, notes=list(dict.fromkeys(notes)))


def _saved_result(case: Case, review: SavedReview | None, tolerance: int | None) -> CaseResult:
    if review is None:
        return CaseResult(case, None, None, attempted=False)
    if review.error:
        return _result(case, [], tolerance, None, cost=review.cost, failures=[review.error])
    return _result(case, review.findings, tolerance, None, cost=review.cost, verdict=review.verdict)
