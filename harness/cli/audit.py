"""The `audit` command."""

import sys
from typing import Any

from click import Argument

from harness.cli import options as o
from harness.cli.app import command
from harness.cli.finish import Output, finish
from harness.cli.output import progress
from harness.core.errors import HarnessError

# How to read a log, for every command that takes one.
LOG = [
    o.value("--model", "NAME", "The model to assume for rows that name none."),
    o.PRICES,
    o.value(
        "--field",
        "NAME=KEY",
        "Where a row keeps its model, prompt (cached tokens included) or fresh (left out), read, write,"
        " output, time, review, pr or agent. Repeat it.",
        dest="fields",
        multiple=True,
    ),
    o.value("--since", "DAY|7d", "From this UTC day, or the log's last so many days."),
    o.value("--until", "DAY", "To the end of this UTC day."),
]
REPORT = [
    o.value("--out", "DIR", "Write the report there, as Markdown, HTML, CSV and JSON."),
    *(option for option in o.OUTPUT if option.name != "out"),
]


def named_or_piped(logs: tuple[str, ...], name: str) -> tuple[str, ...]:
    if not logs and sys.stdin.isatty():
        raise HarnessError(f"Name a log, or pipe one in. To see a made-up one: harness {name} sample")
    return logs or ("-",)


@command(
    Argument(["logs"], nargs=-1),
    *LOG,
    o.value("--compare", "DAY", "Show what a change that you made on this day saved."),
    o.value(
        "--by",
        "FIELD",
        "Show spend by review, pr, agent or any key of the rows, such as user.id. Repeatable.",
        multiple=True,
    ),
    o.value("--tasks", "FILE", "The expected tasks of a CSV, one a line."),
    o.value("--calls", "FILE", "Write one priced row for each call, as CSV; gzipped if it ends in .gz."),
    o.value(
        "--min-hit-rate", "X", "Exit 2 if under this share of prompt tokens is read from the cache.", o.share
    ),
    o.NO_WRITES,
    *REPORT,
    examples=[
        "audit ~/.claude/projects --since 30d",
        "audit replies.jsonl.gz --by role --min-hit-rate 0.6",
        "audit calls.csv --field prompt=sent --field output=received",
    ],
)
def audit(
    logs: tuple[str, ...],
    model: str | None,
    prices: str | None,
    fields: tuple[str, ...],
    since: str | None,
    until: str | None,
    compare: str | None,
    by: tuple[str, ...],
    tasks: str | None,
    calls: str | None,
    min_hit_rate: float | None,
    assume_no_writes: bool,
    **output: Any,
) -> int:
    """Add up what a bot really spent, and say why that changed.

    LOGS are files or folders, as the bot or its gateway wrote them. The default is standard input.
    """
    from harness.commands.audit.job import audit as job
    from harness.commands.audit.report import audit_report

    with progress() as step:
        result = job(
            named_or_piped(logs, "audit"),
            model=model,
            prices=prices,
            by=by,
            fields=fields,
            since=since,
            until=until,
            compare=compare,
            tasks=tasks,
            calls=calls,
            min_hit_rate=min_hit_rate,
            assume_no_writes=assume_no_writes,
            progress=step,
        )
    stem = None if output["out"] is None else "audit"
    return finish(audit_report(result), result.exit_code, Output(**output), stem)
