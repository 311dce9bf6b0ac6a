"""The usage and ending of Gemini's own API, which omits every count that is zero."""

from msgspec import Struct, structs

from harness.core.usage import Usage
from harness.prices.facts import Count
from harness.wire.counts import MEDIA, Counts, tier_name, tokens, usage_reader, with_total

# Google's gRPC clients write these enumerations as numbers.
_TRAFFIC: dict[str | int | None, str | None] = {0: None, 1: None, 2: "provisioned_throughput"}
_FINISHES: dict[int, str | None] = {0: None, 1: "stop", 2: "max_tokens", 3: "safety", 4: "recitation"}
_AUDIO, _IMAGE = ("AUDIO", 4), ("IMAGE", 2)


class _Modality(Counts, frozen=True, rename="camel"):
    modality: str | int | None = None
    token_count: Count | None = None


class _Counts(Counts, frozen=True, rename="camel"):
    prompt_token_count: Count | None = None
    cached_content_token_count: Count = 0
    tool_use_prompt_token_count: Count = 0  # outside the prompt count, and billed as input
    candidates_token_count: Count = 0
    thoughts_token_count: Count = 0  # outside the candidates count, and billed as output
    total_token_count: Count | None = None
    prompt_tokens_details: list[_Modality] = []
    candidates_tokens_details: list[_Modality] = []
    cache_tokens_details: list[_Modality] = []
    tool_use_prompt_tokens_details: list[_Modality] = []
    service_tier: str | None = None
    traffic_type: str | int | None = None  # Vertex


def _read(counts: _Counts) -> Usage:
    prompt, thoughts = counts.prompt_token_count, counts.thoughts_token_count
    output = counts.candidates_token_count + thoughts
    if prompt is None:
        return Usage(output=output or None)
    prompt += counts.tool_use_prompt_token_count
    usage = tokens(prompt, counts.cached_content_token_count, 0, None, output, thoughts, inclusive=True)
    usage = with_total(usage, counts.total_token_count)  # older SDKs drop the count of thoughts
    if tier := tier_of(counts.service_tier, counts.traffic_type):
        usage = structs.replace(usage, tier=tier)
    heard = any(part.modality in _AUDIO for part in counts.prompt_tokens_details)
    if heard or any(part.modality in _AUDIO + _IMAGE for part in counts.candidates_tokens_details):
        return structs.replace(usage, unpriced=MEDIA)
    return usage


def tier_of(service_tier: str | None, traffic_type: str | int | None) -> str | None:
    """Gemini's API gives the one, and Vertex the other."""
    traffic = _TRAFFIC.get(traffic_type, traffic_type)
    return tier_name(str(service_tier or traffic or "").lower().removeprefix("on_demand_"))


read_usage = usage_reader(_Counts, _read)


class _Grounding(Struct, gc=False, rename="camel"):
    web_search_queries: list[str] | None = None


class Candidate(Struct, gc=False, rename="camel"):
    finish_reason: str | int | None = None
    grounding_metadata: _Grounding | None = None

    def stop(self) -> str | None:
        reason = self.finish_reason
        return _FINISHES.get(reason, "other") if isinstance(reason, int) else reason and reason.lower()

    def searches(self) -> int:
        return len(self.grounding_metadata.web_search_queries or ()) if self.grounding_metadata else 0
