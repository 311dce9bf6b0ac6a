import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.changes.diff import read_diff
from harness.core.diff import clean, sections, summarise
from harness.core.errors import HarnessError
from tests.support import commit, diff_text, git, process, write


def files(diff):
    return [(f.path, f.added, f.removed, f.binary) for f in map(summarise, diff.sections)]


def test_every_public_diff_gives_gits_answer(shared):
    expected = json.loads((shared / "diffs/expected.json").read_text())
    assert len(expected) == 61
    for name, answer in expected.items():
        if answer["valid"]:
            wanted = [(f["path"], f["added"], f["removed"], f["binary"]) for f in answer["files"]]
            assert files(read_diff(shared / "diffs" / name)) == wanted, name
        elif "no_files" in name:
            with pytest.raises(HarnessError, match="holds no change"):
                read_diff(shared / "diffs" / name)
        else:  # git refuses these for their hunk counts alone
            assert files(read_diff(shared / "diffs" / name)), name


@pytest.mark.parametrize("name", ["saved_crlf", "saved_utf8_bom", "saved_utf16_powershell", "color_always"])
def test_a_resaved_diff_is_the_same_text(shared, name):
    made = shared / "diffs/made"
    assert read_diff(made / f"{name}.diff").text == read_diff(made / "plain.diff").text


def test_wrong_hunk_counts_are_recounted(shared):
    counts = [file[1:3] for file in files(read_diff(shared / "seed-run/small.diff"))]
    assert counts == [(10, 0), (39, 1), (120, 0), (19, 0), (30, 0)]  # from git apply --recount --numstat


def test_changed_lines_that_look_like_a_header_at_a_hunks_end():
    text = "--- a/x.sql\n+++ b/x.sql\n@@ -1,2 +1,2 @@\n keep\n--- old\n+++ new\n@@ -9 +9 @@\n-a\n+b\n"
    assert files(read_diff(write("x.diff", text))) == [("x.sql", 2, 2, False)]


def test_trailing_spaces_and_wrapped_lines_lose_no_file_and_no_line():
    pasted = diff_text(4).replace("\n", "  \n").replace("then    1", "then\n1")
    assert files(read_diff(write("x.diff", pasted))) == [("app.py", 4, 0, False)]


def test_odd_names_and_bytes_survive_any_git_settings(cli, monkeypatch):
    commit({"old.py": "unchanged\n" * 9})
    git("mv", "old.py", "new.py")
    odd = {
        "문서/안내 1.md": "a\n",
        'say "hi".py': "b\n",
        "latin.txt": b"caf\xe9\n",
        "crlf.txt": "c\r\n",
        "x.bin": b"\0\1",
    }
    commit(odd)
    for setting in ("diff.noprefix true", "color.ui always", "diff.renames false", "diff.external false"):
        git("config", *setting.split())
    monkeypatch.chdir("repo")
    found = cli(
        "run",
        "--git",
        "HEAD~1..HEAD",
        "--no-default-excludes",
        "--mode",
        "naive",
        "--model",
        "gpt-4o",
        "--json",
    ).json["diff"]["files"]
    assert {f["path"]: (f["added"], f["binary"]) for f in found} == {
        **dict.fromkeys(odd, (1, False)),
        "x.bin": (0, True),
        "new.py": (0, False),
    }


@pytest.mark.parametrize(
    ("revisions", "paths"), [("main...side", ["side"]), ("main..side", ["main", "side"]), ("HEAD", ["base"])]
)
def test_git_ranges_mean_what_they_do_to_git_diff(cli, monkeypatch, revisions, paths):
    commit({"base": "1\n"})
    git("branch", "side")
    commit({"main": "1\n"})
    git("checkout", "-q", "side")
    commit({"side": "2\n"})
    write("repo/base", "edited, not committed\n")
    monkeypatch.chdir("repo")
    ran = cli("run", "--git", revisions, "--mode", "naive", "--model", "gpt-4o", "--json")
    assert [file["path"] for file in ran.json["diff"]["files"]] == paths


def test_a_range_cannot_be_a_git_option(cli, monkeypatch, tmp_path):
    commit({"a": "1\n"})
    monkeypatch.chdir("repo")
    assert cli("run", f"--git=--output={tmp_path / 'written'}").code == 1
    assert not (tmp_path / "written").exists()


def test_a_diff_from_standard_input():
    child = process("run", "--diff", "-", "--mode", "naive", "--model", "gpt-4o", "--json")
    out, _ = child.communicate(diff_text(3).encode())
    assert json.loads(out)["diff"]["files"] == [{"path": "app.py", "added": 3, "removed": 0, "binary": False}]


FRAGMENTS = [
    "diff --git ",
    "diff --cc ",
    "a/x",
    " b/x",
    '"',
    "\\3",
    "\\",
    "--- ",
    "+++ ",
    "@@ -1,2 +1 @@",
    "\n",
    "\r",
    "+",
    "-",
    "Binary files a/x and b/x differ",
    "rename to ",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=30))
def test_sections_are_the_tail_of_any_text(parts):
    text = clean("".join(parts))
    found = sections(text)
    assert text.endswith("".join(section.text for section in found))
    assert all(summarise(section).added <= section.text.count("\n+") for section in found)
