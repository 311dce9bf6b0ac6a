"""Ledger format 4, which `compare` writes. docs/ledger.md describes it.

A bot's calls are not known beforehand, so the first line plans none: changes, models and reviews are each
written down as they come. It holds no command, since a command may hold a prompt or a key.
"""

from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs

from harness.core.errors import HarnessError
from harness.core.money import ZERO
from harness.ledger.schema import COMPARISON_FORMATS, StoredCall, StoredCost, StoredOffer
from harness.prices.facts import Model

RERUN = "rerun"  # the reviewer that is a second run of today's bot; a variant goes by its number
READER = "reader"  # in a reviewer's place, on the calls that read a review in free text

ReviewEnding = Literal[
    "findings",
    "to_read",  # it is free text, which a model has yet to read
    "unread",  # and which the model failed to read
    "unreadable",  # it wrote nothing, or broken JSON
    "failed",
    "provider",  # it failed on a provider's error
    "cut",  # the run ended it, so it says nothing of the bot
    "prose",  # format 3 only: free text in which its rules saw no finding
]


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
    roles: tuple[str, ...] = ()


class LastLook(_Part, frozen=True, kw_only=True):
    """A variant was judged at an end of the changes or of the cap."""

    changes: int
    error: float  # the chance of a false pass that this look was given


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


class RunStarted(_Line, frozen=True, kw_only=True, tag="sitting"):
    """The run began or was resumed."""

    at: datetime
    cap: Decimal | None
    repo: str
    reference: str  # the reviewer that gives it, or `file`, `labels` or `posted`
    added: tuple[PlannedChange, ...] = ()
    changes_per_month: float | None = None
    cost_per_review: Decimal | None = None
    may_lose: tuple[str, ...] = ()
    bot: str | None = None  # that posted the reference's comments
    bot_files: tuple[str, ...] = ()  # the patterns of --bot-file
    stale_files: tuple[str, ...] = ()  # dot-files that the old commits lack or hold otherwise
    skipped: dict[str, int] = {}  # changes that were never planned, by the reason
    refused: tuple[str, ...] = ()  # in the rehearsal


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
    """A later line with the same number replaces it, as when a model has read it."""

    number: int
    reviewer: str
    change: str
    ending: ReviewEnding
    why: str = ""
    findings: tuple[StoredFinding, ...] = ()
    cost: Decimal | None = None  # as if its cache began empty
    guessed: Decimal = ZERO  # the part of that which is failed calls, counted as their retries
    seconds: float = 0
    digest: str | None = None  # of what it says; None: format 3's rules read it
    status: int = 0  # with which the bot exited
    made_up: bool = False  # it repeats a rehearsal's reply
    refused: tuple[str, ...] = ()
    read_by: str | None = None  # a model
    places: int = 0  # that a review in free text cites
    places_taken: int = 0  # of those, the ones that the model put in a finding


class ReaderChosen(_Line, frozen=True, kw_only=True, tag="reader"):
    model: str


class VariantStopped(_Line, frozen=True, kw_only=True, tag="stop"):
    """Format 3 only. The reviews themselves show it."""

    reviewer: str


class RunEnded(_Line, frozen=True, kw_only=True, tag="close"):
    at: datetime
    halted: str | None = None  # why it ended early
    capped: bool = False
    void: tuple[int, ...] = ()  # reviews that stopped the run, and that a resume does again
    looks: dict[str, LastLook] | None = None  # by variant; None: format 3's rule judged it


ComparisonSequel = (
    RunStarted | OfferUsed | CallBegan | CallEnded | ReviewEnded | ReaderChosen | VariantStopped | RunEnded
)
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
        self.starts: list[RunStarted] = []
        self.changes: dict[str, PlannedChange] = {}
        self.offers: dict[str, StoredOffer] = {}
        self.calls: dict[int, RelayedCall] = {}
        self.calls_by_review: dict[int, list[RelayedCall]] = {}  # without the reader's
        self.reviews: dict[int, ReviewEnded] = {}  # by number, without the cut and the void ones
        self.reader: str | None = None
        self.looks: dict[str, list[LastLook]] = {}
        self.last_review = self.last_call = self.records = 0
        self.last_before_resume = 0  # the number of the last review before the latest start
        self.last_judged_in_format_3 = 0  # and of the last in its first verdict under that format's rule
        self.closed: RunEnded | None = None
        self.damaged: list[int] = []  # lines that cannot be read

    def add(self, record: ComparisonSequel, line: int = 0) -> None:
        self.records += 1
        match record:
            case RunStarted():
                self._start(record)
            case OfferUsed():
                self.offers[record.name] = record.offer
            case CallBegan() if record.offer in self.offers:
                self._begin_call(record, line)
            case CallEnded() if record.number in self.calls:
                self.calls[record.number].ended = record
            case ReviewEnded():
                self.last_review = max(self.last_review, record.number)
                self.reviews[record.number] = record
                if record.ending == "cut":
                    del self.reviews[record.number]
            case ReaderChosen():
                self._change_reader(record.model)
            case RunEnded():
                self._close(record)
            case VariantStopped():
                pass
            case _:  # the line that it follows from is lost
                self.damaged.append(line)

    def _start(self, record: RunStarted) -> None:
        self.starts.append(record)
        self.changes |= {change.id: change for change in record.added}
        for number in self.closed.void if self.closed else ():
            self.reviews.pop(number, None)
        for number, review in self.reviews.items():
            if review.ending == "unread":  # the reader may be another now, or be up again
                self.reviews[number] = structs.replace(review, ending="to_read", why="")
        self.closed, self.last_before_resume = None, self.last_review

    def _change_reader(self, model: str) -> None:
        """What another model read is read again, so that every variant is read alike."""
        self.reader = model
        for number, review in self.reviews.items():
            if review.read_by not in (None, model):
                self.reviews[number] = structs.replace(
                    review, ending="to_read", why="", findings=(), read_by=None
                )

    def _begin_call(self, record: CallBegan, line: int) -> None:
        call = self.calls[record.number] = RelayedCall(record, line)
        if record.reviewer != READER:
            self.calls_by_review.setdefault(record.review, []).append(call)
        self.last_call = max(self.last_call, record.number)
        self.last_review = max(self.last_review, record.review)

    def _close(self, record: RunEnded) -> None:
        self.closed = record
        if record.looks is None:
            self.last_judged_in_format_3 = self.last_judged_in_format_3 or self.last_review
        for variant, look in (record.looks or {}).items():
            self.looks.setdefault(variant, []).append(look)

    @property
    def held(self) -> Decimal:
        return sum((call.held for call in self.calls.values()), ZERO)

    def reviewer_name(self, reviewer: str) -> str:
        variants = self.header.variants
        if reviewer.isdecimal() and int(reviewer) < len(variants):
            return variants[int(reviewer)].name
        if reviewer == RERUN:
            return f"{variants[0].name} (second run)"
        return READER if reviewer == READER else "reference"

    def gaps(self) -> list[str]:
        return [f"line {number} of the ledger is damaged" for number in self.damaged]


def is_comparison(first_line: str) -> bool:
    try:
        return bool(msgspec.json.decode(first_line)["format"] in COMPARISON_FORMATS)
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
    if ledger.header.format not in COMPARISON_FORMATS:
        raise HarnessError(
            f"{name}:1: ledger format {ledger.header.format} is newer than this release reads. Upgrade"
            " harness."
        )
    for number, line in lines:
        try:
            record = _decode(line)
        except (msgspec.MsgspecError, RecursionError):
            ledger.damaged.append(number)
            continue
        if isinstance(record, RunStarted) and ledger.damaged[-1:] == [number - 1]:
            ledger.damaged.pop()  # the line torn when the run was killed; its call stays unknown
        ledger.add(record, number)
    return ledger
