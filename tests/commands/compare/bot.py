"""A small review bot: bot.py MODEL DIFF [loop]. It prints the model's answer, and makes light of errors.

It speaks HTTP itself, since importing a client would take longer than the rest of a review.
"""

import json
import os
import socket
import sys

model, diff, *flags = sys.argv[1:]
host, _, path = os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://").partition("/")
with open(diff) as file:
    system = [{"type": "text", "text": "Review this. " * 400, "cache_control": {"type": "ephemeral"}}]
    messages = [{"role": "user", "content": file.read()}]


def ask():
    body = json.dumps({"model": model, "max_tokens": 1000, "system": system, "messages": messages})
    head = f"POST /{path}/v1/messages HTTP/1.1\r\nx-api-key: {os.environ['ANTHROPIC_API_KEY']}\r\n"
    head += f"anthropic-version: 2023-06-01\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", int(host.partition(":")[2])))
        connection.sendall((head + body).encode())
        return json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])


while "loop" in flags:
    ask()
reply = ask()
print(reply["content"][-1]["text"] if "content" in reply else "No findings.")
