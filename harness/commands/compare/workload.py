"""The changes to review, from a repository or a golden set, and the folder in which each is reviewed."""

import hashlib
import re
import shutil
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from harness.changes.checkout import Checkouts
from harness.changes.git import Repository
from harness.changes.revisions import last_changes, listed_changes
from harness.commands.compare.matches import Reference
from harness.commands.compare.reviewers import Reviewer, VariantReview
from harness.core.errors import HarnessError
from harness.ledger.comparison import PlannedChange
from harness.quality.golden import BrokenSet, is_golden_set, read_set

DEFAULT_LAST = 60


class Workload:
    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise HarnessError(f"--repo {path}: no such folder. Name a repository or a golden set.")
        self.path, self.name = path.resolve(), path.resolve().name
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
        return Checkouts(self._repository)

    def changes(
        self, last: int | None, listed: str | Path | None
    ) -> tuple[list[PlannedChange], float | None]:
        """The newest first, and how many come in a month."""
        if self.cases is not None:
            if listed:
                raise HarnessError(
                    "--changes lists revision ranges, and a golden set has none. Drop one of them."
                )
            return [PlannedChange(id=c.id, size=len(c.text)) for c in reversed(self.cases.values())][
                :last
            ], None
        if listed:
            changes, per_month, _ = listed_changes(self._repository, listed)
            changes = changes[::-1][:last]
        else:
            changes, per_month, _ = last_changes(self._repository, last or DEFAULT_LAST)
        return [PlannedChange(**change._asdict()) for change in changes], per_month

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

    def check_out(self, change: PlannedChange, parent: Path) -> Path:
        """A golden case has only its diff, so its folder is empty."""
        folder = parent / "work" / (re.sub(r"[^\w.-]", "_", self.name, flags=re.ASCII).strip(".") or "repo")
        folder.parent.mkdir()
        if change.base and change.head:
            self._checkouts.make(folder, change.base, change.head)
        else:
            folder.mkdir()
        return folder


def shuffled(changes: Iterable[PlannedChange]) -> list[PlannedChange]:
    """In an order that has nothing to do with age or size, and that adding more changes does not upset."""
    return sorted(changes, key=lambda change: hashlib.sha256(change.id.encode()).digest())
