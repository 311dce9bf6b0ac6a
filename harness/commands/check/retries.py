"""The requests of a capture that only try again, as a bot does when it cannot use a made-up reply."""

from collections.abc import Sequence

from harness.prices.offers import Offer
from harness.wire.sent import ParsedRequest


def without_retries(requests: Sequence[tuple[ParsedRequest, Offer]]) -> list[tuple[ParsedRequest, Offer]]:
    """A retry is an exact copy that waited for the reply. Copies that were sent together are all calls."""
    kept = []
    first_waves: dict[object, int] = {}
    last_wave = 0
    for sent, offer in requests:
        wave = sent.wave or 0  # a file with no waves is not a capture, and has no made-up reply
        if wave < last_wave:  # another capture follows in the same file
            first_waves.clear()
        last_wave = wave
        if first_waves.setdefault(_content(sent), wave) == wave:
            kept.append((sent, offer))
    return kept


def _content(sent: ParsedRequest) -> object:
    texts = tuple(part.text for part in (*sent.tools, *sent.parts))
    return sent.review, sent.model, texts, repr(sent.settings)
