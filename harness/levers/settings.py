"""The setting that pulls each lever, in the words of whatever wrote the log.

A key is `NAME=VALUE`, `NAME@ROLE`, `NAME@` for any other role, or `NAME`.
"""

from collections.abc import Mapping
from typing import TypeVar

from harness.known_bots.find import BOT_OF_LOG
from harness.known_bots.record import Setting
from harness.levers.table import LEVERS, Lever

T = TypeVar("T")


_Table = Mapping[str, str | Setting]

_CHARACTERS_A_TOKEN = 4
_ANY: _Table = {"tier=batch": "send each call that is not in a tool loop through the provider's batch API"}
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

# These are settings of the job that starts the bot, whichever bot that is.
_IN_CI: _Table = {
    "wait": 'in GitHub Actions, give the job `concurrency: {{group: "review-${{{{ github.event.number }}}}",'
    " cancel-in-progress: true}}`, and make its first step `sleep {seconds}`",
    "reviews_per_change=1": "in GitHub Actions, start the workflow with"
    " `on: {{pull_request: {{types: [opened]}}}}`",
    "reviews_per_change": "in GitHub Actions, skip the review once this prints {value}: `gh run list"
    ' --workflow "$GITHUB_WORKFLOW" --branch "$GITHUB_HEAD_REF" --status success --limit {value}'
    " --json status --jq length`",
}

# A program builds its own requests, so its user has these settings and no others.
_IN_ANY_PROGRAM: _Table = {
    "stagger": "tell the lead agent to put the shared text first in each task, and to start one sub-agent"
    " before the rest",
    "prefix": LEVERS["prefix"].setting,
    "drop": "take {value} out of the review's prompt",
}


def setting(lever: Lever, role: str | None, producer: str, maker: str) -> Setting | None:
    """`role` is the one that the lever is for, unless it is for all. None: the program has no setting."""
    if producer in BOT_OF_LOG:
        tables = [BOT_OF_LOG[producer].lever_settings, _IN_ANY_PROGRAM, _IN_CI]
    else:
        own = _LIBRARIES_ON_CLAUDE.get(producer) if maker == "anthropic" else None
        general = {lever.name: lever.kind.setting}
        tables = [own or _LIBRARIES.get(producer, {}), _MAKERS.get(maker, {}), _ANY, _IN_CI, general]
    found = next(filter(None, (look_up(table, lever, role) for table in tables)), None)
    if found is None:
        return None
    text, caveat = Setting(found) if isinstance(found, str) else found
    return Setting(text.format(**slots(lever, role)), caveat)


def for_a_generic_agent(lever: Lever, own: Setting) -> Setting:
    """No setting names a sub-agent that only its lead's prompt describes. `own` is for a defined one."""
    if lever.kind.names_agents:
        return Setting(f"take {lever.value} out of the review's prompt")
    return own._replace(text=f"define it as a sub-agent of its own, and {own.text}")


def look_up(table: Mapping[str, T], lever: Lever, role: str | None) -> T | None:
    keys = [f"{lever.name}@{role}", f"{lever.name}@"] if role else []
    keys += [f"{lever.name}={lever.value}", lever.name]
    return next((table[key] for key in keys if key in table), None)


def slots(lever: Lever, role: str | None) -> dict[str, object]:
    """What a table's text may name."""
    characters = lever.value.isascii() and lever.value.isdigit() and int(lever.value) * _CHARACTERS_A_TOKEN
    return {"value": lever.value, "role": role, "characters": characters, "seconds": lever.seconds}
