"""A file of request bodies, each with the offer that would serve it."""

from functools import cache
from pathlib import Path

import msgspec

from harness.core import limits
from harness.core.errors import HarnessError
from harness.known_bots.claude_code import as_anthropic_reads
from harness.prices import forms
from harness.prices.book import Book
from harness.prices.offers import Offer, resolve
from harness.prices.providers import providers
from harness.support.files import display, read_blocks
from harness.support.jsonl import json_rows
from harness.wire.sent import ParsedRequest, read_request


def read_requests(
    path: str | Path, book: Book, model: str | None = None, provider: str | None = None
) -> list[tuple[ParsedRequest, Offer]]:
    """`model` and `provider` replace what the requests say."""
    name, requests, texts = display(path), list[tuple[ParsedRequest, Offer]](), dict[str, str]()
    offer = cache(lambda *wanted: _offer(book, *wanted))
    size = 0
    for line, row in json_rows(read_blocks(path), name):
        if len(requests) == limits.REQUESTS or (size := size + len(row)) > limits.REQUESTS_BYTES:
            raise HarnessError(
                f"{name}: over the limit of {limits.REQUESTS:,} requests or"
                f" {limits.REQUESTS_BYTES // limits.MB} MB. Check fewer reviews at once."
            )
        try:
            sent = _with_shared_texts(read_request(msgspec.json.decode(row), line), texts)
            if not (named := model or sent.model):
                raise HarnessError("names no model. Pass --model.")
            served = offer(named, provider or _seller(book, named, sent))
            requests.append(
                (as_anthropic_reads(sent) if served.provider.name == "anthropic" else sent, served)
            )
        except HarnessError as error:
            raise HarnessError(f"{name}:{line}: {error}") from error
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            why = "it is not JSON" if isinstance(error, msgspec.DecodeError | RecursionError) else error
            raise HarnessError(
                f"{name}:{line}: not a request body: {why}. `harness capture` records a bot's requests."
            ) from error
    if not requests:
        raise HarnessError(f"{name}: holds no request. `harness capture` records those that a bot sends.")
    return requests


def _with_shared_texts(sent: ParsedRequest, texts: dict[str, str]) -> ParsedRequest:
    """Every turn repeats its history, so one copy of each text is kept."""
    for parts in (sent.tools, sent.parts):
        parts[:] = [part._replace(text=texts.setdefault(part.text, part.text)) for part in parts]
    for fields in sent.settings.values():
        fields.update({field: texts.setdefault(text, text) for field, text in fields.items()})
    return sent


def _seller(book: Book, name: str, sent: ParsedRequest) -> str | None:
    """The gateway or cloud that a request's address, markers or model id point to."""
    controls = {marker.control for part in sent.parts for marker in part.markers}
    if (seller := forms.seller(sent.seller or "")) in (*forms.CLOUDS, *forms.GATEWAYS):
        return seller
    if "copilot_cache_control" in controls:
        return "copilot"
    model = book.find(name)
    if model is None or model.host:
        return None
    # Claude's own compatible endpoint does not cache, so a marker in that form is meant for a gateway.
    foreign = model.maker == "anthropic" and sent.form == "chat" and "cache_control" in controls
    listed = name == model.ids.get("openrouter") and (model.maker != "anthropic" or sent.form != "messages")
    return "openrouter" if foreign or listed or model.maker not in providers() else None


def _offer(book: Book, name: str, seller: str | None) -> Offer:
    cloud = forms.seller(seller or "")
    if seller is not None and cloud not in forms.CLOUDS:
        return resolve(book, name, seller, base_url="a gateway" if seller == "openai" else None)
    model = book.model(name, seller)
    if seller is None and (model.host is None or model.host in providers()):
        return resolve(book, name)
    # A cloud or another host has rates of its own, and its maker's cache controls.
    maker = providers().get(model.maker, providers()["openai"])
    controls = maker.controls.get(model.maker, ()) if model.cache.kind == "breakpoint" else ()
    host = msgspec.structs.replace(maker, name=cloud or model.host or maker.name)
    return Offer(host, model, name, maker.api, None, controls)
