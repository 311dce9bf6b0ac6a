"""A bot's process, which never outlives its deadline or ours."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

from harness.core.errors import HarnessError

_POLL_SECONDS = 0.02

Exit = int | Literal["deadline", "limit"]  # its exit status, or why it was ended
Redirect = IO[bytes] | int | None  # as `subprocess` takes it. Nothing reads a pipe, so give a file


def run_bot(
    command: Sequence[str],
    *,
    env: Mapping[str, str],
    seconds: float,
    stop: threading.Event,
    cwd: Path | None = None,
    stdin: Redirect = None,
    stdout: Redirect = None,
    stderr: Redirect = None,
) -> Exit:
    """Setting `stop` ends it with "limit". However it ends, so does whatever it started.

    A caller that runs bots on other threads wraps them in `interruptible`, and sets `stop` on the way out.
    """
    with interruptible():
        try:
            process = subprocess.Popen(
                command, env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
            )
        except OSError as error:
            raise HarnessError(f"{command[0]} cannot be run: {error.strerror}. Check the command.") from error
        try:
            return _wait(process, time.monotonic() + seconds, stop)
        finally:
            if hasattr(os, "killpg"):  # what it started is in its session's group
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()


def _wait(process: subprocess.Popen[bytes], deadline: float, stop: threading.Event) -> Exit:
    while not stop.wait(_POLL_SECONDS):
        if (status := process.poll()) is not None:
            return "limit" if stop.is_set() else status
        if time.monotonic() > deadline:
            return "deadline"
    return "limit"


@contextmanager
def interruptible() -> Iterator[None]:
    """SIGTERM and SIGHUP act as Ctrl-C does. By default they would end only us, and leave the bot running.

    A signal that is ignored, as under `nohup`, or that the calling program handles, is left alone.
    """
    main = threading.current_thread() is threading.main_thread()  # no other may set a handler
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if main and hasattr(signal, name)]
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
