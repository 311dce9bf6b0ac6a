import csv
import gzip
import json
import random
import re
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.standins import StandIn
from tests.support import TEST_BOOK, a_diff, jsonl, process, write

BOOK = ("--prices", "book.yaml", "--json")
CAUSES = ("calls", "prompt_size", "output_size", "cache", "model", "rates")


@pytest.fixture(autouse=True)
def book(isolated):
    write("book.yaml", TEST_BOOK)


def message(name, fresh, read, written, output, stop="end_turn", **more):
    usage = {
        "input_tokens": fresh,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": output,
    }
    return {"id": name, "type": "message", "model": "plain", "stop_reason": stop, "usage": usage, **more}


def chat(name, prompt, read, output, stop="stop", **more):
    details = {"cached_tokens": read, "cache_write_tokens": 0}
    usage = {"prompt_tokens": prompt, "completion_tokens": output, "prompt_tokens_details": details}
    return {"id": name, "model": "plain", "choices": [{"finish_reason": stop}], "usage": usage, **more}


@pytest.mark.parametrize(
    ("name", "prompt", "cached", "output", "published", "listed"),
    [
        ("large-naive", 80_248, 0, 1_500, "1.316220", "0.438740"),
        ("large-cache", 80_268, 63_968, 1_500, "0.452952", "0.150984"),
        ("large-librarian", 20_915, 0, 2_300, "0.486225", "0.162075"),
        ("small-cache", 20_053, 0, 1_500, "0.413295", "0.137765"),
        ("small-librarian", 8_872, 0, 2_300, "0.305580", "0.101860"),
    ],
)
def test_the_recorded_runs_table(cli, shared, name, prompt, cached, output, published, listed):
    log = shared / f"seed-run/{name}.usage.jsonl"
    assert Decimal(cli("audit", log, "--prices", "published-2026-05", "--json").json["total"]) == Decimal(
        published
    )
    data = cli("audit", log, "--assume-no-writes", "--json").json
    assert Decimal(data["total"]) == Decimal(listed)
    assert data["tokens"] == {
        "fresh_input": prompt - cached,
        "cache_read": cached,
        "cache_write": 0,
        "output": output,
    }


def test_without_a_write_count_there_are_bounds_and_no_total(cli, shared):
    ran = cli("audit", shared / "seed-run/large-cache.usage.jsonl", "--json")
    assert (ran.code, ran.json["total"], ran.json["tokens"]["cache_write"], ran.json["cache_saving"]) == (
        3,
        None,
        None,
        None,
    )
    assert Decimal(ran.json["low"]) < Decimal("0.170974") < Decimal(ran.json["high"])


def test_shapes_mix_in_any_container(cli):
    usage = {
        "input_tokens": 10_000,
        "input_tokens_details": {"cached_tokens": 9_000, "cache_write_tokens": 0},
        "output_tokens": 100,
    }
    rows = [chat("a", 10_000, 9_000, 100), {"message": message("b", 1_000, 9_000, 0, 100)}]
    rows += [{"response": {"id": "c", "model": "plain", "status": "completed", "usage": usage}}, rows[0]]
    lines = jsonl("log.jsonl", rows)
    indented = "".join(json.dumps(row, indent=2) + "\n" for row in rows)
    for log in (
        lines,
        write("a.json", json.dumps(rows, indent=1)),
        write("gz", gzip.compress(lines.read_bytes())),
        write("b.json", indented.encode("utf-16")),
    ):
        data = cli("audit", log, *BOOK).json
        assert (data["total"], data["records"], data["successes"], data["hit_rate"]) == (
            "0.036",
            3,
            3,
            {"tokens": 0.9, "calls": 1},
        )
        assert data["cache_saving"] == "0.1215"  # 27,000 tokens at 4.5 less
    assert (
        json.loads(process("audit", "-", *BOOK).communicate(gzip.compress(lines.read_bytes()))[0])["total"]
        == "0.036"
    )


def test_unresolved_rows_keep_their_line_numbers(cli):
    rows = [
        chat("a", 10_000, 9_000, 100),
        chat("b", 1, 0, 1) | {"usage": None},
        "",
        "{torn",
        chat("c", 1, 0, 1, model="plian"),
        "[1]",
    ]
    ran = cli("audit", jsonl("log.jsonl", rows), *BOOK)
    assert (ran.code, ran.json["total"], ran.json["known"], ran.json["per_success"]) == (
        3,
        None,
        "0.012",
        None,
    )
    assert [entry["line"] for entry in ran.json["unresolved_entries"]] == [2, 4, 5, 6]
    assert "Did you mean 'plain'" in ran.json["unresolved_entries"][2]["why"]


def test_a_cut_off_array_is_not_complete(cli):
    assert (
        cli("audit", write("a.json", "[" + json.dumps(chat("a", 9, 0, 1))), *BOOK).json["coverage"]
        == "incomplete"
    )


def test_failed_calls_cost_money_and_do_not_change_the_exit_code(cli):
    rows = [
        chat("a", 1_000, 0, 200, "length"),
        chat("b", 1_300, 0, 100),
        {"type": "error", "error": {"type": "overloaded_error"}},
    ]
    ran = cli("audit", jsonl("log.jsonl", rows), *BOOK)
    assert (ran.code, ran.json["total"], ran.json["lost_to_failures"], ran.json["failed"]) == (
        0,
        "0.019",
        "0.01",
        2,
    )
    assert (ran.json["per_success"], ran.json["successful_task_mean"]) == ("0.019", "0.009")


START = {"type": "message_start", "message": message("s", 10, 8_000, 0, 1, None)}
DELTA = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 200}}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([START, {"type": "content_block_delta"}, DELTA, {"type": "message_stop"}], "0.00905"),
        ([message("s", 10, 8_000, 0, 1, None), message("s", 10, 8_000, 0, 200)], "0.00905"),
        ([message("s", 10, 8_000, 0, 200), message("s", 10, 8_000, 0, 1, None)], "0.00905"),
        (
            [chat("s", 0, 0, 0, None) | {"usage": None}, chat("s", 8_010, 8_000, 200) | {"choices": []}],
            "0.00905",
        ),
        ([START, DELTA | {"delta": {}, "usage": {"output_tokens": 90}}, DELTA], "0.00905"),
        ([START], None),
    ],
)
def test_a_stream_is_one_call_with_its_final_usage(cli, rows, expected):
    data = cli("audit", jsonl("log.jsonl", rows), *BOOK).json
    assert (data["records"], data["total"]) == (1, expected)


@pytest.mark.parametrize("text", ["", "\n\n", "[]"])
def test_an_empty_log_is_no_data(cli, text):
    ran = cli("audit", write("log.jsonl", text), "--json")
    assert (ran.code, ran.json["coverage"], ran.json["total"], ran.json["known"]) == (
        3,
        "no_data",
        None,
        None,
    )


def test_each_row_is_priced_at_its_own_time_and_grouped(cli):
    rows = [
        chat(
            "peak",
            100_000,
            0,
            0,
            model="deepseek-flash",
            timestamp="2026-12-31T02:00:00Z",
            meta={"team": "a"},
        ),
        chat(
            "night",
            100_000,
            0,
            0,
            model="deepseek-flash",
            timestamp="2026-12-31T23:30:00-02:00",
            meta={"team": "b"},
        ),
        chat("saturday", 100_000, 0, 0, model=None, created=1_798_855_200, meta={"team": "b"}),
    ]
    data = cli(
        "audit", jsonl("log.jsonl", rows), "--model", "deepseek-flash", "--by", "meta.team", "--json"
    ).json
    assert {day["value"]: day["total"] for day in data["by_day"]} == {
        "2026-12-31": "0.03",
        "2027-01-01": "0.03",
        "2027-01-02": "0.015",
    }
    assert {group["value"]: group["total"] for group in data["by"]["groups"]} == {"a": "0.03", "b": "0.045"}


def test_unread_writes_and_the_hit_rate_gate(cli):
    log = jsonl(
        "log.jsonl",
        [message("a", 0, 0, 5_000, 1), message("b", 0, 5_000, 0, 1), message("c", 0, 0, 10_000, 1)],
    )
    assert cli("audit", log, *BOOK).json["unread_writes"] == {"calls": 1, "tokens": 10_000, "cost": "0.0625"}
    assert [cli("audit", log, "--min-hit-rate", rate, *BOOK).code for rate in ("0.25", "0.26")] == [0, 2]


def test_our_own_ledger_gives_the_runs_total(cli, live):
    with StandIn("anthropic", faults=["bad-json", "429"]) as server:
        ran = cli("run", "--diff", a_diff(), "--cache-ttl", "1h", *live(server), "--json").json
    ledger = f"{ran['run_dir']}/ledger.jsonl"
    data = cli("audit", ledger, ledger, "--by", "mode", "--json").json
    assert [data[key] for key in ("total", "successes", "successful_task_mean")] == [
        ran[key] for key in ("total", "successes", "successful_task_mean")
    ]
    assert (data["records"], len(data["by"]["groups"])) == (len(server.requests), 4)
    simulated = cli("run", "--json").json["run_dir"] + "/ledger.jsonl"
    assert cli("audit", simulated, "--json").json["basis"] == "simulated"
    assert cli("audit", simulated, ledger).code == 1


ATTEMPTS = "task,attempt,verdict,cost\n"
ATTEMPTS += "A,1,fail,30\nA,2,pass,40\nB,1,pass,20\nC,1,fail,30\nC,2,fail,50\nD,1,unknown,25\n"
FIGURES = ("total", "known", "unresolved", "successes", "per_success", "successful_task_mean")


@pytest.mark.parametrize(
    ("text", "tasks", "figures"),
    [
        (ATTEMPTS, "A B C D", ("195", "195", 0, 2, "97.5", "45")),
        (
            "Q4\r\n\r\n" + ATTEMPTS.upper().replace(",", ";").replace("0\n", "0,00 €\r\n"),
            "A B C D",
            ("195", "195", 0, 2, "97.5", "45"),
        ),
        (ATTEMPTS.replace(",25", ","), "A B C D", (None, "170", 1, 2, None, None)),
        (ATTEMPTS, "A B C D E", (None, "195", 1, 2, None, None)),
        (ATTEMPTS.replace("pass", "fail"), "A B C D", ("195", "195", 0, 0, None, None)),
    ],
)
def test_a_csv_of_attempts(cli, text, tasks, figures):
    ran = cli("audit", write("a.csv", text), "--tasks", write("tasks", tasks.replace(" ", "\n")), "--json")
    assert (ran.code, tuple(ran.json[key] for key in FIGURES)) == (0 if figures[0] else 3, figures)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("A,1,fail,1,USD", "duplicate"),
        ("A,3,fail,1,USD", "attempt 2 is missing"),
        ("B,2,fail,1,USD", "after a pass"),
        ("Z,1,fail,1,USD", "not listed"),
        ("A,2,maybe,1,USD", "Unknown verdict"),
        ("A,2,pass,-1,USD", "negative"),
        ("A,2,pass,NaN,USD", "not a number"),
        ('A,2,pass,"1,234",USD', "thousands or a decimal"),
        ("A,2,pass,1,EUR", "mixed currencies"),
        ("A,,pass,1,USD", "attempt ''"),
    ],
)
def test_a_bad_attempt_names_its_line(cli, row, cause):
    log = write("a.csv", f"task,attempt,verdict,cost,currency\nA,1,fail,1,USD\nB,1,pass,1,usd\n{row}\n")
    ran = cli("audit", log, "--tasks", write("tasks", "A\nB\n"))
    assert (ran.code, ran.out) == (1, "")
    assert ran.err.startswith("harness: a.csv:4: ")
    assert cause in ran.err


def test_a_csvs_own_day_and_model_columns_are_only_groups(cli):
    log = write("a.csv", "task,attempt,verdict,cost,day,model\nA,1,pass,1,Monday,x\nB,1,pass,5,Friday,y\n")
    ran = cli("audit", log, "--by", "day", "--by", "model", "--out", "report")
    assert (ran.code, "Total: 6.00 over 2 attempts. " in ran.said) == (0, True)
    assert "harness advise" not in ran.said  # which refuses such a file


def test_a_model_with_no_known_cost_has_no_share_of_zero(cli):
    log = jsonl("log.jsonl", [chat("a", 100, 0, 1), chat("b", 900_000, 0, 1, model="mystery")])
    assert "Known spend by model: plain 100%, mystery unknown." in cli("audit", log, *BOOK[:2]).said


def test_the_statements_bounds_are_rounded_outward(cli):
    # $1.006 in the period, and $0.008 that may be.
    log = jsonl("log.jsonl", [chat("a", 1_600, 0, 0), chat("b", 201_200, 0, 0, timestamp="2026-12-02")])
    said = cli("audit", log, "--since", "2026-12-01", "--verbose", *BOOK[:2]).said
    assert "It lies from $1.00 to $1.02." in said


def test_the_verbose_report_ends_with_the_statement(cli):
    said = cli("audit", write("a.csv", ATTEMPTS), "--verbose").said
    assert "Cost per success, failures included: 97.50;" in said
    assert said.endswith(
        "That no call is missing from the end of the log. That these prices match your invoice."
    )


def fortnight(days=14, calls=20, began=10, **changed):
    """Calls from 1 December 2026, which cost $0.012 each until the day that things change."""
    rows = []
    for day in range(1, days + 1):
        now = {"calls": calls, "prompt": 10_000, "share": 0.9, "output": 100, "more": {}}
        now |= changed if day >= began else {}
        for number in range(now["calls"]):
            more = {"timestamp": f"2026-12-{day:02}T{number % 24:02}:00:00Z", **now["more"]}
            rows.append(
                chat(
                    f"{day}-{number}",
                    now["prompt"],
                    round(now["prompt"] * now["share"]),
                    now["output"],
                    **more,
                )
            )
    return jsonl("log.jsonl", rows)


MOVED = (
    TEST_BOOK
    + """
  twice:
    rates: {input: 10, read: 1, output: 50}
    tiers: {flex: 0.5}
"""
)


@pytest.mark.parametrize(
    ("changed", "cause", "effect"),
    [
        ({"prompt": 20_000}, "prompt_size", "0.95"),
        ({"output": 300}, "output_size", "0.5"),
        ({"share": 0}, "cache", "4.05"),
        ({"more": {"model": "twice"}}, "model", "1.2"),
    ],
)
def test_a_change_in_one_thing_is_all_put_down_to_it(cli, changed, cause, effect):
    write("book.yaml", MOVED)
    comparison = cli("audit", fortnight(**changed), *BOOK).json["comparison"]
    assert comparison["causes"] == dict.fromkeys(CAUSES, "0") | {cause: effect}
    assert (comparison["before"], comparison["began"]) == ("1.68", "2026-12-10")


def test_more_calls_and_new_rates_are_told_apart(cli):
    write("book.yaml", MOVED)
    rows = [
        chat(f"{day}-{n}", 10_000, 0, 0, model="twice", timestamp=f"2026-12-{day:02}", service_tier=tier)
        for day, calls, tier in [(1, 2, "default"), (2, 2, "default"), (3, 2, "flex"), (4, 6, "flex")]
        for n in range(calls)
    ]
    comparison = cli("audit", jsonl("log.jsonl", rows), "--compare", "2026-12-03", *BOOK).json["comparison"]
    # Twice the calls at half the rate. Doubling adds $0.40 at the old rate, and $0.20 at the new.
    assert comparison["causes"] == dict.fromkeys(CAUSES, "0") | {"calls": "0.3", "rates": "-0.3"}
    assert (comparison["before"], comparison["after"], comparison["began"]) == ("0.4", "0.4", "2026-12-04")


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 14), st.integers(1, 300_000), st.floats(0, 1), st.integers(0, 999), st.booleans()
        ),
        max_size=12,
    )
)
def test_the_causes_add_up_to_the_change(cli, calls):
    rows = [
        chat(str(n), prompt, int(prompt * share), output, timestamp=f"2026-12-{day:02}")
        | {"model": "tiered" if tiered else "plain"}
        for n, (day, prompt, share, output, tiered) in enumerate(
            [(1, 9, 0, 1, False), (14, 7, 0, 1, True), *calls]
        )
    ]
    data = cli("audit", jsonl("log.jsonl", rows), *BOOK).json
    before, after = (Decimal(data["comparison"][side]) for side in ("before", "after"))
    assert sum(map(Decimal, data["comparison"]["causes"].values())) == after - before
    assert before + after == Decimal(data["total"])


def test_the_answer_comes_first_and_fits_a_screen(cli):
    ran = cli("audit", fortnight(share=0), "--prices", "book.yaml")
    assert len(ran.out.splitlines()) <= 30
    assert ran.said.split("test. ")[1].startswith(
        "Total: $7.41 over 280 calls, from 2026-12-01 to 2026-12-14. Spend rose 241% to $5.73 in the 7 days"
        " to 2026-12-14, from $1.68 on the same days a week earlier. The main cause began on"
        " 2026-12-10: the share of input read from the cache went from 90% to 26%, which accounts for +$4.05."
    )
    assert sorted(path.name for path in Path().iterdir()) == ["book.yaml", "log.jsonl"]


def test_under_two_weeks_are_compared_only_on_request(cli):
    assert cli("audit", fortnight(13), *BOOK).json["comparison"] is None
    assert cli("audit", "log.jsonl", "--compare", "2026-12-11", *BOOK).json["comparison"]["before"] == "0.72"
    assert "priced calls on both sides" in cli("audit", "log.jsonl", "--compare", "2027-01-01", *BOOK).err


@pytest.mark.parametrize(
    ("flags", "total"),
    [
        (("--since", "2026-12-13"), "0.48"),
        (("--until", "2026-12-02"), "0.48"),
        (("--since", "3d"), "0.72"),
        (("--since", "1w", "--until", "2026-12-09"), "1.68"),
        (("--since", "2026-12-14T15:00:00Z"), "0.06"),
        (("--since", "2027-01-01"), None),
    ],
)
def test_a_period(cli, flags, total):
    assert cli("audit", fortnight(), *flags, *BOOK).json["total"] == total


def test_an_undated_call_may_be_in_the_period(cli):
    log = jsonl("log.jsonl", [chat("a", 1_000, 0, 0), chat("b", 2_000, 0, 0, timestamp="2026-12-02")])
    data = cli("audit", log, "--since", "2026-12-01", *BOOK).json
    assert (data["total"], data["low"], data["high"]) == (None, "0.01", "0.015")


def test_a_broken_week_does_not_hide_in_a_good_average(cli):
    flags = ("--min-hit-rate", "0.5", *BOOK)
    ran = cli("audit", fortnight(28, began=22, share=0), *flags)
    assert (ran.code, "--since 7d" in ran.err, ran.json["by_day"][0]["cached_share"]) == (0, True, 0)
    assert cli("audit", "log.jsonl", "--since", "7d", *flags).code == 2
    assert cli("audit", fortnight(28, calls=14, began=22, share=0), *flags).err == ""  # 98 calls


def test_reviews_agents_and_several_groupings(cli):
    rows = [
        chat(f"{pr}{role}", pr * 1_000, 0, 0, review=f"pr-{pr}", role=role, team="x")
        for pr in range(1, 21)
        for role in ("tests", "style")
    ]
    data = cli("audit", jsonl("log.jsonl", rows), "--by", "role", "--by", "team", *BOOK).json
    assert [data["per_review"][name] for name in ("mean", "median", "p95")] == ["0.105", "0.105", "0.19"]
    assert (data["reviews"], data["dearest_reviews"][0]["value"]) == (20, "pr-20")
    assert {name: [line["total"] for line in lines] for name, lines in data["groups"].items()} == {
        "role": ["1.05", "1.05"],
        "team": ["2.1"],
    }
    assert data["by"]["groups"] == data["by_agent"]


def test_out_writes_the_report_with_its_chart(cli):
    cli("audit", fortnight(share=0), "--out", "report", *BOOK)
    assert "![Measured spend by UTC day](audit-days.svg)" in Path("report/audit.md").read_text()
    assert "data:image/svg+xml" in Path("report/audit.html").read_text()
    rows = list(csv.DictReader(Path("report/audit.csv").read_text().splitlines()))
    assert sum(Decimal(row["total"]) for row in rows if row["by"] == "day") == Decimal("7.41")
    assert cli("audit", ".", *BOOK).json["total"] == "7.41"  # a report beside the log is no log


@pytest.mark.parametrize(
    "text",
    ["::error::x", "\n::stop-commands::x", "x " * 30 + "::warning::x " * 9, "##[error]x", "##vso[task.x]y"],
)
@pytest.mark.parametrize(
    "flags", [(), ("--verbose",), ("--json",), ("--by", "role"), ("--field", "agent=none")]
)
def test_no_text_from_a_log_starts_a_ci_command(cli, text, flags):
    ran = cli(
        "audit", jsonl(text.strip(), [chat("a", 9, 0, 1, model=text, role=text), chat("b", 9, 0, 1)]), *flags
    )
    assert not re.search(r"(?m)^\s*::|##\w*\[", ran.out + ran.err)
    if "--json" in flags:
        assert text in {line["value"] for line in ran.json["by_model"]}


def test_a_last_day_that_is_cut_short_is_not_compared(cli):
    rows = [*fortnight().read_text().splitlines(), chat("a", 9, 0, 1, timestamp="2026-12-15T00:10:00Z")]
    data = cli("audit", jsonl("log.jsonl", rows), *BOOK).json
    assert (data["comparison"]["before"], data["comparison"]["after"]) == ("1.68", "1.68")
    assert "leaves out 2026-12-15" in data["notes"][0]


def test_a_log_added_up_in_parts_gives_the_same_report(cli, monkeypatch):
    draw = random.Random(0)
    rows = [
        message(
            str(n),
            9,
            draw.choice([0, 500, 900]),
            draw.choice([0, 400, 500]),
            n,
            draw.choice(["end_turn", "refusal", None]),
        )
        | {"model": draw.choice(["plain", "tiered", "other"]), "review": str(n % 7), "role": str(n % 3)}
        | {"timestamp": draw.choice([None, f"2026-12-{n % 20 + 1:02}"])}
        for n in range(90)
    ]
    whole = cli("audit", jsonl("log.jsonl", rows), "--by", "role", *BOOK).json
    monkeypatch.setattr("harness.logs.log._WORTH_WORKERS", 1)
    monkeypatch.setattr("harness.logs.collector._BATCH_CALLS", 7)
    parts = cli("audit", "log.jsonl", "--by", "role", *BOOK).json
    assert parts == whole
    assert whole["comparison"]
    assert whole["unread_writes"]["calls"]


def test_a_fall_is_dated_too(cli):
    comparison = cli("audit", fortnight(began=12, output=0), *BOOK).json["comparison"]
    assert (comparison["causes"]["output_size"], comparison["began"]) == ("-0.15", "2026-12-12")


def test_a_quiet_weekend_is_not_when_the_calls_rose(cli):
    weeks = [9, 9, 9, 9, 1, 1, 9, 9, 14, 14, 14, 2, 2, 14]
    rows = [
        chat(f"{day}-{n}", 1_000, 0, 0, timestamp=f"2026-12-{day:02}")
        for day, calls in enumerate(weeks, 1)
        for n in range(calls)
    ]
    assert cli("audit", jsonl("log.jsonl", rows), *BOOK).json["comparison"]["began"] == "2026-12-09"


def test_a_proven_saving_is_given_for_a_month(cli):
    def review(day, number):
        output = (20_000 if day < 7 else 10_000) + 10 * number
        reply = message(f"msg_{day}_{number}", 1, 0, 0, output, model="claude-sonnet-5-6")
        return {
            "response": reply,
            "review": f"{day} {number}",
            "time": f"2026-12-{day + 1:02}T1{number}:00:00Z",
        }

    log = jsonl("log.jsonl", [review(day, number) for day in range(14) for number in range(4)])
    # 10,000 tokens at $10 a million, four times a day, for 30.44 days.
    said = cli("audit", log, "--compare", "2026-12-08", "--field", "review=review").said
    assert "At 122 reviews a month, that saves an estimated $12.1" in said
