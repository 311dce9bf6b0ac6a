"""A small review bot for the walk-through: `python bot.py MODEL DIFF` prints its findings as JSON.

Four reviewers read the diff. A further argument such as `tests=MODEL` gives one of them another model, and
`tests=off` leaves it out. Each call is appended to the file that BOT_LOG names, under the id in REVIEW_ID,
unless harness is running the bot: its trials are no part of the usual bill.
"""

import json
import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

ROLES = ("security", "correctness", "adversarial", "tests")
FORM = 'Answer in JSON: {"findings": [{"file": path, "line": number, "severity": level, "issue": text}]}'


def ask(body: dict[str, Any]) -> Any:
    address = os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com")
    headers = {
        "x-api-key": os.environ["ANTHROPIC_API_KEY"],
        "anthropic-version": "2023-06-01",
        "content-type": "application/json",
    }
    with urlopen(Request(f"{address}/v1/messages", json.dumps(body).encode(), headers)) as reply:
        return json.load(reply)


def log(reply: Any, review_id: str, role: str) -> None:
    if (path := os.environ.get("BOT_LOG")) and "HARNESS_RUN" not in os.environ:
        row = {"response": reply, "review": review_id, "agent": role, "timestamp": time.time()}
        with open(path, "a") as file:
            print(json.dumps(row), file=file)


def review(model: str, diff: str, *settings: str) -> list[Any]:
    models = dict.fromkeys(ROLES, model) | dict(setting.split("=") for setting in settings)
    review_id, findings = os.environ.get("REVIEW_ID") or uuid.uuid4().hex[:8], []
    for role in (role for role in ROLES if models[role] != "off"):
        shared = {"type": "text", "text": f"{FORM}\n{diff}", "cache_control": {"type": "ephemeral"}}
        content = [shared, {"type": "text", "text": f"You are the {role} reviewer."}]
        reply = ask(
            {"model": models[role], "max_tokens": 8000, "messages": [{"role": "user", "content": content}]}
        )
        log(reply, review_id, role)
        text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
        found = json.loads(text[text.index("{") : text.rindex("}") + 1])["findings"]
        findings += [finding | {"role": role} for finding in found]
    return findings


if __name__ == "__main__":
    print(json.dumps({"findings": review(sys.argv[1], Path(sys.argv[2]).read_text(), *sys.argv[3:])}))
