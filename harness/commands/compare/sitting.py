"""One sitting of an approved run: which review starts next, and when to stop."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from harness.commands.compare.lineup import Lineup
from harness.commands.compare.referee import Referee, Refereed
from harness.commands.compare.reviewers import is_given_up, last_review
from harness.commands.compare.scores import Scores, Standard
from harness.commands.compare.spending import unpriced_warning
from harness.commands.compare.words import outlook, review_line, twins_warning
from harness.commands.compare.workload import shuffled
from harness.core.errors import HarnessError
from harness.core.money import ZERO, dollars, exact
from harness.ledger.comparison import PlannedChange, ReviewEnded, VariantStopped
from harness.relay.call_log import ReviewKey
from harness.relay.process import interruptible
from harness.support.progress import Event, Progress

_FIRST_FEW = 3
_OUTLOOK_CHANGES = 5
_LOOK_SPACING = 20
_RESUME = "repeat the command with --resume and this run's folder"


class Halt(NamedTuple):
    why: str
    void: tuple[int, ...] = ()  # reviews that a resumed run does again, since they say nothing of the bot


class Conductor:
    """It runs on the caller's thread, and only reviews run on others."""

    def __init__(self, lineup: Lineup, referee: Referee, standard: Standard, progress: Progress) -> None:
        self._lineup, self._referee, self._standard, self._progress = lineup, referee, standard, progress
        self._log, self._ledger = referee.log, referee.log.ledger
        self._running: dict[Future[Refereed], ReviewKey] = {}
        self._number, self._ended = self._ledger.last_review, 0
        self._given_up: list[str] = []  # changes, in a row
        self._next_look, self._told = 1, set[str]()
        self._halt: Halt | None = None

    def conduct(self, at_once: int, doubted: Sequence[str]) -> Halt | None:
        """`doubted` are the reviewers whose output could not be read in the rehearsal either."""
        changes = deque(shuffled(self._ledger.changes.values()))
        with interruptible(), ThreadPoolExecutor(at_once) as pool:
            try:
                self._look()
                while changes and not self._halt and self._is_unproven():
                    self._review([changes.popleft()], pool, at_once)
                    self._halt = self._halt or self._bad_start(doubted, last=not changes)
                self._review(changes, pool, at_once)
            finally:
                self._referee.ending_now.set()
        if self._log.account.lost:
            raise self._log.account.lost
        return self._halt

    def _review(self, changes: Sequence[PlannedChange], pool: ThreadPoolExecutor, at_once: int) -> None:
        queue = deque((reviewer, change) for change in changes for reviewer in self._lineup.runners)
        while True:
            while queue and len(self._running) < at_once and not self._halt:
                reviewer, change = queue.popleft()
                if reviewer in self._lineup.due(self._ledger, change.id):
                    self._number += 1
                    key = ReviewKey(self._number, reviewer, change.id)
                    self._running[pool.submit(self._run, key, change)] = key
            if not self._running:
                return
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                key = self._running.pop(future)
                try:
                    self._note(future.result())
                except (HarnessError, OSError) as error:
                    self._halt = self._halt or Halt(
                        f"A review could not be run: {error} Fix that, and {_RESUME}."
                    )
                queue.appendleft((key.reviewer, self._ledger.changes[key.change]))  # if it is due once more

    def _run(self, key: ReviewKey, change: PlannedChange) -> Refereed:
        """It is recorded here, so that an interrupt cannot lose a review that was paid for."""
        variant = self._lineup.commands[key.reviewer]._replace(name=self._lineup.name(key.reviewer))
        refereed = self._referee.review(key, variant, change)
        self._log.record(refereed.review)
        return refereed

    def _note(self, refereed: Refereed) -> None:
        review, cap = refereed.review, self._ledger.sittings[-1].cap
        self._ended += 1
        said = f'. It said: "{refereed.last_words}"' if refereed.last_words else ""
        self._progress(
            Event("call", review_line(self._lineup.name(review.reviewer), review) + said, self._ended)
        )
        if self._log.account.budget.is_passed and cap is not None:
            with self._log.lock:
                held = self._ledger.held
            self._halt = Halt(
                f"The cap of ${exact(cap)} was passed: the calls took {dollars(held)}. A provider's own"
                " tools, such as web search, or a gateway's own prices or models cost more than can be"
                " reserved for a call."
            )
        elif refereed.capped and cap is not None:
            with self._log.lock:
                ended = (each for each in self._ledger.calls.values() if each.ended)
                unknown = sum((each.held for each in ended if each.call.cost.usd is None), ZERO)
            held_back = f" Calls of unknown cost hold {dollars(unknown)} of it." if unknown else ""
            self._halt = self._halt or Halt(
                f"The run stopped at its cap of ${exact(cap)}, which had no room for the next call's worst"
                f" case.{held_back} To go on, {_RESUME}, and a higher --approve-cost."
            )
        elif self._log.account_error:
            self._halt = self._halt or Halt(
                f"No call can get through to the provider ({self._log.account_error.rstrip('.')}). Fix"
                f" that, and {_RESUME}."
            )
        elif review.ending != "cut":
            self._watch_for_outage(review)
            self._look()

    def _watch_for_outage(self, review: ReviewEnded) -> None:
        runners = self._lineup.runners
        if is_given_up(self._ledger, runners, review.change):
            self._given_up += [review.change] * (review.change not in self._given_up)
        elif not self._lineup.due(self._ledger, review.change):
            self._given_up.clear()
        if len(self._given_up) >= _FIRST_FEW and review.ending == "provider":
            tries = (t for r in runners for c in self._given_up for t in self._ledger.reviews.get((r, c), ()))
            self._halt = Halt(
                f"The provider's errors spoilt {_FIRST_FEW} changes in a row: {review.why}. When it works"
                f" again, {_RESUME}.",
                tuple(each.number for each in tries if each.ending == "provider"),
            )

    def _finished(self, reviewer: str) -> list[ReviewEnded]:
        ended = (last_review(self._ledger, reviewer, change) for change in self._ledger.changes)
        return [review for review in ended if review]

    def _suspects(self) -> dict[str, list[ReviewEnded]]:
        """Today's bot while it has only failed, and any command while its output has never been read."""
        suspects = {}
        for reviewer in self._lineup.runners:
            bad = ("unreadable", "failed") if reviewer == "0" else ("unreadable",)
            if all(review.ending in bad for review in self._finished(reviewer)):
                suspects[reviewer] = self._finished(reviewer)
        return suspects

    def _is_unproven(self) -> bool:
        return bool(self._suspects())

    def _bad_start(self, doubted: Sequence[str], *, last: bool) -> Halt | None:
        for reviewer, reviews in self._suspects().items():
            unreadable = all(review.ending == "unreadable" for review in reviews)
            if reviews and (len(reviews) >= _FIRST_FEW or last or (unreadable and reviewer in doubted)):
                name, why = self._lineup.name(reviewer), reviews[-1].why
                what = (
                    f"The output of {name} cannot be read" if unreadable else f"Every review by {name} failed"
                )
                everyone = (review for each in self._lineup.runners for review in self._finished(each))
                return Halt(
                    f"{what}: {why}. What it wrote is under {self._referee.outputs}. Fix the bot or the"
                    f" --base-url, and {_RESUME}.",
                    tuple(review.number for review in everyone if review.why),
                )
        return None

    def _look(self) -> None:
        """Scoring takes longer as changes add up, so it is done after every twentieth part more of them."""
        ledger, lineup = self._ledger, self._lineup
        done = sum(not lineup.due(ledger, change) for change in ledger.changes)
        if done < self._next_look or done == len(ledger.changes):
            return
        self._next_look = done + max(done // _LOOK_SPACING, 1)
        scores = lineup.scores(ledger, self._standard)
        self._tell(scores)
        # Without a stopped variant more changes may be compared, as when a run is resumed.
        while self._stop_hopeless(scores):
            scores = lineup.scores(ledger, self._standard)

    def _stop_hopeless(self, scores: Scores) -> bool:
        lineup = self._lineup
        going = set(lineup.runners) - self._ledger.stopped
        shares = zip(lineup.variants[1:], scores.kept, strict=True)
        hopeless = [(each, share) for each, share in shares if each in going and share and share.is_hopeless]
        for reviewer, share in hopeless:
            self._log.record(VariantStopped(reviewer=reviewer))
            said = f"{lineup.name(reviewer)} is sure to lose, so it is stopped after {share.changes} changes."
            self._progress(Event("plan", said))
        return bool(hopeless)

    def _tell(self, scores: Scores) -> None:
        lines = {f"twins {pair}": f"Warning: {twins_warning(*pair)}" for pair in scores.twins}
        planned = len(self._ledger.changes)
        if len(scores.changes) <= _FIRST_FEW:  # early enough to stop the run
            with self._log.lock:
                if said := unpriced_warning(self._ledger):
                    lines["unpriced"] = f"Warning: {said}"
        if len(scores.changes) >= min(_OUTLOOK_CHANGES, max(planned // 2, 2)) and "outlook" not in self._told:
            with self._log.lock:
                lines["outlook"] = outlook(self._ledger, scores, self._standard)
        for topic, line in lines.items():
            if topic not in self._told:
                self._told.add(topic)
                self._progress(Event("plan", line))
