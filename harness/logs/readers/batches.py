"""The result files of OpenAI's and Anthropic's batches. Only the envelope shows that a reply was in one."""

from msgspec import Struct, structs

from harness.logs.readers.base import decoder
from harness.logs.readers.replies import Replies, Row


class _Result(Struct):
    type: str | None = None  # Anthropic
    message: Row | None = None
    status_code: int = 200  # OpenAI
    body: Row | None = None


class _Line(Struct):
    result: _Result | None = None
    response: _Result | None = None


_decode = decoder(_Line)


class Batches(Replies):
    def read(self, text: bytes) -> None:
        line = _decode(text)
        result = line.result or line.response
        reply = result and (result.message or result.body)
        if result is None or result.status_code >= 400 or result.type in ("errored", "canceled", "expired"):
            self.collected.rows.unbilled += 1
            return
        reply = reply or Row()
        call = self.call(reply)
        call.usage = call.usage and structs.replace(call.usage, tier="batch")
        self.add_reply(call, reply, text)
