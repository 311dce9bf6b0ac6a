"""The change that a bot saw when it commented on a pull request, found again in the user's clone.

Only merged pull requests are taken. A bot may run a change's code, and anyone can open a pull request.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from harness.changes.git import DEEPEN, Repository
from harness.changes.revisions import (
    ID_CHARACTERS,
    TOO_LARGE,
    PastChange,
    PastChanges,
    changes_per_month,
    reviewed_size,
)
from harness.core.errors import HarnessError

NOT_IN_CLONE = "its commit is not in the clone"
NOT_MERGED = "the default branch does not show it as merged"
_ON_DEFAULT_BRANCH = "its commit is on the default branch itself, so its base is unknown"
_OTHER_HISTORY = "its commit shares no history with the default branch, which may have been rewritten"
_OTHER_BASE = "its comments do not fit the diff from the default branch"

_MERGED_NUMBER = re.compile(r"^Merge pull request #(\d+)\b|\(#(\d+)\)$")
_HUNK_START = re.compile(r"@@ -(\d{1,9})")


class CommentedCommit(NamedTuple):
    pull_request: int
    commit: str
    hunks: Sequence[tuple[str, str]]  # each comment's path, and the part of the diff above it


class _MainCommit(NamedTuple):
    sha: str
    parent: str
    authorship: str  # which a rebase keeps
    subject: str


def commented_changes(
    repository: Repository, commented: Iterable[CommentedCommit], most: int, *, merged_only: bool = True
) -> PastChanges:
    """The first `most` of them that can be reviewed again."""
    if repository.shallow:
        raise HarnessError(
            f"{repository.path}: its history cannot show which pull requests were merged. {DEEPEN}"
        )
    commented, branch = list(commented), _DefaultBranch(repository)
    present = repository.object_ids([f"{each.commit}^{{commit}}" for each in commented])
    changes: dict[str, PastChange] = {}
    skipped: dict[str, list[str]] = defaultdict(list)
    for each in commented:
        if len(changes) == most:
            break
        if not present[f"{each.commit}^{{commit}}"]:
            skipped[NOT_IN_CLONE].append(each.commit)
        elif isinstance(found := _change(repository, branch, each, merged_only), str):
            skipped[found].append(each.commit[:ID_CHARACTERS])
        else:
            changes[found.id] = found
    return PastChanges(list(changes.values()), changes_per_month(repository), skipped)


def _change(
    repository: Repository, branch: "_DefaultBranch", commented: CommentedCommit, merged_only: bool
) -> PastChange | str:
    """Or why there is none."""
    head = commented.commit
    if head in branch.places:
        return _ON_DEFAULT_BRANCH
    before = branch.before_merging(commented)
    if before is None and merged_only:
        return NOT_MERGED
    base = branch.merge_base(before or branch.tip, head)
    if base is None:
        return _OTHER_HISTORY
    if not (repository.paths(base, head) and _hunks_fit(repository, base, commented)):
        return _OTHER_BASE
    try:
        return PastChange(head[:ID_CHARACTERS], base, head, reviewed_size(repository, base, head))
    except HarnessError:
        return TOO_LARGE


class _DefaultBranch:
    """Its first-parent line."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._line = self._commits("--first-parent", repository.default_branch().ref)  # newest first
        self.tip = self._line[0].sha
        self.places = {commit.sha: place for place, commit in enumerate(self._line)}
        self._by_authorship = {(commit.authorship, commit.subject): commit for commit in self._line}
        self._by_number: dict[int, _MainCommit] = {}
        for commit in reversed(self._line):
            if named := _MERGED_NUMBER.search(commit.subject):
                self._by_number[int(named[1] or named[2])] = commit

    def before_merging(self, commented: CommentedCommit) -> str | None:
        """The branch as it stood before the pull request joined it. None if it never did."""
        head = commented.commit
        descendants = self._repository.ask("rev-list", "--ancestry-path", f"{head}..{self.tip}").split()
        if joined := [self.places[sha] for sha in descendants if sha in self.places]:
            return self._line[max(joined)].parent
        numbered = self._by_number.get(commented.pull_request)
        # One that is older than the head has the number of another repository's pull request.
        if numbered and self.merge_base(numbered.sha, head) != numbered.sha:
            return numbered.parent
        return self._before_rebasing(head)

    def merge_base(self, one: str, other: str) -> str | None:
        with suppress(HarnessError):
            return self._repository.ask("merge-base", one, other).strip()
        return None

    def _before_rebasing(self, head: str) -> str | None:
        """Authorship can be forged, so every one of its patches must be on the branch too."""
        (own,) = self._commits("--no-walk", head)
        copy = self._by_authorship.get((own.authorship, own.subject))
        if copy is None or self._repository.ask("rev-list", "--merges", f"{copy.sha}..{head}"):
            return None
        patches = self._repository.ask("cherry", copy.sha, head).splitlines()
        return copy.parent if patches and all(line.startswith("-") for line in patches) else None

    def _commits(self, *arguments: str) -> list[_MainCommit]:
        listed = self._repository.ask("rev-list", "--format=%x00%H%x00%P%x00%ae %at%x00%s", *arguments, "--")
        rows = (line.split("\0")[1:] for line in listed.split("\n") if line.startswith("\0"))
        return [_MainCommit(sha, parents.partition(" ")[0], *rest) for sha, parents, *rest in rows]


def _hunks_fit(repository: Repository, base: str, commented: CommentedCommit) -> bool:
    """A pull request on top of another had another base, and its hunks then show other old lines."""
    renames = repository.ask(
        "diff-tree", "-r", "-M", "--diff-filter=R", "--name-status", "-z", base, commented.commit
    )
    old_names = dict(zip(renames.split("\0")[2::3], renames.split("\0")[1::3], strict=False))
    files = {path: _lines(repository, base, old_names.get(path, path)) for path in dict(commented.hunks)}
    return all(_fits(hunk, files[path]) for path, hunk in commented.hunks)


def _lines(repository: Repository, commit: str, path: str) -> list[str]:
    with suppress(HarnessError):
        return repository.ask("cat-file", "blob", f"{commit}:{path}").split("\n")
    return []


def _fits(hunk: str, old_file: Sequence[str]) -> bool:
    start = _HUNK_START.match(hunk)
    if start is None:  # a comment on a whole file
        return True
    shown = [_visible(line[1:]) for line in hunk.split("\n")[1:] if line[:1] in (" ", "-")]
    first = max(int(start[1]) - 1, 0)
    return shown == [_visible(line) for line in old_file[first : first + len(shown)]]


def _visible(line: str) -> bytes:
    """GitHub decodes a file in its own way, so only ASCII is compared."""
    return line.encode("ascii", "ignore").strip()
