"""What a provider's error means. It may arrive as an HTTP status, or inside a 200 reply or stream.

An error is told by its type and code, then by its message, and last by its status. docs/providers.md says
what each kind does to the money and to a review. The names and phrases are from the providers' pages on
errors, the types in openai 3.77 and anthropic 2.25, LiteLLM's proxy, and recorded replies.
"""

import re
from typing import Any, Literal, NamedTuple

from harness.wire.parts import at, values_under

ErrorKind = Literal[
    "rate_limit",
    "outage",  # an overload, a server's error or a broken stream
    "account",  # no credit, a spend limit or a bad key: every other call would meet it too
    "access",  # the key may not do this, and the provider does not say whether it may do anything
    "model",  # no such model, or none for this key
    "text",  # the prompt is too long, or its content is refused
    "markers",  # a cache breakpoint is not allowed
    "request",  # something else in the request
]

# Patterns for a whole type or code. The first that fits any of an error's names decides.
_BY_NAME: dict[ErrorKind, str] = {
    "account": (
        "authentication_error|billing_error|enforced_spend_limit_reached"  # Anthropic
        "|insufficient_quota|credit_balance_exhausted|invalid_api_key|account_deactivated"  # OpenAI
        "|billing_(hard_limit_reached|not_active)|(organization|project)_(spend|usage)_limit_exceeded"
        "|API_KEY_INVALID|.*PerDay.*"  # Gemini; the second is the id of a daily quota
        "|quota_exceeded"  # Copilot
        "|budget_exceeded|expired_key|token_not_found_in_db"  # LiteLLM
    ),
    "model": r"model_not_found|model_not_supported|\w+_model_access_denied",
    "text": (
        "context_length_exceeded|request_too_large|exceed_context_size_error"
        r"|content_filter|invalid_prompt|bio_policy|\w+_policy_violation"
    ),
}
# Anthropic sends all of these as an `invalid_request_error`, and gateways pass on only the words.
_BY_MESSAGE: dict[ErrorKind, str] = {
    "account": (
        "credit balance is too low|reached your specified [\\w ]*usage limit|organization has been disabled"
        "|key limit exceeded|insufficient (balance|credits)"  # OpenRouter and DeepSeek
        "|api key (not valid|expired)|credits are depleted|exceeded its (monthly )?spending cap"  # Gemini
        "|budget has been exceeded|exceededbudget"  # LiteLLM
    ),
    "text": (
        "(prompt|input) is too long|exceed context limit|maximum context length|exceeds the context window"
        "|exceeds the maximum number of tokens|exceeds the available context size|contextwindowexceeded"
        "|request too large for"  # OpenAI, as a 429: it alone is over the limit for a minute
        "|requires moderation"  # OpenRouter, as a 403
    ),
}
_BY_STATUS: dict[int, ErrorKind] = {
    401: "account",
    402: "account",
    403: "access",
    404: "model",
    407: "account",  # a proxy's login
    408: "outage",
    409: "outage",  # the SDKs retry it
    413: "text",
    429: "rate_limit",
}
# The status that each would have had, for an error inside a 200.
_STATUSES = {
    429: "rate_limit_error|rate_limit_exceeded|slow_down|too_many_requests|RESOURCE_EXHAUSTED",
    529: "overloaded_error",
    503: "server_is_overloaded|UNAVAILABLE",
    504: "timeout_error|DEADLINE_EXCEEDED",
    500: "api_error|server_error|INTERNAL",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error|PERMISSION_DENIED",
    404: "not_found_error",
    413: "request_too_large",
    400: r"invalid_\w+|\w*image_\w+|unsupported_\w+|data_residency_mismatch|INVALID_ARGUMENT",
}
_NAME_KEYS = {"code", "type", "error_code", "error_type", "status", "reason", "quotaId"}
_OUR_FIELDS = ("cache_control", "prompt_cache_breakpoint")  # which no rewording of a message changes
# A message may go on to quote the prompt, which can say anything.
_TELLING_CHARACTERS = 300


class ProviderError(NamedTuple):
    kind: ErrorKind
    status: int | None  # inside a 200, the one that it stands for; None if it does not say
    message: str


def read_error(status: int, error: dict[str, Any] | None, body: str) -> ProviderError:
    """`error` is the provider's own object, where the body has one."""
    names = values_under(error, _NAME_KEYS)
    message = str(error.get("message", error)) if error else body
    meant = _status_meant(names) if status < 300 else status
    upstream = str(at(error, "metadata.raw") or "")  # OpenRouter's copy of the upstream's error
    said = f"{message[:_TELLING_CHARACTERS]}\n{upstream[:_TELLING_CHARACTERS]}"
    kind = _told_by_name(names) or _told_by_message(said) or _told_by_status(meant)
    if kind == "model" and meant == 403:  # the model exists, and the key's owner can allow it
        kind = "access"
    if kind == "request" and any(field in message for field in _OUR_FIELDS):
        kind = "markers"
    return ProviderError(kind, meant, message)


def _any_fits(pattern: str, names: list[str]) -> bool:
    return any(re.fullmatch(pattern, name) for name in names)


def _status_meant(names: list[str]) -> int | None:
    for name in names:
        if re.fullmatch(r"[45]\d\d", name):  # as Gemini, OpenRouter and LiteLLM give their code
            return int(name)
    return next((status for status, pattern in _STATUSES.items() if _any_fits(pattern, names)), None)


def _told_by_name(names: list[str]) -> ErrorKind | None:
    return next((kind for kind, pattern in _BY_NAME.items() if _any_fits(pattern, names)), None)


def _told_by_message(message: str) -> ErrorKind | None:
    return next((kind for kind, words in _BY_MESSAGE.items() if re.search(words, message, re.I)), None)


def _told_by_status(status: int | None) -> ErrorKind:
    if status is None or status >= 500:
        return "outage"
    if status < 400:
        return "account"  # a redirect, which is never followed
    return _BY_STATUS.get(status, "request")
