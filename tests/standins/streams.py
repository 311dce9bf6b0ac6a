"""A whole reply, cut into the server-sent events of its API."""

import json

PIECES = 3


def events(call, body):
    """Each event as it goes on the wire."""
    if call.api == "chat":
        return [*(event(chunk) for chunk in chat_chunks(call, body)), "data: [DONE]\n\n"]
    if call.api == "gemini":
        return [event(chunk).replace("\n", "\r\n") for chunk in gemini_chunks(body)]
    if call.api == "messages":
        return [event(data, data["type"]) for data in message_events(body)]
    numbered = (data | {"sequence_number": number} for number, data in enumerate(response_events(body)))
    return [event(data, data["type"]) for data in numbered]


def failure_event(call, body):
    """An error after the status line has said 200."""
    if call.api == "responses":
        return event({"type": "response.failed", "response": body, "sequence_number": 0}, "response.failed")
    return event(body, "error" if call.api == "messages" else None)


def event(data, name=None):
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"


def pieces(text):
    size = len(text) // PIECES + 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def usage_of(body, *names):
    return {name: body[name] for name in names if name in body}


def message_events(body):
    opening = body | {"content": [], "stop_reason": None, "stop_details": None}
    closing = {name: body[name] for name in ("stop_reason", "stop_details", "stop_sequence")}
    totals = {}
    if usage := body.get("usage"):
        # The first event's output count is a placeholder. The last has totals, with no split by lifetime.
        opening["usage"] = usage | {"output_tokens": 1}
        del opening["usage"]["output_tokens_details"]
        totals["usage"] = {name: count for name, count in usage.items() if "_tokens" in name}
    yield {"type": "message_start", "message": opening}
    yield {"type": "ping"}
    for index, block in enumerate(body["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": p} for p in pieces(block["text"])]
        elif block["type"] == "thinking":
            empty, deltas = {"signature": ""}, [{"type": "signature_delta", "signature": block["signature"]}]
        else:
            written = pieces(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in written]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": closing, **totals}
    yield {"type": "message_stop"}


def chat_chunks(call, body):
    (choice,) = body["choices"]
    said, usage = choice["message"], usage_of(body, "usage", "copilot_usage")
    asked = (call.body.get("stream_options") or {}).get("include_usage")
    head = {name: value for name, value in body.items() if name not in usage}
    head |= {"object": "chat.completion.chunk"} | ({"usage": None} if asked else {})
    deltas = [{"role": "assistant", "content": ""}, *({"content": p} for p in pieces(said["content"] or ""))]
    deltas += [{"refusal": said["refusal"]}] if "refusal" in said else []
    for index, used in enumerate(said.get("tool_calls", ())):
        deltas.append(
            {"tool_calls": [used | {"index": index, "function": used["function"] | {"arguments": ""}}]}
        )
        written = pieces(used["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in written]
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if usage and (asked or call.provider == "openrouter"):
        yield head | {"choices": []} | usage


def response_events(body):
    opening = body | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield {"type": "response.created", "response": opening}
    yield {"type": "response.in_progress", "response": opening}
    for index, item in enumerate(body["output"]):
        empty = {name: type(item[name])() for name in ("content", "arguments", "input") if name in item}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        yield from (data | {"item_id": item["id"], "output_index": index} for data in item_events(item))
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def item_events(item):
    def written(kind, field, holder, **place):
        yield from ({"type": f"response.{kind}.delta", "delta": p, **place} for p in pieces(holder[field]))
        yield {"type": f"response.{kind}.done", field: holder[field], **place}

    if item["type"] == "function_call":
        yield from written("function_call_arguments", "arguments", item)
    if item["type"] == "custom_tool_call":
        yield from written("custom_tool_call_input", "input", item)
    for index, part in enumerate(item.get("content", ())):
        field = "text" if "text" in part else "refusal"
        yield {"type": "response.content_part.added", "content_index": index, "part": part | {field: ""}}
        yield from written(part["type"], field, part, content_index=index)
        yield {"type": "response.content_part.done", "content_index": index, "part": part}


def gemini_chunks(body):
    """Every chunk has a usage, and only the last one's is whole."""
    (candidate,) = body["candidates"]
    parts = []
    for part in candidate["content"]["parts"]:
        parts += [{"text": piece} for piece in pieces(part["text"])] if "text" in part else [part]
    so_far = {}
    if usage := body.get("usageMetadata"):
        so_far["usageMetadata"] = dict.fromkeys(
            ("promptTokenCount", "totalTokenCount"), usage["promptTokenCount"]
        )
    for part in parts[:-1]:
        yield body | so_far | {"candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0}]}
    yield body | {"candidates": [candidate | {"content": {"role": "model", "parts": parts[-1:]}}]}
