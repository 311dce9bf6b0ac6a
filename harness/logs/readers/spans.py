"""OpenTelemetry spans with GenAI or OpenInference attributes: OTLP JSON, or the console exporter's."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs

from harness.core.call import Call
from harness.core.usage import Usage
from harness.logs.entry import Entry
from harness.logs.fields import label
from harness.logs.merge import Collector
from harness.logs.readers.base import Format, Reader, decoder, outcome, scope
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.counts import tier_name, tokens

_GEN_AI, _INFERENCE = "gen_ai.usage.", "llm.token_count."
# Each thing that a span can tell, and its names, best first.
_NAMES = {
    "input": (_GEN_AI + "input_tokens", _GEN_AI + "prompt_tokens", _INFERENCE + "prompt"),
    "output": (_GEN_AI + "output_tokens", _GEN_AI + "completion_tokens", _INFERENCE + "completion"),
    "read": (
        _GEN_AI + "cache_read.input_tokens",
        _GEN_AI + "cache_read_input_tokens",
        _INFERENCE + "prompt_details.cache_read",
    ),
    "write": (
        _GEN_AI + "cache_creation.input_tokens",
        _GEN_AI + "cache_write.input_tokens",
        _GEN_AI + "cache_creation_input_tokens",
        _INFERENCE + "prompt_details.cache_write",
    ),
    "model": ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model"),
    "provider": ("gen_ai.provider.name", "llm.provider", "gen_ai.system"),
    "tier": ("openai.response.service_tier", "gen_ai.openai.response.service_tier"),
    "session": ("gen_ai.conversation.id", "session.id"),
    "agent": ("gen_ai.agent.name", "agent.name"),
    "reply": ("gen_ai.response.id",),
    "stop": ("gen_ai.response.finish_reasons", "llm.finish_reason"),
    "operation": ("gen_ai.operation.name", "openinference.span.kind"),
}
_MEANINGS = {name: (meaning, rank) for meaning, names in _NAMES.items() for rank, name in enumerate(names)}
_CALLS = ("chat", "text_completion", "generate_content", "LLM")
_AGENTS = ("invoke_agent", "AGENT")
_SUMS = (*_AGENTS, "invoke_workflow", "CHAIN")


class _Said(Struct, gc=False):
    input: Count | None = None
    output: Count | None = None
    read: Count | None = None
    write: Count | None = None
    model: str | None = None
    provider: str | None = None
    tier: str | None = None
    session: str | int | None = None
    agent: str | None = None
    reply: str | None = None
    stop: str | list[str] | None = None
    operation: str | None = None


class _Span(NamedTuple):
    name: str
    parent: str | None
    line: int
    at: float | None
    failed: bool
    source: str  # the instrumentation that wrote it
    format: str
    omits_zeros: bool
    said: _Said
    record: dict[str, Any]


class _Attribute(Struct, gc=False):
    key: str
    value: dict[str, Any] = {}


class _Otlp(Struct, rename="camel"):
    """Any level of the envelope: the request, a resource, a scope or a span."""

    resource_spans: "list[_Otlp]" = []
    scope_spans: "list[_Otlp]" = []
    spans: "list[_Otlp]" = []
    resource: "_Otlp | None" = None
    scope: "_Otlp | None" = None
    name: str = ""
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str | None = None
    start_time_unix_nano: Any = None
    attributes: list[_Attribute] = []
    status: dict[str, Any] = {}

    def values(self) -> dict[str, Any]:
        return {attribute.key: _value(attribute.value) for attribute in self.attributes}


class _Printed(Struct):
    context: dict[str, str]
    name: str = ""
    parent_id: str | None = None
    start_time: Any = None
    attributes: dict[str, Any] = {}
    status: dict[str, Any] = {}


def _value(typed: Any) -> Any:
    value = next(iter(typed.values()), None) if isinstance(typed, dict) else None
    items = value.get("values") if isinstance(value, dict) else None
    return [_value(item) for item in items] if isinstance(items, list) else value


_otlp, _printed = decoder(_Otlp), decoder(_Printed)


class Spans(Reader):
    """A span is written when it ends, before its parents, so all are held until the file ends."""

    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._traces: dict[str, dict[str, _Span]] = {}
        self._runs: dict[tuple[str, str | None], dict[str, int]] = {}
        self._exclusive: set[tuple[str, str | None]] = set()

    def read(self, text: bytes) -> None:
        if b'"resourceSpans"' not in text:
            shown = _printed(text)
            trace, own = shown.context.get("trace_id", ""), shown.context.get("span_id", "")
            held = _Otlp(name=shown.name, trace_id=trace, span_id=own, parent_span_id=shown.parent_id)
            held.start_time_unix_nano, held.status = shown.start_time, shown.status
            self._hold(held, shown.attributes, "")
            return
        for resource in _otlp(text).resource_spans:
            shared = resource.resource.values() if resource.resource else {}
            for group in resource.scope_spans:
                for span in group.spans:
                    self._hold(span, shared | span.values(), group.scope.name if group.scope else "")

    def _hold(self, span: _Otlp, attributes: dict[str, Any], source: str) -> None:
        known = sorted((_MEANINGS[name], name) for name in attributes.keys() & _MEANINGS.keys())
        said = msgspec.convert({m: attributes[name] for (m, _), name in reversed(known)}, _Said, strict=False)
        inference = "openinference.span.kind" in attributes
        if said.input is not None and (said.read or 0) + (said.write or 0) > said.input:
            self._exclusive.add((source, said.provider))  # against the convention, and so are its other spans
        spans = self._traces.setdefault(span.trace_id, {})
        self.counts["merged"] += span.span_id in spans and said.input is not None
        spans[span.span_id or f"unnamed {len(spans)}"] = _Span(
            span.name,
            span.parent_span_id,
            self.collector.line,
            log_time(span.start_time_unix_nano),
            bool(
                {2, "ERROR", "STATUS_CODE_ERROR"}
                & {s for s in span.status.values() if isinstance(s, int | str)}
            ),
            source,
            "openinference" if inference else "",
            inference or source == "pydantic-ai" or "logfire.json_schema" in attributes,
            said,
            {"name": span.name, **attributes} if self.collector.needs_records else {},
        )

    def close(self) -> None:
        for trace, spans in self._traces.items():
            lineages = {key: _lineage(key, spans) for key, span in spans.items() if _tells_of_calls(span)}
            # Where two instrumentations wrap one call, the inner span is the call and the outer a sum.
            outer = {
                key
                for lineage in lineages.values()
                if spans[lineage[0]].said.input is not None
                for key in lineage[1:]
            }
            sums = []
            for key, lineage in lineages.items():
                span = spans[key]
                if key not in outer and span.said.operation not in _SUMS:
                    reply = span.said.reply
                    self.add(
                        self._entry(trace, lineage, spans),
                        span.record,
                        reply or (trace, key),
                        unique=not reply,
                    )
                elif span.said.input and not any(spans[above].said.input for above in lineage[1:]):
                    sums.append((self._entry(trace, lineage, spans), span.record, key))
            for entry, record, key in sums:
                entry.requests, entry.of_one_model, entry.call.outcome = None, False, None
                self.add_sum(entry, record, (trace, key))

    def _entry(self, trace: str, lineage: list[str], spans: dict[str, _Span]) -> Entry:
        span, family = spans[lineage[0]], [spans[key] for key in lineage]
        said = span.said
        review = self.review(
            session=next((s.said.session for s in family if s.said.session), None), trace=trace
        )
        agent = next((key for key in lineage if spans[key].said.operation in _AGENTS), None)
        role = next((s.said.agent for s in family if s.said.agent), None)
        if agent and not role:
            role = spans[agent].name
        stop = said.stop[0] if said.stop and isinstance(said.stop, list) else said.stop or None
        ended = "fail" if span.failed else outcome(stop and str(stop).lower().replace("-", "_"))
        call = Call(said.model, self._usage(span), ended, span.at, review, label(role), label(role))
        if agent:
            runs = self._runs.setdefault((trace, role), {})  # one trace may run an agent several times
            number = runs.setdefault(agent, len(runs) + 1)
            call.agent = call.agent if number == 1 else f"{call.agent} {number}"
        return Entry(call, span.format, span.line, scope=scope(trace), provider=said.provider)

    def _usage(self, span: _Span) -> Usage | None:
        said = span.said
        if said.input is None and said.output is None:
            return None
        read, write = said.read, said.write
        if said.operation not in _SUMS and (span.omits_zeros or write):
            read, write = read or 0, write or 0
        inclusive = bool(self.format.inclusive) and (span.source, said.provider) not in self._exclusive
        self.counts["exclusive"] += not inclusive
        usage = tokens(said.input, read, write, None, said.output, inclusive=inclusive)
        return structs.replace(usage, tier=tier_name(said.tier))


def _tells_of_calls(span: _Span) -> bool:
    return span.said.input is not None or span.said.output is not None or span.said.operation in _CALLS


def _lineage(key: str, spans: dict[str, _Span]) -> list[str]:
    """The span itself, then its parent, and so on."""
    lineage = {key: None}
    while (parent := spans[key].parent) in spans and parent is not None and parent not in lineage:
        key = parent
        lineage[key] = None
    return list(lineage)
