"""Reviewers whose findings are in a file."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from msgspec import structs

from harness.commands.compare.reviewers import Reference, Reviewer, VariantReview
from harness.core.errors import HarnessError
from harness.ledger.comparison import PlannedChange
from harness.quality.bot_output import MOST_FINDINGS
from harness.quality.findings import prepared
from harness.quality.posted import PostedComments
from harness.quality.saved import SavedReview, read_saved
from harness.support.files import display

NO_FINDING = VariantReview([], None)

_SHORTEST_COMMIT_ID = 7


def saved_reviewers(path: str, name: str, cases: Collection[str] | None = None) -> list[Reviewer]:
    """One for each `mode` in the file."""
    modes = read_saved(path, cases)
    if not modes:
        raise HarnessError(
            f'{display(path)}: holds no row. Write one for each case, such as {{"case": "1"}}.'
        )
    return [
        Reviewer(
            mode if mode and len(modes) > 1 else name,
            {case: _review(path, case, review) for case, review in saved.items()},
            lists_all_cases=saved.lists_clean_cases,
        )
        for mode, saved in modes.items()
    ]


def _review(path: str, case: str, saved: SavedReview) -> VariantReview:
    if len(saved.findings) > MOST_FINDINGS:
        raise HarnessError(
            f"{display(path)}: case {case!r} is over the limit of {MOST_FINDINGS:,} findings. Give each"
            " change a `case` of its own."
        )
    if saved.error:
        return VariantReview([], saved.cost, "failed", saved.error)
    return VariantReview(prepared(saved.findings), saved.cost)


def saved_reference(path: str, cases: Collection[str] | None) -> Reference:
    reviewer, *others = saved_reviewers(path, "the reference", cases)
    if others:
        raise HarnessError(f"--reference {path}: holds the findings of several modes. Keep one in the file.")
    return Reference("given", reviewer, f"the findings in {Path(path).name}")


def posted_reference(posted: PostedComments) -> Reference:
    reviews = {
        review.commit: VariantReview(prepared(each.finding for each in review.comments[:MOST_FINDINGS]), None)
        for review in posted.first_rounds
    }
    return Reference("posted", Reviewer(posted.login, reviews), f"the comments that {posted.login} posted")


def under_change_ids(reviewer: Reviewer, changes: Iterable[PlannedChange]) -> Reviewer:
    """A file may name a change by its commit, at any length or after an `@`, or as --changes lists it."""
    reviews = reviewer.reviews
    by_start = {_commit(case)[:_SHORTEST_COMMIT_ID]: case for case in reviews}
    found = {}
    for change in changes:
        head = change.head or ""
        alike = by_start.get(head[:_SHORTEST_COMMIT_ID], "")
        names = change.id, change.listed_as, alike if head.startswith(_commit(alike)) else None
        if case := next((name for name in names if name in reviews), None):
            found[change.id] = reviews[case]
    return structs.replace(reviewer, reviews=found)


def under_cases(posted: Reviewer, cases: Iterable[str]) -> Reviewer:
    """Posted comments, which go by whole commit ids, under the names that saved findings give them."""
    commits = {commit[:_SHORTEST_COMMIT_ID]: commit for commit in posted.reviews}
    named = ((case, commits.get(_commit(case)[:_SHORTEST_COMMIT_ID], "")) for case in cases)
    reviews = {
        case: posted.reviews[commit] for case, commit in named if commit and commit.startswith(_commit(case))
    }
    return structs.replace(posted, reviews=reviews)


def _commit(case: str) -> str:
    return case.rpartition("@")[2]


def with_empty_reviews(reviewer: Reviewer, changes: Iterable[str]) -> Reviewer:
    """Otherwise a variant's empty reviews would drop out, and it would be judged on its best ones."""
    if reviewer.lists_all_cases:
        return reviewer
    return structs.replace(reviewer, reviews=dict.fromkeys(changes, NO_FINDING) | reviewer.reviews)


def copied_from(reference: Reference, reviewers: Sequence[Reviewer]) -> Reviewer | None:
    """The bot, today's first, whose own rows the reference is. A part of today's is refused."""
    if reference.labelled or reference.kind != "given":
        return None
    today, source = (
        reviewers[0],
        next((each for each in reviewers if _is_part(reference.reviewer, each)), None),
    )
    if source is today and not _is_part(today, reference.reviewer):
        raise HarnessError(
            f"The reference is a part of {today.name}'s own rows, word for word, so {today.name} would score"
            " 100% and even a second run of it would lose. Give --reference a second run, or labels."
        )
    return source


def _is_part(part: Reviewer, whole: Reviewer) -> bool:
    """On the cases that both have."""
    cases = [case for case, review in part.reviews.items() if review.findings and case in whole.reviews]
    return bool(cases) and all(_texts(part.reviews[case]) <= _texts(whole.reviews[case]) for case in cases)


def _texts(review: VariantReview) -> Counter[str]:
    return Counter(finding.text or finding.place for finding in review.findings)
