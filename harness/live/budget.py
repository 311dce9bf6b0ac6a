"""Money is reserved before a request starts, so that the cap holds whatever is in flight."""

import asyncio
from collections.abc import Collection
from decimal import Decimal

from harness.core.money import ZERO
from harness.live.needs import Spent


class Budget:
    def __init__(self, cap: Decimal | None, spent: Spent) -> None:
        self._cap = cap
        self._spent = spent
        self._in_flight = ZERO  # at list prices
        self._settled = asyncio.Event()

    def goes_alone(self, model: str) -> bool:
        """A gateway's first charge for a model may be any multiple of ours, so only one call risks it."""
        return self._cap is not None and model in self._spent.untried

    async def wait_for_charges(self, models: Collection[str]) -> None:
        """Until a call in flight has shown what these models cost, or none is left that could."""
        while self._in_flight and any(map(self.goes_alone, models)):
            await self._next_release()

    async def reserve(self, amount: Decimal, models: Collection[str]) -> bool:
        """Wait for calls in flight to free enough. False when even that would not do."""
        spent = self._spent
        while self._cap is not None:
            await self.wait_for_charges(models)
            if spent.held + amount * spent.markup > self._cap:
                return False
            if spent.held + (self._in_flight + amount) * spent.markup <= self._cap:
                break
            await self._next_release()
        self._in_flight += amount
        return True

    async def _next_release(self) -> None:
        self._settled.clear()
        await self._settled.wait()

    def release(self, reserved: Decimal) -> None:
        self._in_flight -= reserved
        self._settled.set()
