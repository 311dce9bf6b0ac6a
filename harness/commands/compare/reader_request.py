"""The reader's request and its answer, in the API form that today's bot uses."""

import json
from contextlib import suppress
from decimal import Decimal
from email.message import Message
from urllib.parse import quote

import msgspec
from msgspec import structs

from harness.billing.price import tariff
from harness.bot.defaults import takes_effort, thinks
from harness.prices.offers import Offer
from harness.quality.reading import INSTRUCTIONS, numbered
from harness.relay.exchange import BotRequest
from harness.relay.routes import ModelCall
from harness.support.text import decode
from harness.wire.bodies import Json
from harness.wire.replies import read_reply

_OUTPUT_TOKENS = 8_000  # a hundred findings, and some thinking
_LOCAL_OUTPUT_TOKENS = 1_000  # a local server's context is small, and a poor model writes until its cap
# Of the 25 real reviews that the reader was measured on, with the instructions.
_USUAL_PROMPT_TOKENS = 2_000
_USUAL_OUTPUT_TOKENS = 250


def reader_request(
    route: ModelCall, offer: Offer, model: str, review: str, *, plain: bool
) -> tuple[str, Json]:
    """Its path at the relay, and its body. A `plain` one sets no effort, in case a gateway refused that."""
    text, effort = numbered(review), None if plain else _lowest_effort(offer)
    cap = min(
        _LOCAL_OUTPUT_TOKENS if offer.provider.local else _OUTPUT_TOKENS, offer.model.max_output or 10**9
    )
    asked = [{"role": "user", "content": text}]
    body: Json
    if route.form == "gemini":
        settings: Json = {"maxOutputTokens": cap}
        if effort and not model.startswith("gemini-2"):  # those take a budget of tokens, and no level
            settings["thinkingConfig"] = {"thinkingLevel": effort}
        contents = [{"role": "user", "parts": [{"text": text}]}]
        body = {"systemInstruction": {"parts": [{"text": INSTRUCTIONS}]}, "contents": contents}
        return f"/{route.seller}/v1beta/models/{quote(model)}:generateContent", body | {
            "generationConfig": settings
        }
    if route.form == "messages":
        path = "/deepseek/anthropic" if route.seller == "deepseek" else f"/{route.seller}"
        body = {"model": model, "max_tokens": cap, "system": INSTRUCTIONS, "messages": asked}
        return f"{path}/v1/messages", body | ({"output_config": {"effort": effort}} if effort else {})
    if route.form == "responses":
        body = {
            "model": model,
            "max_output_tokens": cap,
            "instructions": INSTRUCTIONS,
            "input": asked,
            "store": False,
        }
        return f"/{route.seller}/v1/responses", body | ({"reasoning": {"effort": effort}} if effort else {})
    messages = [{"role": "system", "content": INSTRUCTIONS}, *asked]
    body = {"model": model, offer.provider.output_cap_field: cap, "messages": messages}
    if effort:
        body |= (
            {"reasoning": {"effort": effort}} if offer.provider.effort_field else {"reasoning_effort": effort}
        )
    return f"/{route.seller}/v1/chat/completions", body


def answer_in(reply: bytes, form: str) -> str:
    """Empty if there is none."""
    if form != "gemini":
        read = read_reply(decode(reply))
        return read.text if read else ""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        parts = json.loads(reply)["candidates"][0]["content"]["parts"]
        return "".join(part.get("text", "") for part in parts if not part.get("thought"))
    return ""


def usual_cost(offer: Offer) -> Decimal | None:
    """Of reading one review. None for a local model."""
    rates = None if offer.free else tariff(offer.model, None, None)
    if rates is None:
        return None
    return rates.input * _USUAL_PROMPT_TOKENS + rates.output * _USUAL_OUTPUT_TOKENS


def _lowest_effort(offer: Offer) -> str | None:
    """Every model with an effort takes `low`. One that thinks only when given an effort gets none."""
    starts_thinking = thinks(structs.replace(offer, effort="low")) and not thinks(offer)
    return None if offer.provider.local or starts_thinking or not takes_effort(offer) else "low"


def signed_request(path: str, body: Json, secret: str, form: str) -> BotRequest:
    headers = Message()
    headers["content-type"] = "application/json"
    if form == "messages":
        headers["x-api-key"] = secret
        headers["anthropic-version"] = "2023-06-01"
    elif form == "gemini":
        headers["x-goog-api-key"] = secret
    else:
        headers["authorization"] = f"Bearer {secret}"
    return BotRequest("POST", path, "", headers, msgspec.json.encode(body))
