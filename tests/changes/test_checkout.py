import os
import subprocess
from pathlib import Path

import pytest

from harness.changes.checkout import Checkouts
from harness.changes.git import Repository
from harness.changes.revisions import last_changes, listed_changes
from harness.core.errors import HarnessError
from tests.support import commit, git, write


def sha(name):
    return git("rev-parse", name).decode().strip()


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def test_the_code_is_old_and_the_agents_files_are_todays():
    old = {".claude/settings.json": "old", "CLAUDE.md": "old", "lib/AGENTS.md": "old", ".MCP.json": "old"}
    commit({"app.py": "1", **old})
    commit({"app.py": "2"}, at=1)
    git("rm", "-q", "CLAUDE.md", ".MCP.json")
    commit({"app.py": "3", "lib/AGENTS.md": "new", "later/CLAUDE.md": "new"}, at=2)
    write("repo/.claude/settings.json", "not yet committed")
    write("repo/.claude/worktrees/next/app.py", "4")
    write("repo/.pr_agent.toml", "untracked")
    before = files("repo")
    Checkouts(Repository(Path("repo"))).make(Path("new").resolve(), sha("HEAD~2"), sha("HEAD~"))

    assert {name: text for name, text in files("new").items() if not name.startswith(".git/")} == {
        "app.py": b"2",
        ".claude/settings.json": b"not yet committed",
        ".pr_agent.toml": b"untracked",
        "lib/AGENTS.md": b"new",
    }
    assert git("status", "--porcelain", folder="new") == b""
    assert git("diff", "--name-only", "main", folder="new") == b"app.py\n"
    assert git("rev-list", "--all", folder="new").decode().split() == [sha("HEAD~"), sha("HEAD~2")]
    assert list(files("new/.git/objects")) == ["info/alternates"]  # no history is copied
    assert files("repo") == before


def test_no_hook_or_filter_runs_even_for_the_bots_own_git(monkeypatch, tmp_path):
    mark = f"touch {tmp_path}/ran"
    write("repo/hooks/post-checkout", f"#!/bin/sh\n{mark}\n").chmod(0o755)
    git("init", "-q")
    commit({"app.py": "1", ".gitattributes": "*.py filter=x\n"})
    commit({"app.py": "2"}, at=1)
    settings = f'[core]\nhooksPath = hooks\n[filter "x"]\nsmudge = "{mark}; cat"\nclean = "{mark}; cat"\n'
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(write("gitconfig", settings).resolve()))
    Checkouts(Repository(Path("repo"))).make(tmp_path / "new", sha("HEAD~"), sha("HEAD"))
    subprocess.run(["git", "-C", "new", "checkout", "-q", "main"], check=True)
    assert not Path("ran").exists()
    subprocess.run(["git", "-C", "repo", "checkout", "-q", "HEAD~"], check=True)
    assert Path("ran").exists()


def test_an_old_link_cannot_lead_todays_files_out_of_the_checkout(tmp_path):
    commit({"app.py": "1"})
    (tmp_path / "outside").mkdir()
    os.symlink(tmp_path / "outside", "repo/lib")
    commit({}, at=1)
    os.unlink("repo/lib")
    commit({"lib/CLAUDE.md": "new"}, at=2)
    Checkouts(Repository(Path("repo"))).make(tmp_path / "new", sha("HEAD~2"), sha("HEAD~"))
    assert files("outside") == {}


def test_the_last_changes_leave_out_what_no_bot_reviews():
    for day, name in enumerate(["a.py", "b.py", "c.py", "uv.lock", "go.sum", "d.py"]):
        commit({name: "x\n"}, at=day * 3 * 86_400)
    changes, _ = last_changes(Repository(Path("repo")), 2)
    assert [(c.base, c.head) for c in changes] == [
        (sha("HEAD~"), sha("HEAD")),
        (sha("HEAD~4"), sha("HEAD~3")),
    ]
    everything, per_month = last_changes(Repository(Path("repo")), 60)
    assert len(everything) == 3  # the first commit has no base
    assert per_month == pytest.approx(5 / 14 * 30.44 * 4 / 6, rel=0.01)


def test_listed_ranges():
    commit({"a.py": "1"})
    git("checkout", "-q", "-b", "topic")
    commit({"b.py": "1"}, at=1)
    git("checkout", "-q", "main")
    commit({"c.py": "1"}, at=2)
    repository = Repository(Path("repo"))
    listed = write(
        "ranges", "\ufeff# As first pushed\r\nmain...topic  # PR 1\r\n\r\nmain\r\nmain~..topic\r\n"
    )
    changes, _ = listed_changes(repository, listed)
    assert [(c.base, c.head) for c in changes] == [(sha("main~"), sha("topic")), (sha("main~"), sha("main"))]
    for line, cause in [
        ("nowhere..main", "git says"),
        ("--all", "not a range"),
        ("main..main", "changes no file"),
    ]:
        with pytest.raises(HarnessError, match=f"ranges:2: .*{cause}"):
            listed_changes(repository, write("ranges", f"main\n{line}\n"))
