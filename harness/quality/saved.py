"""A file of a bot's findings, as `bench --findings` and `compare` read it."""

from collections.abc import Collection
from decimal import Decimal
from pathlib import Path

from msgspec import UNSET, Struct, UnsetType

from harness.core import limits
from harness.core.errors import HarnessError
from harness.core.money import sum_if_known
from harness.quality.findings import BotFinding
from harness.quality.golden import decode, require_case
from harness.quality.labels import LineNumber
from harness.support.files import display, read_blocks
from harness.support.jsonl import json_rows
from harness.wire.answer import Verdict


class _Row(Struct, frozen=True, gc=False):
    """One with no `issue` and no `file` says only that the case was reviewed, and perhaps at what cost."""

    case: str | int
    file: str | None = None
    line: LineNumber | None = None
    side: str | None = None
    issue: str | None = None
    severity: str | int | None = None
    mode: str | None = None
    cost: Decimal | UnsetType | None = UNSET  # None: unknown; left out: another row may give it
    verdict: Verdict | None = None


class SavedReview(Struct):
    """All the rows of one case."""

    findings: list[BotFinding] = []
    costs: list[Decimal | None] = []
    verdict: Verdict | None = None

    @property
    def cost(self) -> Decimal | None:
        return sum_if_known(self.costs) if self.costs else None


SavedReviews = dict[str, SavedReview]  # by case


def read_saved(path: str | Path, cases: Collection[str] | None = None) -> dict[str | None, SavedReviews]:
    """The reviews of each `mode`. If `cases` are given, a row for any other is an error."""
    modes: dict[str | None, SavedReviews] = {}
    name = display(path)
    for count, (line, text) in enumerate(json_rows(read_blocks(path), name), 1):
        place = f"{name}:{line}"
        if count > limits.ROWS:
            raise HarnessError(f"{place}: over the limit of {limits.ROWS:,} findings. Split the file.")
        row = decode(text, _Row, place)
        case = str(row.case).strip()
        if cases is not None:
            require_case(case, cases, place)
        _add(modes.setdefault(row.mode or None, {}).setdefault(case, SavedReview()), row, place)
    return modes


def _add(review: SavedReview, row: _Row, place: str) -> None:
    side = (row.side or "new").strip().lower()
    if side not in ("new", "old"):
        raise HarnessError(f"{place}: `side` is {row.side!r}. Write new or old, or leave it out.")
    if row.line is not None and not row.file:
        raise HarnessError(f"{place}: the row has a `line` and no `file`. Add the file, or drop the line.")
    if isinstance(row.cost, Decimal) and not (row.cost.is_finite() and 0 <= row.cost < 10**12):
        raise HarnessError(f"{place}: `cost` must be dollars, from 0 up. Write null if it is unknown.")
    if (text := (row.issue or "").strip()) or row.file:
        review.findings.append(
            BotFinding(
                text=text,
                file=row.file or None,
                line=row.line,
                side="old" if side == "old" else "new",
                severity=str(row.severity or "").strip(),
            )
        )
    if row.cost is not UNSET:
        review.costs.append(row.cost)
    if row.verdict and review.verdict != "request_changes":  # a request for changes prevails
        review.verdict = row.verdict
