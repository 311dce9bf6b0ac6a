"""The `compare` command."""

from typing import Any

from click import Argument, Option

from harness.cli import options as o
from harness.cli.app import command
from harness.cli.finish import finish
from harness.cli.output import progress
from harness.core.errors import HarnessError

_LIVE = ("approve_transmission", "approve_cost", "base_url")


@command(
    Argument(["variants"], nargs=-1, metavar="COMMAND|FILE..."),
    Option(
        ["-L", "--parameter-list", "lists"],
        nargs=2,
        multiple=True,
        metavar="NAME A,B",
        help="Make a variant for each value, which takes the place of {NAME} in the command.",
    ),
    o.value("--name", "NAME", "Name the variants, in order. May be repeated.", dest="names", multiple=True),
    o.value("--repo", "DIR", "The repository, or a golden set. Default: this folder."),
    o.value("--last", "N", "Review at most the last N changes. Default: 100.", int),
    o.value("--changes", "FILE", "Review these revision ranges instead, one on each line."),
    o.value(
        "--reference",
        "COMMAND|FILE",
        "The bot's posted comments, labels, or a third bot. Default: a second run of today's bot.",
    ),
    o.value("--bot", "LOGIN", "Whose posted comments to take, if several bots commented."),
    o.value(
        "--bot-file",
        "GLOB",
        "Give the bot today's version of these files in each old commit. May be repeated.",
        dest="bot_files",
        multiple=True,
    ),
    o.value("--reader", "MODEL", "The model that reads reviews in free text. Default: today's main model."),
    o.value(
        "--max-loss",
        "SHARE",
        "The share of findings that a variant may lose. Default: 0.15. If it is given, the exit code is 2"
        " when a variant falls short, and 3 when one is undecided.",
        o.share,
    ),
    o.value("--may-lose", "ROLE", "A role that is dropped on purpose. May be repeated.", multiple=True),
    o.value("--cost-per-review", "USD", "What a review costs today, for the plan and a month's saving."),
    o.value(
        "--resume",
        "RUN",
        "Continue a run, extend it or score it again. What it has spent counts toward the cap.",
    ),
    o.value("--changes-per-month", "N", "How many changes a month. Default: the history's own rate.", float),
    *(option for option in o.LIVE if option.name in _LIVE),
    o.value(
        "--provider",
        "NAME",
        "Whose key and prices to use, such as local. Default: the one that the bot calls.",
    ),
    o.PRICES,
    *(option for option in o.BOT if option.name == "price_as"),
    o.value(
        "--allow-host",
        "HOST",
        "Let the bot reach this host; over HTTPS it can post there too. May be repeated.",
        dest="allow_hosts",
        multiple=True,
    ),
    o.value("--timeout-ms", "N", "The deadline for each review. Default: 1800000.", int),
    o.value("--concurrency", "N", "Reviews at once. Default: 4, or 1 for local.", int),
    *o.OUTPUT,
    examples=[
        "compare sample",
        "compare -L effort high,low 'python {here}/bot.py {effort} {diff}'",
        "compare 'bot {diff}' 'bot -q {diff}' --reference comments.json",
        "compare today.jsonl cheaper.jsonl --reference labels.jsonl",
    ],
)
def compare(variants: tuple[str, ...], lists: tuple[tuple[str, str], ...], **flags: Any) -> int:
    """Test what a cheaper variant of your own bot would lose.

    Each argument is a shell command that reviews one change, or a .jsonl file of saved findings. The first is
    today's bot. A command runs in a fresh checkout of each past change, and may use {diff}, {base}, {head},
    {findings} (a file to write them to) and {here} (this folder). Without approval, it is only rehearsed.
    """
    from harness.commands.compare.job import compare as job
    from harness.commands.compare.report import compare_report
    from harness.support.progress import Interrupted

    if len(dict(lists)) < len(lists):
        raise HarnessError(
            "-L is given twice with one name. List all its values once, such as -L effort high,low."
        )
    if flags["approve_cost"] and not flags["approve_transmission"]:  # the rehearsal plans for that cap
        if not flags["cost_per_review"]:
            raise HarnessError(
                "To plan for this --approve-cost, add --cost-per-review USD. Nothing is sent without"
                " --approve-transmission."
            )
        flags["planned_cap"] = flags.pop("approve_cost")
    live, output = o.live(flags), o.output(flags)
    shared = {option.name for option in (*o.LIVE, *o.OUTPUT)}
    own = {name: given for name, given in flags.items() if name not in shared}
    own |= {"parameters": dict(lists), "out": output.out}
    try:
        with progress() as step:
            result = job(variants, live, progress=step, **own)
    except Interrupted as interrupted:
        own.update(resume=interrupted.run_dir, last=None)
        result = job(variants, **own)
        finish(compare_report(result), 0, output, "compare", result.run_dir)
        raise
    stem = "rehearsal" if result.rehearsed else "compare"  # which must not replace a page that was paid for
    return finish(compare_report(result), result.exit_code, output, stem, result.run_dir)
