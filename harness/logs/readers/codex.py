"""Codex: the rollouts in its sessions folder, and the events of `codex exec --json`."""

from typing import Any

import msgspec
from msgspec import Struct, structs

from harness.core.usage import Usage
from harness.logs.call import MAIN, SUB_AGENT, LoggedCall
from harness.logs.collector import Collector
from harness.logs.fields import lookup
from harness.logs.mentions import BROKEN, COMPACTION
from harness.logs.readers.base import Format, Reader, UnknownKind, decoder
from harness.logs.readers.formats import EXEC_KINDS, ROLLOUT_KINDS
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.counts import tier_name, tokens

_REPLAY_SECONDS = 1  # an older fork copies its parent's rows in one burst, and no call is that quick
# Events that quote a tool's result or a message, or are read.
_RESULTS = ("_end", "agent_message", "user_message", "item_completed", "task_complete", "token_count")


class _Tokens(Struct, frozen=True, gc=False):
    input_tokens: Count
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_output_tokens: Count | None = None

    def usage(self) -> Usage:
        read, write = self.cached_input_tokens, self.cache_write_input_tokens
        return tokens(
            self.input_tokens,
            read,
            write,
            None,
            self.output_tokens,
            self.reasoning_output_tokens,
            inclusive=True,
        )


class _Info(Struct, gc=False):
    total_token_usage: _Tokens
    last_token_usage: _Tokens


class _Item(Struct, gc=False):
    type: Any = None
    agent_thread_id: str | None = None
    receiver_thread_ids: list[str] | None = None

    def threads(self) -> list[str]:
        return [*filter(None, [self.agent_thread_id]), *(self.receiver_thread_ids or ())]


class _Payload(Struct, gc=False):
    type: str | None = None
    model: Any = None
    info: _Info | None = None
    usage: _Tokens | None = None
    response_id: str | None = None
    compaction_response_id: str | None = None
    action: Any = None
    thread_settings: Any = None
    item: _Item | None = None
    new_thread_id: str | None = None


class _Row(Struct, gc=False):
    type: Any = None
    timestamp: Any = None
    ordinal: int | None = None
    payload: _Payload | None = None


_decode = decoder(_Row)


class _Thread(Struct):
    id: str | None = None
    root: str | None = None  # the thread that started it, or itself
    forked_from: str | None = None
    role: str = MAIN
    provider: str | None = None
    model: str | None = None
    tier: str | None = None
    own_from: int = 0  # the ordinal of its first row that is not a copy of its parent's
    replaying: float | None = None  # with no ordinals, the time of the last row that was copied
    total: _Tokens | None = None
    unmatched: tuple[str, _Tokens] | None = None  # the last call, while only one kind of row has told of it
    searches: int = 0
    # Whether the model has written since the last usage record. None in versions that write no such record.
    answering: bool | None = None

    def follow(self, at: float | None) -> None:
        """A row that comes on the heels of the last copied one is a copy too. Any other ends the copying."""
        if self.replaying is not None:
            self.replaying = max(at, self.replaying) if at and at < self.replaying + _REPLAY_SECONDS else None

    def has_copied(self, row: _Row) -> bool:
        return self.replaying is not None or (row.ordinal is not None and 0 < row.ordinal < self.own_from)


def _mention(reader: Reader, threads: list[str], at: float | None, parent: str | None) -> None:
    for thread in threads:
        file = f"its rollout, sessions/YYYY/MM/DD/rollout-*-{thread}.jsonl"
        reader.collector.sub_agent(thread, at, parent, file)


class Rollouts(Reader):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._thread = _Thread()

    def skim(self, text: bytes) -> bool:
        """Read a row that is surely of a rollout, sparing it the table. False for any other."""
        row = _decode(text)
        payload = row.payload
        if payload is None:
            return False
        if row.type == "response_item" and payload.action is None:
            return True
        if not _is_known(row, payload, text):
            return False
        self._read(row, payload, text)
        return True

    def read(self, text: bytes) -> None:
        row = _decode(text)
        if not _is_known(row, payload := row.payload or _Payload(), text):
            raise UnknownKind
        self._read(row, payload, text)

    def _read(self, row: _Row, payload: _Payload, text: bytes) -> None:
        thread = self._thread
        if payload.info:
            self._read_totals(row, payload.info, text)
        elif row.type == "token_usage_record" and payload.usage:
            model, thread.answering = payload.model if isinstance(payload.model, str) else None, False
            self._call(
                row,
                payload.usage,
                LoggedCall(model=model, id=payload.response_id, id_kind="sure reply"),
                text,
            )
        elif row.type == "turn_context" and isinstance(payload.model, str):
            thread.model = payload.model
        elif row.type == "session_meta":
            self._begin(row, msgspec.json.decode(text).get("payload") or {})
        elif payload.type == "web_search_call" and isinstance(payload.action, dict):
            thread.searches += payload.action.get("type") == "search"
        elif isinstance(payload.thread_settings, dict) and "service_tier" in payload.thread_settings:
            thread.tier = tier_name(str(payload.thread_settings["service_tier"] or ""))
        elif row.type == "compacted" and not payload.compaction_response_id and not thread.has_copied(row):
            at = log_time(row.timestamp)
            self.collector.unlogged(at, at, None, COMPACTION)
        elif payload.item and payload.item.type in ("Reasoning", "AgentMessage"):
            thread.answering = None if thread.answering is None else True
        elif payload.new_thread_id or payload.item:
            started = payload.item.threads() if payload.item else [payload.new_thread_id or ""]
            _mention(self, started, log_time(row.timestamp) if started else None, thread.id)

    def _read_totals(self, row: _Row, info: _Info, text: bytes) -> None:
        thread, total = self._thread, info.total_token_usage
        if total == thread.total:  # sent again, with news of the rate limits
            self.collected.rows.merged += 1
            if thread.answering and not thread.has_copied(row):
                at, thread.answering = log_time(row.timestamp), False
                self.collector.unlogged((thread.id, at), at, None, BROKEN)
        elif info.last_token_usage.input_tokens:
            own = (
                thread.id and f"{thread.forked_from or thread.id} {total.input_tokens} {total.output_tokens}"
            )
            self._call(row, info.last_token_usage, LoggedCall(id=own, id_kind="row"), text)
        thread.total = total

    def _begin(self, row: _Row, meta: dict[str, Any]) -> None:
        def said(*paths: str) -> str | None:
            return next((value for path in paths if isinstance(value := lookup(meta, path), str)), None)

        self._thread.follow(at := log_time(row.timestamp))
        if self._thread.has_copied(row):
            return  # the header of the parent, or of its own parent
        own, spawn = said("id"), "source.subagent.thread_spawn"
        parent = said("parent_thread_id", f"{spawn}.parent_thread_id")
        first_own = meta.get("subagent_history_start_ordinal")
        self._thread = _Thread(
            id=own,
            root=(parent and said("session_id") != own and said("session_id")) or parent or own,
            forked_from=said("forked_from_id"),
            role=said("agent_role", f"{spawn}.agent_role", "source.subagent")
            or (SUB_AGENT if parent else MAIN),
            provider=said("model_provider"),
            own_from=first_own if isinstance(first_own, int) else 0,
            replaying=at if said("forked_from_id") and said("history_mode") != "paginated" else None,
        )
        if own:
            self.collected.mentions.with_a_log.add(own)
        if own and parent:
            self.collected.mentions.parents[own] = parent

    def _call(self, row: _Row, counts: _Tokens, call: LoggedCall, text: bytes) -> None:
        thread = self._thread
        searches, thread.searches = thread.searches, 0
        # Newer versions write each call twice, as a record and as an event. A compaction is only a record.
        told = (
            thread.unmatched is not None and thread.unmatched[0] != row.type and thread.unmatched[1] == counts
        )
        thread.unmatched = None if told else (row.type, counts)
        if thread.replaying is not None:
            thread.follow(log_time(row.timestamp))
        # It is equal in a copy of the file.
        fingerprint = hash((call.id, thread.id, thread.model, thread.tier, counts))
        if told or thread.has_copied(row) or (call.id and fingerprint in self.collector.seen):
            self.collected.rows.merged += 1
            return
        self.collector.seen.add(fingerprint)
        call.usage = counts.usage()
        if searches or thread.tier:
            call.usage = structs.replace(call.usage, tier=thread.tier, web_searches=searches)
        call.model, call.provider, call.at = (
            call.model or thread.model,
            thread.provider,
            log_time(row.timestamp),
        )
        call.review, call.role = thread.root, thread.role
        call.agent = thread.role if thread.id == thread.root else f"{thread.role} {thread.id}"
        self.add(call, text)


def _is_known(row: _Row, payload: _Payload, text: bytes) -> bool:
    """A new kind of event is taken as known, unless it counts tokens."""
    if row.type == "event_msg":
        return (payload.type or "").endswith(_RESULTS) or b'"input_tokens"' not in text
    return isinstance(row.type, str) and row.type in ROLLOUT_KINDS


class _Event(Struct):
    type: str
    thread_id: str | None = None
    usage: _Tokens | None = None
    item: _Item | None = None


_event = decoder(_Event)


class Exec(Reader):
    """A turn's usage is the running total of its thread, resumes included and sub-agents left out."""

    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._thread: str | None = None
        self._unended: dict[str | None, tuple[int, bytes, bool]] = {}  # line, row, and whether it failed

    def skim(self, text: bytes) -> bool:
        """Read a row that is surely such an event, sparing it the table. False for any other."""
        event = _event(text)
        return event.type.startswith(EXEC_KINDS) and self._read(event, text)

    def read(self, text: bytes) -> None:
        if not self._read(_event(text), text):
            raise UnknownKind

    def _read(self, event: _Event, text: bytes) -> bool:
        """False for a new kind of event that counts tokens."""
        if event.type == "thread.started":
            self._thread = event.thread_id
        elif event.type in ("turn.started", "turn.failed"):
            self._unended[self._thread] = self.collector.line, text, event.type == "turn.failed"
        elif event.type == "turn.completed" and event.usage:
            self._unended.pop(self._thread, None)  # this total includes any turn that failed before it
            usage = event.usage.usage()
            if usage.prompt is None:
                usage = Usage(
                    unpriced="its usage is zero, as after `codex exec review`. Add Codex's sessions folder"
                )
            self.add_sum(
                LoggedCall(usage, outcome="pass", review=self._thread, requests=None),
                text,
                self._thread or text,
            )
        elif event.usage:
            return False
        elif event.item and (event.item.agent_thread_id or event.item.receiver_thread_ids):
            _mention(self, event.item.threads(), None, self._thread)
        return True

    def close(self) -> None:
        for thread, (line, text, failed) in self._unended.items():
            why = (
                f"its turn {'failed' if failed else 'never ended'}, and Codex gives no usage for such a turn"
            )
            call = LoggedCall(
                Usage(unpriced=why), outcome="fail" if failed else None, review=thread, requests=None
            )
            call.line, call.id, call.id_kind = line, thread and f"{thread} {line}", "row"
            self.add(call, text)
