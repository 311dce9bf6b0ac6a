"""What an exchange came to. Classes follow status codes and stop reasons, never a message's wording."""

from typing import Literal, NamedTuple

from msgspec import structs

from harness.bot.stages import Writes
from harness.core.call import Failure, Outcome
from harness.live.client import Exchange
from harness.prices.providers import Provider
from harness.support.text import shorten
from harness.wire.answer import read_review
from harness.wire.replies import Reply, ending, read_reply

_OF_THE_ACCOUNT = (301, 302, 307, 308, 401, 402)
_OF_THE_MODEL = (403, 404)
_OF_THE_REQUEST = (400, 413, 422)
_MODEL_CODES = {"model_not_found", "model_not_supported"}
_TEXT_CODES = {"context_length_exceeded", "request_too_large", "content_filter", "invalid_prompt"}

Next = Literal["wait", "again"]  # retry after a pause, or retry once
# What a rejection is about. `request`: something in it, and the provider does not say what.
Blame = Literal["account", "model", "markers", "request", "text"]
_RETRIED_STOPS: dict[str | None, Next] = {
    "schema_enforcement_failed": "again",
    "insufficient_system_resource": "wait",
}


class Interpretation(NamedTuple):
    outcome: Outcome
    failure: Failure | None = None
    detail: str = ""
    reply: Reply = Reply()
    unbilled: bool = False
    next: Next | None = None
    blame: Blame | None = None


def interpret(exchange: Exchange, writes: Writes, provider: Provider, sent_tokens: int) -> Interpretation:
    """`sent_tokens` is the low end of our count of the text that was sent."""
    if exchange.fault == "unsent":
        return Interpretation("fail", "provider", exchange.body, unbilled=True, blame="account")
    if exchange.fault:
        return Interpretation(
            "unknown", "timeout" if exchange.fault == "timeout" else "provider", exchange.body
        )
    reply = read_reply(exchange.body)
    status = exchange.status or 0
    if not 200 <= status < 300 or (reply and reply.error):
        return _rejection(status, exchange.body, reply, provider)
    if reply is None:
        return Interpretation(
            "unknown", "provider", f"HTTP {status} with a body that is no reply: {_excerpt(exchange.body)}"
        )
    return _ended(reply, writes, provider, sent_tokens)


def _ended(reply: Reply, writes: Writes, provider: Provider, sent_tokens: int) -> Interpretation:
    usage = reply.usage
    outcome, failure = ending(reply.stop)
    if usage and usage.read is None and provider.omits_zero_read:
        reply = structs.replace(reply, usage=structs.replace(usage, read=0))
    if failure == "refusal":
        billed = provider.unbilled_refusals_except
        free = (
            billed is not None and reply.refusal_category not in billed and bool(usage and usage.output == 0)
        )
        return Interpretation(
            "fail", failure, f"the model refused ({reply.refusal_category or reply.stop})", reply, free
        )
    if usage and usage.prompt is not None and usage.prompt < sent_tokens / 2:
        detail = f"the server cut the prompt: it reports {usage.prompt:,} of about {sent_tokens:,} tokens"
        return Interpretation("fail", "provider", f"{detail}; give it a larger context", reply)
    if failure == "truncation":
        if writes == "probe":  # only its usage matters
            return Interpretation("pass", reply=reply)
        return Interpretation(
            "fail", failure, "the answer was cut off; raise --max-output-tokens, or lower --effort", reply
        )
    if outcome != "pass":
        detail = f"it ended with {reply.stop!r}" if reply.stop else "the reply does not say that it finished"
        return Interpretation(
            "fail", failure or "provider", detail, reply, next=_RETRIED_STOPS.get(reply.stop)
        )
    return _answered(reply, writes)


def _answered(reply: Reply, writes: Writes) -> Interpretation:
    try:
        if writes == "findings":
            read_review(reply.text)
        elif writes != "probe" and not reply.text.strip():
            raise ValueError("it is empty")
    except ValueError as error:
        return Interpretation(
            "fail",
            "schema",
            f"the answer is not a valid {'review' if writes == 'findings' else writes}:"
            f" {_excerpt(str(error))}",
            reply,
            next="again",
        )
    return Interpretation("pass", reply=reply)


def _rejection(status: int, body: str, reply: Reply | None, provider: Provider) -> Interpretation:
    error = reply.error if reply else None
    said = str(error.get("message", error)) if error else body
    detail = (
        f"HTTP {status}: {'a redirect, which is not followed' if 300 <= status < 400 else _excerpt(said)}"
    )
    reply = reply or Reply()
    blame = _blame(status, reply.error_codes, said, provider)
    if status < 300 and error and isinstance(error.get("code"), int):  # an error inside HTTP 200
        status = error["code"]
    usage = reply.usage
    # Only the provider's own error counts as documented: an HTML page comes from something in between.
    unbilled = error is not None and status in provider.unbilled and (usage is None or usage.charged == 0)
    retry = status in provider.retry and blame is None
    return Interpretation("fail", "provider", detail, reply, unbilled, "wait" if retry else None, blame)


def _blame(status: int, codes: set[str], said: str, provider: Provider) -> Blame | None:
    if status in _OF_THE_ACCOUNT or any(
        spent in code for spent in provider.spent_quota_codes for code in codes
    ):
        return "account"
    if status in _OF_THE_MODEL or codes & _MODEL_CODES:
        return "model"
    if status not in _OF_THE_REQUEST:
        return None
    if status == 413 or codes & _TEXT_CODES:
        return "text"
    # The names of our own fields, which no rewording of a message changes.
    return "markers" if "cache_control" in said or "prompt_cache_breakpoint" in said else "request"


def _excerpt(text: str) -> str:
    return shorten(" ".join(text[:2000].split()), 200)
