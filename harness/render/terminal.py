"""Blocks for a terminal, or for a pipe."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table as Grid

from harness.render.blocks import Block, Bullets, Command, Heading, Table, Text, Title
from harness.render.screen import BULLET, SCREEN_LINES, spaced, wrapped
from harness.support.text import defuse, printable

_STYLES = {"plain": "", "strong": "bold", "alarm": "bold red", "faint": "dim"}
_WIDEST = 100


def one_screen(text: str) -> str:
    """Blank lines give way where they would push the answer off the screen."""
    tight = text.replace("\n\n", "\n")
    return tight if tight.count("\n") <= SCREEN_LINES < text.count("\n") else text


def render(blocks: Iterable[Block]) -> str:
    """Sized and coloured to suit standard output."""
    console = Console(markup=False, emoji=False, highlight=False)
    console.begin_capture()

    def say(text: str, style: str = "", first: str = "") -> None:
        lines = wrapped(text, min(console.width, _WIDEST), first)
        console.print("\n".join(lines), style=style or None, soft_wrap=True)

    for apart, block in spaced(blocks):
        if apart:
            console.print()
        if isinstance(block, Title | Heading):
            say(block.text, "bold")
        elif isinstance(block, Text):
            say(block.text, _STYLES[block.tone])
        elif isinstance(block, Bullets):
            for item in block.items:
                say(item, first=BULLET)
        elif isinstance(block, Command):
            console.print("\n".join(f"  {line}" for line in block.lines), soft_wrap=True)
        else:
            console.print(_grid(block))
    return defuse(console.end_capture())


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, name in enumerate(table.columns):
        grid.add_column(printable(name), justify="left" if index < table.left else "right", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(printable, row))
    return grid
