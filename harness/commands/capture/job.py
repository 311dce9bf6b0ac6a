"""What does my bot send?"""

import os
import shlex
import threading
from collections.abc import Sequence
from pathlib import Path

from harness.commands.capture.file import require_replaceable, save
from harness.commands.capture.result import Capture
from harness.core import limits
from harness.core.errors import HarnessError
from harness.known_bots.find import bots_in, require_no_detour
from harness.known_bots.record import Surroundings
from harness.relay.answers import Script, tool_of
from harness.relay.environment import environment
from harness.relay.hosts import Allowed
from harness.relay.process import Exit, interruptible, run_bot
from harness.relay.recording import Options, Recording
from harness.relay.server import Relay, serving
from harness.relay.setup_advice import needed_hosts, provider_hosts
from harness.relay.source_files import SourceFiles
from harness.support.files import read_text
from harness.support.secrets import secrets_in

_DAY_MS = 86_400_000
_STDERR = 2
_NO_TOOL = "none"
_PATIENCE_SECONDS = 20.0  # with a bot that has only tried its provider's own address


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
    """Run a bot against a mock server on loopback, and save its model requests in `file` for `check`.

    With no `call_tools`, a tool that only reads a file is called twice; ["none"] calls no tool.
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
    if _NO_TOOL in call_tools and len(call_tools) > 1:
        raise HarnessError("--call-tool none calls no tool, so it cannot go with another --call-tool.")
    path, allowed = Path(file), Allowed(allow_hosts)
    require_replaceable(path)
    require_no_detour(Surroundings(shlex.join(command), os.environ, Path.cwd()), serves_clouds=True)
    script = Script(
        call_tools=tuple(name for name in call_tools if name != _NO_TOOL),
        reads=not call_tools,
        files=SourceFiles(Path.cwd(), command),
        free_text=None if answer is None else read_text(answer, limits.CONFIG_BYTES),
    )
    recording = Recording(Options(script, max_requests, overlap_ms / 1000, tuple(secrets_in(os.environ))))
    with interruptible():
        with serving(recording.respond, allowed) as relay:
            ending = _run(command, recording, relay, allowed, timeout_ms / 1000)
        rows, sockets = list(recording.rows), [f"a WebSocket to {path}" for path in relay.websockets]
        result = Capture(
            path=path,
            requests=len(rows),
            waves=recording.waves,
            models=list(recording.models),
            bots=list(recording.bots) if rows else bots_in(shlex.join(command), relay.refused_hosts),
            ending=ending,
            refused_hosts=list(relay.refused_hosts),
            called_tools=[name for name in recording.called if name in recording.offered],
            uncalled_tools=[name for name in recording.offered if name not in recording.called],
            missing_tools=[name for name in script.call_tools if tool_of(name) not in recording.called],
            fallbacks=list(recording.fallbacks),
            unanswered=[*relay.unreadable, *recording.unanswered, *([] if rows else sockets)],
        )
        if not rows:
            raise HarnessError(f"No model request came from {command[0]}. {result.why_empty()}")
        save(path, rows, result.why_incomplete)
    return result


def _run(
    command: Sequence[str], recording: Recording, relay: Relay, allowed: Allowed, seconds: float
) -> Exit:
    ended = threading.Event()

    def watch() -> None:
        """Codex would wait for its provider until the deadline."""
        while not ended.wait(_PATIENCE_SECONDS) and not recording.rows:
            if provider_hosts(needed_hosts(list(relay.refused_hosts), bots_in(shlex.join(command)))):
                recording.full.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        env = environment(os.environ, relay.address, allowed)
        # Its output goes to standard error, which leaves standard output for our own result.
        return run_bot(command, env=env, seconds=seconds, stop=recording.full, stdout=_STDERR)
    finally:
        ended.set()
