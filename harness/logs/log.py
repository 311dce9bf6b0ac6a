"""A log that has been read: its calls, each once, and what is known to be missing."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

from harness.logs.attempts import Attempts
from harness.logs.batch import Batch
from harness.logs.call import LoggedCall
from harness.logs.collected import RowCounts
from harness.logs.completion import Completion
from harness.logs.gaps import Gap
from harness.logs.inventory import Places
from harness.logs.mentions import Mention
from harness.logs.period import Period
from harness.logs.pull_requests import PullRequests
from harness.prices.book import Book
from harness.support.workers import cores, spread, start_cost

if TYPE_CHECKING:
    from harness.logs.readers.ledger import Run

R = TypeVar("R")

# Calls. Fewer are gone through sooner than a worker starts.
_WORTH_WORKERS = 6_000
# Calls that are unpacked together, which bounds a worker's memory.
_LIST_CALLS = 4_000
# The most calls that a worker takes at once, which bounds what it sends back.
_SHARE_CALLS = 200_000


def is_worth_workers(calls: int) -> bool:
    return calls > _WORTH_WORKERS * start_cost()


class Log(Struct, kw_only=True):
    """Iterate over it, as often as you like, for its calls, each once."""

    # What the user asked for.
    named: list[str]  # the paths, as given
    book: Book
    is_repriced: bool  # ledgers are priced by `book`, and not at their own rates
    fields: Mapping[str, str]
    period: Period
    unused_model: str | None  # the model given for rows that name none, if there is no such row

    # The files.
    files: list[str]
    ignored: list[str]  # in folders, with no calls
    copies: int  # others, which are only the start of a later one
    made_up: int  # those that are the bundled sample
    places: Places
    units: Mapping[str, str]  # each format, with its word for what stands in for a review
    rows: RowCounts
    attempts: list[Attempts]  # CSVs with costs and no tokens; not among the calls
    runs: "list[tuple[str, Run]]"  # harness's own ledgers, each once, with their files

    # The calls.
    batches: list[Batch]
    completion: Completion
    last_calls: list[LoggedCall]  # what only sums hold, and the calls of ledgers
    has_calls: bool  # other than those of ledgers
    stated_sums: list[LoggedCall]  # whole sums that carry their program's own cost
    aliases: Mapping[str, str]  # a reply's name that has no price, and the model requested
    pull_requests: PullRequests
    descriptions: set[str]  # the roles that are no type of agent, but what a lead called a generic one

    # What is missing.
    gaps: list[Gap]
    unlogged: list[Mention]  # that no row and no sum holds

    @property
    def formats(self) -> list[str]:
        return list(self.units)

    @property
    def unit(self) -> str:
        """What reports call a review: the producer's own word, until the user maps one."""
        units = set(self.units.values()) - {""}
        if "review" in self.fields or units == {"review", "trace"}:
            return "review"
        return units.pop() if len(units) == 1 else "session"

    @property
    def books(self) -> list[str]:
        """The versions that price it. A ledger keeps its own rates, unless it is repriced."""
        own = [] if self.is_repriced else [run.prices for _, run in self.runs]
        return list(dict.fromkeys([self.book.version, *own] if self.has_calls or not own else own))

    def are_reviews(self, ids: Iterable[str | None]) -> bool:
        """Whether they surely name reviews, and not calls: the user says so, or they name pull requests."""
        return "review" in self.fields or any(map(self.pull_requests.of, ids))

    def whole_runs(self) -> list[tuple[str, "Run"]]:
        """The ledgers that lie wholly in the period, so that a task with no attempt is truly missing."""
        return [pair for pair in self.runs if all(self.period.may_hold(call.at) for call in pair[1].calls)]

    def place(self, call: LoggedCall) -> tuple[str, int]:
        file, before = self.places[call.part]
        return file, before + call.line

    def __iter__(self) -> Iterator[LoggedCall]:
        for batch in self.batches:
            yield from self.completion.completed(batch.calls())
        yield from self.last_calls

    def map(self, work: Callable[[Iterable[list[LoggedCall]]], R], *, finely: bool = False) -> Iterator[R]:
        """`work` on one share of the calls after another, on every core. It must be picklable.

        A share comes as several lists, so that few calls are unpacked at once. `finely`: as only one.
        """
        calls = sum(len(batch.ids) for batch in self.batches)
        many = is_worth_workers(calls)
        if finely:
            size = 1
        elif many:
            size = min(calls // cores() + 1, _SHARE_CALLS)
        else:
            size = calls
        on_share = partial(_on_share, work, self.completion)
        yield from spread(on_share, _shares(self.batches, size), worth_it=many, picklable=True)
        yield work([self.last_calls])


def _shares(batches: Iterable[Batch], size: int) -> list[list[Batch]]:
    """Each but the last has at least `size` calls."""
    shares: list[list[Batch]] = []
    held = size
    for batch in batches:
        if held >= size:
            shares.append([])
            held = 0
        shares[-1].append(batch)
        held += len(batch.ids)
    return shares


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
