"""Codex: the rollouts in its sessions folder, and the events of `codex exec --json`."""

from typing import Any

import msgspec
from msgspec import Struct, structs

from harness.core.call import Call
from harness.core.usage import Usage
from harness.logs.entry import Entry
from harness.logs.fields import lookup
from harness.logs.merge import Collector
from harness.logs.readers.base import Format, Reader, decoder, scope
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.counts import tier_name

ROLLOUT_KINDS = frozenset(
    {"session_meta", "turn_context", "event_msg", "response_item", "token_usage_record", "compacted"}
)
_REPLAY_SECONDS = 1  # a fork copies its parent's rows in one burst, and no call is that quick


class _Tokens(Struct, frozen=True, gc=False):
    input_tokens: Count
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_output_tokens: Count | None = None

    def read(self, reader: Reader) -> Usage:
        return reader.usage(*structs.astuple(self))


class _Info(Struct, gc=False):
    total_token_usage: _Tokens
    last_token_usage: _Tokens


class _Payload(Struct, gc=False):
    type: str | None = None
    model: Any = None
    info: _Info | None = None
    usage: _Tokens | None = None
    response_id: str | None = None
    compaction_response_id: str | None = None
    action: Any = None
    thread_settings: Any = None


class _Row(Struct, gc=False):
    type: Any = None
    timestamp: Any = None
    payload: _Payload | None = None


_decode = decoder(_Row)


class _Thread(Struct):
    id: str | None = None
    root: str | None = None  # the thread that the user started
    forked_from: str | None = None
    role: str = "main"
    provider: str | None = None
    model: str | None = None
    tier: str | None = None
    replaying: float | None = None  # the time of the last row that was copied from its parent
    total: _Tokens | None = None
    unmatched: tuple[str, _Tokens] | None = None  # the last call, while only one kind of row has told of it
    searches: int = 0


class Rollouts(Reader):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._thread = _Thread()

    def skim(self, text: bytes) -> bool:
        """Read a row that is surely of a rollout, sparing it the table. False for any other."""
        row = _decode(text)
        if row.payload is None or not isinstance(row.type, str) or row.type not in ROLLOUT_KINDS:
            return False
        self._read(row, row.payload, text)
        return True

    def read(self, text: bytes) -> None:
        row = _decode(text)
        self._read(row, row.payload or _Payload(), text)

    def _read(self, row: _Row, payload: _Payload, text: bytes) -> None:
        thread = self._thread
        if payload.info:
            if payload.info.total_token_usage == thread.total:  # sent again, with news of the rate limits
                self.counts["merged"] += 1
            elif payload.info.last_token_usage.input_tokens:
                lineage = thread.forked_from or thread.id
                self._call(
                    row, payload.info.last_token_usage, (lineage, payload.info.total_token_usage), text
                )
            thread.total = payload.info.total_token_usage
        elif row.type == "token_usage_record" and payload.usage:
            self._call(row, payload.usage, payload.response_id, text)
        elif row.type == "turn_context" and isinstance(payload.model, str):
            thread.model = payload.model
        elif row.type == "session_meta":
            self._begin(msgspec.json.decode(text).get("payload") or {}, log_time(row.timestamp))
        elif payload.type == "web_search_call" and isinstance(payload.action, dict):
            thread.searches += payload.action.get("type") == "search"
        elif isinstance(payload.thread_settings, dict) and "service_tier" in payload.thread_settings:
            thread.tier = tier_name(str(payload.thread_settings["service_tier"] or ""))
        elif row.type == "compacted" and not payload.compaction_response_id and thread.replaying is None:
            self.collector.collected.compactions.add(log_time(row.timestamp))

    def _begin(self, meta: dict[str, Any], at: float | None) -> None:
        def said(*paths: str) -> str | None:
            return next((value for path in paths if isinstance(value := lookup(meta, path), str)), None)

        self._follow_replay(at)
        if self._thread.replaying is not None:
            return  # the header of the parent, or of its own parent
        parent = said("parent_thread_id", "source.subagent.thread_spawn.parent_thread_id")
        self._thread = _Thread(
            id=said("id"),
            root=parent or said("id"),
            forked_from=said("forked_from_id"),
            role=said("agent_role", "source.subagent") or ("sub-agent" if parent else "main"),
            provider=said("model_provider"),
            replaying=at if said("forked_from_id") else None,
        )

    def _follow_replay(self, at: float | None) -> None:
        """A row that comes on the heels of the last copied one is a copy too. Any other ends the copying."""
        thread = self._thread
        if thread.replaying is not None and at is not None and at < thread.replaying + _REPLAY_SECONDS:
            thread.replaying = max(at, thread.replaying)
        else:
            thread.replaying = None

    def _call(self, row: _Row, tokens: _Tokens, reply: Any, text: bytes) -> None:
        thread, at = self._thread, log_time(row.timestamp)
        searches, thread.searches = thread.searches, 0
        # Newer versions write each call twice, as a record and as an event. A compaction is only a record.
        told = (
            thread.unmatched is not None and thread.unmatched[0] != row.type and thread.unmatched[1] == tokens
        )
        thread.unmatched = None if told else (row.type, tokens)
        self._follow_replay(at)
        if thread.replaying is not None or told:
            self.counts["merged"] += 1
            return
        usage = tokens.read(self)
        if searches or thread.tier:
            usage = structs.replace(usage, tier=thread.tier, web_searches=searches)
        agent = thread.role if thread.id == thread.root else f"{thread.role} {thread.id}"
        call = Call(thread.model, usage, None, at, thread.root, agent, thread.role)
        entry = Entry(call, scope=scope(thread.id), provider=thread.provider)
        self.add(entry, text, reply if thread.id else None, unique=True)


class _Event(Struct):
    type: str
    thread_id: str | None = None
    usage: _Tokens | None = None


_event = decoder(_Event)


class Exec(Reader):
    """A turn's usage is the running total of its thread, resumes included."""

    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._thread: str | None = None
        self._unended: dict[str | None, tuple[int, bytes, bool]] = {}  # line, row, and whether it failed

    def read(self, text: bytes) -> None:
        event = _event(text)
        if event.type == "thread.started":
            self._thread = event.thread_id
        elif event.type in ("turn.started", "turn.failed"):
            self._unended[self._thread] = self.collector.line, text, event.type == "turn.failed"
        elif event.type == "turn.completed" and event.usage:
            self._unended.pop(self._thread, None)  # this total includes any turn that failed before it
            call = Call(None, event.usage.read(self), "pass", review=self._thread)
            self.add_sum(Entry(call, scope=scope(self._thread), requests=None), text, self._thread or text)

    def close(self) -> None:
        for thread, (line, text, failed) in self._unended.items():
            why = (
                f"its turn {'failed' if failed else 'never ended'}, and Codex gives no usage for such a turn"
            )
            call = Call(None, Usage(unpriced=why), "fail" if failed else None, review=thread)
            self.add(Entry(call, line=line, requests=None), text, thread and (thread, line), unique=True)
