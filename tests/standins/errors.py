"""Failures, in each provider's shape."""

from dataclasses import dataclass, field

from tests.standins.streams import failure_event

HTML = (
    "<!DOCTYPE html>\n<html><head><title>Bad Gateway</title></head><body><h1>Bad Gateway</h1></body></html>"
)
# Anthropic's type, OpenAI's code and Google's status.
NAMES = {
    400: ("invalid_request_error", "invalid_request", "INVALID_ARGUMENT"),
    401: ("authentication_error", "invalid_api_key", "UNAUTHENTICATED"),
    402: ("billing_error", "quota_exceeded", "RESOURCE_EXHAUSTED"),
    404: ("not_found_error", "not_found", "NOT_FOUND"),
    429: ("rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED"),
    500: ("api_error", "server_error", "INTERNAL"),
    503: ("api_error", "server_is_overloaded", "UNAVAILABLE"),
    529: ("overloaded_error", "server_is_overloaded", "UNAVAILABLE"),
}


@dataclass(frozen=True)
class Response:
    status: int
    body: object  # text is sent as it is, anything else as JSON
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Stream:
    events: list
    whole: bool = True  # or the connection closes after them, with no last chunk
    headers: dict = field(default_factory=dict)
    status = 200


def error(provider, status, message):
    kind, code, google_status = NAMES[status]
    if provider == "anthropic":
        body = {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_standin"}
    elif provider == "gemini":
        body = [{"error": {"code": status, "message": message, "status": google_status}}]
    elif provider == "openrouter":
        body = {"error": {"code": status, "message": message}}
    elif provider == "local":
        body = {"error": {"code": status, "message": message, "type": kind}}
    else:
        kind = "server_error" if status >= 500 else "requests" if status == 429 else "invalid_request_error"
        body = {"error": {"message": message, "type": kind, "param": None, "code": code}}
    return Response(status, body)


def rate_limit(call, seconds):
    return Response(429, error(call.provider, 429, "Rate limit reached.").body, {"Retry-After": str(seconds)})


def spent_quota(call):
    if call.provider in ("openrouter", "deepseek", "copilot"):
        return error(call.provider, 402, "Insufficient balance.")
    spent = error(call.provider, 429, "You exceeded your current quota.")
    if call.provider == "anthropic":
        spent.body["error"]["details"] = {"error_code": "enforced_spend_limit_reached"}
    elif call.provider == "gemini":
        violations = [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]
        failure = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": violations}
        spent.body[0]["error"]["details"] = [failure]
    else:
        spent.body["error"] |= {"type": "insufficient_quota", "code": "insufficient_quota"}
    return spent


def error_in_200(call):
    message = "The upstream model failed."
    if call.api == "responses":
        failed = {"id": "resp_standin", "object": "response", "status": "failed", "output": [], "usage": None}
        body = failed | {"error": {"code": "server_error", "message": message}}
    else:
        body = error(call.provider, 500, message).body
        body = body[0] if call.provider == "gemini" else body
    return Stream([failure_event(call, body)]) if call.streamed else Response(200, body)


# The faults that take the place of an answer, and so leave the cache alone.
FAILURES = {
    "429": lambda call, _: rate_limit(call, 0),
    "429-slow": lambda call, _: rate_limit(call, 1),
    "quota": lambda call, _: spent_quota(call),
    "500": lambda call, _: error(call.provider, 500, "Internal server error."),
    "503": lambda call, _: error(call.provider, 503, "Service unavailable."),
    "529": lambda call, _: error(call.provider, 529, "Overloaded."),
    "drop": lambda *_: None,
    "html": lambda *_: Response(502, HTML, {"Content-Type": "text/html"}),
    "html-200": lambda *_: Response(200, HTML, {"Content-Type": "text/html"}),
    "broken-body": lambda *_: Response(200, '{"id": "standin", "usage": {'),
    "error-in-200": lambda call, _: error_in_200(call),
    "echo-key": lambda call, options: error(call.provider, 400, f"Bad request from key {options.key}."),
    "redirect": lambda _, options: Response(307, "", {"Location": options.redirect_to}),
}
