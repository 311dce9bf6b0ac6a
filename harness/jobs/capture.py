"""What does my bot send?"""

import os
from collections.abc import Sequence
from pathlib import Path

from harness.core import limits
from harness.core.errors import HarnessError
from harness.relay.hosts import Allowed
from harness.relay.process import Capture, record
from harness.relay.recording import Options
from harness.support.files import STDIN, read_text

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
