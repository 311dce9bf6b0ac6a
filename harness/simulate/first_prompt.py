"""A preamble that was measured in a log is a whole first prompt, so it already holds a diff."""

from collections.abc import Sequence

from msgspec import structs

from harness.bot.setup import Setup
from harness.bot.stages import DIFF, Pipeline, Role
from harness.core.assumptions import Band


def _holds_diff(role: Role) -> bool:
    return "preamble_tokens" in role.assume.measured and role.assume.preamble_tokens.high > 0


def _room(role: Role) -> float:
    """What was cached for every review alike was no diff."""
    return max(role.assume.preamble_tokens.mid - role.assume.cached_prefix_tokens, 1)


def is_fitted(pipeline: Pipeline) -> bool:
    return bool(_holders(pipeline))


def is_from_logs(setup: Setup) -> bool:
    return any(map(is_fitted, setup.pipelines))


def fit_diff_in_first_prompts(setup: Setup, diff_tokens: Sequence[float]) -> tuple[Setup, float]:
    """The bot with a diff of this size, by counter, taken off those preambles, and the share of it that fits.

    A log does not say how large its diffs were. So this one is taken to be typical, and the first prompts
    keep the size that was measured.
    """
    holders = [role for pipeline in setup.pipelines for role in _holders(pipeline)]
    if not (holders and diff_tokens):
        return setup, 1
    share = min(1, *(_room(role) / max(diff_tokens[role.column], 1) for role in holders))
    places = set(map(id, holders))

    def without_diff(role: Role) -> Role:
        if id(role) not in places:
            return role
        taken = round(diff_tokens[role.column] * share)
        rest = Band(*(max(end - taken, 1) for end in role.assume.preamble_tokens))
        return structs.replace(role, assume=structs.replace(role.assume, preamble_tokens=rest))

    return setup.with_roles(without_diff), share


def first_prompt_notes(pipelines: Sequence[Pipeline], share: float, diff: str) -> list[str]:
    """`diff` says which diff was taken to be typical."""
    if not any(map(_holders, pipelines)):
        return []
    if share == 1:
        return [f"The logged prompts had a diff in them already, so {diff} is not added on top."]
    return [f"The logged prompts are too short to hold {diff}, so diffs were scaled to {share:.0%}."]


def _holders(pipeline: Pipeline) -> list[Role]:
    reading = (stage for stage in pipeline.stages if DIFF in stage.reads)
    return [role for stage in reading for role in stage.roles if _holds_diff(role)]
