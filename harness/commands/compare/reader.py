"""The model that reads reviews in free text. Its calls go through the relay's one paid path."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from harness.commands.compare.bot_run import new_secret
from harness.commands.compare.ledger_reviews import spent_by_model
from harness.commands.compare.reader_request import answer_in, reader_request, signed_request
from harness.ledger.comparison import READER, ReaderChosen, ReviewEnded, StoredFinding
from harness.ledger.convert import recast
from harness.quality.findings import resolve
from harness.quality.reading import MOST_CHARACTERS, ReadReview, read_answer
from harness.relay.admission import AdmittedCall
from harness.relay.call_log import CallLog, ReviewKey
from harness.relay.forwarding import Forwarder
from harness.relay.upstream import Upstream

_TRIES = 2  # for an answer that fits
_PAUSES = (2, 10, 30)  # seconds, before each new try after a rate limit or an outage
_SECONDS = 300  # for one reply


class RunStopped(Exception):
    """The cap, the account or the user has stopped the run, so the review stays to be read."""

    def __init__(self, *, capped: bool) -> None:
        self.capped = capped


class _Attempt(NamedTuple):
    answer: str | None  # None: the call failed
    why: str = ""
    is_the_providers: bool = False


class ReviewReader:
    """Several threads use it at once."""

    def __init__(
        self,
        log: CallLog,
        upstream: Upstream,
        todays: str,
        rehearsed: Sequence[AdmittedCall],
        stopping: threading.Event,
    ) -> None:
        """`todays` is the first reviewer that is a command. Its rehearsed calls show which API to use."""
        self._todays = todays
        self._log, self._upstream, self._rehearsed, self._stopping = log, upstream, rehearsed, stopping
        self._locks: dict[str | None, threading.Lock] = defaultdict(threading.Lock)
        self._answers: dict[str | None, ReadReview | str] = {}  # by digest; a text says why there is none

    def read(self, review: ReviewEnded, text: str, paths: Sequence[str]) -> ReviewEnded:
        """The review as it is once read. The same text is read once. Raises RunStopped."""
        with self._log.lock:
            lock, model = self._locks[review.digest], self._model()
        with lock:
            if earlier := self._read_before(review):
                found = {
                    name: getattr(earlier, name) for name in ("findings", "read_by", "places", "places_taken")
                }
                return with_findings(structs.replace(review, **found))
            if review.digest not in self._answers:
                self._answers[review.digest] = self._ask(review, text, model)
        answer = self._answers[review.digest]
        review = structs.replace(review, read_by=model)
        if isinstance(answer, str):
            return structs.replace(review, ending="unread", why=answer)
        if not answer.reviewed:
            why = exit_fault(review.status) or "what it wrote is no review"
            return structs.replace(review, ending="failed", why=why)
        findings = (
            recast(each, StoredFinding, file=each.file and resolve(each.file, paths))
            for each in answer.findings
        )
        return with_findings(
            structs.replace(
                review, findings=tuple(findings), places=answer.places, places_taken=answer.places_taken
            )
        )

    def _model(self) -> str:
        """Once chosen it stays, so that every variant is read alike."""
        ledger = self._log.ledger
        if ledger.reader is None:
            calls = [each for each in ledger.calls.values() if each.began.reviewer == self._todays]
            spent = spent_by_model(calls)
            model = max(spent, key=spent.__getitem__, default=likely_reader(self._rehearsed).request.model)
            self._log.record(ReaderChosen(model=model))
        assert ledger.reader
        return ledger.reader

    def _read_before(self, review: ReviewEnded) -> ReviewEnded | None:
        with self._log.lock:
            read = (
                each
                for each in self._log.ledger.reviews.values()
                if each.read_by and each.ending == "findings"
            )
            return next((each for each in read if each.digest == review.digest), None)

    def _ask(self, review: ReviewEnded, text: str, model: str) -> ReadReview | str:
        if len(text) > MOST_CHARACTERS:
            return f"it is over the limit of {MOST_CHARACTERS:,} characters for a model to read"
        why, plain = "", False
        for _ in range(_TRIES):
            attempt = self._patiently(review, text, model, plain=plain)
            if attempt.answer is None:
                why, plain = f"the call to {model} failed ({attempt.why.rstrip('.')})", True
                if attempt.is_the_providers:
                    break
                continue
            try:
                return read_answer(attempt.answer, text)
            except ValueError as error:
                why = self._log.account.shown(f"{model}'s answer did not fit, since {error}")
        return why

    def _patiently(self, review: ReviewEnded, text: str, model: str, *, plain: bool) -> _Attempt:
        for pause in _PAUSES:
            attempt = self._call(review, text, model, plain=plain)
            if not attempt.is_the_providers:
                return attempt
            self._stopping.wait(pause)
        return self._call(review, text, model, plain=plain)

    def _call(self, review: ReviewEnded, text: str, model: str, *, plain: bool) -> _Attempt:
        if self._stopping.is_set():
            raise RunStopped(capped=False)
        alike = (each for each in self._rehearsed if each.request.model == model)
        route = next(alike, likely_reader(self._rehearsed)).route
        path, body = reader_request(
            route, self._upstream.offer(route.seller, model), model, text, plain=plain
        )
        secret = new_secret()
        relay = Forwarder(
            ReviewKey(review.number, READER, review.change), secret, self._upstream, self._log, _SECONDS
        )
        reply = relay.respond(signed_request(path, body, secret, route.form))
        try:
            data = reply.body if isinstance(reply.body, bytes) else b"".join(reply.body)
        except ConnectionAbortedError:  # the relay has noted it as a failed call
            data = b""
        relay.close(0, self._stopping)
        if relay.stopped_at or self._log.account.lost:
            raise RunStopped(capped=relay.capped)
        if failed := relay.unrecovered():
            return _Attempt(None, failed.why, failed.is_the_providers)
        return _Attempt(answer_in(data, route.form))


def likely_reader(rehearsed: Sequence[AdmittedCall]) -> AdmittedCall:
    return max(rehearsed, key=lambda call: call.reservation)


def exit_fault(status: int) -> str:
    return f"it exited with status {status}" if status else ""


def with_findings(review: ReviewEnded) -> ReviewEnded:
    """Several bots exit with an error when they find something, so a finding excuses that."""
    if review.status and not review.findings:
        return structs.replace(review, ending="failed", why=exit_fault(review.status))
    return structs.replace(review, ending="findings", why="")
