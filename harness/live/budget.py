"""Money is reserved before a request starts, so that the cap holds whatever is in flight."""

import threading
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future
from decimal import Decimal

from harness.core.money import ZERO
from harness.live.needs import Spent

# The worst case of some calls at list prices, by the model that they ask for.
Reservation = Mapping[str, Decimal]


class Budget:
    """Threads and event loops may both use it: a claim's answer is a future, which either can wait for."""

    def __init__(self, cap: Decimal | None, spent: Spent) -> None:
        self._cap, self._spent = cap, spent
        self._in_flight: dict[str, Decimal] = {}
        # First come, first served, or small calls would keep a large one waiting for ever.
        self._waiting: deque[tuple[Reservation, Future[bool]]] = deque()
        self._lock = threading.RLock()

    @property
    def is_passed(self) -> bool:
        return self._cap is not None and self._spent.held > self._cap

    def goes_alone(self, model: str) -> bool:
        """A gateway's first charge for a model may be any multiple of ours, so only one call risks it."""
        return self._cap is not None and model in self._spent.untried

    def reserve(self, claim: Reservation) -> Future[bool]:
        """True once calls in flight have freed enough. False when even that would not do."""
        answer: Future[bool] = Future()
        with self._lock:
            self._waiting.append((claim, answer))
            self._answer_claims()
        return answer

    def release(self, claim: Reservation) -> None:
        """Call it after adding what the calls took to `spent`."""
        with self._lock:
            for model, amount in claim.items():
                self._in_flight[model] -= amount
            self._answer_claims()

    def _answer_claims(self) -> None:
        while self._waiting and (has_room := self._has_room(self._waiting[0][0])) is not None:
            claim, answer = self._waiting.popleft()
            if not answer.set_running_or_notify_cancel():
                continue
            for model, amount in claim.items() if has_room else ():
                self._in_flight[model] = self._in_flight.get(model, ZERO) + amount
            answer.set_result(has_room)

    def _has_room(self, claim: Reservation) -> bool | None:
        """None: that depends on the calls in flight."""
        if self._cap is None:
            return True
        in_flight = self._spent.as_charged(self._in_flight)
        if in_flight and any(map(self.goes_alone, claim)):
            return None
        needed = self._spent.held + self._spent.as_charged(claim)
        if needed > self._cap:
            return False
        return True if needed + in_flight <= self._cap else None
