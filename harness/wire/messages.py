"""The request and usage of Anthropic's Messages API. Its input count leaves the cached tokens out."""

from typing import Any

from msgspec import Struct, structs

from harness.core.usage import Usage
from harness.prices.facts import Count
from harness.wire.answer import SCHEMA
from harness.wire.counts import (
    Charged,
    Counts,
    Lifetimes,
    Tools,
    terms,
    tokens,
    usage_reader,
)

EFFORT_FIELD = "output_config.effort"
_TURNS = (None, "message")


class _OutputDetails(Counts, frozen=True):
    thinking_tokens: Count | None = None
    reasoning_tokens: Count | None = None


class _Counts(Charged, frozen=True):
    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: Lifetimes | None = None
    output_tokens: Count | None = None
    output_tokens_details: _OutputDetails | None = None
    total_tokens: Count | None = None  # never sent by Anthropic, but added by wrappers
    server_tool_use: Tools | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: "list[_Counts] | None" = None
    type: str | None = None  # of an iteration
    model: str | None = None


def _read(counts: _Counts) -> Usage:
    given, output, details = counts.input_tokens, counts.output_tokens, counts.output_tokens_details
    read, write, write_long = counts.cache_read_input_tokens, counts.cache_creation_input_tokens, None
    if counts.cache_creation:
        write, write_long = counts.cache_creation.split(write)
    # A wrapper that folds the cached tokens into the input gives itself away by its total.
    inclusive = counts.total_tokens is not None and counts.total_tokens == (given or 0) + (output or 0)
    reasoning = details.thinking_tokens if details else None
    usage = tokens(given, read, write, write_long, output, reasoning, inclusive=inclusive)

    searches = (counts.server_tool_use and counts.server_tool_use.web_search_requests) or 0
    steps = counts.iterations
    summed = steps is not None and len(steps) > 1 and sum(step.type in _TURNS for step in steps) > 1
    tier, region = terms(counts.speed, counts.service_tier, counts.inference_geo)
    if tier or region or searches or summed:
        usage = structs.replace(usage, tier=tier, region=region, web_searches=searches, summed=summed)
    return usage if counts.cost is None else counts.with_charge(usage)


class _Miss(Struct, gc=False):
    type: str | None = None


class Diagnostics(Struct, gc=False):
    cache_miss_reason: _Miss | None = None

    def miss(self) -> str | None:
        return self.cache_miss_reason.type if self.cache_miss_reason else None


read_usage = usage_reader(_Counts, _read)


def request(dialogue: list[dict[str, Any]], cap: int, form: str, _cap_field: str) -> dict[str, Any]:
    system = [message["content"] for message in dialogue if message["role"] == "system"]
    body: dict[str, Any] = {"max_tokens": cap} | ({"system": system[0]} if system else {})
    body["messages"] = [message for message in dialogue if message["role"] != "system"]
    if form != "none":
        body["output_config"] = {"format": {"type": "json_schema", "schema": SCHEMA}}
    return body
