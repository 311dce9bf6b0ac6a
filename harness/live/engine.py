"""Drive reviews live: reserve the worst case, record the start, send, price, record the end."""

import asyncio
import random
import time
from asyncio import sleep as pause
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal

from msgspec import structs

from harness.billing.price import call_cost
from harness.billing.reserve import held
from harness.bot.review_plan import Request
from harness.core.call import Call
from harness.core.money import ZERO
from harness.core.prompt import is_marked, size
from harness.ledger.convert import stored_call
from harness.ledger.schema import Done, End, Record, Start, Stopped
from harness.live.budget import Budget
from harness.live.client import Client, Exchange
from harness.live.flight import Flight, answer_of
from harness.live.gate import Permit
from harness.live.loop import run_to_end
from harness.live.needs import Spent
from harness.live.outcome import Interpretation, interpret
from harness.live.rejections import Rejections
from harness.prices.offers import Offer

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 0.5, 8.0, 120.0


def fly(permit: Permit, flights: Sequence[Flight], record: Callable[[Record], None], spent: Spent) -> None:
    run_to_end(_Engine(permit, record, spent).run(flights))


class _Engine:
    def __init__(self, permit: Permit, record: Callable[[Record], None], spent: Spent) -> None:
        self._permit, self._record, self._spent = permit, record, spent
        self._budget = Budget(permit.cap, spent)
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
                self._record(Stopped(flight.lane, flight.stop))
            elif flight.open_ended:
                self._record(Done(flight.lane))

    async def _wave(self, flight: Flight, wave: list[Request]) -> list[Call]:
        """Each agent's last attempt, or none if the wave cannot start."""
        calls = {request.agent: call for request in wave if (call := flight.finished(request))}
        while not flight.stop and (due := [request for request in wave if request.agent not in calls]):
            await self._budget.wait_for_charges(set(map(_model, due)))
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
        worst = sum((flight.reservation(request) for request in due), ZERO)
        if not await self._budget.reserve(worst, set(map(_model, due))):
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
            if result.blame == "text" or self._doomed(request):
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
        body = flight.body(request)
        self._record(Start(flight.lane, role.name, number, at, reserved, role.stage, request.agent))
        start = time.monotonic()
        call = flight.starting(request, number, at, start)
        exchange = await self._client(offer).send(
            offer.api, body, self._permit.live.deadline_ms(role.output_cap)
        )
        seconds = round(time.monotonic() - start, 3)

        result = _interpret(exchange, request)
        call = structs.replace(
            call,
            outcome=result.outcome,
            failure=result.failure,
            detail=result.detail,
            seconds=seconds,
            usage=result.reply.usage,
            unbilled=result.unbilled,
            status=exchange.status,
            upstream=result.reply.upstream,
            text=result.reply.text or None,
        )
        call.cost = call_cost(call, offer)
        self._settle(flight, offer, call, result, reserved)
        flight.heard(request, call, start)
        return call, result, exchange.retry_after

    def _settle(
        self, flight: Flight, offer: Offer, call: Call, result: Interpretation, reserved: Decimal
    ) -> None:
        taken = held(offer, reserved, call)
        self._record(End(stored_call(call, flight.lane), result.reply.raw_usage, taken))
        self._rejections.note(offer, result)
        self._spent.add(call, reserved, taken)
        self._budget.release(reserved)


def _model(request: Request) -> str:
    return request.template.role.offer.model.name


def _interpret(exchange: Exchange, request: Request) -> Interpretation:
    template = request.template
    sent = (size(request.prompt) - template.schema_tokens) / template.counter.overcount
    return interpret(exchange, template.role.writes, template.role.offer.provider, int(sent))
