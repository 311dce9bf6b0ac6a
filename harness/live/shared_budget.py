"""The budget, for calls that come on threads."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from harness.core.call import Call
from harness.live.budget import Budget
from harness.live.needs import Spent


class SharedBudget:
    """All its sums are done on one event loop, in the order in which they are asked for."""

    def __init__(self, cap: Decimal | None, spent: Spent, loop: asyncio.AbstractEventLoop) -> None:
        self._cap, self._spent, self._loop = cap, spent, loop
        self._budget = Budget(cap, spent)
        self._queue = asyncio.Lock()  # or small calls would keep a large one waiting for ever

    def expect(self, model: str) -> None:
        """Its seller sets its own prices, so its first call goes alone."""
        self._loop.call_soon_threadsafe(self._spent.untried.add, model)

    def reserve(self, amount: Decimal, model: str) -> bool:
        """Waits for calls in flight to free enough. False when even that would not do."""

        async def in_turn() -> bool:
            async with self._queue:
                return await self._budget.reserve(amount, [model])

        return asyncio.run_coroutine_threadsafe(in_turn(), self._loop).result()

    def release(self, reserved: Decimal) -> None:
        """For a call that was not sent after all."""
        self._loop.call_soon_threadsafe(self._budget.release, reserved)

    def settle(self, call: Call, reserved: Decimal, held: Decimal) -> bool:
        """Whether what is spent is still within the cap."""

        async def add() -> bool:
            self._spent.add(call, reserved, held)
            self._budget.release(reserved)
            return self._cap is None or self._spent.held <= self._cap

        return asyncio.run_coroutine_threadsafe(add(), self._loop).result()


@contextmanager
def shared_budget(cap: Decimal | None, spent: Spent) -> Iterator[SharedBudget]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield SharedBudget(cap, spent, loop)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
