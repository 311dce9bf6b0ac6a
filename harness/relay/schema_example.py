"""A small value that fits a JSON schema, with one item in each list, so that a review has one finding."""

import re
from math import ceil, floor
from typing import Any

from harness.core.call import PLACEHOLDER
from harness.core.schema import referred

_FORMATS = {
    "date-time": "2000-01-01T00:00:00Z",
    "date": "2000-01-01",
    "time": "00:00:00Z",
    "duration": "P1D",
    "email": "nobody@example.invalid",
    "hostname": "example.invalid",
    "uri": "https://example.invalid/",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "ipv4": "192.0.2.1",
}
# SDKs move the bounds that a provider refuses into the description, and still hold the answer to them.
_BOUND = re.compile(
    r"\b((?:min|max)(?:imum|Length|Items)|exclusiveM(?:in|ax)imum|multipleOf)(?:: |=)(-?\d+(?:\.\d+)?)"
)
_LONGEST = 10_000
_MOST_VALUES = 10_000


def example(schema: dict[str, Any], path: str | None = None, *, required_only: bool = False) -> Any:
    """`path` is a file of the diff under review, since bots drop findings about any other."""
    return _Example(schema, path, required_only).value(schema, "", ())


def names_a_file(name: str) -> bool:
    return "file" in name.lower() or "path" in name.lower()


class _Example:
    def __init__(self, root: dict[str, Any], path: str | None, required_only: bool) -> None:
        self._root, self._path, self._required_only, self._values = root, path, required_only, 0

    def value(self, schema: Any, name: str, within: tuple[str, ...]) -> Any:
        """`within` holds the references being followed, so that a schema which refers to itself ends."""
        self._values += 1
        if not isinstance(schema, dict) or self._values > _MOST_VALUES:
            return PLACEHOLDER
        if reference := schema.get("$ref"):
            if within.count(reference) > 1:
                return None
            return self.value(referred(self._root, reference), name, (*within, reference))
        if "const" in schema:
            return schema["const"]
        if schema.get("enum"):
            return schema["enum"][0]
        if options := schema.get("anyOf") or schema.get("oneOf"):
            best = min(options, key=lambda option: (_recurs(option, within), _type(option) == "null"))
            return self.value(best, name, within)
        if parts := schema.get("allOf"):
            values = [self.value(part, name, within) for part in parts]
            return (
                {k: v for value in values for k, v in value.items()}
                if isinstance(values[0], dict)
                else values[0]
            )
        bounds = {key: float(bound) for key, bound in _BOUND.findall(str(schema.get("description")))}
        return self._typed(bounds | schema, name, within)

    def _typed(self, schema: dict[str, Any], name: str, within: tuple[str, ...]) -> Any:
        match _type(schema):
            case "object":
                required = schema.get("required", ())
                return {
                    key: self.value(own, key, within)
                    for key, own in schema.get("properties", {}).items()
                    if key in required or not (self._required_only or _recurs(own, within))
                }
            case "array":
                return self._array(schema, name, within)
            case "integer" | "number" as kind:
                return _number(schema, whole=kind == "integer", top="confidence" in name or "score" in name)
            case "boolean":
                return True
            case "null":
                return None
        return self._string(schema, name)

    def _string(self, schema: dict[str, Any], name: str) -> str:
        if formatted := _FORMATS.get(str(schema.get("format"))):
            return formatted
        text = self._path if self._path and names_a_file(name) else PLACEHOLDER
        shortest, longest = int(schema.get("minLength", 0)), int(schema.get("maxLength", _LONGEST))
        return text.ljust(min(shortest, _LONGEST), ".")[:longest]

    def _array(self, schema: dict[str, Any], name: str, within: tuple[str, ...]) -> list[Any]:
        if fixed := schema.get("prefixItems"):
            return [self.value(item, name, within) for item in fixed]
        item = schema.get("items")
        size = max(int(schema.get("minItems", 0)), not _recurs(item, within))
        size = min(size, int(schema.get("maxItems", size)), _MOST_VALUES)
        return [self.value(item, name, within) for _ in range(size)]


def _recurs(schema: Any, within: tuple[str, ...]) -> bool:
    return isinstance(schema, dict) and schema.get("$ref") in within


def _type(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "string"
    kind = schema.get("type", "object" if "properties" in schema else "string")
    kinds = [str(one).lower() for one in (kind if isinstance(kind, list) else [kind])]  # Gemini writes OBJECT
    return min(kinds, key="null".__eq__)


def _number(schema: dict[str, Any], *, whole: bool, top: bool) -> float:
    """One, or the nearest allowed. A confidence takes its `top`, since bots drop doubtful findings."""
    above, below = schema.get("exclusiveMinimum"), schema.get("exclusiveMaximum")
    low, high = schema.get("minimum", above), schema.get("maximum", below)
    number = high if top and high is not None else 1
    number = number if low is None else max(number, low)
    number = number if high is None else min(number, high)
    if number in (above, below):
        inward = 1 if number == above else -1
        number = (low + high) / 2 if low is not None and high is not None and not whole else number + inward
    if step := schema.get("multipleOf", 1 if whole else None):
        up = ceil(number / step) * step
        number = up if high is None or up < high + (below is None) * 1e-9 else floor(number / step) * step
    return int(number) if whole else float(number)
