"""harness's own ledgers, as calls. A ledger brings its own rates, and says which tasks it planned."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec import structs

from harness.billing.price import billed_usage
from harness.ledger.comparison import ComparisonLedger, is_comparison, read_comparison
from harness.ledger.convert import offer_of, restored_call
from harness.ledger.reading import Attempt, read_ledger
from harness.ledger.schema import Lane
from harness.logs.call import LoggedCall
from harness.prices.book import Book
from harness.prices.facts import Model
from harness.prices.offers import Offer, repriced


class Run(NamedTuple):
    identity: Hashable  # equal for two copies of one ledger
    simulated: bool
    prices: str
    tasks: list[Hashable]
    calls: list[LoggedCall]
    gaps: list[str]  # what the file itself is missing


def read_run(
    lines: Iterable[tuple[int, str]], name: str, book: Book | None, part: int, by: Sequence[str]
) -> Run:
    """`lines` come with their numbers. With a `book`, its rates replace the ledger's own."""
    lines = list(lines)
    if lines and is_comparison(lines[0][1]):
        return _comparison_run(read_comparison(lines, name), book, part, by)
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
        book_model=_as_paid_for(offer),
        task=(run, entry.task),
    )


def _comparison_run(ledger: ComparisonLedger, book: Book | None, part: int, by: Sequence[str]) -> Run:
    """Someone else's bot made these calls, so they are no planned tasks."""
    header, calls = ledger.header, []
    offers = {name: offer_of(stored) for name, stored in ledger.offers.items()}
    offers = {name: repriced(offer, book) for name, offer in offers.items()} if book else offers
    for each in ledger.calls.values():
        began, call, offer = each.began, restored_call(each.call), offers[each.began.offer]
        variant = ledger.reviewer_name(began.reviewer)
        fields = {
            "variant": variant,
            "change": began.change,
            "effort": began.effort,
            "upstream": call.upstream,
        }
        calls.append(
            LoggedCall(
                usage=billed_usage(call),
                model=offer.model.name,
                at=call.at,
                outcome=call.outcome,
                review=f"{header.at:%Y%m%d-%H%M%S} {began.review} {variant} {began.change}",
                format="ledger",
                part=part,
                line=each.line,
                provider=offer.provider.name,
                groups=tuple(fields.get(name) for name in by),
                unbilled=call.unbilled,
                book_model=_as_paid_for(offer),
            )
        )
    prices = book.version if book else header.prices
    return Run((header.at, header.command), False, prices, [], calls, ledger.gaps())


def _as_paid_for(offer: Offer) -> Model:
    return Model(offer.model.name) if offer.price_as else offer.model  # a what-if is not spend
