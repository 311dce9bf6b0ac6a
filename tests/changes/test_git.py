"""What `--git` sends."""

import json
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support import TEST_BOOK, commit, diff_text, git, total, write

PLAIN = ("--model", "plain", "--prices", "../book.yaml")
REDACT = "sed s/^token=.*/token=REDACTED/"
# The long-running protocol that LFS uses.
PROCESS = """
import sys
def receive():
    packets = []
    while size := int(sys.stdin.buffer.read(4) or sys.exit(), 16):
        packets.append(sys.stdin.buffer.read(size - 4))
    return b"".join(packets)
def send(*packets):
    sys.stdout.buffer.write(b"".join(b"%04x" % (len(p) + 4) + p for p in packets) + b"0000")
    sys.stdout.flush()
receive(), send(b"git-filter-server", b"version=2"), receive(), send(b"capability=clean")
while receive():
    text = receive()
    send(b"status=" + sys.argv[1].encode())
    if sys.argv[1] == "success":
        send(text.replace(b"hunter2", b"REDACTED")), send()
"""


@pytest.fixture(autouse=True)
def home(isolated, tmp_path, monkeypatch):
    write("book.yaml", TEST_BOOK)
    write("filter.py", PROCESS)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)


@pytest.fixture
def inside(cli, monkeypatch):
    def run(*arguments, folder="repo"):
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            return cli(*arguments, *PLAIN, "--json")

    return run


@pytest.fixture
def review(inside, tmp_path):
    """The run, and the request bodies that it would send."""

    def run(revisions, *flags, folder="repo"):
        dump = tmp_path / "requests.jsonl"
        dump.unlink(missing_ok=True)
        ran = inside(
            "run", "--git", revisions, "--mode", "naive", "--dump-requests", dump, *flags, folder=folder
        )
        return ran, dump.read_text() if dump.exists() else ""

    return run


def counts(ran, key="files"):
    return [(file["path"], file["added"], file["removed"]) for file in ran.json["diff"][key]]


def edit_a_secret(attributes="repo/.git/info/attributes", name="redact"):
    commit({"app.cfg": "host=a\ntoken=REDACTED\n"})
    write(attributes, f"app.cfg filter={name}\n")
    write("repo/app.cfg", "host=b\ntoken=hunter2\n")


def stored():
    return {path: path.read_bytes() for path in Path("repo/.git").rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "attributes", ["repo/.gitattributes", "repo/.git/info/attributes", ".config/git/attributes"]
)
@pytest.mark.parametrize("level", ["repository", "home", "named file", "environment"])
def test_a_clean_filter_applies_wherever_it_is_set(review, monkeypatch, tmp_path, attributes, level):
    edit_a_secret(attributes)
    if level == "environment":
        for name, value in (("COUNT", "1"), ("KEY_0", "filter.redact.clean"), ("VALUE_0", REDACT)):
            monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    else:
        file = tmp_path / {"repository": "repo/.git/config", "home": ".gitconfig", "named file": "own"}[level]
        git("config", "--file", file, "filter.redact.clean", REDACT)
        if level == "named file":
            monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(file))
    before = stored()
    ran, sent = review("HEAD")
    assert (counts(ran), "+host=b" in sent, "hunter2" in sent) == ([("app.cfg", 1, 1)], True, False)
    assert stored() == before


def test_a_process_filter_applies(review):
    edit_a_secret()
    git("config", "filter.redact.process", f"{sys.executable} ../filter.py success")
    ran, sent = review("HEAD")
    assert (counts(ran), "hunter2" in sent) == ([("app.cfg", 1, 1)], False)


@pytest.mark.parametrize(
    ("name", "kind", "command"),
    [
        ("redact", "clean", "cat >&2; false"),
        ("Odd=name.x", "clean", "not-installed"),
        ("redact", "process", "not-installed"),
        ("redact", "process", f"{sys.executable} ../filter.py error"),
        ("redact", "process", f"{sys.executable} ../filter.py abort"),
    ],
    ids=["fails", "missing", "missing-process", "error", "abort"],
)
def test_a_failing_filter_sends_nothing(review, name, kind, command):
    edit_a_secret(name=name)
    git("config", f"filter.{name}.{kind}", command)
    git("config", f"filter.{name}.required", "false")
    ran, sent = review("HEAD")
    assert (ran.code, sent, "hunter2" in ran.said) == (1, "", False)
    assert "cannot be read as git would store it" in ran.said


@pytest.mark.parametrize(
    ("file", "text"), [(".gitconfig", "[core]\nautocrlf=true\n"), (".config/git/attributes", "* text=auto\n")]
)
def test_line_end_settings_apply(review, file, text):
    commit({"a.py": "same\n" * 99 + "old\n"})
    write(file, text)
    write("repo/a.py", "same\r\n" * 99 + "new\r\n")
    assert counts(review("HEAD")[0]) == [("a.py", 1, 1)]


@pytest.mark.parametrize("revisions", ["HEAD~1..HEAD", "HEAD~1"])
def test_a_file_is_sent_as_stored_and_no_driver_hook_or_style_applies(review, tmp_path, revisions):
    commit({"vault": "line\n" * 9, ".gitattributes": "vault diff=crypt\n"})
    commit({"vault": "line\n" * 9 + "ciphertext\n"})
    write("repo/vault", "line\n" * 9 + "ciphertext\nmore\n")
    _, plain = review(revisions)
    spy = write("repo/.git/hooks/post-index-change", f"#!/bin/sh\ntouch {tmp_path}/ran; echo decrypted\n")
    spy.chmod(0o755)
    for key in ("diff.crypt.textconv", "diff.crypt.command", "diff.external", "core.fsmonitor"):
        git("config", key, spy.absolute())
    for setting in ("diff.context 9", "diff.noprefix true", "color.ui always", "core.abbrev 20"):
        git("config", *setting.split())
    _, sent = review(revisions)
    assert (sent, "+ciphertext" in sent, Path("ran").exists()) == (plain, True, False)


def test_the_working_tree_is_what_git_diff_lists(review):
    commit({"gone": "1\n", "moved": "text\n" * 9, "sub/edited": "1\n"})
    git("mv", "moved", "here")
    for name in ("staged", "intended", "untracked", "sub/edited"):
        write(f"repo/{name}", f"{name}\n")
    git("add", "staged")
    git("add", "-N", "intended")
    Path("repo/gone").unlink()
    ran, _ = review("HEAD")
    assert [path for path, *_ in counts(ran)] == git("diff", "HEAD", "--name-only").decode().split()


def test_a_partial_clone_fetches_nothing(review, tmp_path):
    for number in range(3):
        commit({"a.py": f"{number}\n"})
    git("config", "uploadpack.allowFilter", "true")
    git("clone", "-q", "--filter=tree:0", (tmp_path / "repo").as_uri(), "partial", folder=".")
    packs = set(Path("partial/.git/objects/pack").iterdir())
    for revisions in ("HEAD~2", "HEAD~2..HEAD"):
        assert "partial clone" in review(revisions, folder="partial")[0].said
    assert review("HEAD~2:a.py", folder="partial")[0].code == 1  # naming this needs a tree
    assert set(Path("partial/.git/objects/pack").iterdir()) == packs


def test_a_shallow_clone_without_the_merge_base_is_refused(review, tmp_path):
    commit({"base": "1\n"})
    git("branch", "topic")
    commit({"main": "1\n"})
    git("checkout", "-q", "topic")
    commit({"topic": "1\n"})
    git("clone", "-q", "--depth=1", "--no-single-branch", (tmp_path / "repo").as_uri(), "ci", folder=".")
    ran, sent = review("origin/main...HEAD", folder="ci")
    assert (ran.code, sent, "no merge base" in ran.said, "--unshallow" in ran.said) == (1, "", True, True)


@pytest.mark.parametrize(
    ("flags", "left_out"),
    [
        ((), ["uv.lock", "x.bin"]),
        (("--exclude", "*.md"), ["a.md", "uv.lock", "x.bin"]),
        (("--no-default-excludes",), []),
    ],
)
def test_run_sweep_and_forecast_price_one_change_alike(inside, flags, left_out):
    commit({"a.py": "old\n"})
    commit({"a.py": "new\r\n" * 900, "a.md": "words\n", "uv.lock": "locked\n" * 3000, "x.bin": b"\0"})
    ran = inside("run", "--git", "HEAD~1..HEAD", *flags)
    swept = inside(
        "sweep", "--git", "HEAD~1..HEAD", "--vary", "reviewers=4,5", "--mode", "naive", *flags
    ).json
    data = inside("forecast", "--last", 1, "--series", "warm,cold", *flags).json
    assert (
        [path for path, *_ in counts(ran, "left_out")] == [f["path"] for f in swept["left_out"]] == left_out
    )
    assert ("uv.lock" in "".join(ran.json["notes"])) == bool(left_out)
    assert ran.json["diff"]["tokens"] == data["diff_tokens"] == swept["fixed"]["diff_tokens"]
    for design in data["designs"]:
        assert Decimal(design["total"]) == total(ran.json, design["mode"], design["series"])


def test_a_diff_file_loses_only_what_is_named(inside):
    write("repo/x.diff", diff_text(3) + diff_text(4, "uv.lock") + diff_text(5, "a.md"))
    assert counts(inside("run", "--diff", "x.diff"), "left_out") == []
    assert counts(inside("run", "--diff", "x.diff", "--exclude", "*.md"), "left_out") == [("a.md", 5, 0)]


def test_a_change_of_excluded_files_alone_is_not_reviewed(inside, review, cli):
    commit({"uv.lock": "old\n"})
    commit({"uv.lock": "new\n"})
    ran, sent = review("HEAD~1..HEAD", "--approve-transmission")  # with no key and no cap
    data = ran.json
    assert (ran.code, sent, counts(ran, "left_out")) == (0, "", [("uv.lock", 1, 1)])
    assert (data["reviewed"], data["results"], data["verdict"], data["total"]) == (False, [], None, "0")
    assert (data["coverage"], data["unresolved"], data["high"]) == ("complete", 0, "0")
    again = cli("report", "--out", "repo/runs")
    assert (again.code, "Not reviewed" in again.said, "uv.lock" in again.said) == (0, True, True)
    swept = inside("sweep", "--git", "HEAD~1..HEAD")
    assert (swept.code, swept.json["reviewed"]) == (0, False)
    assert json.loads(Path("repo/runs/sweep.json").read_text())["points"] == []
