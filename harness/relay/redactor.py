"""Taking keys and tokens out of a request's body before it is saved."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from harness.support.secrets import SHORTEST_SECRET

# A remote tool server's login, or a provider's key that a gateway is to pass on.
_SECRET_FIELD = re.compile(
    r"(api[_-]?key|authorization|token|secret|password|credentials|access_key(_id)?|headers|cookie)$", re.I
)
_URL_FIELD = re.compile(r"(url|uri|api_base|endpoint)$", re.I)
_SCHEMA_FIELDS = ("properties", "$defs", "definitions")  # their keys are the bot's names for arguments
# In each pattern, the last group that matches is the secret.
_IN_URL = re.compile(r"//([^/@?#]+)@|[?&][^?=&#]*=([^&#]+)|#(.+)")
_IN_SERVER_URL = re.compile(rf"{_IN_URL.pattern}|(?<=[^/]/)([\w=+%~-]{{20,}})")
_PARAMETER = r"(?i:[\w-]{0,30}(?:token|key|secret|sig|signature|credential|password|auth))=([\w.%+/~=-]{6,})"
_KEY_FORMS = {
    "sk-": r"(?:ant-|proj-|svcacct-|admin-|or-|[A-Za-z0-9]{12})[\w-]{20,}",
    "gh": r"[pousr]_\w{30,}",
    "github_pat_": r"\w{30,}",
    "glpat-": r"[\w.-]{20,}",
    "AIza": r"[\w-]{35}",
}
# Kept apart, since a pattern that starts with fixed text is found many times faster.
_IN_TEXT = [
    re.compile(r"://(?:[\w.%+-]*:([\w.%+~=-]{6,})|([\w%+~=-]{20,}))@"),
    *(re.compile(mark + _PARAMETER) for mark in (r"\?", "&")),
    *(re.compile(rf"({start}(?<![A-Za-z0-9]{start}){rest})") for start, rest in _KEY_FORMS.items()),
]
_REMOVED = "removed-"


class Redactor:
    """Equal secrets get equal names, and different ones different names. So a signed address that changes
    from request to request still breaks the cache, as it would at the provider."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._text = lru_cache(4096)(self._in_text)  # every turn repeats its history

    def body(self, body: dict[str, Any], keys: Iterable[str] = ()) -> dict[str, Any]:
        """`keys` are secrets that are known by their value, whatever they look like."""
        known = tuple(key for key in keys if len(key) >= SHORTEST_SECRET)
        return {field: self._value(value, field, known) for field, value in body.items()}

    def _value(self, value: Any, field: str, keys: tuple[str, ...], *, secret: bool = False) -> Any:
        if isinstance(value, list):
            return [self._value(item, field, keys, secret=secret) for item in value]
        secret = secret or bool(_SECRET_FIELD.search(field))
        if isinstance(value, dict):
            named = field in _SCHEMA_FIELDS
            server = value.get("type") in ("url", "mcp") and field in ("mcp_servers", "tools")
            return {
                key: self._replace(_IN_SERVER_URL, item)
                if server and isinstance(item, str) and _URL_FIELD.search(key)
                else self._value(item, "" if named else key, keys, secret=secret)
                for key, item in value.items()
            }
        if not isinstance(value, str) or not value:
            return value
        if secret:
            return self._name(value)
        if _URL_FIELD.search(field) and value.startswith("http"):
            value = self._replace(_IN_URL, value)
        return self._text(value, keys)

    def _in_text(self, text: str, keys: tuple[str, ...]) -> str:
        for key in keys:
            if key in text:
                text = text.replace(key, self._name(key))
        for pattern in _IN_TEXT:
            text = self._replace(pattern, text)
        return text

    def _replace(self, pattern: re.Pattern[str], text: str) -> str:
        def hidden(found: re.Match[str]) -> str:
            start, end = found.span(found.lastindex or 0)
            return text[found.start() : start] + self._name(text[start:end]) + text[end : found.end()]

        return pattern.sub(hidden, text)

    def _name(self, secret: str) -> str:
        if secret.startswith(_REMOVED):  # another pattern found it first
            return secret
        return self._names.setdefault(secret, f"{_REMOVED}{len(self._names) + 1}")
