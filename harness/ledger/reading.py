"""A ledger as read back: every call in the order that it started, with its role and its offer."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal

import msgspec
from msgspec import Struct, structs

from harness.billing.expected import Load
from harness.billing.price import NO_OTHERS, Others, call_cost
from harness.billing.reserve import held
from harness.bot.stages import Role
from harness.core.call import Call
from harness.core.errors import HarnessError
from harness.core.money import ZERO
from harness.ledger.convert import call_of, loads_from, offer_of, role_of
from harness.ledger.schema import (
    COMPARISON_FORMATS,
    FORMAT,
    Close,
    Done,
    End,
    Header,
    Plan,
    Resumed,
    Sequel,
    Start,
    Stop,
    Stopped,
    StoredCall,
    StoredCost,
    StoredLoad,
    Today,
)
from harness.prices.book import Book
from harness.prices.offers import Offer, others_repriced, repriced

_decode = msgspec.json.Decoder(Sequel).decode


class Attempt(Struct):
    """One attempt, and its place in the run."""

    call: Call
    lane: int
    role: Role
    line: int  # where it was last written
    reserved: Decimal = ZERO
    held: Decimal = ZERO  # against the cap
    others: Others = {}

    @property
    def task(self) -> tuple[int, str | None]:
        return self.lane, self.call.agent


class Ledger:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.offers = [offer_of(offer) for offer in header.offers]
        self.roles = [role_of(role, self.offers) for role in header.roles]
        self.entries: list[Attempt] = []
        self.stops: dict[int, Stop] = {}
        self.done: set[int] = set()
        self.today: Today | None = None
        self.closed = False
        self.damaged: list[int] = []  # lines that cannot be read
        self.last_at: datetime = header.at

    @property
    def lead(self) -> Role:
        return self.roles[self.header.setups[0].lead]

    @property
    def priced(self) -> bool:
        return all(self.roles[setup.lead].offer.model.rates is not None for setup in self.header.setups)

    def plan(self, lane: int) -> Plan:
        return self.header.plans[self.header.lanes[lane].plan]

    def cast(self, lane: int) -> list[Role]:
        """The lane's roles, stage by stage."""
        return [self.roles[place] for place in self.plan(lane).roles]

    def role(self, lane: int, stored: StoredCall) -> Role:
        cast = self.cast(lane)
        return next((r for r in cast if r.name == stored.role and stored.stage in (None, r.stage)), cast[0])

    def loads(self, stored: Iterable[StoredLoad]) -> list[Load]:
        return loads_from(stored, self.offers)

    def predicted(self, lane: int) -> list[Call]:
        """The simulator's calls for a live lane, at the ledger's rates."""
        roles = [(stored, self.role(lane, stored)) for stored in self.plan(lane).calls]
        return [_priced(call_of(stored, role), role.offer) for stored, role in roles]

    def lane_gap(self, lane: int) -> str | None:
        unfinished = self.plan(lane).open_ended and self.header.basis == "live" and lane not in self.done
        return "a review with an agent for each finding did not reach its end" if unfinished else None

    def gaps(self, otherwise_complete: bool) -> list[str]:
        """What the file itself is missing. A run that was cut short mostly shows in its attempts already."""
        gaps = [f"line {number} of the ledger is damaged" for number in self.damaged]
        gaps += filter(None, map(self.lane_gap, range(len(self.header.lanes))))
        unfinished = not self.closed and otherwise_complete and not gaps
        return ["the ledger has no closing record"] if unfinished else gaps

    def reprice(self, book: Book | None, *, assume_no_writes: bool = False) -> None:
        """Price the recorded tokens again, at another book's rates if one is given. The file is not
        changed."""
        header = self.header
        if book is not None:
            used = {header.roles[role].offer for plan in header.plans for role in plan.roles}
            used |= {load.offer for load in self.today.loads} if self.today else set()
            self.offers = [repriced(o, book) if place in used else o for place, o in enumerate(self.offers)]
            roles = [role_of(role, self.offers) for role in header.roles]
            renewed = {id(old): new for old, new in zip(self.roles, roles, strict=True)}
            for entry in self.entries:
                entry.role = renewed[id(entry.role)]
                entry.others = others_repriced(entry.others, entry.role.offer, book)
            self.roles = roles
            self.header = structs.replace(header, prices=book.version, prices_checked=book.checked)
        for entry in self.entries:
            if entry.call.seconds is not None:  # one that never ended has no tokens to price
                entry.call = _priced(entry.call, entry.role.offer, entry.others, assume_no_writes)


def _priced(call: Call, offer: Offer, others: Others = NO_OTHERS, assume_no_writes: bool = False) -> Call:
    return structs.replace(call, cost=call_cost(call, offer, others, assume_no_writes=assume_no_writes))


def read_ledger(lines: Iterable[tuple[int, str]], name: str) -> Ledger:
    """`lines` come with their numbers."""
    lines = iter(line for line in lines if line[1].strip())
    ledger = _open(next(lines, (1, ""))[1], name)
    records: dict[int, Sequel] = {}
    for number, line in lines:
        record = _sequel(line, ledger)
        if record is None:
            ledger.damaged.append(number)
            continue
        if isinstance(record, Resumed) and ledger.damaged[-1:] == [number - 1]:
            ledger.damaged.pop()  # the line torn when the run was killed; its attempt stays unknown
        records[number] = record
    _assemble(ledger, records)
    return ledger


def _open(line: str, name: str) -> Ledger:
    try:
        version = msgspec.json.decode(line)["format"]
        if version in COMPARISON_FORMATS:
            raise HarnessError(
                f"{name}: was written by `harness compare`. `harness compare --resume` on its folder shows it"
                " again, and `harness audit` gives its spend."
            )
        if version > FORMAT:
            raise HarnessError(
                f"{name}:1: ledger format {version} is newer than this release reads. Upgrade harness."
            )
        if version == 1:
            from harness.ledger.format1 import migrate

            header = migrate(line)
        else:
            header = msgspec.json.decode(line, type=Header)
        ledger = Ledger(header)
        _check_places(ledger)
    except (msgspec.MsgspecError, RecursionError, LookupError, TypeError, ArithmeticError) as error:
        raise HarnessError(
            f"{name}:1: not the first line of a harness ledger. Name a run's folder or its ledger.jsonl."
        ) from error
    return ledger


def _check_places(ledger: Ledger) -> None:
    """Raises IndexError where the header names a row that its tables lack."""
    header = ledger.header
    named: list[object] = [ledger.lead, *(ledger.cast(lane)[0] for lane in range(len(header.lanes)))]
    named += [
        ledger.roles[role] for setup in header.setups for role in (*setup.roles, setup.lead, setup.librarian)
    ]
    named += [header.setups[plan.setup] for plan in header.plans]
    named += [ledger.loads(loads) for plan in header.plans for loads in plan.loads.values()]


def _sequel(line: str, ledger: Ledger) -> Sequel | None:
    """None if the line is damaged."""
    try:
        record: Sequel = _decode(line)
    except (msgspec.MsgspecError, RecursionError):
        return None
    lane = getattr(record.call if isinstance(record, End) else record, "lane", None)
    offers = [load.offer for load in record.loads] if isinstance(record, Today) else []
    sound = (lane is None or 0 <= lane < len(ledger.header.lanes)) and all(
        0 <= n < len(ledger.offers) for n in offers
    )
    return record if sound else None


def _assemble(ledger: Ledger, records: dict[int, Sequel]) -> None:
    entries: dict[Sequence[object], Attempt] = {}
    for number, record in records.items():
        ledger.closed = isinstance(record, Close)
        ledger.last_at = getattr(record, "at", ledger.last_at)
        if isinstance(record, Start | End):
            stored = record.call if isinstance(record, End) else _in_flight(record)
            key = stored.lane, stored.agent or stored.role, stored.attempt, stored.turn
            if isinstance(record, Start):
                reserved = record.reserved or ZERO
            else:
                reserved = entries[key].reserved if key in entries else ZERO
            role = ledger.role(stored.lane, stored)
            call = call_of(stored, role)
            taken = getattr(record, "held", None)
            if taken is None:
                taken = held(role.offer, reserved, call)
            others = record.models if isinstance(record, End) else {}
            entries[key] = Attempt(call, stored.lane, role, number, reserved, taken, others)
        elif isinstance(record, Stopped):
            ledger.stops[record.lane] = record.why
        elif isinstance(record, Done):
            ledger.done.add(record.lane)
        elif isinstance(record, Today):
            ledger.today = record
        elif isinstance(record, Resumed):
            ledger.stops.clear()
            ledger.header = structs.replace(ledger.header, cap=record.cap)
    ledger.entries = list(entries.values())


def _in_flight(start: Start) -> StoredCall:
    return StoredCall(
        lane=start.lane,
        stage=start.stage,
        role=start.role,
        agent=start.agent,
        attempt=start.attempt,
        at=start.at,
        outcome="unknown",
        detail="the run ended while it was in flight",
        cost=StoredCost(why="it was sent, and no answer was recorded"),
    )
