"""Which of its five tasks `compare` was asked for, with all that the task needs."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from harness import __version__
from harness.commands.compare.bots import LABELS, Bots
from harness.commands.compare.inputs import Inputs, choose_reference, is_posted, read_inputs
from harness.commands.compare.ledger_reviews import LedgerReviews
from harness.commands.compare.next_step import StopRun, next_step
from harness.commands.compare.outputs import Outputs
from harness.commands.compare.planned_changes import more_changes
from harness.commands.compare.variants import final_names
from harness.commands.compare.workload import FoundChanges, Workload
from harness.core.errors import HarnessError
from harness.ledger.comparison import ComparisonHeader, ComparisonLedger, StoredVariant, read_comparison
from harness.ledger.schema import COMPARISON_FORMATS
from harness.ledger.store import FILE, find_run, ledger_lines
from harness.prices.book import Book, load_book, versions

_REPEAT = "Repeat its command with --resume added"


class PlannedRun(NamedTuple):
    inputs: Inputs  # with the settings that a resumed run keeps
    bots: Bots
    workload: Workload
    ledger: ComparisonLedger  # as it stands before this start
    added: FoundChanges
    book: Book


class ScoreFiles(NamedTuple):
    bots: Bots
    workload: Workload | None


class Rehearse(NamedTuple):
    run: PlannedRun


class StartRun(NamedTuple):
    run: PlannedRun


class ResumeRun(NamedTuple):
    run: PlannedRun
    folder: Path


class ScoreRun(NamedTuple):
    inputs: Inputs
    bots: Bots
    ledger: ComparisonLedger
    folder: Path


def choose_task(inputs: Inputs, *, approved: bool) -> ScoreFiles | Rehearse | StartRun | ResumeRun | ScoreRun:
    if inputs.resume is not None:
        return _task_of_earlier_run(inputs, find_run(inputs.resume, inputs.out), approved)
    bots, workload = read_inputs(inputs)
    if not bots.commands:
        return ScoreFiles(bots, workload)
    assert workload
    book = load_book(inputs.prices)
    ledger = ComparisonLedger(_header(bots, workload.name, book))
    run = PlannedRun(inputs, bots, workload, ledger, more_changes(inputs, bots, workload, ledger), book)
    return StartRun(run) if approved else Rehearse(run)


def open_comparison(folder: Path) -> ComparisonLedger:
    return read_comparison(ledger_lines(folder), str(folder / FILE))


def _task_of_earlier_run(inputs: Inputs, folder: Path, approved: bool) -> ResumeRun | ScoreRun:
    ledger = open_comparison(folder)
    inputs = _with_earlier_settings(inputs, ledger, folder)
    if not inputs.arguments:
        if approved or inputs.changes or (inputs.last or 0) > len(ledger.changes):
            raise HarnessError(f"{folder}: a run does not store its commands. {_REPEAT}, and with approval.")
        return ScoreRun(inputs, _stored_bots(inputs, ledger, folder), ledger, folder)

    bots, workload = _same_bots(inputs, ledger, folder)
    added = FoundChanges([])
    if inputs.changes or (inputs.last or 0) > len(ledger.changes) or not ledger.changes:
        added = more_changes(inputs, bots, workload, ledger)
    if added.changes and not approved:
        raise HarnessError(
            "More changes would extend the run. Add --approve-transmission, and an --approve-cost that"
            " covers the whole run."
        )
    score = ScoreRun(inputs, bots, ledger, folder)
    if not approved or (not added.changes and _is_done(score)):
        return score
    _require_resumable(bots, workload, ledger, folder)
    return ResumeRun(PlannedRun(inputs, bots, workload, ledger, added, _book(inputs, ledger)), folder)


def _header(bots: Bots, source: str, book: Book) -> ComparisonHeader:
    variants = zip(bots.names, bots.digests, strict=True)
    return ComparisonHeader(
        format=max(COMPARISON_FORMATS),
        tool=__version__,
        command="compare",
        basis="live",
        at=datetime.now(UTC),
        prices=book.version,
        prices_checked=book.checked,
        source=source,
        variants=tuple(StoredVariant(name=name, digest=digest) for name, digest in variants),
    )


def _with_earlier_settings(inputs: Inputs, ledger: ComparisonLedger, folder: Path) -> Inputs:
    if inputs.prices and load_book(inputs.prices).version != ledger.header.prices:
        raise HarnessError(f"{folder}: was priced with book {ledger.header.prices}. Give that one, or none.")
    if not ledger.starts:
        return inputs
    last = ledger.starts[-1]
    if inputs.bot_files and set(inputs.bot_files) != set(last.bot_files):
        raise HarnessError(
            f"{folder}: ran with other --bot-file patterns, so with another bot. Start a new run."
        )
    return structs.replace(
        inputs,
        repo=inputs.repo or last.repo,
        bot=inputs.bot or (last.bot if inputs.reference and is_posted(inputs.reference) else None),
        bot_files=last.bot_files,
        may_lose=inputs.may_lose or last.may_lose,
        changes_per_month=inputs.changes_per_month or last.changes_per_month,
        cost_per_review=inputs.cost_per_review or last.cost_per_review,
    )


def _same_bots(inputs: Inputs, ledger: ComparisonLedger, folder: Path) -> tuple[Bots, Workload]:
    stored = ledger.header.variants
    bots, workload = read_inputs(inputs, ledger.starts[-1].reference if ledger.starts else None)
    if bots.digests != [each.digest for each in stored] or workload is None:
        raise HarnessError(f"{folder}: ran other commands than these. {_REPEAT}, or start a new run.")
    return replace(bots, names=final_names([each.name for each in stored], inputs.names)), workload


def _stored_bots(inputs: Inputs, ledger: ComparisonLedger, folder: Path) -> Bots:
    """Enough to score the run, with no command."""
    stored = ledger.header.variants
    if not ledger.starts or any(each.digest is None for each in stored):
        raise HarnessError(f"{folder}: a run does not store its commands or files. {_REPEAT}.")
    last = ledger.starts[-1]
    workload = Workload(Path(last.repo)) if last.reference == LABELS and not inputs.reference else None
    names = final_names([each.name for each in stored], inputs.names)
    return Bots(names, {}, {}, *choose_reference(inputs, workload, last.reference))


def _is_done(run: ScoreRun) -> bool:
    """Whether a resume would neither run nor read anything."""
    ledger = run.ledger
    so_far = LedgerReviews(run.bots, ledger, Outputs(run.folder)).so_far()
    has_unread = any(review.ending == "unread" for review in ledger.reviews.values())
    has_new_reader = run.inputs.reader not in (None, ledger.reader)
    if has_unread or has_new_reader or so_far.has_guessed_findings or ledger.closed is None:
        return False
    return next_step(so_far, run.inputs.standard) == StopRun()


def _require_resumable(bots: Bots, workload: Workload, ledger: ComparisonLedger, folder: Path) -> None:
    if workload.cases and (gone := ledger.changes.keys() - workload.cases.keys()):
        raise HarnessError(
            f"{workload.path}: no longer has the case {min(gone)!r}. Restore it, or start a new run."
        )
    if missing := [each for each in bots.runners if each not in bots.commands]:
        raise HarnessError(
            f"{folder}: keeps no command, and {bots.name(missing[0])} has more to review. {_REPEAT}."
        )


def _book(inputs: Inputs, ledger: ComparisonLedger) -> Book:
    version = ledger.header.prices
    if inputs.prices is None and version not in versions():
        raise HarnessError(f"That run was priced with your own book, {version}. Give it again with --prices.")
    return load_book(inputs.prices or version)
