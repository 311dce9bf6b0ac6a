"""The stand-ins' own strictness and cache rules, checked without an SDK."""

import json
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.standins import StandIn

SHARED = "x" * 8000
PREFIX = 2003  # 2,000 tokens of text after 3 for the role
MARKER = {"cache_control": {"type": "ephemeral"}}
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
EXPLICIT = {"prompt_cache_options": {"mode": "explicit"}}
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(server, body, headers=()):
    path = "/v1/messages" if server.provider == "anthropic" else "/chat/completions"
    url = server.url.rstrip("/") + ("/responses" if "input" in body else path)
    usual = {
        "Authorization": f"Bearer {server.key}",
        "anthropic-version": "2026-10-21",
        "Copilot-Integration-Id": "test",
    }
    request = urllib.request.Request(url, json.dumps(body).encode(), usual | dict(headers))
    try:
        with OPENER.open(request, timeout=5) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


def chat(model, part=(), message=(), **fields):
    shared = {"role": "user", "content": [{"type": "text", "text": SHARED, **dict(part)}], **dict(message)}
    return {"model": model, "messages": [shared], **fields}


def claude(part=MARKER, model="claude-sonnet-5", **fields):
    return chat(model, part, max_tokens=100, **fields)


def responses(model, part=(), **fields):
    shared = {"role": "user", "content": [{"type": "input_text", "text": SHARED, **dict(part)}]}
    return {"model": model, "input": [shared], **fields}


def ask(server, body, role):
    """Send the body followed by one role's text; return the tokens read and written."""
    field = "input" if "input" in body else "messages"
    status, reply = post(server, body | {field: [*body[field], {"role": "user", "content": role}]})
    assert status == 200, reply
    usage = reply["usage"]
    if "copilot_usage" in reply:
        rows = {row["token_type"]: row["token_count"] for row in reply["copilot_usage"]["token_details"]}
        return rows["cache_read"], rows["cache_write"]
    if server.provider == "anthropic":
        return usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"]
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    return details.get("cached_tokens"), details.get("cache_write_tokens")


WARM = [(0, PREFIX), (PREFIX, 0), (PREFIX, 0)]
COLD = [(0, 0)] * 3
ALL_WRITTEN = [(0, PREFIX + 4)] * 3
COPILOT_MARKER = {"copilot_cache_control": {"type": "ephemeral"}}
ROUTED = "anthropic/claude-sonnet-5"
CACHE_CASES = {
    "marker": ("anthropic", {}, claude(), WARM),
    "no-marker": ("anthropic", {}, claude(()), COLD),
    "top-level-marker": ("anthropic", {}, claude((), **MARKER), ALL_WRITTEN),
    "under-the-model-minimum": ("anthropic", {}, claude(model="claude-opus-4-6"), COLD),
    "at-the-minimum": ("anthropic", {"minimum": PREFIX}, claude(), WARM),
    "under-the-minimum": ("anthropic", {"minimum": PREFIX + 1}, claude(), COLD),
    "stripped": ("anthropic", {"strip_controls": True}, claude(), COLD),
    "cache-off": ("anthropic", {"caching": False}, claude(), COLD),
    "every-second-misses": ("anthropic", {"miss_every": 2}, claude(), [*WARM[:2], (0, PREFIX)]),
    "explicit": ("openai", {}, chat("gpt-5.6-sol", BREAKPOINT, **EXPLICIT), WARM),
    "explicit-unmarked": ("openai", {}, responses("gpt-6-luna", **EXPLICIT), COLD),
    "implicit": ("openai", {}, responses("gpt-6-luna"), ALL_WRITTEN),
    "blocks": ("openai", {}, chat("gpt-5.2"), [(0, None), (1920, None), (1920, None)]),
    "unreported": ("openai", {"report_cache": False}, chat("gpt-5.2"), [(None, None)] * 3),
    "copilot-claude": ("copilot", {}, chat("claude-sonnet-5.5", message=COPILOT_MARKER), WARM),
    "copilot-no-key": ("copilot", {}, responses("gpt-6-luna", BREAKPOINT, **EXPLICIT), COLD),
    "session": ("openrouter", {}, chat(ROUTED, MARKER, session_id="s"), WARM),
    "no-session": ("openrouter", {}, chat(ROUTED, MARKER), [(0, PREFIX)] * 3),
    "gemini": ("gemini", {"minimum": 1024}, chat("gemini-3.8-flash"), [(None, None), *[(2006, None)] * 2]),
    "two-sightings": ("deepseek", {}, chat("deepseek-flash"), [(0, None), (0, None), (1920, None)]),
    "to-the-token": ("local", {}, chat("any"), [(0, None), (2006, None), (2006, None)]),
    "local-off": ("local", {}, chat("any", cache_prompt=False), [(0, None)] * 3),
}


@pytest.mark.parametrize(("provider", "options", "body", "expected"), CACHE_CASES.values(), ids=CACHE_CASES)
def test_three_roles_read_and_write_by_the_providers_rules(provider, options, body, expected):
    with StandIn(provider, **options) as server:
        assert [ask(server, body, role) for role in "abc"] == expected


@pytest.mark.parametrize(
    ("change", "added"),
    [
        ({"model": "claude-sonnet-4-6"}, 0),
        ({"output_config": {"effort": "low"}}, 0),
        ({"tools": [{"name": "t"}]}, 4),
    ],
)
def test_other_settings_have_another_cache(change, added):
    with StandIn("anthropic") as server:
        assert ask(server, claude(), "a") == (0, PREFIX)
        assert ask(server, claude() | change, "b") == (0, PREFIX + added)


def test_an_entry_is_unreadable_until_its_writer_is_answered():
    both_arrived = Barrier(2, timeout=5)
    with (
        StandIn("anthropic", answer=lambda _: str(both_arrived.wait())) as server,
        ThreadPoolExecutor() as pool,
    ):
        assert list(pool.map(lambda role: ask(server, claude(), role), "ab")) == [(0, PREFIX)] * 2


def test_long_writes_are_reported_apart():
    with StandIn("anthropic") as server:
        ask(server, claude({"cache_control": {"type": "ephemeral", "ttl": "1h"}}, **MARKER), "a")
    split = server.requests[0].usage["cache_creation"]
    assert split == {"ephemeral_1h_input_tokens": PREFIX, "ephemeral_5m_input_tokens": 4}
    with StandIn("openai") as server:
        ask(server, responses("gpt-6-luna", prompt_cache_options={"ttl": "12h"}), "a")
    split = server.requests[0].usage["input_tokens_details"]["cache_write_tokens_details"]
    assert split == {"ttl_12h_tokens": PREFIX + 4, "ttl_30m_tokens": 0}


BOUNDED = {"type": "json_schema", "schema": {"type": "array", "maxItems": 3}}
OPEN = {"type": "json_schema", "json_schema": {"name": "n", "strict": True, "schema": {"type": "object"}}}
REFUSED = [
    ("anthropic", claude(temperature=0), "temperature"),
    ("anthropic", chat("claude-sonnet-5"), "max_tokens"),
    ("anthropic", claude(BREAKPOINT), "prompt_cache_breakpoint"),
    ("anthropic", claude(cache_control={"type": "ephemeral", "ttl": "1h"}), "must not follow"),
    ("anthropic", claude(output_config={"format": BOUNDED}), "maxItems"),
    ("openai", chat("gpt-5.2", max_tokens=99), "max_completion_tokens"),
    ("openai", chat("gpt-5.2", BREAKPOINT), "not supported"),
    ("openai", chat("gpt-5.2", response_format=OPEN), "additionalProperties"),
    ("openai", chat("gpt-6-luna", MARKER), "cache_control"),
    ("openai", chat("gpt-6-luna", prompt_cache_options={"ttl": "12h"}), "12h"),
    ("copilot", chat("gpt-6-luna"), "unsupported_api_for_model"),
    ("copilot", chat("claude-sonnet-5-5"), "model_not_supported"),
    ("copilot", chat("claude-sonnet-5.5", max_tokens=99), "max_completion_tokens"),
    ("openrouter", chat("claude-sonnet-5"), "prefix"),
    ("gemini", chat("gemini-3.8-flash", prompt_cache_key="k"), "prompt_cache_key"),
    ("deepseek", chat("deepseek-flash", max_completion_tokens=99), "max_completion_tokens"),
    ("deepseek", chat("deepseek-flash", response_format=OPEN), "json_schema"),
    ("local", chat("any", surprise=1), "surprise"),
]


@pytest.mark.parametrize(("provider", "body", "named"), REFUSED)
def test_a_wrong_request_is_refused_by_name(provider, body, named):
    with StandIn(provider) as server:
        status, message = post(server, body)
    assert status == 400
    assert named in message


def test_headers_are_checked():
    with StandIn("copilot") as server:
        assert post(server, chat("gpt-5.4"), {"Copilot-Integration-Id": ""})[0] == 400
        status, message = post(server, chat("gpt-5.4"), {"Authorization": "Bearer sk-wrong"})
    assert status == 401
    assert "sk-wrong" in message


def test_faults_come_in_order_and_a_failure_writes_nothing():
    with StandIn("anthropic", faults=["529", "drop", None, "no-usage"]) as server:
        post(server, claude())
        with pytest.raises(ConnectionError):
            post(server, claude())
        assert ask(server, claude(), "a") == (0, PREFIX)
        post(server, claude())
        assert ask(server, claude(), "b") == (PREFIX, 0)
    assert [request.status for request in server.requests] == [529, None, 200, 200, 200]
    assert [request.usage is None for request in server.requests] == [True, True, False, True, False]


def test_a_misspelt_fault_fails_the_test():
    with (
        pytest.raises(ValueError, match="Unknown fault"),
        StandIn("local", faults=["dorp"]) as server,
        pytest.raises(ConnectionError),
    ):
        post(server, chat("any"))
