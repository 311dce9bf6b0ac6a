"""The changes that a run adds to its plan, and what to do about those that it cannot."""

from collections.abc import Mapping, Sequence

from harness.changes.pull_requests import NOT_IN_CLONE, NOT_MERGED
from harness.commands.compare.bots import TODAY, Bots
from harness.commands.compare.inputs import Inputs
from harness.commands.compare.result import Suggestion
from harness.commands.compare.reviewers import Reviewer
from harness.commands.compare.saved_reviews import under_change_ids
from harness.commands.compare.scored import left_out_text
from harness.commands.compare.words import named
from harness.commands.compare.workload import FoundChanges, Workload
from harness.core.errors import HarnessError
from harness.ledger.comparison import ComparisonLedger, PlannedChange
from harness.support.text import plural


def more_changes(inputs: Inputs, bots: Bots, workload: Workload, ledger: ComparisonLedger) -> FoundChanges:
    found = workload.changes(inputs.last, inputs.changes, bots.posted)
    if not (found.changes or ledger.changes):
        raise HarnessError(_none_found(workload, found.skipped))
    changes = [change for change in found.changes if change.id not in ledger.changes]
    if inputs.last:
        changes = changes[: max(inputs.last - len(ledger.changes), 0)]
    for file in _files(bots):
        reviewed = under_change_ids(file, changes).reviews
        if not (reviewed or ledger.changes):
            raise HarnessError(_no_row(file, found.changes[0]))
        if _limits_the_changes(file, bots):
            changes = [change for change in changes if change.id in reviewed]
    return found._replace(changes=changes)


def skipped_suggestions(skipped: Mapping[str, Sequence[str]]) -> list[Suggestion]:
    suggestions = []
    if missing := skipped.get(NOT_IN_CLONE):
        said = f"Your clone lacks {plural(len(missing), 'commit')} that the bot commented on. This gets them:"
        suggestions.append(Suggestion(said, f"git fetch origin {' '.join(missing)}"))
    if unmerged := skipped.get(NOT_MERGED):
        said = (
            f"These commits are of pull requests that were not merged: {named(unmerged)}. The bot may run a"
            " change's code, so they are reviewed only if you list them in a file for --changes."
        )
        suggestions.append(Suggestion(said))
    return suggestions


def _files(bots: Bots) -> list[Reviewer]:
    return [*bots.saved.values(), *([bots.given.reviewer] if bots.given else [])]


def _limits_the_changes(file: Reviewer, bots: Bots) -> bool:
    """A variant's file with no row for an empty review would leave only its best reviews."""
    is_a_variant = any(file is saved for name, saved in bots.saved.items() if name != TODAY)
    return file.lists_all_cases or not is_a_variant


def _none_found(workload: Workload, skipped: Mapping[str, Sequence[str]]) -> str:
    counts = {why: len(changes) for why, changes in skipped.items()}
    steps = [f"{each.text} {each.typed}".strip() for each in reversed(skipped_suggestions(skipped))]
    steps = steps or ["Check that --repo is the repository of the comments, or drop --reference."]
    return " ".join([f"{workload.path}: has no change to review.", *left_out_text(counts), *steps])


def _no_row(file: Reviewer, example: PlannedChange) -> str:
    return (
        f"{file.name}: has a row for none of the changes. Each row's `case` must be a change's commit, such"
        f" as {example.id}."
    )
