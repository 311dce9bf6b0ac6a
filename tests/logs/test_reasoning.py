"""xAI and Gemini count reasoning beside the output, and frameworks copy the output alone."""

import pytest

from tests.logs.test_logs import NOON

RAW = {"prompt_tokens": 12_000, "completion_tokens": 500, "total_tokens": 18_500}


def langchain(total, cached):
    counts = {"input_tokens": 12_000, "output_tokens": 500, "total_tokens": total}
    counts["input_token_details"] = {"cache_read": cached}
    return {"type": "ai", "response_metadata": {"model_name": "plain"}, "usage_metadata": counts}


def vercel(total, cached, **more):
    counts = {"inputTokens": 12_000, "outputTokens": 500, "totalTokens": total}
    counts["inputTokenDetails"] = {"cacheReadTokens": cached}
    return {"finishReason": "stop", "usage": counts | more}


def responses(total, cached):
    counts = {"input_tokens": 12_000, "output_tokens": 500, "total_tokens": total}
    return counts | {"input_tokens_details": {"cached_tokens": cached}}


def span(names):
    def row(total, cached):
        attributes = dict(zip(names, (12_000, 500, total, cached), strict=True))
        return {"context": {"trace_id": "t", "span_id": "s"}, "parent_id": None, "attributes": attributes}

    return row


def langfuse(total, cached):
    counts = {"input": 12_000 - cached, "input_cached_tokens": cached, "output": 500, "total": total}
    return {"type": "GENERATION", "id": "o", "usageDetails": counts}


def opencode(total, cached):
    counts = {"input": 12_000 - cached, "output": 500, "cache": {"read": cached}, "total": total}
    return {"type": "step_finish", "sessionID": "s", "part": {"type": "step-finish", "tokens": counts}}


def gemini(total, cached):
    counts = {"promptTokenCount": 12_000, "candidatesTokenCount": 500, "cachedContentTokenCount": cached}
    return {"candidates": [{"finishReason": "STOP"}], "usageMetadata": counts | {"totalTokenCount": total}}


def converse(total, cached):
    counts = {"inputTokens": 12_000 - cached, "outputTokens": 500, "totalTokens": total}
    counts |= {"cacheReadInputTokens": cached, "cacheWriteInputTokens": 0}
    return {"output": {"message": {}}, "stopReason": "end_turn", "usage": counts}


def litellm(total, cached):
    counts = {"prompt_tokens": 12_000, "completion_tokens": 500}
    sent = counts | {"prompt_tokens_details": {"cached_tokens": cached}}
    row = {"request_id": "r", "spend": 0, "startTime": NOON, "metadata": {"usage_object": sent}}
    return row | counts | {"total_tokens": total}


GEN_AI = ("input_tokens", "output_tokens", "total_tokens", "cache_read.input_tokens")
INFERENCE = ("prompt", "completion", "total", "prompt_details.cache_read")
WRITERS = {
    "langchain": langchain,
    "vercel-ai": vercel,
    "replies": lambda *counts: {"object": "response", "usage": responses(*counts)},
    "openai-agents": lambda *counts: {"requests": 2} | responses(*counts),
    "opentelemetry": span([f"gen_ai.usage.{name}" for name in GEN_AI]),
    "openinference": span([f"llm.token_count.{name}" for name in INFERENCE]),
    "langfuse": langfuse,
    "opencode": opencode,
    "gemini": gemini,
    "bedrock-converse": converse,
    "litellm": litellm,
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("total", "cached", "output"),
    [
        pytest.param(18_500, 0, 6_500, id="reasoning-on-top"),
        pytest.param(18_500, 2_000, 6_500, id="with-a-cache"),
        pytest.param(12_500, 2_000, 500, id="nothing-on-top"),
        pytest.param(14_500, 2_000, 500, id="the-cache-on-top"),
    ],
)
def test_output_that_only_a_rows_own_total_shows_is_counted(read, writer, total, cached, output):
    assert read([WRITERS[writer](total, cached)])["tokens"]["output"] == output


def test_so_is_output_that_only_the_providers_own_usage_shows(read):
    message = langchain(12_500, 0)
    message["response_metadata"]["token_usage"] = RAW
    spend_log = {"request_id": "r", "spend": 0, "startTime": NOON} | RAW
    for row in message, vercel(12_500, 0, raw=RAW), spend_log:
        assert read([row])["tokens"]["output"] == 6_500


@pytest.mark.parametrize(
    ("counts", "output"),
    [
        # It takes the reasoning off the output, and stops at zero.
        ({"input": 12_000, "output": 0, "output_reasoning_tokens": 6_000, "total": 18_500}, 6_500),
        # It adds up whatever it was given, a total too.
        ({"input": 12_000, "output": 500, "total_tokens": 12_500, "total": 25_000}, 500),
    ],
)
def test_langfuses_own_arithmetic(read, counts, output):
    assert read([{"type": "GENERATION", "id": "o", "usageDetails": counts}])["tokens"]["output"] == output


@pytest.mark.parametrize(("total", "output"), [(12_500, 500), (12_900, 900)])
def test_opencodes_total_says_whether_its_output_holds_the_reasoning(read, total, output):
    row = opencode(total, 0)
    row["part"]["tokens"]["reasoning"] = 400
    assert read([row])["tokens"]["output"] == output
