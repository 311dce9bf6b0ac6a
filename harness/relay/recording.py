"""A responder that keeps what a bot sends, and makes up each reply. Several threads use it at once."""

import threading
import time
from typing import Any, NamedTuple

import msgspec

from harness.core import limits
from harness.relay.answers import answer, carries_answer, offered
from harness.relay.exchange import BotRequest, Response, refusal
from harness.relay.made_up import model_listing, model_reply, token_count
from harness.relay.routes import ModelCall, ModelListing, TokenCount, route
from harness.wire.sent import read_request

_FIRST_WAVE_HOLDS = 3
_SECRETS = ("authorization", "authorization_token", "headers")  # for a remote tool server
_MALFORMED = (ValueError, TypeError, AttributeError, LookupError, ArithmeticError, RecursionError)


class Options(NamedTuple):
    call_tools: tuple[str, ...] = ()
    free_text: str | None = None  # the reply to a request that has no schema
    max_requests: int = 500
    quiet_seconds: float = 0  # how long replies are held, to see which requests are sent together


def _without_secrets(body: dict[str, Any]) -> dict[str, Any]:
    for field in ("mcp_servers", "tools"):
        for server in body[field] if isinstance(body.get(field), list) else ():
            server.update({key: "removed" for key in _SECRETS if key in server})
    return body


def _streamed(call: ModelCall, request: BotRequest, body: dict[str, Any]) -> bool:
    """Whether it asks for server-sent events."""
    return bool(body.get("stream") or (call.stream == "gemini" and "alt=sse" in request.query))


class Recording:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._last_arrival, self._bytes = 0.0, 0
        self.rows: list[bytes] = []
        self.waves = 0
        self.models: dict[str, None] = {}
        self.offered: dict[str, None] = {}
        self.called: dict[str, None] = {}
        self.unanswered: dict[str, None] = {}  # requests to a provider that it has no reply for
        self.full = threading.Event()

    @property
    def uncalled(self) -> list[str]:
        return [name for name in self.offered if name not in self.called and not carries_answer(name)]

    def respond(self, request: BotRequest) -> Response:
        match route(request):
            case TokenCount():
                return token_count(request)
            case ModelListing() as listing:
                return model_listing(listing)
            case ModelCall() as call:
                try:
                    return self._model_reply(call, request)
                except _MALFORMED as error:
                    self.unanswered[f"POST {request.path} ({error})"] = None
                    return refusal(400, f"the request or its schema is not well formed: {error}")
        self.unanswered[f"{request.method} {request.path}"] = None
        return refusal(404, "only model calls, token counts and model listings are served")

    def _model_reply(self, call: ModelCall, request: BotRequest) -> Response:
        body = _without_secrets(msgspec.json.decode(request.body, type=dict))
        row = call.row(body)
        sent = read_request(row | {"body": body}, 0)
        said = answer(sent, self._options.call_tools, self._options.free_text)
        if (number := self._add(row, body, len(request.body))) is None:
            return refusal(400, "the limit on requests has been reached")
        wave = self.waves
        self.models[sent.model or "an unnamed model"] = None
        self.offered |= dict.fromkeys(offered(sent))
        if said.tool:
            self.called[said.tool] = None
        self._wait_for_quiet(wave)
        if wave == 1:  # past a second, so that a clock in the prompt moves on as it would in a real review
            time.sleep(_FIRST_WAVE_HOLDS * self._options.quiet_seconds)
        return model_reply(call, said, sent.model or "", number, streamed=_streamed(call, request, body))

    def _add(self, row: dict[str, Any], body: Any, size: int) -> int | None:
        """Its number, or None past a limit."""
        with self._lock:
            self._bytes += size
            if len(self.rows) >= self._options.max_requests or self._bytes > limits.REQUESTS_BYTES:
                self.full.set()
                return None
            now = time.monotonic()
            self.waves += now - self._last_arrival >= self._options.quiet_seconds or not self.rows
            self._last_arrival = now
            self.rows.append(msgspec.json.encode(row | {"wave": self.waves, "body": body}) + b"\n")
            return len(self.rows)

    def _wait_for_quiet(self, wave: int) -> None:
        """A real answer takes seconds. So answers are held until no more requests come, and all that
        were sent without waiting for one are seen to overlap."""
        while True:
            with self._lock:
                left = self._last_arrival + self._options.quiet_seconds - time.monotonic()
                if left <= 0 or wave != self.waves:
                    return
            time.sleep(left)
