"""The responder for one review. It forwards each call with the real key, and puts it on the books."""

import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import httpx2
import msgspec
from msgspec import structs

from harness.core import limits
from harness.core.call import Call
from harness.core.errors import HarnessError
from harness.ledger.comparison import CallBegan
from harness.live.client import Exchange
from harness.live.outcome import Interpretation, interpret
from harness.relay.admission import AdmittedCall, Refused, admit_request
from harness.relay.books import Books, ReviewKey
from harness.relay.cold_cache import SettledCall
from harness.relay.exchange import BotRequest, Response, refusal
from harness.relay.upstream import Destination, Upstream, end_to_end
from harness.support.progress import LedgerLost
from harness.support.text import decode
from harness.wire.streams import EventSplitter, StreamedReply, without_usage

_PASSING = (408, 409, 429)  # with every 5xx, the statuses that the SDKs retry
_CAP = "The cap that was approved with --approve-cost has no room for this call."


class FailedCall(NamedTuple):
    blame: Literal["provider", "account", "bot"]
    why: str
    at: float
    text_hash: (
        int | None
    )  # of what a retry would send; None: it must send something else, so any call will do


class _Flight(NamedTuple):
    admitted: AdmittedCall
    began: CallBegan
    sent_at: float  # by the bot, however long it then waited for room


class Forwarder:
    def __init__(
        self, review: ReviewKey, secret: str, upstream: Upstream, books: Books, seconds: float
    ) -> None:
        self._review, self._secret, self._seconds = review, secret, seconds
        self._upstream, self._books = upstream, books
        self._changed = threading.Condition()
        self._flights: dict[int, _Flight] = {}
        self._failures: list[FailedCall] = []
        self._successes: list[SettledCall] = []
        self._waiting, self._waiting_since, self._waited = 0, 0.0, 0.0
        self._closed = False
        self.calls: list[SettledCall] = []
        self.capped_at: float | None = None

    @property
    def waited(self) -> float:
        """Seconds for which a call was held back for room under the cap, which is no fault of the bot's."""
        return self._waited + (time.monotonic() - self._waiting_since if self._waiting else 0)

    def unmended(self) -> FailedCall | None:
        """The last call that failed, of those that no retry made good."""
        retried = {each.request.text_hash: each.sent_at for each in sorted(self._successes, key=_sent_at)}
        last = max(retried.values(), default=0)
        failures = (
            failure
            for failure in reversed(self._failures)
            if (last if failure.text_hash is None else retried.get(failure.text_hash, 0)) < failure.at
        )
        return next(failures, None)

    def close(self, patience: float, hurry: threading.Event) -> None:
        """A reply that the bot did not wait for is still billed, so it is given time to end."""
        deadline = time.monotonic() + patience
        with self._changed:
            self._closed = True
            while self._flights and time.monotonic() < deadline and not hurry.is_set():
                self._changed.wait(0.05)
            for flight in list(self._flights.values()):
                self._settle(flight, Exchange(body="the review ended before its reply did", fault="timeout"))
            while self._waiting:  # each gets its turn at the budget, and gives it back
                self._changed.wait()
            self.calls.sort(key=_sent_at)

    def respond(self, request: BotRequest) -> Response:
        try:
            seller, admitted = admit_request(request, self._secret, self._upstream)
            to = self._destination(seller, request, admitted)
            if admitted is None:
                return self._pass_on(to, request)
            flight = self._take_off(admitted)
        except Refused as refused:
            if refused.model_call:
                self._failures.append(FailedCall("bot", str(refused), time.monotonic(), refused.text_hash))
            return refusal(refused.status, str(refused))
        except LedgerLost as lost:
            return refusal(400, str(lost))
        return self._forward(to, request, flight)

    def _destination(self, seller: str, request: BotRequest, admitted: AdmittedCall | None) -> Destination:
        try:
            to = self._upstream.destination(seller, request)
        except HarnessError as error:
            raise Refused(400, str(error), model_call=admitted is not None) from error
        if admitted and not admitted.offer.free and to.permit.cap is None:
            why = f"{admitted.request.model} is paid, and no spending was approved. Add --approve-cost USD."
            raise Refused(400, why, model_call=True)
        return to

    def _take_off(self, admitted: AdmittedCall) -> _Flight:
        sent_at, ended = time.monotonic(), Refused(400, "This review has ended.", model_call=False)
        with self._changed:
            if self._closed:
                raise ended
            self._waiting_since = self._waiting_since if self._waiting else time.monotonic()
            self._waiting += 1
        has_room = self.capped_at is None and self._books.reserve(admitted.offer, admitted.reservation)
        with self._changed:
            self._waited = self.waited if self._waiting == 1 else self._waited
            self._waiting -= 1
            self._changed.notify_all()
            if not has_room and not self._closed:
                self.capped_at = self.capped_at or time.monotonic()
                raise Refused(400, _CAP, model_call=False)
            try:
                if self._closed:
                    raise ended
                began = self._books.begin(
                    self._review, admitted.request, admitted.offer, admitted.reservation
                )
            except (Refused, LedgerLost):
                if has_room:
                    self._books.budget.release(admitted.reservation)
                raise
            flight = self._flights[began.number] = _Flight(admitted, began, sent_at)
            return flight

    def _pass_on(self, to: Destination, request: BotRequest) -> Response:
        try:
            with closing(self._upstream.send(to, request, request.body, self._seconds)) as reply:
                return _as_response(reply, self._upstream.hide_keys(reply.read()))
        except (httpx2.HTTPError, httpx2.InvalidURL, RuntimeError) as error:
            return refusal(502, self._fault(error).body)

    def _forward(self, to: Destination, request: BotRequest, flight: _Flight) -> Response:
        edited = _asking_for_usage(flight.admitted)
        try:
            reply = self._upstream.send(to, request, edited or request.body, self._seconds)
            answered_at = time.monotonic()
            if reply.is_success and (_is_events(reply) or "content-length" not in reply.headers):
                return _as_response(reply, self._stream(reply, flight, answered_at, hide_usage=bool(edited)))
            with closing(reply):
                data = self._upstream.hide_keys(reply.read())
        except (httpx2.HTTPError, httpx2.InvalidURL, RuntimeError) as error:
            fault = self._fault(error)
            self._settle(flight, fault)
            return refusal(502, fault.body)
        self._settle(flight, Exchange(reply.status_code, _whole(data, flight.admitted)), answered_at)
        return _as_response(reply, data)

    def _stream(
        self, reply: httpx2.Response, flight: _Flight, answered_at: float, *, hide_usage: bool
    ) -> Generator[bytes, None, None]:
        reader = _ReplyReader(events=_is_events(reply), hide_usage=hide_usage)
        chunks = map(reader.feed, map(self._upstream.hide_keys, reply.iter_bytes()))
        fault = None
        try:
            with suppress(GeneratorExit):  # the bot hung up
                yield b""  # so that the headers go at once
                for chunk in chunks:
                    yield chunk
                    if flight.began.number not in self._flights:
                        return
                yield reader.finish()
            for _ in chunks:
                if flight.began.number not in self._flights:
                    return
        except (httpx2.HTTPError, httpx2.StreamError, OverflowError) as error:
            fault = self._fault(error)
        finally:
            reply.close()
            body = reader.body(flight.admitted)
            self._settle(flight, Exchange(reply.status_code, body), answered_at, fault and fault.body)
        if fault:
            raise ConnectionAbortedError(fault.body)  # the bot sees its stream break, as it would have

    def _fault(self, error: Exception) -> Exchange:
        said = decode(self._upstream.hide_keys((str(error) or type(error).__name__).encode()))
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
            return Exchange(body=f"could not connect ({said}); check that the server is up", fault="unsent")
        return Exchange(body=f"the connection broke ({said})", fault="dropped")

    def _settle(
        self, flight: _Flight, exchange: Exchange, answered_at: float | None = None, broke: str | None = None
    ) -> None:
        admitted, took = flight.admitted, datetime.now(UTC) - flight.began.at
        request, offer = admitted.request, admitted.offer
        result = _judged(interpret(exchange, "probe", offer.provider, 0), exchange, broke)
        with self._changed:
            if self._flights.pop(flight.began.number, None) is None:  # the review gave up on it
                return
            call = Call(seconds=round(took.total_seconds(), 3), status=exchange.status)
            with suppress(LedgerLost):  # the run sees that in the books, and stops
                call = self._books.end(
                    flight.began, structs.replace(offer, long=request.shape.long_end > 0), call, result
                )
            settled = SettledCall(request, offer, call, flight.sent_at, answered_at)
            self.calls.append(settled)
            if result.failure not in ("provider", "timeout"):
                self._successes.append(settled)
            elif not self._closed:
                retry = None if result.blame == "text" or "too long" in result.detail else request.text_hash
                # From when it was sent, since a bot may give up on a slow call and retry before it fails.
                self._failures.append(
                    FailedCall(_blame(exchange, result), result.detail, flight.sent_at, retry)
                )
            self._changed.notify_all()


class _ReplyReader:
    """Reads a reply as it passes. Only to hide a usage does it wait, and then for the end of one event."""

    def __init__(self, *, events: bool, hide_usage: bool) -> None:
        self._events, self._hide_usage = events, events and hide_usage
        self._splitter, self._reply, self._data = EventSplitter(), StreamedReply(), bytearray()

    def feed(self, chunk: bytes) -> bytes:
        """What the bot gets of it."""
        if len(self._data) + len(self._splitter.rest) > limits.LINE_CHARACTERS:
            raise OverflowError(f"a reply is over the limit of {limits.LINE_CHARACTERS // limits.MB} MB")
        if not self._events:
            self._data += chunk
            return chunk
        events = self._splitter.feed(chunk)
        for event in events:
            self._reply.add_event(event)
        return b"".join(map(without_usage, events)) if self._hide_usage else chunk

    def finish(self) -> bytes:
        return without_usage(self._splitter.rest) if self._hide_usage else b""

    def body(self, admitted: AdmittedCall) -> str:
        if not self._events:
            return _whole(bytes(self._data), admitted)
        self._reply.add_event(self._splitter.rest)
        return msgspec.json.encode(self._reply.body).decode()


def _whole(data: bytes, admitted: AdmittedCall) -> str:
    """Without `alt=sse`, Gemini streams its chunks as one JSON array."""
    if admitted.route.stream == "gemini":
        with suppress(msgspec.MsgspecError, RecursionError):
            reply = StreamedReply()
            for chunk in msgspec.json.decode(data, type=list[dict[str, Any]]):
                reply.add(chunk)
            data = msgspec.json.encode(reply.body)
    return decode(data)


def _asking_for_usage(admitted: AdmittedCall) -> bytes | None:
    """A Chat Completions stream gives its usage only if it is asked to. None: the body goes as it came."""
    body = admitted.body
    options = body.get("stream_options") or {}
    if admitted.route.form != "chat" or not body.get("stream") or not isinstance(options, dict):
        return None
    if options.get("include_usage"):
        return None
    return msgspec.json.encode(body | {"stream_options": options | {"include_usage": True}})


def _judged(result: Interpretation, exchange: Exchange, broke: str | None) -> Interpretation:
    """Whether an answer that was cut at its cap or refused is any use is for the bot to say."""
    reply = result.reply
    unexplained = reply.stop is None and not reply.error and 200 <= (exchange.status or 0) < 300
    if unexplained and broke:
        return result._replace(detail=broke)
    if unexplained and reply.usage and reply.usage.output is not None:
        return Interpretation("pass", reply=reply)
    return result


def _blame(exchange: Exchange, result: Interpretation) -> Literal["provider", "account", "bot"]:
    if result.blame == "account" and not exchange.fault:
        return "account"
    return "bot" if 400 <= (exchange.status or 0) < 500 and exchange.status not in _PASSING else "provider"


def _is_events(reply: httpx2.Response) -> bool:
    return "text/event-stream" in reply.headers.get("content-type", "")


def _as_response(reply: httpx2.Response, body: bytes | Generator[bytes, None, None]) -> Response:
    # Without its `Location`, the bot cannot follow a redirect either.
    sent = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in reply.headers.raw]
    headers = end_to_end(sent, "content-type", "location")
    return Response(reply.status_code, reply.headers.get("content-type", "application/json"), body, headers)


def _sent_at(call: SettledCall) -> float:
    return call.sent_at
