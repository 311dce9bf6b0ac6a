"""A request's tools and turns in one form, in which everything that the model reads is text."""

import json

# The provider reads these, and the model does not.
UNREAD = {"cache_control", "prompt_cache_breakpoint", "id", "internal_chat_message_metadata_passthrough"}
ROLES = {"model": "assistant"}


def tools_of(body):
    items = body.get("input") if isinstance(body.get("input"), list) else []
    added = [tool for item in items if item.get("type") == "additional_tools" for tool in item["tools"]]
    return dict(named([*body.get("tools", ()), *added]))


def named(tools, prefix=""):
    """A tool in a namespace of the Responses API is `namespace.name`."""
    for tool in tools:
        if "functionDeclarations" in tool:
            yield from named(tool["functionDeclarations"])
        elif tool.get("type") == "namespace":
            yield from named(tool["tools"], f"{tool['name']}.")
        else:
            yield prefix + (tool.get("function", tool).get("name") or tool.get("type") or min(tool)), tool


def turns_of(body):
    items = body.get("messages") or body.get("input") or body.get("contents") or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    if (
        system := body.get("system")
        or body.get("instructions")
        or body.get("systemInstruction", {}).get("parts")
    ):
        items = [{"role": "system", "content": system}, *items]
    return [turn(item) for item in items if item.get("type") != "additional_tools"]


def turn(item):
    if item.get("type", "").endswith("_output"):
        return {"role": "tool", "content": [result(item.get("output"))]}
    if item.get("type", "message") != "message":
        return {"role": "assistant", "content": [{"type": item["type"], "text": as_text(item)}]}
    role, content = item.get("role", "user"), item.get("content", item.get("parts"))
    parts = [{"text": content}] if isinstance(content, str) else [part(block) for block in content or ()]
    if role == "tool":
        parts = [block | {"type": "tool_result"} for block in parts]
    parts += [{"type": "tool_use", "text": as_text(used)} for used in item.get("tool_calls") or ()]
    return item | {"role": ROLES.get(role, role), "content": parts}


def part(block):
    if block.get("type") == "tool_result":
        return block | result(block.get("content"))
    if "functionResponse" in block:
        return result(block["functionResponse"]["response"])
    return block if "text" in block else block | {"text": as_text(block)}


def result(content):
    if isinstance(content, list):
        content = "\n".join(part(block)["text"] for block in content)
    return {"type": "tool_result", "text": content if isinstance(content, str) else json.dumps(content)}


def as_text(block):
    return json.dumps({name: value for name, value in block.items() if name not in UNREAD}, sort_keys=True)
