"""Reports as Markdown, HTML, JSON and CSV. A file is replaced whole or not at all."""

import base64
import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from textwrap import indent
from typing import Any

import msgspec

from harness.core.money import exact
from harness.render.blocks import Block, Bullets, Chart, Command, Heading, Report, Table, Text, Title
from harness.support.text import printable

# An underscore inside a word is no emphasis, and the last two cases would open a block.
_MARKUP = re.compile(
    r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])|^(?:#|[-+](?= |-))|(?:(?<=^\d)|(?<=^\d\d))[.)](?= )"
)
# GitHub links these whatever is escaped, and a mention notifies someone. An invisible joiner stops that.
_LINKED = re.compile(r":(?=//)|\bwww(?=\.)|@(?=\w)|#(?=\d)", re.IGNORECASE)
_NAME = re.compile(r"(?<![\w./-])(?=[\w./-]{0,60}\d)[\w./]+(?:-[\w./]+)+")  # such as a model's, or a date
# A command or a key between backticks, if nothing in it could open a tag or end a table's cell.
_CODE = re.compile(r"(?<![\w`])`([^\s`<>&|\\][^`<>&|\\]{0,200})`(?![\w`])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def to_json(data: Any, indent: int | None = None) -> str:
    """Money is an exact decimal string, and unknown is null."""
    return json.dumps(
        msgspec.to_builtins(data, builtin_types=[Decimal], enc_hook=str, str_keys=True),
        default=exact,
        indent=indent,
    ).replace("##", "#\\u0023")  # the same text to a parser, and no command to a CI runner


def save(report: Report, stem: str, *folders: Path, everything: bool = False) -> list[Path]:
    """Write STEM.md and its charts in each folder, with HTML, JSON and CSV if `everything`.

    Returns the documents in the last folder.
    """
    charts = {block.name: block.draw() for block in report.page if isinstance(block, Chart)}
    documents = {f"{stem}.md": markdown(report.page, stem)}
    if everything:
        documents |= {f"{stem}.html": _html(report.page, charts), f"{stem}.json": to_json(report.data) + "\n"}
        documents |= {f"{stem}.csv": _csv(report.rows)} if report.rows else {}
    for folder in folders:
        write_all(folder, {f"{stem}-{name}.svg": svg for name, svg in charts.items()} | documents)
    return [folders[-1] / name for name in documents]


def write_all(folder: Path, contents: dict[str, str]) -> None:
    """All are written before any is replaced, so that a full disk leaves the last report as it was."""
    folder.mkdir(parents=True, exist_ok=True)
    drafts = {name: folder / f".{name}.{os.getpid()}.tmp" for name in contents}
    try:
        for name, draft in drafts.items():
            draft.write_bytes(contents[name].encode(errors="replace"))
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _marked(text: str, prose: Callable[[str], str], code: Callable[[str], str]) -> str:
    parts = _CODE.split(printable(text))
    return "".join(code(part) if place % 2 else prose(part) for place, part in enumerate(parts))


def _escape(text: str) -> str:
    def prose(part: str) -> str:
        return _LINKED.sub(r"\g<0>&NoBreak;", _MARKUP.sub(r"\\\g<0>", part).translate(_ENTITIES))

    return _marked(text, prose, "`{}`".format)


def markdown(blocks: Iterable[Block], stem: str) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    parts = []
    for block in blocks:
        match block:
            case Title(text):
                parts.append(f"# {_escape(text)}")
            case Heading(text):
                parts.append(f"## {_escape(text)}")
            case Text(text, tone):
                parts.append(f"**{_escape(text)}**" if tone in ("strong", "alarm") else _escape(text))
            case Bullets(items):
                parts.append("\n".join(f"- {_escape(item)}" for item in items))
            case Command():
                parts.append(indent("\n".join(block.lines), "    "))  # no text can end an indented block
            case Table(columns, rows, left):
                rule = line("---" if index < left else "---:" for index in range(len(columns)))
                parts.append(
                    "\n".join([line(map(_escape, columns)), rule, *(line(map(_escape, row)) for row in rows)])
                )
            case Chart(name, description, _):
                parts.append(f"![{_escape(description)}]({stem}-{name}.svg)")
    return "\n\n".join(filter(None, parts)) + "\n"


def _html(blocks: Sequence[Block], charts: dict[str, str]) -> str:
    from importlib.resources import files

    from jinja2 import Environment
    from markupsafe import Markup, escape

    def unbroken(text: str) -> Markup:
        """A browser would break a name at its hyphens."""
        marked = _marked(text, escape, lambda code: f"<code>{escape(code)}</code>")
        return Markup(_NAME.sub(r"<span>\g<0></span>", marked))

    environment = Environment(
        autoescape=True,
        trim_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters["unbroken"] = unbroken
    template = environment.from_string(files("harness.render").joinpath("page.html.jinja").read_text("utf-8"))
    images = {name: base64.b64encode(svg.encode()).decode() for name, svg in charts.items()}
    return template.render(blocks=[(type(block).__name__, block) for block in blocks], images=images)


def csv_text(text: str) -> str:
    """So that a spreadsheet does not run it as a formula."""
    return ("'" if text.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(text)


def _csv(rows: Iterable[dict[str, Any]]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return csv_text(value)
        return exact(value) if isinstance(value, Decimal) else value

    text = io.StringIO()
    writer = csv.writer(text)
    for index, row in enumerate(rows):
        if index == 0:
            writer.writerow(map(cell, row))
        writer.writerow(map(cell, row.values()))
    return text.getvalue()
