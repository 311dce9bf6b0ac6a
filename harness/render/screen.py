"""How blocks fall into a terminal's lines. It needs no renderer, so a report can choose what fits."""

import textwrap
from collections.abc import Iterable, Iterator

from harness.render.blocks import Block, Bullets, Chart, Command, Heading, Table, Text, Title
from harness.support.text import printable

SCREEN_LINES, SCREEN_COLUMNS = 30, 80
BULLET = "- "


def wrapped(text: str, width: int, first: str = "") -> list[str]:
    """Paths and figures are never broken, so that they can be copied."""
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def spaced(
    blocks: Iterable[Block],
) -> Iterator[tuple[bool, Title | Heading | Text | Bullets | Command | Table]]:
    """The blocks that a terminal shows, each with whether a blank line comes before it."""
    apart = titled = False
    for block in blocks:
        if isinstance(block, Chart) or (isinstance(block, Bullets) and not block.items):
            continue
        is_basis = titled and isinstance(block, Text) and block.tone == "faint"
        yield apart and not (is_basis or isinstance(block, Command)), block
        apart, titled = not isinstance(block, Heading), isinstance(block, Title)


def screen_height(blocks: Iterable[Block]) -> int:
    """Their lines on the usual screen, if no table is too wide for it."""
    lines = 0
    for apart, block in spaced(blocks):
        lines += apart
        if isinstance(block, Table):
            lines += 2 + len(block.rows)
        elif isinstance(block, Command):
            lines += len(block.parts)
        elif isinstance(block, Bullets):
            lines += sum(len(wrapped(item, SCREEN_COLUMNS, BULLET)) for item in block.items)
        else:
            lines += len(wrapped(block.text, SCREEN_COLUMNS))
    return lines
