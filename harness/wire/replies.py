"""How a call ended, what it used and what it said, from a reply of any API."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType, structs

from harness.core.call import Failure, Outcome, SideCall
from harness.core.usage import Usage
from harness.wire import chat, converse, gemini, messages, responses, vercel
from harness.wire.copilot import CopilotUsage
from harness.wire.counts import tier_name
from harness.wire.iterations import read_iterations
from harness.wire.parts import values_under

Ending = tuple[Outcome, Failure | None]

_OF_THE_BILL = ("usage", "usageMetadata", "copilot_usage", "service_tier")

PASSED: Ending = ("pass", None)
UNKNOWN: Ending = ("unknown", None)
_CUT: Ending = ("fail", "truncation")
_REFUSED: Ending = ("fail", "refusal")
_FAULT: Ending = ("fail", "provider")
_OTHER: Ending = ("fail", "other")
_ENDINGS: dict[str | None, Ending] = {
    **dict.fromkeys(["end_turn", "stop_sequence", "stop", "completed"], PASSED),
    **dict.fromkeys(["tool_use", "tool_calls", "tool_call", "function_call"], PASSED),
    **dict.fromkeys(
        ["max_tokens", "model_context_window_exceeded", "pause_turn", "length", "incomplete"], _CUT
    ),
    **dict.fromkeys(["refusal", "content_filter", "content_filtered", "guardrail_intervened"], _REFUSED),
    **dict.fromkeys(["safety", "recitation", "blocklist", "prohibited_content", "spii"], _REFUSED),
    **dict.fromkeys(["error", "failed", "insufficient_system_resource"], _FAULT),
    **dict.fromkeys([None, "in_progress", "queued"], UNKNOWN),
    "schema_enforcement_failed": ("fail", "schema"),
}


# A usage object is read by the first API that has one of its keys. Bots often log it with no reply around it.
_APIS: list[tuple[bytes, Callable[[bytes], Usage]]] = [
    (b'"inputTokenDetails"', lambda raw: vercel.read_usage(raw, read_usage)),
    (b'"prompt_tokens"', chat.read_usage),
    (b'"input_tokens_details"', responses.read_usage),
    (b'"input_tokens"', messages.read_usage),
    (b'"inputTokens"', converse.read_usage),
    (b'TokenCount"', gemini.read_usage),
    (b'"output_tokens"', messages.read_usage),
]


def read_usage(raw: bytes | Raw) -> Usage | None:
    """Read a usage object's JSON. None if it is absent or null."""
    text = bytes(raw)
    if text in (b"", b"null"):
        return None
    for key, read in _APIS:
        if text.find(key) >= 0:  # `in` first tries it as a number, and takes twice as long
            return read(text)
    return chat.read_usage(text)


class _Unread(Struct, gc=False):
    """An object whose content does not bear on the cost."""


class Envelope(Struct, gc=False):
    """A reply of any API without its text, which is skipped unread so that large logs go quickly."""

    id: Any = None
    model: str | None = None
    usage: Raw = Raw()
    error: Any = None
    service_tier: Any = None
    copilot_usage: CopilotUsage | None = None
    # Messages
    stop_reason: str | UnsetType | None = UNSET
    # Chat Completions
    choices: list[chat.Choice] | None = None
    # Responses
    status: Any = None
    incomplete_details: dict[str, Any] | None = None
    output: list[responses.Item] | _Unread | str | int | None = None
    tool_usage: responses.ToolUsage | None = None
    # Gemini
    modelVersion: str | None = None
    usageMetadata: Raw = Raw()
    candidates: list[gemini.Candidate] | None = None
    # Converse
    stopReason: str | None = None
    serviceTier: dict[str, str] | str | None = None

    def read_usage(self) -> Usage | None:
        """The usage, with all that the rest of the reply says of its price."""
        usage = read_usage(self.usage or self.usageMetadata)
        if usage is None:
            return None
        tier = self.serviceTier.get("type") if isinstance(self.serviceTier, dict) else self.service_tier
        if isinstance(tier, str) and tier_name(tier):
            usage = structs.replace(usage, tier=tier)
        if isinstance(self.output, list):
            usage = responses.with_fees(usage, self.output, self.tool_usage)
        if self.candidates and (searches := self.candidates[0].searches()):
            usage = structs.replace(usage, web_searches=searches)
        return self.copilot_usage.added_to(usage) if self.copilot_usage else usage

    def stop(self) -> str | None:
        """The provider's word for how the call ended, or None where it gives none."""
        if self.error:
            return "error"
        if self.stop_reason is not UNSET:
            return self.stop_reason
        if self.choices:
            return self.choices[0].stop()
        if self.candidates:
            return self.candidates[0].stop()
        if (self.incomplete_details or {}).get("reason") == "content_filter":
            return "content_filter"
        if isinstance(self.output, list) and any(item.refuses() for item in self.output):
            return "refusal"
        return self.stopReason or (self.status if isinstance(self.status, str) else None)


def ending(stop: str | None) -> Ending:
    """A word that no provider documents is a failure, never a pass."""
    return _ENDINGS.get(stop, _OTHER)


class Reply(Struct, frozen=True):
    """A live reply's body, read as far as it can be."""

    id: str | None = None
    model: str | None = None  # that answered
    stop: str | None = None
    text: str = ""
    usage: Usage | None = None
    side_calls: tuple[SideCall, ...] = ()
    raw_usage: dict[str, Any] | None = None
    upstream: str | None = None
    refusal_category: str | None = None
    error: dict[str, Any] | None = None  # the provider's own error object


def read_reply(body: str) -> Reply | None:
    """None when the body is no provider's JSON: an HTML page, say."""
    try:
        whole = msgspec.json.decode(body)
        if isinstance(whole, list) and len(whole) == 1:  # Gemini wraps its errors in a list
            whole = whole[0]
        envelope = msgspec.json.decode(msgspec.json.encode(whole), type=Envelope)
    except (msgspec.MsgspecError, RecursionError):
        return None
    error = envelope.error or (envelope.choices[0].error if envelope.choices else None)
    said = (whole.get("choices") or [{}])[0].get("message") or whole
    answer = [
        item
        for item in (whole["output"] if isinstance(envelope.output, list) else ())
        if isinstance(item, dict) and item.get("type") != "reasoning"
    ]
    usage = envelope.read_usage()
    fallback, usage, side_calls = read_iterations(bytes(envelope.usage), usage) or (None, usage, ())
    return Reply(
        id=envelope.id if isinstance(envelope.id, str) else None,
        model=fallback or envelope.model or envelope.modelVersion,
        stop=envelope.stop(),
        text="".join(_text(item.get("content")) for item in answer or [said]),
        usage=usage,
        side_calls=side_calls,
        raw_usage={key: whole[key] for key in _OF_THE_BILL if key in whole},
        upstream=whole["provider"] if isinstance(whole.get("provider"), str) else None,
        refusal_category=next(iter(values_under(whole.get("stop_details"), {"category"})), None),
        error=error if isinstance(error, dict) else {"message": str(error)} if error else None,
    )


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(
            str(part.get("text") or "")
            for part in content
            if isinstance(part, dict) and part.get("type") in ("text", "output_text")
        )
    return content if isinstance(content, str) else ""
