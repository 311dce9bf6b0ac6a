"""harness's own ledgers, as calls. A ledger brings its own rates, and says which tasks it planned."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec import structs

from harness.billing.price import BilledPart, billed_parts, with_lifetime
from harness.ledger.comparison import ComparisonLedger, is_comparison, read_comparison
from harness.ledger.convert import offer_of, restored_call
from harness.ledger.reading import Attempt, read_ledger
from harness.ledger.schema import Lane
from harness.logs.call import LoggedCall
from harness.prices.book import Book
from harness.prices.facts import Model
from harness.prices.offers import Offer, others_repriced, repriced


class Run(NamedTuple):
    identity: Hashable  # equal for two copies of one ledger
    simulated: bool
    prices: str
    tasks: list[Hashable]
    calls: list[LoggedCall]
    gaps: list[str]  # what the file itself is missing
    assumed_unbilled: int  # calls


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
        calls=[
            call
            for entry in ledger.entries
            for call in _run_calls(run, header.lanes[entry.lane], entry, part, by)
        ],
        gaps=ledger.gaps(all(entry.call.seconds is not None for entry in ledger.entries)),
        assumed_unbilled=sum(entry.call.assumed_unbilled for entry in ledger.entries),
    )


def _run_calls(run: str, lane: Lane, entry: Attempt, part: int, by: Sequence[str]) -> list[LoggedCall]:
    offer, call = entry.role.offer, entry.call
    fields = {"mode": lane.mode, "series": lane.series, "stage": entry.role.stage, "upstream": call.upstream}
    logged = LoggedCall(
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
        task=(run, entry.task),
    )
    return [_billed_as(logged, billed, offer) for billed in billed_parts(call, offer, entry.others)]


def _comparison_run(ledger: ComparisonLedger, book: Book | None, part: int, by: Sequence[str]) -> Run:
    """Someone else's bot made these calls, so they are no planned tasks."""
    header = ledger.header
    calls: list[LoggedCall] = []
    offers = {name: offer_of(stored) for name, stored in ledger.offers.items()}
    offers = {name: repriced(offer, book) for name, offer in offers.items()} if book else offers
    for each in ledger.calls.values():
        began, call, offer = each.began, restored_call(each.call), offers[each.began.offer]
        variant = ledger.reviewer_name(began.reviewer)
        # The reader's call is part of the review that it reads.
        reviewed_by = ledger.reviewer_name(ledger.reviews.get(began.review, began).reviewer)
        fields = {
            "variant": variant,
            "change": began.change,
            "effort": began.effort,
            "upstream": call.upstream,
        }
        logged = LoggedCall(
            at=call.at,
            outcome=call.outcome,
            review=f"{header.at:%Y%m%d-%H%M%S} {began.review} {reviewed_by} {began.change}",
            format="ledger",
            part=part,
            line=each.line,
            provider=offer.provider.name,
            groups=tuple(fields.get(name) for name in by),
            unbilled=call.unbilled,
        )
        others = others_repriced(each.others, offer, book) if book else each.others
        calls += (_billed_as(logged, billed, offer) for billed in billed_parts(call, offer, others))
    prices = book.version if book else header.prices
    assumed = sum(each.call.assumed_unbilled for each in ledger.calls.values())
    return Run((header.at, header.command), False, prices, [], calls, ledger.gaps(), assumed)


def _billed_as(call: LoggedCall, billed: BilledPart, offer: Offer) -> LoggedCall:
    """With its model, and with its usage as billed: what is certain is filled in."""
    usage = billed.usage and with_lifetime(billed.usage, long=offer.long)
    model = Model(offer.model.name) if offer.price_as else billed.model  # a what-if is not spend
    call = structs.replace(call, usage=usage, model=model.name, book_model=model)
    if billed.role:
        call.agent, call.role, call.outcome = billed.role, billed.role, None
    return call
