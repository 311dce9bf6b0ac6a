import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.changes.checkout import Checkouts
from harness.changes.diff import leave_out, read_git
from harness.changes.git import Repository
from harness.changes.revisions import last_changes, listed_changes
from harness.core.errors import HarnessError
from tests.support import commit, git, write


def sha(name):
    return git("rev-parse", name).decode().strip()


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def checked_out(base, head, *globs):
    return Checkouts(Repository(Path("repo")), globs).make(Path("new").resolve(), sha(base), sha(head))


def in_checkout(*words):
    return git(*words, folder="new").decode()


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
    made = checked_out("HEAD~2", "HEAD~")

    assert {name: text for name, text in files("new").items() if not name.startswith(".git/")} == {
        "app.py": b"2",
        ".claude/settings.json": b"not yet committed",
        ".pr_agent.toml": b"untracked",
        "lib/AGENTS.md": b"new",
    }
    assert git("status", "--porcelain", folder="new") == b""
    assert git("diff", "--name-only", "main", folder="new") == b"app.py\n"
    assert git("rev-list", "--all", folder="new").decode().split() == [made.head, made.base]
    assert git("show", "origin/HEAD:.claude/settings.json", folder="new") == b"not yet committed"
    assert files("repo") == before


def test_the_rules_that_todays_files_import_are_todays_too():
    names = ("docs/rules.md", "docs/more.md", "docs/quoted.md", "package.json")
    commit({"app.py": "1", **dict.fromkeys(names, "old")})
    commit({"app.py": "2"}, at=1)
    commit(dict.fromkeys(names, "new"), at=2)
    write("outside.md", "private")
    write("repo/CLAUDE.md", "See @docs/rules.md, @package.json, `@docs/quoted.md`, @../outside.md, @gone.md")
    write("repo/docs/rules.md", "@./more.md and @../CLAUDE.md")
    checked_out("HEAD~2", "HEAD~")

    found = files("new")
    assert [found[name] for name in names] == [b"@./more.md and @../CLAUDE.md", b"new", b"old", b"old"]
    assert set(Checkouts(Repository(Path("repo"))).bot_files.todays) == {"CLAUDE.md", *names[:2]}
    assert git("diff", "--name-only", "main", folder="new") == b"app.py\n"


def test_with_nothing_to_replace_the_commits_are_the_real_ones_and_none_is_copied():
    commit({"app.py": "1", "REVIEW.md": "same"})
    commit({"app.py": "2"}, at=1)
    assert checked_out("HEAD~", "HEAD") == (sha("HEAD~"), sha("HEAD"), [])
    assert list(files("new/.git/objects")) == ["info/alternates"]


def test_every_name_for_the_default_branch_is_at_the_base():
    commit({"app.py": "1"})
    commit({"app.py": "2"}, at=1)
    git("update-ref", "refs/remotes/origin/trunk", "HEAD")
    git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    checked_out("HEAD~", "HEAD")
    in_checkout("fetch", "-q", "origin", "trunk")
    names = ("trunk", "main", "origin/trunk", "origin/main", "origin/HEAD")
    assert in_checkout("rev-parse", *names).split() == [sha("HEAD~")] * 5


@pytest.mark.parametrize("shape", ["commits", "merge", "diverged"])
def test_the_diff_and_the_commits_are_unaltered(shape):
    commit({"app.py": "1", "REVIEW.md": "first", "CLAUDE.md": "first"})
    git("checkout", "-q", "-b", "topic")
    commit({"app.py": "2", "CLAUDE.md": "edited by the change"}, at=1)
    commit({'odd "name"\n.py': "1"}, at=2)
    git("checkout", "-q", "main")
    if shape != "commits":
        commit({"other.py": "1"}, at=3)
    base, head = sha("main"), sha("topic")
    git("merge", "-q", "--no-edit", "topic")
    head = sha("main") if shape == "merge" else head
    commit({"REVIEW.md": "today", "CLAUDE.md": "today", '.claude/a "b"\n.md': "today"}, at=4)
    made = checked_out(base, head)
    for dots in ("..", "..."):
        assert in_checkout("diff", f"main{dots}HEAD") == git("diff", f"{base}{dots}{head}").decode()
    story = ("log", "--format=%an %ad %B")
    assert in_checkout(*story, f"{made.base}..{made.head}") == git(*story, f"{base}..{head}").decode()
    assert [in_checkout("show", f"{side}:REVIEW.md") for side in ("origin/HEAD", "HEAD")] == ["today"] * 2
    assert (Path("new/CLAUDE.md").read_text(), in_checkout("status", "--porcelain")) == ("today", "")


def test_an_ignored_file_is_there_but_in_no_commit():
    commit({"app.py": "1", ".gitignore": "*.local.json\n"})
    commit({"app.py": "2"}, at=1)
    write("repo/.claude/settings.local.json", "mine")
    checked_out("HEAD~", "HEAD")
    assert Path("new/.claude/settings.local.json").read_text() == "mine"
    assert in_checkout("ls-tree", "-r", "--name-only", "HEAD").split() == [".gitignore", "app.py"]


def test_links_are_followed_but_not_for_ever():
    commit({"app.py": "1", "skills/a.md": "old"})
    commit({"app.py": "2"}, at=1)
    write("repo/skills/a.md", "today")
    os.mkdir("repo/.claude")
    for name, target in {
        ".claude/skills": "../skills",
        ".claude/top": "..",
        "skills/up": "../.claude",
    }.items():
        os.symlink(target, f"repo/{name}")
    checked_out("HEAD~", "HEAD")
    assert files("new/.claude") == {"skills/a.md": b"today"}


def test_bot_file_names_more_and_other_dot_files_that_differ_are_named():
    commit({"app.py": "1", ".shopbot/old.toml": "old", ".same": "1", ".lint": "old"})
    commit({"app.py": "2"}, at=1)
    git("rm", "-q", ".shopbot/old.toml")
    commit({".shopbot/new.toml": "new", ".lint": "new", ".later": "1", ".claude/a": "1", "a.md": "1"}, at=2)
    repository, old = Repository(Path("repo")), [sha("HEAD~")]
    assert Checkouts(repository).bot_files.stale_dot_files(old) == [".later", ".lint", ".shopbot"]
    assert Checkouts(repository, [".shopbot/**"]).bot_files.stale_dot_files(old) == [".later", ".lint"]
    checked_out("HEAD~2", "HEAD~", "./.shopbot/")
    assert files("new/.shopbot") == {"new.toml": b"new"}
    for glob in (".shopbt/**", "../repo/app.py", ""):
        with pytest.raises(HarnessError, match="matches no file"):
            Checkouts(repository, [glob])


def test_submodules_are_filled_at_their_old_commits_or_named():
    commit({"app.py": "1"})
    for name in ("money", "gone"):
        write(f"repo/libs/{name}/a.py", "old")
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", name]):
            git(*words, folder=f"repo/libs/{name}")
    commit({}, at=1)
    write("repo/libs/money/a.py", "new")
    git("commit", "-qam", "new", folder="repo/libs/money")
    shutil.rmtree("repo/libs/gone")
    assert checked_out("HEAD~", "HEAD").missing_submodules == ["libs/gone"]
    assert (Path("new/libs/money/a.py").read_text(), in_checkout("status", "--porcelain")) == ("old", "")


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
    changes, _, _ = last_changes(Repository(Path("repo")), 2)
    assert [(c.base, c.head) for c in changes] == [
        (sha("HEAD~"), sha("HEAD")),
        (sha("HEAD~4"), sha("HEAD~3")),
    ]
    everything, per_month, _ = last_changes(Repository(Path("repo")), 60)
    assert len(everything) == 3  # the first commit has no base
    assert per_month == pytest.approx(5 / 14 * 30.44 * 4 / 6, rel=0.01)


def test_what_gitattributes_marks_is_left_out(cli, monkeypatch):
    marks = "api/** linguist-generated\nlib/** linguist-vendored=true\napi/mine.py -linguist-generated\n"
    commit({"a.py": "x\n", ".gitattributes": marks})
    for day, name in enumerate(["api/types.py", "api/mine.py", "lib/x.py"], 1):
        commit({name: "x\n"}, at=day)
    changes, _, _ = last_changes(Repository(Path("repo")), 60)
    assert [change.head for change in changes] == [sha("HEAD~")]
    monkeypatch.chdir("repo/api")
    whole = read_git("HEAD~3..HEAD", Repository(Path()))
    assert [section.path for section in leave_out(whole, [], defaults=True).sections] == ["api/mine.py"]
    assert len(leave_out(whole, ["!lib/**"], defaults=True).sections) == 2
    assert len(leave_out(whole, [], defaults=False).sections) == 3


def test_a_diff_over_the_limit_is_left_out_or_refused(monkeypatch):
    monkeypatch.setattr("harness.core.limits.DIFF_BYTES", 1000)
    for day, (name, lines) in enumerate([("a.py", 1), ("b.py", 1), ("big.py", 500)]):
        commit({name: "x\n" * lines, "uv.lock": f"{day}\n" * 500}, at=day)
    repository = Repository(Path("repo"))
    found = last_changes(repository, 60)
    assert ([change.head for change in found.changes], *found.skipped.values()) == (
        [sha("HEAD~")],
        [sha("HEAD")[:12]],
    )
    with pytest.raises(HarnessError, match=r"ranges:2: .*over the limit"):
        listed_changes(repository, write("ranges", "HEAD~\nHEAD\n"))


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
    changes, _, _ = listed_changes(repository, listed)
    assert [(c.base, c.head) for c in changes] == [(sha("main~"), sha("topic")), (sha("main~"), sha("main"))]
    for line, cause in [
        ("nowhere..main", "git says"),
        ("--all", "not a range"),
        ("main..main", "changes no file"),
    ]:
        with pytest.raises(HarnessError, match=f"ranges:2: .*{cause}"):
            listed_changes(repository, write("ranges", f"main\n{line}\n"))
