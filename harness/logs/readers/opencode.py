"""OpenCode: the events of `run --format json`, and `export`. Its counts do not overlap,
unless a row's own total shows that its output holds the reasoning.
"""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from harness.core.usage import Usage
from harness.logs.call import MAIN, LoggedCall
from harness.logs.collector import Collector
from harness.logs.fields import lookup
from harness.logs.mentions import TITLE
from harness.logs.readers.base import Format, Reader, UnknownKind, decoder, outcome, stated_cost
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.counts import tokens, with_total


class _Cache(Struct):
    read: Count | None = None
    write: Count | None = None


class _Tokens(Struct):
    input: Count
    output: Count
    reasoning: Count = 0
    total: Count | None = None
    cache: _Cache = msgspec.field(default_factory=_Cache)

    def usage(self) -> Usage:
        read, write = self.cache.read, self.cache.write
        holds_reasoning = self.total == self.input + (read or 0) + (write or 0) + self.output
        output = self.output if holds_reasoning else self.output + self.reasoning
        usage = tokens(self.input, read, write, None, output, self.reasoning, inclusive=False)
        return with_total(usage, self.total)


class _State(Struct):
    metadata: Raw = Raw()


class _Part(Struct):
    type: str | None = None
    id: str | None = None
    sessionID: str | None = None
    reason: str | None = None
    tokens: _Tokens | None = None
    cost: Any = None
    tool: str | None = None
    state: _State | None = None


class _Time(Struct):
    created: Any = None
    completed: Any = None


class _Info(Struct):
    """Of a session, or of a message."""

    id: str | None = None
    parentID: str | None = None
    sessionID: str | None = None
    role: str | None = None
    modelID: str | None = None
    providerID: str | None = None
    agent: str | None = None
    time: _Time = msgspec.field(default_factory=_Time)
    finish: str | None = None
    tokens: _Tokens | None = None
    cost: Any = None


class _Row(Struct):
    timestamp: Any = None
    part: _Part | None = None
    info: _Info = msgspec.field(default_factory=_Info)
    parts: list[_Part] = []
    messages: list[Raw] = []


_decode = decoder(_Row)


class OpenCode(Reader):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._unfinished: dict[str | None, tuple[int, _Row, bytes]] = {}  # by session: where its step began

    def close(self) -> None:
        for session, (line, row, text) in self._unfinished.items():
            usage = Usage(unpriced="its step never finished, and OpenCode gives no usage for such a step")
            call = LoggedCall(usage, None, log_time(row.timestamp), None, session, MAIN, MAIN)
            call.line, call.id, call.id_kind = line, row.part.id if row.part else None, "row"
            self.add(call, text)

    def read(self, text: bytes) -> None:
        row = _decode(text)
        if row.part:
            if row.part.type == "step-start":
                self._unfinished[row.part.sessionID] = self.collector.line, row, text
            elif row.part.type == "step-finish":
                self._unfinished.pop(row.part.sessionID, None)
            self._add_part(row.part, _Info(time=_Time(row.timestamp)), _Info(), text)
            return
        if not row.info.id:  # other agents save a trajectory under the same two keys
            raise UnknownKind
        session = row.info
        self._add_message(row, _Info(), text)  # its server lists messages without their session
        if row.messages and session.id:
            self.collected.mentions.with_a_log.add(session.id)
            self.collected.mentions.parents |= {session.id: session.parentID} if session.parentID else {}
        for raw in row.messages:
            self._add_message(_decode(raw), session, bytes(raw))

    def _add_message(self, message: _Row, session: _Info, text: bytes) -> None:
        info = message.info
        if info.role == "assistant":
            parts = message.parts
            # A message keeps only its last step's counts. One that only starts a task has none.
            if not any(part.type == "step-finish" or part.tool == "task" for part in parts):
                parts = [_Part("step-finish", info.id, info.sessionID, info.finish, info.tokens, info.cost)]
            for part in parts:
                self._add_part(part, info, session, text)

    def _add_part(self, part: _Part, message: _Info, session: _Info, text: bytes) -> None:
        at, own = log_time(message.time.created), part.sessionID or message.sessionID
        if part.type == "step-finish":
            self._add_step(part, message, session, text)
        elif part.tool == "task" and part.state and part.state.metadata:
            child = lookup({"said": msgspec.json.decode(part.state.metadata)}, "said.sessionId")
            if isinstance(child, str):
                self.collector.sub_agent(child, at, own, f"the output of `opencode export {child}`")

    def _add_step(self, step: _Part, message: _Info, session: _Info, text: bytes) -> None:
        ended = outcome(step.reason.replace("-", "_")) if step.reason and step.reason != "unknown" else None
        at, own = log_time(message.time.created), step.sessionID or message.sessionID
        role, end = message.agent or MAIN, log_time(message.time.completed)
        usage = step.tokens.usage() if step.tokens else None
        call = LoggedCall(usage, message.modelID, at, ended, own, role, role)
        call.provider, call.stated, call.seconds = (
            message.providerID,
            stated_cost(step.cost),
            at and end and end - at,
        )
        if session.parentID:
            call.review, call.agent = session.parentID, own
        # A fork gives the messages that it copies new ids, and keeps their times.
        call.copied = bool(at and at < (log_time(session.time.created) or 0))
        call.id, call.id_kind = None if call.copied else step.id, "row"
        self.add(call, text)
        if not (session.parentID or call.copied):
            self.collector.unlogged(own, at, None, TITLE)
