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
        "--series", "NAME", "warm, staggered, parallel or cold, unless the file records it. Default: warm."
    ),
    o.value("--like", "RUN", "Take output sizes and the hit rate from a live run."),
    o.value("--baseline", "FILE", "The main branch's requests, to compare with."),
    o.value("--max-increase", "SHARE", "Fail a rise over the baseline of more than this; 0.1 is a tenth."),
    o.value("--max-cost", "USD", "Fail a review that would cost more."),
    o.value("--allow", "CAUSE", "Only note this kind of loss. Repeatable.", multiple=True),
    o.value("--reviews-per-month", "N", "Price each problem for a month too.", float),
    o.switch("--github", "Print GitHub Actions annotations, and write a job summary."),
    *o.OUTPUT,
    examples=["check requests.jsonl --baseline main.jsonl --max-increase 0.1"],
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
