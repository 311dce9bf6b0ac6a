"""A golden set as a bot meets it: each case's route, and the reviews to make of it."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.bot.modes import designs_of
from harness.bot.setup import Setup
from harness.changes.diff import Diff, leave_out
from harness.core.errors import HarnessError
from harness.ledger.schema import StoredChange
from harness.quality.cases import Case
from harness.scenario.change import ReviewedChange, reviewed_change
from harness.simulate.rehearsal import Rehearsal, rehearsals_of
from harness.tokens.counter import Counter


class CaseRun(NamedTuple):
    rehearsals: list[Rehearsal]
    changes: list[StoredChange]  # each case, once for each setup
    diffs: list[Diff]  # of the cases that the first setup reviews
    subjects: list[ReviewedChange]


def case_run(
    setups: Sequence[Setup],
    counters: Sequence[Counter],
    cases: Sequence[Case],
    modes: Sequence[str],
    series: str,
    *,
    sent: bool,
) -> CaseRun:
    for pipeline in setups[0].pipelines:
        if (last := pipeline.stages[-1]).roles[0].writes != "findings":
            raise HarnessError(
                f"bench scores the last stage's findings, and {last.name} gives none. Add a stage that does."
            )
    diffs = [
        leave_out(Diff(case.id, case.text, case.sections), setups[0].skip_paths, defaults=False)
        for case in cases
    ]
    subjects = [
        reviewed_change(setup, counters, diff, diff.name, sent=sent) for setup in setups for diff in diffs
    ]
    reviewed = [number for number, diff in enumerate(diffs) if diff.sections]
    if not reviewed:
        raise HarnessError("The scenario skips every file of every case. Skip less, or choose other cases.")
    rehearsals = []
    for number in reviewed:
        for index in range(len(setups)):
            place = index * len(cases) + number
            _, pipeline, change = subjects[place]
            designs, today = designs_of(modes, [series], index), setups[index].today
            rehearsals += rehearsals_of(designs, pipeline, change, change.id, today=today, place=place)
    changes = [StoredChange(subject.change.id, subject.tokens) for subject in subjects]
    return CaseRun(rehearsals, changes, [diffs[n] for n in reviewed], [subjects[n] for n in reviewed])
