"""What does my bot send?"""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from harness.core import limits
from harness.core.errors import HarnessError
from harness.relay.hosts import Allowed
from harness.relay.process import Capture, record
from harness.relay.recording import Options
from harness.render.blocks import Block, Bullets, Report, Text, Title
from harness.support.files import STDIN, read_text
from harness.support.text import plural

_DAY_MS = 86_400_000


def capture(
    file: str | Path,
    command: Sequence[str],
    *,
    allow_hosts: Sequence[str] = (),
    call_tools: Sequence[str] = (),
    answer: str | Path | None = None,
    timeout_ms: int = 300_000,
    max_requests: int = 500,
    overlap_ms: int = 300,
) -> Capture:
    """Run a bot against a recorder on loopback, and save its model requests in `file` for `check`.

    A program that ignores the base-URL and proxy variables is not stopped.
    """
    if not command or any(isinstance(words, str) for words in (command, allow_hosts, call_tools)):
        raise HarnessError(
            "Give the command, hosts and tools as lists: harness capture FILE -- python bot.py"
        )
    for flag, value, most in (
        ("--timeout-ms", timeout_ms, _DAY_MS),
        ("--max-requests", max_requests, limits.REQUESTS),
        ("--overlap-ms", overlap_ms, _DAY_MS),
    ):
        if not 1 <= value <= most:
            raise HarnessError(f"{flag} must be from 1 to {most:,}.")
    path = Path(file)
    if file == STDIN or path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise HarnessError(f"{path}: cannot be written. Name a file in a folder that exists.")
    text = None if answer is None else read_text(answer, limits.CONFIG_BYTES)
    options = Options(tuple(call_tools), text, max_requests, overlap_ms / 1000)
    return record(path, command, options, Allowed(allow_hosts), timeout_ms / 1000)


_NOTICE = "Recorded: the recorder made up every reply, and forwarded no model request."
_NOT_A_SANDBOX = (
    "A program that ignores the base-URL and proxy variables is not stopped, and a stage that needs a real"
    " answer is not reached."
)


def capture_report(result: Capture) -> Report:
    requests, waves = plural(result.requests, "request"), plural(result.waves, "wave")
    saved = f"{requests} to {', '.join(result.models)}, in {waves}."
    summary: list[Block] = [
        Title(_NOTICE),
        Text(f"Wrote {result.path}: {saved}", "strong")
        if result.complete
        else Text(f"INCOMPLETE. Wrote {result.path}: {saved}", "alarm"),
        Bullets(result.gaps),
        Text(_NOT_A_SANDBOX, "faint"),
        Text(f"Next: harness check {shlex.quote(str(result.path))}"),
    ]
    data = {
        "basis": "recorded",
        "notice": _NOTICE,
        "file": str(result.path),
        "coverage": "complete" if result.complete else "incomplete",
        "requests": result.requests,
        "waves": result.waves,
        "models": result.models,
        "ending": result.ending,
        "refused_hosts": result.refused_hosts,
        "uncalled_tools": result.uncalled_tools,
        "unanswered": result.unanswered,
        "notes": [*result.gaps, _NOT_A_SANDBOX],
    }
    return Report(data, summary)
