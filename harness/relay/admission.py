"""Which of a bot's requests the relay takes, in a rehearsal as in a run that forwards them."""

from decimal import Decimal
from typing import Any, NamedTuple

from harness.core.errors import HarnessError
from harness.core.money import ZERO
from harness.prices.offers import Offer
from harness.relay.exchange import BotRequest
from harness.relay.model_request import ModelRequest, OpeningTexts, read_model_request
from harness.relay.routes import ModelCall, route
from harness.relay.upstream import Upstream, carries, is_forwarded
from harness.support.text import shorten

NOT_SERVED = 404


class Refused(Exception):
    def __init__(self, status: int, why: str, *, model_call: bool) -> None:
        super().__init__(why)
        self.status, self.model_call = status, model_call
        self.conversation: OpeningTexts | None = None  # where its prompt was read


class AdmittedCall(NamedTuple):
    route: ModelCall
    request: ModelRequest
    body: dict[str, Any]
    offer: Offer
    reservation: Decimal


def unserved(request: BotRequest) -> str:
    return f"{request.method} {shorten(request.path, 100)}"


def admit_request(request: BotRequest, secret: str, upstream: Upstream) -> tuple[str, AdmittedCall | None]:
    """Whom it is addressed to, and the call if it is not one of the free requests. Raises Refused."""
    asked = route(request)
    paid = isinstance(asked, ModelCall)
    if asked is None:
        why = f"Only model calls, token counts and model listings are forwarded, not {request.path}."
        raise Refused(NOT_SERVED, why, model_call=False)
    read = None
    try:
        provider = upstream.provider(asked.seller)
        if not carries(request, secret):
            variable = provider.key_variable if asked.seller == provider.name else "its usual variable"
            why = f"The bot sent a key or login of its own. Have it take its key from {variable}."
            raise Refused(401, why, model_call=paid)
        if not is_forwarded(request):
            raise Refused(
                NOT_SERVED, f"{request.path} is no address of {provider.name}'s API.", model_call=paid
            )
        if not isinstance(asked, ModelCall):
            return asked.seller, None
        read, body = read_model_request(asked, request)
        offer = upstream.offer(asked.seller, read.model)
        offers = [offer, *(upstream.offer(asked.seller, model) for model in read.fallbacks)]
        reservation = sum(map(read.reservation, offers), ZERO)
        return asked.seller, AdmittedCall(asked, read, body, offer, reservation)
    except HarnessError as error:
        refused = Refused(400, str(error), model_call=paid)
        refused.conversation = read.opening if read else None
        raise refused from error
