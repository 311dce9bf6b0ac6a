"""The fields each route takes.

A dict is an object with no other keys ("!" marks a required one), a list a non-empty array, a set an
enumeration and a tuple a choice. Images and tool results are left out, and so refused, unless the server is
not `strict`.
"""

NUMBER = (int, float)
EFFORT = {"none", "minimal", "low", "medium", "high", "xhigh", "max"}
CLAUDE_EFFORT = EFFORT - {"none", "minimal"}
VERBOSITY = {"low", "medium", "high"}
ROLES = {"system", "user", "assistant"}
CACHE_CONTROL = {"type!": {"ephemeral"}, "ttl": {"5m", "1h"}}
SCHEMA = {"name!": str, "schema!": dict, "strict": bool, "description": str}
PLAIN_FORMAT = {"type!": {"text", "json_object"}}
COMMON = {"model!": str, "stream": bool, "tools": [dict], "tool_choice": (str, dict)}
SAMPLING = {"temperature": NUMBER, "top_p": NUMBER}
OPENAI = {
    "metadata": dict,
    "parallel_tool_calls": bool,
    "prompt_cache_key": str,
    "prompt_cache_retention": {"in_memory", "24h"},
    "safety_identifier": str,
    "service_tier": {"auto", "default", "flex", "scale", "priority", "fast"},
    "store": bool,
    "user": str,
}
CACHE_MODE = {"mode": {"implicit", "explicit"}}
CHAT_OPTIONS = {"prompt_cache_options": CACHE_MODE | {"ttl": {"30m"}}}
CHAT_BREAKPOINT = {"prompt_cache_breakpoint": {"mode!": {"explicit"}, "ttl": {"30m"}}}
CLAUDE_TEXT = (str, [{"type!": {"text"}, "text!": str, "cache_control": CACHE_CONTROL}])

MESSAGES = COMMON | {
    "max_tokens!": int,
    "messages!": [{"role!": ROLES, "content!": CLAUDE_TEXT}],
    "system": CLAUDE_TEXT,
    "cache_control": CACHE_CONTROL,
    "diagnostics": dict,
    "inference_geo": str,
    "metadata": {"user_id": str},
    "output_config": {"effort": CLAUDE_EFFORT, "format": {"type!": {"json_schema"}, "schema!": dict}},
    "service_tier": {"auto", "standard_only"},
    "speed": {"standard", "fast"},
    "stop_sequences": [str],
    "thinking": {
        "type!": {"adaptive", "between_tools", "disabled", "enabled"},
        "budget_tokens": int,
        "display": {"summarized", "omitted"},
    },
}

INPUT_TEXT = {
    "type!": {"input_text"},
    "text!": str,
    "prompt_cache_breakpoint": {"mode!": {"explicit"}, "ttl": {"30m", "12h"}},
}
INPUT_CONTENT = (str, [(INPUT_TEXT, {"type!": {"output_text"}, "text!": str, "annotations": list})])
RESPONSES = {
    **COMMON,
    **SAMPLING,
    **OPENAI,
    "input!": (str, [{"type": {"message"}, "role!": ROLES | {"developer"}, "content!": INPUT_CONTENT}]),
    "instructions": str,
    "include": list,
    "max_output_tokens": int,
    "prompt_cache_options": CACHE_MODE | {"ttl": {"30m", "12h"}, "prewarm": bool},
    "reasoning": {"effort": EFFORT, "summary": {"auto", "concise", "detailed"}},
    "text": {"format": ({"type!": {"json_schema"}} | SCHEMA, PLAIN_FORMAT), "verbosity": VERBOSITY},
    "truncation": {"auto", "disabled"},
}


def chat(fields, *, roles=ROLES, on_message=(), on_part=()):
    content = (str, [{"type!": {"text"}, "text!": str, **dict(on_part)}])
    return {
        **COMMON,
        **SAMPLING,
        "messages!": [{"role!": roles, "content!": content, "name": str, **dict(on_message)}],
        "reasoning_effort": EFFORT,
        "response_format": ({"type!": {"json_schema"}, "json_schema!": SCHEMA}, PLAIN_FORMAT),
        "stop": (str, [str]),
        "stream_options": {"include_usage": bool},
        **fields,
    }


GEMINI_CONTENT = {"role": {"user", "model"}, "parts!": [{"text!": str}]}
GEMINI = {
    "contents!": [GEMINI_CONTENT],
    "systemInstruction": GEMINI_CONTENT,
    "generationConfig": dict,
    "safetySettings": [dict],
    "toolConfig": dict,
    "tools": [dict],
}
BOTH_CAPS = {"max_tokens": int, "max_completion_tokens": int}
TUNING = {"seed": int, "frequency_penalty": NUMBER, "presence_penalty": NUMBER}
OPENROUTER = {
    "cache_control": CACHE_CONTROL,
    "prompt_cache_key": str,
    "provider": dict,
    "reasoning": {"effort": EFFORT, "max_tokens": int, "enabled": bool, "exclude": bool},
    "session_id": str,
    "usage": {"include": bool},
    "user": str,
}
SHAPES = {
    ("anthropic", "messages"): MESSAGES,
    ("openai", "responses"): RESPONSES,
    ("openai", "chat"): chat(
        BOTH_CAPS | TUNING | OPENAI | CHAT_OPTIONS | {"verbosity": VERBOSITY},
        roles=ROLES | {"developer"},
        on_part=CHAT_BREAKPOINT,
    ),
    ("copilot", "messages"): MESSAGES,
    ("copilot", "responses"): RESPONSES,
    ("copilot", "chat"): chat(
        BOTH_CAPS | TUNING, on_message={"copilot_cache_control": {"type!": {"ephemeral"}}}
    ),
    ("openrouter", "chat"): chat(
        BOTH_CAPS | TUNING | CHAT_OPTIONS | OPENROUTER,
        roles=ROLES | {"developer"},
        on_part=CHAT_BREAKPOINT | {"cache_control": CACHE_CONTROL},
    ),
    ("gemini", "gemini"): GEMINI,
    ("gemini", "chat"): chat(BOTH_CAPS | {"extra_body": dict}),
    # DeepSeek itself ignores max_completion_tokens; refusing it exposes a call that would run uncapped.
    ("deepseek", "chat"): chat(
        {
            "max_tokens": int,
            "response_format": PLAIN_FORMAT,
            "thinking": {"type!": {"enabled", "disabled"}},
            "user_id": str,
        }
    ),
    ("local", "chat"): chat(BOTH_CAPS | TUNING | {"cache_prompt": bool, "repeat_penalty": NUMBER}),
}


def missing(body, shape):
    """Name a required field that the body lacks, or return None."""
    if not isinstance(body, dict):
        return f"body: unexpected {type(body).__name__}"
    return next(
        (f"body.{name[:-1]}: required" for name in shape if name[-1] == "!" and name[:-1] not in body), None
    )


def mismatch(value, shape, where="body"):
    """Say how the value departs from the shape, or return None."""
    if isinstance(shape, tuple):
        problems = [mismatch(value, choice, where) for choice in shape]
        # The choice that got deepest is the one that the caller meant.
        return max(problems, key=lambda text: text.split(":")[0].count(".")) if all(problems) else None
    if isinstance(shape, set):
        return None if value in list(shape) else f"{where}: {value!r} is not one of {sorted(shape)}"
    kind = shape if isinstance(shape, type) else type(shape)
    if type(value) is not kind:
        return f"{where}: unexpected {type(value).__name__}"
    if isinstance(shape, list):
        problems = (mismatch(item, shape[0], f"{where}.{index}") for index, item in enumerate(value))
        return next(filter(None, problems), None) if value else f"{where}: must not be empty"
    if isinstance(shape, dict):
        for name, item in value.items():
            inner = shape.get(name) or shape.get(f"{name}!")
            problem = mismatch(item, inner, f"{where}.{name}") if inner else f"{where}.{name}: unknown field"
            if problem:
                return problem
        for name in shape:
            if name.endswith("!") and name[:-1] not in value:
                return f"{where}.{name[:-1]}: required"
    return None
