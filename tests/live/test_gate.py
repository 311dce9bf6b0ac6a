import asyncio
import json
from decimal import Decimal
from pathlib import Path

import pytest

from harness.api import Bot, HarnessError, Live, run
from tests.standins import StandIn
from tests.support import a_diff, calls

ONE = ("run", "--diff", "change.diff", "--mode", "naive", "--roles", "tests", "--model", "gpt-4o")
ANSWER = {
    "choices": [{"finish_reason": "stop", "message": {"content": '{"findings": [], "verdict": "approve"}'}}],
    "usage": {"prompt_tokens": 2000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 0}},
}


@pytest.fixture(autouse=True)
def change(isolated):
    a_diff()


@pytest.fixture
def route(httpx2_mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-0123456789")
    httpx2_mock._assert_all_called = False
    return httpx2_mock.post("http://127.0.0.1:9/v1/chat/completions").respond(json=ANSWER)


URL = ("--base-url", "http://127.0.0.1:9/v1")
APPROVED = (*URL, "--approve-transmission", "--approve-cost", "1")


def test_the_control_makes_a_request_after_printing_its_plan(cli, route):
    ran = cli(*ONE, *APPROVED, "--json")
    assert (ran.code, route.call_count, ran.json["basis"], ran.json["total"]) == (0, 1, "live", "0.006")
    assert ran.err.startswith("Destination: http://127.0.0.1:9/v1")
    assert "worst case" in ran.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (URL, "--approve-transmission"),
        (("--approve-cost", "1"), "--approve-transmission"),
        ((*URL, "--approve-transmission"), "--approve-cost"),
        ((*APPROVED, "--approve-cost", "0.001"), "over the cap"),
        ((*APPROVED, "--approve-cost", "0.02"), "Pass --approve-cost 0.05"),
        ((*APPROVED, "--approve-cost", "nan"), "amount of dollars"),
        ((*APPROVED, "--model", "gpt-9"), "no model 'gpt-9'"),
        ((*APPROVED, "--mode", "librarian", "--librarian-model", "gpt-9"), "no model 'gpt-9'"),
        ((*APPROVED, "--provider", "copilot", "--model", "acme/coder:free"), "free only at"),
        ((*APPROVED, "--timeout-ms", "0"), "from 1 to 3,600,000"),
        ((*APPROVED, "--timeout-ms", "3600001"), "from 1 to 3,600,000"),
        ((*APPROVED, "--scenario", "agentic-bot", "--librarian-model", "gpt-4o"), "only be simulated"),
        ((*APPROVED, "--out", "change.diff/runs"), "cannot be written"),
        ((*APPROVED, "--base-url", "http://me:secret@127.0.0.1:9/v1"), "cannot hold a login"),
        ((*APPROVED, "--provider", "deepseek", "--model", "deepseek-flash"), "DEEPSEEK_API_KEY is not set"),
    ],
)
def test_a_refusal_makes_no_request(cli, route, flags, message):
    ran = cli(*ONE, *flags)
    assert (ran.code, route.call_count) == (1, 0)
    assert message in ran.err.splitlines()[-1]
    assert "secret" not in ran.err


def test_a_key_alone_approves_nothing(cli, route, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    assert (cli(*ONE, "--json").json["basis"], route.call_count) == ("simulated", 0)


def test_a_redirecting_variable_is_refused(cli, route, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    ran = cli(*ONE, "--approve-transmission", "--approve-cost", "1")
    assert (ran.code, route.call_count) == (1, 0)
    assert "OPENAI_BASE_URL is set" in ran.err


def test_redirects_and_plain_http_proxies_are_not_followed(cli, live, monkeypatch):
    with (
        StandIn("openai") as other,
        StandIn("openai", faults=["redirect"], redirect_to=f"{other.url}/chat/completions") as server,
    ):
        monkeypatch.setenv("HTTP_PROXY", other.url.removesuffix("/v1"))
        assert cli(*ONE, *live(server)).code == 3
    assert (len(server.requests), len(other.requests)) == (1, 0)


def test_local_is_sent_no_key_and_needs_no_price(cli, live, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "sk-secret-0123456789")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: sk-secret-0123456789")
    with StandIn("local") as server:
        ran = cli(*ONE, *live(server), "--json")
        what_if = cli(*ONE, *live(server), "--price-as", "gpt-4o", "--json")
    assert "secret" not in json.dumps(server.requests[0].headers)
    assert (ran.code, ran.json["total"], calls(ran.json)[0]["cost"]) == (0, None, None)
    usage = server.requests[1].usage
    read = usage["prompt_tokens_details"]["cached_tokens"]
    millionths = (usage["prompt_tokens"] - read) * Decimal("2.5") + read * Decimal("1.25") + 50 * 10
    assert Decimal(what_if.json["total"]) == millionths / 10**6
    assert "Nothing was billed" in Path("runs/findings.md").read_text()


@pytest.mark.parametrize(
    ("models", "sent"),
    [
        (("--model", "acme/coder:free"), 2),
        (("--model", "openrouter/free"), 0),
        (("--model", ""), 0),
        (("--model", "openai/gpt-4o"), 0),
        (("--model", "acme/coder:free", "--librarian-model", "openai/gpt-4o"), 0),
    ],
)
def test_only_a_free_id_needs_no_cost_approval(cli, live, models, sent):
    with StandIn("openrouter", charge=0) as server:
        ran = cli(*ONE, "--mode", "librarian", *live(server, cap=None), *models, "--json")
    assert (ran.code, len(server.requests)) == (0 if sent else 1, sent)
    assert not sent or ran.json["total"] == "0"


@pytest.mark.parametrize("approval", ["false", "true", 1, None])
def test_only_a_real_boolean_approves(approval):
    with pytest.raises(HarnessError, match="True or False"):
        Live(approve_transmission=approval)


def test_a_live_job_works_inside_an_event_loop():
    async def cell(url):
        live = Live(approve_transmission=True, base_url=url)
        return run(Bot(provider="local"), live, diff="change.diff", mode="naive")

    with StandIn("local") as server:
        assert (asyncio.run(cell(server.url)).exit_code, len(server.requests)) == (0, 5)
