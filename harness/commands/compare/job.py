"""What would a cheaper variant of my own bot lose?"""

import os
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from math import isfinite
from pathlib import Path

from msgspec import structs

from harness.commands.compare.inputs import Inputs, read_inputs
from harness.commands.compare.result import Compared
from harness.commands.compare.saved_result import saved_result
from harness.commands.compare.tasks import Rehearse, ResumeRun, ScoreFiles, ScoreRun, StartRun, choose_task
from harness.commands.compare.variants import Parameters
from harness.core.errors import HarnessError
from harness.live.gate import Live, typed_amount
from harness.support.bundled import SCENARIOS
from harness.support.progress import Progress, quiet
from harness.support.text import one_or_many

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
    bot: str | None = None,
    bot_files: Sequence[str] = (),
    reader: str | None = None,
    max_loss: float | None = None,
    may_lose: Sequence[str] = (),
    cost_per_review: Decimal | str | None = None,
    planned_cap: Decimal | str | None = None,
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
    of -L, such as `{"effort": ["high", "low"]}`. Without approval, commands are only rehearsed, and the plan
    is made for `planned_cap`.
    """
    _check_numbers(last, max_loss, changes_per_month)
    arguments = [os.fspath(each) for each in ([variants] if isinstance(variants, str | Path) else variants)]
    inputs = Inputs(
        arguments=arguments,
        parameters=parameters or {},
        names=one_or_many(names),
        repo=repo,
        last=last,
        changes=changes,
        reference=None if reference is None else os.fspath(reference),
        bot=bot,
        bot_files=one_or_many(bot_files),
        reader=reader,
        max_loss=max_loss,
        may_lose=[role.strip().lower() for roles in one_or_many(may_lose) for role in roles.split(",")],
        changes_per_month=changes_per_month,
        cost_per_review=_amount("--cost-per-review", cost_per_review),
        planned_cap=_amount("--approve-cost", planned_cap),
        prices=prices,
        resume=resume,
        out=Path(out),
    )
    if arguments == ["sample"]:
        return _sample(inputs)
    task = choose_task(inputs, approved=live.approve_transmission)
    if isinstance(task, ScoreFiles):
        return saved_result(inputs, task.bots, task.workload)

    # These load the relay, which saved findings do not need.
    from harness.commands.compare.approved_run import ApprovedRun
    from harness.commands.compare.preparation import prepare, rehearsal_result
    from harness.commands.compare.run_result import run_result
    from harness.relay.upstream import Routing, Upstream

    routing = Routing(provider, price_as, one_or_many(allow_hosts))
    match task:
        case Rehearse(run):
            return rehearsal_result(run, prepare(run, Upstream(run.book, live, routing), live, progress))
        case StartRun(run):
            return ApprovedRun(run, Upstream(run.book, live, routing), live, progress).result()
        case ResumeRun(run, folder):
            return ApprovedRun(run, Upstream(run.book, live, routing), live, progress).result(folder)
        case ScoreRun():
            return run_result(task)


def _sample(inputs: Inputs) -> Compared:
    inputs = structs.replace(
        inputs,
        arguments=[str(_SAMPLE / f"{name}.jsonl.gz") for name in ("high", "medium", "low")],
        reference=str(_SAMPLE / "rerun.jsonl.gz"),
        changes_per_month=inputs.changes_per_month or _SAMPLE_CHANGES_PER_MONTH,
    )
    bots, workload = read_inputs(inputs)
    assert bots.given
    rerun = bots.given._replace(kind="rerun", description=f"a second run of {bots.names[0]}")
    result = saved_result(inputs, replace(bots, given=rerun), workload)
    return structs.replace(result, made_up=True, basis="simulated")


def _amount(flag: str, typed: Decimal | str | None) -> Decimal | None:
    return None if typed is None else typed_amount(flag, typed)


def _check_numbers(last: int | None, max_loss: float | None, changes_per_month: float | None) -> None:
    if last is not None and not 1 <= last <= 100_000:
        raise HarnessError("--last must be from 1 to 100,000.")
    if max_loss is not None and not 0 <= max_loss < 1:
        raise HarnessError(
            f"--max-loss is a share from 0 to under 1, such as 0.15 for 15%, not {max_loss:g}."
        )
    if changes_per_month is not None and not (isfinite(changes_per_month) and 0 < changes_per_month <= 1e9):
        raise HarnessError("--changes-per-month must be above 0 and at most 1,000,000,000.")
