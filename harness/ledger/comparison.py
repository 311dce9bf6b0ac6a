"""Ledger format 3, which `compare` writes. docs/ledger.md describes it.

A bot's calls are not known beforehand, so the first line plans none: changes, models and reviews are each
written down as they come. It holds no command, since a command may hold a prompt or a key.
"""

from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

import msgspec
from msgspec import Struct

from harness.core.errors import HarnessError
from harness.core.money import ZERO
from harness.ledger.schema import COMPARISON_FORMAT, StoredCall, StoredCost, StoredOffer
from harness.prices.facts import Model

RERUN = "rerun"  # the reviewer that is a second run of today's bot; a variant goes by its number

# `provider`: it failed on a provider's error. `cut`: the run ended it, so it says nothing of the bot.
ReviewEnding = Literal["findings", "prose", "unreadable", "failed", "provider", "cut"]


class _Part(Struct, frozen=True, omit_defaults=True, kw_only=True):
    pass


class StoredVariant(_Part, frozen=True, kw_only=True):
    name: str
    digest: str | None = None  # of its command, so that a run is resumed as it began; None: a file


class PlannedChange(_Part, frozen=True, kw_only=True):
    id: str
    base: str | None = None  # None: a case of a golden set
    head: str | None = None
    size: int = 0  # of its diff, in characters
    listed_as: str | None = None  # the line of --changes that named it


class StoredFinding(_Part, frozen=True, kw_only=True):
    text: str = ""
    file: str | None = None
    line: int | None = None
    last_line: int | None = None
    side: Literal["new", "old"] = "new"
    severity: str = ""


class _Line(_Part, frozen=True, kw_only=True, tag_field="record"):
    pass


class ComparisonHeader(_Line, frozen=True, kw_only=True, tag="run"):
    format: int
    tool: str
    command: Literal["compare"]
    basis: Literal["live"]
    at: datetime
    prices: str
    prices_checked: date | None
    source: str
    variants: tuple[StoredVariant, ...]


class Sitting(_Line, frozen=True, kw_only=True, tag="sitting"):
    """The run began or was resumed."""

    at: datetime
    cap: Decimal | None
    repo: str
    reference: str  # the reviewer that gives it, or `file` or `labels`
    added: tuple[PlannedChange, ...] = ()
    changes_per_month: float | None = None


class OfferUsed(_Line, frozen=True, kw_only=True, tag="offer"):
    name: str  # by which calls name it
    offer: StoredOffer


class CallBegan(_Line, frozen=True, kw_only=True, tag="start"):
    number: int
    review: int
    reviewer: str
    change: str
    offer: str
    effort: str | None = None
    at: datetime
    reserved: Decimal


class CallEnded(_Line, frozen=True, kw_only=True, tag="end"):
    number: int
    call: StoredCall
    raw: dict[str, Any] | None = None  # the usage as the provider sent it
    held: Decimal  # against the cap
    models: dict[str, Model] = {}  # those that the reply names beside the one requested


class ReviewEnded(_Line, frozen=True, kw_only=True, tag="review"):
    number: int
    reviewer: str
    change: str
    ending: ReviewEnding
    why: str = ""
    findings: tuple[StoredFinding, ...] = ()
    cost: Decimal | None = None  # as if its cache began empty
    seconds: float = 0


class VariantStopped(_Line, frozen=True, kw_only=True, tag="stop"):
    """It was sure to lose. That holds until the next sitting."""

    reviewer: str


class SittingEnded(_Line, frozen=True, kw_only=True, tag="close"):
    at: datetime
    halted: str | None = None  # why it ended early
    void: tuple[int, ...] = ()  # reviews that failed for a reason that stopped the run, and are to be redone
    unplanned_look: int = 0  # if it gave a verdict on other than the first plan: the how-manyth such


ComparisonSequel = Sitting | OfferUsed | CallBegan | CallEnded | ReviewEnded | VariantStopped | SittingEnded
_decode = msgspec.json.Decoder(ComparisonSequel).decode


class RelayedCall(Struct):
    began: CallBegan
    line: int
    ended: CallEnded | None = None  # None: the run was killed while it was in flight

    @property
    def call(self) -> StoredCall:
        if self.ended:
            return self.ended.call
        return StoredCall(
            lane=self.began.review,
            role=self.began.reviewer,
            attempt=1,
            at=self.began.at,
            outcome="unknown",
            detail="the run ended while it was in flight",
            cost=StoredCost(why="it was sent, and no answer was recorded"),
        )

    @property
    def held(self) -> Decimal:
        return self.ended.held if self.ended else self.began.reserved

    @property
    def others(self) -> dict[str, Model]:
        return self.ended.models if self.ended else {}


class ComparisonLedger:
    """What the records so far come to. A running comparison keeps one, and `read` makes an equal one."""

    def __init__(self, header: ComparisonHeader) -> None:
        self.header = header
        self.sittings: list[Sitting] = []
        self.changes: dict[str, PlannedChange] = {}
        self.offers: dict[str, StoredOffer] = {}
        self.calls: dict[int, RelayedCall] = {}
        self.calls_by_review: dict[int, list[RelayedCall]] = {}
        self.reviews: dict[tuple[str, str], list[ReviewEnded]] = {}  # by reviewer and change, but no cut one
        self.stopped: set[str] = set()
        self.last_review = self.last_call = self.unplanned_looks = self.records = 0
        self.closed: SittingEnded | None = None
        self.damaged: list[int] = []  # lines that cannot be read

    def add(self, record: ComparisonSequel, line: int = 0) -> None:
        self.records += 1
        match record:
            case Sitting():
                self.sittings.append(record)
                self.changes |= {change.id: change for change in record.added}
                self.stopped, self.closed = set(), None
            case OfferUsed():
                self.offers[record.name] = record.offer
            case CallBegan() if record.offer in self.offers:
                call = self.calls[record.number] = RelayedCall(record, line)
                self.calls_by_review.setdefault(record.review, []).append(call)
                self.last_call = max(self.last_call, record.number)
                self.last_review = max(self.last_review, record.review)
            case CallEnded() if record.number in self.calls:
                self.calls[record.number].ended = record
            case ReviewEnded():
                self.last_review = max(self.last_review, record.number)
                if record.ending != "cut":
                    self.reviews.setdefault((record.reviewer, record.change), []).append(record)
            case VariantStopped():
                self.stopped.add(record.reviewer)
            case SittingEnded():
                self.closed = record
                self.unplanned_looks = max(self.unplanned_looks, record.unplanned_look)
                for tries in self.reviews.values():
                    tries[:] = [review for review in tries if review.number not in record.void]
            case _:  # the line that it follows from is lost
                self.damaged.append(line)

    @property
    def held(self) -> Decimal:
        return sum((call.held for call in self.calls.values()), ZERO)

    def reviewer_name(self, reviewer: str) -> str:
        variants = self.header.variants
        if reviewer.isdecimal() and int(reviewer) < len(variants):
            return variants[int(reviewer)].name
        return f"{variants[0].name} (second run)" if reviewer == RERUN else "reference"

    def gaps(self) -> list[str]:
        return [f"line {number} of the ledger is damaged" for number in self.damaged]


def is_comparison(first_line: str) -> bool:
    try:
        return bool(msgspec.json.decode(first_line)["format"] == COMPARISON_FORMAT)
    except (msgspec.MsgspecError, RecursionError, LookupError, TypeError):
        return False


def read_comparison(lines: Iterable[tuple[int, str]], name: str) -> ComparisonLedger:
    """`lines` come with their numbers."""
    lines = iter(line for line in lines if line[1].strip())
    try:
        ledger = ComparisonLedger(msgspec.json.decode(next(lines, (1, ""))[1], type=ComparisonHeader))
        ledger.reviewer_name(RERUN)
    except (msgspec.MsgspecError, RecursionError, IndexError) as error:
        raise HarnessError(
            f"{name}:1: not the first line of a ledger that `harness compare` wrote. Name such a run's"
            " folder."
        ) from error
    for number, line in lines:
        try:
            record = _decode(line)
        except (msgspec.MsgspecError, RecursionError):
            ledger.damaged.append(number)
            continue
        if isinstance(record, Sitting) and ledger.damaged[-1:] == [number - 1]:
            ledger.damaged.pop()  # the line torn when the run was killed; its call stays unknown
        ledger.add(record, number)
    return ledger
