"""A bot's own word, in JSON that holds no finding, that it did not make the review.

Beside a finding the same words mean only that the change did not pass.
"""

from typing import Any

from harness.quality.json_finding import plain_key

_STATES = ("status", "state", "outcome", "result", "conclusion")
_FAILED = ("failed", "failure", "error", "errored", "timeout", "timedout", "aborted", "cancelled", "canceled")
_FALSE_WHEN_FAILED = ("success", "succeeded", "ok", "completed", "reviewed")


def failure_in(document: Any, *, may_hold_findings: bool = False) -> Any:
    """What it says of the failure. None if it reports none."""
    if not isinstance(document, dict):
        return None
    fields = {plain_key(key): value for key, value in document.items()}
    if may_hold_findings:
        return fields.get("error")
    if said := fields.get("error") or fields.get("errors"):
        return said
    for key, value in fields.items():
        has_failed_state = key in _STATES and type(value) is str and plain_key(value) in _FAILED
        if has_failed_state or (key in _FALSE_WHEN_FAILED and value is False):
            return fields.get("message") or f"{key} is {str(value).lower()}"
    return "its SARIF run was not successful" if _has_failed_run(fields.get("runs")) else None


def _has_failed_run(runs: Any) -> bool:
    invocations = (each for run in _objects(runs) for each in _objects(run.get("invocations")))
    return any(each.get("executionSuccessful") is False for each in invocations)


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
