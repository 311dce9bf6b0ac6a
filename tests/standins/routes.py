"""Each provider's paths, and its answers to the free requests: token counts and model listings."""

import re
from urllib.parse import urlsplit

from tests.standins.cache import Prompt
from tests.standins.shapes import SHAPES

BASE_PATHS = {
    "anthropic": "",
    "openai": "/v1",
    "copilot": "",
    "openrouter": "/api/v1",
    "gemini": "/v1beta/openai/",
    "deepseek": "",
    "local": "/v1",
}
# What a request is for, its API and its path.
ROUTES = (
    ("call", "messages", "{base}/v1/messages"),
    ("count", "messages", "{base}/v1/messages/count_tokens"),
    ("listing", "messages", "{base}/v1/models"),
    ("call", "responses", "{base}/responses"),
    ("count", "responses", "{base}/responses/input_tokens"),
    ("call", "chat", "{base}/chat/completions"),
    ("listing", "chat", "{base}/models"),
    ("call", "gemini", "/v1beta/models/[^:/]+:(generateContent|streamGenerateContent)"),
    ("count", "gemini", "/v1beta/models/[^:/]+:countTokens"),
    ("listing", "gemini", "/v1beta/models"),
)
MAKERS = {"anthropic": "claude", "openai": "gpt", "gemini": "gemini", "deepseek": "deepseek"}


def route(provider, path):
    """What the request is for and its API, or None twice."""
    base = BASE_PATHS[provider].rstrip("/")
    for purpose, api, pattern in ROUTES:
        if (provider, api) in SHAPES and re.fullmatch(pattern.format(base=base), urlsplit(path).path):
            return purpose, api
    return None, None


def token_count(call):
    count = Prompt(call).length
    if call.api == "gemini":
        return {"totalTokens": count}
    return {"input_tokens": count} | ({"object": "response.input_tokens"} if call.api == "responses" else {})


def listing(call, models):
    names = [name for name in models if name.startswith(MAKERS.get(call.provider, ""))]
    if call.api == "gemini":
        methods = ["generateContent", "countTokens"]
        return {
            "models": [{"name": f"models/{name}", "supportedGenerationMethods": methods} for name in names]
        }
    if call.api == "messages":
        made = "2026-01-01T00:00:00Z"
        rows = [{"type": "model", "id": name, "display_name": name, "created_at": made} for name in names]
        return {"data": rows, "has_more": False, "first_id": names[0], "last_id": names[-1]}
    rows = [{"object": "model", "id": name, "created": 1, "owned_by": "system"} for name in names]
    return {"object": "list", "data": rows}
