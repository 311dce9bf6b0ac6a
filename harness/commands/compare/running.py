"""A comparison that runs commands: its plan, the rehearsal, the gate, and the ledger."""

import os
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from harness.commands.compare.bounds import allowed_error
from harness.commands.compare.lineup import Lineup
from harness.commands.compare.rehearsal import NOT_A_SANDBOX, Rehearsed, rehearse
from harness.commands.compare.scores import Standard
from harness.commands.compare.words import floor_of, plan_lines, safe_cap
from harness.commands.compare.workload import Workload
from harness.core.errors import HarnessError
from harness.core.money import dollars, exact
from harness.ledger.comparison import ComparisonLedger, PlannedChange, Sitting, SittingEnded, read_comparison
from harness.ledger.store import FILE, keep_private, ledger_lines, new_folder, writing
from harness.live.gate import Live
from harness.live.needs import in_cents
from harness.relay.environment import mask_of
from harness.relay.process import interruptible
from harness.relay.upstream import Upstream
from harness.support.progress import Event, Interrupted, Progress

_REVIEW_MS = 1_800_000


def open_comparison(folder: Path) -> ComparisonLedger:
    return read_comparison(ledger_lines(folder), str(folder / FILE))


def is_finished(lineup: Lineup, ledger: ComparisonLedger) -> bool:
    return not any(lineup.due(ledger, change) for change in ledger.changes)


def is_as_first_planned(lineup: Lineup, ledger: ComparisonLedger) -> bool:
    return is_finished(lineup, ledger) and not any(sitting.added for sitting in ledger.sittings[1:])


def standard_of(lineup: Lineup, ledger: ComparisonLedger, max_loss: float, monthly: float | None) -> Standard:
    """For the verdict on the ledger as it stands."""
    variants, looks = len(lineup.names) - 1, ledger.unplanned_looks
    if is_as_first_planned(lineup, ledger):
        look = 0
    else:
        look = (ledger.closed and ledger.closed.unplanned_look) or looks + 1
    ahead = max(look, looks) + 1 if is_finished(lineup, ledger) or len(_plans(ledger)) > 1 else 0
    return Standard(max_loss, allowed_error(variants, look), allowed_error(variants, ahead), monthly)


def _plans(ledger: ComparisonLedger) -> list[Sitting]:
    return [sitting for sitting in ledger.sittings if sitting.added]


class Runner(NamedTuple):
    lineup: Lineup
    workload: Workload
    upstream: Upstream
    live: Live
    progress: Progress

    @property
    def seconds(self) -> float:
        return (self.live.timeout_ms or _REVIEW_MS) / 1000

    def rehearse(self, changes: Sequence[PlannedChange]) -> dict[str, Rehearsed]:
        """By reviewer. Two that are one command share a rehearsal."""
        self.progress(Event("plan", NOT_A_SANDBOX))
        by_text: dict[str, Rehearsed] = {}
        rehearsed = {}
        with interruptible():
            for reviewer in self.lineup.runners:
                variant = self.lineup.commands[reviewer]._replace(name=self.lineup.name(reviewer))
                if variant.text not in by_text:
                    by_text[variant.text] = rehearse(
                        variant, changes, self.workload, self.upstream, self.seconds
                    )
                rehearsed[reviewer] = by_text[variant.text]._replace(variant=variant)
        return rehearsed

    def run(
        self, earlier: ComparisonLedger, sitting: Sitting, max_loss: float, place: Path, *, resumed: bool
    ) -> Path:
        """`earlier` has had `sitting` added. `place` is a resumed run's folder, or else --out."""
        from harness.commands.compare.referee import Referee
        from harness.commands.compare.sitting import Conductor
        from harness.relay.call_log import CallLog

        rehearsed = self.rehearse(list(earlier.changes.values()))
        at_once = self._approve(rehearsed, earlier)
        folder = place if resumed else new_folder(place, "compare")
        keep_private(folder)
        with writing(folder, durable=True) as writer:
            if not resumed:
                writer.append(earlier.header)
            ledger = open_comparison(folder)
            if ledger.records != earlier.records - 1:
                raise HarnessError(f"{folder}: another run went on with it just now. Resume it again.")
            log = CallLog(ledger, writer, self.live.cap, self.upstream.book, mask_of(os.environ))
            log.record(sitting)
            self.progress(Event("plan", f"The run's folder is {folder}."))
            referee = Referee(
                self.workload, self.upstream, log, folder / "outputs", self.seconds, threading.Event()
            )
            standard = Standard(max_loss, *[allowed_error(len(self.lineup.names) - 1)] * 2)
            doubted = [name for name, each in rehearsed.items() if each.run.output.kind == "unreadable"]
            before = sum(map(len, ledger.reviews.values()))
            try:
                halt = Conductor(self.lineup, referee, standard, self.progress).conduct(at_once, doubted)
            except KeyboardInterrupt as error:
                raise Interrupted(folder) from error
            finally:
                self.upstream.close()
            # A sitting that added nothing, or whose reviews are void, gave no new chance to pass.
            looked = sum(map(len, ledger.reviews.values())) > before and not (halt and halt.void)
            look = 0 if is_as_first_planned(self.lineup, ledger) else ledger.unplanned_looks + looked
            why, void = halt or (None, ())
            log.record(SittingEnded(at=datetime.now(UTC), halted=why, void=void, unplanned_look=look))
        return folder

    def _approve(self, rehearsed: dict[str, Rehearsed], ledger: ComparisonLedger) -> int:
        """Says the plan, asks the gate, and returns how many reviews run at once."""
        commands, cap = [each.summary for each in rehearsed.values()], self.live.cap
        offers = [call.offer for each in rehearsed.values() for call in each.calls]
        permits = [self.upstream.permit(offer.provider) for offer in offers]
        due = [self.lineup.due(ledger, change) for change in ledger.changes]
        lines = [f"Destination: {o.base_url} ({o.provider.name}), model {o.wire_name}." for o in offers]
        lines += plan_lines(commands, sum(map(len, due)), cap, ledger.held)
        floor = floor_of(commands, sum(map(bool, due)))
        if floor and not all(offer.free for offer in offers):
            lines.append(f"The first prompts alone cost at least {dollars(floor)} (estimated).")
        lines += (
            f"Warning: {each.warning}"
            for name, each in rehearsed.items()
            if each.warning and name.isdecimal()
        )
        if paid := next((offer for offer in offers if not offer.free), None):
            reservation = max(command.reservation for command in commands)
            _require_room(cap, ledger.held, reservation, sum(map(len, due)), paid.wire_name)
        lines.append("harness sets HARNESS_RUN for the bot, so that it can keep these calls out of its log.")
        for line in dict.fromkeys(lines):
            self.progress(Event("plan", line))
        return min(permit.concurrency for permit in permits)


def _require_room(cap: Decimal | None, held: Decimal, reservation: Decimal, reviews: int, model: str) -> None:
    least = in_cents(held + reservation)
    if cap is None:
        raise HarnessError(
            f"{model!r} is paid. Add --approve-cost USD, the most that you allow."
            f" {safe_cap(reviews, reservation)}"
        )
    if held + reservation > cap:
        used = f", and {dollars(held)} is already used" if held else ""
        raise HarnessError(
            f"The cap of ${exact(cap)} has no room for one call: its worst case of {dollars(reservation)} is"
            f" reserved first{used}. Pass --approve-cost {least} to start, and more to finish."
        )
