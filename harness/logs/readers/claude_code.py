"""Claude Code's transcripts. Each block of a reply is a row, and they all repeat its id and usage."""

from typing import Any

from msgspec import Raw, Struct

from harness.core.call import Call
from harness.logs.entry import Entry
from harness.logs.fields import label
from harness.logs.readers.base import Reader, decoder, outcome, scope
from harness.logs.readers.replies import BEDROCK_ID, add_side_calls
from harness.support.times import log_time
from harness.wire.messages import Diagnostics, read_usage

MAIN, SUB_AGENT = "main", "sub-agent"
_NOTES = "agent-name ai-title bridge-session custom-title last-prompt mode permission-mode pr-link"
KINDS = frozenset(
    {"assistant", "user", "progress", "system", "attachment", "queue-operation", *_NOTES.split()}
)
_NOT_A_MODEL = "<synthetic>"  # Claude Code's own messages, such as the notice of an error
_TOOL_RESULT = b'"message":{"role":"user"'
_HEAD, _TAIL = 600, 2000


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: Raw = Raw()
    diagnostics: Diagnostics | None = None


class _Relayed(Struct, gc=False):
    type: Any = None
    timestamp: Any = None
    message: Message | str | None = None


class _Progress(Struct, gc=False):
    agentId: str | None = None
    message: _Relayed | str | None = None


class _ToolResult(Struct, gc=False):
    agentId: Any = None
    agentType: Any = None


class _Row(Struct, gc=False):
    type: str | None = None
    subtype: str | None = None
    sessionId: str | None = None
    agentId: str | None = None
    isSidechain: bool | None = None
    timestamp: Any = None
    message: Message | str | None = None
    data: _Progress | None = None
    toolUseResult: _ToolResult | str | list[Raw] | None = None


_decode = decoder(_Row)


class Claude(Reader):
    """What the transcripts and the Agent SDK's messages share."""

    def entry(self, message: Message, at: Any, session: str | None, agent: str | None) -> Entry | None:
        if message.model == _NOT_A_MODEL:
            return None
        usage = read_usage(message.usage) if len(message.usage) > len("null") else None
        role = SUB_AGENT if agent else MAIN
        if message.id and message.id.startswith(BEDROCK_ID):
            self.counts["no region"] += 1
        call = Call(
            message.model, usage, outcome(message.stop_reason), log_time(at), session, agent or MAIN, role
        )
        entry = Entry(
            call, scope=scope(session), miss=message.diagnostics.miss() if message.diagnostics else None
        )
        return self.unended(entry) if message.stop_reason is None else entry

    def add_message(self, entry: Entry, message: Message, text: bytes) -> None:
        self.add(entry, text, message.id)
        add_side_calls(self, entry, message.usage, text, message.id)


class Transcripts(Claude):
    def skim(self, text: bytes) -> bool:
        """Read a row that is surely of a transcript, sparing it the table. False for any other."""
        # Tool results are most of the bytes. One that ends with a usage is a sub-agent's, or has a reply
        # stuck to its end by a missing newline.
        long = len(text) > _TAIL
        if long and text.find(_TOOL_RESULT, 0, _HEAD) > 0 and text.find(b'"output_tokens"', -_TAIL) < 0:
            return True
        row = _decode(text)
        if row.sessionId is None or row.type not in KINDS:
            return False
        if row.type == "assistant":
            self._reply(row, row.message, row.timestamp, row.agentId, text)
        elif row.data or row.toolUseResult or row.subtype:
            self._read(row, text)
        return True

    def read(self, text: bytes) -> None:
        self._read(_decode(text), text)

    def _read(self, row: _Row, text: bytes) -> None:
        if row.type == "assistant":
            self._reply(row, row.message, row.timestamp, row.agentId, text)
        elif row.data and isinstance(relayed := row.data.message, _Relayed) and relayed.type == "assistant":
            self._reply(row, relayed.message, relayed.timestamp or row.timestamp, row.data.agentId, text)
        elif isinstance(result := row.toolUseResult, _ToolResult) and isinstance(result.agentId, str):
            self.collector.collected.agents[result.agentId] = label(result.agentType), log_time(row.timestamp)
        elif row.subtype == "compact_boundary":
            self.collector.collected.compactions.add(log_time(row.timestamp))

    def _reply(
        self, row: _Row, message: Message | str | None, at: Any, agent: str | None, text: bytes
    ) -> None:
        if agent:
            self.collector.collected.agents_seen.add(agent)
        if not isinstance(message, Message):
            message = Message()
        elif message.id and message.model != _NOT_A_MODEL:
            # Most rows say again what an earlier block did, or a session that this one was resumed from.
            fingerprint = hash((message.id, message.model, message.stop_reason, bytes(message.usage)))
            if fingerprint in self.collector.seen:
                self.counts["merged"] += 1
                return
            self.collector.seen.add(fingerprint)
        if entry := self.entry(message, at, row.sessionId, agent or (SUB_AGENT if row.isSidechain else None)):
            self.add_message(entry, message, text)
