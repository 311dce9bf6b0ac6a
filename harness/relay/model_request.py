"""A bot's call to a model, read for what it may cost and for what it shares with the bot's other calls."""

import sys
from bisect import bisect_left
from decimal import Decimal
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec
from msgspec import structs

from harness.billing.price import tariff
from harness.billing.reserve import worst_case
from harness.core.errors import HarnessError
from harness.known_bots.claude_code import as_anthropic_reads
from harness.known_bots.find import KNOWN_BOTS
from harness.prices.offers import Offer
from harness.relay.exchange import BotRequest
from harness.relay.routes import ModelCall
from harness.wire.parts import values_under
from harness.wire.sent import ParsedRequest, read_request

_BLOCK = 256  # characters; a shared prefix is known to within this many
_LARGEST_CONTEXT, _LARGEST_OUTPUT = 1_050_000, 128_000  # for a model whose limits the price book lacks
_IMAGE_TOKENS = 5_000  # a small file can hold many pixels
_ANSWERED_LATER = ("background", "deferred")  # at OpenAI and at xAI
_MALFORMED = (ValueError, TypeError, AttributeError, LookupError, RecursionError)

# The texts before the model's first turn, which each turn of a conversation repeats.
OpeningTexts = frozenset[str]


class PromptShape(NamedTuple):
    """A prompt without its text: a running hash at the end of each block."""

    hashes: list[int]
    ends: list[int]  # in characters
    breakpoints: list[int]  # in characters
    long_end: int  # of the last breakpoint that asks for the long lifetime

    @property
    def size(self) -> int:
        return self.ends[-1] if self.ends else 0

    def shared_with(self, other: "PromptShape") -> int:
        """The characters of the prefix that they have in common."""
        blocks = range(min(len(self.hashes), len(other.hashes)))
        equal = bisect_left(blocks, True, key=lambda block: self.hashes[block] != other.hashes[block])
        return self.ends[equal - 1] if equal else 0


class ModelRequest(NamedTuple):
    model: str  # as the bot names it
    effort: str | None
    shape: PromptShape
    settings: dict[str, dict[str, str]]
    opening: OpeningTexts
    previous: str | None
    continues: bool  # the provider holds the start of its conversation
    implicit_breakpoint: bool  # it leaves on any breakpoint that the provider adds at the end
    most_prompt: int  # tokens
    output_cap: int | None
    answers: int
    tier: str | None
    region: str | None
    fallbacks: tuple[str, ...]  # models on which the server may run it again
    lists_all: bool = False  # it is a known bot's, which then prints every finding in its own list

    @property
    def asks_long_lifetime(self) -> bool:
        return self.shape.long_end > 0

    def reservation(self, offer: Offer) -> Decimal:
        """The most that it can cost on one model, short of the provider's own tools."""
        model = offer.model
        if not offer.free and tariff(model, None, self.tier, self.region) is None:
            terms = " and ".join(repr(word) for word in (self.tier, self.region) if word)
            raise HarnessError(
                f"The price book has no rate for {model.name} at {terms}, so no cap can hold. Add it with"
                " --prices FILE."
            )
        context = model.max_input or model.context or _LARGEST_CONTEXT
        prompt = context if self.continues else min(self.most_prompt, context)
        output = self.output_cap or model.max_output or min(context, _LARGEST_OUTPUT)
        asked = structs.replace(offer, tier=self.tier, long=self.asks_long_lifetime)
        return worst_case(asked, prompt, output * self.answers, writes=True, region=self.region)


def read_model_request(call: ModelCall, request: BotRequest) -> tuple[ModelRequest, dict[str, Any]]:
    """Returns it with its body. Raises HarnessError for a request that cannot be followed to its cost."""
    try:
        body = msgspec.json.decode(request.body, type=dict)
        sent = read_request(call.row(body) | {"body": body}, 0)
    except _MALFORMED as error:
        raise HarnessError(f"A request to {request.path} is not well formed: {error}.") from error
    if not (model := sent.model):
        raise HarnessError(f"A request to {request.path} names no model, so it has no price.")
    for field in filter(body.get, _ANSWERED_LATER):
        raise HarnessError(
            f"The bot sets `{field}`, so its answer would come later, where harness cannot see what it cost."
            " Turn that off for the comparison, or compare saved findings."
        )
    sent = as_anthropic_reads(sent)
    return ModelRequest(
        model=model.removeprefix("models/"),
        effort=_effort(sent),
        shape=_shape(sent),
        settings=sent.settings,
        opening=_opening(sent),
        previous=sent.previous,
        continues=sent.continues,
        implicit_breakpoint=not sent.explicit and sent.form != "messages",
        # No token is shorter than a byte.
        most_prompt=len(request.body)
        + _IMAGE_TOKENS * sum(part.kind == "image" for part in sent.parts)
        + 300,
        output_cap=sent.output_cap,
        answers=sent.choices,
        tier=sent.tier,
        region=sent.region,
        fallbacks=_fallbacks(body, model),
        lists_all=any(bot.lists_all(sent) for bot in KNOWN_BOTS),
    ), body


def _opening(sent: ParsedRequest) -> OpeningTexts:
    first_parts = takewhile(lambda part: part.speaker != "assistant", sent.parts)
    return frozenset(sys.intern(part.text) for part in first_parts)  # so that all its turns share one copy


def _fallbacks(body: dict[str, Any], model: str) -> tuple[str, ...]:
    """Anthropic's `fallbacks`, and OpenRouter's `models`."""
    listed = body.get("fallbacks") or body.get("models")
    if listed == "default":  # the server chooses; it is taken to cost no more than the one requested
        return (model,)
    named = listed if isinstance(listed, list) else []
    return (*(name for name in named if isinstance(name, str)), *values_under(named, {"model"}))


def _effort(sent: ParsedRequest) -> str | None:
    on, effort, budget = sent.thinking
    if on is False:
        return "no thinking"
    return effort or (f"{budget:,} thinking tokens" if budget else None)


def _shape(sent: ParsedRequest) -> PromptShape:
    hashes, ends, breakpoints = [], [], []
    running = size = long_end = 0
    for part in (*sent.tools, *sent.parts):
        running = hash((running, part.speaker))
        for start in range(0, len(part.text), _BLOCK):
            block = part.text[start : start + _BLOCK]
            running, size = hash((running, block)), size + len(block)
            hashes.append(running)
            ends.append(size)
        if part.markers:
            breakpoints.append(size)
            long_end = size if any(marker.long for marker in part.markers) else long_end
    if sent.end_markers:
        breakpoints.append(size)
    long = sent.long or any(marker.long for marker in sent.end_markers)
    return PromptShape(hashes, ends, breakpoints, size if long else long_end)
