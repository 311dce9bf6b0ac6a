"""A bot's logs, as they are, read into calls. `read_log` is the way in."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import structs

from harness.core import limits
from harness.core.errors import HarnessError
from harness.logs.attempts import Attempts
from harness.logs.batch import Batch
from harness.logs.call import LoggedCall
from harness.logs.collector import Collected, Mention, ReadOptions
from harness.logs.completion import Completion
from harness.logs.fields import COUNTS, maps_counts, read_fields
from harness.logs.files import MEMBERS, find_sources
from harness.logs.gaps import Gap, Page, PartContents, find_gaps, is_log, lines_before, missing_pages
from harness.logs.merge import Merger, best_units
from harness.logs.models import Listings
from harness.logs.period import Period, When, period_of_log, read_period
from harness.logs.pull_requests import PullRequests
from harness.logs.running import Increments
from harness.logs.sums import WITH_SUB_AGENTS, Reconciled, Scopes, largest, scopes_of
from harness.logs.workers import read_sources
from harness.prices.book import Book
from harness.support.bundled import SAMPLE_LOG
from harness.support.jsonl import too_many_lines
from harness.support.progress import Progress, quiet
from harness.support.workers import cores, spread, start_cost

if TYPE_CHECKING:
    from harness.logs.readers.ledger import Run

R = TypeVar("R")

_WORTH_WORKERS = 6_000  # calls
_SUB_AGENT_CALLS = 12  # the median of recorded reviewers
_LIST_CALLS = 4_000  # that are unpacked together
_SHARE_CALLS = 200_000  # the most that a worker takes at once

# By the number of a part of a file: the file, and the lines before the part.
Places = dict[int, tuple[str, int]]


class Log:
    """Iterate over it, as often as you like, for its calls, each once."""

    def __init__(
        self, book: Book, model: str | None, fields: Mapping[str, str], by: Sequence[str], reprice: bool
    ) -> None:
        self.book, self.fields, self.by, self._reprice = book, fields, by, reprice
        self.collected = Collected()
        self.gaps: list[Gap] = []
        self.named: list[str] = []  # the paths, as the user gave them
        self.files: list[str] = []
        self.attempts: list[Attempts] = []  # CSVs with costs and no tokens; not among the calls
        self.ignored: list[str] = []  # files in folders that hold no calls
        self.copies = 0  # other files, which are only the start of a later one
        self.made_up = 0  # of its files, those that are the bundled sample
        self.period = Period()
        self.pull_requests = PullRequests()
        self.places: Places = {}
        self.stated_sums: list[LoggedCall] = []  # whole sums that carry their producer's own cost
        self.unlogged: list[Mention] = []  # that no row and no sum holds
        self._default = model
        self._listings = Listings(book, model)
        self.aliases: dict[str, str] = {}  # a reply's name that has no price, and the model requested
        self._runs: dict[Hashable, tuple[str, Run]] = {}
        self._pages: list[tuple[str, Page]] = []
        self._last_calls: list[LoggedCall] = []  # what only sums hold, and the calls of ledgers
        self._completion: Completion

    @property
    def formats(self) -> list[str]:
        return list(best_units(self.collected.units))

    @property
    def runs(self) -> list[tuple[str, "Run"]]:
        """harness's own ledgers, each once, with their files."""
        return list(self._runs.values())

    @property
    def unit(self) -> str:
        """What reports call a review: the producer's own word, until the user maps one."""
        units = set(best_units(self.collected.units).values()) - {""}
        if "review" in self.fields or units == {"review", "trace"}:
            return "review"
        return units.pop() if len(units) == 1 else "session"

    def __iter__(self) -> Iterator[LoggedCall]:
        for batch in self.collected.batches:
            yield from self._completion.completed(batch.calls())
        yield from self._last_calls

    def map(self, work: Callable[[Iterable[list[LoggedCall]]], R], *, finely: bool = False) -> Iterator[R]:
        """`work` on one share of the calls after another, on every core. It must be picklable.

        A share comes as several lists, so that few calls are unpacked at once. `finely`: as only one.
        """
        calls, batches = self.collected.size, self.collected.batches
        many = calls > _WORTH_WORKERS * start_cost()
        size = 1 if finely else min(calls // cores() + 1, _SHARE_CALLS) if many else calls
        shares: list[list[Batch]] = []
        held = size
        for batch in batches:
            if held >= size:
                shares.append([])
                held = 0
            shares[-1].append(batch)
            held += len(batch.ids)
        yield from spread(partial(_on_share, work, self._completion), shares, worth_it=many, picklable=True)
        yield work([self._last_calls])

    def place(self, call: LoggedCall | Mention) -> tuple[str, int]:
        file, before = self.places[call.part]
        return file, before + call.line

    @property
    def descriptions(self) -> set[str]:
        """The roles that are no type of agent, but what a lead called a generic sub-agent."""
        return {task.role for task in self.collected.tasks.values() if task.is_named_by_description}

    @property
    def unused_model(self) -> str | None:
        """The model given for rows that name none, if there is no such row."""
        return None if any(model is None for model, _ in self.collected.models) else self._default

    @property
    def has_calls(self) -> bool:
        """Other than those of ledgers."""
        return bool(self.collected.size or self.collected.snapshots)

    @property
    def books(self) -> list[str]:
        """The versions that price it. A ledger keeps its own rates, unless it is repriced."""
        own = [] if self._reprice else [run.prices for _, run in self.runs]
        return list(dict.fromkeys([self.book.version, *own] if self.has_calls or not own else own))

    def whole_runs(self) -> list[tuple[str, "Run"]]:
        """The ledgers that lie wholly in the period, so that a task with no attempt is truly missing."""
        return [pair for pair in self.runs if all(self.period.may_hold(call.at) for call in pair[1].calls)]

    def take(self, parts: list[PartContents]) -> None:
        """Place a file's parts, and account for all in it that is not a call."""
        source, (*starts, lines) = parts[0].file_part.source, lines_before(parts)
        if lines > limits.LOG_LINES:
            raise too_many_lines(source.name)
        for before, contents in zip(starts, parts, strict=True):
            self.places[contents.file_part.number] = source.name, before
        if parts[0].is_copy:
            self.copies += 1
            return
        if not is_log(parts):
            self.ignored.append(source.name)
            return
        self.files.append(source.name)
        self.gaps += find_gaps(parts)
        for before, contents in zip(starts, parts, strict=True):
            self.collected.counts["skipped"] += contents.skipped
            self._pages += [(source.name, page._replace(line=before + page.line)) for page in contents.pages]
            if contents.attempts:
                self.attempts.append(contents.attempts)
            for ledger in contents.ledgers:
                from harness.logs.readers.ledger import read_run  # slow to import

                book = self.book if self._reprice else None
                run = read_run(ledger, source.name, book, contents.file_part.number, self.by)
                self._runs.setdefault(run.identity, (source.name, run))

    def close(self, since: When | None, until: When | None) -> None:
        collected = self.collected
        merger = Merger(
            collected, self._listings.find, {part: file for part, (file, _) in self.places.items()}
        )
        merger.merge()
        sums = self._sums()
        recorded = [call for _, run in self.runs for call in run.calls]
        times = [*collected.review_ends.values(), *filter(None, (call.time for call in (*sums, *recorded)))]
        self.period = period_of_log(since, until, min([collected.earliest, *times]), max(times, default=0))
        roots = {child: _root(child, collected.parents) for child in collected.parents}
        scopes = scopes_of(sums, merger.kin, roots)
        many = collected.size > _WORTH_WORKERS * start_cost()
        amounts = spread(scopes.amounts, collected.batches if sums else [], worth_it=many, picklable=True)
        reconciled = Reconciled(sums, scopes, amounts)
        review_roots = {} if "review" in self.fields else roots
        self._find_pull_requests(sums, review_roots)
        self._complete(sums, scopes, reconciled, review_roots)
        self._last_calls += [call for call in recorded if self.period.may_hold(call.at)]
        self._find_absent(sums, scopes)
        self.gaps += missing_pages(self._pages)
        self._check_fields()

    def _sums(self) -> list[LoggedCall]:
        collected = self.collected
        sums, increments = largest(collected.sums), Increments(collected.snapshots)
        collected.counts["merged"] += len(collected.sums) - len(sums) + increments.repeats
        # A rollout has every call of its thread. The total of a fork has its parent's too.
        sums = [
            one
            for one in sums
            if one.format != "codex-exec" or collected.agents_seen.isdisjoint(one.summed_in)
        ]
        sums += increments.sums()
        collected.counts["totals with no lifetime"] += increments.without_lifetime
        return sums

    def _complete(
        self, sums: list[LoggedCall], scopes: Scopes, reconciled: Reconciled, roots: dict[str, str]
    ) -> None:
        collected = self.collected
        collected.models |= {(one.model, one.provider) for one in reconciled.rest}
        billed = set(reconciled.holders.values())
        as_requested = {names for names in collected.renamed if self._listings.is_priced_as_requested(*names)}
        self.aliases = {
            answered: requested
            for answered, provider, requested in sorted(as_requested, key=str)
            if answered and not self._listings.find(answered, provider)
        }
        names = {
            *collected.models,
            *((requested, provider) for _, provider, requested in as_requested),
            *((one.model, one.provider) for one in sums),
            *((name, provider) for name in billed for _, provider in collected.models),
        }
        # A read count that is not mapped is unknown, whoever the provider is.
        may_omit = "read" in self.fields or not maps_counts(self.fields)
        omitted = may_omit and bool(collected.counts["no read count"] or sums)
        listings = {name: self._listings.listing(*name, omitted=omitted) for name in sorted(names, key=str)}
        self._completion = Completion(
            listings,
            roots,
            {agent: task.role for agent, task in collected.tasks.items()},
            scopes,
            reconciled.holders,
            self.period,
            maps_counts(self.fields),
            as_requested,
            self.pull_requests if "pr" in self.by else None,
        )
        self._last_calls = self._completion.completed(
            [structs.replace(one, stated=None) for one in reconciled.rest]
        )
        self.stated_sums = self._completion.completed([one for one in sums if one.stated])

    def _find_absent(self, sums: Sequence[LoggedCall], scopes: Scopes) -> None:
        """What the logs tell of, and neither they nor a sum holds."""
        collected = self.collected
        whole = {scope for one in sums if one.format in WITH_SUB_AGENTS for scope in one.summed_in}

        def is_absent(told: Mention) -> bool:
            summed = told.scope in whole and (told.at or 0) < scopes.ends[told.scope or ""]
            return self.period.may_hold(told.at) and not summed

        for agent, told in sorted(collected.sub_agents.items()):
            if agent not in collected.agents_seen and is_absent(told):
                why = "it starts a sub-agent whose calls are in none of the files"
                self.gaps.append(
                    Gap(*self.place(told), why, told.calls or _SUB_AGENT_CALLS, told.source, told.at)
                )
        self.unlogged = list(filter(is_absent, collected.unlogged.values()))

    def _find_pull_requests(self, sums: Sequence[LoggedCall], roots: Mapping[str, str]) -> None:
        if "pr" in self.fields:
            mapped = {one.review: one.pr for one in sums if one.review and one.pr}
            mapped |= self.collected.pull_requests
            of_sub_agents = {roots[review]: mapped[review] for review in mapped.keys() & roots.keys()}
            self.pull_requests = PullRequests(of_sub_agents | mapped)
        if not self.period.is_bounded:
            return
        ends = dict(self.collected.review_ends)
        for one in sums:
            ends[one.review] = max(ends.get(one.review, 0), one.time or inf)
        for review, end in ends.items():
            if end < self.period.start and review not in roots:
                self.pull_requests.count_earlier(review)

    def _check_fields(self) -> None:
        for name, path in self.fields.items():
            parts = path.split("+") if name in COUNTS else [path]
            missing = [part for part in parts if part not in self.collected.fields]
            if missing and (self.collected.units or self.gaps):
                raise HarnessError(
                    f"--field {name}={path}: no row has {missing[0]!r}. Name a key of the rows, with dots"
                    " for nested ones."
                )


def _on_share(
    work: Callable[[Iterable[list[LoggedCall]]], R], completion: Completion, share: list[Batch]
) -> R:
    def lists() -> Iterator[list[LoggedCall]]:
        calls: list[LoggedCall] = []
        for batch in share:
            calls += completion.completed(batch.calls())
            if len(calls) >= _LIST_CALLS or batch is share[-1]:
                yield calls
                calls = []

    return work(lists())


def _root(session: str, parents: Mapping[str, str]) -> str:
    for _ in parents:  # a damaged log may go round in a circle
        if session not in parents:
            break
        session = parents[session]
    return session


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

    `model` is for rows that name none, `fields` is the user's mapping, and each call's `groups` holds its
    values of the paths in `by`.
    """
    if model is not None:
        book.model(model)
    read_period(since, until, 0)  # a mistake is better found before a gigabyte is read
    log = Log(book, model, read_fields(fields), by, reprice_ledgers)
    log.named = list(map(str, [paths] if isinstance(paths, str | os.PathLike) else paths))
    sources = find_sources(log.named)
    log.collected, contents = read_sources(sources, ReadOptions(log.fields, by, set()), progress)
    log.made_up = sum(Path(source.path).name == SAMPLE_LOG.name for source in sources)
    for _, parts in groupby(contents, key=_file_of):
        log.take(list(parts))
    log.close(since, until)
    return log


def _file_of(contents: PartContents) -> object:
    """An archive may hold two members of one name."""
    return contents.file_part.source, contents.file_part.number % MEMBERS
