"""Real LiteLLM, LangChain and pydantic-ai bots against the stand-ins: their logs give the bill."""

import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.standins import StandIn

pytestmark = pytest.mark.live

BOTS = Path(__file__).with_name("logging_bots.py")
# List prices in dollars per million tokens, under the stand-in's names for the kinds of token.
RATES = {
    "claude-sonnet-4-6": {"input": "3", "cache_read": "0.3", "cache_write": "3.75", "output": "15"},
    "gpt-5.4": {"input": "2.5", "cache_read": "0.25", "cache_write": "2.5", "output": "15"},
}
HOUR = {"claude-sonnet-4-6": {"cache_write": "6"}}


@pytest.mark.parametrize(("provider", "model"), [("anthropic", "claude-sonnet-4-6"), ("openai", "gpt-5.4")])
@pytest.mark.parametrize(
    ("library", "hour", "logs"),
    [
        ("litellm", True, {"payloads.jsonl": "litellm", "replies.jsonl": "replies"}),
        ("langchain", True, dict.fromkeys(["dumped.jsonl", "state.json", "serialised.jsonl"], "langchain")),
        ("pydantic_ai", False, {"histories": "pydantic-ai", "spans.json": "opentelemetry"}),
    ],
)
def test_the_audit_of_each_log_equals_the_bill(cli, provider, model, library, hour, logs):
    rates, billed = RATES[model] | (HOUR.get(model, {}) if hour else {}), []

    def charge(counts):
        billed.append((sum(Decimal(rates[kind]) * count for kind, count in counts.items()) / 10**6, counts))
        return billed[-1][0]

    with StandIn(provider, charge=charge) as server:
        bot = [sys.executable, BOTS, library, provider, model, server.url, server.key]
        done = subprocess.run(bot, env={"HOME": str(Path.cwd())}, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr[-3000:]
    assert [counts["cache_read"] > 0 for _, counts in billed] == [False, True, True]
    for log, format in logs.items():
        data = cli("audit", log, "--json").json
        assert (data["formats"], data["calls"], data["unresolved_reasons"]) == ([format], 3, []), log
        assert Decimal(data["total"]) == sum(cost for cost, _ in billed), log
