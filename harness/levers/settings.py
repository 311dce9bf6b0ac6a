"""The setting that pulls each lever, in the words of whatever wrote the log.

A key is `NAME=VALUE`, `NAME@ROLE`, `NAME@` for any other role, or `NAME`.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from harness.levers.table import LEVERS, Lever

T = TypeVar("T")


class Setting(NamedTuple):
    text: str
    caveat: str = ""  # the versions that have it, or what overrides it


_Table = Mapping[str, str | Setting]

_CHARACTERS_A_TOKEN = 4
_ANY: _Table = {"tier=batch": "send these calls through the provider's batch API"}
_MAKERS: dict[str, _Table] = {
    "anthropic": {
        "ttl": 'add "ttl": "{value}" to each cache_control',
        "cache": 'send a top-level cache_control: {{"type": "ephemeral"}}',
        "output": "lower output_config.effort",
    },
    "openai": {
        "ttl": 'set prompt_cache_options.ttl to "{value}"',
        "cache": 'set prompt_cache_options.mode to "implicit"',
        "stagger": "put the shared text first in every prompt, and start the other agents once the first has"
        " answered",
        "output": "lower reasoning.effort",
    },
}
_BEDROCK: _Table = {
    "ttl": 'add "ttl": "{value}" to each cachePoint',
    "cache": 'end the last message with {{"cachePoint": {{"type": "default"}}}}',
    "model": 'send modelId: "{value}"',
}
# A library's user can also send whatever its maker's API takes.
_LIBRARIES: dict[str, _Table] = {
    "bedrock-converse": _BEDROCK,
    "bedrock-invocation-log": _BEDROCK,
    "pydantic-ai": {
        "ttl": 'set cache="{value}" in ModelSettings',
        "cache": "set cache=True in ModelSettings",
        "tier=flex": 'set service_tier="flex" in ModelSettings',
        "output": "lower thinking in ModelSettings",
    },
    "ledger": {
        "ttl": "set cache_ttl: {value}",
        "stagger": "run it as cache/staggered, which puts the shared text first",
        "model": "set model: {value}",
    },
}
_LIBRARIES_ON_CLAUDE: dict[str, _Table] = {
    "litellm": {
        "cache": 'pass cache_control_injection_points=[{{"location": "message", "index": -1}}]',
        "output": "lower reasoning_effort",
    },
    "langchain": {
        "ttl": 'use AnthropicPromptCachingMiddleware(ttl="{value}")',
        "cache": "add AnthropicPromptCachingMiddleware() to the agent",
    },
}

# A program builds its own requests, so its user has these settings and no others.
_IN_ANY_PROGRAM: _Table = {
    "stagger": "tell the lead agent to put the shared text first in each task, and to start one sub-agent"
    " before the rest",
    "prefix": LEVERS["prefix"].setting,
    "drop": "take {value} out of the review's prompt",
}
_PROGRAMS: dict[str, _Table] = {
    "Claude Code": {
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
    "Codex": {
        "tier=flex": Setting(
            'set service_tier = "flex" in config.toml', "versions 0.137 to 0.151 ignore that"
        ),
        "model": 'set model = "{value}" in config.toml',
        "output": Setting("lower model_reasoning_effort in config.toml", "its default is already low"),
        "preamble": "shorten AGENTS.md, and remove unused MCP servers from config.toml",
        "turn_tokens": "set tool_output_token_limit = {value} in config.toml",
        "compact": "set model_auto_compact_token_limit = {value} in config.toml",
    },
    "Gemini CLI": {
        "model": "pass -m {value}",
        "output": "lower the model's thinkingLevel under modelConfigs in settings.json",
        "preamble": "shorten GEMINI.md, and name fewer tools under tools.core in settings.json",
        "turn_tokens": "set tools.truncateToolOutputThreshold to {characters} in settings.json",
        "compact": "set model.compressionThreshold in settings.json to {value} over the context window",
    },
    "OpenCode": {
        "ttl=1h": Setting(
            'add "cacheControl": {{"type": "ephemeral", "ttl": "1h"}} to the model\'s options in'
            " opencode.json",
            "that works with its Anthropic provider",
        ),
        "ttl=5m": "remove cacheControl from the model's options in opencode.json",
        "cache": 'give the model an id with "claude" in it in opencode.json, and see that no proxy removes'
        " OpenCode's cache breakpoints",
        "tier=flex": 'add "serviceTier": "flex" to the model\'s options in opencode.json',
        "model": "pass -m PROVIDER/{value}",
        "model@": "set agent.{role}.model to PROVIDER/{value} in opencode.json",
        "model@main": "pass -m PROVIDER/{value}",
        "drop@": "set agent.{role}.disable to true in opencode.json",
        "output": "pass a lower effort as --variant",
        "preamble": "shorten AGENTS.md, and deny unused tools under permission in opencode.json",
        "turn_tokens": "set tool_output.max_bytes to {characters} in opencode.json",
        "compact": "set the model's limit.input to {value}, and compaction.reserved to 0, in opencode.json",
    },
}
PROGRAM_OF = {
    "claude-code": "Claude Code",
    "claude-agent-sdk": "Claude Code",
    "codex": "Codex",
    "codex-exec": "Codex",
    "gemini-cli": "Gemini CLI",
    "opencode": "OpenCode",
}


def setting(lever: Lever, role: str | None, producer: str, maker: str) -> Setting | None:
    """`role` is the one that the lever is for, unless it is for all. None: the program has no setting."""
    if producer in PROGRAM_OF:
        tables = [_PROGRAMS[PROGRAM_OF[producer]], _IN_ANY_PROGRAM]
    else:
        own = _LIBRARIES_ON_CLAUDE.get(producer) if maker == "anthropic" else None
        general = {lever.name: lever.kind.setting}
        tables = [own or _LIBRARIES.get(producer, {}), _MAKERS.get(maker, {}), _ANY, general]
    found = next(filter(None, (look_up(table, lever, role) for table in tables)), None)
    if found is None:
        return None
    text, caveat = Setting(found) if isinstance(found, str) else found
    return Setting(text.format(**slots(lever, role)), caveat)


def look_up(table: Mapping[str, T], lever: Lever, role: str | None) -> T | None:
    keys = [f"{lever.name}@{role}", f"{lever.name}@"] if role else []
    keys += [f"{lever.name}={lever.value}", lever.name]
    return next((table[key] for key in keys if key in table), None)


def slots(lever: Lever, role: str | None) -> dict[str, object]:
    """What a table's text may name."""
    characters = lever.value.isascii() and lever.value.isdigit() and int(lever.value) * _CHARACTERS_A_TOKEN
    return {"value": lever.value, "role": role, "characters": characters}
