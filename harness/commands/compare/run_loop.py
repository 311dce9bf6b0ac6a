"""Does what `next_step` says, until that or the money stops the run. Only reviews run on other threads."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from harness.commands.compare.bots import Bots
from harness.commands.compare.commentary import Commentary
from harness.commands.compare.ledger_reviews import LedgerReviews
from harness.commands.compare.next_step import DueReview, StartReviews, StopRun, next_step
from harness.commands.compare.paid_review import PaidReviews, ReviewDone
from harness.commands.compare.rule import Standard
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.trouble import RESUME
from harness.core.errors import HarnessError
from harness.core.money import ZERO, dollars, exact
from harness.relay.call_log import ReviewKey
from harness.relay.process import interruptible


class EarlyEnd(NamedTuple):
    why: str
    void: tuple[int, ...] = ()  # reviews that a resume does again
    capped: bool = False


class RunLoop:
    def __init__(
        self,
        bots: Bots,
        paid: PaidReviews,
        standard: Standard,
        commentary: Commentary,
        unreadable: frozenset[str],
    ) -> None:
        """`unreadable` are the reviewers whose output could not be read in the rehearsal."""
        self._bots, self._paid, self._standard, self._commentary = bots, paid, standard, commentary
        self._log, self._ledger = paid.log, paid.log.ledger
        self._reviews, self._unreadable = LedgerReviews(bots, self._ledger, paid.outputs), unreadable
        self._running: dict[Future[ReviewDone], DueReview] = {}
        self._number = self._ledger.last_review

    def so_far(self) -> ReviewsSoFar:
        with self._log.lock:
            return self._reviews.so_far(self._unreadable)

    def run(self, at_once: int) -> EarlyEnd | None:
        with interruptible(), ThreadPoolExecutor(at_once) as pool:
            try:
                early = self._until_stopped(pool, at_once)
            finally:
                self._paid.stopping.set()
        if self._log.account.lost:
            raise self._log.account.lost
        return early

    def _until_stopped(self, pool: ThreadPoolExecutor, at_once: int) -> EarlyEnd | None:
        outside = None  # a reason to stop that the reviews do not show
        while True:
            so_far = self.so_far()
            self._commentary.on_progress(so_far)
            step = next_step(so_far, self._standard, self._running.values(), at_once - len(self._running))
            if isinstance(step, StartReviews) and outside is None:
                self._running |= {self._start(due, pool): due for due in step.reviews}
            if not self._running:
                return self._early_end(step, outside)
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                del self._running[future]
                reason = self._collect(future)
                outside = outside or reason

    def _start(self, due: DueReview, pool: ThreadPoolExecutor) -> Future[ReviewDone]:
        with self._log.lock:
            earlier = (each for each in self._ledger.reviews.values() if (each.reviewer, each.change) == due)
            paid_for = next((each for each in earlier if each.ending == "to_read"), None)
        if paid_for:
            return pool.submit(self._paid.read_saved, paid_for)
        self._number += 1
        key = ReviewKey(self._number, *due)
        return pool.submit(
            self._paid.run, key, self._bots.command(due.reviewer), self._ledger.changes[due.change]
        )

    def _collect(self, future: Future[ReviewDone]) -> EarlyEnd | None:
        try:
            done = future.result()
        except (HarnessError, OSError) as error:
            return EarlyEnd(f"A review could not be run: {error} Fix that, and {RESUME}.")
        self._commentary.on_review(done)
        if done.capped:
            return self._at_cap()
        if self._log.account_error:
            why = self._log.account_error.rstrip(".")
            return EarlyEnd(f"No call can get through to the provider ({why}). Fix that, and {RESUME}.")
        return self._past_cap()

    def _early_end(self, step: StartReviews | StopRun, outside: EarlyEnd | None) -> EarlyEnd | None:
        """A cap that was reached matters only if there was more to run."""
        if passed := self._past_cap():
            return passed
        if isinstance(step, StopRun):
            return step.trouble and EarlyEnd(*step.trouble)
        return outside

    def _at_cap(self) -> EarlyEnd:
        with self._log.lock:
            ended = (each for each in self._ledger.calls.values() if each.ended)
            unknown = sum((each.held for each in ended if each.call.cost.usd is None), ZERO)
        held_back = f" Calls of unknown cost hold {dollars(unknown)} of it." if unknown else ""
        cap = exact(self._ledger.starts[-1].cap or ZERO)
        why = (
            f"The run stopped at its cap of ${cap}, which had no room for the next call's worst"
            f" case.{held_back}"
        )
        return EarlyEnd(why, capped=True)

    def _past_cap(self) -> EarlyEnd | None:
        if not self._log.account.budget.is_passed:
            return None
        with self._log.lock:
            cap, held = self._ledger.starts[-1].cap or ZERO, self._ledger.held
        return EarlyEnd(
            f"The cap of ${exact(cap)} was passed: the calls took {dollars(held)}. A provider's own tools,"
            " such as web search, or a gateway's own prices or models cost more than can be reserved for a"
            " call.",
            capped=True,
        )
