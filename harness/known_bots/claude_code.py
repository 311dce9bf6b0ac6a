"""Claude Code, and programs built on Claude's Agent SDK, which starts it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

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
from harness.known_bots.settings_files import (
    addresses_in,
    assignments_in,
    is_on,
    json_settings,
    option_values,
    settings_in,
)
from harness.wire.parts import Part, at
from harness.wire.sent import ParsedRequest

FIX_FOR_BILLING_BLOCK = (
    "Set CLAUDE_CODE_ATTRIBUTION_HEADER=0. Only Anthropic's own endpoint removes this block."
)

_BILLING = "x-anthropic-billing-header:"
_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))


def is_billing_block(part: Part) -> bool:
    """It opens the system prompt with one, which differs from conversation to conversation."""
    return part.speaker == "system" and part.text.startswith(_BILLING)


def as_anthropic_reads(request: ParsedRequest) -> ParsedRequest:
    """Its own endpoint takes the billing block out of the prompt. Any other caches it like other text."""
    if len(request.parts) < 2 or not is_billing_block(request.parts[0]):
        return request
    block, first, *rest = request.parts
    return request._replace(parts=[first._replace(opens=True), *rest], metadata=request.metadata + block.text)


def _sent(request: ParsedRequest) -> bool:
    has_its_ids = "device_id" in request.metadata and "account_uuid" in request.metadata
    return has_its_ids or _BILLING in request.metadata or any(map(is_billing_block, request.parts[:1]))


def _detours(around: Surroundings) -> Iterator[Detour]:
    """The `env` of any settings file beats the variables that it is started with."""
    yield from _clouds(assignments_in(around.command), "the command")
    yield from _clouds(around.variables, "your environment")
    for place, settings in _settings(around):
        yield from addresses_in(settings.get("env"), f"env in {place}")
        yield from _clouds(settings.get("env"), f"env in {place}")


def _settings(around: Surroundings) -> Iterator[tuple[str, dict[str, Any]]]:
    own = around.variables.get("CLAUDE_CONFIG_DIR")
    sources = {
        "user": Path(own or around.home / ".claude", "settings.json"),
        "project": around.folder / ".claude/settings.json",
        "local": around.folder / ".claude/settings.local.json",
    }
    chosen = option_values(around.command, "--setting-sources")
    files = [file for source, file in sources.items() if not chosen or source in chosen[-1].split(",")]
    files.append(Path(own or around.home, ".claude.json"))
    for folder in _MANAGED:
        files += [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json"))]
    for given in option_values(around.command, "--settings"):
        if given.lstrip().startswith("{"):
            yield "--settings", json_settings(given)
        else:
            files.append(around.folder / given)
    yield from ((str(file), settings_in(file)) for file in files)


def _clouds(variables: Any, place: str) -> Iterator[Detour]:
    for name in (f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS):
        if isinstance(variables, Mapping) and is_on(variables.get(name)):
            yield Detour(name, place, is_cloud=True)


def _envelope(events: list[JsonEvent]) -> Printed | None:
    results = [event for event in of_type(events, "result") if "subtype" in event or "result" in event]
    if not results:
        return None
    last = results[-1]
    if last.get("is_error") or str(last.get("result")).startswith("API Error"):
        return Printed([], error=last.get("result") or last.get("errors") or last.get("subtype"))
    leads = [event for event in of_type(events, "assistant") if not event.get("parent_tool_use_id")]
    contents = [content for event in leads if isinstance(content := at(event, "message.content"), list)]
    blocks = [block for content in contents for block in content if isinstance(block, dict)]
    reported = [block.get("input") for block in blocks if block.get("name") == "ReportFindings"]
    structured = last.get("structured_output") or (reported[-1] if reported else None)
    return Printed([*(block.get("text") for block in blocks), last.get("result")], structured)


CLAUDE_CODE = KnownBot(
    name="Claude Code",
    program=r"claude|claude[-_]agent[-_]sdk",
    sent=_sent,
    log_formats=("claude-code", "claude-agent-sdk"),
    review=ReviewCommand(
        'claude -p "/code-review {base}...{head}" --model MODEL --output-format json'
        " --no-session-persistence OPTIONS",
        options={
            "output": "--effort {value}",
            "drop@sub-agent": "--disallowedTools Agent",
            "drop@main": "",
            "drop@": '--disallowedTools "Agent({role})"',
        },
        variables={
            "model@sub-agent": "CLAUDE_CODE_SUBAGENT_MODEL={value}",
            "turn_tokens": "CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS={value}"
            " BASH_MAX_OUTPUT_LENGTH={characters}",
            "compact": "CLAUDE_CODE_AUTO_COMPACT_WINDOW={value}",
        },
    ),
    setup="Claude Code needs -p.",
    files=(".claude", ".mcp.json", "CLAUDE.md", "CLAUDE.local.md", "REVIEW.md"),
    detours=_detours,
    side_hosts=("api.anthropic.com",),
    lever_settings={
        "ttl=1h": "set ENABLE_PROMPT_CACHING_1H=1",
        "ttl=5m": "set FORCE_PROMPT_CACHING_5M=1",
        "ttl@main": Setting("set CLAUDE_CODE_PROMPT_CACHE_TTL={value}", "that needs version 2.1.242"),
        "ttl@sub-agent": Setting(
            "set CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL={value}", "that needs version 2.1.242"
        ),
        "ttl@": Setting(
            "set experimental.cacheTtl to {value} in the agent's frontmatter", "that needs version 2.1.248"
        ),
        "cache": "unset DISABLE_PROMPT_CACHING, and see that no proxy removes the cache breakpoints",
        "model": "pass --model {value}",
        "model@main": "pass --model {value}",
        "model@sub-agent": Setting(
            "set CLAUDE_CODE_SUBAGENT_MODEL={value}",
            "from version 2.1.251 a model in an agent's frontmatter overrides that, so change it there too",
        ),
        "model@": "set model: {value} in the agent's frontmatter",
        "drop@sub-agent": "pass --disallowedTools Agent",
        "drop@main": "stop running Claude Code",
        "drop@": 'pass --disallowedTools "Agent({role})"',
        "output": Setting(
            "pass a lower --effort", "CLAUDE_CODE_EFFORT_LEVEL overrides that, where it is set"
        ),
        "preamble": "name fewer tools with --tools, and shorten CLAUDE.md",
        "turn_tokens": "set CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS={value} and"
        " BASH_MAX_OUTPUT_LENGTH={characters}",
        "compact": Setting("set CLAUDE_CODE_AUTO_COMPACT_WINDOW={value}", "that takes 100000 or more"),
    },
    envelope=_envelope,
    clean_words=("(none)",),
    own_text=r"\s*<|Review target:",
    own_ending="Messages from the agent that launched you",
    fix_for_shared_text="Give the shared text with --append-system-prompt-file, and only what differs as the"
    " prompt.",
    fix_for_no_caching="Unset DISABLE_PROMPT_CACHING, and any variable whose name starts with it.",
)
