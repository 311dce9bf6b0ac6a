"""The events of a streamed Messages or Responses reply, as JSON rows or as raw server-sent events."""

from typing import Any

import msgspec
from msgspec import Struct

from harness.logs.collector import Collector
from harness.logs.readers.base import Format, decoder
from harness.logs.readers.formats import STREAM_KINDS
from harness.logs.readers.replies import Replies, decode_row
from harness.wire.streams import later_usage

_ENDS = ("response.created", "response.completed", "response.incomplete", "response.failed")


class _Kind(Struct, gc=False):
    type: str = ""


class _Event(Struct):
    message: dict[str, Any] = {}
    delta: Any = None
    usage: dict[str, Any] | None = None


_kind, _decode = decoder(_Kind), decoder(_Event)


class Streams(Replies):
    """A delta names no message, so it belongs to the last one that began."""

    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._begun: dict[str, Any] | None = None  # the row of its `message_start`
        self._line = 0

    def skim(self, text: bytes) -> bool:
        """Read a row that is surely such an event, sparing it the table. False for any other."""
        kind = _kind(text).type
        if is_event := kind.startswith(STREAM_KINDS):
            self._read(kind, text)
        return is_event

    def read(self, text: bytes) -> None:
        self._read(_kind(text).type, text)

    def _read(self, kind: str, text: bytes) -> None:
        if kind == "message_start":
            self.close()
            self._begin(
                msgspec.json.decode(text) | {"message": {"stop_reason": None} | _decode(text).message}
            )
        elif kind == "message_delta":
            self._advance(_decode(text))
        elif kind in _ENDS:
            super().read(text)

    def _begin(self, row: dict[str, Any]) -> dict[str, Any]:
        self._begun, self._line = row, self.collector.line
        return row

    def _advance(self, event: _Event) -> None:
        self.collected.rows.merged += self._begun is not None
        message = (self._begun or self._begin({"message": {"stop_reason": None}}))["message"]
        message["usage"] = later_usage(message.get("usage"), event.usage)
        if isinstance(event.delta, dict) and event.delta.get("stop_reason"):
            message["stop_reason"] = event.delta["stop_reason"]
            self.close()

    def close(self) -> None:
        if self._begun is not None:
            text, self._begun = msgspec.json.encode(self._begun), None
            outer = decode_row(text)
            call = self.call(outer)
            call.line = self._line
            self.add_reply(call, outer, text)
