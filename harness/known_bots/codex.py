"""OpenAI's Codex CLI."""

import re
from collections.abc import Iterator
from pathlib import Path

from harness.core import limits
from harness.known_bots.record import (
    Detour,
    JsonEvent,
    KnownBot,
    Printed,
    ReviewCommand,
    Setting,
    Surroundings,
    of_type,
)
from harness.known_bots.settings_files import addresses_in, assignments_in, option_values, settings_in
from harness.support.files import read_text
from harness.wire.parts import at

_LIST_HEADING = re.compile(r"^(?:Review comment|Full review comments):[ \t]*$", re.MULTILINE)
_ITEM = re.compile(r"- (?:\[(P\d)\] )?(.+) \u2014 (.+):(\d{1,9})-(\d{1,9})")


def _detours(around: Surroundings) -> Iterator[Detour]:
    own = Path(around.variables.get("CODEX_HOME") or around.home / ".codex")
    if (own / ".env").is_file():  # it beats the variables that Codex is started with
        yield from addresses_in(
            assignments_in(read_text(own / ".env", limits.CONFIG_BYTES)), str(own / ".env")
        )
    given = assignments_in(around.command)
    profiles = option_values(around.command, "--profile") + option_values(around.command, "-p")
    for file in (Path("/etc/codex/config.toml"), own / "config.toml", around.folder / ".codex/config.toml"):
        settings = settings_in(file)
        profile = at(settings, f"profiles.{profiles[-1] if profiles else settings.get('profile')}")
        settings |= profile if isinstance(profile, dict) else {}
        if settings.get("model_provider", "openai") != "openai" and "model_provider" not in given:
            yield Detour("model_provider", str(file))
        elif settings.get("openai_base_url") and given.keys().isdisjoint(
            {"openai_base_url", "model_provider"}
        ):
            yield Detour("openai_base_url", str(file))


def _envelope(events: list[JsonEvent]) -> Printed | None:
    if not of_type(events, "thread.started", "item.completed"):
        return None
    if failed := of_type(events, "turn.failed"):
        return Printed([], error=failed[-1].get("error") or "its turn failed")
    items = of_type(events, "item.completed")
    return Printed([at(item, "item.text") for item in items if at(item, "item.type") == "agent_message"])


def _own_list(text: str) -> list[JsonEvent] | None:
    """A verdict, a heading, and then `- [P1] title — file:42-43` with each body indented under it."""
    parts = _LIST_HEADING.split(text)
    if len(parts) != 2:
        return None
    findings: list[JsonEvent] = []
    for line in filter(str.strip, parts[1].splitlines()):
        if item := _ITEM.fullmatch(line.rstrip()):
            names = ("severity", "title", "file", "start_line", "end_line")
            findings.append(dict(zip(names, item.groups(), strict=True)) | {"body": ""})
        elif findings and line.startswith("  "):
            findings[-1]["body"] += f"{line[2:]}\n"
        else:
            return None
    return findings or None


CODEX = KnownBot(
    name="Codex",
    program="codex",
    sent=lambda request: '"x-codex-' in request.metadata,
    log_formats=("codex", "codex-exec"),
    review=ReviewCommand(
        'codex exec --ephemeral -c openai_base_url="\\"$OPENAI_BASE_URL\\"" OPTIONS review --base main'
        " -m MODEL",
        options={
            "output": "-c model_reasoning_effort={value}",
            "turn_tokens": "-c tool_output_token_limit={value}",
            "compact": "-c model_auto_compact_token_limit={value}",
        },
    ),
    setup=(
        "Codex ignores OPENAI_BASE_URL, so pass it on through a shell:"
        " sh -c 'codex exec -c openai_base_url=\"$OPENAI_BASE_URL\" ...'"
    ),
    files=(".codex", ".agents", "AGENTS.md", "AGENTS.override.md"),
    detours=_detours,
    side_hosts=("chatgpt.com", "github.com", "api.github.com"),
    telltale_host="chatgpt.com",
    lever_settings={
        "tier=flex": Setting(
            'set service_tier = "flex" in config.toml', "versions 0.137 to 0.151 ignore that"
        ),
        "model": 'set model = "{value}" in config.toml',
        "output": Setting("lower model_reasoning_effort in config.toml", "its default is already low"),
        "preamble": "shorten AGENTS.md, and remove unused MCP servers from config.toml",
        "turn_tokens": "set tool_output_token_limit = {value} in config.toml",
        "compact": "set model_auto_compact_token_limit = {value} in config.toml",
    },
    envelope=_envelope,
    own_list=_own_list,
    failure_words=(
        "Reviewer failed to output a response.",
        "Review was interrupted. Please re-run /review and wait for it to complete.",
    ),
    lists_all=lambda request: '"x-openai-subagent":"review"' in request.metadata,
)
