"""The result of a comparison of files, for which nothing is run."""

from collections.abc import Sequence

from msgspec import structs

from harness.commands.compare.bots import Bots
from harness.commands.compare.inputs import Inputs
from harness.commands.compare.result import Compared
from harness.commands.compare.reviewers import Reference, Reviewer
from harness.commands.compare.saved_reviews import under_cases, with_empty_reviews
from harness.commands.compare.scored import scored
from harness.commands.compare.scores import Traffic
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.workload import Workload
from harness.core.errors import HarnessError

_NO_REFERENCE = "the reference has no row for it"


def saved_result(inputs: Inputs, bots: Bots, workload: Workload | None) -> Compared:
    assert bots.given
    if inputs.changes:
        raise HarnessError(
            "--changes lists changes to run commands on. Saved findings name their own, so drop it."
        )
    files = [structs.replace(bots.saved[each], name=bots.name(each), id=each) for each in bots.variants]
    cases = list(dict.fromkeys(case for file in files for case in file.reviews))
    cases = cases[-inputs.last :] if inputs.last else cases
    reference = _reference_for(cases, bots.given)
    _require_common_case(files, reference.reviewer, bots.given.reviewer)

    reference = reference._replace(reviewer=with_empty_reviews(reference.reviewer, cases))
    planned = [case for case in cases if case in reference.reviewer.reviews]
    today, *variants = (with_empty_reviews(file, planned) for file in files)
    sizes = {case: _size(today, case) for case in planned}
    so_far = ReviewsSoFar(sizes=sizes, today=today, reference=reference, variants=variants)
    monthly = inputs.changes_per_month or (workload.changes(None, None).per_month if workload else None)
    traffic = Traffic(monthly, inputs.cost_per_review)
    result = scored(so_far, inputs.standard, traffic, {_NO_REFERENCE: len(cases) - len(planned)})
    return structs.replace(result, source=workload.name if workload else None)


def _reference_for(cases: Sequence[str], reference: Reference) -> Reference:
    if reference.kind != "posted":
        return reference
    return reference._replace(reviewer=under_cases(reference.reviewer, cases))


def _require_common_case(files: Sequence[Reviewer], reference: Reviewer, as_written: Reviewer) -> None:
    if not set(reference.reviews).intersection(*(file.reviews for file in files)):
        firsts = ", ".join(f"{each.name} has {next(iter(each.reviews))!r}" for each in (*files, as_written))
        raise HarnessError(
            f"No case is in every file: {firsts}. Name each change alike, and give a change with no finding"
            " a row with only its `case`."
        )


def _size(today: Reviewer, case: str) -> float:
    """A file holds no diff, so the large changes are those that cost today's bot most."""
    review = today.reviews.get(case)
    return float(review.cost or 0) if review else 0
