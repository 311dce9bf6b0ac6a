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
from harness.live.flight import Flight, answer_of
from harness.live.gate import Permit
from harness.live.loop import run_to_end
from harness.live.outcome import Interpretation, interpret
from harness.live.rejections import Rejections
from harness.prices.offers import Offer

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 0.5, 8.0, 120.0


def fly(permit: Permit, flights: Sequence[Flight], account: Account) -> None:
    run_to_end(_Engine(permit, account).run(flights))


class _Engine:
    def __init__(self, permit: Permit, account: Account) -> None:
        self._permit, self._account, self._budget = permit, account, account.budget
        self._slots = asyncio.Semaphore(permit.concurrency)
        self._rejections = Rejections()
        self._clients: dict[str, Client] = {}

    async def run(self, flights: Sequence[Flight]) -> None:
        try:
            await asyncio.gather(*map(self._lane, flights))
        finally:
            for client in self._clients.values():
                await client.close()

    def _client(self, offer: Offer) -> Client:
        if offer.provider.name not in self._clients:
            self._clients[offer.provider.name] = Client(self._permit, offer)
        return self._clients[offer.provider.name]

    async def _lane(self, flight: Flight) -> None:
        async with self._slots:
            wave = flight.next_wave(None)
            while wave:
                calls = await self._wave(flight, wave)
                wave = None if flight.stop else flight.next_wave(list(map(answer_of, wave, calls)))
            if flight.stop:
                self._account.record(Stopped(flight.lane, flight.stop))
            elif flight.open_ended:
                self._account.record(Done(flight.lane))

    async def _wave(self, flight: Flight, wave: list[Request]) -> list[Call]:
        """Each agent's last attempt, or none if the wave cannot start."""
        calls = {request.agent: call for request in wave if (call := flight.finished(request))}
        while not flight.stop and (due := [request for request in wave if request.agent not in calls]):
            # A claim for nothing waits until a call in flight has shown what a gateway charges.
            await asyncio.wrap_future(self._budget.reserve(dict.fromkeys(map(_model, due), ZERO)))
            if first := next((request for request in due if self._budget.goes_alone(_model(request))), None):
                flight.send_ahead(first, due)
                due = [first]
            if await self._may_start(flight, due):
                flight.began = flight.began or time.monotonic()
                ended = await asyncio.gather(*(self._task(flight, request) for request in due))
                calls |= zip((request.agent for request in due), ended, strict=True)
        return [] if flight.stop else [calls[request.agent] for request in wave]

    async def _may_start(self, flight: Flight, due: list[Request]) -> bool:
        for request in due:
            self._client(request.template.role.offer)  # importing an SDK must not count as latency
        if flight.began and self._permit.live.settle_ms:
            await pause(self._permit.live.settle_ms / 1000)
        return await self._reserve(flight, due)

    async def _reserve(self, flight: Flight, due: Sequence[Request]) -> bool:
        worst: dict[str, Decimal] = {}
        for request in due:
            worst[_model(request)] = worst.get(_model(request), ZERO) + flight.reservation(request)
        if not await asyncio.wrap_future(self._budget.reserve(worst)):
            flight.stop = "budget"
            return False
        if any(map(self._doomed, due)):  # asked last, since another series may have met it meanwhile
            self._budget.release(worst)
            flight.stop = "rejected"
            return False
        return True

    def _doomed(self, request: Request) -> bool:
        return self._rejections.foreseen(request.template.role.offer, marked=is_marked(request.prompt))

    async def _task(self, flight: Flight, request: Request) -> Call:
        """The first attempt's money is already reserved, with its wave."""
        asked_again, tries = False, 0
        while True:
            tries += 1
            call, result, retry_after = await self._attempt(flight, request, flight.tried(request) + tries)
            if result.error == "text" or self._doomed(request):
                flight.stop = "rejected"
            retry = (result.next == "again" and not asked_again) or (
                result.next == "wait" and (retry_after or 0) <= _LONGEST_RETRY_AFTER
            )
            if flight.stop or not retry or tries >= self._permit.live.max_attempts:
                return flight.ended(request, call)
            if result.next == "wait":
                backoff = min(_FIRST_PAUSE * 2 ** (tries - 1), _LONGEST_PAUSE) * random.uniform(0.75, 1)
                await pause(retry_after or backoff)
            asked_again |= result.next == "again"
            if flight.stop or not await self._reserve(flight, [request]):
                return call

    async def _attempt(
        self, flight: Flight, request: Request, number: int
    ) -> tuple[Call, Interpretation, float | None]:
        role, reserved = request.template.role, flight.reservation(request)
        offer, at = role.offer, datetime.now(UTC)
        body = flight.body(request, self._account.mask)
        started = StartedCall(offer, reserved, flight.lane, End)
        self._account.start(
            started, Start(flight.lane, role.name, number, at, reserved, role.stage, request.agent)
        )
        start = time.monotonic()
        call = flight.starting(request, number, at, start)
        deadline_ms = self._permit.live.deadline_ms(role.output_cap)
        exchange = await self._client(offer).send(offer.api, body, deadline_ms)
        call.seconds, call.status = round(time.monotonic() - start, 3), exchange.status

        result = _interpret(exchange, request)
        call.text = result.reply.text or None
        self._rejections.note(offer, result, connected=exchange.fault != "unsent")
        call = self._account.end(started, call, result).call
        flight.heard(request, call, start)
        return call, result, exchange.retry_after


def _model(request: Request) -> str:
    return request.template.role.offer.model.name


def _interpret(exchange: Exchange, request: Request) -> Interpretation:
    template = request.template
    sent = (size(request.prompt) - template.schema_tokens) / template.counter.overcount
    return interpret(exchange, template.role.writes, template.role.offer.provider, int(sent))
