"""The responder for one review. It sends the bot's calls on, with the real key, through the account."""

import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple

import httpx2
from msgspec import structs

from harness.billing.price import with_lifetime
from harness.core.call import Call
from harness.core.errors import HarnessError
from harness.ledger.comparison import CallBegan
from harness.live.account import StartedCall
from harness.live.connection import FAULTS, failed_exchange
from harness.live.exchange import Exchange
from harness.live.outcome import Interpretation, interpret
from harness.relay.admission import NOT_SERVED, AdmittedCall, Refused, admit_request, unserved
from harness.relay.call_log import CallLog, ReviewKey
from harness.relay.exchange import BotRequest, Response, refusal
from harness.relay.model_request import ModelRequest, OpeningTexts
from harness.relay.passing import PassingReply, asking_for_usage
from harness.relay.review_calls import FailedCall, SettledCall, failure_of, unrecovered
from harness.relay.upstream import Destination, Upstream, end_to_end
from harness.support.progress import LedgerLost

_NO_ROOM = "The cap that was approved with --approve-cost has no room for this call."
# RuntimeError: the run has closed its client. OverflowError: the reply is too large.
_FAULTS = (*FAULTS, RuntimeError, OverflowError)
_POLL_SECONDS = 0.05


class _OpenCall(NamedTuple):
    admitted: AdmittedCall
    began: CallBegan
    started: StartedCall
    sent_at: float


class Forwarder:
    def __init__(
        self, review: ReviewKey, secret: str, upstream: Upstream, log: CallLog, seconds: float
    ) -> None:
        self._review, self._secret, self._seconds = review, secret, seconds
        self._upstream, self._log = upstream, log
        self._changed = threading.Condition()
        self._open: dict[int, _OpenCall] = {}  # by number
        self._failures: list[FailedCall] = []
        # By the id of a reply that a later call may continue.
        self._conversations: dict[str, OpeningTexts] = {}
        self._waiting, self._waiting_since, self._waited = 0, 0.0, 0.0
        self._closed = False
        self.calls: list[SettledCall] = []  # in the order sent, once the review is closed
        self.stopped_at: float | None = None  # when the cap or the account first stopped a call of its
        self.capped = False
        self.refused: dict[str, None] = {}  # requests other than model calls, such as for embeddings

    @property
    def waited(self) -> float:
        """Seconds for which a call was held back for room under the cap, which is no fault of the bot's."""
        return self._waited + (time.monotonic() - self._waiting_since if self._waiting else 0)

    def unrecovered(self) -> FailedCall | None:
        return unrecovered(self._failures, self.calls)

    def close(self, patience: float, hurry: threading.Event) -> None:
        """A reply that the bot did not wait for is still billed, so it is given time to end."""
        deadline = time.monotonic() + patience
        with self._changed:
            self._closed = True
            while self._open and time.monotonic() < deadline and not hurry.is_set():
                self._changed.wait(_POLL_SECONDS)
            for call in list(self._open.values()):
                self._settle(call, Exchange(body="the review ended before its reply did", fault="timeout"))
            while self._waiting:  # each gets its turn at the budget, and gives it back
                self._changed.wait()
            self.calls.sort(key=lambda call: call.sent_at)

    def respond(self, request: BotRequest) -> Response:
        try:
            seller, admitted = admit_request(request, self._secret, self._upstream)
            to = self._destination(seller, request, admitted)
            if admitted is None:
                return self._pass_on(to, request)
            call = self._start(admitted)
        except Refused as refused:
            if refused.model_call:
                failed = FailedCall("request", str(refused), refused.conversation, time.monotonic())
                self._failures.append(failed)
            elif refused.status == NOT_SERVED:
                self.refused[unserved(request)] = None
            return refusal(refused.status, str(refused))
        except LedgerLost as lost:
            return refusal(400, str(lost))
        return self._forward(to, request, call)

    def _destination(self, seller: str, request: BotRequest, admitted: AdmittedCall | None) -> Destination:
        try:
            to = self._upstream.destination(seller, request)
        except HarnessError as error:
            raise Refused(400, str(error), model_call=admitted is not None) from error
        if admitted and not admitted.offer.free and to.permit.cap is None:
            why = f"{admitted.request.model} is paid, and no spending was approved. Add --approve-cost USD."
            raise Refused(400, why, model_call=True)
        return to

    def _start(self, admitted: AdmittedCall) -> _OpenCall:
        """Raises Refused or LedgerLost."""
        sent_at, offer, amount = time.monotonic(), admitted.offer, admitted.reservation
        with self._changed:
            self._require_going()
            if not self._waiting:
                self._waiting_since = sent_at
            self._waiting += 1
        has_room = self._log.reserve(offer, amount)
        with self._changed:
            if self._waiting == 1:
                self._waited = self.waited
            self._waiting -= 1
            self._changed.notify_all()
            self.capped |= not (has_room or self._closed)
            try:
                self._require_going()
            except Refused:
                if has_room:
                    self._log.release(offer, amount)
                raise
            began, started = self._log.start(self._review, admitted.request, offer, amount)
            call = self._open[began.number] = _OpenCall(admitted, began, started, sent_at)
            return call

    def _require_going(self) -> None:
        if self._closed:
            raise Refused(400, "This review has ended.", model_call=False)
        if self.capped or self._log.account_error:
            self.stopped_at = self.stopped_at or time.monotonic()
            why = _NO_ROOM if self.capped else f"The run has stopped: {self._log.account_error}"
            raise Refused(400, why, model_call=False)

    def _pass_on(self, to: Destination, request: BotRequest) -> Response:
        try:
            with closing(self._upstream.send(to, request, request.body, self._seconds)) as reply:
                return self._response(reply, self._upstream.keys.data(reply.read()))
        except _FAULTS as error:
            return refusal(502, self._fault(error, to).body)

    def _forward(self, to: Destination, request: BotRequest, call: _OpenCall) -> Response:
        edited = asking_for_usage(call.admitted)
        try:
            reply = self._upstream.send(to, request, edited or request.body, self._seconds)
            answered_at = time.monotonic()
            events = reply.is_success and "text/event-stream" in reply.headers.get("content-type", "")
            passing = PassingReply(call.admitted, self._upstream.keys, events=events, hide_usage=bool(edited))
            if events or (reply.is_success and "content-length" not in reply.headers):
                return self._response(reply, self._stream(to, reply, passing, call, answered_at))
            with closing(reply):
                data = b"".join(map(passing.feed, reply.iter_bytes())) + passing.finish()
        except _FAULTS as error:
            fault = self._fault(error, to)
            self._settle(call, fault)
            return refusal(502, fault.body)
        self._settle(call, passing.exchange(reply.status_code), answered_at)
        return self._response(reply, data)

    def _stream(
        self,
        to: Destination,
        reply: httpx2.Response,
        passing: PassingReply,
        call: _OpenCall,
        answered_at: float,
    ) -> Generator[bytes, None, None]:
        broke, listening = None, True
        try:
            # The empty chunk sends the headers at once. A bot that hangs up is billed for the rest too.
            for chunk in chain([b""], map(passing.feed, reply.iter_bytes())):
                if call.began.number not in self._open:  # the review gave up on it
                    return
                try:
                    if listening:
                        yield chunk
                except GeneratorExit:
                    listening = False
        except _FAULTS as error:
            broke = self._fault(error, to).body
        finally:
            reply.close()
            last = passing.finish()
            self._settle(call, passing.exchange(reply.status_code, broke), answered_at)
        if broke:
            raise ConnectionAbortedError(broke)  # the bot sees its stream break, as it would have
        if listening:
            yield last

    def _fault(self, error: Exception, to: Destination) -> Exchange:
        fault = failed_exchange(error, to.url)
        return fault._replace(body=self._upstream.keys.plain(fault.body))

    def _response(self, reply: httpx2.Response, body: bytes | Generator[bytes, None, None]) -> Response:
        hidden = self._upstream.keys.plain
        sent = [
            (name.decode("latin-1"), hidden(value.decode("latin-1"))) for name, value in reply.headers.raw
        ]
        # Without its `Location`, the bot cannot follow a redirect either.
        headers = end_to_end(sent, "content-type", "location")
        return Response(
            reply.status_code, reply.headers.get("content-type", "application/json"), body, headers
        )

    def _settle(self, call: _OpenCall, exchange: Exchange, answered_at: float | None = None) -> None:
        request, offer, began = call.admitted.request, call.admitted.offer, call.began
        result = _interpret(exchange, call.admitted)
        with self._changed:
            if self._open.pop(began.number, None) is None:  # the review gave up on it
                return
            self._changed.notify_all()
            if result.error == "account":  # before its money is released to a call that waits for it
                self.stopped_at = self.stopped_at or time.monotonic()
                self._log.account_error = self._log.account.shown(result.detail)
            seconds = round((datetime.now(UTC) - began.at).total_seconds(), 3)
            sent = Call(role=began.reviewer, agent=began.reviewer, at=began.at.timestamp())
            sent.seconds, sent.status = seconds, exchange.status
            with suppress(LedgerLost):  # the run sees that in the account, and stops
                ended, others = self._log.account.end(call.started, sent, result)
                conversation = self._conversation(request, result.reply.id)
                settled = SettledCall(
                    request, offer, ended, others, result.error, conversation, call.sent_at, answered_at
                )
                self.calls.append(settled)
                if result.error and not self._closed:
                    self._failures.append(failure_of(settled))

    def _conversation(self, request: ModelRequest, reply_id: str | None) -> OpeningTexts:
        """Where the provider holds the history, a call is of the conversation of the reply that it names."""
        opening = request.opening
        if request.previous:
            opening = self._conversations.get(request.previous, frozenset([f"{request.previous}\0"]))
        if reply_id:
            self._conversations[reply_id] = opening
        return opening


def _interpret(exchange: Exchange, admitted: AdmittedCall) -> Interpretation:
    """Whether an answer that was cut at its cap or refused is any use is for the bot to say."""
    result = interpret(exchange, "probe", admitted.offer.provider, 0)
    reply = result.reply
    if reply.usage is None:
        return result
    reply = structs.replace(reply, usage=with_lifetime(reply.usage, long=admitted.request.asks_long_lifetime))
    counted_to_the_end = reply.usage is not None and reply.usage.output is not None
    if counted_to_the_end and reply.stop is None and 200 <= (exchange.status or 0) < 300:
        return Interpretation("pass", reply=reply)
    return result._replace(reply=reply)
