"""A model that would reject some of the log's calls is never advised."""

import pytest

from harness import api
from tests.commands.advise.test_advise import BOOK, call, micro
from tests.commands.advise.test_report import gpt
from tests.support import jsonl, write

MINI_INPUT = 272_000  # the most that gpt-5.4-mini takes
NARROW = f"""{BOOK}
  narrow:
    maker: anthropic
    tokenizer: o200k_base
    context: 50000
    max_output: 8000
    cache: {{kind: breakpoint, minimum: 4096}}
    rates: {{input: 1, read: 0.1, write: 1.25, output: 5}}
  no-cache:
    context: 50000
    rates: {{input: 1, output: 5}}
"""


def sized(number, tokens, agent="review"):
    row = gpt(number)
    return row | {"agent": agent, "usage": row["usage"] | {"prompt_tokens": tokens}}


def offers_of_mini(data):
    return [one["scope"] for one in data["advice"] if one["value"] == "gpt-5.4-mini"]


@pytest.mark.parametrize(("tokens", "is_offered"), [(MINI_INPUT, True), (MINI_INPUT + 1, False)])
def test_one_prompt_over_the_limit_rules_a_model_out(cli, tokens, is_offered):
    log = jsonl("log.jsonl", [*map(gpt, range(30)), sized(30, tokens)])
    data = cli("advise", log, "--json").json
    assert (data["lead"] == "model=gpt-5.4-mini") is is_offered
    assert bool(offers_of_mini(data)) is is_offered
    assert ("1 call would be too long for gpt-5.4-mini" in cli("advise", log).said) is not is_offered
    assert is_offered or "mini" not in data["compare"]


def test_the_agents_whose_prompts_fit_are_still_offered_it(cli):
    rows = [
        sized(n, tokens, agent) for n in range(30) for agent, tokens in [("all", 400_000), ("docs", 90_000)]
    ]
    assert offers_of_mini(cli("advise", jsonl("log.jsonl", rows), "--json").json) == ["docs"]


def tried(cli, rows, *levers):
    flags = ["--prices", write("book.yaml", NARROW), "--json", *(f"--try={lever}" for lever in levers)]
    return cli("advise", jsonl("log.jsonl", rows), *flags).json["tried"]


@pytest.mark.parametrize(
    ("row", "model"),
    [
        pytest.param(call(0, 50_001, output=0), "narrow", id="prompt"),
        pytest.param(call(0, 49_000, output=1001), "narrow", id="prompt-and-answer"),
        pytest.param(call(0, 1000, output=8001), "narrow", id="answer"),
        pytest.param(call(0, 60_000, model="no-cache-either"), "no-cache", id="no-cache-rules"),
    ],
)
def test_what_would_be_rejected_has_no_price(cli, row, model):
    book = write("book.yaml", NARROW + "  no-cache-either:\n    rates: {input: 5, output: 25}\n")
    data = cli("advise", jsonl("log.jsonl", [row]), "--prices", book, "--json", f"--try=model={model}").json
    assert data["tried"]["saving"] is None
    assert f"1 call would be too long for {model}" in data["tried"]["notes"][0]


def test_a_call_that_just_fits_is_priced(cli):
    assert micro(tried(cli, [call(0, 49_000, output=1000)], "model=narrow")["saving"]) == 49_000 * 4 + 20_000


@pytest.mark.parametrize("cure", ["compact=30000", "turn_tokens=2000", "drop=lead", "preamble=-9000"])
def test_another_change_can_make_the_calls_fit(cli, cure):
    rows = [call(10 * n, 10_000 + 5000 * n) for n in range(10)] + [call(0, 9500, agent="docs")]
    assert tried(cli, rows, "model=narrow")["saving"] is None
    assert micro(tried(cli, rows, "model=narrow", cure)["saving"]) > 0


def test_a_long_prompt_outside_the_replayed_sample_counts(monkeypatch):
    monkeypatch.setattr("harness.commands.advise.log_replay._WHOLE_UP_TO", 0)
    monkeypatch.setattr("harness.commands.advise.log_replay._STRETCH", 10)
    rows = [*map(gpt, range(399)), sized(399, 300_000)]
    result = api.advise(jsonl("log.jsonl", rows))
    assert result.calls_played < result.calls
    assert "gpt-5.4-mini" not in [one.lever.value for one in result.advice]
