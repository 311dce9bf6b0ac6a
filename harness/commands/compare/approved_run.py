"""A run that was approved, from its plan to the last line of its ledger."""

import os
import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from harness.commands.compare.approval import approved_lines, require_approval
from harness.commands.compare.commentary import Commentary
from harness.commands.compare.ledger_reviews import LedgerReviews
from harness.commands.compare.outputs import Outputs
from harness.commands.compare.paid_review import PaidReviews
from harness.commands.compare.plan import plan_of
from harness.commands.compare.planned_changes import skipped_suggestions
from harness.commands.compare.planning import Planning
from harness.commands.compare.preparation import prepare, review_seconds
from harness.commands.compare.reader import ReviewReader
from harness.commands.compare.result import Compared
from harness.commands.compare.run_loop import EarlyEnd, RunLoop
from harness.commands.compare.run_result import run_result
from harness.commands.compare.standings import last_looks
from harness.commands.compare.tasks import PlannedRun, ScoreRun, open_comparison
from harness.core.errors import HarnessError
from harness.ledger.comparison import ReaderChosen, RunEnded
from harness.ledger.store import keep_private, new_folder, writing
from harness.live.gate import Live
from harness.relay.call_log import CallLog
from harness.relay.environment import mask_of
from harness.relay.upstream import Upstream
from harness.support.progress import Event, Interrupted, Progress


class ApprovedRun(NamedTuple):
    run: PlannedRun
    upstream: Upstream
    live: Live
    progress: Progress

    def result(self, earlier_folder: Path | None = None) -> Compared:
        run = self.run
        planning = prepare(run, self.upstream, self.live, self.progress)
        plan, skipped = plan_of(planning.facts), skipped_suggestions(run.added.skipped)
        at_once = require_approval(planning, plan, self.upstream)
        folder = earlier_folder or new_folder(run.inputs.out, "compare")
        keep_private(folder)
        to_include = (f"{each.text} {each.typed}".strip() for each in skipped)
        for line in [*approved_lines(planning, plan), *to_include, f"The run's folder is {folder}."]:
            self.progress(Event("plan", line))
        with writing(folder, durable=True) as writer:
            if earlier_folder is None:
                writer.append(run.ledger.header)
            ledger = open_comparison(folder)
            if ledger.records != run.ledger.records - 1:
                raise HarnessError(f"{folder}: another run went on with it just now. Resume it again.")
            log = CallLog(ledger, writer, self.live.cap, self.upstream.book, mask_of(os.environ))
            log.record(run.ledger.starts[-1])
            self._mark_reviews_to_read(log, Outputs(folder))
            self._review(log, planning, folder, at_once)
        inputs = structs.replace(run.inputs, changes_per_month=ledger.starts[-1].changes_per_month)
        result = run_result(ScoreRun(inputs, run.bots, open_comparison(folder), folder))
        return structs.replace(result, plan=plan, suggestions=[*result.suggestions, *skipped])

    def _mark_reviews_to_read(self, log: CallLog, outputs: Outputs) -> None:
        """Those that another model read, and those whose findings release 0.3.0 guessed."""
        if self.run.inputs.reader not in (None, log.ledger.reader):
            log.record(ReaderChosen(model=str(self.run.inputs.reader)))
        reviews = LedgerReviews(self.run.bots, log.ledger, outputs)
        for ended in list(log.ledger.reviews.values()):
            if ended.ending != "to_read" and reviews.review(ended).read_by_guess:
                log.record(structs.replace(ended, ending="to_read"))

    def _review(self, log: CallLog, planning: Planning, folder: Path, at_once: int) -> None:
        bots, standard, stopping = self.run.bots, planning.standard, threading.Event()
        first = bots.runners[0]
        reader = ReviewReader(log, self.upstream, first, planning.rehearsed[first].calls, stopping)
        seconds = review_seconds(self.live)
        rehearsed_on = {name: each.change for name, each in planning.rehearsed.items()}
        paid = PaidReviews(
            self.run.workload, self.upstream, log, Outputs(folder), reader, seconds, stopping, rehearsed_on
        )
        unreadable = (
            name for name, each in planning.rehearsed.items() if each.run.output.kind == "unreadable"
        )
        commentary = Commentary(bots, log, standard, planning.facts, self.progress)
        loop = RunLoop(bots, paid, standard, commentary, frozenset(unreadable))
        try:
            early = loop.run(at_once) or EarlyEnd("")
        except KeyboardInterrupt as error:
            raise Interrupted(folder) from error
        finally:
            self.upstream.close()
        # Reviews that a resume does again gave no chance to pass.
        looks = {} if early.void else last_looks(loop.so_far(), standard, capped=early.capped)
        log.record(
            RunEnded(
                at=datetime.now(UTC),
                halted=early.why or None,
                capped=early.capped,
                void=early.void,
                looks=looks,
            )
        )
