import json
import resource
import signal
import time
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.api import Bot, HarnessError, Live, run
from tests.standins import StandIn
from tests.support import a_diff, calls, ledger_rows, process

RUN = ("run", "--diff", "change.diff", "--json")
ONE = (*RUN, "--mode", "naive", "--roles", "tests")
MODELS = {
    "anthropic": "claude-sonnet-5",
    "openai": "gpt-4o",
    "openrouter": "gpt-4o",
    "gemini": "gemini-3.8-flash",
}
FREE, PAID, UNKNOWN = "free", "paid", "unknown"


@pytest.fixture(autouse=True)
def change(isolated):
    a_diff()


def billing(call):
    return UNKNOWN if call["cost"] is None else PAID if Decimal(call["cost"]) else FREE


@pytest.mark.parametrize(
    ("provider", "faults", "rows", "code"),
    [
        ("anthropic", ["429", "529"], [("provider", FREE), ("provider", FREE), (None, PAID)], 0),
        ("anthropic", ["529"] * 4, [("provider", FREE)] * 3, 3),
        ("openai", ["429"], [("provider", FREE), (None, PAID)], 0),
        ("openai", ["503"], [("provider", UNKNOWN), (None, PAID)], 3),
        ("anthropic", ["quota"], [("provider", FREE)], 3),
        ("openai", ["quota"], [("provider", FREE)], 3),
        ("gemini", ["quota"], [("provider", FREE)], 3),
        ("gemini", ["500"], [("provider", FREE), (None, PAID)], 0),
        ("openrouter", ["error-in-200"], [("provider", FREE)], 3),
        ("anthropic", ["drop"], [("provider", UNKNOWN)], 3),
        ("openai", ["drop"], [("provider", UNKNOWN)], 3),
        ("anthropic", ["html"], [("provider", UNKNOWN)], 3),
        ("openai", ["html-200"], [("provider", UNKNOWN)], 3),
        ("anthropic", ["broken-body"], [("provider", UNKNOWN)], 3),
        ("openai", ["no-usage"], [(None, UNKNOWN)], 3),
        ("openai", ["bad-json"], [("schema", PAID), (None, PAID)], 0),
        ("anthropic", ["bad-json"] * 3, [("schema", PAID)] * 2, 3),
        ("openai", ["refusal"], [("refusal", PAID)], 3),
        ("anthropic", ["cut-off"], [("truncation", PAID)], 3),
        ("openai", ["empty"], [("truncation", PAID)], 3),
        ("openai", ["cut-prompt"], [("provider", PAID)], 3),
        ("openai", ["priority"], [(None, PAID)], 0),
        ("anthropic", ["priority"], [(None, UNKNOWN)], 3),
    ],
)
def test_each_fault_has_its_rows_class_and_cost(cli, live, provider, faults, rows, code):
    with StandIn(provider, faults=faults) as server:
        ran = cli(*ONE, "--model", MODELS[provider], *live(server))
    assert [(call["failure"], billing(call)) for call in calls(ran.json)] == rows
    assert (ran.code, len(server.requests)) == (code, len(rows))
    assert (ran.json["total"] is None) == any(cost == UNKNOWN for _, cost in rows)
    assert (ran.json["verdict"] is None) == (code == 3)


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_fault_run_has_a_row_for_every_request_and_no_key_anywhere(cli, live, provider):
    faults = [
        "429",
        "529",
        "drop",
        "trickle",
        "html",
        "no-usage",
        "bad-json",
        None,
        "refusal",
        "cut-off",
        "echo-key",
        "echo-key-200",
    ]
    with StandIn(provider, faults=faults) as server:
        ran = cli(
            *RUN,
            "--model",
            MODELS[provider],
            "--mode",
            "naive",
            "--repeat",
            "2",
            "--timeout-ms",
            "1000",
            *live(server),
        )
    kinds = [row["record"] for row in ledger_rows(ran.json["run_dir"])]
    assert (
        kinds.count("start")
        == kinds.count("end")
        == len(calls(ran.json))
        == len(server.requests)
        >= len(faults)
    )
    (slow,) = (call for call in calls(ran.json) if call["failure"] == "timeout")
    assert (slow["outcome"], slow["cost"], slow["detail"]) == ("unknown", None, "timed out after 1000 ms")
    everything = (
        ran.out + ran.err + "".join(file.read_text() for file in Path("runs").rglob("*.*") if file.is_file())
    )
    assert server.key not in everything
    assert "[key]" in everything


def test_failures_are_in_the_cost_of_a_success(cli, live):
    with StandIn("openai", faults=["bad-json", None, "cut-off"]) as server:
        data = cli(*RUN, "--model", "gpt-4o", "--mode", "naive", "--roles", "tests,perf", *live(server)).json
    broken, mended, cut = (Decimal(call["cost"]) for call in calls(data))
    assert Decimal(data["lost_to_failures"]) == broken + cut
    assert Decimal(data["per_successful_review"]) == broken + mended + cut
    assert Decimal(data["successful_task_mean"]) == broken + mended


def test_retry_after_is_waited_for(cli, live):
    with StandIn("anthropic", faults=["429-slow"]) as server:
        folder = cli(*ONE, *live(server)).json["run_dir"]
    first, second = (
        datetime.fromisoformat(row["at"]) for row in ledger_rows(folder) if row["record"] == "start"
    )
    assert (second - first).total_seconds() >= 1


def test_a_cut_off_digest_stops_its_mode(cli, live):
    with StandIn("openai", faults=["cut-off"]) as server:
        ran = cli(*RUN, "--model", "gpt-4o", "--mode", "librarian", *live(server))
    assert (ran.code, len(server.requests), ran.json["results"][0]["stopped"]) == (3, 1, "digest")


def test_a_failed_first_call_does_not_make_the_second_a_warm_one(cli, live):
    with StandIn("openai", faults=["drop"]) as server:
        ran = cli(*RUN, "--model", "gpt-4o", "--mode", "cache", "--series", "warm", *live(server))
    assert (ran.code, ran.json["guard"]["ok"], ran.json["guard"]["checked"]) == (3, True, 3)


def test_a_server_that_is_down_costs_nothing_and_is_not_asked_again(cli, live):
    with StandIn("openai") as server:
        flags = live(server)
    data = cli(*RUN, "--model", "gpt-4o", "--mode", "naive", *flags).json
    assert [(call["failure"], call["cost"]) for call in calls(data)] == [("provider", "0")]


@settings(max_examples=20)
@given(
    cap=st.decimals("0.03", "0.4", places=2),
    concurrency=st.integers(1, 6),
    series=st.sampled_from(["warm", "staggered", "parallel,cold"]),
    faults=st.lists(
        st.sampled_from([None, "429", "drop", "bad-json", "no-usage", "cut-off", "503"]), max_size=20
    ),
)
def test_the_cap_is_never_passed(monkeypatch, cap, concurrency, series, faults):
    """Every answer is as long as allowed, and the server bills every request that it does not reject."""
    Path("low.yaml").write_text("roles: [tests, perf, security]\nassume: {review_output_tokens: 1}")
    with StandIn("openai", faults=faults, output_tokens=1500, caching=False) as server:
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        live = Live(approve_transmission=True, approve_cost=cap, base_url=server.url, concurrency=concurrency)
        bot = Bot(scenario="low.yaml", model="gpt-4o", max_output_tokens=1500)
        try:
            run(bot, live, diff="change.diff", mode="naive,cache", series=series, soft_cache=True)
        except HarnessError as refusal:
            assert ("over the cap" in str(refusal), server.requests) == (True, [])
        else:
            assert server.requests
    prompts = [
        len(json.dumps(r.body["messages"])) // 4 for r in server.requests if r.status not in (429, 503)
    ]
    assert sum(prompt * Decimal("2.5") + 1500 * 10 for prompt in prompts) / 10**6 <= cap


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_a_killed_run_opens_with_its_call_in_flight_unknown(cli, live, how, code):
    with StandIn("openai", faults=[None, "trickle"]) as server:
        # A background shell ignores SIGINT.
        restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
        child = process(*RUN, "--model", "gpt-4o", "--mode", "naive", *live(server), **restore)
        while len(server.requests) < 2 and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(how)
        assert b"Traceback" not in child.communicate()[1]
    assert child.returncode == code
    ran = cli("report", "--json")
    assert (ran.code, ran.json["coverage"], ran.json["total"]) == (3, "incomplete", None)
    assert [(call["outcome"], billing(call)) for call in calls(ran.json)] == [
        ("pass", PAID),
        ("unknown", UNKNOWN),
    ]


def test_a_ledger_torn_anywhere_after_its_first_line_opens_as_incomplete(cli, live):
    with StandIn("openai") as server:
        path = Path(cli(*ONE, "--model", "gpt-4o", *live(server)).json["run_dir"]) / "ledger.jsonl"
    whole = path.read_bytes()
    ends = [at for at, byte in enumerate(whole[:-1], 1) if byte == ord("\n")]
    for cut in (*ends, *(end + 20 for end in ends)):
        path.write_bytes(whole[:cut])
        for ran in (cli("report", "--json"), cli("audit", path, "--json")):
            assert (ran.code, ran.json["total"]) == (3, None)


def test_two_runs_at_once_do_not_collide():
    children = [process(*ONE, "--model", "gpt-4o") for _ in range(2)]
    folders = {json.loads(child.communicate()[0])["run_dir"] for child in children}
    assert [ledger_rows(folder)[-1]["record"] for folder in folders] == ["close", "close"]


def test_a_disk_that_fills_stops_the_sending_and_is_not_exit_1(cli, live):
    with StandIn("openai") as server:
        folder = cli(*RUN, "--model", "gpt-4o", "--mode", "naive", *live(server)).json["run_dir"]
        size = Path(folder, "ledger.jsonl").stat().st_size

        def limit():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (size - 2000, size - 2000))

        child = process(*RUN, "--model", "gpt-4o", "--mode", "naive", *live(server), preexec_fn=limit)
        assert b"the ledger cannot be written" in child.communicate()[1]
    assert child.returncode == 3
    assert 0 < len(calls(cli("report", "--json").json)) == len(server.requests) - 5 < 5


def test_a_closed_pipe_does_not_hide_a_failed_guard():
    child = process("run", "--scenario", "small-change", "--mode", "cache")
    child.stdout.close()
    assert b"Traceback" not in child.stderr.read()
    assert child.wait() == 2
