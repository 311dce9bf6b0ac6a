"""OpenTelemetry spans with GenAI or OpenInference attributes: OTLP JSON, or the console exporter's."""

from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct, field, structs

from harness.core.usage import Usage
from harness.logs.call import LoggedCall
from harness.logs.collector import Collector, SourceRow
from harness.logs.evidence import counts_tokens
from harness.logs.fields import label, lookup
from harness.logs.readers.base import Format, Reader, decoder, outcome, stated_cost
from harness.logs.traces import Span, SpanKind, hold
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.counts import MEDIA, terms, tokens, with_total

_GEN_AI, _INFERENCE, _VERCEL = "gen_ai.usage.", "llm.token_count.", "ai.usage."
# Each thing that a span can tell, and its names, best first.
_NAMES = {
    "input": (_GEN_AI + "input_tokens", _GEN_AI + "prompt_tokens", _INFERENCE + "prompt"),
    "output": (_GEN_AI + "output_tokens", _GEN_AI + "completion_tokens", _INFERENCE + "completion"),
    "total": (
        _GEN_AI + "total_tokens",
        _INFERENCE + "total",
        "llm.usage.total_tokens",
        _VERCEL + "totalTokens",
    ),
    "reasoning": (
        _GEN_AI + "reasoning.output_tokens",
        _GEN_AI + "reasoning_tokens",
        _INFERENCE + "completion_details.reasoning",
    ),
    "read": (
        _GEN_AI + "cache_read.input_tokens",
        _GEN_AI + "cache_read_input_tokens",
        _INFERENCE + "prompt_details.cache_read",
        _VERCEL + "inputTokenDetails.cacheReadTokens",
    ),
    "write": (
        _GEN_AI + "cache_creation.input_tokens",
        _GEN_AI + "cache_write.input_tokens",
        _GEN_AI + "cache_creation_input_tokens",
        _INFERENCE + "prompt_details.cache_write",
        _VERCEL + "inputTokenDetails.cacheWriteTokens",
    ),
    "long": (_GEN_AI + "details.ephemeral_1h_input_tokens",),
    "searches": (_GEN_AI + "details.web_search_requests",),
    "audio": (_GEN_AI + "details.input_audio_tokens", _INFERENCE + "prompt_details.audio"),
    "cost": (_GEN_AI + "cost", "operation.cost", "llm.cost.total"),
    "model": ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model", "embedding.model_name"),
    "requested": ("gen_ai.request.model",),
    "provider": ("gen_ai.provider.name", "llm.provider", "gen_ai.system"),
    "tier": (
        *("openai.response.service_tier", "gen_ai.openai.response.service_tier"),
        *("openai.request.service_tier", "gen_ai.openai.request.service_tier"),
    ),
    "asked": ("llm.invocation_parameters",),
    "session": ("gen_ai.conversation.id", "session.id"),
    "agent": ("gen_ai.agent.name", "agent.name"),
    "reply": ("gen_ai.response.id",),
    "stop": ("gen_ai.response.finish_reasons", "llm.finish_reason"),
    "operation": ("gen_ai.operation.name", "openinference.span.kind"),
}
_EMBEDDINGS = ("embeddings", "EMBEDDING")
_KINDS: dict[str | None, SpanKind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "LLM"), "call"),
    **dict.fromkeys(("invoke_agent", "AGENT"), "agent"),
    **dict.fromkeys(("invoke_workflow", "CHAIN"), "chain"),
}
_FAILED = (2, "ERROR", "STATUS_CODE_ERROR")
_TERMS = ("speed", "service_tier", "inference_geo")
_HELD = 20_000  # spans, before they are packed


class _Said(Struct, gc=False):
    input: Count | None = None
    output: Count | None = None
    total: Count | None = None
    reasoning: Count | None = None
    read: Count | None = None
    write: Count | None = None
    long: Count | None = None
    searches: Count = 0
    audio: Count = 0
    cost: Any = None
    model: str | None = None
    requested: str | None = None
    provider: str | None = None
    tier: str | None = None
    asked: Any = None
    session: str | int | None = None
    agent: str | None = None
    reply: str | None = None
    stop: str | list[str] | None = None
    operation: str | None = None


class _Value(Struct, rename="camel", gc=False):
    string_value: Any = None
    int_value: Any = None
    double_value: Any = None
    bool_value: Any = None
    array_value: "_Values | None" = None

    def plain(self) -> Any:
        if self.array_value:
            return [value.plain() for value in self.array_value.values]
        return next((one for one in structs.astuple(self) if one is not None), None)


class _Values(Struct, gc=False):
    values: list[_Value] = []


class _Attribute(Struct, gc=False):
    key: str
    value: _Value = field(default_factory=_Value)


class _Status(Struct, gc=False):
    code: Any = None
    status_code: Any = None


class _Otlp(Struct, rename="camel", gc=False):
    name: str = ""
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str | None = None
    start_time_unix_nano: Any = None
    end_time_unix_nano: Any = None
    attributes: list[_Attribute] = []
    status: _Status | None = None


class _Group(Struct, rename="camel", gc=False):
    """Any level of the envelope: the request, a resource or a scope."""

    resource_spans: "list[_Group] | None" = None
    scope_spans: "list[_Group] | None" = None
    spans: list[_Otlp] | None = None
    resource: _Otlp | None = None
    scope: _Otlp | None = None


class _Printed(Struct):
    context: dict[str, str]
    name: str = ""
    parent_id: str | None = None
    start_time: Any = None
    end_time: Any = None
    attributes: dict[str, Any] = {}
    status: _Status | None = None


_otlp, _printed = decoder(_Group), decoder(_Printed)


def _values(attributes: list[_Attribute]) -> dict[str, Any]:
    return {one.key: one.value.string_value or one.value.int_value or one.value.plain() for one in attributes}


@lru_cache(1024)
def _meanings(keys: tuple[str, ...]) -> tuple[list[tuple[str, str]], bool]:
    """The key for each thing that such a span tells, and whether it counts tokens under other names."""
    known = [
        (meaning, key)
        for meaning, names in _NAMES.items()
        if (key := next((n for n in names if n in keys), None))
    ]
    return known, counts_tokens(msgspec.json.encode(dict.fromkeys(keys, 1)))


class TraceReader(Reader):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._spans: list[Span] = []

    def hold(self, span: Span, row: SourceRow) -> None:
        collector = self.collector
        span.call.format = span.call.format or self.format.name
        span.id = span.id or f"unnamed {collector.part} {collector.line} {len(self._spans)}"
        collector.placed(span.call, row)
        self._spans.append(span)
        if len(self._spans) >= _HELD:
            self.close()

    def close(self) -> None:
        hold(self.collected.spans, self._spans)
        self._spans = []


class Spans(TraceReader):
    def skim(self, text: bytes) -> bool:
        """Read a row that is surely of OTLP, sparing it the table. False for any other."""
        if is_otlp := text.startswith(b'{"resourceSpans"'):
            self._read_otlp(text)
        return is_otlp

    def read(self, text: bytes) -> None:
        if b'"resourceSpans"' not in text:
            shown = _printed(text)
            trace, own = shown.context.get("trace_id", ""), shown.context.get("span_id", "")
            span = _Otlp(
                shown.name, trace, own, shown.parent_id, shown.start_time, shown.end_time, status=shown.status
            )
            self._hold(span, shown.attributes, "")
        else:
            self._read_otlp(text)

    def _read_otlp(self, text: bytes) -> None:
        for resource in _otlp(text).resource_spans or ():
            shared = _values(resource.resource.attributes) if resource.resource else {}
            for group in resource.scope_spans or ():
                source = group.scope.name if group.scope else ""
                for span in group.spans or ():
                    own_values = _values(span.attributes)
                    self._hold(span, shared | own_values if shared else own_values, source)

    def _hold(self, span: _Otlp, attributes: dict[str, Any], source: str) -> None:
        known, counts = _meanings(tuple(attributes))
        said = msgspec.convert({meaning: attributes[key] for meaning, key in known}, _Said, strict=False)
        inference = "openinference.span.kind" in attributes
        kind, counted = _KINDS.get(said.operation, "other"), said.input is not None or said.output is not None
        stop = said.stop[0] if said.stop and isinstance(said.stop, list) else said.stop
        failed = span.status is not None and (
            span.status.code in _FAILED or span.status.status_code in _FAILED
        )
        at, end = log_time(span.start_time_unix_nano), log_time(span.end_time_unix_nano)
        call = LoggedCall(
            None,
            said.model,
            at,
            "fail" if failed else outcome(str(stop).lower().replace("-", "_")) if stop else None,
            label(said.session),
            label(span.name) if kind == "agent" else None,
            label(said.agent),
            said.reply,
            "openinference" if inference else "",
            provider=said.provider,
            seconds=at and end and end - at,
            stated=said.cost and stated_cost(said.cost),
        )
        if said.requested != said.model:
            call.requested = said.requested
        source = f"{source} {said.provider}"
        if counted:
            omits_zeros = (
                inference or source.startswith("pydantic-ai ") or "logfire.json_schema" in attributes
            )
            call.usage = _usage(
                said, zeros=kind not in ("agent", "chain") and (omits_zeros or bool(said.write))
            )
            if (said.read or 0) + (said.write or 0) > (said.input or 0) and said.input is not None:
                self.collected.spans.exclusive.add(
                    source
                )  # against the convention, and so are its other spans
        if kind == "other" and (counted or counts):
            kind = "call" if counted else "unread"
        if kind == "unread":
            call.usage = Usage(unpriced="its span counts tokens under names that are not known")
        row = {"name": span.name, **attributes} if self.collector.needs_rows else {}
        self.hold(
            Span(span.trace_id, span.span_id, span.parent_span_id, kind, call, source if counted else ""), row
        )


def _usage(said: _Said, *, zeros: bool) -> Usage:
    """`zeros`: its instrumentation leaves out a cache count that is zero."""
    read, write = (said.read or 0, said.write or 0) if zeros else (said.read, said.write)
    long = said.long and min(said.long, write or 0)
    output = 0 if said.output is None and said.operation in _EMBEDDINGS else said.output
    usage = tokens(
        said.input, read, write and write - (long or 0), long, output, said.reasoning, inclusive=True
    )
    usage = with_total(usage, said.total)
    if not (said.tier or said.asked or said.searches or said.audio):
        return usage
    tier, region = asked_terms(said.asked)
    tier = terms(None, said.tier, None)[0] if said.tier else tier
    unpriced = MEDIA if said.audio else usage.unpriced
    return structs.replace(usage, tier=tier, region=region, web_searches=said.searches, unpriced=unpriced)


def asked_terms(parameters: Any) -> tuple[str | None, str | None]:
    """The tier and the region, from a request's parameters as an object or as JSON text."""
    if not parameters or (isinstance(parameters, str) and not any(word in parameters for word in _TERMS)):
        return None, None
    speed, tier, region = (label(lookup({"asked": parameters}, f"asked.{word}")) for word in _TERMS)
    return terms(speed, None if tier == "standard_only" else tier, region)
