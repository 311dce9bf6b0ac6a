"""The usage of the Vercel AI SDK, from version 6. Its input count includes the cached tokens."""

from collections.abc import Callable

import msgspec
from msgspec import Raw, Struct, field

from harness.core.usage import Usage
from harness.prices.facts import Count
from harness.wire.counts import first, tokens, with_terms_of, with_total


class _Input(Struct, rename="camel", gc=False):
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None


class _Output(Struct, rename="camel", gc=False):
    reasoning_tokens: Count | None = None


class _Counts(Struct, rename="camel", gc=False):
    input_tokens: Count | None = None
    input_token_details: _Input = field(default_factory=_Input)
    output_tokens: Count | None = None
    output_token_details: _Output = field(default_factory=_Output)
    total_tokens: Count | None = None
    raw: Raw = Raw()


_decode = msgspec.json.Decoder(_Counts, strict=False).decode


def read_usage(text: bytes, read_raw: Callable[[Raw], Usage | None]) -> Usage:
    """`raw` is the provider's own usage, which alone has the lifetimes, the tier and the searches."""
    try:
        counts = _decode(text)
    except msgspec.ValidationError as error:
        return Usage(unpriced=f"its usage is malformed ({error})")
    sent, inputs = read_raw(counts.raw) or Usage(), counts.input_token_details
    read, write = first(inputs.cache_read_tokens, sent.read), first(inputs.cache_write_tokens, sent.written)
    long = None if sent.write_long is None else min(sent.write_long, write or 0)
    reasoning = counts.output_token_details.reasoning_tokens
    usage = tokens(
        counts.input_tokens,
        read,
        write and write - (long or 0),
        long,
        counts.output_tokens,
        reasoning,
        inclusive=True,
    )
    return with_terms_of(with_total(usage, counts.total_tokens), sent)
