"""The bot as it runs now, on a run's changes. It is played, never sent."""

from collections.abc import Sequence
from dataclasses import replace

from harness.bot.context_window import cut_to_fit
from harness.bot.review_plan import review_plan_for
from harness.changes.diff import Diff
from harness.core.assumptions import MIDDLE
from harness.ledger.convert import Tables
from harness.ledger.reading import Ledger
from harness.ledger.schema import StoredLoad, Today
from harness.scenario.build import Builder
from harness.scenario.change import ReviewedChange, reviewed_change
from harness.scenario.measured import Measured
from harness.simulate.rehearsal import play_once


def today_of(
    builder: Builder,
    model: str | None,
    diffs: Sequence[Diff],
    subjects: Sequence[ReviewedChange],
    ledger: Ledger,
) -> Today | None:
    """After a live run, from that run's own token counts. None if it measured none, or a change is too
    long."""
    design = builder.scenario.today.value
    if ledger.header.basis == "live":
        builder = replace(builder, measured=Measured(ledger, "this run"))
        if not builder.measured:
            return None
        setup = builder.setup(model).as_sent()
        subjects = [reviewed_change(setup, builder.counters, diff, "diff", sent=True) for diff in diffs]
    tables = Tables(ledger.offers)
    loads: list[StoredLoad] = []
    seconds = 0.0
    for _, pipeline, change in subjects:
        if cut_to_fit(review_plan_for(pipeline, design.mode), change) is not change:
            return None
        played, took = play_once(pipeline, change, design, MIDDLE)
        loads += tables.loads(played)
        seconds += took
    # An offer that the header lacks could not be priced when the ledger is read.
    return (
        Today(design.mode, design.series, tuple(loads), seconds)
        if subjects and len(tables.offers) == len(ledger.offers)
        else None
    )
