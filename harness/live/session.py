"""What every job that can send shares: the gate, and a ledger that is kept whatever happens."""

import os
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from msgspec import Struct, structs

from harness.bot.series import SERIES
from harness.core.errors import HarnessError
from harness.ledger.convert import stored_call
from harness.ledger.reading import Ledger
from harness.ledger.schema import Close, End, Header, Record, Resumed, StoredCall, Today
from harness.ledger.store import new_folder, open_run, writing
from harness.live.account import Account
from harness.live.approval import approve
from harness.live.gate import Live
from harness.live.lane import LiveLane
from harness.prices.book import Book
from harness.simulate.rehearsal import Rehearsal
from harness.simulate.review import calls_of
from harness.support.progress import Event, Interrupted, Progress
from harness.support.secrets import Mask, secrets_in

TodayOf = Callable[[Ledger], Today | None]  # from the run's calls, once they are made


def record_run(
    header: Header,
    book: Book,
    rehearsals: Sequence[Rehearsal],
    live: Live,
    out: Path,
    progress: Progress,
    *,
    today: TodayOf = lambda _: None,
    stop_on_miss: bool = False,
    resume: Path | None = None,
) -> tuple[Path, Ledger]:
    """Simulate or send the header's lanes, and return the run's folder and its ledger as read back."""
    header = structs.replace(header, cap=live.cap)
    lanes = [rehearsals[lane.plan] for lane in header.lanes]
    if not live.approve_transmission:
        folder = _simulate(header, lanes, out, today)
        return folder, open_run(folder)

    from harness.live.engine import run_lanes

    earlier = open_run(resume) if resume else Ledger(header)
    permit, spent = approve(lanes, live, earlier, progress)
    folder = resume or new_folder(out, header.command)
    with writing(folder, durable=True) as writer:
        if resume and len(open_run(folder).entries) != len(earlier.entries):
            raise HarnessError(f"{folder}: another run went on with it just now. Resume it again.")
        writer.append(Resumed(header.at, live.cap) if resume else header)
        mask = Mask.of(permit.keys, secrets_in(os.environ))
        account = Account(permit.cap, spent, book, mask, writer, _announcer(header, progress))
        try:
            run_lanes(permit, _live_lanes(lanes, earlier, stop_on_miss), account)
        except KeyboardInterrupt as error:
            raise Interrupted(folder) from error
        ledger = open_run(folder)
        # Today's design is estimated at the requested models' rates, which says nothing beside another's.
        substituted = any(entry.call.answered_by in entry.others for entry in ledger.entries)
        for last in _closing(None if substituted else today(ledger)):
            account.record(last)
    return folder, open_run(folder)


def _simulate(header: Header, lanes: Sequence[Rehearsal], out: Path, today: TodayOf) -> Path:
    now = today(Ledger(header))
    folder = new_folder(out, header.command)
    with writing(folder, durable=False) as writer:
        writer.append(header)
        for index, lane in enumerate(lanes):
            for call in calls_of(lane.played, SERIES[lane.design.series]):
                writer.append(End(stored_call(call, index)))
        for last in _closing(now):
            writer.append(last)
    return folder


def _closing(today: Today | None) -> list[Record]:
    close = Close(datetime.now(UTC))
    return [today, close] if today else [close]


def _live_lanes(lanes: Sequence[Rehearsal], earlier: Ledger, stop_on_miss: bool) -> list[LiveLane]:
    return [
        LiveLane(
            index,
            lane.waves(),
            SERIES[lane.design.series],
            [entry.call for entry in earlier.entries if entry.lane == index],
            open_ended=earlier.plan(index).open_ended,
            stop_on_miss=stop_on_miss,
        )
        for index, lane in enumerate(lanes)
    ]


def _announcer(header: Header, progress: Progress) -> Callable[[Struct], None]:
    ended = count(1)

    def announce(record: Struct) -> None:
        if isinstance(record, End):
            progress(Event("call", _describe(header, record.call), next(ended)))

    return announce


def _describe(header: Header, call: StoredCall) -> str:
    attempt = f", attempt {call.attempt}" if call.attempt > 1 else ""
    name = f"{header.lane_name(call.lane)} {call.agent or call.role}{attempt}"
    if call.outcome != "pass":
        return f"{name}: {call.outcome} ({call.failure}): {call.detail}"
    cached = "unknown" if call.usage is None or call.usage.read is None else f"{call.usage.read:,}"
    return f"{name}: {cached} cached, {call.seconds:.1f} s"
