"""Bedrock: the replies of Converse as boto3 returns them, and model invocation logs."""

from typing import Any

import msgspec
from msgspec import Struct, structs

from harness.core.usage import Usage
from harness.logs.call import LoggedCall
from harness.logs.readers.base import Reader, decoder, outcome
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.counts import first, tokens
from harness.wire.replies import Envelope


class _Metadata(Struct):
    RequestId: str | None = None
    HTTPHeaders: dict[str, str] = {}


class _Converse(Envelope, gc=False):
    ResponseMetadata: _Metadata | None = None
    modelId: str | None = None  # the reply has none, but a bot may add it
    timestamp: Any = None


class _Chunk(Envelope, gc=False):
    message: Envelope | None = None
    delta: Envelope | None = None


class _Body(Struct, rename="camel"):
    input_token_count: Count | None = None
    cache_read_input_token_count: Count | None = None
    cache_write_input_token_count: Count | None = None
    output_token_count: Count | None = None
    output_body_json: msgspec.Raw = msgspec.Raw()


class _Invocation(Struct, rename="camel"):
    model_id: str
    request_id: str | None = None
    timestamp: Any = None
    error_code: str | None = None
    input: _Body | None = None
    output: _Body | None = None


_converse = decoder(_Converse)
_invocation = decoder(_Invocation)
_reply = msgspec.json.Decoder(_Chunk | list[_Chunk] | None).decode


class Converse(Reader):
    def read(self, text: bytes) -> None:
        reply = _converse(text)
        sent = reply.ResponseMetadata or _Metadata()
        at = log_time(reply.timestamp or sent.HTTPHeaders.get("date"))
        call = LoggedCall(reply.read_usage(), reply.modelId or reply.model, at, outcome(reply.stop()))
        call.id, call.id_kind = sent.RequestId, "row"
        self.add(call, text)


class Invocations(Reader):
    def read(self, text: bytes) -> None:
        row = _invocation(text)
        sent, got = row.input or _Body(), row.output or _Body()
        chunks = _chunks(got.output_body_json)
        said, stop = _usage_and_ending(chunks)
        # The body repeats the counts, and alone has their lifetimes and the tier.
        write = first(sent.cache_write_input_token_count, said.written)
        long = None if said.write_long is None else min(said.write_long, write or 0)
        counted = tokens(
            first(sent.input_token_count, said.fresh),
            first(sent.cache_read_input_token_count, said.read),
            write and write - (long or 0),
            long,
            first(got.output_token_count, said.output),
            inclusive=False,
        )
        unpriced = counted.unpriced or (said.unpriced if said.fresh is not None else None)
        usage = structs.replace(counted, tier=said.tier, web_searches=said.web_searches, unpriced=unpriced)
        call = LoggedCall(
            usage, row.model_id, log_time(row.timestamp), outcome("error" if row.error_code else stop)
        )
        call.id, call.id_kind, call.provider = row.request_id, "row", "bedrock"
        last_usage = next((chunk.usage for chunk in reversed(chunks) if chunk.usage), b"")
        self.add_with_iterations(call, text, last_usage)


def _chunks(raw: msgspec.Raw) -> list[_Chunk]:
    """A reply, or the list of a stream's events."""
    try:
        body = _reply(raw) if raw else None
    except msgspec.ValidationError:  # each maker's models answer in their own form
        return []
    if isinstance(body, list):
        return body
    return [body] if body else []


def _usage_and_ending(chunks: list[_Chunk]) -> tuple[Usage, str | None]:
    usage = next(filter(None, ((chunk.message or chunk).read_usage() for chunk in chunks)), Usage())
    stop = next(filter(None, ((chunk.delta or chunk).stop() for chunk in chunks)), None)
    if any(chunk.message for chunk in chunks) or len(chunks) > 1:
        usage = structs.replace(usage, output=None)  # the first event's count is a placeholder
    return usage, stop
