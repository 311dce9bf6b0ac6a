"""What an exchange came to, for the money and for whoever asked."""

from typing import Literal, NamedTuple

from msgspec import structs

from harness.bot.stages import Writes
from harness.core.call import Failure, Outcome
from harness.live.exchange import Exchange
from harness.prices.providers import Provider
from harness.wire.answer import read_review
from harness.wire.errors import ErrorKind, read_error
from harness.wire.replies import Reply, ending, read_reply

Next = Literal["wait", "again"]  # retry after a pause, or retry once
_RETRIED_STOPS: dict[str | None, Next] = {
    "schema_enforcement_failed": "again",
    "insufficient_system_resource": "wait",
}
_QUOTED_CHARACTERS = 10_000  # the account shortens a detail further, once it has hidden the secrets


class Interpretation(NamedTuple):
    outcome: Outcome
    failure: Failure | None = None
    detail: str = ""
    reply: Reply = Reply()
    unbilled: bool = False
    next: Next | None = None
    error: ErrorKind | None = None
    assumed_unbilled: bool = False


def interpret(exchange: Exchange, writes: Writes, provider: Provider, sent_tokens: int) -> Interpretation:
    """`sent_tokens` is the low end of our count of the text that was sent."""
    if exchange.fault in ("unsent", "network"):
        error: ErrorKind = "account" if exchange.fault == "network" else "outage"
        return Interpretation("fail", "provider", exchange.body, unbilled=True, error=error)
    if exchange.fault:
        failure: Failure = "timeout" if exchange.fault == "timeout" else "provider"
        return Interpretation("unknown", failure, exchange.body, error="outage")
    reply, status = read_reply(exchange.body), exchange.status or 0
    if not 200 <= status < 300 or (reply and reply.error):
        return _rejection(exchange, reply or Reply(), provider)
    if exchange.broke and not (reply and reply.usage and reply.usage.output is not None):
        return Interpretation("fail", "provider", exchange.broke, reply or Reply(), error="outage")
    if reply is None:
        detail = f"HTTP {status} with a body that is no reply: {exchange.body[:_QUOTED_CHARACTERS]}"
        return Interpretation("unknown", "provider", detail, error="outage")
    result = _ended(reply, writes, provider, sent_tokens)
    return result._replace(error="outage") if result.failure == "provider" else result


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
            f"the answer is not a valid {'review' if writes == 'findings' else writes}: {error}",
            reply,
            next="again",
        )
    return Interpretation("pass", reply=reply)


def _rejection(exchange: Exchange, reply: Reply, provider: Provider) -> Interpretation:
    status = exchange.status or 0
    kind, meant, message = read_error(status, reply.error, exchange.body)
    said = "a redirect, which is not followed" if 300 <= status < 400 else message[:_QUOTED_CHARACTERS]
    unused = _is_unused(exchange, reply)
    if kind == "rate_limit" and not unused:
        kind = "outage"  # it broke a stream like any other
    # Only the provider's own error counts as documented: an HTML page comes from something in between.
    documented = reply.error is not None and meant in provider.unbilled
    unbilled = unused and (documented or kind != "outage")
    retry = kind == "rate_limit" or (kind == "outage" and meant in provider.retry)
    return Interpretation(
        "fail",
        "provider",
        f"HTTP {status}: {said}",
        reply,
        unbilled=unbilled,
        next="wait" if retry else None,
        error=kind,
        assumed_unbilled=unbilled and not documented and not provider.local,
    )


def _is_unused(exchange: Exchange, reply: Reply) -> bool:
    """Whether the error came before any output. A gateway's own charge settles that."""
    usage = reply.usage
    if usage and usage.charge is not None:
        return not usage.charge
    return not (exchange.wrote or reply.text or (usage and usage.output))
