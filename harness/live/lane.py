"""One lane of the ledger in progress: what it has sent, what it has heard, and whether it should go on."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from itertools import takewhile
from typing import Any

import msgspec

from harness.bot.conduct import Answer, Waves
from harness.bot.review_plan import Request
from harness.bot.series import Series
from harness.bot.stages import Role
from harness.cache.guard import Watch, judge
from harness.core.call import Call
from harness.ledger.schema import Stop
from harness.support.secrets import Mask
from harness.wire.answer import read_review

_CUT_OFF_IN_A_ROW = 2


class LiveLane:
    def __init__(
        self,
        number: int,
        waves: Waves,
        series: Series,
        earlier: Sequence[Call],
        *,
        open_ended: bool,
        stop_on_miss: bool,
    ) -> None:
        """`earlier` are its attempts from before the run was resumed."""
        self.number, self.open_ended = number, open_ended
        self.began = 0.0
        self.stop: Stop | None = None
        self._waves, self._cold, self._earlier, self._stop_on_miss = waves, series.cold, earlier, stop_on_miss
        self._watch = Watch(series.expects)
        self._nonce = _nonce()
        self._apart: set[str] = set()  # agents that have a nonce of their own
        self._sent: list[Request] = []
        self._reservations: dict[str, Decimal] = {}
        self._cut_off = 0
        self._owing: Role | None = None  # that of a task which a resume would send again

    def next_wave(self, answers: Sequence[Answer | None] | None) -> list[Request] | None:
        try:
            wave = next(self._waves) if answers is None else self._waves.send(answers)
        except StopIteration as ended:
            self.stop = ended.value and _stop_after(ended.value.roles[0])
            return None
        if self._owing and self._owing.stage != wave[0].template.role.stage:
            self.stop = _stop_after(self._owing)  # later stages would have to be paid for twice
        elif self._cut_off >= _CUT_OFF_IN_A_ROW:
            self.stop = "cut_off"
        return None if self.stop else wave

    def finished(self, request: Request) -> Call | None:
        """The attempt that finished this task before the run was resumed."""
        return next((c for c in reversed(self._earlier) if c.agent == request.agent and c.finished), None)

    def tried(self, request: Request) -> int:
        return sum(call.agent == request.agent for call in self._earlier)

    def reservation(self, request: Request) -> Decimal:
        """Worked out once, so that what is released is what was reserved."""
        if request.agent not in self._reservations:
            self._reservations[request.agent] = request.reservation
        return self._reservations[request.agent]

    def send_ahead(self, request: Request, wave: Sequence[Request]) -> None:
        """Calls that start together read nothing from each other, so one that goes first must not warm the
        cache for the rest. It gets a nonce of its own."""
        if any(other is not request and _could_share(other, request) for other in wave):
            self._apart.add(request.agent)

    def body(self, request: Request, mask: Mask) -> dict[str, Any]:
        """Without any secret of the environment that the diff holds."""
        return request.body(
            _nonce() if self._cold or request.agent in self._apart else self._nonce, mask.plain
        )

    def starting(self, request: Request, attempt: int, at: datetime, now: float) -> Call:
        template, role = request.template, request.template.role
        sightings = role.offer.model.cache.sightings
        call = Call(
            model=role.offer.model.name,
            at=at.timestamp(),
            agent=request.agent,
            role=role.name,
            stage=role.stage,
            attempt=attempt,
            offset=round(now - self.began, 3),
            unshared=self._cold or not any(_could_share(request, sent) for sent in self._sent),
            expect=self._watch.expectation(template.scope, request.prompt, request.shared, sightings, now),
        )
        self._sent.append(request)
        return call

    def heard(self, request: Request, call: Call, start: float) -> None:
        if call.unbilled and call.usage is None:  # turned away unread
            self._sent.remove(request)
        if call.outcome == "pass" or (call.usage and call.failure != "provider" and not call.unbilled):
            self._watch.answered(request.template.scope, request.prompt, request.shared, request.agent, start)
        if self._stop_on_miss and judge(call, request.template.role.offer):
            self.stop = "guard"

    def ended(self, request: Request, call: Call) -> Call:
        """Note a task's last attempt."""
        if call.failure == "truncation":
            self._cut_off += 1
        elif call.outcome == "pass" and self._cut_off < _CUT_OFF_IN_A_ROW:
            self._cut_off = 0
        if not call.finished:
            self._owing = request.template.role
        return call


def answer_of(request: Request, call: Call) -> Answer | None:
    if call.outcome != "pass":
        return None
    text, findings = call.text or "", None
    if request.template.role.writes == "findings":
        findings = tuple(msgspec.json.encode(finding).decode() for finding in read_review(text).findings)
    return Answer(text=text, findings=findings, usage=call.usage)


def _stop_after(role: Role) -> Stop:
    return "digest" if role.writes == "digest" else "stage"


def _nonce() -> str:
    return secrets.token_hex(6)


def _could_share(request: Request, sent: Request) -> bool:
    """Whether two prompts under one nonce may begin alike for long enough to be cached."""
    rules = request.template.role.offer.model.cache
    alike = takewhile(lambda pair: pair[0].id == pair[1].id, zip(request.prompt, sent.prompt, strict=False))
    return (
        not rules.confirmed
        or sum(ours.tokens for ours, _ in alike) * request.template.counter.margin >= rules.minimum
    )
