"""The one diff that a review reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness.changes.excludes import Excludes
from harness.changes.git import Repository
from harness.core import limits
from harness.core.diff import FileChange, Section, clean, sections, summarise
from harness.core.errors import HarnessError
from harness.support.files import display, read_text
from harness.support.text import plural

_LISTED = 10


class Diff(NamedTuple):
    name: str
    text: str
    sections: list[Section]  # none if every file is left out
    left_out: tuple[FileChange, ...] = ()
    author: str | None = None  # of all its commits, if it has some and they have one
    marked: frozenset[str] = frozenset()  # as generated or vendored, by its repository


def read_diff(path: str | Path, name: str | None = None, limit: int = limits.DIFF_BYTES) -> Diff:
    name = name or display(path)
    text = clean(read_text(path, limit))
    files = sections(text)
    if not files:
        raise HarnessError(
            f"{name}: holds no change. Give a unified diff, such as the output of `git diff main`."
        )
    return Diff(name, text, files)


def read_git(revisions: str, repository: Repository, *, with_author: bool = False) -> Diff:
    """The whole change. It may be over a diff's limit until its excluded files are left out."""
    with repository.diff(revisions) as saved:
        name = f"git diff {revisions}"
        _require_size(name, saved.stat().st_size, limits.DOCUMENT_BYTES)
        diff = read_diff(saved, name, limits.DOCUMENT_BYTES)
    marked = repository.marked_as_generated(lambda: [section.path for section in diff.sections])
    return diff._replace(author=repository.author(revisions) if with_author else None, marked=marked)


def leave_out(diff: Diff, exclude: Sequence[str], *, defaults: bool) -> Diff:
    """What is left to review. Text before the first file, such as a commit's message, stays."""
    excludes = Excludes(exclude, defaults=defaults)
    excludes.add_marked(diff.marked)
    kept = [section for section in diff.sections if not excludes.skips(section)]
    left_out = tuple(summarise(section) for section in diff.sections if excludes.skips(section))
    preface = diff.text[: len(diff.text) - sum(len(section.text) for section in diff.sections)]
    text = preface + "".join(section.text for section in kept) if kept else ""
    _require_size(diff.name, len(text), limits.DIFF_BYTES)
    return Diff(diff.name, text, kept, left_out, diff.author)


def left_out_notes(files: Sequence[str]) -> list[str]:
    if not files:
        return []
    listed = ", ".join(files[:_LISTED]) + (", and more" if files[_LISTED:] else "")
    return [
        f"Left out {plural(len(files), 'file')}: {listed}. --exclude, --no-default-excludes and a scenario's"
        " `skip` decide that."
    ]


def _require_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise HarnessError(f"{name}: over the limit of {limit // limits.MB} MB. Narrow the range.")
