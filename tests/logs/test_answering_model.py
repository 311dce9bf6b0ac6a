"""Every log prices the model that answered, and each of Anthropic's iterations at its own."""

import json
from decimal import Decimal

import pytest

from tests.support import jsonl

FABLE, OPUS, SONNET = "claude-fable-5", "claude-opus-4-8", "claude-sonnet-4-6"  # at 10/50, 5/25 and 3/15


def counts(prompt, output, **more):
    cache = {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    return {"input_tokens": prompt, "output_tokens": output, **cache, **more}


# The requested model, the one that answered, the usage, and its cost.
USAGES = {
    "fallback": (
        FABLE,
        OPUS,
        counts(
            30_000,
            900,
            iterations=[
                counts(30_000, 200, type="message", model=FABLE),
                counts(30_000, 900, type="fallback_message", model=OPUS),
            ],
        ),
        "0.4825",  # 0.30 + 0.01, and 0.15 + 0.0225
    ),
    "fallback at once": (
        FABLE,
        OPUS,
        counts(30_000, 900, iterations=[counts(30_000, 900, type="fallback_message", model=OPUS)]),
        "0.1725",
    ),
    "advisor": (
        SONNET,
        SONNET,
        counts(
            3_000,
            300,
            iterations=[
                counts(1_000, 100, type="message"),
                counts(10_000, 400, type="advisor_message", model=OPUS),
                counts(2_000, 200, type="message"),
            ],
        ),
        "0.0735",  # 0.009 + 0.0045, and 0.05 + 0.01
    ),
    "compaction": (
        SONNET,
        SONNET,
        counts(
            1_000,
            100,
            iterations=[counts(100_000, 2_000, type="compaction"), counts(1_000, 100, type="message")],
        ),
        "0.3345",  # 0.30 + 0.03, and 0.003 + 0.0015
    ),
}


def reply(model, usage):
    return {"id": "msg_1", "type": "message", "model": model, "stop_reason": "end_turn", "usage": usage}


def events(asked, usage):
    opening = reply(asked, counts(30_000, 1)) | {"stop_reason": None}
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    return [{"type": "message_start", "message": opening}, end]


def folded(usage):
    """The prompt and the output of all but an advisor, which LiteLLM gives as its own counts."""
    steps = [step for step in usage["iterations"] if step["type"] != "advisor_message"]
    return (sum(step[name] for step in steps) for name in ("input_tokens", "output_tokens"))


def litellm(asked, _, usage):
    prompt, output = folded(usage)
    own = {"prompt_tokens": prompt, "completion_tokens": output, "iterations": usage["iterations"]}
    own |= {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    row = {"id": "1", "call_type": "acompletion", "model": asked, "status": "success", "startTime": 1.79e9}
    return [row | {"response_cost": 0, "metadata": {"usage_object": own}}]


def vercel(asked, _, usage):
    prompt, output = folded(usage)
    details = {"cacheReadTokens": 0, "cacheWriteTokens": 0}
    own = {"inputTokens": prompt, "inputTokenDetails": details, "outputTokens": output, "raw": usage}
    step = {"usage": own, "finishReason": "stop", "response": {"id": "msg_1", "modelId": asked}}
    return [step | {"totalUsage": own, "steps": [step]}]


def langchain(asked, _, usage):
    own = {name: usage[name] for name in ("input_tokens", "output_tokens")}
    own["input_token_details"] = {"cache_read": 0, "cache_creation": 0}
    return [{"type": "ai", "usage_metadata": own, "response_metadata": {"model": asked, "usage": usage}}]


def bedrock(asked, _, usage):
    row = {"schemaType": "ModelInvocationLog", "modelId": f"global.anthropic.{asked}", "requestId": "1"}
    sent = {"inputTokenCount": usage["input_tokens"]}
    got = {"outputTokenCount": usage["output_tokens"], "outputBodyJson": events(asked, usage)}
    return [row | {"input": sent, "output": got}]


FORMS = {
    "reply": lambda _, answered, usage: [reply(answered, usage)],
    "own row": lambda asked, answered, usage: [{"model": asked, "response": reply(answered, usage)}],
    "stream": lambda asked, _, usage: events(asked, usage),
    "claude code": lambda asked, _, usage: [
        {"type": "assistant", "sessionId": "s", "uuid": "u", "message": reply(asked, usage)}
    ],
    "litellm": litellm,
    "vercel": vercel,
    "langchain": langchain,
    "bedrock": bedrock,
}


@pytest.fixture
def audit(cli):
    return lambda rows: cli("audit", jsonl("log.jsonl", rows), "--json").json


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", USAGES)
def test_each_iteration_is_priced_at_its_own_model(audit, form, kind):
    *call, cost = USAGES[kind]
    assert Decimal(audit(FORMS[form](*call))["total"]) == Decimal(cost)


def span(asked, answered):
    said = {"operation.name": "chat", "request.model": asked, "response.model": answered}
    said |= {"usage.input_tokens": 10_000, "usage.output_tokens": 1_000}
    said |= {"usage.cache_read.input_tokens": 0, "usage.cache_creation.input_tokens": 0}
    attributes = {f"gen_ai.{name}": value for name, value in said.items()}
    return {"context": {"trace_id": "1", "span_id": "2"}, "parent_id": None, "attributes": attributes}


def proxied(asked, answered, **more):
    row = {"id": "1", "call_type": "acompletion", "model": asked, "status": "success", "startTime": 1.79e9}
    return row | {"response_cost": 0, "response": reply(answered, counts(10_000, 1_000))} | more


def own_row(asked, answered):
    return {"model": asked, "response": reply(answered, counts(10_000, 1_000))}


@pytest.mark.parametrize("row", [span, proxied, own_row])
@pytest.mark.parametrize(
    ("asked", "answered", "total"),
    [
        (SONNET, OPUS, "0.075"),
        (SONNET, "team-reviewer", "0.045"),
        (f"us.anthropic.{SONNET}", SONNET, "0.0495"),  # the region costs a tenth more
    ],
)
def test_the_reply_names_the_price_unless_its_name_has_none(audit, row, asked, answered, total):
    data = audit([row(asked, answered)])
    assert Decimal(data["total"]) == Decimal(total)
    assert ("'team-reviewer', which has no price" in json.dumps(data["notes"])) == ("team" in answered)


def test_a_name_that_litellms_proxy_put_back_is_not_the_model_that_answered(audit):
    assert audit([proxied(OPUS, SONNET, model_group=SONNET)])["total"] == "0.075"
