"""OpenCode."""

from collections.abc import Iterator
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
    prompt_holds,
)
from harness.known_bots.settings_files import json_settings, option_values, settings_in
from harness.wire.parts import at, values_under

_CONFIGS = ("opencode.json", "opencode.jsonc")


def _detours(around: Surroundings) -> Iterator[Detour]:
    """A provider with an address of its own matters only if one of its models may be used."""
    configs = dict(_configs(around))
    models = option_values(around.command, "-m") + option_values(around.command, "--model")
    models += values_under([config.get("agent") for config in configs.values()], {"model"})
    models = models or values_under(list(configs.values()), {"model"})
    defined = (config.get("provider") for config in configs.values())
    providers = [model.partition("/")[0] for model in models]
    providers = providers or [name for each in defined if isinstance(each, dict) for name in each]
    for provider in dict.fromkeys(providers):
        setting = f"provider.{provider}.options.baseURL"
        addresses = [(place, at(config, setting)) for place, config in configs.items() if at(config, setting)]
        if addresses and "{env:" not in str(addresses[-1][1]):
            yield Detour(setting, addresses[-1][0])


def _configs(around: Surroundings) -> Iterator[tuple[str, dict[str, Any]]]:
    """A later one beats an earlier."""
    variables = around.variables
    own = Path(variables.get("XDG_CONFIG_HOME") or around.home / ".config", "opencode")
    files = [own / name for name in _CONFIGS]
    files += map(Path, filter(None, [variables.get("OPENCODE_CONFIG")]))
    files += [folder / name for folder in (around.folder, around.folder / ".opencode") for name in _CONFIGS]
    yield from ((str(file), settings_in(file)) for file in files)
    yield "OPENCODE_CONFIG_CONTENT", json_settings(variables.get("OPENCODE_CONFIG_CONTENT", "{}"))


def _envelope(events: list[JsonEvent]) -> Printed | None:
    if not any("sessionID" in event for event in events):
        return None
    error = events[-1].get("error") if events[-1].get("type") == "error" else None
    return Printed([at(event, "part.text") for event in of_type(events, "text")], error=error)


OPENCODE = KnownBot(
    name="OpenCode",
    program="opencode",
    sent=lambda request: prompt_holds(request, "\n  Workspace root folder: "),  # in its own <env> block
    log_formats=("opencode",),
    review=ReviewCommand(
        "opencode run --command review main --format json -m PROVIDER/MODEL OPTIONS",
        options={"output": "--variant {value}"},
    ),
    setup=(
        "OpenCode needs -m anthropic/MODEL or -m openai/MODEL. For any other provider, set its"
        ' options.baseURL in opencode.json, such as to "{env:GOOGLE_GEMINI_BASE_URL}/v1beta", and its'
        " options.apiKey."
    ),
    files=(".opencode", *_CONFIGS),
    detours=_detours,
    side_hosts=("registry.npmjs.org", "models.opencode.ai"),
    telltale_host="models.opencode.ai",
    lever_settings={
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
    envelope=_envelope,
    own_text=r"\s*<|You are a code reviewer\. Your job is",
)
