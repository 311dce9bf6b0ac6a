"""`capture`, then `check`, on bots built with the real libraries."""

import sys
from pathlib import Path

import pytest

from tests.support import a_diff

pytestmark = pytest.mark.live

BOTS = Path(__file__).with_name("review_bots.py")


@pytest.mark.parametrize(
    "library",
    [
        "anthropic",
        "openai",
        "litellm anthropic/claude-sonnet-5",
        "litellm openai/gpt-4.1",
        "litellm bedrock/us.anthropic.claude-sonnet-4-6",
        "pydantic_ai anthropic:claude-sonnet-5",
        "pydantic_ai openai:gpt-5.4",
        "pydantic_ai google:gemini-3.8-flash",
        "pydantic_ai bedrock:us.anthropic.claude-sonnet-4-6",
    ],
)
@pytest.mark.parametrize(
    ("health", "delivery", "problems"),
    [("healthy", "whole", []), ("timestamp", "streamed", [("prefix_differs", "a timestamp")])],
)
def test_a_bot_passes_and_a_timestamp_fails_it(cli, monkeypatch, library, health, delivery, problems):
    a_diff(600)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    bot = sys.executable, BOTS, library, health, delivery
    flags = "--call-tool", "read_file", "--json"
    captured = cli("capture", "requests.jsonl", *flags, "--", *bot)
    assert (captured.code, captured.json["requests"], captured.json["refused_hosts"]) == (0, 7, [])
    checked = cli("check", "requests.jsonl", "--json")
    assert [(problem["cause"], problem["looks_like"]) for problem in checked.json["problems"]] == problems
    assert sorted(call["turn"] for call in checked.json["calls"]) == [1, 1, 1, 1, 2, 2, 2]
    assert problems or [bool(call["cached_tokens"]) for call in checked.json["calls"]] == [
        False,
        *[True] * 5,
        False,
    ]
