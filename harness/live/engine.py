"""Drive reviews live, wave by wave, with the retries that each outcome allows."""

import asyncio
import random
import time
from asyncio import sleep as pause
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal

from harness.bot.review_plan import Request
from harness.core.call import Call
from harness.core.money import ZERO
from harness.core.prompt import is_marked, size
from harness.ledger.schema import Done, End, Start, Stopped
from harness.live.account import Account, StartedCall
from harness.live.client import Client
from harness.live.exchange import Exchange
from harness.live.gate import Permit
from harness.live.lane import LiveLane, answer_of
from harness.live.loop import run_to_end
from harness.live.outcome import Interpretation, interpret
from harness.live.rejections import Rejections
from harness.prices.offers import Offer

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 0.5, 8.0, 120.0


def run_lanes(permit: Permit, lanes: Sequence[LiveLane], account: Account) -> None:
    run_to_end(_Engine(permit, account).run(lanes))


class _Engine:
    def __init__(self, permit: Permit, account: Account) -> None:
        self._permit, self._account, self._budget = permit, account, account.budget
        self._slots = asyncio.Semaphore(permit.concurrency)
        self._rejections = Rejections()
        self._clients: dict[str, Client] = {}

    async def run(self, lanes: Sequence[LiveLane]) -> None:
        try:
            await asyncio.gather(*map(self._run_lane, lanes))
        finally:
            for client in self._clients.values():
                await client.close()

    def _client(self, offer: Offer) -> Client:
        if offer.provider.name not in self._clients:
            self._clients[offer.provider.name] = Client(self._permit, offer)
        return self._clients[offer.provider.name]

    async def _run_lane(self, lane: LiveLane) -> None:
        async with self._slots:
            wave = lane.next_wave(None)
            while wave:
                calls = await self._wave(lane, wave)
                wave = None if lane.stop else lane.next_wave(list(map(answer_of, wave, calls)))
            if lane.stop:
                self._account.record(Stopped(lane.number, lane.stop))
            elif lane.open_ended:
                self._account.record(Done(lane.number))

    async def _wave(self, lane: LiveLane, wave: list[Request]) -> list[Call]:
        """Each agent's last attempt, or none if the wave cannot start."""
        calls = {request.agent: call for request in wave if (call := lane.finished(request))}
        while not lane.stop and (due := [request for request in wave if request.agent not in calls]):
            # A claim for nothing waits until a call in flight has shown what a gateway charges.
            await asyncio.wrap_future(self._budget.reserve(dict.fromkeys(map(_model, due), ZERO)))
            if first := next((request for request in due if self._budget.goes_alone(_model(request))), None):
                lane.send_ahead(first, due)
                due = [first]
            if await self._may_start(lane, due):
                lane.began = lane.began or time.monotonic()
                ended = await asyncio.gather(*(self._task(lane, request) for request in due))
                calls |= zip((request.agent for request in due), ended, strict=True)
        return [] if lane.stop else [calls[request.agent] for request in wave]

    async def _may_start(self, lane: LiveLane, due: list[Request]) -> bool:
        for request in due:
            self._client(request.template.role.offer)  # importing an SDK must not count as latency
        if lane.began and self._permit.live.settle_ms:
            await pause(self._permit.live.settle_ms / 1000)
        return await self._reserve(lane, due)

    async def _reserve(self, lane: LiveLane, due: Sequence[Request]) -> bool:
        worst: dict[str, Decimal] = {}
        for request in due:
            worst[_model(request)] = worst.get(_model(request), ZERO) + lane.reservation(request)
        if not await asyncio.wrap_future(self._budget.reserve(worst)):
            lane.stop = "budget"
            return False
        if any(map(self._doomed, due)):  # asked last, since another series may have met it meanwhile
            self._budget.release(worst)
            lane.stop = "rejected"
            return False
        return True

    def _doomed(self, request: Request) -> bool:
        return self._rejections.foreseen(request.template.role.offer, marked=is_marked(request.prompt))

    async def _task(self, lane: LiveLane, request: Request) -> Call:
        """The first attempt's money is already reserved, with its wave."""
        asked_again, tries = False, 0
        while True:
            tries += 1
            call, result, retry_after = await self._attempt(lane, request, lane.tried(request) + tries)
            if result.error == "text" or self._doomed(request):
                lane.stop = "rejected"
            retry = (result.next == "again" and not asked_again) or (
                result.next == "wait" and (retry_after or 0) <= _LONGEST_RETRY_AFTER
            )
            if lane.stop or not retry or tries >= self._permit.live.max_attempts:
                return lane.ended(request, call)
            if result.next == "wait":
                backoff = min(_FIRST_PAUSE * 2 ** (tries - 1), _LONGEST_PAUSE) * random.uniform(0.75, 1)
                await pause(retry_after or backoff)
            asked_again |= result.next == "again"
            if lane.stop or not await self._reserve(lane, [request]):
                return call

    async def _attempt(
        self, lane: LiveLane, request: Request, number: int
    ) -> tuple[Call, Interpretation, float | None]:
        role, reserved = request.template.role, lane.reservation(request)
        offer, at = role.offer, datetime.now(UTC)
        body = lane.body(request, self._account.mask)
        started = StartedCall(offer, reserved, lane.number, End)
        self._account.start(
            started, Start(lane.number, role.name, number, at, reserved, role.stage, request.agent)
        )
        start = time.monotonic()
        call = lane.starting(request, number, at, start)
        deadline_ms = self._permit.live.deadline_ms(role.output_cap)
        exchange = await self._client(offer).send(offer.api, body, deadline_ms)
        call.seconds, call.status = round(time.monotonic() - start, 3), exchange.status

        result = _interpret(exchange, request)
        call.text = result.reply.text or None
        self._rejections.note(offer, result, connected=exchange.fault != "unsent")
        call = self._account.end(started, call, result).call
        lane.heard(request, call, start)
        return call, result, exchange.retry_after


def _model(request: Request) -> str:
    return request.template.role.offer.model.name


def _interpret(exchange: Exchange, request: Request) -> Interpretation:
    template = request.template
    sent = (size(request.prompt) - template.schema_tokens) / template.counter.overcount
    return interpret(exchange, template.role.writes, template.role.offer.provider, int(sent))
