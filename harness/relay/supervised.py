"""A shell command under the supervisor, with its output in files."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from harness.core.errors import HarnessError

T = TypeVar("T")

STDOUT, STDERR = "stdout", "stderr"
_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_POLL_SECONDS, _ENDING_SECONDS = 0.02, 10


def run_supervised(
    command: str, *, folder: Path, cwd: Path, env: Mapping[str, str], watch: Callable[[], T | None]
) -> int | T:
    """Its exit status, or what `watch` gave as a reason to end it. Its output is written in `folder`."""
    if sys.platform == "win32":
        raise HarnessError("Running a bot needs a POSIX shell. Use WSL, or compare saved findings.")
    words = [sys.executable, "-I", "-S", str(_SUPERVISOR), str(folder), "/bin/sh", "-c", command]
    with (folder / STDOUT).open("wb") as out, (folder / STDERR).open("wb") as err:
        process = subprocess.Popen(
            words,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=err,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
    try:
        while (reason := watch()) is None:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL_SECONDS)
        return reason
    finally:
        try:
            process.communicate(b".", _ENDING_SECONDS)
        except subprocess.TimeoutExpired:  # the bot started something that we may not signal
            process.kill()
            process.wait()
