"""Whole runs of a small bot against a mock server."""

import json
import os
import signal
import sys
import threading
import time
from decimal import Decimal
from pathlib import Path

import pytest

from harness.api import HarnessError, Live, compare
from tests.commands.compare.conftest import BIG, LEAK, RACE, SMALL, bot, both_models, golden, history
from tests.support import ROOT, git, jsonl, ledger_rows, process, write


def reviews(folder):
    return [row for row in ledger_rows(folder) if row["record"] == "review"]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_alive(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


def test_a_run_from_the_bill_to_the_page_and_the_audit(cli, server, approved, scratch):
    flags = "compare", *both_models(), *history(3), "--changes-per-month", 100, *approved()
    ran = cli(*flags, "--last", 2)
    data, folder = ran.json, Path(ran.json["run_dir"])
    today, small = data["variants"]
    assert (ran.code, data["basis"], data["coverage"], data["changes"]) == (0, "live", "complete", 2)
    assert (Decimal(data["spent"]), len(server.billed)) == (server.bill, 6)
    assert (today["models"], today["findings_per_change"], today["verdict"]) == ([BIG], 2, None)
    assert (small["models"], small["kept"], [f["issue"] for f in small["missed"]]) == (
        [SMALL],
        0.5,
        [RACE["issue"]] * 2,
    )
    # Five of the six calls read the system prompt, but each review is priced as if it had written it.
    first = next(request for request in server.billed if request.call.model == BIG)
    assert first.tokens.write and Decimal(today["per_review"]) == pytest.approx(
        first.cost, rel=Decimal("0.001")
    )
    assert Decimal(small["per_month"]) == 100 * Decimal(small["saving"]) == 50 * Decimal(today["per_review"])

    kept = "".join(path.read_text() for path in folder.rglob("*") if path.is_file())
    assert RACE["issue"] in "".join(path.read_text() for path in folder.glob("outputs/*/*"))
    assert not any(secret in kept for secret in (server.key, "Review this.", "value = ", "bot.py"))
    assert not list(scratch.iterdir())

    audit = cli("audit", folder / "ledger.jsonl", "--by", "variant", "--json")
    assert (audit.code, Decimal(audit.json["total"])) == (0, server.bill)
    assert f"{BIG} (second run)" in audit.out

    # It is scored again with no command, and extended by one change with three more reviews.
    labels = jsonl("labels.jsonl", [{"case": row["change"][:8], **LEAK} for row in reviews(folder)[::3]])
    again = cli("compare", "--resume", folder, "--reference", labels, "--json").json
    assert (again["reference"], again["variants"][1]["kept"], again["spent"]) == ("given", 1, data["spent"])
    assert (cli(*flags, "--resume", folder).json["variants"], len(server.billed)) == (data["variants"], 6)
    without_pace = [word for word in flags if word not in ("--changes-per-month", 100)]
    ran = cli(*without_pace, "--resume", folder, "--last", 50)
    longer = ran.json
    assert (longer["changes_per_month"], "only 3 changes" in ran.err) == (100, True)
    assert (longer["changes"], len(server.billed), Decimal(longer["spent"])) == (3, 9, server.bill)
    looks = [row["looks"]["1"] for row in ledger_rows(folder) if row["record"] == "close"]
    assert looks == [{"changes": 2, "error": 0.01}, {"changes": 3, "error": 0}]
    assert "other commands" in cli("compare", bot(BIG), bot(BIG), "--resume", folder).err


def test_without_approval_it_rehearses_and_sends_nothing(cli, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
    ran = cli("compare", bot(BIG), bot(SMALL), f"{bot(SMALL)} #", *golden(2), "--json")
    assert (ran.code, ran.json["basis"], ran.json["recommended"], server.requests) == (
        0,
        "simulated",
        None,
        [],
    )
    assert "login of its own" in ran.err.splitlines()[0]
    assert [each["models"] for each in ran.json["variants"]] == [[BIG], [SMALL], [SMALL]]
    assert 0 < Decimal(ran.json["rehearsal"]["floor"]) < 2 * 1500 * (4 + 2 + 2) / Decimal(10**6)
    assert "send the same model, effort and prompt size" in ran.json["notes"][0]


@pytest.mark.parametrize(
    ("command", "cap", "cause"),
    [
        ("no-such-bot {diff}", "20", "command was not found"),
        ("echo []", "20", "made no model request"),
        (f"ANTHROPIC_API_KEY=mine {bot(BIG)}", "20", "a key or login of its own"),
        (bot("claude-unheard-of"), "20", "has no model 'claude-unheard-of'"),
        (bot(BIG), "0.01", "no room for one call"),
        ("python ./mine.py {diff}", "20", "Write {here}/mine.py"),
        ("bot --settings=mine.py", "20", "Write {here}/mine.py"),
        ("sh -c 'python mine.py'", "20", "Write {here}/mine.py"),
        ("git show {head}", "20", "a golden set has no commits"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_spent(cli, server, approved, command, cap, cause):
    write("mine.py", "")
    ran = cli("compare", command, command, *golden(1), *approved(cap))
    assert (ran.code, server.requests, Path("runs").exists()) == (1, [], False)
    assert cause in ran.err.splitlines()[-1]


def test_a_missing_key_or_cap_is_refused(server, monkeypatch):
    golden(1)
    live = Live(approve_transmission=True, base_url=server.url)
    with pytest.raises(HarnessError, match="ANTHROPIC_API_KEY is not set"):
        compare([bot(BIG)] * 2, live, repo="set")
    monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
    with pytest.raises(HarnessError, match="Add --approve-cost"):
        compare([bot(BIG)] * 2, live, repo="set")
    assert server.requests == []


def test_a_shallow_clone_is_refused(cli):
    history(2)
    git("clone", "-q", "--depth", "2", f"file://{Path('repo').resolve()}", "shallow", folder=".")
    ran = cli("compare", *both_models(), "--repo", "shallow")
    assert (ran.code, "git fetch --unshallow" in ran.err) == (1, True)


def test_placeholders_need_no_quotes_and_other_braces_stay(cli, server, approved, monkeypatch, tmp_path):
    write("it's my $folder/mark", "")
    monkeypatch.chdir("it's my $folder")
    script = f"""cat {{here}}/mark '{{here}}/mark' && git rev-parse main HEAD >{{here}}/seen &&
        echo {{base}} {{head}} ${{diff:-kept}} {{other}} >>"{{here}}/seen" &&
        {bot(BIG)} >{{findings}}; echo noise"""
    data = cli("compare", script, script, *history(1), *approved(), "--concurrency", 1).json
    ends = git("rev-parse", "HEAD^", "HEAD").decode().split()
    assert Path("seen").read_text().split() == [*ends, *ends, "kept", "{other}"]
    assert data["variants"][1]["findings_per_change"] == 2


def test_a_bot_that_crashes_hangs_or_floods_fails_and_leaves_nothing(cli, server, approved, scratch):
    def after_rehearsal(then):
        return f"{bot(BIG)} | grep -q race || exit 0; {then}"

    hang = "setsid sleep 600 & echo $! >{here}/pid; sleep 600"
    commands = [bot(BIG), *map(after_rehearsal, ["echo [] ; echo oops >&2; exit 7", hang, "yes"])]
    ran = cli("compare", *commands, *golden(1), *approved(), "--timeout-ms", 2500)
    _, crashed, hung, flooded = ran.json["variants"]
    assert [each["why_failed"] for each in (crashed, hung, flooded)] == [
        ["it exited with status 7"],
        ["it did not end within 2.5 s (--timeout-ms)"],
        ["it wrote over the limit of 10 MB"],
    ]
    assert all(
        (each["kept"], each["failures"]) == (0, 1) and float(each["per_review"]) > 0
        for each in (crashed, hung)
    )
    assert not is_alive(Path("pid").read_text())
    assert not list(scratch.iterdir())
    assert [path.read_text() for path in Path("runs").glob("*/outputs/*/*.stderr.txt")] == ["oops\n"]


def test_a_providers_error_is_retried_once_and_a_rejection_is_a_failure(cli, server, approved):
    """The bot reports every error as a clean review. One change at a time, today's goes first."""
    server.faults = [None, None, "529", None, None, "500", "500", None, "echo-key"]
    ran = cli("compare", *both_models(), *golden(10), *approved(), "--concurrency", 1)
    endings = [row["ending"] for row in reviews(ran.json["run_dir"])]
    assert endings[:9] == [
        *["findings"] * 2,
        "provider",
        *["findings"] * 2,
        *["provider"] * 2,
        "findings",
        "failed",
    ]
    assert (ran.json["changes"], [each["failures"] for each in ran.json["variants"]]) == (9, [0, 1])
    assert ran.json["left_out"] == {"the provider's errors spoilt a review twice": 1}
    assert Decimal(ran.json["spent"]) == server.bill
    assert server.key not in ran.out + ran.err + Path(ran.json["run_dir"], "ledger.jsonl").read_text()


@pytest.mark.parametrize(
    ("commands", "faults", "calls", "cause"),
    [
        ([bot(BIG), f"{bot(SMALL)} >/dev/null"], (), 2, "cannot be read: it wrote nothing"),
        ([f"{bot(BIG)} >/dev/null; exit 1", bot(SMALL)], (), 1, "review failed (it exited with status 1)"),
        ([bot(BIG), bot(SMALL)], ["quota"], 1, "No call can get through"),
        ([bot(BIG), bot(SMALL)], ["529"] * 99, 2, "errors spoilt a review twice"),
    ],
)
def test_a_run_that_starts_badly_stops(cli, server, approved, commands, faults, calls, cause):
    server.faults = faults
    flags = "compare", *commands, "--name", "today", *golden(4), *approved(), "--concurrency", 1
    ran = cli(*flags)
    assert (ran.code, len(server.requests), cause in ran.json["halted"]) == (3, calls, True)
    if faults:
        server.faults = ()
        assert cli(*flags, "--resume", ran.json["run_dir"]).json["changes"] == 4


def test_the_cap_holds_with_eight_at_once_and_across_a_resume(cli, server, approved):
    server.output_tokens, server.latency = 1000, 0.05  # so that a call costs nearly its worst case
    flags = "compare", *both_models(), *golden(7), "--concurrency", 8
    ran = cli(*flags, *approved("0.13"))
    assert (ran.code, ran.json["coverage"]) == (3, "incomplete")
    assert Decimal("0.07") < server.bill == Decimal(ran.json["spent"]) <= Decimal("0.13")
    resumed = *flags, "--resume", ran.json["run_dir"]
    assert cli(*resumed, *approved("0.18")).code == 3
    assert server.bill <= Decimal("0.18")
    done = cli(*resumed, *approved("1"))
    assert (done.code, done.json["changes"], len(server.billed)) == (0, 7, 14)


def test_the_cap_stops_a_bot_that_loops_for_ever(cli, server, approved, monkeypatch):
    monkeypatch.setattr("harness.commands.compare.paid_review._AFTER_CAP_SECONDS", 0.05)
    monkeypatch.setattr("harness.commands.compare.rehearsal._MOST_REQUESTS", 3)
    ran = cli("compare", *both_models(bot("{model}", "loop")), *golden(2), *approved("0.08"))
    assert (ran.code, ran.json["changes"]) == (3, 0)
    assert 0 < server.bill == Decimal(ran.json["spent"]) <= Decimal("0.08")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_after_a_kill_a_resume_loses_no_call_and_repeats_no_review(cli, server, approved, scratch, how):
    held, answer = threading.Event(), server.script
    server.script = lambda call: (len(server.requests) == 4 and held.wait(30), answer(call))[1]
    flags = (
        "compare",
        *both_models("echo $$ >{here}/pid; " + bot()),
        *golden(3),
        *approved(),
        "--concurrency",
        1,
    )
    child = process(*flags)
    wait_until(lambda: len(server.requests) == 4)
    child.send_signal(how)
    out, _ = child.communicate()
    held.set()
    wait_until(lambda: not is_alive(Path("pid").read_text()) and not list(scratch.iterdir()))
    (folder,) = Path("runs").glob("*-compare-*")
    if how == signal.SIGTERM:
        assert (child.returncode, json.loads(out)["changes"]) == (130, 1)
    with (folder / "ledger.jsonl").open("a") as ledger:
        ledger.write('{"record":"end","ca')
    data = cli(*flags, "--resume", folder).json
    assert (len(server.billed), data["changes"], data["unknown_calls"]) == (7, 3, 1)
    assert Decimal(data["spent"]) == server.bill - server.billed[3].cost
    assert sum(row["record"] == "start" for row in map(json.loads, lines_of(folder))) == 7


def lines_of(folder):
    return [line for line in (folder / "ledger.jsonl").read_text().splitlines() if line.endswith("}")]


def test_the_run_ends_when_its_only_variant_is_stopped(cli, server, approved):
    server.script = lambda call: json.dumps([LEAK, RACE] if call.model == BIG else [])
    flags = "compare", *both_models(), *golden(14), *approved(), "--concurrency", 1, "--max-loss", 0.15
    ran = cli(*flags)
    small = ran.json["variants"][1]
    assert (ran.code, ran.json["halted"], small["verdict"], small["stopped"]) == (2, None, "loses", True)
    assert (ran.json["changes"], len(server.billed)) == (10, 20)
    assert "After 5 changes: the run should cost about" in ran.err
    assert (cli(*flags, "--resume", ran.json["run_dir"]).code, len(server.billed)) == (2, 20)


def test_a_file_stands_beside_commands_and_a_third_bot_can_be_added_later(cli, server, approved):
    history(3)
    commits = git("rev-list", "-2", "HEAD").decode().split()  # so it found nothing in the third
    saved = jsonl("other.jsonl", [{"case": sha, "cost": 0.001, **RACE} for sha in commits])
    flags = "compare", bot(BIG), saved, "--repo", "repo", *approved()
    first = cli(*flags).json
    assert (first["changes"], first["variants"][1]["kept"], len(server.billed)) == (3, 2 / 6, 6)
    third = cli(*flags, "--resume", first["run_dir"], "--reference", bot(SMALL)).json
    assert (third["reference"], third["variants"][1]["kept"], len(server.billed)) == ("given", 0, 9)


def test_a_bots_own_log_keeps_no_trace_of_a_rehearsal(cli, monkeypatch):
    monkeypatch.setenv("BOT_LOG", str(Path("calls.jsonl").resolve()))
    example, cases = f"{sys.executable} {ROOT}/examples/bot.py {{model}} {{diff}}", golden(1)
    assert cli("compare", "-L", "model", f"{BIG},{SMALL}", example, *cases).code == 0
    assert not Path("calls.jsonl").exists()

    cli("compare", "-L", "model", f"{BIG},{SMALL}", f"env -u HARNESS_RUN {example}", *cases)
    real = {"id": "msg_1", "model": SMALL, "usage": {"input_tokens": 500, "output_tokens": 1000}}
    real["usage"] |= {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    bill = cli("audit", "calls.jsonl", jsonl("real.jsonl", [real]), "--json")
    assert (bill.json["calls"], bill.json["total"]) == (1, "0.011")  # 500 at $2 a million, 1,000 at $10
    assert "8 rows with a reply that harness itself made up" in bill.out


def test_a_rehearsal_leaves_the_last_result_alone(cli):
    cli("compare", "sample")
    page = Path("runs/compare.html").read_text()
    assert "Wrote runs/rehearsal.md" in cli("compare", *both_models(), *golden(1)).said
    assert Path("runs/compare.html").read_text() == page


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("compare python bot.py --model x", "whole command in quotes"),
        ("capture r.jsonl python bot.py --model x", "put -- before"),
        ("capture -- sh bot.sh", "Name a file first"),
        ("check a.jsonl --baseline b.jsonl --max-increase 10", "Write it as a percentage"),
        ("advise sample --try effort=low", "such as output=0.5"),
        ("compare one other", "pass --repo"),
    ],
)
def test_a_newcomers_mistake_gets_its_fix(cli, words, advice):
    ran = cli(*words.split())
    assert (ran.code, advice in ran.said) == (1, True)


def test_a_reply_with_no_cache_counts_is_named_as_the_cause_of_an_unknown_cost(cli, server, approved):
    server.report_cache = False
    ran = cli("compare", *both_models(), *golden(2), *approved())
    assert (ran.code, ran.json["variants"][1]["per_review"]) == (3, None)
    assert "has no exact cost: it reports no cache" in ran.json["notes"][0]
    assert "Warning: A call to" in ran.err


def test_a_live_runs_bounds_allow_for_its_variants_and_looks(cli, server, approved):
    """Equal reviews have the least spread, the root of 0.01 * 0.99. Two variants share an end's error."""
    commands = (f"{bot(BIG)} # {number}" for number in range(3))
    flags = "compare", *commands, *golden(5), *approved(), "--max-loss", 0.01, "--last"
    first = cli(*flags, 4).json
    extended = cli(*flags, 5, "--resume", first["run_dir"]).json
    # t is 5.841 for 0.5% and four changes. A later end has only the boundary, where z is 5 and t is 57.
    lows = [data["variants"][1]["kept_low"] for data in (first, extended)]
    assert lows == pytest.approx([1 - 5.841 * 0.0995 / 2, 0], abs=0.001)
