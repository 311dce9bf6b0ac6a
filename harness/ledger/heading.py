"""A ledger's first line: what the run means to do, and what the simulator predicts of it."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
from msgspec import structs

from harness import __version__
from harness.bot.series import SERIES
from harness.bot.stages import Pipeline
from harness.core.change import Change
from harness.core.diff import FileChange
from harness.core.prompt import size
from harness.ledger.convert import Tables, recast, stored_call
from harness.ledger.schema import (
    FORMAT,
    Header,
    Lane,
    Plan,
    StoredChange,
    StoredFile,
    StoredLoad,
    StoredSetup,
)
from harness.prices.book import Book
from harness.simulate.ranking import telling_trials, unsure
from harness.simulate.rehearsal import Rehearsal, play_once
from harness.simulate.review import calls_of, loads_of

_Loads = Mapping[str, tuple[StoredLoad, ...]]  # by trial


class HeaderBuilder:
    def __init__(self, command: str, book: Book, rehearsals: Sequence[Rehearsal], *, live: bool) -> None:
        self.tables = Tables()
        self._command, self._book, self._rehearsals, self._live = command, book, rehearsals, live

    def header(
        self,
        pipelines: Sequence[Pipeline],
        changes: Sequence[StoredChange],
        *,
        repeat: int = 1,
        loads: Sequence[_Loads] = (),
        **more: Any,
    ) -> Header:
        """`pipelines` has one for each setup, and `loads` each rehearsal's tokens in the other trials."""
        setups = tuple(map(self._setup, pipelines))
        plans = tuple(self._plan(one, loads[n] if loads else {}) for n, one in enumerate(self._rehearsals))
        lanes = (
            Lane(one.design.mode, one.design.series, one.tasks, plan, number)
            for number in range(1, repeat + 1)
            for plan, one in enumerate(self._rehearsals)
        )
        return Header(
            format=FORMAT,
            tool=__version__,
            command=self._command,
            basis="live" if self._live else "simulated",
            at=datetime.now(UTC),
            prices=self._book.version,
            prices_checked=self._book.checked,
            offers=tuple(self.tables.offers),
            roles=tuple(self.tables.roles),
            setups=setups,
            changes=tuple(changes),
            plans=plans,
            lanes=tuple(lanes),
            **more,
        )

    def of_one_change(self, pipeline: Pipeline, change: Change, notes: Sequence[str], **more: Any) -> Header:
        """Simulated, it also holds the trials that a band and a verdict rest on."""
        if not self._live:
            more["loads"], more["trials"] = self._trials(pipeline, change)
            notes = [*notes, *_near_minimum(self._rehearsals)]
        stored = StoredChange(change.id, change.tokens[pipeline.lead.column])
        return self.header([pipeline], [stored], notes=tuple(notes), **more)

    def _trials(self, pipeline: Pipeline, change: Change) -> tuple[list[_Loads], dict[str, dict[str, float]]]:
        play = partial(play_once, pipeline, change)
        designs = [one.design for one in self._rehearsals]
        unfit = [one.design for one in self._rehearsals if one.unfit]
        trials, values = telling_trials(
            designs, play, unsure(role.assume for role in pipeline.everyone), unfit
        )
        loads: list[_Loads] = [
            {
                name: self.tables.loads(play(design, at)[0], at.get("hit_rate", "mid"))
                for name, at in trials.items()
            }
            for design in designs
        ]
        return loads, values

    def _setup(self, pipeline: Pipeline) -> StoredSetup:
        roles = pipeline.roles
        return StoredSetup(
            tuple(map(self.tables.role, roles)),
            self.tables.role(pipeline.lead),
            self.tables.role(pipeline.librarian),
            pipeline.counted,
        )

    def _plan(self, one: Rehearsal, loads: _Loads) -> Plan:
        predicted = calls_of(one.played, SERIES[one.design.series]) if self._live else ()
        return Plan(
            one.design.setup,
            one.change,
            tuple(self.tables.role(template.role) for template in one.review_plan.templates),
            {**loads, "middle": self.tables.loads(loads_of(one.played))},
            tuple(stored_call(structs.replace(call, expect=None), 0) for call in predicted),
            any(stage.each_finding for stage, _ in one.review_plan.stages),
            one.unfit,
        )


def stored_files(files: Iterable[FileChange]) -> tuple[StoredFile, ...]:
    return tuple(recast(file, StoredFile) for file in files)


def fingerprint(rehearsals: Iterable[Rehearsal], salt: Sequence[Any] = ()) -> str:
    prompts = [[segment.text for segment in request.prompt] for one in rehearsals for request in one.largest]
    return hashlib.sha256(msgspec.json.encode([*salt, prompts])).hexdigest()


def _near_minimum(rehearsals: Sequence[Rehearsal]) -> list[str]:
    for request in (request for one in rehearsals for request in one.largest if request.shared):
        minimum, margin = request.template.role.offer.model.cache.minimum, request.template.counter.margin
        if 1 / margin < size(request.prompt[: request.shared]) / max(minimum, 1) < margin:
            return ["The shared prefix is so near the cache minimum that only a live run can be sure."]
    return []
