"""A bot's stages in order, with every role's settings decided."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import Struct, structs

from harness.core.assumptions import Assumptions, Trial, exactly
from harness.prices.offers import Offer
from harness.tokens.counter import Counter

DIFF = "diff"  # what a stage can read, besides the answers of earlier stages

Writes = Literal["findings", "text", "digest", "probe"]
# The order of a prompt: the agent's own text first, the shared text first, or that with markers after it.
Layout = Literal["own_first", "shared_first", "marked"]


class Point(Struct, frozen=True, gc=False):
    """One role's assumptions in one trial."""

    output: int  # over all its turns; a digest's follows from what it reads
    answer: int  # the part of the output that later stages read
    turns: int
    growth: int
    preamble: int
    findings: float  # a mean, so not always whole
    first_token_seconds: float
    tokens_per_second: float
    gap_seconds: float
    digest_share: float
    digest_min: int
    digest_max: int


class Role(Struct, frozen=True):
    name: str
    stage: str
    offer: Offer
    max_output_tokens: int
    assume: Assumptions
    writes: Writes = "findings"
    brief: str = ""
    cache_turns: bool = True
    marks_end: bool = False  # it caches its whole prompt even with no turn to follow
    column: int = 0  # which of the pipeline's counters is its model's
    count_scale: float = 1  # what that counter's counts are multiplied by
    weight: int = 1  # how many roles' output it writes
    compact_at: int | None = None  # the size at which its history is summarised; only a forecast plays it

    @property
    def output_cap(self) -> int:
        model, cap = self.offer.model, self.max_output_tokens * self.weight
        if self.weight > 1 and model.context:  # a cap that nobody chose must leave room for the prompt
            cap = min(cap, max(model.context // 2, self.max_output_tokens))
        return min(cap, model.max_output or cap)

    @property
    def unsendable(self) -> str | None:
        """Why it cannot run live."""
        tier, provider = self.offer.tier, self.offer.provider
        if self.uses_tools and self.writes != "digest":
            return f"The role {self.name} takes several `turns`, which can only be simulated"
        if tier and tier not in provider.tiers:
            return f"The role {self.name} has `tier: {tier}`, which at {provider.name} can only be simulated"
        return None

    @property
    def uses_tools(self) -> bool:
        return self.assume.turns.high > 1

    def assuming(self, **values: float) -> "Role":
        bands = {name: exactly(value) for name, value in values.items()}
        return structs.replace(self, assume=structs.replace(self.assume, **bands))

    def point(self, trial: Trial) -> Point:
        def value(name: str) -> float:
            return self.assume.value(name, trial)

        digest = self.writes == "digest"  # one plain call, whatever the agents around it do
        turns = 1 if digest else round(value("turns"))
        output = min(round(value("review_output_tokens") * self.weight), self.output_cap * turns)
        least, most = (
            int(trial.get("digest_tokens", end)) for end in (self.assume.digest_min, self.assume.digest_max)
        )
        return Point(
            output=output,
            answer=min(round(value("answer_tokens") * self.weight), output),
            turns=turns,
            growth=round(value("tokens_per_turn")),
            preamble=0 if digest else round(value("preamble_tokens")),
            findings=value("findings"),
            # However fast the model, calls that start together cannot read each other's writes.
            first_token_seconds=max(value("first_token_seconds"), 0.001),
            tokens_per_second=value("output_tokens_per_second"),
            gap_seconds=value("gap_seconds"),
            digest_share=value("digest_share"),
            digest_min=least,
            digest_max=min(most, self.output_cap),
        )


class Stage(Struct, frozen=True):
    name: str
    roles: tuple[Role, ...]  # a stage that lists none has one, named as it is
    reads: tuple[str, ...] = (DIFF,)
    panel: bool = False  # it lists its roles
    each_finding: bool = False  # each role has an agent for each finding of the stage before
    chunked: bool = False  # each role has an agent for each chunk of a diff that is cut
    layout: Layout = "shared_first"


@dataclass(frozen=True, eq=False, slots=True)
class Pipeline:
    stages: tuple[Stage, ...]
    context: str
    librarian: Role  # writes the digest in librarian mode
    counters: tuple[Counter, ...]
    route: str | None = None  # the name of the route that made it

    @property
    def roles(self) -> list[Role]:
        return [role for stage in self.stages for role in stage.roles]

    @property
    def panel(self) -> Stage | None:
        """The reviewers: the first stage with roles."""
        return next((stage for stage in self.stages if stage.panel), None)

    @property
    def lead(self) -> Role:
        """The role that stands for the bot where a report names one model."""
        return (self.panel or self.stages[0]).roles[0]

    @property
    def everyone(self) -> list[Role]:
        """Every role that a mode can give it, the lead first."""
        return [self.lead, *(role for role in self.roles if role is not self.lead), self.librarian]

    @property
    def counted(self) -> str:
        """How tokens are counted, in words."""
        labels: dict[str, str] = {}
        for role in self.everyone:
            labels.setdefault(self.counters[role.column].label, role.offer.model.name)
        first, *others = labels
        return "; ".join([first, *(f"for {labels[label]}, {label}" for label in others)])

    def with_stage(self, old: Stage, *new: Stage) -> "Pipeline":
        place = self.stages.index(old)
        return replace(self, stages=(*self.stages[:place], *new, *self.stages[place + 1 :]))

    def with_roles(self, change: Callable[[Role], Role]) -> "Pipeline":
        stages = (structs.replace(stage, roles=tuple(map(change, stage.roles))) for stage in self.stages)
        return replace(self, stages=tuple(stages), librarian=change(self.librarian))
