"""From the spans of traces to calls and sums.

A span is written when it ends, before its parents and perhaps in another file. So all are packed as they
are read, and each trace is put together once the whole log is in.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import Literal

from msgspec import Struct, msgpack, structs

from harness.logs.batch import digest
from harness.logs.call import LoggedCall, finality
from harness.logs.collected import Collected, HeldSpans
from harness.logs.names import name_key
from harness.wire.counts import tokens

_BUCKETS = 64
_OVERLAP_SECONDS = 0.05  # clocks within one process

# A `call` that holds others is only a second view of them. An `agent` or a `chain` may sum its calls.
# `unread` counts tokens under names that no reader knows.
SpanKind = Literal["call", "agent", "chain", "unread", "other"]


class Span(Struct, array_like=True, omit_defaults=True, gc=False):
    trace: str
    id: str
    parent: str | None
    kind: SpanKind
    call: LoggedCall  # with its own session and agent, if it names them
    source: str = ""  # the instrumentation and provider, where its input count may leave cached tokens out


_pack, _unpack = msgpack.Encoder().encode, msgpack.Decoder(list[Span]).decode


def hold(held: HeldSpans, spans: Sequence[Span]) -> None:
    buckets: dict[int, list[Span]] = defaultdict(list)
    numbers = {trace: digest(trace) % _BUCKETS for trace in {span.trace for span in spans}}
    for span in spans:
        buckets[numbers[span.trace]].append(span)
    for number, some in buckets.items():
        held.buckets.setdefault(number, []).append(bytes(memoryview(_pack(some))))
    held.count += len(spans)


def assemble(exclusive: Set[str], packed: Sequence[bytes]) -> Collected:
    """`exclusive` holds the sources whose input counts leave cached tokens out."""
    collected, calls = Collected(), list[LoggedCall]()
    traces: dict[tuple[str, bool], dict[str, Span]] = defaultdict(dict)
    for chunk in packed:
        for span in _unpack(chunk):
            spans = traces[span.trace, span.call.format == "langfuse"]
            if (earlier := spans.setdefault(span.id, span)) is not span:  # delivered again
                collected.rows.merged += span.call.usage is not None
                spans[span.id] = max(earlier, span, key=lambda one: finality(one.call))
    for (trace, _), spans in traces.items():
        if exclusive:
            collected.rows.exclusive_spans += _read_as_exclusive(spans, exclusive)
        own, sums = _Trace(trace, spans).calls_and_sums()
        calls += own
        collected.sums += sums
    collected.keep(calls)
    collected.units = {
        (call.format, "trace" if call.review == call.scopes[0] else "session")
        for call in (*calls, *collected.sums)
    }
    return collected


def _read_as_exclusive(spans: dict[str, Span], sources: Set[str]) -> int:
    changed = [
        (span.call, span.call.usage) for span in spans.values() if span.source in sources and span.call.usage
    ]
    for call, was in changed:
        usage = tokens(
            was.prompt, was.read, was.write, was.write_long, was.output, was.reasoning, inclusive=False
        )
        call.usage = structs.replace(usage, tier=was.tier, region=was.region, web_searches=was.web_searches)
    return len(changed)


class _Trace:
    def __init__(self, trace: str, spans: dict[str, Span]) -> None:
        self._trace, self._spans = trace, spans
        self._runs: dict[str | None, dict[str, int]] = defaultdict(dict)  # by role, each run's number
        self._context: dict[str, tuple[str | None, str | None, Span | None, Span | None]] = {}

    def calls_and_sums(self) -> tuple[list[LoggedCall], list[LoggedCall]]:
        telling = [span for span in self._spans.values() if span.kind == "call" or span.call.usage]
        if any(span.kind != "unread" for span in telling):
            telling = [span for span in telling if span.kind != "unread"]
        telling.sort(key=lambda span: (span.call.at or 0, span.id))
        # Where two instrumentations wrap one call, the inner span is the call and the outer a sum.
        holders = {span.id: self._inherited(span)[3] for span in telling}
        held = {span.id for span in telling if (above := holders[span.id]) and _is_inside(span, above)}
        outer = {
            holder.id
            for span in telling
            if span.id in held and _counts(span) and (holder := holders[span.id])
        }
        calls, sums = [], []
        for span in telling:
            if span.id not in outer and span.kind not in ("agent", "chain"):
                calls.append(span)
            elif _counts(span) and span.id not in held:
                sums.append(span)
        # An outer span stands only for the calls inside it, so their scope is their own.
        for span in sums:
            self._labelled(span).scopes += (f"{self._trace} {span.id}",)
        tops = {span.id for span in sums}
        for span in calls:
            call = self._labelled(span)
            if top := next((one for one in self._holders_of(span, holders, held) if one.id in tops), None):
                call.scopes += (f"{self._trace} {top.id}",)
        return [span.call for span in calls], [_as_sum(span.call) for span in sums]

    def _holders_of(self, span: Span, holders: dict[str, Span | None], held: Set[str]) -> Iterator[Span]:
        for _ in holders:
            if span.id not in held or (holder := holders[span.id]) is None:
                return
            yield (span := holder)

    def _inherited(self, span: Span) -> tuple[str | None, str | None, Span | None, Span | None]:
        """The nearest session, role and agent's span, its own included, and the nearest above with counts."""
        path: dict[str, Span] = {}
        above: Span | None = span
        while above and above.id not in self._context and above.id not in path:
            path[above.id] = above
            above = self._spans.get(above.parent or "")
        session, role, agent, holder = self._context.get(above.id if above else "", (None,) * 4)
        for one in reversed(path.values()):
            holder = above if above and above.id in self._context and _counts(above) else holder
            session, role = one.call.review or session, one.call.role or role
            agent = one if one.kind == "agent" else agent
            self._context[one.id], above = (session, role, agent, holder), one
        return self._context[span.id]

    def _labelled(self, span: Span) -> LoggedCall:
        session, role, agent, _ = self._inherited(span)
        call = span.call
        call.review, call.scopes = session or self._trace, (self._trace,)
        if call.format != "langfuse":  # which names each call's own agent
            call.agent = call.role = role or (agent.call.agent if agent else None)
            if agent:
                runs = self._runs[name_key(call.role or "")]  # one trace may run an agent several times
                if (number := runs.setdefault(agent.id, len(runs) + 1)) > 1:
                    call.agent = f"{call.role} {number}"
        if not call.id:
            call.id, call.id_kind = f"{self._trace} {span.id}", "row"
        return call


def _counts(span: Span) -> bool:
    return span.call.usage is not None and bool(span.call.usage.prompt)


def _is_inside(span: Span, outer: Span) -> bool:
    """Some tracers make each call the child of the one before, by mistake."""
    call, above = span.call, outer.call
    if outer.kind != "call":
        return True
    if call.id and above.id and call.id_kind == above.id_kind == "reply" and call.id == above.id:
        return True
    return not (
        call.at
        and above.at
        and above.seconds
        and call.at > above.at + above.seconds - min(_OVERLAP_SECONDS, above.seconds / 2)
    )


def _as_sum(call: LoggedCall) -> LoggedCall:
    usage = call.usage and structs.replace(call.usage, summed=True)
    return structs.replace(
        call,
        usage=usage,
        requests=None,
        of_one_model=False,
        outcome=None,
        id=call.scopes[-1],
        scopes=call.scopes[-1:],
        stated=None,
    )
