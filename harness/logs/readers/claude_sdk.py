"""The Agent SDK's messages: `claude -p` with JSON output, and the GitHub action's execution file.

Its replies have true input counts but placeholder outputs, and leave out helper calls. Each result has the
session's running totals for each model, which make up the rest.
"""

from typing import Any

import msgspec
from msgspec import Raw, Struct, structs

from harness.core.call import Call
from harness.core.usage import Usage
from harness.logs.entry import Entry
from harness.logs.merge import Collector
from harness.logs.readers.base import Format, decoder, scope
from harness.logs.readers.claude_code import Claude, Message
from harness.logs.sums import same_model
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.replies import read_usage


class _Totals(Struct, rename="camel"):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    long: Count | None = msgspec.field(default=None, name="cacheCreationEphemeral1hInputTokens")
    web_search_requests: Count = 0

    @property
    def prompt(self) -> int:
        return self.input_tokens + self.cache_read_input_tokens + self.cache_creation_input_tokens


class _ToolResult(Struct):
    resolvedModel: Any = None
    usage: Raw = Raw()


class _Row(Struct):
    type: str
    session_id: str
    uuid: str | None = None
    parent_tool_use_id: str | None = None
    timestamp: Any = None
    model: str | None = None
    message: Message | str | None = None
    tool_use_result: _ToolResult | str | list[Raw] | None = None
    usage: Raw = Raw()
    modelUsage: dict[str, _Totals] | None = None


_decode = decoder(_Row)


class _Session(Struct):
    waiting: list[tuple[Entry, Message, bytes]] = []  # replies that no result has followed yet
    sub_agents: list[tuple[Any, Usage | None]] = []  # their models and last calls, likewise
    results: set[str | bytes] = set()
    model: str | None = None  # of the main loop
    near: float | None = None
    restarts: int = 0
    prompt: int = 0  # the running total
    # Older totals give no lifetimes, so they are gathered from the rows since the totals began.
    seen: dict[tuple[Any, ...], Usage] = {}  # each call, by its model and input counts
    turns: list[Usage] = []  # the main loop's sums

    def see(self, model: Any, usage: Usage | None) -> None:
        if usage and usage.write_long is not None and isinstance(model, str):
            self.seen[model, usage.fresh, usage.read, usage.written] = usage

    def lifetimes(self, name: str, main: bool) -> tuple[int, int]:
        """Of a model's writes, how many have a lifetime in some row, and how many of those are long."""
        calls = [usage for (model, *_), usage in self.seen.items() if same_model(model, name)]
        turns = [turn for turn in self.turns if main and turn.write_long is not None]
        return max(
            (sum(u.written or 0 for u in rows), sum(u.write_long or 0 for u in rows))
            for rows in (calls, turns)
        )


class AgentSdk(Claude):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._sessions: dict[str, _Session] = {}

    def read(self, text: bytes) -> None:
        row = _decode(text)
        session = self._sessions.setdefault(row.session_id, _Session())
        session.near = log_time(row.timestamp) or session.near
        session.model = session.model or row.model
        if row.type == "assistant" and isinstance(row.message, Message):
            if entry := self.entry(row.message, row.timestamp, row.session_id, row.parent_tool_use_id):
                entry.line = self.collector.line
                session.waiting.append((entry, row.message, text))
        elif isinstance(result := row.tool_use_result, _ToolResult):  # a sub-agent's last call
            session.sub_agents.append((result.resolvedModel, read_usage(result.usage)))
        elif row.type == "result":
            self._result(session, row, text)

    def _result(self, session: _Session, row: _Row, text: bytes) -> None:
        turn = read_usage(row.usage) or Usage()
        totals = row.modelUsage or {}
        prompt = sum(total.prompt for total in totals.values())
        if not prompt:
            return self._add_turn(session, row, turn, text)
        if (row.uuid or text) in session.results:
            self.counts["merged"] += 1
        else:
            session.results.add(row.uuid or text)
            # Totals that have not grown by this turn's own calls began again: a `/clear`, or a new process.
            if session.prompt and prompt < session.prompt + (turn.prompt or 0):
                session.restarts, session.seen, session.turns = session.restarts + 1, {}, []
            session.prompt = prompt
            session.turns.append(turn)
            for model, usage in session.sub_agents + [
                (e.call.model, e.call.usage) for e, _, _ in session.waiting
            ]:
                session.see(model, usage)
            self._add_totals(session, row, totals, text)
        return self._release(session, summed=True)

    def _add_totals(self, session: _Session, row: _Row, totals: dict[str, _Totals], text: bytes) -> None:
        main = max(totals, key=lambda name: (name == session.model, totals[name].cache_creation_input_tokens))
        for name, total in totals.items():
            written = total.cache_creation_input_tokens
            told, long = (
                session.lifetimes(name, name == main) if total.long is None else (written, total.long)
            )
            self.counts["totals with no lifetime"] += told < written
            long = min(long, written)
            read, output = total.cache_read_input_tokens, total.output_tokens
            usage = self.usage(total.input_tokens, read, written - long, output, write_long=long)
            if total.prompt or output:
                usage = structs.replace(usage, web_searches=total.web_search_requests)
                call = Call(name, usage, review=row.session_id)
                entry = Entry(call, scope=scope(row.session_id), near=session.near, requests=None)
                self.add_sum(entry, text, (row.session_id, session.restarts))

    def _add_turn(self, session: _Session, row: _Row, turn: Usage, text: bytes) -> None:
        """A result with no totals: after a crash, or from a version that gave only the main loop's usage."""
        if turn.prompt and not session.waiting:
            why = "its result has no `modelUsage`, so any sub-agents and helper calls are missing"
            for usage in (structs.replace(turn, summed=True), Usage(unpriced=why)):
                call = Call(session.model, usage, review=row.session_id)
                self.add(Entry(call, near=session.near, requests=None), text, row.uuid and (row.uuid, usage))

    def _release(self, session: _Session, *, summed: bool) -> None:
        for entry, message, text in session.waiting:
            entry.near, entry.scope = session.near, entry.scope if summed else 0
            self.add_message(entry, message, text)
        session.waiting, session.sub_agents = [], []

    def close(self) -> None:
        for session in self._sessions.values():
            self._release(session, summed=False)
