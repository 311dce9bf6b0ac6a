"""Someone else's request body, laid out in the order in which a provider renders it."""

import json
from itertools import takewhile
from typing import Any, Literal, NamedTuple, get_args

from harness.wire.parts import (
    Marker,
    Part,
    add_content,
    add_message,
    at,
    compact,
    first_present,
    markers_on,
    objects,
    tool_parts,
)

Form = Literal["messages", "chat", "responses", "gemini", "converse"]

_NATIVE = "additionalModelRequestFields"  # where Converse passes a maker's own fields on
_GEMINI_SCHEMAS = ("generationConfig.responseSchema", "generationConfig.responseJsonSchema")
# What must be equal for requests to share a cache.
SETTINGS = {
    "tools": ("tools", "functions", "toolConfig.tools"),
    "choice": (
        *("tool_choice", "parallel_tool_calls"),
        *("toolConfig.toolChoice", "toolConfig.functionCallingConfig"),
    ),
    "schema": (
        *("response_format", "text.format", "output_config.format", "output_format"),
        *_GEMINI_SCHEMAS,
        *("outputConfig.textFormat", f"{_NATIVE}.output_config.format"),
    ),
    "effort": (
        *("reasoning_effort", "reasoning", "thinking", "output_config.effort", "verbosity", "text.verbosity"),
        *("generationConfig.thinkingConfig", f"{_NATIVE}.thinking", f"{_NATIVE}.reasoning_config"),
        f"{_NATIVE}.output_config.effort",
    ),
    "speed": ("speed",),
    "key": ("prompt_cache_key", "session_id"),
}
_DEFAULTS: tuple[object, ...] = (
    "auto",
    {"type": "auto"},
    {"auto": {}},
    {"mode": "AUTO"},
    {"type": "text"},
    [],
    True,
)
_LISTS = ("messages", "input", "contents")
_PREVIOUS = ("previous_response_id", "thread.previous_message_id")
_KEPT_BY_PROVIDER = (*_PREVIOUS, "conversation", "cachedContent")
_CAPS = (
    *("max_completion_tokens", "max_output_tokens", "max_tokens"),
    *("generationConfig.maxOutputTokens", "inferenceConfig.maxTokens"),
)
_THINKING = ("thinking", "reasoning", "generationConfig.thinkingConfig")


class Thinking(NamedTuple):
    on: bool | None = None  # None: as the model does unasked
    effort: str | None = None
    budget: int | None = None


class ParsedRequest(NamedTuple):
    line: int
    form: Form
    model: str | None
    tools: list[Part]
    parts: list[Part]  # the system text, then the messages
    settings: dict[str, dict[str, str]]  # by kind and field, as JSON with its keys in the order sent
    schema: dict[str, Any] | None  # of the answer
    forced: str | None  # the tool that it must call; empty for any of them
    explicit: bool  # whether implicit breakpoints are switched off
    long: bool  # whether it asks for the long lifetime once, for all its breakpoints
    end_markers: tuple[Marker, ...]  # for the whole request, so they land on its last part
    continues: bool  # whether the provider holds the start of its conversation
    output_cap: int | None  # for each choice
    choices: int
    thinking: Thinking
    tier: str | None
    region: str | None
    seller: str | None = None  # whom it was addressed to, in the file's own word
    wave: int | None = None  # requests of one wave overlapped
    review: str | None = None
    incomplete: str | None = None  # why the capture that holds it lacks other requests
    metadata: str = ""  # what its sender says of itself, as JSON
    previous: str | None = None  # the reply or the conversation that it continues, which the provider holds


def read_request(row: Any, line: int) -> ParsedRequest:
    """A body, or a row that wraps one, as `capture`, batch files and logs write them. Raises ValueError."""
    body, wrapper = row, {}
    if first_present(row, *_LISTS) is None:
        body, wrapper = first_present(row, "body", "params", "request", "modelInput"), row
    if not isinstance(first_present(body, *_LISTS), list | str):
        raise ValueError("it has no `messages`, `input` or `contents`")
    form = wrapper["api"] if wrapper.get("api") in get_args(Form) else _form(body)
    settings = {kind: _given(body, fields) for kind, fields in SETTINGS.items()}
    tools, parts = _tools_and_parts(body, settings["tools"])
    updated = body | _updates(body)
    cloud = "bedrock" if form == "converse" else _text(body, "anthropic_version").partition("-")[0]
    review = wrapper.get("review")
    return ParsedRequest(
        line=line,
        form=form,
        model=_text(body, "model", "modelId") or _text(wrapper, "model", "modelId") or None,
        tools=tools,
        parts=parts,
        settings=settings,
        schema=_schema(updated),
        forced=_forced(body),
        explicit=at(body, "prompt_cache_options.mode") == "explicit",
        long=at(body, "prompt_cache_options.ttl") == "12h",
        end_markers=markers_on(body),
        continues=first_present(body, *_KEPT_BY_PROVIDER) is not None,
        output_cap=_count(body, *_CAPS),
        choices=_count(body, "n", "generationConfig.candidateCount") or 1,
        thinking=_thinking(body.get(_NATIVE) or updated),
        tier="batch" if "custom_id" in wrapper else _tier(body),
        region=_text(body, "inference_geo") or None,
        seller=_text(wrapper, "provider") or cloud or None,
        wave=_count(wrapper, "wave"),
        incomplete=_text(wrapper, "incomplete") or None,
        metadata=compact(first_present(body, "client_metadata", "metadata")),
        previous=_text(body, *_PREVIOUS, "conversation.id", "conversation") or None,
        review=None if review is None else str(review),
    )


def _text(node: Any, *paths: str) -> str:
    value = first_present(node, *paths)
    return value if isinstance(value, str) else ""


def _count(node: Any, *paths: str) -> int | None:
    value = first_present(node, *paths)
    return int(value) if isinstance(value, int | float) and 0 <= value < 10**9 and value % 1 == 0 else None


def _given(body: dict[str, Any], fields: tuple[str, ...]) -> dict[str, str]:
    values = ((field, at(body, field)) for field in fields)
    return {field: compact(value) for field, value in values if value is not None and value not in _DEFAULTS}


def _form(body: dict[str, Any]) -> Form:
    if body.get("messages") is None:
        return "responses" if "input" in body else "gemini"
    messages = [message for _, message in objects("messages", body["messages"])]
    opening = messages[0] if messages else {}
    blocks = opening.get("content")
    untyped = isinstance(blocks, list) and any(isinstance(b, dict) and "type" not in b for b in blocks)
    if untyped or {"inferenceConfig", "toolConfig", "modelId"} & body.keys():
        return "converse"
    if "system" in body:
        return "messages"
    tools = body.get("tools")
    # The Messages API takes a system role too, but not in first place.
    chat = (
        opening.get("role") in ("system", "developer")
        or {"response_format", "max_completion_tokens", "reasoning_effort", "stream_options"} & body.keys()
        or any(message.get("role") == "tool" for message in messages)
        or (isinstance(tools, list) and any(at(tool, "function") for tool in tools))
    )
    return "chat" if chat else "messages"


def _tools_and_parts(body: dict[str, Any], setting: dict[str, str]) -> tuple[list[Part], list[Part]]:
    """Tools that open the input, as Codex sends them, are like any others, and are added to `setting`."""
    field = next((field for field in SETTINGS["tools"] if at(body, field)), None)
    tools, parts = tool_parts(field, at(body, field)) if field else [], _parts(body)
    opening = list(takewhile(lambda part: part.kind == "tool", parts[:-1]))
    if opening:
        setting["additional_tools"] = f"[{','.join(part.text for part in opening)}]"
    return [*tools, *opening], parts[len(opening) :]


def _updates(body: dict[str, Any]) -> dict[str, Any]:
    """The settings that an item of the conversation changed. They shape the answer, and spare the cache."""
    items, changed = first_present(body, *_LISTS), dict[str, Any]()
    for item in items if isinstance(items, list) else ():
        if item.get("type") == "configuration_update" or item.get("role") == "system":
            for key in ("reasoning", "text", "output_config"):
                if isinstance(new := item.get(key), dict):
                    old = changed.get(key) or body.get(key)
                    changed[key] = old | new if isinstance(old, dict) else new
    return changed


def _parts(body: dict[str, Any]) -> list[Part]:
    parts: list[Part] = []
    for field in ("system", "instructions", "systemInstruction.parts"):
        add_content(parts, field, "system", at(body, field))
    if parts:
        parts[0] = parts[0]._replace(opens=True)
    for field in _KEPT_BY_PROVIDER:
        if (kept := at(body, field)) is not None:
            parts.append(Part(field, "user", f"history {compact(kept)}", "uncounted"))
    listed = next(field for field in _LISTS if body.get(field) is not None)
    if isinstance(body[listed], str):
        return [*parts, Part(listed, "user", body[listed], opens=True)]
    for place, message in objects(listed, body[listed]):
        add_message(parts, place, message)
    if not parts:
        raise ValueError("it holds no text")
    return parts


def _schema(body: dict[str, Any]) -> dict[str, Any] | None:
    if (own := first_present(body, *_GEMINI_SCHEMAS)) is None:
        own = first_present(first_present(body, *SETTINGS["schema"]), "json_schema.schema", "schema")
    if text := _text(body, "outputConfig.textFormat.structure.jsonSchema.schema"):
        own = json.loads(text)
    return own if isinstance(own, dict) else None


def _forced(body: dict[str, Any]) -> str | None:
    choice = first_present(body, "tool_choice", "toolConfig.toolChoice", "toolConfig.functionCallingConfig")
    if name := _text(choice, "name", "function.name", "tool.name"):
        return name
    mode = choice if isinstance(choice, str) else _text(choice, "mode", "type")
    if mode.lower() not in ("any", "required") and at(choice, "any") is None:
        return None
    allowed = at(choice, "allowedFunctionNames")
    return str(allowed[0]) if isinstance(allowed, list) and len(allowed) == 1 else ""


def _thinking(body: Any) -> Thinking:
    options = first_present(body, *_THINKING, "reasoning_config")
    effort = _text(body, "reasoning_effort", "output_config.effort") or _text(
        options, "effort", "thinkingLevel"
    )
    budget = _count(options, "budget_tokens", "max_tokens", "thinkingBudget")
    switch = first_present(options, "type", "enabled")
    if switch in ("disabled", False) or budget == 0 or effort == "none":
        return Thinking(False)
    return Thinking(True if switch or budget else None, effort.lower() or None, budget)


def _tier(body: dict[str, Any]) -> str | None:
    tier = "fast" if body.get("speed") == "fast" else _text(body, "service_tier", "serviceTier.type")
    return None if tier in ("", "standard_only") else tier
