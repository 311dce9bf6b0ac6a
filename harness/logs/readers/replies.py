"""Replies of any API as a bot saves them: bare, or under `response` or `message` in a row of its own."""

from typing import Any

from msgspec import Raw

from harness.core.call import Call
from harness.core.usage import NOTHING
from harness.logs.entry import Entry
from harness.logs.fields import label
from harness.logs.merge import SourceRow
from harness.logs.readers.base import Reader, decoder, outcome
from harness.support.times import log_time
from harness.wire.messages import Diagnostics, side_calls
from harness.wire.replies import Envelope

BEDROCK_ID = "msg_bdrk_"
_REPLY_IDS = ("msg_", "chatcmpl-", "resp_", "gen-")


class Row(Envelope, gc=False):
    type: Any = None
    object: Any = None
    provider: Any = None
    diagnostics: Diagnostics | None = None
    created: Any = None
    created_at: Any = None
    timestamp: Any = None
    time: Any = None
    review: Any = None
    session_id: Any = None
    sessionId: Any = None
    thread_id: Any = None
    trace_id: Any = None
    agent: Any = None
    role: Any = None
    response: "Row | str | int | list[Raw] | None" = None
    message: "Row | str | int | list[Raw] | None" = None

    def reply(self) -> "Row":
        if type(self.response) is Row:
            return self.response
        # Some servers put only the text under `message`.
        if type(self.message) is Row and (self.message.usage or not self.usage):
            return self.message
        return self

    def is_unbilled_error(self) -> bool:
        """Anthropic documents its own errors as unbilled. A bot's note of a timeout is no such error."""
        kind = self.error.get("type") if isinstance(self.error, dict) else None
        return self.type == "error" and isinstance(kind, str) and kind.endswith("_error")

    def is_from_provider(self) -> bool:
        """Otherwise it is the bot's own row, whose `id` may be a pull request's."""
        return bool(self.type == "message" or self.choices is not None or self.object)


decode_row = decoder(Row)


class Replies(Reader):
    def skim(self, text: bytes) -> bool:
        """Read a provider's own reply, sparing it the table. False for any other row."""
        row = decode_row(text)
        if not (row.type == "message" or row.choices) or row.message or row.response:
            return False
        entry = self.entry(row)
        if counted := entry.call.usage is not None and entry.call.usage.prompt is not None:
            self.add_reply(entry, row, text)
        return counted

    def read(self, text: bytes) -> None:
        outer = decode_row(text)
        entry = self.entry(outer)
        opening = outer.choices == [] and entry.call.usage is None and not outer.id and not outer.error
        if not opening:  # Azure and Copilot start a stream with a chunk of filter results
            self.add_reply(entry, outer, text)

    def entry(self, outer: Row) -> Entry:
        row = outer.reply()
        usage, stop = row.read_usage() or outer.read_usage(), row.stop()
        call = Call(row.model or outer.model, usage, outcome("error" if outer.type == "error" else stop))
        own = outer.timestamp or outer.time or outer.created_at or outer.created
        if time := row.created or row.created_at or own:
            call.at = log_time(time)
        if usage is None and row.is_unbilled_error():
            call.usage, call.unbilled = NOTHING, True
        self._read_labels(call, outer)
        entry = Entry(call, miss=row.diagnostics.miss() if row.diagnostics else None)
        if row.copilot_usage:
            entry.provider = "copilot"
        elif usage and usage.charged is not None:
            entry.provider = "openrouter"
        elif isinstance(outer.provider, str) and not outer.is_from_provider():
            entry.provider = outer.provider
        # A reply from Bedrock has the maker's plain name. Only the request's id shows a region's price.
        if row is not outer and outer.model and f".{row.model}" in outer.model:
            call.model = outer.model
        streaming = call.outcome is None and (stop is not None or row.stop_reason is None)
        return self.unended(entry) if streaming else entry

    def _read_labels(self, call: Call, row: Row) -> None:
        """What the bot has added."""
        session = row.session_id or row.sessionId
        if row.review or session or row.thread_id or row.trace_id:
            call.review = self.review(
                review=row.review, session=session, thread=row.thread_id, trace=row.trace_id
            )
        if row.agent is not None:
            call.agent = label(row.agent)
        if row.role not in (None, "assistant"):
            call.role = label(row.role)

    def add_reply(self, entry: Entry, outer: Row, record: SourceRow) -> None:
        row = outer.reply()
        reply: Any = row.id if isinstance(row.id, str) and row.id else None
        if reply and reply.startswith(BEDROCK_ID):
            self.counts["no region"] += 1
        if reply and row is outer and not (row.is_from_provider() or reply.startswith(_REPLY_IDS)):
            reply = hash(record) if isinstance(record, bytes) else None  # only the very same row repeats it
        elif reply and entry.call.usage is None and entry.call.outcome is None:
            self.collector.needs_order()  # a stream's chunk: its usage comes later
        self.add(entry, record, reply)
        add_side_calls(self, entry, row.usage, record, reply)


def add_side_calls(reader: Reader, entry: Entry, usage: Raw, record: SourceRow, reply: Any) -> None:
    call = entry.call
    for index, side in enumerate(side_calls(usage)):
        made = Call(side.model or call.model, side.usage, None, call.at, call.review, side.role, side.role)
        beside = Entry(made, line=entry.line, scope=entry.scope, provider=entry.provider, near=entry.near)
        reader.add(beside, record, reply and (reply, index))
