"""The base of a commented commit, for each way in which a pull request is merged."""

from pathlib import Path

import pytest

from harness.changes.git import Repository
from harness.changes.pull_requests import NOT_IN_CLONE, NOT_MERGED, CommentedCommit, commented_changes
from tests.support import commit, git, write

HUNK = "@@ -1,2 +1,2 @@\n one\n-two\n+draft"


def sha(name="HEAD"):
    return git("rev-parse", name).decode().strip()


@pytest.fixture
def pull():
    """The fork and the first pushed commit of a pull request. It got a fix, and main has moved on."""
    commit({"app.py": "one\ntwo\n"})
    fork = sha()
    git("checkout", "-qb", "topic")
    write("repo/app.py", "one\ndraft\n")
    git("commit", "-qam", "Draft it", at=10)
    pushed = sha()
    commit({"app.py": "one\nfixed\n"}, at=20)
    git("checkout", "-q", "main")
    commit({"other.py": "new\n"}, at=30)
    return fork, pushed


def found(head, hunk=HUNK, **options):
    return commented_changes(
        Repository(Path("repo")), [CommentedCommit(7, head, [("app.py", hunk)])], 9, **options
    )


def merge():
    git("merge", "-q", "--no-ff", "-m", "Join", "topic", at=40)


def squash():
    git("merge", "-q", "--squash", "topic")
    git("commit", "-qm", "Add the draft (#7)", at=40)


def rebase():
    git("cherry-pick", "main..topic", at=40)


@pytest.mark.parametrize("join", [merge, squash, rebase])
def test_the_change_runs_from_the_fork_to_the_commented_commit(pull, join):
    fork, pushed = pull
    join()
    commit({"other.py": "newer\n"}, at=50)
    assert [(each.base, each.head) for each in found(pushed).changes] == [(fork, pushed)]


def test_one_that_was_never_merged_runs_only_if_it_is_named(pull):
    fork, pushed = pull
    assert (found(pushed).changes, list(found(pushed).skipped)) == ([], [NOT_MERGED])
    assert [each.base for each in found(pushed, merged_only=False).changes] == [fork]


def test_a_merged_commits_author_and_subject_do_not_vouch_for_other_code(pull):
    rebase()
    git("checkout", "-q", pull[0])
    write("repo/app.py", "one\nharmful\n")
    git("commit", "-qam", "Draft it", at=10)
    forged = sha()
    git("checkout", "-q", "main")
    assert list(found(forged).skipped) == [NOT_MERGED]


def test_a_number_that_was_merged_before_the_fork_is_another_pull_requests(pull):
    git("commit", "-q", "--allow-empty", "-m", "Bring in an old repository (#7)", at=40)
    git("checkout", "-qb", "later")
    commit({"app.py": "one\ndraft\n"}, at=50)
    unmerged = sha()
    git("checkout", "-q", "main")
    assert list(found(unmerged).skipped) == [NOT_MERGED]


def test_what_has_no_sure_base_is_skipped(pull):
    merge()
    assert found("1" * 40).skipped == {NOT_IN_CLONE: ["1" * 40]}
    (on_main,) = found(sha("main^")).skipped
    (stacked,) = found(pull[1], "@@ -1,2 +1,2 @@\n one\n-from another branch\n+draft").skipped
    assert "on the default branch itself" in on_main and "do not fit the diff" in stacked
