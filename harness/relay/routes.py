"""What a bot asks for, by the address of its request."""

import re
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from harness.prices.forms import CLOUDS, GATEWAYS
from harness.relay.exchange import BotRequest
from harness.wire.sent import Form

_CALLS: list[tuple[Form, re.Pattern[str]]] = [
    ("messages", re.compile(r"/messages$")),
    ("chat", re.compile(r"(?:/deployments/(?P<model>[^/]+))?/chat/completions$")),
    ("responses", re.compile(r"/responses$")),
    (
        "gemini",
        re.compile(r"/models/(?P<model>[^/]+):(?:generateContent|(?P<stream>streamGenerateContent))$"),
    ),
    ("converse", re.compile(r"/model/(?P<model>.+)/converse(?P<frames>-stream)?$")),
    ("messages", re.compile(r"/model/(?P<model>.+)/invoke(?P<frames>-with-response-stream)?$")),
    ("messages", re.compile(r"/models/(?P<model>[^/]+):(?:rawPredict|streamRawPredict)$")),
]
_TOKEN_COUNT = re.compile(r"/count[-_]tokens(?::rawPredict)?$|:countTokens$|/input_tokens$")
_LISTING = re.compile(r"/models(?:/(?P<model>.+))?/?$")


class ModelCall(NamedTuple):
    seller: str  # the first part of the path, as `environment` set it: anthropic, openai, bedrock...
    form: Form
    model: str | None  # where the address names it
    stream: Literal["gemini", "aws"] | None  # where the address asks for one; otherwise the body says

    def row(self, body: dict[str, Any]) -> dict[str, Any]:
        """What `read_request` needs beside the body."""
        row = {"api": self.form, "model": self.model or body.get("model")}
        return row | ({"provider": self.seller} if self.seller in (*CLOUDS, *GATEWAYS) else {})


class TokenCount(NamedTuple):
    """Free at every provider, so no part of the bill."""

    seller: str


class ModelListing(NamedTuple):
    seller: str
    model: str | None  # where it asks about only one


def route(request: BotRequest) -> ModelCall | TokenCount | ModelListing | None:
    path = unquote(request.path)
    seller = path.removeprefix("/").partition("/")[0]
    if request.method == "GET" and (found := _LISTING.search(path)):
        return ModelListing(seller, found["model"])
    if request.method != "POST":
        return None
    if _TOKEN_COUNT.search(path):
        return TokenCount(seller)
    for form, pattern in _CALLS:
        if found := pattern.search(path):
            named = found.groupdict()
            stream: Literal["gemini", "aws"] | None = (
                "aws" if named.get("frames") else "gemini" if named.get("stream") else None
            )
            return ModelCall(seller, form, named.get("model"), stream)
    return None
