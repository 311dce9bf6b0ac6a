"""From a declared scenario to a setup: each role's nearest settings, met with the price book."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from msgspec import structs

from harness.billing.price import tariff
from harness.bot.defaults import takes_effort, usual_assumptions, usual_cap
from harness.bot.modes import DIGEST, MODES
from harness.bot.setup import Route, Setup
from harness.bot.stages import DIFF, Pipeline, Role, Stage
from harness.changes.excludes import Excludes
from harness.core.assumptions import Assumptions, Band
from harness.core.errors import HarnessError, choose
from harness.prices.book import Book
from harness.prices.facts import Model
from harness.prices.offers import LIFETIMES, Offer, resolve, serves
from harness.prices.providers import providers
from harness.scenario.declared import (
    LIBRARIAN,
    MODEL_FLAG,
    TOP,
    DeclaredRole,
    DeclaredRoute,
    DeclaredStage,
    Given,
    Scenario,
    Settings,
    lead_stage,
)
from harness.scenario.measured import Measured
from harness.tokens.counter import Counter, counter_for

DEFAULT_MODEL = "claude-sonnet-5-6"
TIERS = {"standard": None, "batch": "batch", "flex": "flex", "priority": "priority", "fast": "fast"}
_IN_TOKENS = ("preamble_tokens", "tokens_per_turn", "review_output_tokens")


@dataclass
class Builder:
    book: Book
    scenario: Scenario
    flags: Settings = field(default_factory=Settings)  # they hold at every level
    base_url: str | None = None
    price_as: str | None = None
    measured: Measured | None = None
    count_like: Model | None = None  # scale this model's counts, and load no other tokenizer
    # From a role's name, stage and model to another model for it, wherever the scenario sets its own.
    moves: Sequence[Callable[[str, str, Model], str | None]] = ()
    # Every setup of a job counts a change with these, and the first is its lead's.
    columns: dict[tuple[Counter, float], int] = field(default_factory=dict, init=False)
    counters: list[Counter] = field(default_factory=list, init=False)
    _offers: dict[object, Offer] = field(default_factory=dict, init=False)
    _notes: list[str] = field(default_factory=list, init=False)

    def setup(self, model: str | None = None) -> Setup:
        """`model` takes the place of the scenario's top-level one."""
        scenario, top = self.scenario, self.scenario.settings
        self._notes = list(scenario.notes)
        if model is not None:
            top |= Settings({"model": Given(model, "", MODEL_FLAG)})
            self._notes += _left_alone(scenario)
        whole = self._pipeline(top, None)
        routes = tuple(self._route(top, route) for route in scenario.routes)
        if why := MODES[scenario.today.value.mode].objection(whole):
            raise scenario.today.error(f"the bot cannot run in that mode today, since {why}. Choose another.")
        return Setup(
            whole,
            Assumptions(**top.assume),
            scenario.today.value,
            routes,
            scenario.skip_authors,
            scenario.skip_paths,
            scenario.chunk_tokens,
            tuple(dict.fromkeys(self._notes)),
        )

    def of_scenario(self, scenario: Scenario) -> "Builder":
        """It counts changes as this one does, so their counts still hold."""
        other = replace(self, scenario=scenario)
        other.columns, other.counters = dict(self.columns), list(self.counters)
        return other

    def _route(self, top: Settings, route: DeclaredRoute) -> Route:
        touches = None if route.paths is None else Excludes(route.paths, defaults=False).matches
        return Route(self._pipeline(top, route), touches, route.max_lines, route.max_files)

    def _pipeline(self, top: Settings, route: DeclaredRoute | None) -> Pipeline:
        declared = _routed(self.scenario.stages, route) if route else self.scenario.stages
        nearest = (route.settings if route else Settings()) | self.flags
        lead = lead_stage(declared)
        roles = {
            stage.name: tuple(
                self._role(stage, r, top | stage.settings | r.settings | nearest, stage is lead)
                for r in stage.roles
            )
            for stage in (lead, *(other for other in declared if other is not lead))
        }
        stages = tuple(
            Stage(s.name, roles[s.name], s.reads, s.panel, s.each_finding, chunked=_is_chunked(s, lead))
            for s in declared
        )
        settings = top | lead.settings | nearest
        if self.scenario.librarian_model:
            settings |= Settings({"model": self.scenario.librarian_model})
        digest = DeclaredStage(DIGEST, (DeclaredRole(DIGEST, ""),), panel=False, writes="digest")
        librarian = self._role(digest, digest.roles[0], settings, False)
        return Pipeline(
            stages, self.scenario.context, librarian, tuple(self.counters), route.name if route else None
        )

    def _role(self, stage: DeclaredStage, role: DeclaredRole, settings: Settings, reviewer: bool) -> Role:
        offer = self._offer(settings)
        if moved := next(
            filter(None, (move(role.name, stage.name, offer.model) for move in self.moves)), None
        ):
            offer = self._offer(settings | Settings({"model": Given(moved, "", LIBRARIAN)}))
        assume = structs.replace(usual_assumptions(offer), **settings.assume)
        declared = (self.scenario.settings | stage.settings | role.settings).value("model", DEFAULT_MODEL)
        if "preamble_tokens" in assume.measured and (logged := self.book.find(declared)):
            assume = _in_other_tokens(assume, offer.model.token_factor / logged.token_factor)
        cap, scale = usual_cap(offer), 1.0
        if self.measured:
            assume = self.measured.assumptions(assume, offer.model.name, stage.name, reviewer=reviewer)
            cap, scale = max(cap, self.measured.output_cap), self.measured.count_scale(offer.model.name)
        return Role(
            name=role.name,
            stage=stage.name,
            offer=offer,
            max_output_tokens=settings.value("max_output_tokens", cap),
            assume=assume,
            writes=stage.writes,
            brief=role.brief,
            cache_turns=settings.value("cache_turns", True),
            column=self._column(offer.model, scale),
            count_scale=scale,
        )

    def _column(self, model: Model, scale: float) -> int:
        like = self.count_like
        if like is not None and like.tokenizer != model.tokenizer:
            scale *= model.token_factor / like.token_factor
        counter = counter_for(like or model)
        if (counter, scale) not in self.columns:
            self.columns[counter, scale] = len(self.counters)
            self.counters.append(counter if scale == 1 else _scaled(counter, scale))
        return self.columns[counter, scale]

    def _offer(self, settings: Settings) -> Offer:
        key = tuple(settings.given.get(name) for name in ("model", "provider", "cache_ttl", "effort", "tier"))
        if key not in self._offers:
            offer = self._resolve(settings)
            self._offers[key] = structs.replace(
                offer, effort=_effort(offer, settings), tier=_tier(offer, settings)
            )
        offer = self._offers[key]
        if "effort" in settings.given and offer.effort is None:
            self._notes.append(f"{offer.model.name} does not take that effort, and is sent none.")
        return offer

    def _resolve(self, settings: Settings) -> Offer:
        named = settings.given.get("provider")
        with _blaming(named):
            provider = choose("provider", named.value, providers()) if named else None
        usual = provider.name if provider and provider.local else DEFAULT_MODEL
        model = settings.given.get("model", Given(usual, named.place if named else "", TOP))
        # A maker gives way to another maker's model that stands nearer to the role than it does.
        if named and provider and not provider.local and named.depth < model.depth:
            found = self.book.find(model.value)
            provider = provider if found is None or serves(provider, found, self.base_url) else None
        with _blaming(settings.given.get("cache_ttl")):
            lifetime = choose(
                "cache lifetime", settings.value("cache_ttl", LIFETIMES[0]), {n: n for n in LIFETIMES}
            )
        with _blaming(model):
            return resolve(
                self.book,
                model.value,
                provider.name if provider else None,
                base_url=self.base_url,
                lifetime=lifetime,
                price_as=self.price_as,
            )


@contextmanager
def _blaming(given: Given | None) -> Iterator[None]:
    try:
        yield
    except HarnessError as error:
        raise given.error(error) if given else error from None


def _only_inherited(settings: Settings) -> bool:
    """The librarian's model, or one that a role is moved to, takes only the effort and tier that suit it."""
    return "model" in settings.given and settings.given["model"].depth == LIBRARIAN


def _effort(offer: Offer, settings: Settings) -> str | None:
    given, levels = settings.given.get("effort"), offer.provider.efforts
    if given is None or (_only_inherited(settings) and given.value.lower() not in levels):
        return None
    with _blaming(given):
        effort = choose(f"effort at {offer.provider.name}:", given.value, {level: level for level in levels})
    return effort if takes_effort(offer) else None


def _tier(offer: Offer, settings: Settings) -> str | None:
    given = settings.given.get("tier")
    if given is None:
        return None
    with _blaming(given):
        tier = choose("tier", given.value, TIERS)
    if tariff(offer.model, None, tier) is not None:
        return tier
    if offer.provider.local or _only_inherited(settings):
        return None
    offered = ", ".join(["standard", *(name for name in offer.model.tiers if name in TIERS)])
    raise given.error(f"the price book has no {tier} rate for {offer.model.name}. Choose from: {offered}.")


def _in_other_tokens(assume: Assumptions, factor: float) -> Assumptions:
    """Sizes from a log are in the tokens of the model that wrote it."""
    if factor == 1:
        return assume
    bands = {name: Band(*(end * factor for end in assume.bands[name])) for name in _IN_TOKENS}
    return structs.replace(
        assume,
        **bands,
        cached_prefix_tokens=round(assume.cached_prefix_tokens * factor),
        turn_sizes=tuple(round(size * factor) for size in assume.turn_sizes),
    )


def _is_chunked(stage: DeclaredStage, lead: DeclaredStage) -> bool:
    return not stage.each_finding and (stage.panel or stage is lead or stage.writes == "digest")


def _weigh_scaled(counter: Counter, scale: float, texts: Sequence[str]) -> list[float]:
    return [count * scale for count in counter.weigh(texts)]


def _scaled(counter: Counter, scale: float) -> Counter:
    # A scale under 1 must not shrink what is reserved against a cap.
    margin, overcount = counter.margin / min(scale, 1), counter.overcount * max(scale, 1)
    return replace(
        counter,
        weigh=partial(_weigh_scaled, counter, scale),
        label=f"{counter.label}, then scaled by {scale:.3g}",
        margin=margin,
        overcount=overcount,
    )


def without_roles(scenario: Scenario, dropped: Container[tuple[str, str]]) -> Scenario:
    """`dropped` holds the names of each one's stage and its own."""
    stages = [
        replace(stage, roles=tuple(role for role in stage.roles if (stage.name, role.name) not in dropped))
        for stage in scenario.stages
    ]
    every_change = DeclaredRoute("the bot", None, None, None, None, None, Settings())
    return replace(scenario, stages=tuple(_routed(stages, every_change)))


def _routed(stages: Sequence[DeclaredStage], route: DeclaredRoute) -> Sequence[DeclaredStage]:
    """A stage that read one which the route leaves out reads what came before that one."""
    stages = [replace(stage, roles=_roles_on(stage, route, stages)) for stage in stages]
    kept: list[DeclaredStage] = []
    stand_ins = {DIFF: DIFF}
    for stage in stages:
        before = kept[-1] if kept else None
        has_work = stage.roles and (not stage.each_finding or (before and before.writes == "findings"))
        if has_work and (route.stages is None or stage.name in route.stages):
            kept.append(replace(stage, reads=tuple(dict.fromkeys(stand_ins[name] for name in stage.reads))))
            stand_ins[stage.name] = stage.name
        else:
            stand_ins[stage.name] = before.name if before else DIFF
    if not kept:
        raise HarnessError(
            f"{route.name} runs no stage that has anything to work on. Add one to its `stages`."
        )
    return kept


def _roles_on(
    stage: DeclaredStage, route: DeclaredRoute, stages: Sequence[DeclaredStage]
) -> tuple[DeclaredRole, ...]:
    """A route none of whose roles is left, after --roles, runs those that are."""
    wanted = {role.name for other in stages if other.panel for role in other.roles}.intersection(
        route.roles or ()
    )
    return (
        tuple(role for role in stage.roles if role.name in wanted) if stage.panel and wanted else stage.roles
    )


def _left_alone(scenario: Scenario) -> list[str]:
    own = [
        role.name
        for stage in scenario.stages
        for role in stage.roles
        if "model" in (stage.settings | role.settings).given
    ]
    own += [route.name for route in scenario.routes if "model" in route.settings.given]
    return [f"--model left these on their own models: {', '.join(own)}."] if own else []
