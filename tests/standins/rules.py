"""What each provider refuses in a request."""

import re

from tests.standins.call import CAP_FIELDS, objects_in
from tests.standins.shapes import SHAPES, mismatch, missing

COPILOT_CAP = "max_tokens is not supported; use max_completion_tokens"
CLAUDE_REFUSES = {"maxItems", "minLength", "maxLength", "minimum", "maximum", "multipleOf"}


def objection(call, strict):
    """Return the message of the 400 that this call earns, or None."""
    check = mismatch if strict else missing
    return check(call.body, SHAPES[call.provider, call.api]) or next(broken_rules(call), None)


def broken_rules(call):  # noqa: C901
    yield from format_rules(call)
    if call.provider == "copilot":
        yield from copilot_rules(call)
    if call.provider == "openrouter":
        if "/" not in call.model_id:
            yield f"{call.model} is not a valid model ID: it needs its maker's prefix"
        if len(call.body.get("session_id", "")) > 256:
            yield "session_id: at most 256 characters"
    elif call.provider != "local" and "/" in call.model_id.removeprefix("models/"):
        yield f"model: {call.model_id} does not exist"
    if call.family == "claude":
        yield from claude_rules(call)
    elif call.provider in ("openai", "copilot"):
        yield from openai_rules(call)
    if call.api == "chat" and "stream_options" in call.body and not call.streamed:
        yield "stream_options: only allowed when stream is true"
    least = {"messages": 0, "chat": 1, "responses": 16, "gemini": 1}[call.api]
    for field in CAP_FIELDS:
        if call.body.get(field) is not None and call.body[field] < least:
            yield f"{field}: must be at least {least}"


def format_rules(call):
    if call.format.get("type") == "json_object" and "json" not in call.text.lower():
        yield "the prompt must contain the word 'json' to use json_object"
    closed = call.api == "messages" or call.format.get("strict")
    for node in objects_in(call.format.get("schema")):
        if not isinstance(node.get("type"), str):
            continue
        if node["type"] == "object" and closed and node.get("additionalProperties") is not False:
            yield "schema: every object needs additionalProperties: false"
        if call.format.get("strict") and set(node.get("properties", ())) - set(node.get("required", ())):
            yield "schema: strict mode needs every property in required"
        if call.family == "claude" and (refused := CLAUDE_REFUSES & node.keys()):
            yield f"schema: {min(refused)} is not supported"


def claude_rules(call):
    if call.provider == "anthropic" and "anthropic-version" not in call.headers:
        yield "anthropic-version: header is required"
    if call.provider == "anthropic" and "." in call.model:
        yield f"model: {call.model} does not exist"
    if call.api == "messages" and call.body["messages"][0]["role"] == "system":
        yield "messages.0: the opening system text belongs in the top-level system field"
    if not all(part["text"].strip() for part in call.parts if part.get("type", "text") == "text"):
        yield "text blocks must not be blank"
    if any("cache_control" in part for part in call.parts if part.get("type") == "thinking"):
        yield "cache_control cannot be set on a thinking block"
    holders = [*call.body.get("tools", ()), *call.parts, call.body]
    lifetimes = [held["cache_control"].get("ttl", "5m") for held in holders if "cache_control" in held]
    if len(lifetimes) + sum("copilot_cache_control" in message for message in call.messages) > 4:
        yield "at most 4 blocks may carry cache_control"
    if lifetimes != sorted(lifetimes, key=("1h", "5m").index):
        yield "a 1h cache_control must not follow a 5m one"
    if call.cap == 0 and call.format:
        yield "max_tokens: 0 cannot be combined with an output format"
    choice = call.body.get("tool_choice")
    forced = isinstance(choice, dict) and choice.get("type") in ("any", "tool")
    if forced and re.search(r"(sonnet|opus)-5[-.][56]", call.model):
        yield "tool_choice: this model does not support forced tool use"


def openai_rules(call):
    body = call.body
    marked = "prompt_cache_options" in body or any("prompt_cache_breakpoint" in part for part in call.parts)
    if marked and call.family != "gpt-breakpoints":
        yield f"prompt_cache_options and prompt_cache_breakpoint are not supported on {call.model}"
    if body.get("prompt_cache_retention") == "in_memory" and call.gpt_version >= (5, 5):
        yield f"prompt_cache_retention: {call.model} supports only 24h"
    reasons = call.gpt_version >= (5, 0) or re.match(r"o\d", call.model)
    if reasons and "max_tokens" in body:
        yield "max_tokens is not supported with this model; use max_completion_tokens"
    if call.effort not in (None, "none"):
        if body.get("temperature", 1) != 1:
            yield "temperature: only the default is supported with reasoning"
        if call.api == "chat" and "tools" in body and call.gpt_version >= (5, 4):
            yield "function tools with reasoning need the Responses API"
    for message in call.messages if call.api == "responses" else ():
        wanted = "output_text" if message["role"] == "assistant" else "input_text"
        if any(
            part.get("type", "").endswith("_text") and part["type"] != wanted for part in message["content"]
        ):
            yield f"input: a part from the {message['role']} must be {wanted}"


def copilot_rules(call):
    if not call.headers.get("copilot-integration-id"):
        yield "missing required Copilot-Integration-Id header"
    if call.api == "chat" and "max_tokens" in call.body:
        yield COPILOT_CAP
    served_on = {
        "claude": ("chat", "messages"),
        "gpt-breakpoints": ("responses",),
        "gpt-blocks": ("chat", "responses"),
    }
    if call.api not in served_on.get(call.family, ("chat",)):
        yield f"unsupported_api_for_model: {call.model} is not served on this endpoint"
    if call.family == "claude" and re.search(r"\d-\d", call.model):
        yield f"model_not_supported: {call.model}"
