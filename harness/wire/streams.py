"""A streamed reply, put together again as far as its cost and its ending need."""

import re
from typing import Any

import msgspec

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
# Most events are a few more words of the answer, and hold none of these.
_TELLING = re.compile(rb'[uU]sage[A-Za-z]*"\s*:\s*\{|"error"|_?[rR]eason"\s*:\s*["\d]|"response"\s*:')
_LAST_RESPONSES = ("response.completed", "response.incomplete", "response.failed")
_CHUNK_FIELDS = ("id", "model", "usage", "copilot_usage", "service_tier", "provider", "error")
_OUTPUT = re.compile(
    rb'"content_block_(?:start|delta)"|"response\.output_item\.|\.delta"'  # Messages and Responses
    rb'|"(?:content|reasoning|reasoning_content|refusal)"\s*:\s*"[^"]|"tool_calls"\s*:\s*\['  # Chat
    rb'|"parts"\s*:'  # Gemini
)


def later_usage(earlier: Any, later: Any) -> dict[str, Any]:
    """A Messages reply's usage after a `message_delta`, each of whose counts is a running total."""
    usage = dict(earlier) if isinstance(earlier, dict) else {}
    counts = {name: n for name, n in later.items() if n is not None} if isinstance(later, dict) else {}
    now, before = counts.get("cache_creation_input_tokens"), usage.get("cache_creation_input_tokens")
    # What a server's own tools add to the count is written for the default lifetime, so the long writes
    # stand. If the count has fallen, the lifetimes were of another.
    if isinstance(now, int) and isinstance(before, int) and now < before:
        usage.pop("cache_creation", None)
    return usage | counts


class EventSplitter:
    """Cuts server-sent events out of chunks that may end anywhere."""

    def __init__(self) -> None:
        self.rest = b""

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that this chunk completes, each with the blank line that ends it."""
        data, events, start = self.rest + chunk, [], 0
        for end in _EVENT_END.finditer(data, max(len(self.rest) - 3, 0)):
            events.append(data[start : end.end()])
            start = end.end()
        self.rest = data[start:]
        return events


def event_data(event: bytes) -> dict[str, Any] | None:
    lines = [line[5:] for line in event.splitlines() if line.startswith(b"data:")]
    try:
        return msgspec.json.decode(b"\n".join(lines), type=dict)
    except (msgspec.MsgspecError, RecursionError):
        return None


class StreamedReply:
    """From the events of Messages, Chat Completions, Responses or Gemini, a body that `read_reply` takes.

    A stream that is cut short leaves a body with no ending, and with no count that is not yet final.
    """

    def __init__(self) -> None:
        self.body: dict[str, Any] = {}
        self.wrote = False  # the model's output had begun

    def add_event(self, event: bytes) -> None:
        # The first event of every API names the model.
        if (not self.body or _TELLING.search(event)) and (data := event_data(event)):
            self.add(data)
            if "response" in data:  # it repeats the request, which may hold anything
                return
        self.wrote = self.wrote or bool(_OUTPUT.search(event))

    def add(self, data: dict[str, Any]) -> None:
        kind, body = data.get("type"), self.body
        if kind == "message_start" and isinstance(message := data.get("message"), dict):
            usage = message.get("usage")
            body |= _picked(message, "id", "model")
            # The first event's output count is only a placeholder.
            body |= {"stop_reason": None, "usage": usage and later_usage(usage, {}) | {"output_tokens": None}}
        elif kind == "message_delta":
            body |= data["delta"] if isinstance(data.get("delta"), dict) else {}
            body["usage"] = later_usage(body.get("usage"), data.get("usage")) or None
            body |= _picked(data, "copilot_usage")
        elif kind == "response.created" and isinstance(data.get("response"), dict):
            body |= _picked(data["response"], "id", "model")
        elif kind in _LAST_RESPONSES and isinstance(data.get("response"), dict):
            body |= data["response"] | _picked(data, "copilot_usage")
        elif kind == "error":
            body["error"] = data.get("error") or data
        elif "candidates" in data or "usageMetadata" in data or "promptFeedback" in data:
            self._add_gemini(data)
        elif kind is None:
            body |= _picked(data, *_CHUNK_FIELDS)
            if ended := _with(data.get("choices"), "finish_reason", "error"):
                body["choices"] = ended

    def _add_gemini(self, data: dict[str, Any]) -> None:
        self.body |= _picked(data, "modelVersion", "error")
        if ended := _with(data.get("candidates"), "finishReason"):
            self.body["candidates"] = ended
        blocked = _with([data.get("promptFeedback")], "blockReason")
        if (blocked or "candidates" in self.body) and data.get("usageMetadata"):
            self.body["usageMetadata"] = data["usageMetadata"]


def _picked(data: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: data[name] for name in names if data.get(name)}


def _with(items: Any, *keys: str) -> list[dict[str, Any]]:
    listed = items if isinstance(items, list) else []
    return [item for item in listed if isinstance(item, dict) and any(map(item.get, keys))]


def without_usage(event: bytes) -> bytes:
    """A Chat Completions event as it would be if `include_usage` had not been asked for."""
    data = event_data(event) if b'"usage"' in event else None
    if data is None or "usage" not in data:
        return event
    if data.pop("usage") and not data.get("choices") and not data.get("error"):
        return b""
    return b"data: %b\n\n" % msgspec.json.encode(data)
