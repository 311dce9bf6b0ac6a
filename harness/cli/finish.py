"""From a job's report to files and the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness.cli.output import emit, warn
from harness.render.blocks import Report

if TYPE_CHECKING:
    from harness.commands.run.findings import Findings
    from harness.commands.sweep.points import Sweep


class Output(NamedTuple):
    out: str
    json: bool
    verbose: bool


def finish(
    report: Report,
    code: int,
    output: Output,
    stem: str | None = None,
    run_dir: Path | None = None,
    extra: dict[str, str] | None = None,
) -> int:
    """Save the report as STEM under --out and, with the `extra` files, in the run's folder. Then print it."""
    saved = []
    if stem:
        from harness.render.files import save, write_all

        try:
            if run_dir and extra:
                write_all(run_dir, extra)
            saved = save(
                report, stem, *filter(None, [run_dir]), Path(output.out), everything=stem != "findings"
            )
        except OSError as error:
            if run_dir is None or report.data["basis"] != "live":
                raise
            # Money was spent, so the result is still shown, and exit 1 would say that nothing was sent.
            warn(
                f"harness: the report cannot be saved ({error.strerror}). The ledger is whole, in {run_dir}."
            )
            code = code or 3
    emit(report, json=output.json, verbose=output.verbose, saved=saved)
    return code


def finish_run(result: "Findings", output: Output) -> int:
    from harness.commands.run.data import reviews_data
    from harness.commands.run.report import run_report
    from harness.render.files import to_json

    reviews = reviews_data(result)
    extra = {"reviews.json": to_json(reviews, indent=1) + "\n"} if reviews else None
    return finish(run_report(result), result.exit_code, output, "findings", result.run_dir, extra)


def finish_sweep(result: "Sweep", output: Output) -> int:
    from harness.commands.sweep.report import sweep_report
    from harness.render.words import opening
    from harness.summary.bot import not_reviewed_report

    if result.points:
        report = sweep_report(result)
    else:
        nothing = {"prices": result.prices, "points": [], "break_evens": [], "notes": result.notes}
        report = not_reviewed_report(opening("simulated") | nothing, result.notes)
    report.data.update(reviewed=bool(result.points), left_out=result.left_out)
    return finish(report, 0, output, "sweep")
