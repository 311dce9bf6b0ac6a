"""LiteLLM's standard logging payloads, and the rows of its proxy's spend logs."""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct, structs

from harness.core.usage import Usage
from harness.logs.call import LoggedCall
from harness.logs.readers.base import Reader, decoder, outcome, stated_cost
from harness.prices.facts import Count
from harness.prices.forms import REGIONAL
from harness.support.times import log_time
from harness.wire.counts import tier_name, tokens, with_total
from harness.wire.replies import Envelope, read_usage

# Kinds of request that reach no model: tools, and the keeping of files, batches and the like.
_NO_MODEL_CALL = re.compile(
    r"mcp|^a?(?:file_|create_(?:file|batch|thread)|(?:cancel|delete|get|list)_)|vector_store_file"
)
_OWN_ID = re.compile(r"(?:chatcmpl-)?[\da-f]{8}-[\da-f]{4}-|resp_bGl0ZWxsbTp")  # made up, or encoded anew


class _Breakdown(Struct, gc=False):
    service_tier: str | None = None
    data_residency: str | None = None
    vertex_location: str | None = None

    def region(self) -> str | None:
        return REGIONAL if self.vertex_location not in (None, "", "global") else self.data_residency


class _Metadata(Struct, gc=False):
    usage_object: Raw = Raw()
    cost_breakdown: _Breakdown | None = None


class _Row(Struct, gc=False):
    id: str | None = None
    request_id: str | None = None
    call_type: str | None = None
    model: str | None = None
    model_group: str | None = None
    custom_llm_provider: str | None = None
    status: str | None = None
    cache_hit: Any = None
    startTime: Any = None
    endTime: Any = None
    session_id: Any = None
    trace_id: Any = None
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    spend: Any = None
    response_cost: Any = None
    cost_breakdown: _Breakdown | None = None
    metadata: _Metadata | str | None = None
    response: Envelope | str | list[Raw] | None = None


_decode = decoder(_Row)
_metadata = decoder(_Metadata)


class LiteLlm(Reader):
    def read(self, text: bytes) -> None:
        row = _decode(text)
        if str(row.cache_hit).lower() == "true":  # answered from LiteLLM's own cache; no provider saw it
            self.collected.rows.unbilled += 1
            return
        if _NO_MODEL_CALL.search(row.call_type or ""):
            self.collected.rows.skipped += 1
            return
        reply = row.response if isinstance(row.response, Envelope) else Envelope()
        metadata = _metadata_of(row)
        usage, failed = _usage(row, metadata, reply), row.status == "failure"
        if failed and not usage.output:
            usage = structs.replace(usage, unpriced="it failed, and LiteLLM does not know what was billed")
        ended = "fail" if failed else outcome(reply.stop()) or ("pass" if row.status == "success" else None)
        at, end = log_time(row.startTime), log_time(row.endTime)
        call = LoggedCall(
            usage, row.model or None, at, ended, self.review(session=row.session_id, trace=row.trace_id)
        )
        call.id, call.provider, call.seconds = (
            row.request_id or row.id,
            row.custom_llm_provider or None,
            at and end and end - at,
        )
        call.stated = stated_cost(row.spend or row.response_cost)
        if call.id and _OWN_ID.match(call.id):
            call.id_kind = "row"
        # The proxy may put the caller's own name for the model back into the reply.
        if reply.model and reply.model not in (row.model, row.model_group):
            call.model, call.requested = reply.model, call.model
        self.add_with_iterations(call, text, metadata.usage_object or reply.usage)


def _metadata_of(row: _Row) -> _Metadata:
    if not isinstance(row.metadata, str):
        return row.metadata or _Metadata()
    try:
        return _metadata(row.metadata or "{}")
    except msgspec.DecodeError as error:
        raise msgspec.ValidationError("its `metadata` is text, but not JSON") from error


def _usage(row: _Row, metadata: _Metadata, reply: Envelope) -> Usage:
    usage, sent = read_usage(metadata.usage_object), reply.read_usage()
    if usage is None or usage.prompt is None:
        own = tokens(row.prompt_tokens, None, None, None, row.completion_tokens, inclusive=True)
        usage = sent or own
    if (usage.prompt, usage.output) == (row.prompt_tokens, row.completion_tokens):
        usage = with_total(usage, row.total_tokens)
    said = row.cost_breakdown or metadata.cost_breakdown or _Breakdown()
    served = reply.service_tier if isinstance(reply.service_tier, str) else None
    batch = "retrieve_batch" in (row.call_type or "")
    return structs.replace(
        usage,
        tier="batch" if batch else usage.tier or tier_name(served or said.service_tier),
        region=usage.region or said.region(),
        summed=usage.summed or batch,
        web_searches=usage.web_searches or (sent.web_searches if sent else 0),
        file_searches=sent.file_searches if sent else 0,
    )
