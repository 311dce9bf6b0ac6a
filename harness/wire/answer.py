"""The answer that a reviewer owes."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Struct

from harness.core.change import Side

Verdict = Literal["approve", "request_changes"]


class Finding(Struct, frozen=True):
    file: str
    line: int
    side: Side
    severity: str
    issue: str


class ReviewAnswer(Struct, frozen=True):
    findings: list[Finding]
    verdict: Verdict


def _closed(**properties: Any) -> dict[str, Any]:
    # Strict modes want every key required and no others allowed.
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


SCHEMA = _closed(
    findings={
        "type": "array",
        "items": _closed(
            file={"type": "string"},
            line={"type": "integer"},
            side={"type": "string", "enum": ["new", "old"]},
            severity={"type": "string", "enum": ["low", "medium", "high"]},
            issue={"type": "string"},
        ),
    },
    verdict={"type": "string", "enum": ["approve", "request_changes"]},
)

_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)
NAMED_SCHEMA = {"name": "review", "strict": True, "schema": SCHEMA}  # as OpenAI takes it


def read_review(text: str) -> ReviewAnswer:
    """Raises ValueError. A code fence is allowed: models add one where no schema is enforced."""
    fenced = _FENCED.fullmatch(text)
    try:
        return msgspec.json.decode(fenced[1] if fenced else text, type=ReviewAnswer)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ValueError(str(error)) from error
