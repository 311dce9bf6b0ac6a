"""The blocks of someone else's request, in any of five APIs, as parts that can be compared and counted."""

import base64
import io
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec

PartKind = Literal["tool", "text", "call", "result", "image", "uncounted"]

_MARKERS = ("cache_control", "prompt_cache_breakpoint", "copilot_cache_control")
_SPEAKERS = {"developer": "system", "model": "assistant", "function": "tool"}
_CALLS = ("tool_use", "function_call", "custom_tool_call")
_RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")
_SCHEMAS = ("input_schema", "parameters", "parametersJsonSchema", "inputSchema.json")
_IMAGES = ("source.data", "image_url.url", "image_url", "image.source.bytes", "inlineData.data")
_WRAPPERS = ("function", "custom", "toolSpec")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoningContent")
_LABELS = ("role", "type", "id", "status", "name", "content", "parts", "output_config", *_MARKERS)


class Marker(NamedTuple):
    control: str  # the key that asks for it
    long: bool


class Part(NamedTuple):
    field: str
    speaker: str  # system, user, assistant or tool
    text: str  # equal texts are equal to a cache
    kind: PartKind = "text"
    opens: bool = False  # it is the first of its message
    markers: tuple[Marker, ...] = ()
    pixels: tuple[int, int] = (0, 0)
    detail: str = ""
    thought: bool = False  # it is a thinking block


class Tool(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any] | None  # None: the provider defines it
    type: str
    namespace: str | None


def at(node: Any, path: str) -> Any:
    """The value at a dotted path, or None. Gemini takes its keys in snake case too."""
    for key in path.split("."):
        if not isinstance(node, dict):
            return None
        node = node[key] if key in node else node.get(_SNAKE.get(key))
    return node


_SNAKE = {
    first + "".join(map(str.title, rest)): name
    for name in (
        *("system_instruction", "generation_config", "tool_config", "cached_content", "inline_data"),
        *("function_declarations", "function_call", "function_response", "function_calling_config"),
        *("parameters_json_schema", "response_schema", "response_json_schema", "response_mime_type"),
        *("thinking_config", "thinking_budget", "thinking_level", "max_output_tokens"),
        *("allowed_function_names", "candidate_count"),
    )
    for first, *rest in [name.split("_")]
}


def first_present(node: Any, *paths: str) -> Any:
    return next((value for path in paths if (value := at(node, path)) is not None), None)


def values_under(node: Any, keys: set[str]) -> list[str]:
    """Each text or whole number under one of these keys, at any depth."""
    if isinstance(node, list):
        return [found for item in node for found in values_under(item, keys)]
    if not isinstance(node, dict):
        return []
    own = [str(value) for key, value in node.items() if key in keys and isinstance(value, str | int)]
    return own + values_under(list(node.values()), keys)


def compact(value: Any) -> str:
    """JSON with its keys in the order sent."""
    return msgspec.json.encode(value).decode()


def markers_on(holder: dict[str, Any]) -> tuple[Marker, ...]:
    return tuple(_marker(control, holder[control]) for control in _MARKERS if holder.get(control))


def _marker(control: str, options: Any) -> Marker:
    return Marker(control, at(options, "ttl") in ("1h", "12h"))


def _unmarked(holder: dict[str, Any]) -> str:
    return compact({key: value for key, value in holder.items() if key not in _MARKERS})


def _mark_last(parts: list[Part], markers: tuple[Marker, ...]) -> None:
    if parts and markers:
        parts[-1] = parts[-1]._replace(markers=parts[-1].markers + markers)


def _markers_after(block: dict[str, Any]) -> tuple[Marker, ...]:
    """Converse's marker is a block of its own, and follows what it marks."""
    return (_marker("cachePoint", block["cachePoint"]),) if "cachePoint" in block else markers_on(block)


def objects(field: str, items: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each item with its place. Raises ValueError."""
    if not isinstance(items, list):
        raise ValueError(f"{field} is not a list")
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            raise ValueError(f"{field}[{index}] is not an object")
        yield f"{field}[{index}]", item


def tool_parts(field: str, tools: Any, namespace: Any = None) -> list[Part]:
    parts: list[Part] = []
    for place, tool in objects(field, [tools] if isinstance(tools, dict) else tools):
        if declared := at(tool, "functionDeclarations"):
            parts += tool_parts(f"{place}.functionDeclarations", declared)
        elif tool.get("type") == "namespace":  # a heading, and then its tools
            parts.append(Part(place, "system", _unmarked(tool | {"tools": None}), "tool"))
            parts += tool_parts(f"{place}.tools", tool.get("tools"), tool.get("name"))
        elif "cachePoint" not in tool and not tool.get("defer_loading"):  # that stays out of the prompt
            own = tool | {"namespace": namespace} if namespace else tool
            parts.append(Part(place, "system", _unmarked(own), "tool"))
        _mark_last(parts, _markers_after(tool))
    return parts


def read_tool(part: Part) -> Tool:
    tool = msgspec.json.decode(part.text)
    own = first_present(tool, *_WRAPPERS) or tool
    name, kind, schema = at(own, "name"), tool.get("type"), first_present(own, *_SCHEMAS)
    if not isinstance(schema, dict):
        schema = {} if name and kind in (None, "function", "custom", "namespace") else None
    grammar = first_present(own, "format.definition", "format.grammar.definition")
    description = "\n".join(str(text) for text in (at(own, "description"), grammar) if text)
    return Tool(str(name or kind), description, schema, str(kind), tool.get("namespace"))


def add_message(parts: list[Part], place: str, message: dict[str, Any]) -> None:
    """A message, or an item of the Responses API, which may be a block with no message around it."""
    start, role, kind = len(parts), str(message.get("role", "user")), str(message.get("type", "message"))
    speaker = _SPEAKERS.get(role, role)
    if kind == "additional_tools":
        parts += tool_parts(f"{place}.tools", message.get("tools"))
    elif kind == "configuration_update":
        parts += _configuration(place, message)
    elif "role" not in message and kind != "message":
        parts += _block_parts(place, "tool" if kind.endswith("_output") else "assistant", message)
    else:
        _add_spoken(parts, place, speaker, message)
        holds_more = any(value for key, value in message.items() if key not in _LABELS)
        if len(parts) == start and (holds_more or kind != "message" or "role" not in message):
            parts.append(_uncounted(place, speaker, message))
    _mark_last(parts, markers_on(message))
    if len(parts) > start:
        parts[start] = parts[start]._replace(opens=True)


def _add_spoken(parts: list[Part], place: str, speaker: str, message: dict[str, Any]) -> None:
    if isinstance(thought := message.get("reasoning_content"), str):
        parts.append(Part(f"{place}.reasoning_content", speaker, thought))
    key = "parts" if "parts" in message else "content"
    if speaker == "tool" and key == "content":
        parts += _result(place, speaker, message)
    else:
        add_content(parts, f"{place}.{key}", speaker, message.get(key) or message.get("refusal"))
    for field, call in objects(f"{place}.tool_calls", message.get("tool_calls") or []):
        parts.append(_call(field, first_present(call, *_WRAPPERS)))
    if only_call := message.get("function_call"):
        parts.append(_call(f"{place}.function_call", only_call))


def _configuration(place: str, update: dict[str, Any]) -> list[Part]:
    """How the provider words an update is not published, so its settings are counted as they are written."""
    changes = {key: value for key, value in update.items() if key not in ("type", "id", "tools")}
    removed = at(update, "tools.remove")
    parts = [Part(place, "system", compact(changes | ({"remove": removed} if removed else {})))]
    for way in ("replace", "add"):
        parts += tool_parts(f"{place}.tools.{way}", at(update, f"tools.{way}") or [])
    return parts


def add_content(parts: list[Part], field: str, speaker: str, content: Any) -> None:
    if isinstance(content, str):
        if content:
            parts.append(Part(field, speaker, content))
        return
    if content is not None and not isinstance(content, list):
        raise ValueError(f"{field} is neither text nor a list of parts")
    for index, block in enumerate(content or ()):
        block = block if isinstance(block, dict) else {"text": block}
        parts += _block_parts(f"{field}[{index}]", speaker, block)
        _mark_last(parts, _markers_after(block))


def _block_parts(field: str, speaker: str, block: dict[str, Any]) -> list[Part]:
    kind = block.get("type")
    if isinstance(block.get("text"), str):
        return [Part(f"{field}.text", speaker, block["text"])]
    if "cachePoint" in block:
        return []
    if call := block if kind in _CALLS else first_present(block, "toolUse", "functionCall"):
        return [_call(field, call)]
    if result := block if kind in _RESULTS else first_present(block, "toolResult", "functionResponse"):
        return _result(field, speaker, result)
    if "json" in block:
        return [Part(field, speaker, compact(block["json"]))]
    text = first_present(block, "thinking", "reasoningContent.reasoningText.text", "refusal")
    if text is None and at(block, "source.type") == "text":
        text = at(block, "source.data")
    part = Part(field, speaker, text) if text and isinstance(text, str) else _uncounted(field, speaker, block)
    if pixels := _pixels(first_present(block, *_IMAGES)):
        detail = str(first_present(block, "detail", "image_url.detail"))
        return [part._replace(kind="image", pixels=pixels, detail=detail)]
    return [part._replace(thought=_label(block) in _THOUGHTS)]


def _label(block: dict[str, Any]) -> str:
    return str(block.get("type") or next(iter(block), "block"))


def _uncounted(field: str, speaker: str, block: dict[str, Any]) -> Part:
    """Only a digest is kept, so that megabytes of base64 are neither held nor taken for text."""
    return Part(field, speaker, f"{_label(block)} {hash(_unmarked(block)):x}", "uncounted")


def _call(field: str, call: Any) -> Part:
    arguments = first_present(call, "input", "arguments", "args") or {}
    text = arguments if isinstance(arguments, str) else compact(arguments)
    return Part(field, "assistant", f"{at(call, 'name')} {text}", "call")


def _result(field: str, speaker: str, result: Any) -> list[Part]:
    """All its text is one part, as it is one block to a cache's look-back. Any images come first."""
    inner: list[Part] = []
    content = first_present(result, "content", "output", "response")
    content = content if isinstance(content, str | list | None) else compact(content)
    add_content(inner, f"{field}.content", speaker, content)
    text = "\n".join(part.text for part in inner if part.kind == "text")
    markers = tuple(marker for part in inner for marker in part.markers)
    others = [part._replace(markers=()) for part in inner if part.kind != "text"]
    return [*others, Part(field, speaker, text, "result", markers=markers)]


def _pixels(encoded: Any) -> tuple[int, int] | None:
    """None unless it is an image, given inline. One that is named by its address is not fetched."""
    if not isinstance(encoded, str):
        return None
    import imagesize

    try:
        data = base64.b64decode(encoded.rpartition(";base64,")[2], altchars=b"-_")
    except ValueError:
        return None
    width, height = imagesize.get(io.BytesIO(data))
    return (int(width), int(height)) if width >= 1 and height >= 1 else None
