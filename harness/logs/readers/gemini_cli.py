"""Gemini CLI: its session files, and the sums that end `-o json` and `-o stream-json`."""

from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from harness.core.usage import Usage
from harness.logs.call import MAIN, SUB_AGENT, LoggedCall
from harness.logs.collector import Collector
from harness.logs.mentions import HELPER
from harness.logs.readers.base import Format, Reader, decoder
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.counts import tokens


class _Tokens(Struct):
    input: Count = 0
    prompt: Count | None = None  # in sums, where `input` leaves the cached tokens out
    cached: Count = 0
    tool: Count = 0
    output: Count = 0
    candidates: Count = 0
    thoughts: Count = 0

    def usage(self) -> Usage:
        prompt = (self.input if self.prompt is None else self.prompt) + self.tool
        output = self.output + self.candidates + self.thoughts
        return tokens(prompt, self.cached, 0, None, output, self.thoughts, inclusive=True)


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


class _ToolCall(Struct):
    agentId: str | None = None


class _Row(Struct):
    type: str | None = None
    id: str | None = None
    sessionId: str | None = None
    session_id: str | None = None
    kind: str | None = None
    timestamp: Any = None
    model: str | None = None
    tokens: _Tokens | None = None
    toolCalls: list[_ToolCall] | None = None
    messages: list[Raw] = []  # older versions keep a session as one document
    stats: _Stats | None = None


class _Words(Struct, forbid_unknown_fields=True, gc=False):
    """What a stream or a session has of a prompt or an answer, which is most of its rows."""

    type: Literal["message", "user"]
    timestamp: str
    content: str | list[dict[Literal["text"], str]]
    id: str = ""
    role: Literal["user", "assistant"] = "user"
    delta: bool = False


_decode, _words = decoder(_Row), decoder(_Words)


class GeminiCli(Reader):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._session: str | None = None
        self._is_sub_agent = False

    def skim(self, text: bytes) -> bool:
        """Read a row that is surely of Gemini CLI, sparing it the table. False for any other."""
        row = _decode(text)
        if row.type in ("message", "user"):
            _words(text)  # a row with anything more is refused, and goes the slow way
            self.collected.rows.skipped += 1
            return True
        is_own = row.type == "gemini" or (row.type == "init" and row.session_id)
        if is_own or (row.type == "result" and row.stats and not row.session_id):
            self._read(row, text)
            return True
        return False

    def read(self, text: bytes) -> None:
        self._read(_decode(text), text)

    def _read(self, row: _Row, text: bytes) -> None:
        if session := row.sessionId or row.session_id:
            self._session, self._is_sub_agent = session, row.kind == "subagent"
        if row.sessionId:
            self.collected.mentions.with_a_log.add(row.sessionId)
        for message in row.messages:
            self.read(bytes(message))
        if row.type == "gemini":
            self._add_message(row, text)
        elif row.stats:
            self._add_sums(row, row.stats, text)

    def _add_message(self, row: _Row, text: bytes) -> None:
        """It is appended again whenever it changes. One with no model and no tokens is the program's own."""
        at, session = log_time(row.timestamp), self._session
        for agent in filter(None, (call.agentId for call in row.toolCalls or ())):
            self.collector.sub_agent(agent, at, session, f"chats/{session}/{agent}.jsonl")
            self.collected.mentions.parents |= {agent: session} if session else {}
        if row.model or row.tokens:
            usage = row.tokens.usage() if row.tokens else None
            call = LoggedCall(usage, row.model, at, None, session, id_kind="row")
            call.agent, call.role = (session, SUB_AGENT) if self._is_sub_agent else (MAIN, MAIN)
            call.id = row.id and f"{row.id} {row.timestamp}"
            self.add(call, text)
            if not self._is_sub_agent:
                self.collector.unlogged(session, at, session, HELPER)

    def _add_sums(self, row: _Row, stats: _Stats, text: bytes) -> None:
        """They are of one process, so those of a resumed session add up."""
        if stats.models is None:
            raise msgspec.ValidationError("its `stats` name no models")
        for name, model in stats.models.items():
            # The stream's output count omits thoughts, which survive only in its total.
            output = max(model.output_tokens, model.total_tokens - model.input_tokens)
            usage = (model.tokens or _Tokens(model.input_tokens, cached=model.cached, output=output)).usage()
            if usage.prompt:
                requests = model.api.total_requests if model.api else None
                call = LoggedCall(
                    usage, name, review=self._session, near=log_time(row.timestamp), requests=requests
                )
                self.add_sum(
                    call, text, f"{self._session} {usage.prompt} {usage.output}" if self._session else text
                )
