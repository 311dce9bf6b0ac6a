"""Which well-known bot a request, a command or a log is of."""

import re
from collections.abc import Collection
from pathlib import Path
from string import Template

from harness.core import limits
from harness.core.errors import HarnessError
from harness.known_bots.claude_code import CLAUDE_CODE
from harness.known_bots.codex import CODEX
from harness.known_bots.gemini_cli import GEMINI_CLI
from harness.known_bots.opencode import OPENCODE
from harness.known_bots.pr_agent import PR_AGENT
from harness.known_bots.record import KnownBot, Surroundings
from harness.known_bots.settings_files import addresses_in, assignments_in
from harness.support.text import decode
from harness.wire.sent import ParsedRequest

KNOWN_BOTS = (CLAUDE_CODE, CODEX, PR_AGENT, GEMINI_CLI, OPENCODE)
BOT_OF_LOG = {log: bot for bot in KNOWN_BOTS for log in bot.log_formats}

_SCRIPT = re.compile(r"[\w./@+-]+\.(?:sh|bash|py|[cm]?[jt]s)\b")


def bot_behind(sent: ParsedRequest) -> KnownBot | None:
    return next((bot for bot in KNOWN_BOTS if bot.sent(sent)), None)


def bots_in(command: str, refused_hosts: Collection[str] = ()) -> list[KnownBot]:
    """Those that a command or a script in it starts, or that a host which it tried gives away."""
    text = with_scripts(command)
    return [
        bot
        for bot in KNOWN_BOTS
        if bot.telltale_host in refused_hosts
        or re.search(rf"""(?:^|[\s/;&|('"`])(?:{bot.program})(?:@\S+)?(?:[\s'"]|$)""", text)
    ]


def with_scripts(command: str) -> str:
    """The command, and the lines other than comments of each script that it names."""
    lines = [command]
    for script in map(Path, _SCRIPT.findall(command)):
        try:
            text = decode(script.read_bytes()) if script.stat().st_size < limits.CONFIG_BYTES else ""
        except OSError:
            continue
        lines += (line for line in text.splitlines() if not line.lstrip().startswith(("#", "//")))
    return "\n".join(lines)


def require_no_detour(around: Surroundings, *, serves_clouds: bool) -> None:
    """A bot that goes round harness would send and spend with no approval, so it is not started."""
    bots = bots_in(around.command)
    in_command = list(addresses_in(assignments_in(around.command), "the command"))
    as_started = _as_started(around)
    for bot in bots:
        for detour in (*in_command, *bot.detours(as_started)):
            if not (detour.is_cloud and serves_clouds):
                instead = "compare saved findings" if detour.is_cloud else "give a gateway as --base-url"
                raise HarnessError(
                    f"{detour.setting} in {detour.place} would send {bot.name}'s requests round harness, so"
                    f" it was not started. Take that setting out{'' if serves_clouds else f', or {instead}'}."
                )


def _as_started(around: Surroundings) -> Surroundings:
    """With its scripts' text, and the variables that they set, which may lead to other settings files."""
    command, variables = with_scripts(around.command), dict(around.variables)
    for name, value in assignments_in(command).items():
        value = f"{around.home}{value[1:]}" if value.startswith("~/") else value
        variables[name] = Template(value).safe_substitute(variables)
    return Surroundings(command, variables, around.folder)
