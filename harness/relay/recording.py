"""A responder that keeps what a bot sends, and makes up each reply. Several threads use it at once."""

import re
import threading
import time
from typing import Any, NamedTuple
from urllib.parse import parse_qs

import msgspec

from harness.core import limits
from harness.known_bots.find import bot_behind
from harness.known_bots.record import KnownBot
from harness.relay.answers import Script, answer, working_tools
from harness.relay.exchange import BotRequest, Response, refusal
from harness.relay.made_up import (
    CALL_ID,
    message_id,
    message_turn,
    model_listing,
    model_reply,
    response_id,
    response_item,
    token_count,
)
from harness.relay.redactor import Redactor
from harness.relay.routes import ModelCall, ModelListing, TokenCount, route
from harness.wire.parts import at
from harness.wire.sent import ParsedRequest, read_request

_FIRST_WAVE_HOLDS = 3
_MALFORMED = (ValueError, TypeError, AttributeError, LookupError, ArithmeticError, RecursionError)
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_OUR_CALL = re.compile(rf"{CALL_ID}(\d+)".encode())


class Options(NamedTuple):
    script: Script = Script()
    max_requests: int = 500
    quiet_seconds: float = 0  # how long replies are held, to see which requests are sent together
    secrets: tuple[str, ...] = ()  # to take out of the saved requests


class Recording:
    """Its collections hold each name once, in the order first seen."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._last_arrival, self._bytes = 0.0, 0
        self._redactor = Redactor()
        self._calls: dict[int, tuple[str, ...]] = {}  # by request: the tools called in its conversation
        self._histories: dict[str, list[Any]] = {}  # by the id of a response that the bot may continue
        self._prompts: dict[int, tuple[int, str]] = {}  # the wave and the model that first had each
        self.rows: list[bytes] = []
        self.waves = 0
        self.models: dict[str, None] = {}
        self.bots: dict[KnownBot, None] = {}
        self.offered: dict[str, None] = {}  # tools that lead to another turn
        self.called: dict[str, None] = {}
        self.fallbacks: dict[tuple[str, str], None] = {}  # a model, and another that later got its prompt
        self.unanswered: dict[str, None] = {}  # requests to a provider that it has no reply for
        self.full = threading.Event()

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
        body = self._with_history(msgspec.json.decode(request.body, type=dict))
        row = call.row(body)
        sent, earlier = read_request(row | {"body": body}, 0), self._earlier_calls(request)
        said = answer(sent, self._script, earlier)
        if (added := self._add(row, body, request)) is None:
            return refusal(400, "the limit on requests has been reached")
        number, wave = added
        self._note(sent, wave)
        if said.tool:
            self.called[said.tool.name] = None
            self._calls[number] = (*earlier, said.tool.name)
        if call.form == "responses" and body.get("store") is not False:
            self._histories[response_id(number)] = [*_items(body), response_item(said, number)]
        elif call.form == "messages" and body.get("thread"):
            self._histories[message_id(number)] = [*body["messages"], message_turn(said, number)]
        self._wait_for_quiet(wave)
        if wave == 1:  # past a second, so that a clock in the prompt moves on as it would in a real review
            time.sleep(_FIRST_WAVE_HOLDS * self._options.quiet_seconds)
        streamed = body.get("stream") or (call.stream == "gemini" and "alt=sse" in request.query)
        return model_reply(call, said, sent.model or "", number, streamed=bool(streamed))

    @property
    def _script(self) -> Script:
        """A bot that rewrites our calls as prose would be sent to read for ever, so that stops half way."""
        script = self._options.script
        return script._replace(reads=script.reads and 2 * len(self.rows) < self._options.max_requests)

    def _with_history(self, body: dict[str, Any]) -> dict[str, Any]:
        """The provider bills the earlier turns that it keeps, so they are saved as if they had been sent."""
        if history := self._histories.get(body.get("previous_response_id", "")):
            rest = {field: value for field, value in body.items() if field != "previous_response_id"}
            return rest | {"input": [*history, *_items(body)]}
        if history := self._histories.get(at(body, "thread.previous_message_id")):
            return body | {"thread": {"type": "create"}, "messages": [*history, *body["messages"]]}
        return body

    def _earlier_calls(self, request: BotRequest) -> tuple[str, ...]:
        """A bot may trim its history, but it returns the id of our latest call with the result."""
        return self._calls.get(max(map(int, _OUR_CALL.findall(request.body)), default=0), ())

    def _add(self, row: dict[str, Any], body: Any, request: BotRequest) -> tuple[int, int] | None:
        """Its number and its wave, or None past a limit."""
        with self._lock:
            now = time.monotonic()
            wave = self.waves + (now - self._last_arrival >= self._options.quiet_seconds or not self.rows)
            saved = self._redactor.body(body, [*_keys(request), *self._options.secrets])
            line = msgspec.json.encode(row | {"wave": wave, "body": saved}) + b"\n"
            self._bytes += len(line)
            if len(self.rows) >= self._options.max_requests or self._bytes > limits.REQUESTS_BYTES:
                self.full.set()
                return None
            self.waves, self._last_arrival = wave, time.monotonic()
            self.rows.append(line)
            return len(self.rows), wave

    def _note(self, sent: ParsedRequest, wave: int) -> None:
        model = sent.model or "an unnamed model"
        self.models[model] = None
        self.offered |= dict.fromkeys(working_tools(sent))
        if bot := bot_behind(sent):
            self.bots[bot] = None
        prompt = hash(tuple(part.text for part in sent.parts))
        first_wave, first_model = self._prompts.setdefault(prompt, (wave, model))
        if first_model != model and first_wave < wave:
            self.fallbacks[first_model, model] = None

    def _wait_for_quiet(self, wave: int) -> None:
        """A real answer takes seconds. So answers are held until no more requests come, and all that
        were sent without waiting for one are seen to overlap."""
        while True:
            with self._lock:
                left = self._last_arrival + self._options.quiet_seconds - time.monotonic()
                if left <= 0 or wave != self.waves:
                    return
            time.sleep(left)


def _items(body: dict[str, Any]) -> list[Any]:
    given = body.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _keys(request: BotRequest) -> list[str]:
    headers = [request.headers.get(name, "").rpartition(" ")[2] for name in _KEY_HEADERS]
    return [*headers, *parse_qs(request.query).get("key", ())]
