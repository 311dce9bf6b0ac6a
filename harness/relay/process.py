"""Running a bot against the recorder, and what came of it."""

import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from harness.core.errors import HarnessError
from harness.relay.environment import environment
from harness.relay.hosts import Allowed, serves_models
from harness.relay.recording import Options, Recording
from harness.relay.server import recorder

_STDERR = 2
_POLL_SECONDS = 0.02

Exit = int | Literal["deadline", "limit"]  # the command's exit status, or why it was stopped

_STOPPED: dict[Exit, str] = {
    "deadline": "The command was stopped at its deadline. Raise --timeout-ms if it needs longer.",
    "limit": "The command was stopped at the limit on requests. Raise --max-requests if it is not looping.",
}
_USE_VARIABLES = "The bot must take the address from its SDK's base-URL variable, such as OPENAI_BASE_URL."


class Capture(Struct, frozen=True, kw_only=True):
    path: Path
    requests: int
    waves: int
    models: list[str]
    ending: Exit
    refused_hosts: list[str]
    uncalled_tools: list[str]
    missing_tools: list[str]  # asked for, and never called
    unanswered: list[str]

    @property
    def missed_providers(self) -> list[str]:
        return [host for host in self.refused_hosts if serves_models(host.partition(":")[0])]

    @property
    def complete(self) -> bool:
        """A file that lacks some of a review's requests would pass a check that the review fails."""
        lost = self.missed_providers or any(request.startswith("POST") for request in self.unanswered)
        return self.ending == 0 and not lost and not self.missing_tools

    @property
    def exit_code(self) -> int:
        return 0 if self.complete else 3

    @property
    def gaps(self) -> list[str]:
        """What the capture did not reach, as sentences."""
        others = [host for host in self.refused_hosts if host not in self.missed_providers]
        lists = {
            "Refused a provider's own address: {}. " + _USE_VARIABLES: self.missed_providers,
            "Refused: {}. If the bot must read from one, pass --allow-host.": others,
            "Not answered: {}.": self.unanswered,
            "No request let it call {}. Check the name given to --call-tool.": self.missing_tools,
            "Not called, so no turn after them is seen: {}. --call-tool calls a tool.": self.uncalled_tools,
        }
        gaps = [text.format(", ".join(names)) for text, names in lists.items() if names]
        failed = f"The command failed with status {self.ending}, so it may have had more to send."
        return gaps if self.ending == 0 else [_STOPPED.get(self.ending, failed), *gaps]


def record(path: Path, command: Sequence[str], options: Options, allowed: Allowed, seconds: float) -> Capture:
    """The file is replaced only when there is a request to put in it."""
    recording = Recording(options)
    with recorder(recording, allowed) as address:
        ending = _run(command, address, recording, seconds)
    rows = list(recording.rows)
    capture = Capture(
        path=path,
        requests=len(rows),
        waves=recording.waves,
        models=list(recording.models),
        ending=ending,
        refused_hosts=list(recording.refused),
        uncalled_tools=recording.uncalled,
        missing_tools=[name for name in options.call_tools if name not in recording.called],
        unanswered=list(recording.unanswered),
    )
    if not rows:
        raise HarnessError(
            " ".join(
                [f"{command[0]} sent the recorder no model request.", *(capture.gaps or [_USE_VARIABLES])]
            )
        )
    path.write_bytes(b"".join(rows))
    return capture


def _run(command: Sequence[str], address: str, recording: Recording, seconds: float) -> Exit:
    """Its output goes to standard error, which leaves standard output for our own result."""
    try:
        process = subprocess.Popen(
            command, env=environment(os.environ, address), stdout=_STDERR, start_new_session=True
        )
    except OSError as error:
        raise HarnessError(
            f"{command[0]} cannot be run: {error.strerror}. Check the words after `--`."
        ) from error
    deadline = time.monotonic() + seconds
    try:
        while not recording.full.wait(_POLL_SECONDS):
            if (status := process.poll()) is not None:
                return "limit" if recording.full.is_set() else status
            if time.monotonic() > deadline:
                return "deadline"
        return "limit"
    finally:
        if hasattr(os, "killpg"):  # with whatever it started, which is in its session's group
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
