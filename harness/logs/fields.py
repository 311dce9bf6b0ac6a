"""The user's own names for parts of a row: `--field NAME=PATH` and `--by PATH`."""

from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

import msgspec

from harness.core.errors import HarnessError, choose
from harness.logs.call import LoggedCall
from harness.support.text import shorten
from harness.support.times import log_time

COUNTS = ("prompt", "fresh", "read", "write", "write_long", "output")
LABELS = ("model", "review", "agent", "role", "provider", "pr")  # these also apply to a format that is known
FIELDS = (*COUNTS, *LABELS, "time", "id", "tier", "charge", "ignore")
INPUT_RULE = "prompt= if the input count includes cached tokens, or fresh= if it does not"
OWN = ("review", "agent", "role")  # where a reader finds these, `--by` does not look for a key of the name
LABEL = 200  # characters
WRAPPERS = ("response", "message", "payload", "info")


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


def require_found(fields: Mapping[str, str], found: Set[str]) -> None:
    """`found` are the paths that some row has."""
    for name, path in fields.items():
        parts = path.split("+") if name in COUNTS else [path]
        if name != "ignore" and (missing := [part for part in parts if part not in found]):
            raise HarnessError(
                f"--field {name}={path}: no row has {missing[0]!r}. Name a key of the rows, with dots"
                " for nested ones."
            )


class UserFields:
    """Applies the user's labels and groups to the calls of any format."""

    def __init__(self, fields: Mapping[str, str], by: Sequence[str], found: set[str]) -> None:
        """Each path that a row has is added to `found`."""
        self._labels = {name: path for name, path in fields.items() if name in (*LABELS, "time")}
        self._by, self._found = by, found
        self.need_rows = bool(by or self._labels)

    def apply(self, call: LoggedCall, source: bytes | msgspec.Raw | Mapping[str, Any]) -> None:
        own = ("model", "day", *(name for name in OWN if name in self._by and getattr(call, name)))
        relabels = self._labels and call.format != "mapped"  # that reader has applied them
        if not relabels and all(name in own for name in self._by):
            return  # the row need not be decoded
        row = source if isinstance(source, Mapping) else msgspec.json.decode(source)
        if relabels:
            self._relabel(call, row)
        call.groups = tuple(
            None if path in own or path in self._labels else label(lookup(row, path)) for path in self._by
        )

    def _relabel(self, call: LoggedCall, row: Mapping[str, Any]) -> None:
        labels = self._labels
        if "review" in labels:
            call.scopes = call.summed_in
        for name, path in labels.items():
            if (value := lookup(row, path)) is not None:
                self._found.add(path)
            if name == "time":
                call.at = log_time(value)
            elif value is not None or name != "model":
                setattr(call, name, label(value))
        if "model" in labels:
            call.requested = None
        if "agent" in labels and "role" not in labels:
            call.role = None  # the producer's own word would hide the user's in the split by agent


def lookup(row: Mapping[str, Any], path: str) -> Any:
    """A dotted path, in the row or in the reply that it wraps. None if it is absent or empty."""
    value = _follow(row, path)
    for wrapper in WRAPPERS:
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
