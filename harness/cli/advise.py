"""The `advise` command."""

from typing import Any

from click import Argument

from harness.cli import options as o
from harness.cli.app import command
from harness.cli.audit import LOG, REPORT, named_or_piped
from harness.cli.finish import Output, finish
from harness.cli.output import progress

TRY = o.value(
    "--try",
    "CHANGE",
    "Price a change of your own, such as ttl=1h, cache=on, stagger=on, tier=flex, model=NAME, drop=AGENT,"
    " output=0.5, preamble=-5000, turn_tokens=4000, compact=150000, wait=10m or reviews_per_change=2. Add"
    " @A,B to limit it to those agents. Repeat it to price several together.",
    dest="levers",
    multiple=True,
)

FINDINGS = [
    o.value("--findings", "FILE", "What those reviews found, saved or posted. It shows each role's worth."),
    o.value("--bot", "LOGIN", "Whose posted comments to read, if several bots posted."),
]
TARGET = o.value("--target", "SHARE", "How much of the bill to save. Default: 50%.", o.share, default="50%")


@command(
    Argument(["logs"], nargs=-1),
    *FINDINGS,
    TARGET,
    TRY,
    *LOG,
    *REPORT,
    examples=[
        "advise sample",
        "advise ~/.claude/projects --since 30d",
        "advise replies.jsonl --findings comments.json --target 30%",
        "advise replies.jsonl --try ttl=1h@lead --try drop=docs,style",
    ],
)
def advise(
    logs: tuple[str, ...],
    findings: str | None,
    bot: str | None,
    target: float,
    levers: tuple[str, ...],
    model: str | None,
    prices: str | None,
    fields: tuple[str, ...],
    since: str | None,
    until: str | None,
    **output: Any,
) -> int:
    """Say how to halve a bot's bill, and what each change saves.

    It replays LOGS with each change, offline. They are files or folders, as for audit. The name "sample"
    stands for a made-up log, with its findings.
    """
    from harness.commands.advise.job import advise as job
    from harness.commands.advise.report import advise_report

    with progress() as step:
        result = job(
            named_or_piped(logs, "advise"),
            levers=levers,
            findings=findings,
            bot=bot,
            target=target,
            model=model,
            prices=prices,
            fields=fields,
            since=since,
            until=until,
            progress=step,
        )
    stem = None if output["out"] is None else "advise"
    return finish(advise_report(result), result.exit_code, Output(**output), stem)
