"""What does my bot send?"""

import os
from collections.abc import Sequence
from pathlib import Path

from harness.commands.capture.result import USE_VARIABLES, Capture
from harness.core import limits
from harness.core.errors import HarnessError
from harness.relay.environment import environment
from harness.relay.hosts import Allowed
from harness.relay.process import run_bot
from harness.relay.recording import Options, Recording
from harness.relay.server import serving
from harness.support.files import STDIN, read_text

_DAY_MS = 86_400_000
_STDERR = 2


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
    allowed, recording = Allowed(allow_hosts), Recording(options)
    with serving(recording.respond, allowed) as relay:
        env = environment(os.environ, relay.address, allowed)
        # Its output goes to standard error, which leaves standard output for our own result.
        ending = run_bot(command, env=env, seconds=timeout_ms / 1000, stop=recording.full, stdout=_STDERR)
    rows = list(recording.rows)
    result = Capture(
        path=path,
        requests=len(rows),
        waves=recording.waves,
        models=list(recording.models),
        ending=ending,
        refused_hosts=list(relay.refused_hosts),
        uncalled_tools=recording.uncalled,
        missing_tools=[name for name in options.call_tools if name not in recording.called],
        unanswered=[*relay.unreadable, *recording.unanswered],
    )
    if not rows:
        raise HarnessError(
            " ".join([f"{command[0]} sent the recorder no model request.", *(result.gaps or [USE_VARIABLES])])
        )
    path.write_bytes(b"".join(rows))
    return result
