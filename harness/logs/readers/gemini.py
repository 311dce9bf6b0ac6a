"""Replies of Gemini's own API, as sent or as the Python SDK dumps them."""

import re
from typing import Any

from harness.logs.call import LoggedCall
from harness.logs.readers.base import decoder, outcome, unended
from harness.logs.readers.replies import BotRows, Labelled
from harness.support.times import log_time
from harness.wire.replies import Envelope


class _Reply(Envelope, gc=False):
    responseId: str | None = None
    createTime: Any = None
    timestamp: Any = None
    response: "_Reply | None" = None


_decode, _labels = decoder(_Reply), decoder(Labelled)
_SNAKE_KEY = re.compile(rb'"[a-z]+(?:_[a-z]+)+"\s*:')


def _camel(key: re.Match[bytes]) -> bytes:
    first, *rest = key[0].split(b"_")
    return first + b"".join(word.capitalize() for word in rest)


class Gemini(BotRows):
    def read(self, text: bytes) -> None:
        outer = _decode(text if b'"usageMetadata"' in text else _SNAKE_KEY.sub(_camel, text))
        reply = outer.response or outer
        at = log_time(reply.createTime or outer.timestamp)
        call = LoggedCall(reply.read_usage(), reply.modelVersion or outer.model, at, outcome(reply.stop()))
        if outer.model != call.model:
            call.requested = outer.model
        call.id, call.id_kind = reply.responseId, "sure reply"
        if b'"trafficType"' in bytes(reply.usageMetadata):  # only Vertex sends it
            call.provider = "vertex"
        self.read_labels(call, _labels(text))
        # Each chunk of a stream has the reply's id, and the counts so far.
        self.add(unended(call) if reply.candidates and call.outcome is None else call, text)
