"""The commands. Each imports its job when it runs, so `--help` stays quick, and returns its exit code."""

import sys
from typing import Annotated

from typer import Argument, Option, Typer

from harness.cli import options as o
from harness.cli.dispatch import call, finish, finish_run
from harness.cli.output import warn
from harness.records.errors import HarnessError

app = Typer(
    add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
)


def _example(*commands: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  harness {command}" for command in commands)


@app.callback(
    invoke_without_command=True, no_args_is_help=True, epilog=_example("run --mode cache", "forecast .")
)
def harness(version: Annotated[bool, Option("--version", help="Show the version.")] = False) -> None:
    """Simulate, measure and forecast what a multi-agent code-review bot costs.

    Nothing is sent without --approve-transmission. Exit codes: 0 done, 1 bad input or refused,
    2 a cache guard failed, 3 incomplete, 130 interrupted.
    """
    if version:
        from harness import __version__

        print(f"harness {__version__}")


@app.command(
    epilog=_example("run --mode cache", "run --git main...HEAD --approve-transmission --approve-cost 1")
)
def run(
    mode: o.Mode = "all",
    series: Annotated[
        str | None, Option(metavar="A,B", help="warm, staggered, parallel, cold or all. Default: warm,cold.")
    ] = None,
    diff: o.Diff = None,
    git: o.Git = None,
    scenario: o.Scenario = None,
    provider: o.Provider = None,
    model: o.Model = None,
    librarian_model: o.LibrarianModel = None,
    roles: o.Roles = None,
    cache_ttl: o.CacheTtl = None,
    max_output_tokens: o.MaxOutput = None,
    prices: o.Prices = None,
    price_as: o.PriceAs = None,
    like: o.Like = None,
    repeat: Annotated[int, Option(metavar="N", help="Repeat each series, for intervals.")] = 1,
    soft_cache: Annotated[
        bool, Option("--soft-cache", help="Carry on past a cache miss, and exit 0.")
    ] = False,
    dump_requests: Annotated[
        str | None, Option(metavar="FILE", help="Write one mode's request bodies there.")
    ] = None,
    approve_transmission: o.ApproveTransmission = False,
    approve_cost: o.ApproveCost = None,
    base_url: o.BaseUrl = None,
    timeout_ms: o.Timeout = 180_000,
    max_attempts: o.MaxAttempts = 3,
    concurrency: o.Concurrency = None,
    settle_ms: o.Settle = 0,
    out: o.Out = "runs",
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> int:
    """Price one review in each design, and check the cache."""
    flags = dict(locals())
    from harness.jobs.progress import Interrupted
    from harness.jobs.report import report as reopen
    from harness.jobs.run import run as job

    try:
        return finish_run(call(job, flags), flags)
    except Interrupted as interrupted:
        finish_run(reopen(interrupted.run_dir), flags)
        raise


@app.command(epilog=_example("forecast . --last 200 --model claude-sonnet-5-6 --model gpt-5.4"))
def forecast(
    path: Annotated[
        str, Argument(help="A repository, a saved git log -p, a folder of diffs or a CSV of time,tokens.")
    ] = ".",
    last: Annotated[
        int | None, Option(metavar="N", help="The last N changes. Default: 500, or all with --since.")
    ] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="Changes from this date on.")] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Skip these files too, as in .gitignore.")
    ] = None,
    no_default_excludes: Annotated[
        bool, Option("--no-default-excludes", help="Review lock, generated and vendored files.")
    ] = False,
    changes_per_month: Annotated[
        float | None, Option(metavar="N", help="In place of the history's own rate.")
    ] = None,
    mode: o.Mode = "all",
    series: o.Series = "all",
    scenario: o.Scenario = None,
    provider: o.Provider = None,
    models: o.Models = None,
    librarian_model: o.LibrarianModel = None,
    roles: o.Roles = None,
    cache_ttl: o.CacheTtl = None,
    max_output_tokens: o.MaxOutput = None,
    prices: o.Prices = None,
    price_as: o.PriceAs = None,
    like: o.Like = None,
    out: o.Out = "runs",
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> int:
    """Forecast the monthly bill, and pick a design."""
    flags = dict(locals())
    from harness.jobs.forecast import forecast as job
    from harness.reports.forecast import forecast_report

    result = call(job, flags | {"default_excludes": not no_default_excludes})
    return finish(forecast_report(result), 0, flags, "forecast")


@app.command(
    epilog=_example("sweep --vary reviewers=1:10", "sweep --vary hit_rate --vary diff_tokens=1000,20000")
)
def sweep(
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[=RANGE]",
            help=(
                "Once or twice: diff_tokens, reviewers, hit_rate, digest_tokens, output_tokens or"
                " gap_seconds. "
                "RANGE is FROM:TO, FROM:TO:STEPS or A,B,C; one value holds a variable fixed."
            ),
        ),
    ] = None,
    mode: o.Mode = "all",
    series: o.Series = "warm",
    diff: o.Diff = None,
    git: o.Git = None,
    scenario: o.Scenario = None,
    provider: o.Provider = None,
    model: o.Model = None,
    librarian_model: o.LibrarianModel = None,
    roles: o.Roles = None,
    cache_ttl: o.CacheTtl = None,
    prices: o.Prices = None,
    like: o.Like = None,
    out: o.Out = "runs",
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> int:
    """Find where the cheapest design changes."""
    flags = dict(locals())
    from harness.jobs.sweep import sweep as job
    from harness.reports.sweep import sweep_report

    return finish(sweep_report(call(job, flags)), 0, flags, "sweep")


@app.command(epilog=_example("audit replies.jsonl.gz --by role --min-hit-rate 0.6"))
def audit(
    logs: Annotated[
        list[str] | None, Argument(help="Replies, ledgers or a CSV of attempts. Default: standard input.")
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="The model of rows that name none.")] = None,
    prices: o.Prices = None,
    by: Annotated[
        str | None, Option(metavar="FIELD", help="Also group by this field; dots reach nested ones.")
    ] = None,
    tasks: Annotated[
        str | None, Option(metavar="FILE", help="The expected tasks of a CSV, one a line.")
    ] = None,
    min_hit_rate: Annotated[
        float | None, Option(metavar="X", help="Exit 2 if under this share of prompt tokens is read.")
    ] = None,
    assume_no_writes: o.NoWrites = False,
    out: Annotated[str, Option(hidden=True)] = "runs",
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> int:
    """Add up what a bot really spent, failures included."""
    flags = dict(locals())
    from harness.jobs.audit import audit as job
    from harness.reports.audit import audit_report

    if not logs and sys.stdin.isatty():
        raise HarnessError("Name a log, or pipe one in: harness audit replies.jsonl")
    result = call(job, flags | {"logs": logs or ["-"]})
    return finish(audit_report(result), result.exit_code, flags)


@app.command(epilog=_example("check requests.jsonl --reviews-per-month 400 --github"))
def check(
    requests: Annotated[
        str, Argument(help="One review's request bodies, as JSON Lines; - is standard input.")
    ],
    provider: o.Provider = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="Check them on this model, not their own.")
    ] = None,
    prices: o.Prices = None,
    reviews_per_month: Annotated[
        float | None, Option(metavar="N", help="Price each problem for a month too.")
    ] = None,
    max_cost: Annotated[str | None, Option(metavar="USD", help="Fail a review that would cost more.")] = None,
    github: Annotated[bool, Option("--github", help="Print GitHub Actions annotations.")] = False,
    out: Annotated[str, Option(hidden=True)] = "runs",
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> int:
    """Check that a review's requests can share a cache."""
    flags = dict(locals())
    from harness.jobs.check import check as job
    from harness.reports.check import annotations, check_report

    result = call(job, flags)
    if github and not json:
        print("\n".join(annotations(result)))
        return result.exit_code
    return finish(check_report(result), result.exit_code, flags)


@app.command(epilog=_example("bench", "bench my-cases --findings my-bot.jsonl"))
def bench(
    cases: Annotated[
        str | None, Argument(help="A folder of labelled cases. Default: the bundled twelve.")
    ] = None,
    case: Annotated[list[str] | None, Option(metavar="ID", help="Only this case. May be repeated.")] = None,
    findings: Annotated[
        str | None, Option(metavar="FILE", help="Score another bot's findings, as JSON Lines.")
    ] = None,
    tolerance: Annotated[int, Option(metavar="LINES", help="How far a finding may be from its label.")] = 1,
    resume: Annotated[
        str | None, Option(metavar="RUN", help="Go on with a live run; the cap covers all of it.")
    ] = None,
    sign: Annotated[
        str | None, Option(metavar="PERSON", help="Record that this person checked the cases.")
    ] = None,
    mode: o.Mode = "naive,cache,librarian",
    series: Annotated[str, Option(metavar="NAME", help="warm, staggered, parallel or cold.")] = "warm",
    scenario: o.Scenario = None,
    provider: o.Provider = None,
    models: o.Models = None,
    librarian_model: o.LibrarianModel = None,
    roles: o.Roles = None,
    cache_ttl: o.CacheTtl = None,
    max_output_tokens: o.MaxOutput = None,
    prices: o.Prices = None,
    price_as: o.PriceAs = None,
    like: o.Like = None,
    approve_transmission: o.ApproveTransmission = False,
    approve_cost: o.ApproveCost = None,
    base_url: o.BaseUrl = None,
    timeout_ms: o.Timeout = 180_000,
    max_attempts: o.MaxAttempts = 3,
    concurrency: o.Concurrency = None,
    settle_ms: o.Settle = 0,
    out: o.Out = "runs",
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> int:
    """Measure what each design finds, and at what cost."""
    flags = dict(locals())
    from harness.inputs.cases import BrokenSet
    from harness.jobs import bench as job
    from harness.reports.bench import bench_report, broken_report

    try:
        if sign is not None:
            if cases is None:
                raise HarnessError("--sign changes the cases' files, so name their folder.")
            warn(f"Signed: {', '.join(job.sign(cases, sign, case or ()))}")
            return 0
        result = call(job.bench, flags | {"only": case})
    except BrokenSet as broken:
        return finish(broken_report(broken), 1, flags)
    return finish(bench_report(result), result.exit_code, flags, "bench", result.run_dir)


@app.command(epilog=_example("calibrate --model gpt-5.4 --approve-transmission --approve-cost 0.50"))
def calibrate(
    up_to: Annotated[
        int | None,
        Option(metavar="TOKENS", help="The largest prefix to try. Default: 8192, or 2048 for local."),
    ] = None,
    scenario: o.Scenario = None,
    provider: o.Provider = None,
    model: o.Model = None,
    prices: o.Prices = None,
    approve_transmission: o.ApproveTransmission = False,
    approve_cost: o.ApproveCost = None,
    base_url: o.BaseUrl = None,
    timeout_ms: o.Timeout = 180_000,
    max_attempts: o.MaxAttempts = 3,
    settle_ms: o.Settle = 0,
    out: o.Out = "runs",
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> int:
    """Find the size from which an endpoint caches."""
    flags = dict(locals())
    from harness.jobs.calibrate import calibrate as job
    from harness.reports.calibrate import calibrate_report

    result = call(job, flags)
    return finish(calibrate_report(result), result.exit_code, flags)


@app.command(epilog=_example("report", "report runs/example --prices 2027-01-02"))
def report(
    run: Annotated[str | None, Argument(help="A run's folder. Default: the latest.")] = None,
    prices: Annotated[str | None, Option(metavar="VERSION|FILE", help="Reprice with this book.")] = None,
    assume_no_writes: o.NoWrites = False,
    out: o.Out = "runs",
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> int:
    """Rebuild or reprice a run's findings."""
    flags = dict(locals())
    from harness.jobs.report import report as job
    from harness.reports.run import run_report

    result = call(job, flags)
    return finish(run_report(result), result.exit_code, flags, "findings")


@app.command(epilog=_example("prices --model claude-opus-4.6"))
def prices(
    prices: o.Prices = None,
    model: o.Model = None,
    out: Annotated[str, Option(hidden=True)] = "runs",
    json: o.Json = False,
    verbose: o.Verbose = False,
) -> int:
    """Show the rates and cache rules in use."""
    flags = dict(locals())
    from harness.jobs.prices import prices as job
    from harness.reports.prices import prices_report

    return finish(prices_report(job(prices, model=model)), 0, flags)


@app.command(epilog=_example("init my-bot.yaml"))
def init(path: Annotated[str, Argument(help="The file to write.")] = "scenario.yaml") -> int:
    """Write a commented scenario to start from."""
    from harness.jobs.init import init as job

    print(f"Wrote {job(path)}. Edit it, then: harness run --scenario {path}")
    return 0
