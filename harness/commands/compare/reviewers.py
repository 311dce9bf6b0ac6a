"""What each bot said of each change, whether it was run or read from a file."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Literal, NamedTuple

from msgspec import Struct

from harness.core.money import ZERO
from harness.quality.cases import Case
from harness.quality.findings import BotFinding

ReferenceKind = Literal["rerun", "given", "posted"]


class Asked(NamedTuple):
    model: str
    effort: str | None


class VariantReview(Struct, frozen=True, gc=False):
    findings: list[BotFinding]  # prepared; none unless it ended with `findings`
    cost: Decimal | None
    ending: Literal["findings", "failed", "unreadable", "unread"] = "findings"
    why: str = ""  # it did not

    # The rest is known only of a review that was run.
    number: int = 0  # in the ledger
    guessed: Decimal = ZERO  # the part of its cost that is failed calls, counted as their retries
    digest: str | None = None  # of what it says
    asked: tuple[Asked, ...] = ()  # by each call
    main_model: str | None = None  # on which it spent most
    first_prompt: int | None = None  # tokens
    fell_back_from: tuple[str, ...] = ()  # models that never answered, in a review that did not fail
    made_up: bool = False  # it repeats a rehearsal's reply
    read_by_model: bool = False
    places: int = 0  # that its free text cites
    places_taken: int = 0  # of those, the ones in its findings
    read_by_guess: bool = False  # release 0.3.0's rules made its findings from free text

    @property
    def failed(self) -> bool:
        return self.ending != "findings"

    @property
    def answers_without_calls(self) -> bool:
        return bool(self.number and (self.findings or self.made_up) and not self.asked)


class Reviewer(Struct, frozen=True):
    name: str
    reviews: dict[str, VariantReview]  # by change
    id: str = ""  # the ledger's word for it
    runs: bool = False  # it is a command
    lists_all_cases: bool = True  # False: a file in which a review with no finding has no row


class Reference(NamedTuple):
    kind: ReferenceKind
    reviewer: Reviewer
    description: str  # as in "the findings in labels.jsonl"
    labelled: Mapping[str, Case] | None = None  # a golden set, whose labels match as they do in `bench`
