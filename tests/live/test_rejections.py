"""Providers' errors and quirks, through their real SDKs."""

import json
from decimal import Decimal

import pytest

from tests.standins import StandIn
from tests.standins.errors import Response, error
from tests.support import a_diff

RUN = ("run", "--diff", "change.diff", "--json", "--concurrency", "1")
ONE = (*RUN, "--mode", "naive", "--roles", "tests")


@pytest.fixture(autouse=True)
def change(isolated):
    a_diff(450)


def test_the_workspace_is_named_from_the_environment(cli, live, monkeypatch):
    with StandIn("anthropic", workspace="wrkspc_1") as server:
        without = cli(*RUN, *live(server))
        assert (without.code, len(server.requests)) == (3, 1)
        monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
        assert cli(*ONE, *live(server)).code == 0
    with StandIn("openai") as other:
        cli(*ONE, "--model", "gpt-4o", *live(other))
    assert "anthropic-workspace-id" in server.requests[-1].headers
    assert "anthropic-workspace-id" not in other.requests[0].headers


def test_geminis_absent_read_count_is_a_miss_with_a_cost(cli, live):
    with StandIn("gemini", caching=False) as server:
        flags = "--mode", "cache", "--series", "warm", "--soft-cache", "--model", "gemini-3.8-flash"
        data = cli(*RUN, *flags, *live(server)).json
    prompts = sum(request.usage["prompt_tokens"] for request in server.requests)
    assert Decimal(data["total"]) == (prompts * Decimal("1.5") + 5 * 50 * Decimal("7.5")) / 10**6
    assert (data["guard"]["cause"], data["designs"][0]["hit_rate"]["mean"]) == ("no_read", 0)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"retry-after-ms": "0", "retry-after": "1"}, 1), ({"retry-after-ms": "250", "retry-after": "1"}, 0.25)],
)
def test_the_delay_that_is_above_zero_is_waited(cli, live, pauses, headers, seconds):
    with StandIn(
        "openai", faults=[Response(429, error("openai", 429, "Slow down.").body, headers)]
    ) as server:
        cli(*ONE, "--model", "gpt-4o", *live(server))
    assert (pauses, len(server.requests)) == ([seconds], 2)


def test_a_retired_copilot_model_is_warned_of_before_it_is_sent(cli, live):
    with StandIn("copilot") as server:
        retired, served = (
            cli(*ONE, "--model", name, *live(server)) for name in ("gpt-5.4", "claude-sonnet-5")
        )
    assert "copilot has retired gpt-5.4" in retired.err.partition("[1]")[0]
    assert "retired" not in served.said


@pytest.mark.parametrize("status", [400, 401, 404])
def test_one_rejection_stops_every_series(cli, live, status):
    with StandIn("anthropic", faults=lambda *_: error("anthropic", status, "No.")) as server:
        ran = cli(*RUN, *live(server))
    assert (ran.code, len(server.requests)) == (3, 1)
    assert {result["stopped"] for result in ran.json["results"]} == {"rejected"}


@pytest.mark.parametrize(
    ("text", "message", "stopped"),
    [
        ("claude-haiku-5-5", "Unknown model.", {"librarian"}),
        ("cache_control", "Unknown field: cache_control", {"cache"}),
    ],
)
def test_series_that_are_unlike_the_rejected_one_go_on(cli, live, text, message, stopped):
    def fault(_, body):
        return error("anthropic", 400, message) if text in json.dumps(body) else None

    with StandIn("anthropic", faults=fault) as server:
        data = cli(*RUN, "--librarian-model", "claude-haiku-5-5", "--repeat", 2, *live(server)).json
    assert {result["mode"] for result in data["results"] if result["stopped"]} == stopped
    assert [request.status for request in server.requests].count(400) == 1


@pytest.mark.parametrize(("faults", "sent"), [([None, 400], 5), ([None, 400, 400], 3)])
def test_after_an_answer_it_takes_two_rejections_in_a_row(cli, live, faults, sent):
    with StandIn(
        "anthropic", faults=[status and error("anthropic", status, "No.") for status in faults]
    ) as server:
        cli(*RUN, "--mode", "naive", *live(server))
    assert len(server.requests) == sent
