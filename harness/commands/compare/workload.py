"""The changes to review, from a repository or a golden set, and the folder in which each is reviewed."""

import hashlib
import re
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.changes.checkout import CheckedOut, Checkouts
from harness.changes.git import Repository
from harness.changes.pull_requests import CommentedCommit, commented_changes
from harness.changes.revisions import PastChanges, last_changes, listed_changes
from harness.commands.compare.reviewers import Reference, Reviewer, VariantReview
from harness.core.errors import HarnessError
from harness.ledger.comparison import PlannedChange
from harness.quality.golden import BrokenSet, is_golden_set, read_set
from harness.quality.posted import PostedComments
from harness.support.secrets import Mask

DEFAULT_LAST = 100


class FoundChanges(NamedTuple):
    changes: list[PlannedChange]  # the newest first
    per_month: float | None = None
    skipped: Mapping[str, Sequence[str]] = {}  # by the reason


class Workload:
    def __init__(self, path: Path, bot_files: Sequence[str] = ()) -> None:
        if not path.is_dir():
            raise HarnessError(f"--repo {path}: no such folder. Name a repository or a golden set.")
        self.path, self.name = path.resolve(), path.resolve().name
        self._bot_files = bot_files
        self._paths: dict[PlannedChange, set[str]] = {}
        try:
            self.cases = {case.id: case for case in read_set(path).cases} if is_golden_set(path) else None
        except BrokenSet as broken:
            raise HarnessError(f"{path}: the golden set is broken. {' '.join(broken.problems)}") from broken

    @cached_property
    def _repository(self) -> Repository:
        try:
            return Repository(self.path)
        except HarnessError as error:
            raise HarnessError(f"{error} Run compare in it, or pass --repo.") from error

    @cached_property
    def _checkouts(self) -> Checkouts:
        return Checkouts(self._repository, self._bot_files)

    @property
    def settings_folder(self) -> Path | None:
        """The top of the working tree, whose settings each checkout gets."""
        return None if self.cases is not None else self._repository.working_tree()[0]

    def changes(
        self, last: int | None, listed: str | Path | None, posted: PostedComments | None = None
    ) -> FoundChanges:
        if self.cases is not None:
            if listed or posted:
                raise HarnessError(
                    "A golden set has no commits for --changes or posted comments. Drop one of them."
                )
            cases = [PlannedChange(id=case.id, size=len(case.text)) for case in reversed(self.cases.values())]
            return FoundChanges(cases[:last])
        if listed:
            found = self._listed(listed, posted)
            found = found._replace(changes=found.changes[::-1][:last])
        elif posted:
            found = commented_changes(self._repository, _commented(posted), last or DEFAULT_LAST)
        else:
            found = last_changes(self._repository, last or DEFAULT_LAST)
        changes = [PlannedChange(**change._asdict()) for change in found.changes]
        return FoundChanges(changes, found.per_month, found.skipped)

    def _listed(self, file: str | Path, posted: PostedComments | None) -> PastChanges:
        """A commented commit that is listed alone stands for its whole pull request, merged or not."""
        found = listed_changes(self._repository, file)
        alone = {change.head for change in found.changes if ".." not in (change.listed_as or "")}
        named = [each for each in _commented(posted) if each.commit in alone] if posted else []
        if not named:
            return found
        whole = commented_changes(self._repository, named, len(named), merged_only=False)
        others = [change for change in found.changes if change.head not in {each.commit for each in named}]
        return whole._replace(changes=others + whole.changes[::-1])

    def stale_files(self, changes: Iterable[PlannedChange]) -> list[str]:
        heads = [change.head for change in changes if change.head]
        return self._checkouts.bot_files.stale_dot_files(heads) if heads else []

    def labels(self) -> Reference | None:
        if self.cases is None:
            return None
        reviews = {name: VariantReview(case.labels_as_findings, None) for name, case in self.cases.items()}
        return Reference(
            "given", Reviewer("labels", reviews), f"the labelled defects of {self.name}", self.cases
        )

    def paths(self, change: PlannedChange) -> Collection[str]:
        if self.cases is not None:
            return self.cases[change.id].paths
        if change not in self._paths:
            self._paths[change] = set(self._repository.paths(change.base or "", change.head or ""))
        return self._paths[change]

    def write_diff(self, change: PlannedChange, file: Path) -> None:
        if self.cases is not None:
            file.write_bytes(self.cases[change.id].text.encode())
            return
        with self._repository.diff(f"{change.base} {change.head}") as saved:
            shutil.move(saved, file)

    def checkout_folder(self, parent: Path) -> Path:
        return parent / "work" / (re.sub(r"[^\w.-]", "_", self.name, flags=re.ASCII).strip(".") or "repo")

    def check_out(self, change: PlannedChange, folder: Path, keys: Mask) -> CheckedOut:
        """A golden case has only its diff, so its folder is empty."""
        folder.mkdir(parents=True)
        if change.base and change.head:
            return self._checkouts.make(folder, change.base, change.head, keys)
        return CheckedOut("", "", [])


def shuffled(changes: Iterable[PlannedChange]) -> list[PlannedChange]:
    """In an order that has nothing to do with age or size, and that adding more changes does not upset."""
    return sorted(changes, key=lambda change: hashlib.sha256(change.id.encode()).digest())


def _commented(posted: PostedComments) -> list[CommentedCommit]:
    """The newest first."""
    return [
        CommentedCommit(
            review.pull_request,
            review.commit,
            [(each.finding.file or "", each.hunk) for each in review.comments],
        )
        for review in reversed(posted.first_rounds)
    ]
