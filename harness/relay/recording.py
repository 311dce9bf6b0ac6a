"""What a bot has sent so far, and the answer to each request. Several threads use it at once."""

import json
import re
import threading
import time
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec

from harness.core import limits
from harness.prices.forms import CLOUDS, GATEWAYS
from harness.relay.answers import answer, carries_answer, offered
from harness.relay.made_up import REPLIES, aws_events, server_events
from harness.wire.sent import Form, read_request

_ROUTES: list[tuple[Form, re.Pattern[str]]] = [
    ("messages", re.compile(r"/messages$")),
    ("chat", re.compile(r"(?:/deployments/(?P<model>[^/]+))?/chat/completions$")),
    ("responses", re.compile(r"/responses$")),
    (
        "gemini",
        re.compile(r"/models/(?P<model>[^/]+):(?:generateContent|(?P<stream>streamGenerateContent))$"),
    ),
    ("converse", re.compile(r"/model/(?P<model>.+)/converse(?P<frames>-stream)?$")),
    ("messages", re.compile(r"/model/(?P<model>.+)/invoke(?P<frames>-with-response-stream)?$")),
    ("messages", re.compile(r"/models/(?P<model>[^/]+):(?:rawPredict|streamRawPredict)$")),
]
_COUNTING = re.compile(r"/count[-_]tokens$|:countTokens$|/input_tokens$")
_JSON = "application/json"
_FIRST_WAVE_HOLDS = 3
_SECRETS = ("authorization", "authorization_token", "headers")  # for a remote tool server


class Response(NamedTuple):
    status: int
    type: str
    body: bytes


class Options(NamedTuple):
    call_tools: tuple[str, ...]
    free_text: str | None
    max_requests: int
    quiet_seconds: float


def refusal(status: int, why: str) -> Response:
    message = f"harness capture: {why}"
    error = {
        "type": "error",
        "message": message,
        "error": {"type": "invalid_request_error", "message": message},
    }
    return Response(status, _JSON, json.dumps(error).encode())


def _without_secrets(body: dict[str, Any]) -> dict[str, Any]:
    for field in ("mcp_servers", "tools"):
        for server in body[field] if isinstance(body.get(field), list) else ():
            server.update({key: "removed" for key in _SECRETS if key in server})
    return body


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
        self.refused: dict[str, None] = {}  # hosts
        self.unanswered: dict[str, None] = {}  # requests to a provider that it has no reply for
        self.full = threading.Event()

    @property
    def uncalled(self) -> list[str]:
        return [name for name in self.offered if name not in self.called and not carries_answer(name)]

    def respond(self, method: str, target: str, data: bytes) -> Response:
        url = urlsplit(target)  # the query may hold a key, so only the path is ever kept
        path = unquote(url.path)
        if _COUNTING.search(path):  # free at every provider, so not part of the bill
            counts = dict.fromkeys(("input_tokens", "inputTokens", "totalTokens"), len(data) // 4)
            return Response(200, _JSON, json.dumps(counts).encode())
        for form, pattern in _ROUTES:
            if method == "POST" and (route := pattern.search(path)):
                try:
                    return self._model_reply(form, route.groupdict(), path.split("/")[1], data, url.query)
                except (
                    ValueError,
                    TypeError,
                    AttributeError,
                    LookupError,
                    ArithmeticError,
                    RecursionError,
                ) as error:
                    self.unanswered[f"POST {path} ({error})"] = None
                    return refusal(400, f"the request or its schema is not well formed: {error}")
        self.unanswered[f"{method} {path}"] = None
        return refusal(404, "only requests for a model's answer are served")

    def _model_reply(
        self, form: Form, route: dict[str, Any], seller: str, data: bytes, query: str
    ) -> Response:
        body = _without_secrets(msgspec.json.decode(data, type=dict))
        row = {"api": form, "model": route.get("model") or body.get("model")}
        if seller in (*CLOUDS, *GATEWAYS):
            row["provider"] = seller
        sent = read_request(row | {"body": body}, 0)
        said = answer(sent, self._options.call_tools, self._options.free_text)
        if (number := self._add(row, body, len(data))) is None:
            return refusal(400, "the limit on requests has been reached")
        wave = self.waves
        self.models[sent.model or "an unnamed model"] = None
        self.offered |= dict.fromkeys(offered(sent))
        if said.tool:
            self.called[said.tool] = None
        self._wait_for_quiet(wave)
        if wave == 1:  # past a second, so that a clock in the prompt moves on as it would in a real review
            time.sleep(_FIRST_WAVE_HOLDS * self._options.quiet_seconds)
        reply = REPLIES[form](said, sent.model or "", number)
        if route.get("frames"):
            return Response(200, "application/vnd.amazon.eventstream", aws_events(reply, form))
        if body.get("stream") or (route.get("stream") and "alt=sse" in query):
            return Response(200, "text/event-stream", server_events(reply, form))
        return Response(
            200, _JSON, json.dumps([reply.whole] if route.get("stream") else reply.whole).encode()
        )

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
