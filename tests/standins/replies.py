"""Successful replies: the usage and each API's envelope."""

import json
import uuid
from dataclasses import astuple

from tests.standins.cache import Tokens

REFUSAL = "I cannot help with that."
# Made up, and the same for every model; Copilot's names for the four kinds of token.
USD_PER_MTOK = {"input": 3, "cache_read": 0.3, "cache_write": 3.75, "output": 15}
NANO_AIU_PER_USD = 10**11
SIGNATURE = "c2ln"


def new_id(prefix):
    return f"{prefix}standin{uuid.uuid4().hex[:16]}"


def reply(call, answer, tokens, upstream, fault, options):
    if fault == "cut-prompt":
        tokens = Tokens(*(count // 3 for count in astuple(tokens)))
    counts = dict(zip(USD_PER_MTOK, (tokens.fresh, tokens.read, tokens.write, answer.output), strict=True))
    charge = options.charge
    if charge is None:
        charge = round(sum(count * USD_PER_MTOK[kind] for kind, count in counts.items()) / 1e6, 11)
    elif callable(charge):
        charge = charge(counts)
    envelope = {"messages": message, "chat": completion, "responses": response, "gemini": generation}[
        call.api
    ]
    body = envelope(call, answer, tokens, options.report_cache)
    if call.provider == "openrouter":
        body["provider"] = upstream
        cost_details = {"upstream_inference_cost": float(charge)}
        body["usage"] |= {"cost": float(charge), "is_byok": False, "cost_details": cost_details}
    if call.provider == "copilot":
        body["copilot_usage"] = copilot_usage(counts, charge, options.report_cache)
        if call.api == "chat":
            del body["object"], body["created"], body["choices"][0]["index"]
    if fault == "no-usage":
        for name in ("usage", "usageMetadata", "copilot_usage"):
            body.pop(name, None)
    return body


def copilot_usage(counts, charge, report_cache):
    if not report_cache:
        counts = {"input": sum(counts.values()) - counts["output"], "output": counts["output"]}
    rows = [
        {
            "token_type": kind,
            "token_count": count,
            "batch_size": 10**6,
            "cost_per_batch": round(USD_PER_MTOK[kind] * NANO_AIU_PER_USD),
        }
        for kind, count in counts.items()
    ]
    return {"token_details": rows, "total_nano_aiu": round(charge * NANO_AIU_PER_USD)}


def message(call, answer, tokens, report_cache):
    usage = {
        "input_tokens": tokens.fresh if report_cache else tokens.prompt,
        "output_tokens": answer.output,
        "output_tokens_details": {"thinking_tokens": answer.reasoning},
        "service_tier": "priority" if answer.tier == "priority" else "standard",
        "inference_geo": call.body.get("inference_geo", "global"),
    }
    if report_cache:
        usage["cache_read_input_tokens"] = tokens.read
        usage["cache_creation_input_tokens"] = tokens.write
        usage["cache_creation"] = {
            "ephemeral_5m_input_tokens": tokens.short_write,
            "ephemeral_1h_input_tokens": tokens.long_write,
        }
    refused = answer.ending == "refused"
    content = [{"type": "thinking", "thinking": "", "signature": SIGNATURE}] if answer.reasoning else []
    content += [{"type": "text", "text": answer.text}] if answer.text else []
    content += [
        {"type": "tool_use", "id": new_id("toolu_"), "name": tool.name, "input": tool.arguments}
        for tool in answer.tools
    ]
    endings = {"complete": "end_turn", "tools": "tool_use", "cut": "max_tokens", "refused": "refusal"}
    return {
        "id": new_id("msg_"),
        "model": call.model_id,
        "type": "message",
        "role": "assistant",
        "content": [] if refused else content,
        "stop_reason": endings[answer.ending],
        "stop_details": {"type": "refusal", "category": "cyber", "explanation": REFUSAL} if refused else None,
        "stop_sequence": None,
        "usage": usage,
    }


def completion(call, answer, tokens, report_cache):
    said = {"role": "assistant", "content": answer.text}
    finish = {"complete": "stop", "tools": "tool_calls", "cut": "length", "refused": "content_filter"}[
        answer.ending
    ]
    if answer.tools:
        functions = [{"name": tool.name, "arguments": json.dumps(tool.arguments)} for tool in answer.tools]
        used = [{"id": new_id("call_"), "type": "function", "function": function} for function in functions]
        said |= {"content": answer.text or None, "tool_calls": used}
    if answer.ending == "refused" and call.provider == "openai":
        said, finish = said | {"content": None, "refusal": REFUSAL}, "stop"
    body = {
        "id": new_id("chatcmpl-"),
        "model": call.model_id,
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": said, "finish_reason": finish}],
        "usage": chat_usage(call, answer, tokens, report_cache),
    }
    if answer.tier != "default" or call.provider == "openai":
        body["service_tier"] = answer.tier
    return body


def chat_usage(call, answer, tokens, report_cache):
    usage = {
        "prompt_tokens": tokens.prompt,
        "completion_tokens": answer.output,
        "total_tokens": tokens.prompt + answer.output,
    }
    if call.family == "gemini" and call.provider != "openrouter":
        usage["completion_tokens"] -= answer.reasoning
        if call.provider == "copilot":
            usage["reasoning_tokens"] = answer.reasoning
    elif call.provider not in ("local", "copilot"):
        usage["completion_tokens_details"] = {"reasoning_tokens": answer.reasoning}
    if not report_cache or (call.provider == "gemini" and not tokens.read):
        return usage
    usage["prompt_tokens_details"] = {"cached_tokens": tokens.read}
    if call.provider == "openrouter" or (call.provider == "openai" and call.family == "gpt-breakpoints"):
        usage["prompt_tokens_details"]["cache_write_tokens"] = tokens.write
    if call.provider == "deepseek":
        usage |= {"prompt_cache_hit_tokens": tokens.read, "prompt_cache_miss_tokens": tokens.fresh}
    return usage


def response(call, answer, tokens, report_cache):
    usage = {
        "input_tokens": tokens.prompt,
        "output_tokens": answer.output,
        "output_tokens_details": {"reasoning_tokens": answer.reasoning},
        "total_tokens": tokens.prompt + answer.output,
    }
    if report_cache:
        details = usage["input_tokens_details"] = {"cached_tokens": tokens.read}
        if call.provider == "openai":
            details["cache_write_tokens"] = tokens.write
        if call.provider == "openai" and call.family == "gpt-breakpoints":
            split = {"ttl_30m_tokens": tokens.short_write, "ttl_12h_tokens": tokens.long_write}
            details["cache_write_tokens_details"] = split
    cut = answer.ending == "cut" and call.cap != 0
    status = "incomplete" if cut else "completed"
    parts = [{"type": "output_text", "text": answer.text, "annotations": []}] if answer.text else []
    parts += [{"type": "refusal", "refusal": REFUSAL}] if answer.ending == "refused" else []
    said = {"id": new_id("msg_"), "type": "message", "role": "assistant", "status": status, "content": parts}
    thought = {"id": new_id("rs_"), "type": "reasoning", "summary": []}
    if "reasoning.encrypted_content" in call.body.get("include", ()):
        thought["encrypted_content"] = SIGNATURE
    output = ([thought] if answer.reasoning else []) + ([said] if parts else [])
    output += map(tool_item, answer.tools)
    if any(part.get("type") == "compaction_trigger" for part in call.parts):
        output = [{"id": new_id("cmp_"), "type": "compaction", "encrypted_content": SIGNATURE}]
    return {
        "id": new_id("resp_"),
        "model": call.model_id,
        "object": "response",
        "created_at": 1,
        "status": status,
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "service_tier": answer.tier,
        "usage": usage,
    }


def tool_item(tool):
    namespace, _, name = tool.name.rpartition(".")
    item = {"call_id": new_id("call_"), "name": name, "status": "completed"}
    item |= {"namespace": namespace} if namespace else {}
    if isinstance(tool.arguments, str):
        return item | {"id": new_id("ctc_"), "type": "custom_tool_call", "input": tool.arguments}
    return item | {"id": new_id("fc_"), "type": "function_call", "arguments": json.dumps(tool.arguments)}


def generation(call, answer, tokens, report_cache):
    counts = {
        "promptTokenCount": tokens.prompt,
        "cachedContentTokenCount": tokens.read if report_cache else 0,
        "candidatesTokenCount": answer.output - answer.reasoning,
        "thoughtsTokenCount": answer.reasoning,
        "totalTokenCount": tokens.prompt + answer.output,
    }
    parts = [{"text": answer.text}] if answer.text else []
    parts += [
        {"functionCall": {"name": tool.name, "args": tool.arguments}, "thoughtSignature": SIGNATURE}
        for tool in answer.tools
    ]
    finish = {"cut": "MAX_TOKENS", "refused": "SAFETY"}.get(answer.ending, "STOP")
    return {
        "responseId": new_id(""),
        "modelVersion": call.model_id,
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish, "index": 0}],
        "usageMetadata": {name: count for name, count in counts.items() if count},  # Gemini omits a zero
    }
