"""LangChain's AI messages, from `model_dump`, `messages_to_dict` or `dumpd`."""

from typing import Any

import msgspec
from msgspec import Raw, Struct, structs

from harness.core.usage import Usage
from harness.logs.call import LoggedCall
from harness.logs.readers.base import decoder, outcome
from harness.logs.readers.replies import BotRows, Labelled
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.counts import MEDIA, first, tier_name, tokens, with_terms_of, with_total
from harness.wire.replies import read_usage


class _Counts(Struct):
    input_tokens: Count
    output_tokens: Count
    total_tokens: Count | None = None
    input_token_details: dict[str, Count | None] = {}
    output_token_details: dict[str, Count | None] = {}


class _Reply(Struct):
    id: str | None = None
    model_name: str | None = None
    model: str | None = None
    model_provider: str | None = None
    service_tier: str | None = None
    created_at: Any = None
    finish_reason: str | None = None
    stop_reason: str | None = None
    usage: Raw = Raw()  # the provider's own, under either name
    token_usage: Raw = Raw()


class _Message(Struct):
    type: str | None = None
    id: Any = None
    name: str | None = None
    timestamp: Any = None  # a bot's own
    usage_metadata: _Counts | None = None
    response_metadata: _Reply = msgspec.field(default_factory=_Reply)
    data: "_Message | None" = None
    kwargs: "_Message | None" = None


_decode, _labels = decoder(_Message), decoder(Labelled)


class LangChain(BotRows):
    def read(self, text: bytes) -> None:
        outer = _decode(text)
        message = outer.data or outer.kwargs or outer
        reply = message.response_metadata
        model = reply.model_name or reply.model
        if not (message.usage_metadata or model or reply.usage or reply.token_usage):
            return  # a prompt, a tool's result, or an answer that the bot wrote itself
        usage = read_usage(reply.usage or reply.token_usage)
        if message.usage_metadata:
            usage = self._usage(message.usage_metadata, usage or Usage(), reply.service_tier)
        stop = reply.finish_reason or reply.stop_reason
        at = log_time(outer.timestamp or reply.created_at)
        call = LoggedCall(usage, model, at, outcome(stop and stop.lower()), agent=message.name, id=reply.id)
        call.provider = reply.model_provider
        if not reply.id and isinstance(message.id, str):
            call.id, call.id_kind = (
                message.id,
                "row" if message.id.startswith(("run-", "lc_run-")) else "reply",
            )
        self.read_labels(call, _labels(text))
        self.add_with_iterations(call, text, reply.usage or reply.token_usage)

    def _usage(self, counts: _Counts, sent: Usage, tier: str | None) -> Usage:
        """`sent` is the provider's own usage, which alone shows searches, the region and a charge."""
        details = counts.input_token_details
        tier = next((name for name in ("priority", "flex") if name in details), tier_name(tier))
        read, write = (
            first(details.get(f"{tier}_{n}"), details.get(n)) for n in ("cache_read", "cache_creation")
        )
        long = details.get("ephemeral_1h_input_tokens")
        if long or details.get("ephemeral_5m_input_tokens"):  # newer versions then zero the plain count
            write = max(details.get("ephemeral_5m_input_tokens") or 0, (write or 0) - (long or 0))
        elif sent.write_long and write == sent.written:
            write, long = sent.write, sent.write_long
        reasoning = first(sent.reasoning, counts.output_token_details.get("reasoning"))
        usage = tokens(
            counts.input_tokens, read, write, long, counts.output_tokens, reasoning, inclusive=True
        )
        usage = with_total(usage, counts.total_tokens)
        heard = details.get("audio") or counts.output_token_details.get("audio")
        return with_terms_of(
            structs.replace(usage, tier=tier, unpriced=MEDIA if heard else usage.unpriced), sent
        )
