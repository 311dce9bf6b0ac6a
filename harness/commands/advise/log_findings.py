"""The file that `--findings` names, joined to the reviews of a log."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from harness.commands.advise.role_names import key_of, labels_in, roles_in
from harness.core.errors import HarnessError
from harness.logs.pull_requests import split_review
from harness.quality.findings import BotFinding
from harness.quality.posted import PostedComments, holds_posted_comments, read_posted
from harness.quality.saved import SavedReviews, read_saved
from harness.spend.chains import Conversation
from harness.support.files import display
from harness.support.text import shorten
from harness.support.times import DAY

_SHORTEST_COMMIT = 7  # characters, as git abbreviates an id
_COMMIT = re.compile(rf"[0-9a-f]{{{_SHORTEST_COMMIT},}}")

FindingsFile = SavedReviews | PostedComments


class JoinedFindings(Struct, frozen=True, kw_only=True):
    by_review: dict[str, list[BotFinding]]  # each review that the file covers, clean ones too
    unjoined: list[str]  # the file's reviews that the log lacks
    assumes_clean: bool  # a review of which the file says nothing is taken to have found nothing
    is_empty: bool  # the file has no review at all, not even a failed one


class _FiledReview(NamedTuple):
    name: str
    findings: list[BotFinding] | None  # None: the review failed


def read_findings(path: str | Path, login: str | None) -> FindingsFile:
    if holds_posted_comments(path):
        return read_posted(path, login)
    if login:
        raise HarnessError(
            f"--bot chooses among posted comments, and {display(path)} has none. Leave it out."
        )
    modes = read_saved(path)
    if len(modes) > 1:
        names = shorten(", ".join(mode or "none" for mode in modes), 200)
        raise HarnessError(
            f"{display(path)}: has the findings of several bots, by `mode`: {names}. Keep the rows of the one"
            " that wrote the log."
        )
    return next(iter(modes.values()), SavedReviews())


def role_names(file: FindingsFile) -> Iterator[str]:
    """With repeats. For posted comments, whatever may be one."""
    if isinstance(file, PostedComments):
        openings = (comment.opening for review in file.reviews for comment in review.comments)
        return (name for opening in openings for label in labels_in(opening) for name in label)
    return (role for review in file.values() for finding in review.findings for role in finding.roles)


def join(file: FindingsFile, conversations: Sequence[Conversation]) -> JoinedFindings:
    reviews = _LoggedReviews(conversations)
    by_review: dict[str, list[BotFinding]] = defaultdict(list)
    failed, unjoined = set(), []
    for filed in _filed_reviews(file, conversations):
        review = reviews.find(filed.name)
        if review is None:
            unjoined.append(filed.name)
        elif filed.findings is None:
            failed.add(review)
        else:
            by_review[review] += filed.findings
    is_posted = isinstance(file, PostedComments)
    clean: set[str] = set()
    if isinstance(file, PostedComments) or not file.lists_clean_cases:
        clean = reviews.among(by_review, same_repositories=is_posted) - by_review.keys() - failed
    covered = {name: by_review[name] for name in reviews.firsts if name in by_review or name in clean}
    return JoinedFindings(
        by_review=covered,
        unjoined=unjoined,
        assumes_clean=bool(clean),
        is_empty=not (by_review or failed or unjoined),
    )


def _filed_reviews(file: FindingsFile, conversations: Sequence[Conversation]) -> Iterator[_FiledReview]:
    if not isinstance(file, PostedComments):
        for case, saved in file.items():
            yield _FiledReview(case, None if saved.error else saved.findings)
        return
    known = {key_of(role) for role in {conversation.role for conversation in conversations} if role}
    for review in file.reviews:
        findings = [
            structs.replace(comment.finding, roles=roles_in(comment.opening, known))
            for comment in review.comments
        ]
        yield _FiledReview(f"{review.pull_request}@{review.commit}", findings)


class _LoggedReviews:
    def __init__(self, conversations: Sequence[Conversation]) -> None:
        self.firsts: dict[str, Conversation] = {}  # by review, one of its conversations
        for conversation in conversations:
            if conversation.review is not None:
                self.firsts.setdefault(conversation.review, conversation)
        self._by_commit: dict[str, list[str]] = defaultdict(list)
        for review in self.firsts:
            if commit := _commit_of(review):
                self._by_commit[commit[:_SHORTEST_COMMIT]].append(review)

    def find(self, name: str) -> str | None:
        """The review of that name, or else of that pull request and commit, however long each writes it."""
        if name in self.firsts:
            return name
        commit, number = _commit_of(name), pull_request_number(name)
        for review in self._by_commit.get(commit[:_SHORTEST_COMMIT], ()):
            logged_commit, (_, logged_number) = _commit_of(review), _split(self.firsts[review].pull_request)
            is_same_commit = commit.startswith(logged_commit) or logged_commit.startswith(commit)
            is_elsewhere = number and logged_number and number != logged_number
            if is_same_commit and not is_elsewhere:
                return review
        return None

    def among(self, joined: Mapping[str, object], *, same_repositories: bool) -> set[str]:
        """The reviews from the first day of those `joined` to the last: the period that the file speaks of.

        Comments cannot be on a review of no pull request, and an export is of one repository.
        """
        if not joined:
            return set()
        days = {review: (first.turns[0].time or 0) // DAY for review, first in self.firsts.items()}
        earliest, latest = min(map(days.__getitem__, joined)), max(map(days.__getitem__, joined))
        found = {review for review, day in days.items() if earliest <= day <= latest}
        if not same_repositories:
            return found
        repositories = set(map(self._repository, joined))
        return {review for review in found if self._repository(review) in repositories}

    def _repository(self, review: str) -> str | None:
        pull_request = self.firsts[review].pull_request
        return pull_request and _split(pull_request)[0]


def pull_request_number(review: str) -> str:
    """Empty unless its id has the form PR@COMMIT."""
    return _split(split_review(review)[0])[1]


def _commit_of(review: str) -> str:
    found = _COMMIT.search(split_review(review)[1].lower())
    return found[0] if found else ""


def _split(pull_request: str | None) -> tuple[str, str]:
    """Such as `acme/shop#812`: what stands before its number, and the number."""
    repository = (pull_request or "").rstrip("0123456789")
    return repository, (pull_request or "").removeprefix(repository)
