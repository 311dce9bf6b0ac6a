"""The files from which today's bot takes its rules, hooks and settings, from the user's working tree."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.changes.excludes import Excludes
from harness.changes.git import Repository
from harness.core import limits
from harness.core.errors import HarnessError
from harness.known_bots.find import KNOWN_BOTS
from harness.support.secrets import Mask

KNOWN_NAMES = tuple(name for bot in KNOWN_BOTS for name in bot.files)

_FOLDED = frozenset(name.lower() for name in KNOWN_NAMES)  # some disks take `.CLAUDE` for `.claude`
# Claude Code keeps whole checkouts of later work in `worktrees`.
_NEVER_COPIED = (".git", "worktrees")
# As Claude Code and Gemini CLI import rules. Any other kind of file that is named so is code, and stays old.
_IMPORT = re.compile(rb"(?<!\S)@([^\s@]+\.md)\b", re.IGNORECASE)


class BotFile(NamedTuple):
    source: Path
    is_ignored: bool  # by git, so it is in no commit of the user's either
    needs_folder: str  # whose code it is about; empty if it is for the whole repository

    def content(self, keys: Mask) -> bytes:
        """As the bot gets it, with `keys` replaced."""
        return keys.data(self.source.read_bytes())


class BotFiles:
    def __init__(self, repository: Repository, globs: Sequence[str] = ()) -> None:
        """`globs` are those of --bot-file, from the top of the repository."""
        globs = [glob.removeprefix("./").strip("/") for glob in globs]
        self._repository = repository
        self._named = Excludes([f"/{glob}" for glob in globs], defaults=False).matches if globs else None
        self.todays: dict[str, BotFile] = {}
        top, tracked = repository.working_tree()
        if top is None:
            return
        known = {*KNOWN_NAMES, *filter(None, map(_known_root, tracked))}
        folders = {root: root.rpartition("/")[0] for root in sorted(known) if os.path.lexists(top / root)}
        folders |= {path: "" for glob in globs for path in _matching(repository, glob)}
        seen_by_git = set(repository.working_files(f":(top,literal){root}" for root in folders))
        for root, folder in folders.items():
            for path in _limited(_files_under(top, root, {top.resolve()}), root):
                is_seen = not seen_by_git.isdisjoint([path, *parents_of(path)])
                self.todays[path] = BotFile(top / path, not is_seen, folder)
        self._add_imports(top)

    def _add_imports(self, top: Path) -> None:
        """The Markdown files that these import, and those that they import in turn."""
        unread = [path for path in self.todays if path.lower().endswith(".md")]
        while unread:
            importer = unread.pop()
            for path in _imports(top, importer):
                if path not in self.todays:
                    is_ignored = not self._repository.working_files([f":(top,literal){path}"])
                    self.todays[path] = BotFile(top / path, is_ignored, self.todays[importer].needs_folder)
                    unread.append(path)

    def covers(self, path: str) -> bool:
        """Whether an old commit's file gives way to today's, or to none if today there is none."""
        return bool(path in self.todays or _known_root(path) or (self._named and self._named(path)))

    def stale_dot_files(self, commits: Sequence[str]) -> list[str]:
        """The other dot-files and dot-folders at the top that these commits lack or hold otherwise."""
        taken = {path.partition("/")[0] for path in self.todays}
        todays = self._repository.top_entries()
        names = [
            name for name in todays if name.startswith(".") and name not in taken and not self.covers(name)
        ]
        old = self._repository.object_ids([f"{commit}:{name}" for name in names for commit in commits])
        return [name for name in names if any(old[f"{commit}:{name}"] != todays[name] for commit in commits)]


def parents_of(path: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(path).parents[:-1]]


def _known_root(path: str) -> str | None:
    """The well-known bot's file or folder that this path is, or is in."""
    parts = path.split("/")
    depth = next((depth for depth, part in enumerate(parts, 1) if part.lower() in _FOLDED), 0)
    return "/".join(parts[:depth]) or None


def _imports(top: Path, importer: str) -> Iterator[str]:
    """Only those inside the repository."""
    for name in _IMPORT.findall((top / importer).read_bytes()):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), os.fsdecode(name)))
        if not path.startswith(("/", "../", ".git/")) and os.path.isfile(top / path):
            yield path


def _matching(repository: Repository, glob: str) -> list[str]:
    inside = glob and ".." not in glob.split("/")
    paths = repository.working_files([f":(top,glob){glob}"], ignored_too=True) if inside else []
    if not paths:
        raise HarnessError(
            f"--bot-file {glob}: matches no file. Write it from the top of the repository, such as"
            " '.reviewer/**'."
        )
    return [path.rstrip("/") for path in paths]


def _files_under(top: Path, path: str, above: set[Path]) -> Iterator[str]:
    """Links are followed, so that what they lead to is today's too, unless they lead back up."""
    if (top / path).is_file():
        yield path
    elif (top / path).is_dir():
        real = (top / path).resolve()
        if any(folder.is_relative_to(real) for folder in above):
            return
        for name in sorted(os.listdir(real)):
            if name not in _NEVER_COPIED:
                yield from _files_under(top, f"{path}/{name}", above | {real})


def _limited(paths: Iterable[str], root: str) -> list[str]:
    found = list(islice(paths, limits.BOT_FILES + 1))
    if len(found) > limits.BOT_FILES:
        raise HarnessError(
            f"{root}: holds over the limit of {limits.BOT_FILES:,} files, and is copied for each review. Move"
            " out what the bot does not need."
        )
    return found
