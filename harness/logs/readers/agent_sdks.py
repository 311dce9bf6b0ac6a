"""What the Vercel AI SDK and the OpenAI Agents SDK give of a run: a sum, with its calls listed inside it."""

from collections import Counter
from typing import Any

from msgspec import Raw, Struct, structs

from harness.core.usage import Usage
from harness.logs.batch import digest
from harness.logs.call import LoggedCall
from harness.logs.collector import Collector
from harness.logs.readers.base import Format, decoder, outcome
from harness.logs.readers.replies import BotRows, Labelled
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire import responses
from harness.wire.counts import tokens, with_total
from harness.wire.replies import read_usage


class _Response(Struct, rename="camel"):
    id: str | None = None
    model_id: str | None = None
    timestamp: Any = None


class _Step(Struct, rename="camel"):
    """A whole result is laid out as its last step is."""

    usage: Raw = Raw()
    finish_reason: str | None = None
    response: _Response | None = None
    total_usage: Raw = Raw()
    steps: "list[_Step]" = []


class _Run(Struct):
    requests: Count = 0
    input_tokens: Count = 0
    output_tokens: Count = 0
    total_tokens: Count | None = None
    input_tokens_details: list[dict[str, Any]] | dict[str, Any] = []
    request_usage_entries: list[Raw] = []


_step, _run, _labels = decoder(_Step), decoder(_Run), decoder(Labelled)


class _Runs(BotRows):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._seen = Counter[int]()  # equal rows of one file are as many runs

    def labelled(self, text: bytes) -> LoggedCall:
        """What the bot's own row says of all its calls. They share a scope with its sum."""
        own = _labels(text)
        at = log_time(own.timestamp or own.time)
        self._seen[row := digest(text)] += 1
        scope = f"{row:x}-{self._seen[row]}"
        call = LoggedCall(model=own.model if isinstance(own.model, str) else None, at=at, scopes=(scope,))
        self.read_labels(call, own)
        return call


class Vercel(_Runs):
    def read(self, text: bytes) -> None:
        result, labelled = _step(text), self.labelled(text)
        for step in result.steps or ([result] if result.usage else []):
            said = step.response or _Response()
            call = structs.replace(labelled, usage=read_usage(step.usage), id=said.id)
            call.model, call.at = said.model_id or call.model, log_time(said.timestamp) or call.at
            call.outcome = (
                outcome(step.finish_reason.replace("-", "_"))
                if step.finish_reason not in (None, "unknown", "other")
                else None
            )
            if labelled.model != call.model:
                call.requested = labelled.model
            self.add_with_iterations(call, text, step.usage)
        if result.total_usage and not result.steps:
            model = (result.response and result.response.model_id) or labelled.model
            self.add_sum(
                structs.replace(labelled, usage=read_usage(result.total_usage), model=model, requests=None),
                text,
                labelled.scopes[0],
            )


class OpenAiAgents(_Runs):
    def read(self, text: bytes) -> None:
        run, labelled = _run(text), self.labelled(text)
        usages = [responses.read_usage(entry) for entry in run.request_usage_entries]
        for number, usage in enumerate(usages):
            self.add(
                structs.replace(labelled, usage=usage, id=f"{labelled.scopes[0]} {number}", id_kind="row"),
                text,
            )
        if run.input_tokens > sum(usage.prompt or 0 for usage in usages):
            self.add_sum(
                structs.replace(labelled, usage=_whole(run), requests=run.requests or None),
                text,
                labelled.scopes[0],
            )


def _whole(run: _Run) -> Usage:
    details = (
        run.input_tokens_details if isinstance(run.input_tokens_details, list) else [run.input_tokens_details]
    )
    read, write = (
        sum(counts) if (counts := [part[name] for part in details if type(part.get(name)) is int]) else None
        for name in ("cached_tokens", "cache_write_tokens")
    )
    usage = tokens(run.input_tokens, read, write, None, run.output_tokens, inclusive=True)
    return with_total(usage, run.total_tokens)
