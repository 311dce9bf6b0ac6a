"""A small bot with a tool that reads, in the standard library alone. Its first argument is how it caches."""

import json
import os
import sys
import urllib.request
from datetime import datetime
from pathlib import Path

MARK = {"cache_control": {"type": "ephemeral"}}
RULES = "".join(f"Rule {n}: keep each function short, named and tested.\n" for n in range(100))
READ = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}


def review(style, diff, role):
    stamp = f"Now: {datetime.now().isoformat()}\n" * (style == "timestamp")
    messages = [{"role": "user", "content": [{"type": "text", "text": role}]}]
    while True:
        body = {
            "model": "claude-sonnet-4-6",
            "max_tokens": 4000,
            "tools": [{"name": "read_file", "input_schema": READ}],
            "system": [{"type": "text", "text": stamp + RULES + diff, **MARK}],
            "messages": messages[:1] + messages[1:][-2:] if style == "forgetful" else messages,
        }
        data = json.dumps(body | ({} if style == "system-only" else MARK)).encode()
        with urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", data) as reply:
            (block,) = json.load(reply)["content"]
        if block["type"] != "tool_use":
            return
        text = Path(block["input"]["path"]).read_text()
        result = {"type": "tool_result", "tool_use_id": block["id"], "content": text}
        messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]


def main(style, diff):
    for role in ("Look for leaks.", "Find missing tests."):
        review(style, Path(diff).read_text(), role)


if __name__ == "__main__":
    main(*sys.argv[1:])
