"""The usage of Bedrock's Converse API. Its input count leaves the cached tokens out."""

from harness.core.usage import Usage
from harness.prices.facts import Count
from harness.wire.counts import Counts, first, tokens, usage_reader, with_total


class _Written(Counts, frozen=True, rename="camel"):
    ttl: str = "5m"
    input_tokens: Count = 0


class _Counts(Counts, frozen=True, rename="camel"):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    total_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    cache_read_input_token_count: Count | None = None  # older names for those two
    cache_write_input_token_count: Count | None = None
    cache_details: list[_Written] | None = None


def _read(counts: _Counts) -> Usage:
    given, output = counts.input_tokens, counts.output_tokens
    read = first(counts.cache_read_input_tokens, counts.cache_read_input_token_count)
    write = first(counts.cache_write_input_tokens, counts.cache_write_input_token_count)
    if counts.total_tokens == (given or 0) + (output or 0) + (read or 0) + (write or 0):
        read, write = read or 0, write or 0  # the total leaves no room for a count that is absent
    write_long = None
    if counts.cache_details and write is not None:
        write_long = min(write, sum(part.input_tokens for part in counts.cache_details if part.ttl == "1h"))
        write -= write_long
    usage = tokens(given, read, write, write_long, output, inclusive=False)
    # Where a cache count is absent, the rest of the total may be cached input.
    return usage if read is None or write is None else with_total(usage, counts.total_tokens)


read_usage = usage_reader(_Counts, _read)
