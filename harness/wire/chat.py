"""The request, usage and ending of Chat Completions, as OpenAI and its many imitators send them."""

from typing import Any

from msgspec import Struct, structs

from harness.core.usage import Usage
from harness.prices.facts import Count
from harness.wire.answer import NAMED_SCHEMA
from harness.wire.counts import (
    MEDIA,
    Charged,
    Counts,
    Lifetimes,
    Tools,
    first,
    terms,
    tokens,
    usage_reader,
)

EFFORT_FIELD = "reasoning_effort"


class InputDetails(Counts, frozen=True):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_write_tokens_details: Lifetimes | None = None
    cache_creation_tokens: Count | None = None  # LiteLLM's names for those two
    cache_creation_token_details: Lifetimes | None = None
    web_search_requests: Count | None = None
    audio_tokens: Count | None = None
    # These are inside the prompt count and cost the input rate.
    text_tokens: Count | None = None
    image_tokens: Count | None = None
    video_tokens: Count | None = None
    created_cache_tokens: Count | None = None


class OutputDetails(Counts, frozen=True):
    reasoning_tokens: Count | None = None
    audio_tokens: Count | None = None
    image_tokens: Count | None = None
    # These are inside the output count and cost the output rate.
    text_tokens: Count | None = None
    accepted_prediction_tokens: Count | None = None
    rejected_prediction_tokens: Count | None = None


NO_INPUT, NO_OUTPUT = InputDetails(), OutputDetails()


class _Counts(Charged, frozen=True):
    prompt_tokens: Count | None = None
    prompt_tokens_details: InputDetails | None = None
    completion_tokens: Count | None = None
    completion_tokens_details: OutputDetails | None = None
    total_tokens: Count | None = None
    reasoning_tokens: Count | None = None  # Copilot
    prompt_cache_hit_tokens: Count | None = None  # DeepSeek
    prompt_cache_miss_tokens: Count | None = None
    server_tool_use_details: Tools | None = None  # OpenRouter
    # Gateways pass these on from Anthropic.
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: Lifetimes | None = None
    server_tool_use: Tools | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: Any = None  # iterations.py reads them


def _read(counts: _Counts) -> Usage:
    inputs, outputs = counts.prompt_tokens_details or NO_INPUT, counts.completion_tokens_details or NO_OUTPUT
    read = first(inputs.cached_tokens, counts.prompt_cache_hit_tokens, counts.cache_read_input_tokens)
    write = first(inputs.cache_write_tokens, counts.cache_creation_input_tokens, inputs.cache_creation_tokens)
    write_long = None
    if lifetimes := (
        inputs.cache_write_tokens_details or inputs.cache_creation_token_details or counts.cache_creation
    ):
        write, write_long = lifetimes.split(write)
    prompt, output = counts.prompt_tokens, counts.completion_tokens
    if output is None and prompt and counts.total_tokens == prompt:  # an embedding
        output = 0
    if counts.total_tokens is not None and prompt is not None and output is not None:
        output = max(output, counts.total_tokens - prompt)  # Gemini leaves thinking out of the completion
    reasoning = first(outputs.reasoning_tokens, counts.reasoning_tokens)
    usage = tokens(prompt, read, write, write_long, output, reasoning, inclusive=True)

    tools = counts.server_tool_use_details or counts.server_tool_use
    searches = (tools and tools.web_search_requests) or inputs.web_search_requests or 0
    if searches or counts.speed or counts.service_tier or counts.inference_geo:
        tier, region = terms(counts.speed, counts.service_tier, counts.inference_geo)
        usage = structs.replace(usage, tier=tier, region=region, web_searches=searches)
    if has_media(inputs, outputs):
        usage = structs.replace(usage, unpriced=MEDIA)
    return counts.with_charge(usage)


def has_media(inputs: InputDetails, outputs: OutputDetails) -> bool:
    return bool(inputs.audio_tokens or outputs.audio_tokens or outputs.image_tokens)


read_usage = usage_reader(_Counts, _read)


class _Said(Struct, gc=False):
    refusal: str | None = None


class Choice(Struct, gc=False):
    finish_reason: str | None = None
    message: _Said | None = None
    error: Any = None

    def stop(self) -> str | None:
        if self.error:
            return "error"
        return "refusal" if self.message and self.message.refusal else self.finish_reason


def request(dialogue: list[dict[str, Any]], cap: int, form: str, cap_field: str) -> dict[str, Any]:
    """`form` is how the provider takes the review's schema. Its imitators differ on the cap's name too."""
    body: dict[str, Any] = {cap_field: cap, "messages": dialogue}
    if form != "none":
        body["response_format"] = {"type": form} | ({form: NAMED_SCHEMA} if form == "json_schema" else {})
    return body
