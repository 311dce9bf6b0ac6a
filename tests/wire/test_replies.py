import json
import lzma

import msgspec
import pytest

from harness.wire.replies import Envelope, ending, read_reply


def usage_of(reply):
    return msgspec.json.decode(json.dumps(reply), type=Envelope).read_usage()


def counts(fresh, output, **more):
    cache = {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    return {"input_tokens": fresh, "output_tokens": output, **cache, **more}


def test_every_recorded_reply_gives_its_counts(shared):
    with lzma.open(shared / "exchanges/exchanges.jsonl.xz") as file:
        rows = [row for row in map(json.loads, file) if row["expect"] and row["api"] != "count_tokens"]
    assert len(rows) > 1_300
    for row in rows:
        usage, expected = usage_of(row["response"]), row["expect"]
        if not expected["prompt"]:
            assert usage.prompt is None
            continue
        assert (usage.prompt, usage.output) == (expected["prompt"], expected["output"]), row["source"]
        assert (usage.read or 0, usage.written or 0) == (expected["read"] or 0, expected["write"] or 0)


SEARCH = {"type": "web_search_call", "action": {"type": "search"}}
RESPONSE = {"usage": {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": 1}}
GEMINI = {"promptTokenCount": 9, "candidatesTokenCount": 1}


@pytest.mark.parametrize(
    ("reply", "field", "expected"),
    [
        ({"usage": counts(9, 1, service_tier="batch")}, "tier", "batch"),
        ({"usage": counts(9, 1, service_tier="standard", speed="fast")}, "tier", "fast"),
        ({"usage": counts(9, 1, inference_geo="us")}, "region", "us"),
        ({"usage": counts(9, 1, inference_geo="not_available")}, "region", None),
        ({"usage": counts(9, 1, server_tool_use={"web_search_requests": 2})}, "web_searches", 2),
        (RESPONSE | {"service_tier": "default"}, "tier", None),
        (RESPONSE | {"service_tier": "flex"}, "tier", "flex"),
        (RESPONSE | {"output": [SEARCH, SEARCH | {"action": {"type": "open_page"}}]}, "web_searches", 1),
        (
            RESPONSE | {"output": [SEARCH], "tool_usage": {"web_search": {"num_requests": 3}}},
            "web_searches",
            3,
        ),
        (RESPONSE | {"output": [{"type": "file_search_call"}]}, "file_searches", 1),
        ({"usageMetadata": GEMINI | {"trafficType": "ON_DEMAND_FLEX"}}, "tier", "flex"),
        ({"usageMetadata": GEMINI | {"toolUsePromptTokenCount": 20}}, "fresh", 29),
        ({"usageMetadata": GEMINI}, "read", 0),
        ({"usage": {"inputTokens": 9, "outputTokens": 1, "totalTokens": 10}}, "read", 0),
        ({"usage": {"inputTokens": 9, "outputTokens": 1, "totalTokens": 99}}, "read", None),
        ({"usage": {"inputTokens": 9, "outputTokens": 1}, "serviceTier": {"type": "flex"}}, "tier", "flex"),
    ],
)
def test_what_bears_on_the_price_is_read(reply, field, expected):
    usage = usage_of(reply)
    assert (getattr(usage, field), usage.unpriced) == (expected, None)


@pytest.mark.parametrize("usage", [counts(0, 0), {"prompt_tokens": 0, "completion_tokens": 0}])
def test_a_usage_of_all_zeros_is_unknown(usage):
    read = read_reply(json.dumps({"stop_reason": "end_turn", "usage": usage})).usage
    assert (read.prompt, read.output) == (None, None)
    assert "all zeros" in read.unpriced


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([counts(9, 1, type="message")], []),
        ([counts(900, 80, type="compaction"), counts(9, 1, type="message")], [("compaction", None, 900)]),
        (
            [counts(9, 1, type="message"), counts(70, 2, type="advisor_message", model="b")],
            [("advisor", "b", 70)],
        ),
        (
            [counts(50, 4, type="message", model="a"), counts(9, 1, type="fallback_message", model="b")],
            [("declined", "a", 50)],
        ),
    ],
)
def test_iterations_outside_the_top_level_counts_are_calls_of_their_own(steps, expected):
    usage = counts(9, 1, iterations=steps)
    side_calls = read_reply(json.dumps({"usage": usage})).side_calls
    assert [(side.role, side.model, side.usage.prompt) for side in side_calls] == expected


def test_a_function_call_is_a_normal_ending():
    assert ending("function_call") == ("pass", None)
