"""The result of a run of commands, from its ledger."""

from collections import defaultdict

from msgspec import structs

from harness.billing.notes import assumed_unbilled_note, substitution_notes
from harness.commands.compare.ledger_reviews import LedgerReviews
from harness.commands.compare.matches import Located
from harness.commands.compare.next_step import StartReviews, StopRun, next_step
from harness.commands.compare.outputs import Outputs
from harness.commands.compare.result import Compared, ReaderUse
from harness.commands.compare.scored import scored
from harness.commands.compare.scores import Traffic
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.spending import reader_spending, spending, unpriced_warning
from harness.commands.compare.suggestions import suggestions
from harness.commands.compare.tasks import ScoreRun
from harness.commands.compare.words import refused_text, stale_text
from harness.core.call import Coverage
from harness.ledger.comparison import ComparisonLedger
from harness.ledger.convert import restored_call
from harness.prices.book import age_warning


def run_result(run: ScoreRun) -> Compared:
    inputs, ledger = run.inputs, run.ledger
    so_far = LedgerReviews(run.bots, ledger, Outputs(run.folder)).so_far()
    start, bill, step = ledger.starts[-1], spending(ledger), next_step(so_far, inputs.standard)
    result = scored(
        so_far, inputs.standard, Traffic(inputs.changes_per_month, inputs.cost_per_review), start.skipped
    )
    halted, refused = _why_halted(step, ledger), _refused(ledger)
    is_in_trouble = isinstance(step, StopRun) and step.trouble
    withheld = result.withheld or ("the run could not measure the bot" if is_in_trouble else None)
    result = structs.replace(
        result,
        basis="live",
        coverage=_coverage(
            result, ledger, is_whole=not (halted or withheld or bill.unknown or ledger.damaged)
        ),
        source=ledger.header.source,
        run_dir=run.folder,
        spent=bill.spent,
        unknown_calls=bill.unknown,
        recommended=None if withheld else result.recommended,
        withheld=withheld,
        prices=ledger.header.prices,
        day=ledger.header.at.date(),
        halted=halted,
        refused=refused,
        reader=_reader_use(ledger),
        example=_example(so_far),
        caveats=[*_substitutions(run), *result.caveats, *filter(None, [refused_text(refused)])],
        warnings=[*result.warnings, *filter(None, [unpriced_warning(ledger), stale_text(start.stale_files)])],
        notes=[*_notes(ledger, bill.assumed_unbilled), *result.notes],
    )
    return structs.replace(result, suggestions=suggestions(result, run, so_far))


def _why_halted(step: StartReviews | StopRun, ledger: ComparisonLedger) -> str | None:
    recorded = ledger.closed.halted if ledger.closed else None
    if isinstance(step, StartReviews):
        return recorded or "The run is not finished."
    if step.trouble:
        return step.trouble.why
    cap = ledger.starts[-1].cap
    return recorded if cap is not None and ledger.held > cap else None


def _coverage(result: Compared, ledger: ComparisonLedger, *, is_whole: bool) -> Coverage:
    if not (result.changes or ledger.calls):
        return "no_data"
    return "complete" if is_whole and result.changes else "incomplete"


def _refused(ledger: ComparisonLedger) -> list[str]:
    in_reviews = (what for review in ledger.reviews.values() for what in review.refused)
    return list(dict.fromkeys([*ledger.starts[-1].refused, *in_reviews]))


def _reader_use(ledger: ComparisonLedger) -> ReaderUse | None:
    if ledger.reader is None:
        return None
    bill, read = reader_spending(ledger), sum(bool(review.read_by) for review in ledger.reviews.values())
    return ReaderUse(model=ledger.reader, reviews=read, cost=None if bill.unknown else bill.spent)


def _example(so_far: ReviewsSoFar) -> list[Located]:
    for change, review in so_far.today.reviews.items():
        if review.findings and so_far.today.runs:
            return [Located(change, finding) for finding in review.findings]
    return []


def _substitutions(run: ScoreRun) -> list[str]:
    by_reviewer = defaultdict(list)
    for each in run.ledger.calls.values():
        by_reviewer[each.began.reviewer].append((restored_call(each.call), each.others))
    return [
        f"{run.bots.name(reviewer)}: {note}"
        for reviewer in run.bots.variants
        for note in substitution_notes(by_reviewer[reviewer])
    ]


def _notes(ledger: ComparisonLedger, assumed_unbilled: int) -> list[str]:
    notes = [f"{gap.capitalize()}, so calls may be missing." for gap in ledger.gaps()]
    if assumed_unbilled:
        notes.append(assumed_unbilled_note(assumed_unbilled))
    if what_if := next((offer.price_as for offer in ledger.offers.values() if offer.price_as), None):
        notes.append(f"A local model was priced as if it were {what_if.name}. Nothing was billed for it.")
    if old_prices := age_warning(ledger.header.prices, ledger.header.prices_checked):
        notes.append(old_prices)
    return notes
