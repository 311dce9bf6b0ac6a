"""What `compare` returns."""

from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from harness.commands.compare.matches import Located
from harness.commands.compare.plan import RunPlan
from harness.commands.compare.reviewers import Asked, ReferenceKind
from harness.commands.compare.scores import Traffic, VariantScore
from harness.core.call import Basis, Coverage
from harness.core.money import ZERO


class RehearsedCommand(Struct, frozen=True, kw_only=True):
    name: str
    asked: list[Asked]
    floor: Decimal | None  # for a review; None: a local model has no price
    reservation: Decimal  # the largest


class ReaderUse(Struct, frozen=True, kw_only=True):
    model: str
    reviews: int  # that it read
    cost: Decimal | None  # None: unknown, or a local model's


class Suggestion(NamedTuple):
    text: str
    typed: str = ""  # a command, or flags to add to this one


class Compared(Struct, frozen=True, kw_only=True):
    basis: Basis
    coverage: Coverage
    source: str | None  # the repository or golden set
    variants: list[VariantScore]  # today's is first
    changes: int = 0  # compared
    planned: int = 0
    left_out: dict[str, int] = {}  # changes, by the reason
    run_dir: Path | None = None
    spent: Decimal | None = ZERO  # a floor if `unknown_calls`; None: a local model has no price
    unknown_calls: int = 0
    reference: ReferenceKind
    reference_description: str
    max_loss: float
    gated: bool = False  # `max_loss` was given, so the verdicts decide the exit code
    may_lose: list[str] = []
    recommended: str | None = None
    withheld: str | None = None  # why nothing is recommended, whatever the verdicts
    traffic: Traffic = Traffic()
    day: date | None = None  # on which the run began
    prices: str | None = None
    made_up: bool = False
    halted: str | None = None  # why the run ended early
    refused: list[str] = []  # what the bot asked for and did not get
    reader: ReaderUse | None = None
    example: list[Located] = []  # the findings that were read in one of today's reviews
    rehearsed: list[RehearsedCommand] = []
    plan: RunPlan | None = None
    plan_lines: list[str] = []
    suggestions: list[Suggestion] = []
    caveats: list[str] = []  # for the first lines: what the comparison could not run or see
    warnings: list[str] = []
    notes: list[str] = []

    @property
    def changes_per_month(self) -> float | None:
        return self.traffic.changes_per_month

    @property
    def exit_code(self) -> int:
        gated = self.variants[1:] if self.gated and not self.rehearsed else []
        if self.withheld and gated:
            return 3
        if not self.halted and any(each.stopped and each.verdict != "differs" for each in gated):
            return 2
        is_incomplete = self.basis == "live" and self.coverage != "complete"
        return 3 if is_incomplete or any(each.verdict != "keeps" for each in gated) else 0
