"""The user's own names for parts of a row: `--field NAME=PATH` and `--by PATH`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from harness.core.errors import HarnessError, choose
from harness.logs.call import LoggedCall
from harness.support.text import shorten

COUNTS = ("prompt", "fresh", "read", "write", "write_long", "output")
LABELS = ("model", "review", "agent", "role", "provider", "pr")  # these also apply to a format that is known
FIELDS = (*COUNTS, *LABELS, "time", "id", "tier", "charge")
INPUT_RULE = "prompt= if the input count includes cached tokens, or fresh= if it does not"
OWN = ("review", "agent", "role")  # where a reader finds these, `--by` does not look for a key of the name
LABEL = 200  # characters
_WRAPPERS = ("response", "message", "payload", "info")


def read_fields(given: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    """From a mapping, or from NAME=PATH texts."""
    pairs = given.items() if isinstance(given, Mapping) else (text.partition("=")[::2] for text in given)
    fields: dict[str, str] = {}
    for name, path in pairs:
        if name.strip().lower() == "input":
            raise HarnessError(f"--field input={path}: say what it counts. Use {INPUT_RULE}.")
        name = choose("--field", name, dict(zip(FIELDS, FIELDS, strict=True)))
        if not path.strip() or name in fields:
            raise HarnessError(f"--field {name}: give it once, with a key of the rows: --field {name}=KEY.")
        fields[name] = path.strip()
    if maps_counts(fields):
        if ("prompt" in fields) == ("fresh" in fields):
            raise HarnessError(f"--field: map the input count, once. Use {INPUT_RULE}.")
        if "output" not in fields:
            raise HarnessError("--field: map the output count too, reasoning included: --field output=KEY.")
    elif stray := fields.keys() - set(LABELS) - {"time"}:
        raise HarnessError(f"--field {min(stray)} needs the counts mapped too: output=, and {INPUT_RULE}.")
    return fields


def maps_counts(fields: Mapping[str, str]) -> bool:
    return any(name in fields for name in COUNTS)


def lookup(row: Mapping[str, Any], path: str) -> Any:
    """A dotted path, in the row or in the reply that it wraps. None if it is absent or empty."""
    value = _follow(row, path)
    for wrapper in _WRAPPERS:
        if value is None and wrapper in row:
            value = _follow(row[wrapper], path)
    return None if value == "" else value


def _follow(node: Any, path: str) -> Any:
    if isinstance(node, str) and node[:1] in ("{", "["):  # databases and CSVs hold objects as JSON text
        with suppress(msgspec.DecodeError):
            node = msgspec.json.decode(node)
    if isinstance(node, list):
        node = {str(index): item for index, item in enumerate(node)}
    if not isinstance(node, dict):
        return None
    if path in node:  # a key may have dots of its own
        return node[path]
    key, dot, rest = path.partition(".")
    return _follow(node.get(key), rest) if dot else None


def own_value(call: LoggedCall, name: str, file: str) -> str | None:
    """What `--by` can name besides the keys of a row."""
    if name in ("session", "thread", "trace", "conversation"):
        return call.review
    if name == "file":
        return label(file)
    return label(getattr(call, name)) if name in (*OWN, "outcome", "format", "provider", "pr") else None


def label(value: Any) -> str | None:
    if value is None:
        return None
    if type(value) is str and len(value) <= LABEL:
        return value
    return shorten(value if isinstance(value, str) else msgspec.json.encode(value).decode(), LABEL)
