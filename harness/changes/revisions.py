"""The changes of a repository that a bot is to review again, each as two commits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.changes.diff import leave_out, read_git
from harness.changes.excludes import Excludes
from harness.changes.git import DEEPEN, Repository
from harness.changes.history import History
from harness.changes.sizes import measure
from harness.core import limits
from harness.core.errors import HarnessError
from harness.support.files import display, read_text
from harness.support.progress import quiet
from harness.support.text import plural
from harness.tokens.counter import Counter

TOO_LARGE = f"its diff is over the limit of {limits.DIFF_BYTES // limits.MB} MB"

_BY_LENGTH = Counter(lambda texts: [len(text) for text in texts], "characters", 1)  # only ratios matter here
ID_CHARACTERS = 12


class PastChange(NamedTuple):
    id: str
    base: str
    head: str
    size: int  # of its diff, in characters
    listed_as: str | None = None


class PastChanges(NamedTuple):
    changes: list[PastChange]  # newest first, or as they are listed
    per_month: float | None  # that a bot would review; None: the history cannot say
    skipped: Mapping[str, Sequence[str]] = {}  # by the reason, each as --changes would list it


def last_changes(repository: Repository, count: int) -> PastChanges:
    """Those that `forecast` would review: no initial import, and none with only files that bots skip."""
    window = count + count // 4 + 1
    while True:
        history = History(repository.path, Excludes([], defaults=True), window, None, git_only=True)
        sizes = measure(history, [_BY_LENGTH], quiet)
        commits = {commit.sha[:ID_CHARACTERS]: commit for commit in repository.first_parents(window)}
        reviewed = {size.id: size.tokens[0] for size in sizes if size.files}
        changes = [
            PastChange(name, commit.parent, commit.sha, reviewed[name])
            for name, commit in commits.items()
            if commit.parent and name in reviewed
        ]
        too_large = [change.id for change in changes[:count] if change.size > limits.DIFF_BYTES]
        changes = [change for change in changes if change.size <= limits.DIFF_BYTES]
        if len(changes) >= count or len(commits) < window:
            break
        window *= 2
    if repository.shallow and len(changes) < count:
        has = plural(len(changes), "change")
        raise HarnessError(f"{repository.path}: has {has} to review, and {count:,} are wanted. {DEEPEN}")
    if not changes:
        raise HarnessError(
            f"{repository.path}: has no change to review after its first commit. Name another repository with"
            " --repo, or list changes with --changes FILE."
        )
    pace = history.pace().per_month
    return PastChanges(
        changes[:count],
        pace and pace * len(reviewed) / len(sizes),
        {TOO_LARGE: too_large} if too_large else {},
    )


def listed_changes(repository: Repository, file: str | Path) -> PastChanges:
    """A line is a range as `git diff` takes it, or one commit. What follows a `#` is a comment."""
    changes: dict[tuple[str, str], PastChange] = {}
    ids = set()
    for number, line in enumerate(read_text(file, limits.CONFIG_BYTES).splitlines(), 1):
        if listed := f" {line}".partition(" #")[0].strip():
            try:
                base, head = repository.commits_of(listed)
                size = reviewed_size(repository, base, head)
            except HarnessError as error:
                raise HarnessError(f"{display(file)}:{number}: {error}") from error
            name = (
                f"{base[:ID_CHARACTERS]}-{head[:ID_CHARACTERS]}"
                if head[:ID_CHARACTERS] in ids
                else head[:ID_CHARACTERS]
            )
            ids.add(name)
            changes.setdefault((base, head), PastChange(name, base, head, size, listed))
    if not changes:
        raise HarnessError(
            f"{display(file)}: lists no change. Write a range on each line, such as main...topic."
        )
    return PastChanges(list(changes.values()), changes_per_month(repository))


def reviewed_size(repository: Repository, base: str, head: str) -> int:
    """In characters, without the files that bots skip. Raises HarnessError for a diff over the limit."""
    return len(leave_out(read_git(f"{base} {head}", repository), (), defaults=True).text)


def changes_per_month(repository: Repository) -> float | None:
    history = History(repository.path, Excludes([], defaults=True), 1, None, git_only=True)
    list(history)
    return history.pace().per_month
