"""One paid review: the bot behind the forwarding relay, how it ended, and its reading."""

import threading
import time
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import structs

from harness.commands.compare.bot_run import BotRun, new_secret, run_review
from harness.commands.compare.outputs import Outputs, digest_of
from harness.commands.compare.reader import ReviewReader, RunStopped, exit_fault, with_findings
from harness.commands.compare.variants import BotVariant
from harness.commands.compare.workload import Workload
from harness.core.call import PLACEHOLDER
from harness.ledger.comparison import PlannedChange, ReviewEnded, StoredFinding
from harness.ledger.convert import recast
from harness.quality.bot_output import BotOutput
from harness.quality.findings import resolve
from harness.relay.call_log import CallLog, ReviewKey
from harness.relay.cold_cache import cost_from_cold
from harness.relay.forwarding import Forwarder
from harness.relay.upstream import Upstream

_PATIENCE_SECONDS = 60  # for a reply that the bot did not wait for
_AFTER_CAP_SECONDS = 2  # for the bot to see the refusal, and end by itself
_ENDED = "the run was stopped"


class ReviewDone(NamedTuple):
    review: ReviewEnded
    capped: bool = False
    last_words: str = ""  # of a bot that crashed


class PaidReviews(NamedTuple):
    """Each review is recorded on its own thread, so that an interrupt cannot lose one that was paid for."""

    workload: Workload
    upstream: Upstream
    log: CallLog
    outputs: Outputs
    reader: ReviewReader
    seconds: float
    stopping: threading.Event
    rehearsed_on: Mapping[str, str]  # the change, by reviewer

    def run(self, key: ReviewKey, variant: BotVariant, change: PlannedChange) -> ReviewDone:
        began = time.monotonic()
        run, relay = self._run_bot(key, variant, change)
        # Its rehearsal of this change called a model, so now it can only be repeating that answer.
        kept_its_rehearsal = self.rehearsed_on[key.reviewer] == change.id and not (relay.calls or run.fault)
        review = ReviewEnded(
            number=key.number,
            reviewer=key.reviewer,
            change=key.change,
            ending="cut",
            seconds=round(time.monotonic() - began, 3),
            digest=digest_of(run.output),
            status=run.ending if isinstance(run.ending, int) else 0,
            made_up=PLACEHOLDER in run.text or kept_its_rehearsal,
            refused=(*run.refused, *relay.refused),
        )
        review = self._ended(review, run, relay)
        self.outputs.keep(key, variant.name, run.text, run.last_words if review.why or review.status else ())
        self.log.record(review)
        done = (
            self._read(review, run.output) if review.ending == "to_read" else ReviewDone(review, relay.capped)
        )
        crashed = done.review.ending in ("failed", "unread") and not relay.unrecovered()
        return done._replace(last_words=run.last_message if crashed else "")

    def read_saved(self, review: ReviewEnded) -> ReviewDone:
        """For a review that was paid for earlier, and is still to be read."""
        output = self.outputs.read_again(review)
        if output is None:  # so it is run again
            review = structs.replace(review, ending="cut")
        else:
            review = self._with_output(structs.replace(review, digest=digest_of(output), findings=()), output)
        if output and review.ending == "to_read":
            return self._read(review, output)
        self.log.record(review)
        return ReviewDone(review)

    def _run_bot(
        self, key: ReviewKey, variant: BotVariant, change: PlannedChange
    ) -> tuple[BotRun, Forwarder]:
        secret, began = new_secret(), time.monotonic()
        relay = Forwarder(key, secret, self.upstream, self.log, self.seconds)

        def watch() -> str | None:
            now = time.monotonic()
            if self.stopping.is_set() or (relay.stopped_at and now > relay.stopped_at + _AFTER_CAP_SECONDS):
                return _ENDED
            if now - began - relay.waited > self.seconds:
                return f"it did not end within {self.seconds:g} s (--timeout-ms)"
            return None

        try:
            run = run_review(
                variant,
                change,
                self.workload,
                secret=secret,
                respond=relay.respond,
                watch=watch,
                upstream=self.upstream,
                requests=lambda: [each.request for each in relay.calls],
            )
        finally:
            relay.close(min(self.seconds, _PATIENCE_SECONDS), self.stopping)
        return run, relay

    def _ended(self, review: ReviewEnded, run: BotRun, relay: Forwarder) -> ReviewEnded:
        failed = relay.unrecovered()
        if failed and failed.error == "access":  # a bot that got over it may only lack one model
            self.log.account_error = self.log.account_error or failed.why
            return review
        if relay.stopped_at or run.ending == _ENDED:
            return review
        cost = cost_from_cold(relay.calls)
        review = structs.replace(review, cost=cost.usd, guessed=cost.guessed)
        if failed:
            why = f"a call failed ({failed.why.rstrip('.')})"
            return structs.replace(
                review, ending="provider" if failed.is_the_providers else "failed", why=why
            )
        if isinstance(run.ending, str):
            return structs.replace(review, ending="failed", why=run.ending)
        return self._with_output(review, run.output)

    def _with_output(self, review: ReviewEnded, output: BotOutput) -> ReviewEnded:
        match output.kind:
            case "free_text":
                return structs.replace(review, ending="to_read")
            case "findings":
                paths = self._paths(review)
                findings = (
                    recast(each, StoredFinding, file=each.file and resolve(each.file, paths))
                    for each in output.findings
                )
                return self._costed(with_findings(structs.replace(review, findings=tuple(findings))))
            case "unreadable" if not review.status:
                return structs.replace(review, ending="unreadable", why=output.why)
            case "unreadable":
                return structs.replace(review, ending="failed", why=exit_fault(review.status))
        return structs.replace(review, ending="failed", why=output.why)

    def _read(self, review: ReviewEnded, output: BotOutput) -> ReviewDone:
        try:
            review = self._costed(self.reader.read(review, output.free_text, self._paths(review)))
        except RunStopped as stopped:
            return ReviewDone(review, stopped.capped)
        self.log.record(review)
        return ReviewDone(review)

    def _costed(self, review: ReviewEnded) -> ReviewEnded:
        """An answer with no model call may come from the bot's own cache, and cost something in its CI."""
        has_answer = review.findings or review.made_up
        is_uncalled = has_answer and review.number not in self.log.ledger.calls_by_review
        return structs.replace(review, cost=None) if is_uncalled else review

    def _paths(self, review: ReviewEnded) -> list[str]:
        return list(self.workload.paths(self.log.ledger.changes[review.change]))
