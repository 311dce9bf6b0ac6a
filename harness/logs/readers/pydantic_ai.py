"""pydantic-ai's message history, from `all_messages_json`. Its traces are OpenTelemetry spans."""

from typing import Any

import msgspec
from msgspec import Struct, structs

from harness.core.usage import Usage
from harness.logs.call import LoggedCall
from harness.logs.readers.base import Reader, decoder, outcome, stated_cost
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.counts import MEDIA, terms, tokens
from harness.wire.gemini import tier_of


class _Counts(Struct):
    input_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_write_1h_tokens: Count | None = None
    output_tokens: Count | None = None
    output_reasoning_tokens: Count | None = None
    input_audio_tokens: Count = 0
    output_audio_tokens: Count = 0
    web_searches: Count = 0
    details: dict[str, Count | None] = {}
    cost: Any = None


class _Terms(Struct):
    service_tier: str | None = None
    traffic_type: str | None = None
    speed: str | None = None
    inference_geo: str | None = None


class _Message(Struct):
    kind: str
    usage: _Counts = msgspec.field(default_factory=_Counts)
    model_name: str | None = None
    provider_name: str | None = None
    provider_details: _Terms | None = None
    provider_response_id: str | None = None
    finish_reason: str | None = None
    timestamp: Any = None
    run_id: str | None = None
    conversation_id: str | None = None


_decode = decoder(_Message)


class PydanticAi(Reader):
    def read(self, text: bytes) -> None:
        message = _decode(text)
        if message.kind != "response":
            return
        usage = _usage(message.usage, message.provider_details or _Terms())
        review = self.review(conversation=message.conversation_id, run=message.run_id)
        call = LoggedCall(
            usage, message.model_name, log_time(message.timestamp), outcome(message.finish_reason), review
        )
        call.id, call.provider, call.stated = (
            message.provider_response_id,
            message.provider_name,
            stated_cost(message.usage.cost),
        )
        if not call.id and call.at:  # a later run's history repeats the earlier replies
            call.id, call.id_kind = f"{call.at} {usage.prompt} {usage.output}", "row"
        self.add(call, text)


def _usage(counts: _Counts, said: _Terms) -> Usage:
    details, write = counts.details, counts.cache_write_tokens
    long = (
        counts.cache_write_1h_tokens
        or details.get("ephemeral_1h_input_tokens")
        or counts.cache_write_1h_tokens
    )
    long = long and min(long, write or 0)
    read, output, reasoning = counts.cache_read_tokens, counts.output_tokens, counts.output_reasoning_tokens
    usage = tokens(
        counts.input_tokens, read, write and write - (long or 0), long, output, reasoning, inclusive=True
    )
    tier, region = terms(said.speed, tier_of(said.service_tier, said.traffic_type), said.inference_geo)
    unpriced = usage.unpriced
    if counts.input_audio_tokens or counts.output_audio_tokens:
        unpriced = MEDIA
    elif any(count and name.startswith("advisor_") for name, count in details.items()):
        unpriced = "it asked an advisor, whose model it does not name"
    searches = counts.web_searches or details.get("web_search_requests") or 0
    return structs.replace(usage, tier=tier, region=region, web_searches=searches, unpriced=unpriced)
