"""The table of errors, on each provider's own bodies."""

import pytest

from harness.wire.errors import read_error


def anthropic(kind, message="No.", **more):
    return {"type": kind, "message": message, **more}


def openai(code, kind="invalid_request_error", message="No."):
    return {"type": kind, "code": code, "message": message, "param": None}


def google(code, status, message="No.", *details):
    return {"code": code, "status": status, "message": message, "details": list(details)}


BAD = "invalid_request_error"
PER_MINUTE = "You exceeded your current quota, please check your plan and billing details."
ERRORS = [
    ("account", 400, anthropic(BAD, "Your credit balance is too low to access the Anthropic API.")),
    ("account", 400, anthropic(BAD, "You have reached your specified API usage limits.")),
    ("account", 400, anthropic(BAD, "You have reached your specified workspace API usage limits.")),
    ("account", 429, anthropic("rate_limit_error", details={"error_code": "enforced_spend_limit_reached"})),
    ("account", 401, anthropic("authentication_error")),
    ("account", 402, anthropic("billing_error")),
    ("account", 429, openai("project_spend_limit_exceeded", "insufficient_quota")),
    ("account", 429, openai("credit_balance_exhausted")),
    ("account", 422, openai("422", "budget_exceeded", "Budget has been exceeded!")),
    ("account", 400, openai("400", "None", "ExceededBudget: Crossed spend within team.")),
    ("account", 403, {"code": 403, "message": "Key limit exceeded"}),
    ("account", 400, google(400, "INVALID_ARGUMENT", "No.", {"reason": "API_KEY_INVALID"})),
    ("account", 429, google(429, "RESOURCE_EXHAUSTED", PER_MINUTE, {"quotaId": "RequestsPerDayPerModel"})),
    ("rate_limit", 429, google(429, "RESOURCE_EXHAUSTED", PER_MINUTE, {"quotaId": "RequestsPerMinute"})),
    ("rate_limit", 429, anthropic("rate_limit_error")),
    ("rate_limit", 429, openai("rate_limit_exceeded", "tokens")),
    ("rate_limit", 429, openai("429", "throttling_error")),
    ("outage", 529, anthropic("overloaded_error")),
    ("outage", 500, openai("server_error", "server_error")),
    ("outage", 503, google(503, "UNAVAILABLE")),
    ("outage", 502, {"code": 502, "message": "Provider returned error"}),
    ("text", 400, anthropic(BAD, "prompt is too long: 3333404 tokens > 200000 maximum")),
    ("text", 413, anthropic("request_too_large")),
    ("text", 400, openai("context_length_exceeded")),
    ("text", 400, openai(BAD, message="This model's maximum context length is 1048565 tokens.")),
    ("text", 400, google(400, "INVALID_ARGUMENT", "It exceeds the maximum number of tokens allowed (9).")),
    ("text", 500, openai("500", "None", "litellm.ContextWindowExceededError: too many tokens")),
    ("text", 502, {"code": 502, "message": "Provider error", "metadata": {"raw": "prompt is too long"}}),
    ("model", 404, anthropic("not_found_error")),
    ("model", 404, openai("model_not_found")),
    ("text", 429, openai("rate_limit_exceeded", "tokens", "Request too large for gpt-5.4 on tokens per min")),
    ("model", 401, openai("401", "key_model_access_denied")),
    ("access", 403, anthropic("permission_error")),
    ("markers", 400, anthropic(BAD, "Unknown field: cache_control")),
    ("request", 400, openai("invalid_image_url")),
    ("request", 400, anthropic(BAD, f"messages.0: bad input {'x' * 400} your credit balance is too low")),
]


@pytest.mark.parametrize(("kind", "status", "error"), ERRORS)
def test_an_error_means_the_same_as_a_status_and_inside_a_200(kind, status, error):
    assert [read_error(sent, error, "").kind for sent in (status, 200)] == [kind, kind]


@pytest.mark.parametrize(("status", "kind"), [(429, "rate_limit"), (502, "outage"), (307, "account")])
def test_a_page_that_is_no_providers_error_goes_by_its_status(status, kind):
    assert read_error(status, None, "<html></html>").kind == kind


def test_a_model_that_the_key_may_not_use_is_no_fault_of_the_bots():
    assert read_error(403, openai("model_not_found"), "").kind == "access"
