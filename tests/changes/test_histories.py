"""The monthly rate, and the histories that used to upset it."""

import subprocess
import sys
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.api import Bot, forecast
from harness.changes.dates import mend
from harness.changes.pace import pace
from tests.support import TEST_BOOK, commit, git, write

DAY = 86_400
MONTH_DAYS = 365.25 / 12
TWICE_A_DAY = 2 * MONTH_DAYS


@pytest.fixture(scope="module")
def faults(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults") / "made"
    subprocess.run([sys.executable, shared / "faults/make-inputs", folder], check=True)
    return folder


@pytest.fixture
def bill(cli):
    write("book.yaml", TEST_BOOK)
    plain = ("--model", "plain", "--prices", "book.yaml", "--series", "warm", "--json")
    return lambda *arguments: cli("forecast", *arguments, *plain).json


@pytest.mark.parametrize("name", ["filter", "autocrlf"])
def test_one_edited_line(cli, faults, monkeypatch, tmp_path, name):
    monkeypatch.chdir(faults / name)
    flags = ("--mode", "naive", "--model", "gpt-4o", "--out", tmp_path, "--dump-requests", tmp_path / "sent")
    (file,) = cli("run", "--git", "HEAD", *flags, "--json").json["diff"]["files"]
    assert (file["added"], file["removed"]) == (1, 1)
    assert "only-on-this-disk" not in (tmp_path / "sent").read_text()


def test_unrelated_branches(cli, faults, monkeypatch):
    monkeypatch.chdir(faults / "unrelated")
    ran = cli("run", "--git", "main...topic")
    assert (ran.code, "no merge base" in ran.said, "git fetch" in ran.said) == (1, True, True)


@pytest.mark.parametrize("name", ["steady", "old-root", "one-future-date", "root-import"])
def test_a_steady_rate_from_a_repository_or_its_log_whatever_the_window(bill, faults, name):
    log = write("saved.log", git("log", "-p", folder=faults / name))
    backwards = write("reversed.log", git("log", "-p", "--reverse", folder=faults / name))
    for window in ((), ("--last", 3)):
        first, *others = (bill(source, *window) for source in (faults / name, log, backwards))
        assert first["changes_per_month"] == pytest.approx(TWICE_A_DAY)
        assert first["rate"] == {"changes": 112, "weeks": 8, "from": "2026-11-06", "to": "2027-01-01"}
        assert all((other["rate"], other["designs"]) == (first["rate"], first["designs"]) for other in others)


def test_a_root_import_does_not_recur(bill, faults):
    steady, imported = bill(faults / "steady"), bill(faults / "root-import")
    assert (steady["changes"], imported["designs"]) == (120, steady["designs"])
    assert "initial import" in imported["notes"][0]


def test_nor_does_an_import_after_a_readme(bill):
    commit({"README": "hi\n"})
    commit({"lib.py": "imported\n" * 5000}, at=1)
    for day in range(1, 11):
        commit({"a.py": f"{day}\n"}, at=day * DAY)
    data = bill("repo")
    assert (data["changes"], data["diff_tokens"] < 1000) == (11, True)


def test_a_subfolder_means_that_folder(bill, faults):
    data = bill(faults / "steady/docs")
    assert (data["changes"], data["changes_per_month"]) == (30, pytest.approx(MONTH_DAYS / 2))


def test_a_subfolders_changes_hold_its_files_only_with_their_author_and_lines():
    commit({f"s[r]c/{name}": "1\n" for name in ("a", "b", "c", "d", "fix.patch")})
    git("checkout", "-q", "-b", "side")
    commit({"s[r]c/a": "++ x\n-- y\n", "src/a": "2\n"}, at=1)
    commit({"s[r]c/b": "", "s[r]c/uv.lock": "2\n"}, at=2)
    git("checkout", "-q", "main")
    commit({"other": "1\n"}, at=3)
    git("merge", "-q", "--no-ff", "-m", "Merge", "side", at=4)
    _, merge = forecast("repo/s[r]c", Bot(model="gpt-4o"), mode="naive").changes
    assert [(file.path, file.lines) for file in merge.files] == [("s[r]c/a", 3), ("s[r]c/b", 1)]
    assert merge.author == "Test <test@example.com>"


def test_a_mailed_patch_has_an_author_and_a_plan_has_no_files():
    commit({"a": "1\n"})
    git("commit", "-q", "--amend", "-m", "Add", "--author", "Zoë Q. Test <z@example.com>")
    write("mail/1.patch", git("format-patch", "--root", "--stdout", "HEAD"))
    (mailed,), (planned,) = (
        forecast(source, Bot(model="gpt-4o"), mode="naive").changes
        for source in ("mail", write("plan.csv", "time,tokens\n2026-01-01,5\n"))
    )
    assert (mailed.author, mailed.files[0].lines) == ("Zoë Q. Test <z@example.com>", 1)
    assert (planned.author, planned.files) == (None, None)


def test_weekends_count(bill, faults):
    assert bill(faults / "weekdays.csv")["changes_per_month"] == pytest.approx(500 / 7 * MONTH_DAYS)


def test_a_log_with_merged_branches_is_refused_and_the_named_command_works(cli, bill, faults):
    for log in (faults / "merges.log", write("m.log", git("log", "-p", "-m", folder=faults / "merges"))):
        ran = cli("forecast", log, "--model", "gpt-4o")
        assert (ran.code, "`git log --first-parent -m -p`" in ran.said) == (1, True)
    saved = write("saved.log", git("log", "--first-parent", "-m", "-p", folder=faults / "merges"))
    assert bill(saved)["designs"] == bill(faults / "merges")["designs"]


@pytest.mark.parametrize(
    ("days", "changes", "weeks"),
    [
        pytest.param([*range(0, 300, 7), *range(300, 400)], 91, 13, id="busy-lately"),
        pytest.param(range(0, 1000, 10), 37, 52, id="quiet"),
        pytest.param([*range(50), *range(110, 150)], 40, 13, id="empty-weeks-count"),
        pytest.param([*range(50), *range(150, 172)], 21, 3, id="after-a-gap"),
        pytest.param([*range(100), 250], 91, 13, id="stray-newest"),
        pytest.param(range(0, 1000, 100), 4, 52, id="gaps-are-usual"),
        pytest.param([0, 1, 2, 3, 4], 0, 0, id="under-a-week"),
    ],
)
def test_the_weeks_behind_a_rate(days, changes, weeks):
    found = pace([day * DAY for day in days])
    assert (found.changes, found.weeks) == (changes, weeks)
    assert found.per_month == (pytest.approx(changes / weeks / 7 * MONTH_DAYS) if weeks else None)


@given(st.integers(0, 198), st.integers(10, 9000), st.sampled_from([-1, 1]), st.booleans())
def test_one_wrong_date_barely_moves_the_rate(place, days, sign, commits):
    times = [1e9 + n * DAY / 2 for n in range(200)]
    times[place] += sign * days * DAY
    assert pace(mend(times, commits=commits)).per_month == pytest.approx(TWICE_A_DAY, rel=0.01)


def test_the_newest_commit_cannot_be_from_next_month(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 10 * DAY)
    assert mend([DAY, 2 * DAY, 40 * DAY], commits=True) == [DAY, 2 * DAY, 2 * DAY]


def test_a_mode_that_was_not_asked_for_limits_nothing(cli):
    roles = "".join(f"  r{number}: Look at part {number}.\n" for number in range(16))
    write("s.yaml", f"model: claude-opus-4-8\nmax_output_tokens: 64000\nroles:\n{roles}")
    flags = ("--scenario", "s.yaml", "--mode", "naive", "--json")
    small, large = (
        cli("forecast", write("plan.csv", f"time,tokens\n2026-01-01,{size}\n"), *flags).json
        for size in (1000, 2000)
    )
    more = Decimal(large["designs"][0]["total"]) - Decimal(small["designs"][0]["total"])
    assert (large["too_large"], more) == ([], Decimal(16 * 1000 * 5) / 10**6)
    assert all(point["fits"] for point in cli("sweep", "--vary", "diff_tokens=1,9", *flags).json["points"])
