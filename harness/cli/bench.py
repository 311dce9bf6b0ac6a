"""The `bench` command."""

from typing import Any

from click import Argument

from harness.cli import options as o
from harness.cli.app import command
from harness.cli.finish import finish
from harness.cli.output import progress, warn
from harness.core.errors import HarnessError


@command(
    Argument(["cases"], required=False),
    o.value("--case", "ID", "Only this case. May be repeated.", dest="only", multiple=True),
    o.value("--findings", "FILE", "Score another bot's findings, as JSON Lines."),
    o.value(
        "--tolerance",
        "LINES",
        "Match by place alone, within this many lines. Default: within 1, or by words.",
        int,
    ),
    o.value("--resume", "RUN", "Continue a live run. What it has spent counts toward the cap."),
    o.value("--sign", "PERSON", "Record that this person checked the cases."),
    o.mode("naive,cache,librarian"),
    o.value("--series", "NAME", "warm, staggered, parallel or cold. Default: warm.", default="warm"),
    o.MODELS,
    *o.BOT,
    *o.LIVE,
    *o.OUTPUT,
    examples=["bench", "bench my-cases --findings my-bot.jsonl"],
)
def bench(
    cases: str | None,
    only: tuple[str, ...],
    findings: str | None,
    tolerance: int | None,
    resume: str | None,
    sign: str | None,
    mode: str,
    series: str,
    models: tuple[str, ...],
    **flags: Any,
) -> int:
    """Measure what each design finds, and at what cost.

    CASES is a folder of labelled changes. The default is the bundled twelve.
    """
    from harness.commands.bench import job
    from harness.commands.bench.report import bench_report, broken_report
    from harness.quality.golden import BrokenSet

    bot, live, output = o.bot(flags), o.live(flags), o.output(flags)
    try:
        if sign is not None:
            if cases is None:
                raise HarnessError("--sign changes the cases' files, so name their folder.")
            warn("Signed: " + ", ".join(job.sign(cases, sign, only)))
            return 0
        with progress() as step:
            result = job.bench(
                cases,
                bot,
                live,
                models=models,
                mode=mode,
                series=series,
                only=only,
                tolerance=tolerance,
                findings=findings,
                resume=resume,
                out=output.out,
                progress=step,
            )
    except BrokenSet as broken:
        return finish(broken_report(broken), 1, output)
    return finish(bench_report(result), result.exit_code, output, "bench", result.run_dir)
