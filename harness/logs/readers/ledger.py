"""harness's own ledgers, as calls. A ledger brings its own rates, and says which tasks it planned."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import structs

from harness.billing.price import billed_usage
from harness.ledger.reading import Attempt, read_ledger
from harness.ledger.schema import Lane
from harness.logs.call import LoggedCall
from harness.prices.book import Book
from harness.prices.facts import Model

KEY = "record"  # every line of a ledger has it, and so may any other log


class Run(NamedTuple):
    identity: Hashable  # equal for two copies of one ledger
    simulated: bool
    prices: str
    tasks: list[Hashable]
    calls: list[LoggedCall]
    gaps: list[str]  # what the file itself is missing


def begins_run(row: dict[str, Any]) -> bool:
    return row.get(KEY) == "run" and "format" in row


def read_run(
    lines: Iterable[tuple[int, str]], name: str, book: Book | None, part: int, by: Sequence[str]
) -> Run:
    """`lines` come with their numbers. With a `book`, its rates replace the ledger's own."""
    ledger = read_ledger(lines, name)
    if book is not None:
        ledger.reprice(book)
    header = ledger.header
    run = f"{header.at:%Y%m%d-%H%M%S.%f}"
    return Run(
        identity=(header.at, header.command, header.fingerprint),
        simulated=header.basis == "simulated",
        prices=header.prices,
        tasks=[(run, (index, agent)) for index, lane in enumerate(header.lanes) for agent in lane.tasks],
        calls=[_run_call(run, header.lanes[entry.lane], entry, part, by) for entry in ledger.entries],
        gaps=ledger.gaps(all(entry.call.seconds is not None for entry in ledger.entries)),
    )


def _run_call(run: str, lane: Lane, entry: Attempt, part: int, by: Sequence[str]) -> LoggedCall:
    """Its usage is as billed: what is certain is filled in."""
    offer, call, usage = entry.role.offer, entry.call, billed_usage(entry.call)
    if usage and offer.long and usage.write and usage.write_long is None:  # it asked for the long lifetime
        usage = structs.replace(usage, write=0, write_long=usage.write)
    fields = {"mode": lane.mode, "series": lane.series, "stage": entry.role.stage, "upstream": call.upstream}
    return LoggedCall(
        usage=usage,
        model=call.model,
        at=call.at,
        outcome=call.outcome,
        review=f"{run} {entry.lane + 1} {lane.mode}/{lane.series}",
        agent=call.agent,
        role=call.role,
        format="ledger",
        part=part,
        line=entry.line,
        provider=offer.provider.name,
        groups=tuple(fields.get(name) for name in by),
        unbilled=call.unbilled,
        book_model=Model(offer.model.name) if offer.price_as else offer.model,  # a what-if is not spend
        task=(run, entry.task),
    )
