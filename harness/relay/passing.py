"""A provider's reply on its way to the bot: read for its cost, with no key in it, and never held up."""

from contextlib import suppress
from typing import Any

import msgspec

from harness.core import limits
from harness.live.exchange import Exchange
from harness.relay.admission import AdmittedCall
from harness.support.secrets import Mask, StreamMask
from harness.support.text import decode
from harness.wire.streams import EventSplitter, StreamedReply, without_usage


def asking_for_usage(admitted: AdmittedCall) -> bytes | None:
    """A Chat Completions stream gives its usage only if it is asked to. None: the body goes as it came."""
    body = admitted.body
    options = body.get("stream_options") or {}
    if admitted.route.form != "chat" or not body.get("stream") or not isinstance(options, dict):
        return None
    if options.get("include_usage"):
        return None
    return msgspec.json.encode(body | {"stream_options": options | {"include_usage": True}})


class PassingReply:
    """Only to hide a usage that the bot did not ask for does it wait, and then for the end of one event."""

    def __init__(self, admitted: AdmittedCall, keys: Mask, *, events: bool, hide_usage: bool) -> None:
        self._events, self._hide_usage = events, events and hide_usage
        self._in_array = admitted.route.stream == "gemini" and not events  # as Gemini streams without alt=sse
        self._mask, self._splitter = StreamMask(keys), EventSplitter()
        self._reply, self._data = StreamedReply(), bytearray()

    def feed(self, chunk: bytes) -> bytes:
        """What the bot gets of it. Raises OverflowError."""
        if len(self._data) + len(self._splitter.rest) > limits.LINE_CHARACTERS:
            raise OverflowError(f"a reply is over the limit of {limits.LINE_CHARACTERS // limits.MB} MB")
        return self._read(self._mask.feed(chunk))

    def finish(self) -> bytes:
        """The rest, once no more will come."""
        last = self._read(self._mask.finish())
        unended, self._splitter.rest = self._splitter.rest, b""
        self._reply.add_event(unended)
        return last + without_usage(unended) if self._hide_usage else last

    def exchange(self, status: int, broke: str | None = None) -> Exchange:
        if self._in_array:
            with suppress(msgspec.MsgspecError, RecursionError):
                for chunk in msgspec.json.decode(self._data, type=list[dict[str, Any]]):
                    self._reply.add(chunk)
            self._reply.wrote = b'"parts"' in self._data
        body = msgspec.json.encode(self._reply.body) if self._events or self._reply.body else self._data
        return Exchange(status, decode(bytes(body)), broke=broke, wrote=self._reply.wrote)

    def _read(self, data: bytes) -> bytes:
        if not self._events:
            self._data += data
            return data
        events = self._splitter.feed(data)
        for event in events:
            self._reply.add_event(event)
        return b"".join(map(without_usage, events)) if self._hide_usage else data
