"""The setting that pulls each lever, in the words of whatever wrote the log."""

from collections.abc import Mapping

from harness.levers.table import Lever

_ANY = {"tier=batch": "send these calls through the provider's batch API"}
_MAKERS = {
    "anthropic": {
        "ttl": 'add "ttl": "{value}" to each cache_control',
        "cache": 'send a top-level cache_control: {{"type": "ephemeral"}}',
        "tail": 'send a top-level cache_control: {{"type": "ephemeral"}} as well',
        "output": "lower output_config.effort",
    },
    "openai": {
        "ttl": 'set prompt_cache_options.ttl to "{value}"',
        "cache": 'set prompt_cache_options.mode to "implicit"',
        "tail": 'set prompt_cache_options.mode to "implicit"',
        "stagger": "start one agent, and the rest once it has answered",
        "output": "lower reasoning.effort",
    },
}
_CLAUDE_CODE = {
    "ttl=1h": "set ENABLE_PROMPT_CACHING_1H=1",
    "ttl=5m": "set FORCE_PROMPT_CACHING_5M=1",
    "ttl@main": "set CLAUDE_CODE_PROMPT_CACHE_TTL={value}",
    "ttl@sub-agent": "set CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL={value}",
    "ttl@": "set experimental.cacheTtl to {value} in the agent's frontmatter",
    "cache": "unset DISABLE_PROMPT_CACHING, and see that no proxy drops cache_control",
    "stagger": "have the lead agent start one sub-agent before the rest",
    "model": "pass --model {value}",
    "model@main": "pass --model {value}",
    "model@": "set model: {value} in the agent's frontmatter",
    "model@sub-agent": "set CLAUDE_CODE_SUBAGENT_MODEL={value}",
    "output": "lower CLAUDE_CODE_EFFORT_LEVEL",
    "preamble": "name fewer tools with --tools, and shorten CLAUDE.md",
    "turn_tokens": "lower CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS and BASH_MAX_OUTPUT_LENGTH",
    "compact": "set CLAUDE_CODE_AUTO_COMPACT_WINDOW={value} (100000 at least)",
}
_CODEX = {
    "tier=flex": 'set service_tier = "flex" in config.toml',
    "model": 'set model = "{value}" in config.toml',
    "output": "lower model_reasoning_effort in config.toml",
    "turn_tokens": "set tool_output_token_limit = {value} in config.toml",
    "compact": "set model_auto_compact_token_limit = {value} in config.toml",
}
_BEDROCK = {
    "ttl": 'add "ttl": "{value}" to each cachePoint',
    "cache": 'end the last message with {{"cachePoint": {{"type": "default"}}}}',
    "tail": 'end the last message with {{"cachePoint": {{"type": "default"}}}}',
}
_INJECTION = 'pass cache_control_injection_points=[{{"location": "message", "index": -1}}]'
_PRODUCERS: dict[str, Mapping[str, str]] = {
    "claude-code": _CLAUDE_CODE,
    "claude-agent-sdk": _CLAUDE_CODE,
    "codex": _CODEX,
    "codex-exec": _CODEX,
    "bedrock-converse": _BEDROCK,
    "bedrock-invocation-log": _BEDROCK,
    "pydantic-ai": {
        "ttl": 'set cache="{value}" in ModelSettings',
        "cache": "set cache=True in ModelSettings",
        "tail": "set cache=True in ModelSettings",
        "tier=flex": 'set service_tier="flex" in ModelSettings',
        "output": "lower thinking in ModelSettings",
    },
    "ledger": {
        "ttl": "set cache_ttl: {value}",
        "stagger": "run it as cache/staggered",
        "model": "set model: {value}",
    },
}
_FOR_CLAUDE: dict[str, Mapping[str, str]] = {
    "litellm": {"cache": _INJECTION, "tail": _INJECTION, "output": "lower reasoning_effort"},
    "langchain": {
        "ttl": 'use AnthropicPromptCachingMiddleware(ttl="{value}")',
        "cache": "add AnthropicPromptCachingMiddleware() to the agent",
        "tail": "add AnthropicPromptCachingMiddleware() to the agent",
    },
}


def setting(lever: Lever, role: str | None, producer: str, maker: str) -> str:
    """`role` is the one that the lever is scoped to, if any."""
    keys = [f"{lever.name}={lever.value}", lever.name]
    if role is not None:
        keys = [f"{lever.name}@{role}", f"{lever.name}@", *keys]
    own = _FOR_CLAUDE.get(producer) if maker == "anthropic" else None
    tables = own or _PRODUCERS.get(producer, {}), _MAKERS.get(maker, {}), _ANY
    found = next((table[key] for table in tables for key in keys if key in table), None)
    return (found or lever.kind.setting).format(value=lever.value)
