"""Each error and odd reply recorded from a provider that we call, replayed through its real SDK."""

import json
import lzma
from decimal import Decimal

import pytest

from tests.standins import StandIn
from tests.standins.errors import Response
from tests.support import a_diff, calls, write

ONE = ("run", "--json", "--mode", "naive", "--roles", "tests")
# Who stands in for each recorded provider and API, and the flags that make us use that API.
ROUTES = {
    ("anthropic", "messages"): ("anthropic",),
    ("openai", "chat"): ("openai",),
    ("azure", "chat"): ("openai",),
    ("openai", "responses"): ("openai", "--cache-ttl", "12h"),
    ("deepseek", "chat"): ("deepseek",),
    ("deepseek", "responses"): ("deepseek",),
    ("openrouter", "chat"): ("openrouter",),
    ("openrouter", "messages"): ("openrouter",),
    ("openrouter", "responses"): ("openrouter",),
    ("gemini", "generate_content"): ("gemini",),
}
# By the recording's own tag. The answers' text was not kept, so a whole reply fails our schema.
CLASSES = {
    "cut_off": "truncation",
    "refusal": "refusal",
    "http": "provider",
    "error_in_200": "provider",
    "stop_queued": "provider",
}
FREE = {"anthropic": {400, 401, 404}, "openrouter": {200, 400, 401, 429}, "gemini": {400}}
BOOK = """
checked: 2999-01-01
models:
"""
ENTRY = """\
  {0}-model:
    maker: {0}
    ids: {{openrouter: {0}/model}}
    tokenizer: estimate
    token_factor: 0.001  # or the short recorded prompts would look like ours, cut by the server
    cache: {{kind: prefix, minimum: 100000, long_lifetime_seconds: 43200}}
    rates: {{input: 2, read: 1, output: 10}}
"""


@pytest.mark.parametrize(("recorded", "api"), ROUTES)
def test_each_recorded_error_has_its_class_retry_and_cost(cli, live, shared, pauses, recorded, api):
    provider, *flags = ROUTES[recorded, api]
    maker = "openai" if provider == "openrouter" else provider
    write("book.yaml", BOOK + ENTRY.format(maker))
    rows = map(
        json.loads, lzma.decompress((shared / "exchanges/exchanges.jsonl.xz").read_bytes()).splitlines()
    )
    rows = [
        row for row in rows if "error" in row["tags"] and (row["provider"], row["api"]) == (recorded, api)
    ]
    assert rows
    with StandIn(provider) as server:
        for row in rows:
            server.faults = [Response(row["status"], row["response"], row.get("headers") or {})]
            ran = cli(
                *ONE,
                "--diff",
                a_diff(1),
                "--model",
                f"{maker}-model",
                "--prices",
                "book.yaml",
                *flags,
                *live(server),
            )
            first, *retries = calls(ran.json)
            failure, counts = CLASSES.get(row["odd"], "schema"), row["expect"] or {"prompt": None}
            if row["response"].get("stop_reason") in ("pause_turn", "max_tokens"):
                failure = "truncation"
            assert first["failure"] == failure, row["source"]
            assert bool(retries) == (row["status"] == 429 or first["failure"] == "schema"), row["source"]
            if row["odd"] in ("http", "error_in_200"):
                documented = row["status"] in FREE.get(provider, ())
                assert first["cost"] == "0", row["source"]  # each was turned away before any output
                assert ("taken to be" in ran.json["notes"][0]) != documented, row["source"]
            elif not counts["prompt"] or (counts["read"] or 0) + (counts["write"] or 0) > counts["prompt"]:
                assert first["cost"] is None, row["source"]
            elif row["odd"] in ("cut_off", "refusal"):
                dollars = 2 * counts["prompt"] - (counts["read"] or 0) + 10 * counts["output"]
                assert Decimal(first["cost"]) * 10**6 == dollars, row["source"]
            else:  # a tier, a fee or a compaction: never the plain price of the tokens, and never nothing
                assert first["cost"] is None or Decimal(first["cost"]) > 0, row["source"]
    assert (48 in pauses) == (provider == "gemini")
