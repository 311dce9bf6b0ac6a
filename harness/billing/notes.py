"""What a bill must say of the calls that it did not price as they were requested."""

from collections import Counter
from collections.abc import Iterable

from harness.billing.price import Others
from harness.core.call import Call
from harness.support.text import plural


def alias_note(alias: str, requested: str) -> str:
    return (
        f"Replies name the model {alias!r}, which has no price. They are priced as {requested}, as requested."
    )


def substitution_notes(calls: Iterable[tuple[Call, Others]]) -> list[str]:
    """A sentence for each model that answered in another's place."""
    answered = [(call, others) for call, others in calls if call.usage and not call.unbilled]
    requested = Counter(call.model or "" for call, _ in answered)
    renamed = Counter(
        (call.model or "", call.answered_by, call.answered_by in others)
        for call, others in answered
        if call.answered_by
    )
    return [
        f"{other} answered {count:,} of the {plural(requested[model], 'call')} to {model}, and they are"
        " priced as that. A gateway or a fallback is changing the model."
        if priced
        else alias_note(other, model)
        for (model, other, priced), count in renamed.items()
    ]


def assumed_unbilled_note(calls: int) -> str:
    return (
        f"The provider turned away {plural(calls, 'call')} before any output, as at a rate limit. It does not"
        " say that those are free, but they are taken to be."
    )
