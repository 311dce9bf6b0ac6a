"""A bot's logs, as they are, read into calls. `read_log` is the way in."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from pathlib import Path

from msgspec import structs

from harness.core import limits
from harness.core.errors import HarnessError, suggestion
from harness.logs.attempts import Attempts
from harness.logs.entry import Entry
from harness.logs.fields import COUNTS, maps_counts, read_fields
from harness.logs.files import Source, find_sources
from harness.logs.gaps import Gap, find_gaps, is_log, lines_before
from harness.logs.merge import CollectedCalls, ReadOptions, unpack
from harness.logs.period import Period, When, read_period
from harness.logs.readers.ledger import Run, read_run
from harness.logs.rows import PartContents
from harness.logs.sums import Sums
from harness.logs.workers import read_sources
from harness.prices.book import Book
from harness.prices.facts import Model
from harness.prices.providers import providers
from harness.support.bundled import SAMPLE_LOG
from harness.support.jsonl import too_many_lines
from harness.support.progress import Progress, quiet

NO_MODEL = "no model"
_SUGGESTIONS = 20  # each searches the whole book


class Log:
    """Iterate over it, as often as you like, for its entries: each call once, in the order first seen."""

    def __init__(
        self, book: Book, model: str | None, fields: Mapping[str, str], by: Sequence[str], reprice: bool
    ) -> None:
        self.book, self.fields, self.by, self._reprice = book, fields, by, reprice
        self.collected = CollectedCalls()
        self.gaps: list[Gap] = []
        self.files: list[str] = []
        self.attempts: list[Attempts] = []  # CSVs with costs and no tokens; not among the entries
        self.ignored: list[str] = []  # files in folders that hold no calls
        self.made_up = 0  # of its files, those that are the bundled sample
        self.period = Period()
        self._default = model
        self._runs: dict[Hashable, tuple[str, Run]] = {}
        self._places: dict[int, tuple[str, int]] = {}  # of each part: its file, and the lines before it
        self._models: dict[tuple[str | None, str | None], tuple[Model, bool]] = {}
        self._sums = Sums(lambda: iter(()), ())

    @property
    def formats(self) -> list[str]:
        return list(self.collected.formats)

    @property
    def runs(self) -> list[tuple[str, Run]]:
        """harness's own ledgers, each once, with their files."""
        return list(self._runs.values())

    @property
    def unit(self) -> str:
        """What reports call a review: the producer's own word, until the user maps one."""
        units = set(self.collected.formats.values()) - {""}
        return "review" if "review" in self.fields else units.pop() if len(units) == 1 else "session"

    def __iter__(self) -> Iterator[Entry]:
        """Only those in the period, and those with no time, which may be."""
        return self.part(0, 1)

    def part(self, index: int, parts: int) -> Iterator[Entry]:
        """One of several runs of entries, which workers can take side by side."""
        calls = self.collected.calls.values()
        logged = self._unpacked(islice(calls, len(calls) * index // parts, len(calls) * (index + 1) // parts))
        last = index == parts - 1
        entries = (
            chain(self._completed(chain(logged, self._sums)), self._recorded())
            if last
            else self._completed(logged)
        )
        return (e for e in entries if self.period.may_hold(e.time)) if self.period.is_bounded else entries

    @property
    def unused_model(self) -> str | None:
        """The model given for rows that name none, if there is no such row."""
        return None if self._default and any(entry.call.model is None for entry in self) else self._default

    @property
    def has_calls(self) -> bool:
        """Other than those of ledgers."""
        return bool(self.collected.calls or self.collected.sums)

    @property
    def books(self) -> list[str]:
        """The versions that price it. A ledger keeps its own rates, unless it is repriced."""
        own = [] if self._reprice else [run.prices for _, run in self.runs]
        return list(dict.fromkeys([self.book.version, *own] if self.has_calls or not own else own))

    @property
    def absent_agents(self) -> set[str]:
        """Sub-agents that a transcript tells of, and whose own calls are in none of the files."""
        told = {agent for agent, (_, at) in self.collected.agents.items() if self.period.may_hold(at)}
        return told - self.collected.agents_seen

    @property
    def absent_compactions(self) -> int:
        return sum(map(self.period.may_hold, self.collected.compactions))

    def whole_runs(self) -> list[tuple[str, Run]]:
        """The ledgers that lie wholly in the period, so that a task with no attempt is truly missing."""
        return [
            pair for pair in self.runs if all(self.period.may_hold(made.call.at) for made in pair[1].calls)
        ]

    def _unpacked(self, packed: Iterable[bytes]) -> Iterator[Entry]:
        for _, file_part, entry in map(unpack, packed):
            entry.file, before = self._places[file_part]
            entry.line += before
            yield entry

    def _completed(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        roles = {agent: role for agent, (role, _) in self.collected.agents.items()}
        sums = self._sums if self.collected.sums else None
        for entry in entries:
            call = entry.call
            if sums:
                sums.cover(entry)
            if call.role == "sub-agent":
                call.role = roles.get(call.agent or "") or call.role
            key = call.model, entry.provider
            entry.model, omits_zero_read = self._models.get(key) or self._find(*key)
            if omits_zero_read and call.usage and call.usage.read is None and call.usage.prompt:
                call.usage = structs.replace(call.usage, read=0)
            yield entry

    def _find(self, name: str | None, provider: str | None) -> tuple[Model, bool]:
        book, named = self.book, name or self._default
        if named is None:
            model = Model(NO_MODEL, note="it names no model; pass --model")
        elif (found := book.find(named, provider if name else None)) is None:
            seller = f" at {provider}" if provider and book.find(named) else ""
            why = f"price book {book.version} has no model {named!r}{seller}; add it with --prices."
            near = suggestion(named, book.names) if len(self._models) < _SUGGESTIONS and not seller else ""
            model = Model(named, note=(why + near).rstrip("."))
        else:
            model = found
        maker = providers().get(model.maker)
        unmapped = maps_counts(self.fields) and "read" not in self.fields  # then the log never shows one
        self._models[name, provider] = model, bool(maker and maker.omits_zero_read and not unmapped)
        return self._models[name, provider]

    def _recorded(self) -> Iterator[Entry]:
        for file, run in self.runs:
            for made in run.calls:
                groups = tuple(made.fields.get(name) or None for name in self.by)
                yield Entry(
                    made.call, "ledger", made.line, groups=groups, file=file, model=made.model, run=made
                )

    def take(self, source: Source, file_parts: list[PartContents]) -> None:
        """Place a file's parts, and account for all in it that is not a call."""
        name, (*starts, lines) = source.name, lines_before(file_parts)
        if lines > limits.LOG_LINES:
            raise too_many_lines(name)
        if not is_log(source, file_parts):
            self.ignored.append(name)
            return
        self.gaps += find_gaps(source, file_parts)
        for before, contents in zip(starts, file_parts, strict=True):
            self._places[contents.file_part.number] = name, before
            self.collected.counts["skipped"] += contents.skipped
            if contents.attempts:
                self.attempts.append(contents.attempts)
            for ledger in contents.ledgers:
                run = read_run(ledger, name, self.book if self._reprice else None)
                self._runs.setdefault(run.identity, (name, run))

    def close(self, since: When | None, until: When | None) -> None:
        found = self.collected
        self._sums = Sums(lambda: self._unpacked(found.sums.values()), self._unpacked(found.calls.values()))
        for _, run in self.runs:
            found.latest = max([found.latest, *(made.call.at or 0 for made in run.calls)])
        self.period = read_period(since, until, found.latest)
        for name, path in self.fields.items():
            parts = path.split("+") if name in COUNTS else [path]
            missing = [part for part in parts if part not in found.fields]
            if missing and (found.formats or self.gaps):
                raise HarnessError(
                    f"--field {name}={path}: no row has {missing[0]!r}. Name a key of the rows, with dots"
                    " for nested ones."
                )


def read_log(
    paths: str | os.PathLike[str] | Iterable[str | Path],
    book: Book,
    *,
    model: str | None = None,
    fields: Mapping[str, str] | Iterable[str] = (),
    by: Sequence[str] = (),
    since: When | None = None,
    until: When | None = None,
    reprice_ledgers: bool = False,
    progress: Progress = quiet,
) -> Log:
    """Read files, folders or `-`, in any mixture of formats.

    `model` is for rows that name none, `fields` is the user's mapping, and each entry's `groups` holds its
    values of the paths in `by`.
    """
    if model is not None:
        book.model(model)
    read_period(since, until, 0)  # a mistake is better found before a gigabyte is read
    log = Log(book, model, read_fields(fields), by, reprice_ledgers)
    sources = find_sources([str(paths)] if isinstance(paths, str | os.PathLike) else paths)
    log.collected, contents = read_sources(sources, ReadOptions(log.fields, by, set()), progress)
    log.files = [source.name for source in sources]
    log.made_up = sum(Path(source.path).name == SAMPLE_LOG.name for source in sources)
    for source, file_parts in groupby(contents, key=lambda rest: rest.file_part.source):
        log.take(source, list(file_parts))
    log.close(since, until)
    return log
