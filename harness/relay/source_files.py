"""Which files a made-up tool call may name.

The bot really reads such a file, and its text then lands in the saved requests. So it must be source code
that git tracks, and never a hidden or ignored file, where keys are kept.
"""

import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from zlib import crc32

from harness.changes.git import Repository
from harness.core import limits
from harness.core.errors import HarnessError
from harness.support.files import read_text

_SOURCE = re.compile(
    r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|rb|php|cs|fs|swift|mm?|[ch](c|pp|xx)?|sh|sql|dart"
    r"|exs?|erl|hs|ml|lua|pl|r|jl|clj|zig|sol)$",
    re.IGNORECASE,
)
_CHANGED = re.compile(r"^(?:\+\+\+ b/(\S+)|## File: '(.+)')", re.MULTILINE)  # as git and PR-Agent write it
_RANGE = re.compile(r"(?<![\w./])\w[\w/~^-]{0,200}\.\.\.?\w[\w/~^-]*")
_RANGES_TRIED = 3
_USUAL_BYTES = range(2_000, 20_000)  # enough that paying for it twice shows, and under any tool's limit
_NO_FILE = "harness_example.py"


def changed_files(text: str) -> list[str]:
    return [in_git or in_pr_agent for in_git, in_pr_agent in _CHANGED.findall(text)]


class SourceFiles:
    def __init__(self, folder: Path, command: Sequence[str] = ()) -> None:
        """`command` is the bot's, which may name the change as a range, such as main...HEAD."""
        self.folder, self._command = folder.resolve(), command

    def choose(self, changed: Sequence[str], turn: int) -> str:
        """The file for a conversation's tool call of this number. `changed` are the paths in its diff."""
        named = [path for path in changed or self._in_range if _is_plain_source(path)]
        tracked = sorted((path for path in named if path in self._tracked), key=self._is_unusual)
        files = tracked or self._others or list(filter(self._is_tracked_elsewhere, named)) or [_NO_FILE]
        return files[turn % len(files)]

    @cached_property
    def _tracked(self) -> set[str]:
        ignored = set(self._listed("--ignored", "--exclude-standard"))
        sources = filter(_is_plain_source, self._index)
        return {path for path in sources if path not in ignored and self._is_plain_file(path)}

    @cached_property
    def _index(self) -> list[str]:
        return self._listed()

    @cached_property
    def _others(self) -> list[str]:
        """In an order that a new file seldom disturbs, so that a pull request reads what its base did."""
        return sorted(self._tracked, key=lambda path: (self._is_unusual(path), crc32(os.fsencode(path))))

    @cached_property
    def _in_range(self) -> list[str]:
        for revisions in _RANGE.findall(" ".join(self._command))[:_RANGES_TRIED]:
            with suppress(HarnessError), Repository(self.folder).diff(revisions) as diff:
                return changed_files(read_text(diff, limits.DIFF_BYTES))
        return []

    def _listed(self, *options: str) -> list[str]:
        """Nothing outside a repository, or without git."""
        command = ["git", "-c", "core.fsmonitor=", "ls-files", "-z", "--cached", *options]
        try:
            done = subprocess.run(command, cwd=self.folder, capture_output=True, stdin=subprocess.DEVNULL)
        except OSError:
            return []
        return os.fsdecode(done.stdout).split("\0")[:-1]

    def _is_plain_file(self, path: str) -> bool:
        file = self.folder / path
        return file.is_file() and os.path.realpath(file) == str(file)  # a link could lead anywhere

    def _is_tracked_elsewhere(self, changed: str) -> bool:
        """The diff is of another repository: the bot reads from a forge, or from a copy that has no git."""
        return not os.path.lexists(self.folder / changed) or (
            not self._index and self._is_plain_file(changed)
        )

    def _is_unusual(self, path: str) -> bool:
        return (self.folder / path).stat().st_size not in _USUAL_BYTES


def _is_plain_source(path: str) -> bool:
    """A tool may hand the name to a shell, so it has no character that one would act on."""
    hidden = any(name.startswith(".") for name in PurePosixPath(path).parts)
    return bool(_SOURCE.search(path) and re.fullmatch(r"\w[\w./@+-]*", path)) and not hidden
