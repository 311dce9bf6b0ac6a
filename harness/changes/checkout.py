"""A fresh checkout of an old change, as the bot would find it in the user's CI today.

It is a repository of its own that borrows the user's objects, so no history is copied and nothing of theirs
is written to. Only the code is old. Bots take their rules, hooks and model from files in the checkout, and
some read them from the default branch, so today's versions are committed at the base and at the head. A file
that the change itself edits keeps its old versions in those commits, since the diff must stay as it was, and
only the working tree has today's.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.changes.bot_files import KNOWN_NAMES, BotFile, BotFiles, parents_of
from harness.changes.git import Repository, plain_git
from harness.changes.rewrite import NewFile, rewritten
from harness.support.secrets import Mask

_SUBMODULE = "160000"  # as a mode in a tree
# The bot runs git under the user's own settings, which must not start a hook or a filter either.
_CONFIG = f"[core]\n\thooksPath = {os.devnull}\n\tfsmonitor = false\n[gc]\n\tauto = 0\n"
_OWN_ORIGIN = '[remote "origin"]\n\turl = .\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n'
_ATTRIBUTES = "* -filter\n"
_NO_KEYS = Mask({})


class CheckedOut(NamedTuple):
    base: str  # as the checkout names it
    head: str
    missing_submodules: list[str]


class _Entry(NamedTuple):
    mode: str
    id: str


class Checkouts:
    def __init__(self, repository: Repository, globs: Sequence[str] = ()) -> None:
        self._repository = repository
        self.bot_files = BotFiles(repository, globs)
        self._branch = repository.default_branch().name

    def make(self, folder: Path, base: str, head: str, keys: Mask = _NO_KEYS) -> CheckedOut:
        """`head` is checked out, and every branch is at `base`. `keys` are replaced in today's files."""
        _borrow(self._repository, folder)
        entries = _entries(folder, head)
        old = {path for path in entries if self.bot_files.covers(path)}
        todays = self._fitting(entries.keys() - old, old)
        edited = set(plain_git(folder, "diff-tree", "-r", "--name-only", "-z", base, head).split("\0")[:-1])
        put = self._differing(todays, entries, edited, keys)
        removed = {path for path in old - edited if path not in todays or todays[path].is_ignored}
        if put or removed:
            base, head = rewritten(folder, base, head, put, sorted(removed))
        self._point_refs(folder, base, head)
        _fill(folder, head, leaving_out=old & edited)
        self._copy(todays, folder, keys)
        code = {path: entry for path, entry in entries.items() if path not in old}
        return CheckedOut(base, head, list(_fill_submodules(self._repository, folder, code)))

    def _fitting(self, code: set[str], old: set[str]) -> dict[str, BotFile]:
        """Today's files, but not under an old link, which could lead out, nor for code that came later."""
        needed = {file.needs_folder for file in self.bot_files.todays.values()} - {""}
        missing = {name for name in needed if not any(path.startswith(f"{name}/") for path in (*old, *code))}
        return {
            path: file
            for path, file in self.bot_files.todays.items()
            if file.needs_folder not in missing and code.isdisjoint(parents_of(path))
        }

    def _differing(
        self, todays: Mapping[str, BotFile], entries: Mapping[str, _Entry], edited: set[str], keys: Mask
    ) -> dict[str, NewFile]:
        in_the_way = edited.union(*map(parents_of, edited))
        differing = {}
        for path, file in todays.items():
            if file.is_ignored or path in in_the_way or edited.intersection(parents_of(path)):
                continue
            mode = "100755" if os.access(file.source, os.X_OK) else "100644"
            new = NewFile(mode, file.content(keys))
            blob = b"blob %d\0%b" % (len(new.content), new.content)
            if entries.get(path) != (new.mode, hashlib.new(self._repository.object_format, blob).hexdigest()):
                differing[path] = new
        return differing

    def _point_refs(self, folder: Path, base: str, head: str) -> None:
        names = [self._branch] if self._branch.startswith("main/") else [self._branch, "main"]
        refs = {f"refs/{kind}/{name}": base for kind in ("heads", "remotes/origin") for name in names}
        refs |= {"refs/remotes/origin/HEAD": f"ref: refs/remotes/origin/{self._branch}", "HEAD": head}
        for name, target in refs.items():
            (folder / ".git" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / ".git" / name).write_bytes(os.fsencode(f"{target}\n"))

    def _copy(self, todays: Mapping[str, BotFile], folder: Path, keys: Mask) -> None:
        """Those that are in no commit. Git is told to pass over them, so that the working tree is clean."""
        apart = [path for path in todays if not (folder / path).exists()]
        for path in apart:
            if not (folder / path).resolve().is_relative_to(folder.resolve()):  # on a disk that ignores case
                continue
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(todays[path].content(keys))
            shutil.copymode(todays[path].source, folder / path)
        patterns = [*KNOWN_NAMES, *(f"/{path}" for path in apart if not path.startswith(KNOWN_NAMES))]
        (folder / ".git/info/exclude").write_bytes(os.fsencode("".join(f"{line}\n" for line in patterns)))


def _borrow(repository: Repository, folder: Path) -> None:
    own = folder / ".git"
    folder.mkdir(exist_ok=True)
    form = f"--object-format={repository.object_format}"
    plain_git(folder, "-c", "init.defaultRefFormat=files", "init", "-q", "--template=", form)
    (own / "info").mkdir()
    (own / "objects/info/alternates").write_bytes(os.fsencode(repository.objects) + b"\n")
    (own / "info/attributes").write_text(_ATTRIBUTES)
    if repository.shallow:
        (own / "shallow").write_text("".join(f"{sha}\n" for sha in repository.shallow))
    with (own / "config").open("a") as config:
        config.write(_CONFIG + _OWN_ORIGIN)


def _entries(folder: Path, commit: str) -> dict[str, _Entry]:
    lines = (
        line.partition("\t") for line in plain_git(folder, "ls-tree", "-r", "-z", commit).split("\0")[:-1]
    )
    return {path: _Entry(facts[:6], facts.rpartition(" ")[2]) for facts, _, path in lines}


def _fill(folder: Path, commit: str, leaving_out: set[str]) -> None:
    plain_git(folder, "read-tree", commit)
    if leaving_out:
        paths = os.fsencode("\0".join(leaving_out))
        plain_git(folder, "update-index", "--skip-worktree", "-z", "--stdin", given=paths)
    plain_git(folder, "checkout-index", "--all", "--index")


def _fill_submodules(repository: Repository, folder: Path, entries: Mapping[str, _Entry]) -> Iterator[str]:
    """Yields those that the user's clone lacks."""
    for path, entry in entries.items():
        if entry.mode != _SUBMODULE:
            continue
        submodule = repository.submodule(path, entry.id)
        if submodule is None:
            yield path
            continue
        _borrow(submodule, folder / path)
        (folder / path / ".git/HEAD").write_text(f"{entry.id}\n")
        _fill(folder / path, entry.id, set())
        inner = _fill_submodules(submodule, folder / path, _entries(folder / path, entry.id))
        yield from (f"{path}/{name}" for name in inner)
