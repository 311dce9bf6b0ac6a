"""The commands that take a bot: they simulate it, run it or show an old run."""

from typing import Any

from click import Argument

from harness.cli import options as o
from harness.cli.advise import TRY
from harness.cli.app import command
from harness.cli.audit import LOG
from harness.cli.finish import finish, finish_run, finish_sweep
from harness.cli.output import progress, say
from harness.core.errors import HarnessError

_EXCLUDES = [
    o.value("--exclude", "GLOB", "Leave out these files, as in .gitignore.", multiple=True),
    o.switch("--no-default-excludes", "Review lock files, and generated and vendored files, too."),
]


@command(
    o.mode("all"),
    o.value("--series", "A,B", f"{o.SERIES}. Default: warm,cold."),
    *o.CHANGE,
    *_EXCLUDES,
    o.MODEL,
    *o.BOT,
    o.value("--repeat", "N", "Repeat each series N times, to get a 95% interval.", int, default=1),
    o.switch("--soft-cache", "Report a cache miss without failing."),
    o.value("--dump-requests", "FILE", "Write one mode's request bodies there."),
    *o.LIVE,
    *o.OUTPUT,
    examples=["run --mode cache", "run --git main...HEAD --approve-transmission --approve-cost 1"],
)
def run(
    mode: str,
    series: str | None,
    diff: str | None,
    git: str | None,
    exclude: tuple[str, ...],
    no_default_excludes: bool,
    repeat: int,
    soft_cache: bool,
    dump_requests: str | None,
    **flags: Any,
) -> int:
    """Price one review in each design, and check the cache."""
    from harness.commands.run.job import run as job
    from harness.commands.run.reopen import report as reopen
    from harness.support.progress import Interrupted

    bot, live, output = o.bot(flags), o.live(flags), o.output(flags)
    try:
        with progress() as step:
            result = job(
                bot,
                live,
                mode=mode,
                series=series,
                diff=diff,
                git=git,
                exclude=exclude,
                default_excludes=not no_default_excludes,
                repeat=repeat,
                soft_cache=soft_cache,
                dump_requests=dump_requests,
                out=output.out,
                progress=step,
            )
    except Interrupted as interrupted:
        finish_run(reopen(interrupted.run_dir), output)
        raise
    return finish_run(result, output)


@command(
    Argument(["path"], default="."),
    o.value("--last", "N", "The last N changes. Default: 500, or all with --since.", int),
    o.value("--since", "DATE", "Changes from this date on."),
    *_EXCLUDES,
    o.value("--changes-per-month", "N", "How many changes a month. Default: the history's own rate.", float),
    TRY,
    o.mode("all"),
    o.series("all"),
    o.MODELS,
    *o.BOT,
    *o.OUTPUT,
    examples=[
        "forecast . --last 200 --model claude-sonnet-5-6 --model gpt-5.4",
        "forecast . --try drop=perf --try output=0.5",
    ],
)
def forecast(
    path: str,
    last: int | None,
    since: str | None,
    exclude: tuple[str, ...],
    no_default_excludes: bool,
    changes_per_month: float | None,
    levers: tuple[str, ...],
    mode: str,
    series: str,
    models: tuple[str, ...],
    **flags: Any,
) -> int:
    """Forecast the monthly bill, and pick a design.

    PATH is a repository (by default this one) or one of its folders, a saved git log --first-parent
    -m -p, a folder of diffs or a CSV of time,tokens.
    """
    from harness.commands.forecast.job import forecast as job
    from harness.commands.forecast.report import forecast_report

    output = o.output(flags)
    with progress() as step:
        result = job(
            path,
            o.bot(flags),
            levers=levers,
            models=models,
            mode=mode,
            series=series,
            last=last,
            since=since,
            exclude=exclude,
            default_excludes=not no_default_excludes,
            changes_per_month=changes_per_month,
            out=output.out,
            progress=step,
        )
    return finish(forecast_report(result), 0, output, "forecast")


@command(
    o.value(
        "--vary",
        "NAME[=RANGE]",
        "Once or twice: diff_tokens, reviewers, hit_rate, digest_tokens, output_tokens, gap_seconds, turns,"
        " tokens_per_turn or preamble_tokens."
        " RANGE is FROM:TO, FROM:TO:STEPS or A,B,C; one value holds a variable fixed.",
        multiple=True,
    ),
    o.mode("all"),
    o.series("warm"),
    *o.CHANGE,
    *_EXCLUDES,
    o.MODEL,
    *o.BOT,
    *o.OUTPUT,
    examples=["sweep --vary reviewers=1:10", "sweep --vary hit_rate --vary diff_tokens=1000,20000"],
)
def sweep(
    vary: tuple[str, ...],
    mode: str,
    series: str,
    diff: str | None,
    git: str | None,
    exclude: tuple[str, ...],
    no_default_excludes: bool,
    **flags: Any,
) -> int:
    """Find where the cheapest design changes."""
    from harness.commands.sweep.job import sweep as job

    output = o.output(flags)
    with progress() as step:
        result = job(
            vary,
            o.bot(flags),
            mode=mode,
            series=series,
            diff=diff,
            git=git,
            exclude=exclude,
            default_excludes=not no_default_excludes,
            out=output.out,
            progress=step,
        )
    return finish_sweep(result, output)


@command(
    o.value("--up-to", "TOKENS", "The largest prefix to try. Default: 8192, or 2048 for local.", int),
    o.MODEL,
    o.SCENARIO,
    o.PROVIDER,
    o.PRICES,
    *o.LIVE,
    *o.OUTPUT,
    examples=["calibrate --model gpt-5.4 --approve-transmission --approve-cost 0.50"],
)
def calibrate(up_to: int | None, **flags: Any) -> int:
    """Find the shortest prefix that an endpoint caches."""
    from harness.commands.calibrate.job import calibrate as job
    from harness.commands.calibrate.report import calibrate_report

    output = o.output(flags)
    with progress() as step:
        result = job(o.bot(flags), o.live(flags), up_to=up_to, out=output.out, progress=step)
    return finish(calibrate_report(result), result.exit_code, output)


@command(
    Argument(["run"], required=False),
    o.value("--prices", "VERSION|FILE", "Reprice with this book."),
    o.NO_WRITES,
    *o.OUTPUT,
    examples=["report", "report runs/example --prices 2027-01-02"],
)
def report(run: str | None, prices: str | None, assume_no_writes: bool, **flags: Any) -> int:
    """Show an earlier run again, or price it anew.

    RUN is a run's folder. The default is the latest.
    """
    from harness.commands.run.reopen import report as job
    from harness.commands.run.report import run_report

    output = o.output(flags)
    result = job(run, prices=prices, assume_no_writes=assume_no_writes, out=output.out)
    return finish(run_report(result), result.exit_code, output, "findings")


@command(
    Argument(["path"], default="scenario.yaml"),
    Argument(["logs"], nargs=-1, metavar=""),
    o.value("--like", "LOGS", "Describe the bot that wrote these files or folders.", multiple=True),
    *LOG,
    examples=["init my-bot.yaml", "init my-bot.yaml --like logs/ --since 30d"],
)
def init(path: str, logs: tuple[str, ...], like: tuple[str, ...], **reading: Any) -> int:
    """Write a scenario, which is a file that describes a bot."""
    from shlex import quote

    from harness.commands.init import init as job
    from harness.render.blocks import Text
    from harness.render.terminal import render

    if logs and not like:  # a shell's pattern gives --like its first file, and leaves the others here
        raise HarnessError(f"init writes one file. To describe the bot in {logs[0]}, put --like before it.")
    with progress() as step:
        written = job(path, like=like + logs, progress=step, **reading)
    heading = written.read_text("utf-8").partition("\n\n")[0].removeprefix("# ").replace("\n# ", " ")
    step_next = "Next: harness forecast ." if like else "Edit it, then: harness run"
    said = [Text(heading)] if like else []
    say(render([*said, Text(f"Wrote {written}. {step_next} --scenario {quote(path)}")]))
    return 0
