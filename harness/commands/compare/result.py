"""What `compare` returns."""

from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Literal

from msgspec import Struct

from harness.commands.compare.reviewers import Asked
from harness.commands.compare.scores import VariantScore
from harness.core.call import Basis, Coverage
from harness.core.money import ZERO


class RehearsedCommand(Struct, frozen=True, kw_only=True):
    name: str
    asked: list[Asked]
    floor: Decimal | None  # for a review; None: a local model has no price
    reservation: Decimal  # the largest


class Compared(Struct, frozen=True, kw_only=True):
    basis: Basis
    coverage: Coverage
    source: str | None  # the repository or golden set
    variants: list[VariantScore]  # today's is first
    changes: int = 0  # compared
    planned: int = 0
    run_dir: Path | None = None
    spent: Decimal | None = ZERO  # a floor if `unknown_calls`; None: a local model has no price
    unknown_calls: int = 0
    reference: Literal["rerun", "given"]
    reference_description: str
    max_loss: float
    gated: bool = False  # `max_loss` was given, so the verdicts decide the exit code
    recommended: str | None = None
    changes_per_month: float | None = None
    day: date | None = None  # on which the run began
    prices: str | None = None
    made_up: bool = False
    halted: str | None = None  # why the run ended early
    rehearsed: list[RehearsedCommand] = []
    substitutions: list[str] = []  # sentences on calls that another model answered
    warnings: list[str] = []
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        verdicts = {variant.verdict for variant in self.variants[1:]} if self.gated else set()
        if "loses" in verdicts and not self.halted:
            return 2
        incomplete = self.basis == "live" and self.coverage != "complete"
        return 3 if incomplete or verdicts - {"keeps"} else 0
