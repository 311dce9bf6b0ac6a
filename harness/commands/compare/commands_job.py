"""`compare` with commands: a rehearsal, a new run, or one that is resumed, extended or scored again."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path

from msgspec import structs

from harness import __version__
from harness.billing.notes import assumed_unbilled_note, substitution_notes
from harness.commands.compare.inputs import Entered, Inputs, read_inputs, reference_of
from harness.commands.compare.lineup import LABELS, Lineup
from harness.commands.compare.result import Compared
from harness.commands.compare.reviewers import is_given_up, under_change_ids
from harness.commands.compare.running import (
    Runner,
    is_as_first_planned,
    is_finished,
    open_comparison,
    standard_of,
)
from harness.commands.compare.scores import VariantScore
from harness.commands.compare.spending import spending, unpriced_warning
from harness.commands.compare.variants import final_names
from harness.commands.compare.words import scores_notes, scores_warnings, twins_warning
from harness.commands.compare.workload import Workload
from harness.core.errors import HarnessError
from harness.ledger.comparison import (
    RERUN,
    ComparisonHeader,
    ComparisonLedger,
    PlannedChange,
    Sitting,
    StoredVariant,
)
from harness.ledger.convert import restored_call
from harness.ledger.schema import COMPARISON_FORMAT
from harness.ledger.store import find_run
from harness.live.gate import Live
from harness.prices.book import Book, age_warning, load_book, versions
from harness.relay.upstream import Routing, Upstream
from harness.support.progress import Event, Progress
from harness.support.text import plural

_REPEAT = "Repeat its command with --resume added"


def with_commands(
    inputs: Inputs,
    entered: Entered | None,
    live: Live,
    routing: Routing,
    progress: Progress,
) -> Compared:
    """`entered` is None if the run is resumed."""
    folder = None if entered else find_run(inputs.resume, inputs.out)
    if folder:
        ledger = open_comparison(folder)
        lineup, workload = _resumed(inputs, ledger, folder, approved=live.approve_transmission)
        if inputs.prices and load_book(inputs.prices).version != ledger.header.prices:
            raise HarnessError(
                f"{folder}: was priced with book {ledger.header.prices}. Give that one, or none."
            )
    else:
        assert entered and entered.workload
        lineup, workload = entered
        ledger = ComparisonLedger(_header(lineup, entered.workload.name, load_book(inputs.prices)))

    extends = bool(inputs.changes) or (inputs.last or 0) > len(ledger.changes)
    added, monthly = (
        _more_changes(inputs, lineup, workload, ledger)
        if workload and (extends or not ledger.changes)
        else ([], None)
    )
    if folder and not live.approve_transmission:
        if added or (extends and not workload):
            raise HarnessError(
                "More changes would extend the run. Give its whole command again, with"
                " --approve-transmission and an --approve-cost that covers the whole run."
            )
        return _scored(inputs, lineup, ledger, folder)
    assert workload
    if (inputs.last or 0) > (planned := len(ledger.changes) + len(added)):
        progress(Event("plan", f"Warning: there are only {plural(planned, 'change')} to review."))
    if workload.cases and (gone := ledger.changes.keys() - workload.cases.keys()):
        raise HarnessError(
            f"{workload.path}: no longer has the case {min(gone)!r}. Restore it, or start a new run."
        )
    sitting = Sitting(
        at=datetime.now(UTC),
        cap=live.cap,
        repo=str(workload.path),
        reference=lineup.reference,
        added=tuple(added),
        changes_per_month=_changes_per_month(inputs, ledger) or monthly,
    )
    if folder and not added and _has_nothing_to_run(inputs, lineup, ledger):
        return _scored(inputs, lineup, ledger, folder)
    if missing := [each for each in lineup.runners if each not in lineup.commands]:
        raise HarnessError(
            f"{folder}: keeps no command, and {lineup.name(missing[0])} has more to review. {_REPEAT}."
        )
    ledger.add(sitting)
    upstream = Upstream(_book(inputs, ledger), live, routing)
    runner = Runner(lineup, workload, upstream, live, progress)
    if not live.approve_transmission:
        return _rehearsal(inputs, runner, ledger)
    folder = runner.run(ledger, sitting, inputs.max_loss, folder or inputs.out, resumed=folder is not None)
    return _scored(inputs, lineup, open_comparison(folder), folder)


def _header(lineup: Lineup, source: str, book: Book) -> ComparisonHeader:
    return ComparisonHeader(
        format=COMPARISON_FORMAT,
        tool=__version__,
        command="compare",
        basis="live",
        at=datetime.now(UTC),
        prices=book.version,
        prices_checked=book.checked,
        source=source,
        variants=tuple(
            StoredVariant(name=n, digest=d) for n, d in zip(lineup.names, lineup.digests, strict=True)
        ),
    )


def _book(inputs: Inputs, ledger: ComparisonLedger) -> Book:
    version = ledger.header.prices
    if inputs.prices is None and version not in versions():
        raise HarnessError(f"That run was priced with your own book, {version}. Give it again with --prices.")
    return load_book(inputs.prices or version)


def _resumed(inputs: Inputs, ledger: ComparisonLedger, folder: Path, *, approved: bool) -> Entered:
    stored, last = ledger.header.variants, ledger.sittings[-1] if ledger.sittings else None
    reference = last.reference if last else None
    inputs = structs.replace(inputs, repo=inputs.repo or (last and last.repo))
    if inputs.arguments:
        lineup, workload = read_inputs(inputs, reference)
        if lineup.digests != [each.digest for each in stored]:
            raise HarnessError(f"{folder}: ran other commands than these. {_REPEAT}, or start a new run.")
        names = final_names([each.name for each in stored], inputs.names)
        return Entered(replace(lineup, names=names), workload)
    if approved or not last or any(each.digest is None for each in stored):
        raise HarnessError(f"{folder}: a run does not store its commands. {_REPEAT}.")
    workload = Workload(Path(last.repo)) if reference == LABELS and not inputs.reference else None
    names = final_names([each.name for each in stored], inputs.names)
    return Entered(Lineup(names, {}, {}, *reference_of(inputs.reference, workload, reference)), workload)


def _has_nothing_to_run(inputs: Inputs, lineup: Lineup, ledger: ComparisonLedger) -> bool:
    """A variant that was stopped goes on if it is no longer sure to lose, as under a wider --max-loss."""
    if not (ledger.closed and is_finished(lineup, ledger)):
        return False
    shares = lineup.scores(ledger, standard_of(lineup, ledger, inputs.max_loss, None)).kept
    stopped = (
        share for each, share in zip(lineup.variants[1:], shares, strict=True) if each in ledger.stopped
    )
    return all(share and share.is_hopeless for share in stopped)


def _more_changes(
    inputs: Inputs, lineup: Lineup, workload: Workload, ledger: ComparisonLedger
) -> tuple[list[PlannedChange], float | None]:
    found, monthly = workload.changes(inputs.last, inputs.changes)
    changes = [change for change in found if change.id not in ledger.changes]
    changes = changes[: max(inputs.last - len(ledger.changes), 0)] if inputs.last else changes
    for saved in (*lineup.saved.values(), *([lineup.given.reviewer] if lineup.given else [])):
        reviewed = under_change_ids(saved, changes).reviews
        if not reviewed and not ledger.changes:
            raise HarnessError(
                f"{saved.name}: has a row for none of the changes. Each row's `case` must be a change's"
                f" commit, such as {found[0].id}."
            )
        changes = [change for change in changes if change.id in reviewed]
    return changes, monthly


def _rehearsal(inputs: Inputs, runner: Runner, ledger: ComparisonLedger) -> Compared:
    lineup, rehearsed = runner.lineup, runner.rehearse(list(ledger.changes.values()))
    own = {each: rehearsed[each] for each in lineup.variants if each in rehearsed}
    alike = [(a, b) for a, b in combinations(own.values(), 2) if a.sends_as(b)]
    warnings = [each.warning for name, each in rehearsed.items() if each.warning and name != RERUN]
    return Compared(
        basis="simulated",
        coverage="no_data",
        source=ledger.header.source,
        variants=[
            VariantScore(name=lineup.name(each), asked=own[each].asked if each in own else {})
            for each in lineup.variants
        ],
        planned=len(ledger.changes),
        reference="rerun" if lineup.reference == RERUN else "given",
        reference_description=lineup.reference_description,
        max_loss=inputs.max_loss,
        prices=ledger.header.prices,
        rehearsed=[each.summary for each in rehearsed.values()],
        warnings=[*(twins_warning(a.variant.name, b.variant.name) for a, b in alike), *warnings],
    )


def _changes_per_month(inputs: Inputs, ledger: ComparisonLedger) -> float | None:
    earlier = (sitting.changes_per_month for sitting in reversed(ledger.sittings))
    return inputs.changes_per_month or next(filter(None, earlier), None)


def _scored(inputs: Inputs, lineup: Lineup, ledger: ComparisonLedger, folder: Path) -> Compared:
    monthly = _changes_per_month(inputs, ledger)
    scores, bill = (
        lineup.scores(ledger, standard_of(lineup, ledger, inputs.max_loss, monthly)),
        spending(ledger),
    )
    halted = ledger.closed.halted if ledger.closed else None
    if not halted and not is_finished(lineup, ledger):
        halted = f"The run is not finished. To go on, repeat its command with --resume {folder} added."
    whole = not (halted or bill.unknown or ledger.damaged)
    return Compared(
        basis="live",
        coverage="no_data"
        if not (scores.changes or ledger.calls)
        else "complete"
        if whole and scores.changes
        else "incomplete",
        source=ledger.header.source,
        variants=scores.variants,
        changes=len(scores.changes),
        planned=len(ledger.changes),
        run_dir=folder,
        spent=bill.spent,
        unknown_calls=bill.unknown,
        reference="rerun" if lineup.reference == RERUN else "given",
        reference_description=lineup.reference_description,
        max_loss=inputs.max_loss,
        recommended=scores.recommended,
        changes_per_month=monthly,
        prices=ledger.header.prices,
        halted=halted,
        day=ledger.header.at.date(),
        substitutions=_substitutions(lineup, ledger),
        warnings=[*scores_warnings(scores), *filter(None, [unpriced_warning(ledger)])],
        notes=[*_run_notes(lineup, ledger, bill.assumed_unbilled), *scores_notes(scores)],
    )


def _substitutions(lineup: Lineup, ledger: ComparisonLedger) -> list[str]:
    by_reviewer = defaultdict(list)
    for each in ledger.calls.values():
        by_reviewer[each.began.reviewer].append((restored_call(each.call), each.others))
    return [
        f"{lineup.name(reviewer)}: {note}"
        for reviewer in lineup.variants
        for note in substitution_notes(by_reviewer[reviewer])
    ]


def _run_notes(lineup: Lineup, ledger: ComparisonLedger, assumed_unbilled: int) -> list[str]:
    notes = [f"{gap.capitalize()}, so calls may be missing." for gap in ledger.gaps()]
    spoilt = sum(is_given_up(ledger, lineup.runners, change) for change in ledger.changes)
    if spoilt:
        notes.append(
            f"Left out {plural(spoilt, 'change')} on which the provider's errors spoilt a review twice."
        )
    if unreferenced := sum(lineup.is_dropped(ledger, change) for change in ledger.changes) - spoilt:
        notes.append(f"Left out {plural(unreferenced, 'change')} that the reference failed to review.")
    if not is_as_first_planned(lineup, ledger):
        notes.append("The run was extended or stopped early, so its bounds are wider than a planned run's.")
    if assumed_unbilled:
        notes.append(assumed_unbilled_note(assumed_unbilled))
    if what_if := next((offer.price_as for offer in ledger.offers.values() if offer.price_as), None):
        notes.append(f"A local model was priced as if it were {what_if.name}. Nothing was billed for it.")
    return [*notes, *filter(None, [age_warning(ledger.header.prices, ledger.header.prices_checked)])]
