"""Replies of any API as a bot saves them: bare, or under `response` or `message` in a row of its own."""

from typing import Any

from msgspec import Raw, Struct

from harness.core.usage import NOTHING
from harness.logs.batch import digest
from harness.logs.call import LoggedCall
from harness.logs.fields import label
from harness.logs.readers.base import Reader, decoder, outcome, unended
from harness.support.times import log_time
from harness.wire.messages import Diagnostics
from harness.wire.replies import Envelope

BEDROCK_ID = "msg_bdrk_"
_REPLY_IDS = ("msg_", "chatcmpl-", "resp_", "gen-")


class Labelled(Struct, gc=False):
    """What a bot adds to a row of its own."""

    model: Any = None
    timestamp: Any = None
    time: Any = None
    review: Any = None
    session_id: Any = None
    sessionId: Any = None
    thread_id: Any = None
    trace_id: Any = None
    agent: Any = None
    role: Any = None


class Row(Envelope, gc=False):
    type: Any = None
    object: Any = None
    provider: Any = None
    modelId: str | None = None
    custom_id: Any = None  # these two mark a batch's row and LiteLLM's
    call_type: Any = None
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


class BotRows(Reader):
    """A reader of rows that the bot itself may have added to."""

    def read_labels(self, call: LoggedCall, row: "Row | Labelled") -> None:
        """What the bot has added."""
        session = row.session_id or row.sessionId
        if row.review:
            call.review, self.unit = label(row.review), "review"
        elif session or row.thread_id or row.trace_id:
            call.review = self.review(session=session, thread=row.thread_id, trace=row.trace_id)
        if row.agent is not None:
            call.agent = label(row.agent)
        if row.role not in (None, "assistant"):
            call.role = label(row.role)


class Replies(BotRows):
    def skim(self, text: bytes) -> bool:
        """Read a provider's own reply, sparing it the table. False for any other row."""
        row = decode_row(text)
        if row.object == "chat.completion.chunk" and not row.call_type:
            self._read_reply(row, text)
            return True
        reply = (
            row.response
            if type(row.response) is Row and not (row.type or row.usage or row.custom_id)
            else row
        )
        is_reply = reply.type == "message" or reply.choices or reply.object == "response"
        if not is_reply or reply.message or reply.response or row.call_type:
            return False
        call = self.call(row)
        if counted := call.usage is not None and call.usage.prompt is not None:
            self.add_reply(call, row, text)
        return counted

    def read(self, text: bytes) -> None:
        self._read_reply(decode_row(text), text)

    def _read_reply(self, outer: Row, text: bytes) -> None:
        call = self.call(outer)
        opening = outer.choices == [] and call.usage is None and not outer.id and not outer.error
        if not opening:  # Azure and Copilot start a stream with a chunk of filter results
            self.add_reply(call, outer, text)

    def call(self, outer: Row) -> LoggedCall:
        row = outer.reply()
        usage, stop = row.read_usage() or outer.read_usage(), row.stop()
        time = (
            row.created
            or row.created_at
            or outer.timestamp
            or outer.time
            or outer.created_at
            or outer.created
        )
        model = row.model or row.modelVersion or outer.model or row.modelId
        call = LoggedCall(
            usage,
            model,
            log_time(time) if time else None,
            outcome("error" if outer.type == "error" else stop),
        )
        if usage is None and row.is_unbilled_error():
            call.usage, call.unbilled = NOTHING, True
        self.read_labels(call, outer)
        if row.diagnostics:
            call.miss = row.diagnostics.miss()
        if row.copilot_usage:
            call.provider = "copilot"
        elif usage and usage.charged is not None:
            call.provider = "openrouter"
        elif isinstance(outer.provider, str) and not outer.is_from_provider():
            call.provider = outer.provider
        if outer.model != model:
            call.requested = outer.model
        streaming = call.outcome is None and (stop is not None or row.stop_reason is None)
        return unended(call) if streaming else call

    def add_reply(self, call: LoggedCall, outer: Row, text: bytes) -> None:
        row = outer.reply()
        if reply := row.id if isinstance(row.id, str) else None:
            call.id = reply
            if reply.startswith(BEDROCK_ID):
                self.collected.rows.no_region += 1
            if row is outer and not (reply.startswith(_REPLY_IDS) or row.is_from_provider()):
                call.id, call.id_kind = f"{digest(text):x}", "row"  # only the very same row repeats it
        self.add_with_iterations(call, text, row.usage or outer.usage)
