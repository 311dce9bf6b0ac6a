"""The request, usage, tool fees and ending of OpenAI's Responses API."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, structs

from harness.core.usage import Usage
from harness.prices.facts import Count
from harness.wire.answer import NAMED_SCHEMA
from harness.wire.chat import NO_INPUT, NO_OUTPUT, InputDetails, OutputDetails, has_media
from harness.wire.counts import MEDIA, Charged, tokens, usage_reader, with_total

EFFORT_FIELD = "reasoning.effort"
# Tools that are billed by something that a reply does not show, such as a container's minutes.
_UNMETERED = ("image_generation_call", "code_interpreter_call")


class _Counts(Charged, frozen=True):
    input_tokens: Count | None = None
    input_tokens_details: InputDetails | None = None
    output_tokens: Count | None = None
    output_tokens_details: OutputDetails | None = None
    total_tokens: Count | None = None


def _read(counts: _Counts) -> Usage:
    inputs, outputs = counts.input_tokens_details or NO_INPUT, counts.output_tokens_details or NO_OUTPUT
    write, write_long = inputs.cache_write_tokens, None
    if inputs.cache_write_tokens_details:
        write, write_long = inputs.cache_write_tokens_details.split(write)
    given, output, reasoning = counts.input_tokens, counts.output_tokens, outputs.reasoning_tokens
    usage = tokens(given, inputs.cached_tokens, write, write_long, output, reasoning, inclusive=True)
    usage = with_total(usage, counts.total_tokens)
    if has_media(inputs, outputs):
        usage = structs.replace(usage, unpriced=MEDIA)
    return counts.with_charge(usage)


read_usage = usage_reader(_Counts, _read)


class _Typed(Struct, gc=False):
    type: str | None = None


class Item(Struct, gc=False):
    type: str | None = None
    status: str | None = None
    action: _Typed | str | None = None
    content: list[_Typed] | str | None = None

    def refuses(self) -> bool:
        return isinstance(self.content, list) and any(part.type == "refusal" for part in self.content)

    def searches_the_web(self) -> bool:
        """Opening a page, or finding text in one, is no new search."""
        action = self.action.type if isinstance(self.action, _Typed) else None
        return self.type == "web_search_call" and action in (None, "search") and self.status != "failed"


class _Requests(Struct, gc=False):
    num_requests: Count | None = None


class ToolUsage(Struct, gc=False):
    web_search: _Requests | None = None


def with_fees(usage: Usage, items: Sequence[Item], tools: ToolUsage | None) -> Usage:
    """The usage object does not show these: older replies show them only as output items."""
    called = [item for item in items if item.type not in ("message", "reasoning", "function_call")]
    counted = tools.web_search.num_requests if tools and tools.web_search else None
    if not called and not counted:
        return usage
    unmetered = [f"it made a {item.type}, which has no rate" for item in called if item.type in _UNMETERED]
    return structs.replace(
        usage,
        web_searches=sum(item.searches_the_web() for item in called) if counted is None else counted,
        file_searches=sum(item.type == "file_search_call" for item in called),
        unpriced=unmetered[0] if unmetered else usage.unpriced,
    )


def request(dialogue: list[dict[str, Any]], cap: int, form: str, _cap_field: str) -> dict[str, Any]:
    body: dict[str, Any] = {"max_output_tokens": cap, "store": False, "input": dialogue}
    if form != "none":
        body["text"] = {"format": {"type": "json_schema", **NAMED_SCHEMA}}
    return body
