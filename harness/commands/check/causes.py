"""Each cause for which `check` can fail. Only a loss may be exempt, by the list in exemptions.py."""

from typing import Literal, NamedTuple

# not_shared: a loss, since a request does not read what an earlier one holds. waste: any other loss.
# rejection: the provider would refuse the request. limit: a review costs more than a flag allows.
CauseKind = Literal["not_shared", "waste", "rejection", "limit"]


class CheckCause(NamedTuple):
    kind: CauseKind
    heading: str

    @property
    def is_a_loss(self) -> bool:
        """Of money to the cache, which a team may decide to bear."""
        return self.kind in ("not_shared", "waste")


CAUSES = {
    "prefix_differs": CheckCause("not_shared", "The prompts differ before their shared text"),
    "marker_missing": CheckCause("not_shared", "No cache breakpoint is set"),
    "marker_misplaced": CheckCause("not_shared", "A cache breakpoint is in the wrong place"),
    "history_uncached": CheckCause("not_shared", "The conversation is not cached"),
    "past_look_back": CheckCause("not_shared", "A cache breakpoint is too far from the last one"),
    "tools_differ": CheckCause("not_shared", "The tools differ"),
    "schema_differs": CheckCause("not_shared", "The output schemas differ"),
    "effort_differs": CheckCause("not_shared", "The effort, thinking or speed differs"),
    "cache_key_differs": CheckCause("not_shared", "The cache keys differ"),
    "model_differs": CheckCause("not_shared", "The models differ"),
    "history_rewritten": CheckCause("waste", "Trimming the history costs more than it saves"),
    "started_together": CheckCause("waste", "Requests are sent before the cache is ready"),
    "under_minimum": CheckCause("waste", "The shared text is too short to cache"),
    "too_many_markers": CheckCause("rejection", "There are too many cache breakpoints"),
    "lifetimes_out_of_order": CheckCause("rejection", "Cache lifetimes are in the wrong order"),
    "marker_not_allowed": CheckCause("rejection", "A block cannot take its cache breakpoint"),
    "over_context": CheckCause("rejection", "A prompt is too long for its model"),
    "over_max_cost": CheckCause("limit", "A review costs too much"),
    "over_max_increase": CheckCause("limit", "The cost rose too much"),
}
