"""From the user's arguments to the bots and the changes, with every mistake found before anything runs."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from harness.commands.compare.bots import FILE, LABELS, POSTED, TODAY, Bots
from harness.commands.compare.reviewers import Reference, Reviewer
from harness.commands.compare.rule import Standard
from harness.commands.compare.saved_reviews import posted_reference, saved_reference, saved_reviewers
from harness.commands.compare.variants import BotVariant, Parameters, expand, final_names, require_runnable
from harness.commands.compare.workload import Workload
from harness.core.assumptions import DEFAULT_MAX_LOSS
from harness.core.errors import HarnessError
from harness.ledger.comparison import RERUN
from harness.quality.posted import PostedComments, holds_posted_comments, is_empty_export, read_posted


class Inputs(Struct, frozen=True, kw_only=True):
    arguments: Sequence[str]
    parameters: Parameters
    names: Sequence[str]
    repo: str | Path | None
    last: int | None
    changes: str | Path | None
    reference: str | None
    bot: str | None  # the login that posted the reference's comments
    bot_files: Sequence[str]
    reader: str | None
    max_loss: float | None
    may_lose: Sequence[str]
    changes_per_month: float | None
    cost_per_review: Decimal | None
    planned_cap: Decimal | None  # for a rehearsal, which has no approval
    prices: str | Path | None
    resume: str | Path | None
    out: Path

    @property
    def standard(self) -> Standard:
        return Standard(
            max_loss=DEFAULT_MAX_LOSS if self.max_loss is None else self.max_loss,
            may_lose=frozenset(self.may_lose),
            gated=self.max_loss is not None,
        )


class ChosenReference(NamedTuple):
    word: str  # the ledger's
    given: Reference | None = None  # None: a command
    posted: PostedComments | None = None


def read_inputs(inputs: Inputs, earlier_reference: str | None = None) -> tuple[Bots, Workload | None]:
    """There is no workload if only files were given, and no --repo."""
    variants = expand(inputs.arguments, inputs.parameters)
    third = BotVariant("the reference", inputs.reference) if inputs.reference is not None else None
    runs = any(not each.is_file for each in (*variants, *filter(None, [third])))
    workload = Workload(Path(inputs.repo or "."), inputs.bot_files) if inputs.repo or runs else None
    cases = workload.cases if workload else None
    entries: list[BotVariant | Reviewer] = []
    for each in variants:
        entries += saved_reviewers(each.text, each.name, cases) if each.is_file else [each]
    names = final_names([entry.name for entry in entries], inputs.names)
    saved = {str(n): entry for n, entry in enumerate(entries) if isinstance(entry, Reviewer)}
    commands = {str(n): entry for n, entry in enumerate(entries) if isinstance(entry, BotVariant)}

    reference = choose_reference(inputs, workload, earlier_reference)
    if third and not third.is_file:
        commands[reference.word] = third
    elif reference.word == RERUN and TODAY in saved:
        raise HarnessError(
            "Saved findings need --reference FILE: labels, or the findings of a second run of today's bot."
            " Bots are noisy, so today's findings cannot be their own reference."
        )
    elif reference.word == RERUN:
        commands[RERUN] = commands[TODAY]
    bots = Bots(names, saved, commands, *reference)
    for reviewer in commands:
        _require_runnable(bots.command(reviewer), has_commits=cases is None)
    return bots, workload


def is_posted(reference: str) -> bool:
    return BotVariant("", reference).is_file and (
        holds_posted_comments(reference) or is_empty_export(reference)
    )


def choose_reference(inputs: Inputs, workload: Workload | None, earlier: str | None) -> ChosenReference:
    typed = inputs.reference
    if typed and is_posted(typed):
        posted = read_posted(typed, inputs.bot)
        return ChosenReference(POSTED, posted_reference(posted), posted)
    if inputs.bot:
        raise HarnessError(
            "--bot chooses among posted comments. Give their file with --reference, or drop it."
        )
    if typed is None:
        return _usual_reference(workload, earlier)
    if BotVariant("", typed).is_file:
        return ChosenReference(FILE, saved_reference(typed, workload.cases if workload else None))
    return ChosenReference(f"reference-{BotVariant('', typed).digest}")


def _usual_reference(workload: Workload | None, earlier: str | None) -> ChosenReference:
    if earlier in (FILE, POSTED):
        raise HarnessError("That run was scored against a file. Give it again with --reference.")
    if earlier and earlier != LABELS:
        return ChosenReference(earlier)
    labels = workload.labels() if workload else None
    return ChosenReference(LABELS if labels else RERUN, labels)


def _require_runnable(command: BotVariant, *, has_commits: bool) -> None:
    require_runnable(command)
    if not has_commits and (command.uses("base") or command.uses("head")):
        raise HarnessError(
            f"{command.name}: a golden set has no commits for {{base}} or {{head}}. Use {{diff}}."
        )
