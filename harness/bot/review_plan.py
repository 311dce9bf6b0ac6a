"""A pipeline's requests in one mode and one trial, less what changes from one review to the next."""

from collections import Counter as Tallies
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

from msgspec import Struct, structs

from harness.billing.price import Tariff, tariff
from harness.billing.reserve import reservation
from harness.bot.modes import arranged, briefs
from harness.bot.prompts import frame, marker, schema_tokens, wrapper_tokens
from harness.bot.stages import Pipeline, Point, Role, Stage
from harness.cache.model import scope_of
from harness.core.assumptions import MIDDLE, BandEnd, Trial
from harness.core.prompt import Lifetime, Prompt, Segment, is_marked, size
from harness.tokens.counter import Counter
from harness.wire.bodies import request_body


class Template(Struct, frozen=True, eq=False):
    """What all the agents of one role have in common."""

    role: Role
    name: str  # the role's, with its stage's where two stages have that role
    point: Point
    counter: Counter
    rates: Tariff | None
    scope: int  # equal for agents that can share cache entries
    opening: Prompt = ()
    closing: Prompt = ()
    marker: Lifetime | None = None  # after the material that siblings share
    wrapper_tokens: int = 0
    schema_tokens: int = 0


class Request(Struct, frozen=True, gc=False):
    """An agent's first call."""

    template: Template
    agent: str  # its name, which no other agent of the review has
    prompt: Prompt
    shared: int = 0  # leading segments that it is meant to share with its siblings, for the guard
    chunk: int = 0  # of a diff that is cut
    material_tokens: int = 0
    odds: float = 1  # the share of reviews that have this agent

    @property
    def reservation(self) -> Decimal:
        role = self.template.role
        return reservation(role.offer, self.prompt, role.output_cap, self.template.counter.margin)

    def body(self, nonce: str | None = None, edit: Callable[[str], str] = str) -> dict[str, Any]:
        """`edit` is applied to the text of each segment."""
        role = self.template.role
        prompt = tuple(structs.replace(segment, text=edit(segment.text)) for segment in self.prompt)
        return request_body(
            role.offer, prompt, role.output_cap, findings=role.writes == "findings", nonce=nonce
        )

    @property
    def spare_tokens(self) -> int | None:
        """How many more tokens its last turn could hold, negative if too long. None: no known limit."""
        role, point = self.template.role, self.template.point
        model = role.offer.model
        limits = [
            limit
            for limit in (model.max_input, model.context and model.context - role.output_cap)
            if limit is not None
        ]
        return min(limits) - size(self.prompt) - point.growth * (point.turns - 1) if limits else None


@dataclass(frozen=True, eq=False, slots=True)
class ReviewPlan:
    stages: tuple[tuple[Stage, tuple[Template, ...]], ...]

    @property
    def templates(self) -> list[Template]:
        return [template for _, templates in self.stages for template in templates]

    @property
    def marks(self) -> bool:
        return any(template.marker or is_marked(template.closing) for template in self.templates)


def review_plan_for(pipeline: Pipeline, mode: str, trial: Trial = MIDDLE) -> ReviewPlan:
    # The hit rate changes a price, and no token.
    return _script(pipeline, mode, tuple(item for item in trial.items() if item[0] != "hit_rate"))


@lru_cache(512)
def _script(declared: Pipeline, mode: str, trial: tuple[tuple[str, BandEnd | float], ...]) -> ReviewPlan:
    pipeline, reviewers = arranged(declared, mode), briefs(declared.panel)
    names = Tallies(role.name for role in pipeline.roles)

    def template(stage: Stage, role: Role) -> Template:
        name = role.name if names[role.name] == 1 else f"{stage.name}/{role.name}"
        bare = bare_template(role, name, pipeline.counters[role.column], dict(trial))
        return _with_words(bare, stage, *frame(pipeline, stage, role, reviewers))

    return ReviewPlan(
        tuple((stage, tuple(template(stage, role) for role in stage.roles)) for stage in pipeline.stages)
    )


def bare_template(role: Role, name: str, counter: Counter, trial: Trial = MIDDLE) -> Template:
    offer, schema = role.offer, role.writes == "findings"
    scope = scope_of(offer.model.cache, model=offer.model.name, effort=offer.effort, schema=schema)
    return Template(role, name, role.point(trial), counter, tariff(offer.model, None, offer.tier), scope)


def _with_words(bare: Template, stage: Stage, opening: Prompt, closing: Prompt) -> Template:
    role, point = bare.role, bare.point
    marked = stage.layout == "marked"
    # As agent SDKs do, it marks its preamble and each turn.
    converses = role.marks_end or (point.turns > 1 and role.cache_turns)
    place, name = stage.layout == "own_first", f"preamble {stage.name}"
    cached = min(max(role.assume.cached_prefix_tokens - size(opening[:place]), 0), point.preamble)
    parts = (
        Segment(f"start of {name} {cached}", cached, "", "system", marker(role)),
        Segment(
            f"{name} {point.preamble}",
            point.preamble - cached,
            "",
            "system",
            marker(role) if marked or converses else None,
        ),
    )
    opening = (*opening[:place], *(part for part in parts if part.tokens), *opening[place:])
    return structs.replace(
        bare,
        opening=opening,
        closing=(structs.replace(closing[-1], marker=marker(role)),) if converses else closing,
        marker=marker(role) if marked else None,
        wrapper_tokens=wrapper_tokens(bare.counter),
        schema_tokens=schema_tokens(role, bare.counter),
    )
