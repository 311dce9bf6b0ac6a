"""The `check` command."""

import os
from typing import Any

from click import Argument

from harness.cli import options as o
from harness.cli.app import command
from harness.cli.output import emit, say


@command(
    Argument(["requests"]),
    o.PROVIDER,
    o.value("--model", "NAME", "Check them on this model, not their own."),
    o.PRICES,
    o.value(
        "--series",
        "NAME",
        "When requests start, if the file does not say: warm (the default), staggered, parallel or cold.",
    ),
    o.value("--like", "RUN", "Take output sizes and the hit rate from a live run."),
    o.value("--baseline", "FILE", "The main branch's requests. A problem that they have too does not fail."),
    o.value(
        "--max-increase",
        "SHARE",
        "Fail if the cost rises by more than this over the baseline, such as 10%.",
        o.share,
    ),
    o.value("--max-cost", "USD", "Fail if one review would cost more than this."),
    o.value(
        "--allow", "CAUSE", "Report problems with this cause without failing. Repeatable.", multiple=True
    ),
    o.value("--reviews-per-month", "N", "Also say what each problem wastes in a month.", float),
    o.switch("--github", "Print GitHub Actions annotations, and write a job summary."),
    *o.OUTPUT,
    examples=["check requests.jsonl --baseline main.jsonl --max-increase 10%"],
)
def check(requests: str, github: bool, json: bool, verbose: bool, **options: Any) -> int:
    """Check what a bot's requests cost, and whether they cache.

    REQUESTS holds request bodies as JSON Lines, as `harness capture` saves them; - is standard input.
    """
    from harness.commands.check.job import check as job
    from harness.commands.check.report import annotations, check_report, job_summary

    result = job(requests, **options)
    if github and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        with open(summary, "a", encoding="utf-8") as file:
            file.write(job_summary(result))
    if github and not json:
        say("\n".join(annotations(result)) + "\n")
    else:
        emit(check_report(result), json=json, verbose=verbose)
    return result.exit_code
