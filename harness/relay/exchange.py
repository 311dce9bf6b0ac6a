"""One request from a bot and the response to it, as the server and whatever answers for it see them."""

import json
from collections.abc import Callable, Generator, Sequence
from email.message import Message
from typing import Any, NamedTuple


class BotRequest(NamedTuple):
    method: str
    path: str  # as sent, with its percent signs
    query: str  # it may hold a key, so it is never kept or shown
    headers: Message  # as sent; names match in any case
    body: bytes  # decompressed


class Response(NamedTuple):
    """A generator is streamed to the bot chunk by chunk. It is always started, and is closed when the bot
    hangs up, so its `finally` can settle a call."""

    status: int
    type: str
    body: bytes | Generator[bytes, None, None]
    headers: Sequence[tuple[str, str]] = ()  # other than the type and the length


Responder = Callable[[BotRequest], Response]  # called on one thread for each connection


def json_response(value: Any, status: int = 200) -> Response:
    return Response(status, "application/json", json.dumps(value).encode())


def refusal(status: int, why: str) -> Response:
    """An error in which every SDK finds the message."""
    message = f"harness: {why}"
    error = {"type": "invalid_request_error", "message": message}
    return json_response({"type": "error", "message": message, "error": error}, status)
