"""A CSV of attempts, `task,attempt,verdict,cost`, with an optional `currency`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.core import limits
from harness.core.call import Outcome
from harness.core.errors import HarnessError, choose
from harness.core.money import Cost
from harness.support.files import read_text
from harness.support.table import read_number, read_rows

COLUMNS = ("task", "attempt", "verdict", "cost")
_VERDICTS: dict[str, Outcome] = {"pass": "pass", "fail": "fail", "unknown": "unknown"}
# The dollar and yen signs each stand for several currencies.
_SIGNS = {"$": "", "\u00a5": "", "\u20ac": "EUR", "\u00a3": "GBP", "\u20a9": "KRW"}


class AttemptRow(NamedTuple):
    task: str
    attempt: int
    outcome: Outcome
    cost: Cost
    groups: tuple[str | None, ...]
    file: str
    line: int

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


class Attempts(NamedTuple):
    rows: list[AttemptRow]
    money: dict[tuple[str, str], str]  # each currency and sign, with the place where it first stands
    columns: list[str]


def read_tasks(path: str | Path) -> list[str]:
    return [line.strip() for line in read_text(path, limits.DOCUMENT_BYTES).splitlines() if line.strip()]


def read_attempts(text: str, name: str, by: Sequence[str]) -> Attempts:
    table = Attempts([], {}, [])
    for line, cells in read_rows(text, name, COLUMNS):
        place, column = f"{name}:{line}", "task"
        try:
            if not cells["task"]:
                raise ValueError("is empty")
            column = "attempt"
            if (attempt := int(read_number(cells[column], whole=True))) < 1:
                raise ValueError("must be 1 or more")
            column = "cost"
            sign = "".join(character for character in cells[column] if character in _SIGNS)
            cost = Cost(read_number(cells[column].strip(sign + " \u00a0"))) if cells[column] else None
            outcome = choose("verdict", cells["verdict"], _VERDICTS)
        except ValueError as error:
            advice = " Leave it empty if it is unknown." if column == "cost" else " Correct it."
            raise HarnessError(f"{place}: {column} {cells[column]!r} {error}.{advice}") from error
        except HarnessError as error:
            raise HarnessError(f"{place}: {error}") from error
        groups = tuple(cells.get(field.lower()) for field in by)
        cost = cost or Cost(why="its cost is empty")
        table.rows.append(AttemptRow(cells["task"], attempt, outcome, cost, groups, name, line))
        table.money.setdefault((cells.get("currency", "").upper(), sign), place)
        table.columns[:] = cells
    return table


def one_currency(tables: Sequence[Attempts]) -> str | None:
    """None where the rows state none."""
    currency = sign = ""
    for (named, written), place in (pair for table in tables for pair in table.money.items()):
        stated = {currency, named, _SIGNS.get(written, "")} - {""}
        signs = {sign, written} - {""}
        if len(stated) > 1 or len(signs) > 1:
            mixed = " and ".join(sorted(stated if len(stated) > 1 else signs))
            raise HarnessError(f"{place}: mixed currencies, {mixed}. Convert the costs to one.")
        currency, sign = "".join(stated), "".join(signs)
    return currency or None


def check_attempts(rows: Sequence[AttemptRow], tasks: Collection[str] | None) -> None:
    last: dict[str, AttemptRow] = {}
    for row in sorted(rows, key=lambda row: row.attempt):
        before = last.get(row.task)
        named = f"{row.place}: attempt {row.attempt} of task {row.task!r}"
        if tasks is not None and row.task not in tasks:
            raise HarnessError(
                f"{row.place}: task {row.task!r} is not listed in --tasks. Add it there, or correct it."
            )
        if before and before.attempt == row.attempt:
            raise HarnessError(f"{named} is a duplicate of {before.place}. Remove or renumber one.")
        if (due := before.attempt + 1 if before else 1) != row.attempt:
            raise HarnessError(
                f"{named} is there, but attempt {due} is missing. Add it, with an empty cost if unknown."
            )
        if before and before.outcome == "pass":
            raise HarnessError(
                f"{named} comes after a pass ({before.place}). Give the new work a task of its own."
            )
        last[row.task] = row
