"""Gemini CLI: its session files, and the sums that end `-o json` and `-o stream-json`."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from harness.core.call import Call
from harness.core.usage import Usage
from harness.logs.entry import Entry
from harness.logs.merge import Collector
from harness.logs.readers.base import Format, Reader, decoder, scope
from harness.prices.facts import Count
from harness.support.times import log_time


class _Tokens(Struct):
    input: Count = 0
    prompt: Count | None = None  # in sums, where `input` leaves the cached tokens out
    cached: Count = 0
    tool: Count = 0
    output: Count = 0
    candidates: Count = 0
    thoughts: Count = 0


class _Requests(Struct, rename="camel"):
    total_requests: Count | None = None


class _Model(Struct):
    api: _Requests | None = None
    tokens: _Tokens | None = None
    # The stream's own form.
    input_tokens: Count = 0
    cached: Count = 0
    output_tokens: Count = 0
    total_tokens: Count = 0


class _Stats(Struct):
    models: dict[str, _Model] | None = None


class _Row(Struct):
    type: str | None = None
    id: str | None = None
    sessionId: str | None = None
    session_id: str | None = None
    kind: str | None = None
    timestamp: Any = None
    model: str | None = None
    tokens: _Tokens | None = None
    messages: list[Raw] = []  # older versions keep a session as one document
    stats: _Stats | None = None


_decode = decoder(_Row)


class GeminiCli(Reader):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._session: str | None = None
        self._agent = "main"

    def read(self, text: bytes) -> None:
        row = _decode(text)
        if session := row.sessionId or row.session_id:
            self._session, self._agent = session, row.kind or "main"
        for message in row.messages:
            self.read(bytes(message))
        if row.type == "gemini":  # appended again whenever it changes
            usage = self._usage(row.tokens) if row.tokens else None
            call = Call(row.model, usage, None, log_time(row.timestamp), self._session, self._agent)
            self.add(Entry(call, scope=scope(self._session)), text, row.id and (row.id, call.at), unique=True)
        elif row.stats:
            self._add_sums(row, row.stats, text)

    def _usage(self, tokens: _Tokens) -> Usage:
        prompt = (tokens.input if tokens.prompt is None else tokens.prompt) + tokens.tool
        output = tokens.output + tokens.candidates + tokens.thoughts
        return self.usage(prompt, tokens.cached, 0, output, tokens.thoughts)

    def _add_sums(self, row: _Row, stats: _Stats, text: bytes) -> None:
        if stats.models is None:
            raise msgspec.ValidationError("its `stats` name no models")
        for name, model in stats.models.items():
            # The stream's output count omits thoughts, which survive only in its total.
            output = max(model.output_tokens, model.total_tokens - model.input_tokens)
            usage = self._usage(
                model.tokens or _Tokens(model.input_tokens, cached=model.cached, output=output)
            )
            if usage.prompt:
                call = Call(name, usage, review=self._session)
                requests = model.api.total_requests if model.api else None
                entry = Entry(
                    call, scope=scope(self._session), near=log_time(row.timestamp), requests=requests
                )
                self.add_sum(entry, text, self._session or text)
