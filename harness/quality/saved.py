"""A file of a bot's findings, as `bench`, `compare` and `advise` read it."""

from collections.abc import Collection
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from harness.core import limits
from harness.core.errors import HarnessError
from harness.core.money import sum_if_known
from harness.quality.comment_text import as_comment
from harness.quality.findings import BotFinding
from harness.quality.golden import decode, require_case
from harness.quality.json_failure import failure_in
from harness.quality.json_finding import fields_of, finding_of, is_withdrawn, may_only_describe
from harness.quality.json_findings import NotExact, findings_in_json
from harness.quality.posted import is_posted_comment
from harness.support.files import display, read_blocks
from harness.support.jsonl import json_rows
from harness.wire.answer import Verdict

_SIDES = ("new", "old", "right", "left")
_ABOUT_THE_REVIEW = frozenset(("case", "mode", "cost", "verdict", "error"))
_decode_row = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode


class _Row(Struct, frozen=True, gc=False):
    """What a row says beside its finding, if it has one."""

    case: str | int
    side: str | None = None
    mode: str | None = None
    cost: Decimal | UnsetType | None = UNSET  # None: unknown; left out: another row may give it
    verdict: Verdict | None = None
    error: Any = None


class SavedReview(Struct):
    """All the rows of one case."""

    findings: list[BotFinding] = []
    costs: list[Decimal | None] = []
    verdict: Verdict | None = None
    error: str = ""  # why the review failed

    @property
    def cost(self) -> Decimal | None:
        return sum_if_known(self.costs) if self.costs else None


class SavedReviews(dict[str, SavedReview]):
    """One bot's, by case."""

    @property
    def lists_clean_cases(self) -> bool:
        """If not, as in an export of comments, a case that it lacks was reviewed and had no finding."""
        return any(not (review.findings or review.error) for review in self.values())


def read_saved(path: str | Path, cases: Collection[str] | None = None) -> dict[str | None, SavedReviews]:
    """The reviews of each `mode`. If `cases` are given, a row for any other is an error."""
    modes: dict[str | None, SavedReviews] = {}
    name = display(path)
    for count, (line, text) in enumerate(json_rows(read_blocks(path), name), 1):
        place = f"{name}:{line}"
        if count > limits.ROWS:
            raise HarnessError(f"{place}: over the limit of {limits.ROWS:,} findings. Split the file.")
        item, row = _parsed(text, place)
        case = str(row.case).strip()
        if cases is not None:
            require_case(case, cases, place)
        reviews = modes.get(row.mode or None) or modes.setdefault(row.mode or None, SavedReviews())
        review = reviews.get(case) or reviews.setdefault(case, SavedReview())
        findings = _findings(item, place)
        review.findings += findings
        _add(review, row, place)
        if failure := row.error if findings else failure_in(item):
            review.error = f"its row has the error {str(failure)[:200]!r}"
    return modes


def _parsed(text: str, place: str) -> tuple[dict[str, Any], _Row]:
    try:
        item = _decode_row(text)
        return item, msgspec.convert(item, _Row, strict=False)
    except (msgspec.MsgspecError, RecursionError):
        item = decode(text, dict[str, Any], place)  # slower, with a better message
    if is_posted_comment(item):
        raise HarnessError(
            f"{place}: these are posted comments, which may be stale, so they cannot stand for a run of a"
            " bot. Give them to `harness compare` as --reference."
        )
    return item, decode(text, _Row, place)


def _findings(item: dict[str, Any], place: str) -> list[BotFinding]:
    """None for a row that says only that the case was reviewed, and perhaps at what cost."""
    if item.keys() <= _ABOUT_THE_REVIEW:
        return []
    if isinstance(item.get("findings"), list):
        try:
            return findings_in_json({"findings": item["findings"]})
        except NotExact:
            raise HarnessError(
                f"{place}: one of its `findings` has no `file` and no `issue`. Add one."
            ) from None
    fields = fields_of(item)
    finding = finding_of(fields)
    if finding.line is not None and not finding.file:
        raise HarnessError(f"{place}: the row has a `line` and no `file`. Add the file, or drop the line.")
    is_one = finding.file or (finding.text and (finding.severity or not may_only_describe(fields)))
    return [as_comment(finding)] if is_one and not is_withdrawn(item) else []


def _add(review: SavedReview, row: _Row, place: str) -> None:
    if row.side and row.side.strip().lower() not in _SIDES:
        raise HarnessError(f"{place}: `side` is {row.side!r}. Write new or old, or leave it out.")
    if isinstance(row.cost, Decimal) and not (row.cost.is_finite() and 0 <= row.cost < 10**12):
        raise HarnessError(f"{place}: `cost` must be dollars, from 0 up. Write null if it is unknown.")
    if row.cost is not UNSET:
        review.costs.append(row.cost)
    if row.verdict and review.verdict != "request_changes":  # a request for changes prevails
        review.verdict = row.verdict
