"""What would a cheaper variant of my own bot lose?"""

import os
from collections.abc import Sequence
from math import isfinite
from pathlib import Path

from msgspec import structs

from harness.commands.compare.bounds import DEFAULT_MAX_LOSS, allowed_error
from harness.commands.compare.inputs import Entered, Inputs, read_inputs
from harness.commands.compare.result import Compared
from harness.commands.compare.scores import Standard, score
from harness.commands.compare.variants import Parameters
from harness.commands.compare.words import scores_notes, scores_warnings
from harness.core.errors import HarnessError
from harness.live.gate import Live
from harness.support.bundled import SCENARIOS
from harness.support.progress import Progress, quiet
from harness.support.text import one_or_many, plural

_SAMPLE = SCENARIOS / "made-up-findings"
_SAMPLE_CHANGES_PER_MONTH = 200


def compare(
    variants: str | Path | Sequence[str | Path] = (),
    live: Live = Live(),
    *,
    parameters: Parameters | None = None,
    names: Sequence[str] = (),
    repo: str | Path | None = None,
    last: int | None = None,
    changes: str | Path | None = None,
    reference: str | Path | None = None,
    max_loss: float | None = None,
    resume: str | Path | None = None,
    provider: str | None = None,
    prices: str | Path | None = None,
    price_as: str | None = None,
    allow_hosts: Sequence[str] = (),
    changes_per_month: float | None = None,
    out: str | Path = "runs",
    progress: Progress = quiet,
) -> Compared:
    """Run a bot's variants on past changes, or read their saved findings, and say what each would lose.

    Each of `variants` is a shell command or a .jsonl file, and the first is today's. `parameters` are those
    of -L, such as `{"effort": ["high", "low"]}`. Without approval, commands are only rehearsed.
    """
    _check_numbers(last, max_loss, changes_per_month)
    arguments = [os.fspath(each) for each in ([variants] if isinstance(variants, str | Path) else variants)]
    if made_up := arguments == ["sample"]:
        arguments = [str(_SAMPLE / f"{name}.jsonl.gz") for name in ("high", "medium", "low")]
        reference = reference or _SAMPLE / "labels.jsonl.gz"
        changes_per_month = changes_per_month or _SAMPLE_CHANGES_PER_MONTH
    inputs = Inputs(
        arguments=arguments,
        parameters=parameters or {},
        names=one_or_many(names),
        repo=repo,
        last=last,
        changes=changes,
        reference=None if reference is None else os.fspath(reference),
        max_loss=DEFAULT_MAX_LOSS if max_loss is None else max_loss,
        changes_per_month=changes_per_month,
        prices=prices,
        resume=resume,
        out=Path(out),
    )
    entered = None if resume is not None else read_inputs(inputs)
    if entered and not entered.lineup.commands:
        result = _from_files(inputs, entered)
    else:
        from harness.commands.compare.commands_job import with_commands
        from harness.relay.upstream import Routing

        result = with_commands(
            inputs, entered, live, Routing(provider, price_as, one_or_many(allow_hosts)), progress
        )
    if made_up:
        result = structs.replace(
            result, made_up=True, basis="simulated", reference_description="the known defects"
        )
    return structs.replace(result, gated=max_loss is not None)


def _check_numbers(last: int | None, max_loss: float | None, changes_per_month: float | None) -> None:
    if last is not None and not 1 <= last <= 100_000:
        raise HarnessError("--last must be from 1 to 100,000.")
    if max_loss is not None and not 0 <= max_loss < 1:
        raise HarnessError(
            f"--max-loss is a share from 0 to under 1, such as 0.15 for 15%, not {max_loss:g}."
        )
    if changes_per_month is not None and not (isfinite(changes_per_month) and 0 < changes_per_month <= 1e9):
        raise HarnessError("--changes-per-month must be above 0 and at most 1,000,000,000.")


def _from_files(inputs: Inputs, entered: Entered) -> Compared:
    lineup, workload = entered
    assert lineup.given
    if inputs.changes:
        raise HarnessError(
            "--changes lists changes to run commands on. Saved findings name their own, so drop it."
        )
    reviewers = [structs.replace(lineup.saved[each], name=lineup.name(each)) for each in lineup.variants]
    cases = list(dict.fromkeys(case for reviewer in reviewers for case in reviewer.reviews))
    cases = cases[-inputs.last :] if inputs.last else cases
    monthly = inputs.changes_per_month or (workload.changes(None, None)[1] if workload else None)
    error = allowed_error(len(reviewers) - 1)
    scores = score(reviewers, lineup.given, cases, Standard(inputs.max_loss, error, error, monthly))
    if not scores.changes:
        firsts = (
            f"{each.name} has {next(iter(each.reviews))!r}" for each in (*reviewers, lineup.given.reviewer)
        )
        raise HarnessError(
            f"No case is in every file: {', '.join(firsts)}. Name each change alike, and give a change with"
            " no finding a row with only its `case`."
        )
    notes = scores_notes(scores)
    if left_out := len(cases) - len(scores.changes):
        notes.append(
            f"Left out {plural(left_out, 'case')} that some file has no row for. For a review with no"
            " finding, write a row with only its `case`."
        )
    return Compared(
        basis="recorded",
        coverage="incomplete" if any(each.per_review is None for each in scores.variants) else "complete",
        source=workload.name if workload else None,
        variants=scores.variants,
        changes=len(scores.changes),
        planned=len(cases),
        reference="given",
        reference_description=lineup.given.description,
        max_loss=inputs.max_loss,
        recommended=scores.recommended,
        changes_per_month=monthly,
        warnings=scores_warnings(scores),
        notes=notes,
    )
