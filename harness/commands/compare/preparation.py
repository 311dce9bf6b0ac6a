"""All that comes before any money is spent: the rehearsal, and the plan that it gives."""

from datetime import UTC, datetime
from itertools import combinations

from harness.commands.compare.plan import plan_of
from harness.commands.compare.planned_changes import skipped_suggestions
from harness.commands.compare.planning import Planning
from harness.commands.compare.reader import likely_reader
from harness.commands.compare.rehearsal import NOT_A_SANDBOX, rehearse_all
from harness.commands.compare.result import Compared, RehearsedCommand
from harness.commands.compare.scores import VariantScore
from harness.commands.compare.tasks import PlannedRun
from harness.commands.compare.twins import twins_warning
from harness.core.errors import HarnessError
from harness.ledger.comparison import RunStarted
from harness.live.gate import Live
from harness.prices.offers import Offer
from harness.relay.admission import AdmittedCall
from harness.relay.upstream import Upstream
from harness.support.progress import Event, Progress
from harness.support.text import plural

_REVIEW_MS = 1_800_000


def review_seconds(live: Live) -> float:
    return (live.timeout_ms or _REVIEW_MS) / 1000


def prepare(run: PlannedRun, upstream: Upstream, live: Live, progress: Progress) -> Planning:
    """Rehearses each command, and adds this start to the run's ledger in memory."""
    inputs, ledger = run.inputs, run.ledger
    changes = [*ledger.changes.values(), *run.added.changes]
    if (inputs.last or 0) > len(changes):
        progress(Event("plan", f"Warning: there are only {plural(len(changes), 'change')} to review."))
    progress(Event("plan", NOT_A_SANDBOX))
    rehearsed = rehearse_all(run.bots, changes, run.workload, upstream, review_seconds(live))
    skipped = {why: len(each) for why, each in run.added.skipped.items()}
    is_same_plan = ledger.starts and not run.added.changes
    start = RunStarted(
        at=datetime.now(UTC),
        cap=live.cap,
        repo=str(run.workload.path),
        reference=run.bots.reference,
        added=tuple(run.added.changes),
        changes_per_month=inputs.changes_per_month or run.added.per_month,
        cost_per_review=inputs.cost_per_review,
        may_lose=tuple(inputs.may_lose),
        bot=inputs.bot,
        bot_files=tuple(inputs.bot_files),
        stale_files=tuple(run.workload.stale_files(changes)),
        skipped=ledger.starts[-1].skipped if is_same_plan else skipped,
        refused=tuple(dict.fromkeys(what for each in rehearsed.values() for what in each.refused)),
    )
    ledger.add(start)
    likely = likely_reader(rehearsed[run.bots.runners[0]].calls)
    reader = _reader_offer(inputs.reader or ledger.reader, likely, upstream)
    is_fixed = bool(inputs.reader or ledger.reader)
    cap = inputs.planned_cap if live.cap is None else live.cap
    return Planning(run.bots, ledger, rehearsed, inputs.standard, reader, is_fixed, cap)


def _reader_offer(model: str | None, likely: AdmittedCall, upstream: Upstream) -> Offer:
    if model is None:
        return likely.offer
    try:
        return upstream.offer(likely.route.seller, model)
    except HarnessError as error:
        raise HarnessError(f"--reader: {error}") from error


def rehearsal_result(run: PlannedRun, planning: Planning) -> Compared:
    bots, rehearsed, start = run.bots, planning.rehearsed, run.ledger.starts[-1]
    variants = {each: rehearsed[each] for each in bots.variants if each in rehearsed}
    alike = [(one, other) for one, other in combinations(variants.values(), 2) if one.sends_as(other)]
    plan = plan_of(planning.facts)
    return Compared(
        basis="simulated",
        coverage="no_data",
        source=run.ledger.header.source,
        variants=[
            VariantScore(name=bots.name(each), asked=variants[each].asked if each in variants else {})
            for each in bots.variants
        ],
        planned=len(run.ledger.changes),
        left_out=start.skipped,
        reference=bots.reference_kind,
        reference_description=bots.reference_description,
        max_loss=planning.standard.max_loss,
        prices=run.ledger.header.prices,
        refused=list(start.refused),
        rehearsed=[
            RehearsedCommand(
                name=each.variant.name, asked=list(each.asked), floor=each.floor, reservation=each.reservation
            )
            for each in rehearsed.values()
        ],
        plan=plan,
        plan_lines=planning.lines(plan),
        suggestions=skipped_suggestions(run.added.skipped),
        caveats=planning.warnings,
        warnings=[twins_warning(one.variant.name, other.variant.name) for one, other in alike],
        notes=[planning.reader_line],
    )
