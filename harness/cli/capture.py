"""The `capture` command."""

from typing import Any

from click import Argument, UsageError

from harness.cli import options as o
from harness.cli.app import command
from harness.cli.output import emit


@command(
    Argument(["file"]),
    Argument(["words"], nargs=-1, metavar="-- COMMAND..."),
    o.value(
        "--allow-host",
        "HOST",
        "Let the bot reach this host. A code host also gets its real token, so the bot can post. Repeatable.",
        dest="allow_hosts",
        multiple=True,
    ),
    o.value(
        "--call-tool",
        "NAME",
        "Call this tool once in each conversation, or none. TOOL=NAME starts the sub-agent NAME. Repeatable."
        " Default: read a file twice.",
        dest="call_tools",
        multiple=True,
    ),
    o.value("--answer", "FILE", "The reply to give when a request has no JSON schema."),
    o.value("--timeout-ms", "N", "The deadline for the whole command. Default: 300000.", int),
    o.value("--max-requests", "N", "Stop the command after this many requests. Default: 500.", int),
    o.value("--overlap-ms", "N", "Requests this close count as sent together. Default: 300.", int),
    o.switch("--json", "Print one JSON object."),
    examples=["capture requests.jsonl -- python bot.py"],
)
def capture(file: str, words: tuple[str, ...], json: bool, **options: Any) -> int:
    """Record a bot's requests for check, with no change to the bot.

    COMMAND runs with dummy keys and tokens, and with the SDKs' base-URL and proxy variables set to a mock
    server on this machine. That server makes up every reply, and refuses any other host. A program that
    ignores those variables is not stopped.
    """
    from harness.commands.capture.job import capture as job
    from harness.commands.capture.report import capture_report

    if not words:
        raise UsageError("Give the bot's command after `--`.")
    result = job(file, words, **{name: given for name, given in options.items() if given is not None})
    emit(capture_report(result), json=json, verbose=False)
    return result.exit_code
