"""A report as blocks of plain text. Only the renderers know markup, so only they escape."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from harness.support.text import printable

SIMULATED = "Simulated: nothing was sent."


class Title(NamedTuple):
    text: str


class Heading(NamedTuple):
    text: str


class Text(NamedTuple):
    text: str
    tone: Literal["plain", "strong", "alarm", "faint"] = "plain"


class Bullets(NamedTuple):
    items: Sequence[str]


class Command(NamedTuple):
    """For a shell, after the Text that introduces it. It is never wrapped, so that it can be copied."""

    parts: Sequence[str]  # each starts a line

    @property
    def lines(self) -> list[str]:
        return " \\\n  ".join(map(printable, self.parts)).split("\n")


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1  # this many columns hold words; the rest hold figures


class Chart(NamedTuple):
    name: str
    description: str
    draw: Callable[[], str]  # SVG, drawn only where it is shown


Block = Title | Heading | Text | Bullets | Command | Table | Chart


class Report(NamedTuple):
    """Every face of one result."""

    data: dict[str, Any]  # for --json
    summary: list[Block]  # for the terminal
    detail: Sequence[Block] = ()  # added by --verbose
    page: Sequence[Block] = ()  # for Markdown and HTML
    alarms: Sequence[str] = ()  # for standard error, whatever the format
    rows: Iterable[dict[str, Any]] = ()  # for CSV
    closing: Sequence[Block] = ()  # last in the terminal


def section(heading: str, *blocks: Block) -> list[Block]:
    """A heading and its blocks, without empty ones. Nothing at all if they are all empty."""
    kept = [
        block
        for block in blocks
        if not (isinstance(block, Table) and not block.rows)
        and not (isinstance(block, Bullets) and not block.items)
    ]
    return [Heading(heading), *kept] if kept else []
