"""Made-up replies in the form of each API, whole or as the events of a stream.

Each has every field that a real one has, even where an SDK's type calls it optional: a bot that has only met
real replies may take it for granted.
"""

import base64
import json
import struct
from collections.abc import Callable
from typing import NamedTuple
from zlib import crc32

from harness.core.call import MADE_UP, PLACEHOLDER
from harness.prices.book import load_book
from harness.relay.answers import MadeUpAnswer
from harness.relay.exchange import BotRequest, Response, json_response
from harness.relay.routes import ModelCall, ModelListing
from harness.wire.bodies import Json
from harness.wire.sent import Form

CALL_ID = "call_harness_"  # and then the number of the request
_USED = 1  # tokens in and out. Nothing was generated, but clients reject or divide by zero

_MESSAGE_USAGE = {
    "input_tokens": _USED,
    "cache_creation_input_tokens": 0,
    "cache_read_input_tokens": 0,
    "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0},
    "output_tokens": _USED,
    "output_tokens_details": {"thinking_tokens": 0},
    "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
    "service_tier": "standard",
    "inference_geo": "global",
    "speed": "standard",
}
_CHAT_USAGE = {
    "prompt_tokens": _USED,
    "prompt_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0, "audio_tokens": 0},
    "completion_tokens": _USED,
    "completion_tokens_details": {
        "reasoning_tokens": 0,
        "audio_tokens": 0,
        "accepted_prediction_tokens": 0,
        "rejected_prediction_tokens": 0,
    },
    "total_tokens": 2 * _USED,
}
_RESPONSE_USAGE = {
    "input_tokens": _USED,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": _USED,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 2 * _USED,
}
_RESPONSE_SETTINGS: Json = {
    **dict.fromkeys(("error", "incomplete_details", "instructions", "previous_response_id", "user")),
    **dict.fromkeys(("max_output_tokens", "max_tool_calls", "prompt_cache_key", "safety_identifier")),
    "prompt_cache_retention": None,
    "background": False,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": {"effort": None, "summary": None},
    "service_tier": "default",
    "store": True,
    "temperature": 1.0,
    "text": {"format": {"type": "text"}, "verbosity": "medium"},
    "tool_choice": "auto",
    "tools": [],
    "top_logprobs": 0,
    "top_p": 1.0,
    "truncation": "disabled",
}
_GEMINI_USAGE = {
    "promptTokenCount": _USED,
    "promptTokensDetails": [{"modality": "TEXT", "tokenCount": _USED}],
    "candidatesTokenCount": _USED,
    "candidatesTokensDetails": [{"modality": "TEXT", "tokenCount": _USED}],
    "thoughtsTokenCount": 0,
    "totalTokenCount": 2 * _USED,
}
_CONVERSE_USAGE = {
    "inputTokens": _USED,
    "outputTokens": _USED,
    "totalTokens": 2 * _USED,
    "cacheReadInputTokens": 0,
    "cacheWriteInputTokens": 0,
}


class WrittenReply(NamedTuple):
    whole: Json
    events: list[tuple[str | None, Json]]  # each with its name, where the API names them


def _messages(answer: MadeUpAnswer, model: str, number: int) -> WrittenReply:
    block: Json = {"type": "text", "text": answer.text, "citations": None}
    opening, delta = block | {"text": ""}, {"type": "text_delta", "text": answer.text}
    if answer.tool:
        call = {"id": f"{CALL_ID}{number}", "name": answer.tool.name, "input": answer.arguments}
        block = {"type": "tool_use", **call, "caller": {"type": "direct"}}
        opening = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
    end: Json = {"stop_reason": "tool_use" if answer.tool else "end_turn"}
    end |= dict.fromkeys(("stop_sequence", "stop_details", "container"))
    message: Json = {"id": message_id(number), "type": "message", "role": "assistant", "model": model}
    message |= {"usage": _MESSAGE_USAGE, "diagnostics": None}
    events: list[Json] = [
        {"type": "message_start", "message": message | {"content": [], **dict.fromkeys(end)}},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": _MESSAGE_USAGE},
        {"type": "message_stop"},
    ]
    return WrittenReply(message | {"content": [block], **end}, [(event["type"], event) for event in events])


def message_id(number: int) -> str:
    return f"msg_{MADE_UP}{number}"


def message_turn(answer: MadeUpAnswer, number: int) -> Json:
    return {"role": "assistant", "content": _messages(answer, "", number).whole["content"]}


def _chat(answer: MadeUpAnswer, model: str, number: int) -> WrittenReply:
    message: Json = {"role": "assistant", "content": answer.text, "refusal": None, "annotations": []}
    if answer.tool:
        function = {"name": answer.tool.name, "arguments": json.dumps(answer.arguments)}
        call = {"index": 0, "id": f"{CALL_ID}{number}", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    end = {"index": 0, "finish_reason": "tool_calls" if answer.tool else "stop", "logprobs": None}
    head = {"id": f"chatcmpl-{MADE_UP}{number}", "object": "chat.completion", "created": 1, "model": model}
    head |= {"service_tier": "default", "system_fingerprint": None}
    chunk = head | {"object": "chat.completion.chunk"}
    return WrittenReply(
        head | {"choices": [end | {"message": message}], "usage": _CHAT_USAGE},
        [
            (None, chunk | {"choices": [end | {"delta": message, "finish_reason": None}], "usage": None}),
            (None, chunk | {"choices": [end | {"delta": {}}], "usage": _CHAT_USAGE}),
        ],
    )


def _responses(answer: MadeUpAnswer, model: str, number: int) -> WrittenReply:
    item, steps = _response_output(answer, number)
    head = {"id": response_id(number), "object": "response", "created_at": 1, "model": model}
    head |= _RESPONSE_SETTINGS
    whole = head | {"status": "completed", "completed_at": 1, "output": [item], "usage": _RESPONSE_USAGE}
    empty: Json = {field: "" for field in ("arguments", "input") if field in item} or {"content": []}
    place = {"item_id": item["id"], "output_index": 0}
    events: list[tuple[str, Json]] = [
        ("created", {"response": head | {"status": "in_progress", "output": [], "usage": None}}),
        ("output_item.added", {"output_index": 0, "item": item | empty | {"status": "in_progress"}}),
        *((name, place | step) for name, step in steps),
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": whole}),
    ]
    return WrittenReply(
        whole,
        [
            (f"response.{name}", {"type": f"response.{name}", "sequence_number": index, **event})
            for index, (name, event) in enumerate(events)
        ],
    )


def response_id(number: int) -> str:
    return f"resp_{MADE_UP}{number}"


def response_item(answer: MadeUpAnswer, number: int) -> Json:
    return _response_output(answer, number)[0]


def _response_output(answer: MadeUpAnswer, number: int) -> tuple[Json, list[tuple[str, Json]]]:
    """The item, and the steps in which a stream builds it."""
    if (tool := answer.tool) is None:
        return _response_text(answer, number)
    kind, field, text = "function_call", "arguments", json.dumps(answer.arguments)
    if tool.type == "custom":  # it takes free text
        kind, field, text = "custom_tool_call", "input", PLACEHOLDER
    call = {"name": tool.name, field: text} | ({"namespace": tool.namespace} if tool.namespace else {})
    item = {"type": kind, "id": f"fc_{number}", "call_id": f"{CALL_ID}{number}", "status": "completed"}
    return item | call, [(f"{kind}_{field}.delta", {"delta": text}), (f"{kind}_{field}.done", call)]


def _response_text(answer: MadeUpAnswer, number: int) -> tuple[Json, list[tuple[str, Json]]]:
    part = {"type": "output_text", "text": answer.text, "annotations": [], "logprobs": []}
    item = {
        "type": "message",
        "id": f"msg_{number}",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
    return item, [
        ("content_part.added", {"content_index": 0, "part": part | {"text": ""}}),
        ("output_text.delta", {"content_index": 0, "delta": answer.text, "logprobs": []}),
        ("output_text.done", {"content_index": 0, "text": answer.text, "logprobs": []}),
        ("content_part.done", {"content_index": 0, "part": part}),
    ]


def _gemini(answer: MadeUpAnswer, model: str, number: int) -> WrittenReply:
    part: Json = {"text": answer.text}
    if answer.tool:
        part = {
            "functionCall": {"id": f"{CALL_ID}{number}", "name": answer.tool.name, "args": answer.arguments}
        }
    content = {"role": "model", "parts": [part]}
    whole = {
        "responseId": f"{MADE_UP}{number}",
        "modelVersion": model,
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": _GEMINI_USAGE,
    }
    return WrittenReply(whole, [(None, whole)])


def _converse(answer: MadeUpAnswer, model: str, number: int) -> WrittenReply:
    block: Json = {"text": answer.text}
    steps: list[tuple[str, Json]] = [("contentBlockDelta", {"delta": block})]
    if answer.tool:
        call = {"toolUseId": f"{CALL_ID}{number}", "name": answer.tool.name}
        block = {"toolUse": call | {"input": answer.arguments}}
        steps = [
            ("contentBlockStart", {"start": {"toolUse": call}}),
            ("contentBlockDelta", {"delta": {"toolUse": {"input": json.dumps(answer.arguments)}}}),
        ]
    end = {"stopReason": "tool_use" if answer.tool else "end_turn"}
    metadata = {"usage": _CONVERSE_USAGE, "metrics": {"latencyMs": 1}}
    return WrittenReply(
        {"output": {"message": {"role": "assistant", "content": [block]}}, **end, **metadata},
        [
            ("messageStart", {"role": "assistant"}),
            *((name, step | {"contentBlockIndex": 0}) for name, step in [*steps, ("contentBlockStop", {})]),
            ("messageStop", end),
            ("metadata", metadata),
        ],
    )


_REPLIES: dict[Form, Callable[[MadeUpAnswer, str, int], WrittenReply]] = {
    "messages": _messages,
    "chat": _chat,
    "responses": _responses,
    "gemini": _gemini,
    "converse": _converse,
}


def model_reply(
    call: ModelCall, answer: MadeUpAnswer, model: str, number: int, *, streamed: bool
) -> Response:
    reply = _REPLIES[call.form](answer, model, number)
    if call.stream == "aws":
        return Response(200, "application/vnd.amazon.eventstream", _aws_events(reply, call.form))
    if streamed:
        return Response(200, "text/event-stream", _server_events(reply, call.form))
    return json_response([reply.whole] if call.stream == "gemini" else reply.whole)


def token_count(request: BotRequest) -> Response:
    return json_response(
        dict.fromkeys(("input_tokens", "inputTokens", "totalTokens"), len(request.body) // 4)
    )


def model_listing(listing: ModelListing) -> Response:
    """Any one model exists. A list has the well-known models, since a bot may look for its own there."""
    if listing.model:
        return json_response(_listed(listing.model))
    models = [_listed(name) for name in load_book(None).featured]
    if listing.seller == "gemini":
        return json_response({"models": models})
    ends = {"first_id": models[0]["id"], "last_id": models[-1]["id"], "has_more": False}
    return json_response({"object": "list", "data": models, **ends})


def _listed(name: str) -> Json:
    openai = {"id": name, "object": "model", "created": 1, "owned_by": "harness"}
    anthropic = {"type": "model", "display_name": name, "created_at": "2000-01-01T00:00:00Z"}
    gemini = {"name": f"models/{name}", "supportedGenerationMethods": ["generateContent", "countTokens"]}
    return openai | anthropic | gemini


def _server_events(reply: WrittenReply, form: Form) -> bytes:
    lines = [
        (f"event: {name}\n" if name else "") + f"data: {json.dumps(event)}" for name, event in reply.events
    ]
    if form == "chat":
        lines.append("data: [DONE]")
    return "".join(f"{line}\n\n" for line in lines).encode()


def _aws_events(reply: WrittenReply, form: Form) -> bytes:
    """Bedrock streams binary frames. A maker's own events travel inside them as base64."""
    if form == "converse":
        return b"".join(_frame(name or "", event) for name, event in reply.events)
    encoded = (base64.b64encode(json.dumps(event).encode()).decode() for _, event in reply.events)
    return b"".join(_frame("chunk", {"bytes": event}) for event in encoded)


def _frame(name: str, event: Json) -> bytes:
    fields = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    string = 7  # the type of a header's value
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", string, len(value)) + value.encode()
        for key, value in fields.items()
    )
    payload = json.dumps(event).encode()
    lengths = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    frame = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", crc32(frame))
