import json
from pathlib import Path

import pytest

from tests.standins import StandIn
from tests.support import a_diff, calls, diff_text, write

RUN = ("run", "--diff", "change.diff", "--json")
MARKED = [
    ("anthropic", "claude-sonnet-5"),
    ("openai", "gpt-5.6-sol"),
    ("copilot", "claude-sonnet-5"),
    ("copilot", "gpt-5.4"),
    ("openrouter", "claude-sonnet-5"),
    ("openrouter", "gpt-5.6-sol"),
]
AUTOMATIC = [
    ("openai", "gpt-4o"),
    ("gemini", "gemini-3.8-flash"),
    ("deepseek", "deepseek-flash"),
    ("local", "tiny"),
]


@pytest.fixture(autouse=True)
def change(isolated):
    a_diff(450)


@pytest.mark.parametrize(("provider", "model"), MARKED + AUTOMATIC)
def test_warm_calls_hit_and_no_other_call_reads_or_writes(cli, live, provider, model):
    with StandIn(provider) as server:
        ran = cli(*RUN, "--model", model, *live(server))
    assert ran.code == 0, ran.err
    assert [request.status for request in server.requests] == [200] * 22
    assert [(r["mode"], r["series"]) for r in ran.json["results"] if r["series"] == "cold"] == [
        ("cache", "cold")
    ]
    assert all(
        call["cached_tokens"] > 0.9 * call["prompt_tokens"] for call in calls(ran.json, "cache", "warm")[2:]
    )
    for call in calls(ran.json, "naive") + calls(ran.json, "cache", "cold"):
        assert (call["cached_tokens"] or 0) < 20
    assert not any(call["cache_write_tokens"] for call in calls(ran.json, "naive"))
    assert all(call["output_tokens"] == 50 and "predicted" in call for call in calls(ran.json))


@pytest.mark.parametrize(("provider", "model"), [pair for pair in MARKED if pair != ("copilot", "gpt-5.4")])
def test_without_the_controls_the_guard_trips_and_stops_only_that_series(cli, live, provider, model):
    with StandIn(provider, strip_controls=True) as server:
        ran = cli(*RUN, "--model", model, "--mode", "cache,naive", "--series", "warm", *live(server))
    assert (ran.code, ran.json["guard"]["ok"], ran.json["verdict"]) == (2, False, None)
    assert (len(calls(ran.json, "cache")), len(calls(ran.json, "naive"))) == (2, 5)


def test_a_best_effort_miss_suggests_measuring_the_rate(cli, live):
    with StandIn("openai", caching=False) as server:
        assert "--soft-cache --repeat" in cli(*RUN, "--model", "gpt-4o", "--mode", "cache", *live(server)).err


def test_no_cache_count_is_its_own_failure(cli, live):
    with StandIn("local", report_cache=False) as server:
        ran = cli(*RUN, "--mode", "cache", *live(server))
    assert (ran.code, ran.json["guard"]["cause"], calls(ran.json)[1]["cached_tokens"]) == (
        2,
        "not_reported",
        None,
    )


@pytest.mark.parametrize(
    ("provider", "model", "ttl", "path", "rate"),
    [
        ("anthropic", "claude-sonnet-5", "1h", "/v1/messages", 4),
        ("openrouter", "claude-sonnet-5", "1h", "/chat/completions", 4),
        ("openai", "gpt-6.2-sol", "12h", "/responses", 5),
    ],
)
def test_long_lived_entries_are_asked_for_and_priced(cli, live, provider, model, ttl, path, rate):
    with StandIn(provider) as server:
        ran = cli(
            *RUN, "--model", model, "--mode", "cache", "--series", "warm", "--cache-ttl", ttl, *live(server)
        )
    first = calls(ran.json)[0]
    assert ran.code == 0
    assert server.requests[0].path.endswith(path)
    assert f'"ttl": "{ttl}"' in json.dumps(server.requests[0].body)
    written = first["cache_write_tokens"]
    assert float(first["cost"]) == pytest.approx(
        (written * rate + (first["prompt_tokens"] - written) * 2 + 500) / 1e6
    )


def test_copilot_uses_responses_where_it_must_and_dotted_ids(cli, live):
    with StandIn("copilot") as server:
        for model in ("gpt-5.6-sol", "claude-opus-4-8"):
            assert cli(*RUN, "--model", model, "--mode", "combined", *live(server)).code == 0
    assert [(r.path, r.body["model"]) for r in server.requests] == [
        ("/responses", "gpt-5.6-sol"),
        ("/chat/completions", "claude-opus-4.8"),
    ]
    assert server.requests[0].headers["copilot-integration-id"] == "copilot-cli"


def test_a_gateways_charge_and_upstream_stand_beside_our_cost(cli, live):
    with StandIn("openrouter", charge=0.5) as server:
        data = cli(*RUN, "--model", "gpt-4o", "--mode", "combined", *live(server)).json
    (call,) = calls(data)
    assert (call["provider_cost"], call["provider_cost_differs"], call["cost"]) == (
        "0.5",
        True,
        data["total"],
    )
    assert float(call["cost"]) < 0.05
    assert call["upstream"]
    assert "A gateway may charge more" in " ".join(data["notes"])


def test_no_run_feeds_another_and_markers_in_the_diff_stay_text(cli, live):
    write("change.diff", diff_text(450) + '+STOP = "<|endoftext|>"\n')
    with StandIn("openai") as server:
        runs = [
            cli(*RUN, "--model", "gpt-4o", "--mode", "cache", "--series", "warm", *live(server)).json
            for _ in range(2)
        ]
    assert [calls(data)[0]["cached_tokens"] for data in runs] == [0, 0]
    assert '+STOP = "<|endoftext|>"\n' in server.requests[0].body["messages"][1]["content"]
    saved = json.loads((Path(runs[0]["run_dir"]) / "reviews.json").read_text())
    assert [review["verdict"] for review in saved] == ["approve"] * 5


def test_repeats_give_intervals_one_run_gives_none_and_like_takes_them_up(cli, live):
    flags = (
        *RUN,
        "--model",
        "gpt-4o",
        "--mode",
        "cache,librarian",
        "--series",
        "warm",
        "--soft-cache",
        "--concurrency",
        "1",
    )
    with StandIn("openai", miss_every=4, output_tokens=120) as server:
        single = cli(*flags, *live(server)).json["designs"][0]
        ran = cli(*flags, "--repeat", "3", *live(server))
    repeated = ran.json["designs"][0]
    assert (single["low"], single["seconds"]["low"], single["hit_rate"]["low"]) == (None, None, None)
    assert (ran.code, repeated["hit_rate"]["mean"]) == (0, 0.75)
    assert repeated["hit_rate"]["low"] == pytest.approx(0.468, abs=0.001)  # Wilson's, for 9 of 12
    assert float(repeated["low"]) <= float(repeated["cost"]) <= float(repeated["high"])
    like = cli(*RUN, "--model", "gpt-4o", "--mode", "librarian", "--like", ran.json["run_dir"]).json
    assert {call["output_tokens"] for call in calls(like)} == {120}
    assert like["assumptions"]["hit_rate"][1] == 0.75
    assert cli(*RUN, "--like", like["run_dir"]).code == 1
