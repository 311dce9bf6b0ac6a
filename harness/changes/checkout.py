"""A fresh checkout of an old commit, for today's bot to review.

It is a repository of its own that borrows the user's objects, so no history is copied and nothing of theirs
is written to. Only the code is old. Coding agents take their hooks, model and address from files in the
checkout, so those files are the ones in the user's working tree.
"""

import os
import shutil
from pathlib import Path

from harness.changes.git import Repository, plain_git
from harness.known_bots.find import KNOWN_BOTS

AGENT_FILES = tuple(name for bot in KNOWN_BOTS for name in bot.files)
_FOLDED = frozenset(name.lower() for name in AGENT_FILES)  # some disks take `.CLAUDE` for `.claude`
# The bot runs git under the user's own settings, which must not start a hook or a filter either.
_CONFIG = f"[core]\n\thooksPath = {os.devnull}\n\tfsmonitor = false\n[gc]\n\tauto = 0\n"
_ATTRIBUTES = "* -filter\n"


class Checkouts:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._top, tracked = repository.working_tree()
        named = {*AGENT_FILES, *filter(None, map(_agent_file, tracked))}
        self._todays = sorted(name for name in named if self._top and (self._top / name).exists())

    def make(self, folder: Path, base: str, head: str) -> None:
        """`head` is checked out, and the only branch is `main`, at `base`."""
        repository, own = self._repository, folder / ".git"
        folder.mkdir()
        plain_git(folder, "init", "-q", "--template=", f"--object-format={repository.object_format}")
        (own / "info").mkdir()
        (own / "objects/info/alternates").write_bytes(os.fsencode(repository.objects) + b"\n")
        (own / "info/attributes").write_text(_ATTRIBUTES)
        (own / "info/exclude").write_text("".join(f"{name}\n" for name in AGENT_FILES))
        (own / "refs/heads/main").write_text(f"{base}\n")
        (own / "HEAD").write_text(f"{head}\n")
        if repository.shallow:
            (own / "shallow").write_text("".join(f"{sha}\n" for sha in repository.shallow))
        with (own / "config").open("a") as config:
            config.write(_CONFIG)

        plain_git(folder, "read-tree", head)
        if old := [path for path in plain_git(folder, "ls-files", "-z").split("\0") if _agent_file(path)]:
            plain_git(folder, "update-index", "--skip-worktree", "-z", "--stdin", given="\0".join(old))
        plain_git(folder, "checkout-index", "--all", "--index")
        for name in set(map(_agent_file, old)).intersection(self._todays):
            (folder / str(name)).parent.mkdir(parents=True, exist_ok=True)  # it may have held nothing else
        for name in self._todays:
            self._copy(name, folder)

    def _copy(self, name: str, folder: Path) -> None:
        assert self._top
        source, target = self._top / name, folder / name
        # In the old commit, its folder may be missing, or be a link that leads out of the checkout.
        if not target.parent.is_dir() or target.parent.resolve() != (folder.resolve() / name).parent:
            return
        if source.is_dir():
            # Claude Code keeps whole checkouts of later work in `worktrees`.
            ignore = shutil.ignore_patterns("worktrees")
            shutil.copytree(source, target, ignore=ignore, ignore_dangling_symlinks=True)
        else:
            shutil.copy(source, target)


def _agent_file(path: str) -> str | None:
    """The agent's file or folder that this path is, or is in."""
    parts = path.split("/")
    depth = next((depth for depth, part in enumerate(parts, 1) if part.lower() in _FOLDED), 0)
    return "/".join(parts[:depth]) or None
