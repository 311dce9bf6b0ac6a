"""A golden case's labels."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from harness.core.change import Side
from harness.quality.findings import BotFinding
from harness.quality.words import words_of
from harness.wire.answer import Verdict

LineNumber = Annotated[int, Meta(ge=0, le=10**9)]


class Label(Struct, frozen=True):
    file: str
    line_start: LineNumber
    line_end: LineNumber
    side: Side = "new"
    category: str = ""
    note: str = ""
    labelled_by: str = ""

    @property
    def as_finding(self) -> BotFinding:
        return BotFinding(
            text=self.note,
            file=self.file,
            line=self.line_start,
            last_line=self.line_end,
            side=self.side,
            words=words_of(self.note),
        )


class Labels(Struct, frozen=True):
    findings: list[Label]
    id: str | None = None  # the default is the folder's name
    allowed_verdicts: list[Verdict] | None = None
    status: Literal["pending", "signed"] = "pending"
    signed_by: str | None = None
    signed_digest: str | None = None
    source: dict[str, Any] = {}
