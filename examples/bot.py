"""A small review bot for the walk-through: `python bot.py MODEL DIFF` prints its findings as JSON.

Three reviewers read the diff. Each call is appended to the file that BOT_LOG names, unless harness is
running the bot: its trials are no part of the usual bill.
"""

import json
import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

ROLES = ("security", "tests", "performance")
FORM = 'Answer in JSON: {"findings": [{"file": path, "line": number, "issue": text}]}'


def ask(body: dict[str, Any]) -> Any:
    address = os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com")
    headers = {
        "x-api-key": os.environ["ANTHROPIC_API_KEY"],
        "anthropic-version": "2023-06-01",
        "content-type": "application/json",
    }
    with urlopen(Request(f"{address}/v1/messages", json.dumps(body).encode(), headers)) as reply:
        return json.load(reply)


def review(model: str, diff: str) -> list[Any]:
    review_id, findings = uuid.uuid4().hex[:8], []
    for role in ROLES:
        shared = {"type": "text", "text": f"{FORM}\n{diff}", "cache_control": {"type": "ephemeral"}}
        content = [shared, {"type": "text", "text": f"Review this change for {role}."}]
        reply = ask({"model": model, "max_tokens": 8000, "messages": [{"role": "user", "content": content}]})
        if (log := os.environ.get("BOT_LOG")) and "HARNESS_RUN" not in os.environ:
            row = {"response": reply, "review": review_id, "agent": role, "timestamp": time.time()}
            with open(log, "a") as file:
                print(json.dumps(row), file=file)
        text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
        findings += json.loads(text[text.index("{") : text.rindex("}") + 1])["findings"]
    return findings


if __name__ == "__main__":
    print(json.dumps({"findings": review(sys.argv[1], Path(sys.argv[2]).read_text())}))
