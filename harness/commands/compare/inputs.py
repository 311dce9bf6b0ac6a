"""From the user's arguments to a lineup, with every mistake found before anything runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from harness.commands.compare.lineup import FILE, LABELS, Lineup
from harness.commands.compare.matches import Reference
from harness.commands.compare.reviewers import Reviewer, saved_reviewers
from harness.commands.compare.variants import BotVariant, Parameters, expand, final_names, require_runnable
from harness.commands.compare.workload import Workload
from harness.core.errors import HarnessError
from harness.ledger.comparison import RERUN


class Inputs(Struct, frozen=True, kw_only=True):
    arguments: Sequence[str]
    parameters: Parameters
    names: Sequence[str]
    repo: str | Path | None
    last: int | None
    changes: str | Path | None
    reference: str | None
    max_loss: float
    changes_per_month: float | None
    prices: str | Path | None
    resume: str | Path | None
    out: Path


class Entered(NamedTuple):
    lineup: Lineup
    workload: Workload | None  # None: only files were given


def read_inputs(inputs: Inputs, earlier_reference: str | None = None) -> Entered:
    variants = expand(inputs.arguments, inputs.parameters)
    third = BotVariant("the reference", inputs.reference) if inputs.reference is not None else None
    runs = any(not each.is_file for each in (*variants, *filter(None, [third])))
    workload = Workload(Path(inputs.repo or ".")) if inputs.repo or runs else None
    entries: list[BotVariant | Reviewer] = []
    for each in variants:
        entries += (
            saved_reviewers(each.text, each.name, workload.cases if workload else None)
            if each.is_file
            else [each]
        )
    names = final_names([entry.name for entry in entries], inputs.names)
    saved = {str(n): entry for n, entry in enumerate(entries) if isinstance(entry, Reviewer)}
    commands = {
        str(n): entry._replace(name=names[n])
        for n, entry in enumerate(entries)
        if isinstance(entry, BotVariant)
    }

    reference, given = reference_of(inputs.reference, workload, earlier_reference)
    if third and not third.is_file:
        commands[reference] = third
    elif reference == RERUN:
        if "0" in saved:
            raise HarnessError(
                "Saved findings need --reference FILE: labels, a third bot's findings, or those of a"
                " second run of today's bot. Bots are noisy, so today's findings cannot be their own"
                " reference."
            )
        commands[RERUN] = commands["0"]
    for command in commands.values():
        require_runnable(command)
        if workload and workload.cases is not None and (command.uses("base") or command.uses("head")):
            raise HarnessError(
                f"{command.name}: a golden set has no commits for {{base}} or {{head}}. Use {{diff}}."
            )
    return Entered(Lineup(names, saved, commands, reference, given), workload)


def reference_of(
    typed: str | None, workload: Workload | None, earlier: str | None
) -> tuple[str, Reference | None]:
    """The ledger's word for it, and its findings unless they come from a command."""
    if typed is None:
        if earlier == FILE:
            raise HarnessError("That run was scored against a file. Give it again with --reference.")
        if earlier and earlier != LABELS:
            return earlier, None
        labels = workload.labels() if workload else None
        return LABELS if labels else RERUN, labels
    third = BotVariant("the reference", typed)
    if not third.is_file:
        return f"reference-{third.digest}", None
    reviewer, *others = saved_reviewers(typed, third.name, workload.cases if workload else None)
    if others:
        raise HarnessError(f"--reference {typed}: holds the findings of several modes. Keep one in the file.")
    return FILE, Reference("given", reviewer, f"the findings in {Path(typed).name}")
