"""Rows that hold other rows: a page of an API, a saved state, or a logger's own row around one."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from harness.logs.evidence import calls_in_text, counts_tokens
from harness.logs.gaps import Page

Keys = Mapping[str, Raw]

# Where rows are kept, as a list or alone.
_HOLDER_KEYS = (
    "_source data entries events extra hits items jsonPayload logEvents logs messages observations records"
    " results rows"
)
# What a model was sent, said or got from a tool. A row there is only quoted.
_SAID_KEYS = (
    "answer arguments completion content input output prompt reasoning result stderr stdout text thinking"
    " toolUseResult tool_output tool_result tool_use_result"
)
_HOLDERS, _SAID = frozenset(_HOLDER_KEYS.split()), frozenset(_SAID_KEYS.split())
_QUOTING = ("content", "prompt", "arguments", "toolUseResult", "tool_result", "tool_use_result")
# The keys that mark a page, in lower case and with no underscores.
_MORE = ("hasmore", "cursor", "nextcursor", "nextpage", "nexttoken")
_PAGING = frozenset({"page", "totalpages", "total", "totalitems", *_MORE})
_LONGEST_CURSOR = 2000  # bytes
_SPEAKERS = (b'"user"', b'"assistant"', b'"tool"', b'"system"')

read_keys = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode
_text = msgspec.json.Decoder(str).decode


def held_rows(keys: Keys) -> list[bytes]:
    """The objects in its lists of rows, if they tell of tokens."""
    rows: list[bytes] = []
    for name in sorted(keys.keys() & _HOLDERS):
        raw = bytes(keys[name])
        if raw[:1] in (b"[", b"{") and (counts_tokens(raw) or calls_in_text(raw)):
            rows += map(bytes, _items(raw) if raw[:1] == b"[" else [raw])
    return [row for row in rows if row[:1] == b"{" or calls_in_text(row)]


def texts_of_rows(keys: Keys) -> Iterator[tuple[str, bytes]]:
    """Each key whose value is JSON as text, or other text that tells of tokens, with that text."""
    if bytes(keys.get("role", b"")) in _SPEAKERS:
        return
    for name, value in keys.items():
        raw = bytes(value)
        if name not in _SAID and raw[:1] == b'"' and (raw.startswith(b'"{\\"') or calls_in_text(raw)):
            yield name, _text(raw).strip().encode()


def counts_own_tokens(keys: Keys, text: bytes) -> bool:
    """Apart from what it quotes. Cline keeps a call's counts as JSON text, beside `say`."""
    if "say" in keys and b"api_req" in bytes(keys["say"]):
        return bool(calls_in_text(text))
    if keys.keys().isdisjoint(_QUOTING):
        return counts_tokens(text)
    return counts_tokens(
        msgspec.json.encode({name: raw for name, raw in keys.items() if name not in _QUOTING})
    )


def page_of(keys: Keys, line: int, rows: int) -> Page | None:
    """As LiteLLM, Langfuse, the providers and CloudWatch mark their pages."""
    said: dict[str, Any] = {}
    for holder in (
        keys,
        *(read_keys(keys[name]) for name in ("meta", "pagination") if _is_object(keys, name)),
    ):
        for name, raw in holder.items():
            if (word := name.replace("_", "").lower()) in _PAGING and len(raw) < _LONGEST_CURSOR:
                with suppress(msgspec.DecodeError):
                    said[word] = msgspec.json.decode(raw)
    number, pages = said.get("page"), said.get("totalpages")
    if type(number) is int and type(pages) is int:
        listing = *sorted(keys), pages, str(said.get("total") or said.get("totalitems"))
        return Page(line, listing, number, pages, rows, is_last=number >= pages)
    more = any(said.get(name) for name in _MORE)
    return Page(line, tuple(sorted(keys.keys() & _HOLDERS)), None, None, rows, is_last=not more)


def _is_object(keys: Keys, name: str) -> bool:
    return name in keys and bytes(keys[name])[:1] == b"{"
