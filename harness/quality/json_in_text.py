"""The JSON values in what a bot printed, and the text around them."""

import json
import re
from typing import Any, NamedTuple

# Not `[P1]` or `[INFO]`, and not a link.
_START = re.compile(r"^[ \t]*(?:```(?:json)?[ \t]*)?(\{\s*[\"}]|\[\s*[{\"\]]|[{\[]\s*\Z)", re.MULTILINE)
_FENCE = re.compile(r"```(?:json[l5c]?)?")
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4})(?:\\u[dD][c-fC-F][0-9a-fA-F]{2})?|\\.|\},[ \t]*(?=\{)")
_BROKEN_TRIES = 20


class JsonInText(NamedTuple):
    values: list[Any]
    spans: list[tuple[int, int]]
    around: str  # without the code fences
    broken: str | None  # why, if the text is all one value and that is broken


def split_json(text: str) -> JsonInText:
    """A value counts only if it starts a line."""
    decode = json.JSONDecoder(strict=False).raw_decode
    values, spans = [], []
    at = faults = 0
    while faults < _BROKEN_TRIES and (match := _START.search(text, at)):
        try:
            value, at = decode(text, match.start(1))
        except (ValueError, RecursionError) as error:
            if not _FENCE.sub("", text[: match.start(1)]).strip():
                why = getattr(error, "msg", "it is too deep or too long")
                return JsonInText([], [], "", why.removesuffix(" at").lower())
            at, faults = match.end(), faults + 1
        else:
            values.append(value)
            spans.append((match.start(1), at))
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    around = "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return JsonInText(values, spans, _FENCE.sub("", around).strip(), None)


def unfolded(text: str, spans: list[tuple[int, int]]) -> str:
    """With each object of a list, and each line inside a JSON string, on a line that can be pointed at."""
    pieces, at = [], 0
    for start, end in spans:
        pieces += [text[at:start], _ESCAPE.sub(_unescaped, text[start:end])]
        at = end
    return "".join([*pieces, text[at:]])


def _unescaped(match: re.Match[str]) -> str:
    if match[0].startswith("}"):
        return "},\n"
    character: str = json.loads(f'"{match[0]}"')
    return character.encode(errors="replace").decode()  # half of a surrogate pair is no text
