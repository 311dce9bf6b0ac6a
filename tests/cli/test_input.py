"""Bad, odd and oversized input, through the command line."""

import csv
import errno
import gzip
import json
import re
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.cli.main import app
from harness.cli.options import share
from harness.core import limits
from harness.core.money import dollars
from harness.support.table import read_number
from harness.support.times import read_time
from harness.wire.replies import read_reply
from tests.standins import StandIn
from tests.support import TEST_BOOK, a_diff, diff_text, jsonl, write

COMMANDS = list(app.commands)
QUICK = ("--model", "gpt-4o", "--mode", "naive", "--series", "warm")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example_and_fits_80_columns(cli, command):
    ran = cli(command, "--help")
    assert ran.code == 0
    assert f"harness {command}" in ran.out.partition("Example:")[2]
    assert max(map(len, ran.out.splitlines())) <= 80


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("rnu",), "Did you mean 'run'"),
        (("run", "--mdoe", "cache"), "--mode"),
        (("run", "--mode", "cahce"), "Did you mean 'cache'"),
        (("run", "--repeat", "x"), "--repeat"),
        (("run", "--model", "claude-sonet-5-6"), "Did you mean 'claude-sonnet-5-6'"),
        (("run", "--provider", "anthropic", "--model", "gpt-4o"), "does not serve"),
        (("run", "--scenario", "small-bto"), "Did you mean 'small-bot'"),
        (("run", "--diff", "."), "cannot be read"),
        (("run", "--git", "main"), "not a git repository"),
        (("forecast", "--since", "yesterday"), "is not a time"),
        (("sweep", "--vary", "reviewer"), "Did you mean 'reviewers'"),
        (
            ("sweep", "--vary", "diff_tokens=1:9000:100", "--vary", "hit_rate=0:1:100"),
            "limit of 2,500 points",
        ),
        (("report",), "holds no run"),
        (("prices", "--prices", "2027-01-03"), "Did you mean '2027-01-02'"),
    ],
)
def test_a_mistake_is_one_line_and_exit_1(cli, arguments, message):
    ran = cli(*arguments)
    assert (ran.code, ran.out, ran.err.count("\n")) == (1, "", 1)
    assert message in ran.err


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join(['*' + a] * 9)}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: gpt-4o\nmodle: x", "s.yaml:2: unknown key 'modle'. Did you mean 'model'"),
        ("assume:\n  hit_rte: 1", "s.yaml:2: unknown key 'hit_rte'. Did you mean 'hit_rate'"),
        ("assume:\n  hit_rate: 90", "s.yaml:2: hit_rate must be from 0 to 1"),
        ("assume:\n  turns: [3, 2, 1]", "rising order"),
        ("roles: [securty]", "s.yaml:1: Unknown built-in role 'securty'. Did you mean 'security'"),
        ("roles:\n" + "".join(f"  r{n}: x\n" for n in range(101)), "limit is 1 to 100"),
        ("provider: anthropic\nmodel: gpt-4o", "does not serve"),
        ("assume: {preamble_tokens: 1,000}", "s.yaml:1: YAML reads 1,000 here as two values"),
        ("assume:\n  tokens_per_turn: [0, 1,200]", "s.yaml:2: YAML reads 1,200 here as two values"),
        ("assume:\n  tokens_per_turn: [300,200,100]", "rising order"),
        ("roles:\n\ttests:", "spaces, not tabs"),
        ("model:\xa0gpt-4o\neffort: low", "no-break space"),
        ("```yaml\nmodel: gpt-4o\n```", "Remove the code fence"),
        ("assume: {hit_rate: 0,9}", "YAML reads 0,9 here as two values"),
        ("model: [", "not valid YAML"),
        ("- a list", "the file must be keys with values, not a list"),
        (
            "assume:\n  turns: 1,000",
            "s.yaml:2: assume.turns must be a number, not '1,000'. Write it in plain",
        ),
        ("\nmax_output_tokens: 10k", "s.yaml:2: max_output_tokens must be a whole number, not '10k'"),
        ("context:\n  - a.md\n  - b: c", "s.yaml:3: an item of context must be text, not keys with values"),
        ("roles:\n  docs: {prompt: x}", "assume, brief."),
        ("a: " + "[" * 40 + "]" * 40, "32 levels"),
        (BOMB, "aliases expanded"),
        ("a: &a [*a]", "aliases expanded"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_scenario(cli, text, message):
    ran = cli("run", "--scenario", write("s.yaml", text))
    assert ran.code == 1
    assert message in ran.err


def test_init_writes_the_defaults_and_never_overwrites(cli):
    assert cli("init").code == 0
    own, usual = (cli("run", *flags, "--json").json for flags in (("--scenario", "scenario.yaml"), ()))
    assert (own["total"], own["assumptions"]) == (usual["total"], usual["assumptions"])
    write("scenario.yaml", "mine")
    assert (cli("init").code, Path("scenario.yaml").read_text()) == (1, "mine")


def test_oversized_input_is_refused(cli, monkeypatch):
    assert (
        "limit of 16 MB" in cli("run", "--diff", write("big.gz", gzip.compress(b"+" * 17 * limits.MB, 1))).err
    )
    monkeypatch.setattr(limits, "LINE_CHARACTERS", limits.MB)
    assert "a line is over the limit" in cli("audit", write("log", "x" * 3 * limits.MB)).err
    assert cli("audit", write("deep", '{"usage":' + "[" * 100_000), "--json").json["unresolved"] == 1


@pytest.mark.parametrize(
    ("limit", "row"), [("LOG_LINES", ""), ("LOG_CALLS", '{"usage": null}'), ("UNREADABLE_LINES", "x")]
)
def test_a_log_past_a_count_is_refused(cli, monkeypatch, limit, row):
    monkeypatch.setattr(limits, limit, 10)
    assert cli("audit", jsonl("log", [row] * 9)).code == 3
    assert "limit of 10 " in cli("audit", jsonl("log", [row] * 11)).err


def test_a_full_disk_leaves_the_last_findings(cli, monkeypatch):
    cli("run", *QUICK)
    before = Path("runs/findings.md").read_bytes()

    def full(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr(Path, "write_bytes", full)
    ran = cli("report", "--prices", "2027-01-02")
    assert (ran.code, Path("runs/findings.md").read_bytes(), list(Path("runs").glob(".*"))) == (1, before, [])
    assert "No space left" in ran.err


HOSTILE = "=a|`b`<script>[c](d)\x1b[2J"


def test_names_and_model_output_stay_text(cli, live):
    write(f"d/{HOSTILE}.diff", diff_text(5, HOSTILE))
    write("s.yaml", json.dumps({"roles": {HOSTILE: "Look."}}))
    shown = cli("forecast", "d", *QUICK, "--verbose").out
    with StandIn("openai", answer=lambda body: json.dumps({"findings": [], "verdict": HOSTILE})) as server:
        shown += cli(
            "run", "--diff", f"d/{HOSTILE}.diff", "--scenario", "s.yaml", *QUICK, *live(server), "--verbose"
        ).said
    assert "\x1b" not in shown
    assert "[c](d)" in shown
    for name in ("forecast.md", "findings.md", "forecast.html"):
        page = Path("runs", name).read_text()
        assert "&lt;script&gt;" in page
        assert not re.search(r"<script|\x1b" + (r"|a\||\[c\]" if name.endswith("md") else "|`"), page)
        assert not re.search(r"(?<!\\)`", re.sub(r"`[\w$.]+`", "", page))  # but around a word or a key
    assert next(csv.DictReader(Path("runs/forecast.csv").read_text().splitlines()))["change"].startswith(
        "'=a"
    )


@pytest.mark.parametrize("command", ["run", "prices", "sweep", "bench", "calibrate"])
def test_piped_output_is_plain_and_fits_80_columns(cli, command):
    out = cli(command).out
    assert max(map(len, out.splitlines())) <= 80
    assert "\x1b" not in out


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14T09:30:00Z",
        "2026-03-14 10:30+01:00",
        "14.03.2026 09:30",
        "3/14/2026 9:30 AM",
        "14 Mar 2026 09:30 UTC",
        "Sat Mar 14 02:30:00 2026 -0700",
        "1773480600",
        "1773480600000",
    ],
)
def test_spellings_of_one_time(text):
    assert read_time(text) == 1_773_480_600


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,234.5", "1234.5"),
        ("1.234,5", "1234.5"),
        ("1 234,5", "1234.5"),
        ("0,125", "0.125"),
        ("1.234", "1.234"),
        ("2E-3", "0.002"),
    ],
)
def test_spellings_of_numbers(text, value):
    assert str(read_number(text)) == value


REQUEST = {"model": "gpt-4o", "messages": [{"role": "user", "content": [{"type": "text", "text": "hello"}]}]}
REPLY = {
    "id": "a",
    "model": "gpt-4o",
    "created": 1_700_000_000,
    "choices": [{"finish_reason": "stop", "message": {"content": "x"}}],
    "usage": {"prompt_tokens": 9, "completion_tokens": 1},
}
SAMPLES = {
    "scenario": (
        ("run", *QUICK, "--diff", "change.diff", "--scenario"),
        "roles: {a: b}\ncontext: [change.diff]\nassume: {turns: [1, 2, 3]}\n",
    ),
    "book": (("prices", "--prices"), TEST_BOOK),
    "diff": (("run", *QUICK, "--diff"), diff_text(2)),
    "log": (("audit",), json.dumps(REPLY) + "\n"),
    "attempts": (("audit",), "task,attempt,verdict,cost\nA,1,pass,0.5\n"),
    "requests": (("check",), (json.dumps(REQUEST) + "\n") * 2),
    "traffic": (("forecast", *QUICK), "time,tokens\n2026-01-02,500\n"),
    "history": (
        ("forecast", *QUICK),
        f"commit {'a' * 40}\nDate:   Sat Mar 14 02:30:00 2026 -0700\n\n{diff_text(2)}",
    ),
    "findings": (("bench", "set", "--findings"), '{"case": "a", "file": "app.py", "line": 1, "cost": 0.5}\n'),
}
EDITS = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.integers(0, 6),
        st.binary(max_size=4) | st.sampled_from([b"null", b"[]", b"{}", b'"', b"-1", b"1e999", b"\n", b": "]),
    ),
    max_size=3,
)


@pytest.mark.parametrize("kind", SAMPLES)
@settings(max_examples=40)
@given(edits=EDITS)
def test_any_bytes_give_a_result_or_one_clean_error(cli, monkeypatch, kind, edits):
    monkeypatch.setattr(
        "harness.render.charts.to_svg", lambda chart: ""
    )  # drawing is slow, and not under test
    command, sample = SAMPLES[kind]
    data = sample.encode()
    for place, removed, added in edits:
        at = int(place * len(data))
        data = data[:at] + added + data[at + removed :]
    write("set/a/change.diff", a_diff(2).read_text())
    write("set/a/labels.json", '{"findings": []}')
    ran = cli(*command, write("input", data), "--json")
    assert ran.err.count("\n") == 1 if ran.code == 1 else isinstance(ran.json, dict)


KEYS = st.sampled_from(
    [
        "choices",
        "message",
        "content",
        "text",
        "type",
        "usage",
        "output",
        "error",
        "status",
        "stop_reason",
        "prompt_tokens",
        "model",
        "system",
        "messages",
        "input",
        "delta",
        "record",
        "cost",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 9) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(st.dictionaries(KEYS, JSON, max_size=4))
def test_any_json_is_a_reply_a_row_and_a_request_or_is_turned_away(cli, value):
    reply = read_reply(json.dumps(value))
    assert reply is None or isinstance(reply.text, str)
    path = jsonl("rows.jsonl", [value, value])
    assert cli("audit", path, "--by", "model").code in (0, 1, 3)
    assert cli("check", path, "--model", "gpt-4o").code in (0, 1, 2)


@pytest.mark.parametrize(
    ("amount", "shown"),
    [
        ("1234.5", "$1,234.50"),
        ("0.9996", "$1.00"),
        ("0.26289", "$0.263"),
        ("-0.00012345", "-$0.000123"),
        ("0", "$0.00"),
    ],
)
def test_money_has_cents_or_three_significant_digits(amount, shown):
    assert dollars(Decimal(amount)) == shown


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("rates: {input: 1}", "models.m.rates has no `output`. Add it."),
        ("rates: {in: 1, output: 2}", "unknown key 'in'. Choose from: input, output, read,"),
        ("later: [{rates: {inptu: 1}}]", "unknown key 'inptu'. Did you mean 'input'"),
        ("cache: {kind: auto}", "unknown kind 'auto'. Choose from: best_effort, breakpoint,"),
    ],
)
def test_a_mistake_in_a_book_gets_what_may_stand_there(cli, entry, message):
    ran = cli("prices", "--prices", write("b.yaml", f"models:\n  m:\n    {entry}"))
    assert f"b.yaml:3: {message}" in ran.err


@pytest.mark.parametrize(("typed", "number"), [("0.7%", 0.007), ("12.3%", 0.123), ("200%", 2), ("0.1", 0.1)])
def test_a_percentage_is_the_share_that_one_would_type(typed, number):
    assert share(typed) == number
