"""A bot with four roles and a lead: `python panel.py DIFF LEVER...` prints its findings as JSON.

It takes its settings as `advise` writes them, so that a test can follow the printed advice to the letter.
"""

import json
import os
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

ROLES = ("logic", "twin", "style", "tests")


def setting(levers, name, role, default):
    for lever in levers:
        key, _, rest = lever.partition("=")
        value, _, scope = rest.partition("@")
        if key == name and (not scope or role in scope.split(",")):
            return value
    return default


def ask(address, key, role, content, levers):
    body = {
        "model": setting(levers, "model", role, "claude-opus-5-6"),
        "max_tokens": 4000,
        "messages": [{"role": "user", "content": [*content, {"type": "text", "text": f"You are {role}"}]}],
    }
    if "output=0.5" in levers:
        body["output_config"] = {"effort": "low"}
    url = urlsplit(address)
    connection = HTTPConnection(url.netloc)
    headers = {"x-api-key": key, "anthropic-version": "2023-06-01", "content-type": "application/json"}
    connection.request("POST", f"{url.path.rstrip('/')}/v1/messages", json.dumps(body), headers)
    reply = json.load(connection.getresponse())
    connection.close()
    return reply


def review(address, key, diff, levers):
    """Each role's reply, and their merged findings. The roles read one cached copy of the diff."""
    replies, findings, text = {}, {}, f"{os.urandom(8).hex()}\n{diff}"
    for role in (role for role in ROLES if f"drop={role}" not in levers):
        marker = {"type": "ephemeral", "ttl": setting(levers, "ttl", role, "1h")}
        replies[role] = ask(
            address, key, role, [{"type": "text", "text": text, "cache_control": marker}], levers
        )
        for finding in json.loads(replies[role]["content"][-1]["text"]):
            findings.setdefault(finding["issue"], finding | {"roles": []})["roles"].append(role)
    found = list(findings.values())
    replies["lead"] = ask(address, key, "lead", [{"type": "text", "text": json.dumps(found)}], levers)
    return replies, found


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        _, found = review(
            os.environ["ANTHROPIC_BASE_URL"], os.environ["ANTHROPIC_API_KEY"], file.read(), sys.argv[2:]
        )
    print(json.dumps({"findings": found}))
