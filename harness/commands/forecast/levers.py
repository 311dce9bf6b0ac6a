"""Each lever of the table, pulled on a simulated bot, with the scenario key that does the same."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

from msgspec import structs

from harness.billing.price import tariff
from harness.bot.context_window import require_context_space
from harness.bot.defaults import usual_assumptions
from harness.bot.modes import Design
from harness.bot.setup import Setup
from harness.bot.stages import Role
from harness.commands.forecast.other_bots import recounted
from harness.commands.forecast.skippable import bot_authors, dear_paths, without_path
from harness.commands.forecast.window import Window
from harness.core.assumptions import SUMMARY_TOKENS, Band, exactly
from harness.core.errors import HarnessError
from harness.levers.table import LEVERS, Lever
from harness.prices.book import Book
from harness.prices.cheaper import cheaper_models
from harness.prices.facts import Model
from harness.prices.offers import other_lifetime
from harness.scenario.build import Builder, without_roles
from harness.scenario.declared import DeclaredRoute, Scenario, Settings
from harness.simulate.first_prompt import is_from_logs
from harness.simulate.unfit import UNSEEN_SHARING, needs_unseen_sharing
from harness.support.text import plural

_PATHS = 2


class ScenarioBot(NamedTuple):
    """The bot with any levers that are pulled so far, and what it takes to build it in another way."""

    window: Window
    builder: Builder
    model: str | None  # that was asked for
    on_other_models: Sequence[Window] = ()  # that were asked for too, while no lever is pulled
    unmoved: Window | None = None  # before any role was moved to another model

    def with_setup(self, setup: Setup) -> "ScenarioBot":
        return self.with_window(replace(self.window, declared=setup))

    def with_window(self, window: Window) -> "ScenarioBot":
        return self._replace(window=window, on_other_models=())

    def with_scenario(self, scenario: Scenario) -> "ScenarioBot":
        builder = self.builder.of_scenario(scenario)
        return self.with_setup(builder.setup(self.model))._replace(builder=builder)


class Variant(NamedTuple):
    """A bot with one more lever pulled. It runs in the design of its `today`."""

    bot: ScenarioBot
    setting: str
    caveat: str = ""
    unproven: bool = False  # its saving is only the top of a range


class RoleScope(NamedTuple):
    """The roles that a lever is for. One with a scope beats one without."""

    book: Book
    targets: Sequence[str] = ()  # empty: all
    but: Sequence[str] = ()

    def has(self, role: Role) -> bool:
        return self.takes(role.name, role.stage, role.offer.model)

    def takes(self, name: str, stage: str, model: Model) -> bool:
        # A fit writes a role that runs several times as `tests`, `tests #2` and so on.
        names = {word.lower() for word in (name, name.partition(" #")[0], stage)}

        def is_named(target: str) -> bool:
            found = self.book.find(target)
            return target.lower() in names or (found is not None and found.name == model.name)

        return any(map(is_named, self.targets)) if self.targets else not any(map(is_named, self.but))


class OnScenario(NamedTuple):
    pull: Callable[[str, ScenarioBot, RoleScope], Variant | None]  # None where it would change nothing
    suggest: Callable[[ScenarioBot], Iterable[Lever]] | None = None  # in place of the table's values


def repeats_a_design(lever: Lever, *, switches: bool, models: Collection[str]) -> bool:
    """Whether the table of designs shows it already. `switches`: today's design is not recommended."""
    return (lever.name == "stagger" and switches) or (lever.kind.names_model and lever.value in models)


def other_lifetime_setup(setup: Setup) -> Setup | None:
    """What a lifetime is worth depends on a bot's pauses. A scenario fitted to logs has lost them."""
    return None if is_from_logs(setup) else setup.with_other_lifetime()


def _ttl(lifetime: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    others = {id(role.offer): other_lifetime(role.offer) for role in bot.window.declared.roles}
    offers = {key: other for key, other in others.items() if other and other.lifetime == lifetime}
    return _on_roles(
        bot,
        lambda role: scope.has(role) and id(role.offer) in offers,
        lambda role: structs.replace(role, offer=offers[id(role.offer)]),
        f"cache_ttl: {lifetime}",
    )


def _cache(_: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    return _on_roles(
        bot,
        lambda role: scope.has(role) and role.uses_tools and not role.cache_turns,
        lambda role: structs.replace(role, cache_turns=True),
        "cache_turns: true",
    )


def _stagger(_: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    setup, staggered = bot.window.declared, Design("cache", "staggered")
    if setup.today == staggered or setup.today.mode not in ("naive", "cache"):
        return None
    caveat = "the shared text comes first, and the others wait for the first agent's answer"
    unproven = needs_unseen_sharing(staggered, setup.whole, setup.today)
    caveat += f"; {UNSEEN_SHARING}" * unproven
    return Variant(
        bot.with_setup(replace(setup, today=staggered)), "today: cache/staggered", caveat, unproven
    )


def _tier(tier: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    def can_wait(role: Role) -> bool:
        offered = role.offer.tier not in (tier, "batch") and tariff(role.offer.model, None, tier) is not None
        in_a_loop = tier == "batch" and role.uses_tools
        return scope.has(role) and offered and not role.offer.provider.local and not in_a_loop

    def on_tier(role: Role) -> Role:
        offer, assume = structs.replace(role.offer, tier=tier), role.assume
        if assume.hit_rate == usual_assumptions(role.offer).hit_rate:
            assume = structs.replace(assume, hit_rate=usual_assumptions(offer).hit_rate)
        return structs.replace(role, offer=offer, assume=assume)

    return _on_roles(bot, can_wait, on_tier, f"tier: {tier}", Lever("tier", tier).wait)


def _output(value: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    factor = float(value)

    def shorter(role: Role) -> Role:
        assume = role.assume
        ends = zip(assume.tokens_per_turn, assume.review_output_tokens, assume.turns, strict=True)
        growth = Band(*(max(added - output * (1 - factor) / turns, 0) for added, output, turns in ends))
        role = _with_band(role, "review_output_tokens", lambda tokens: tokens * factor)
        return structs.replace(role, assume=structs.replace(role.assume, tokens_per_turn=growth))

    return _on_roles(bot, scope.has, shorter, f"a lower effort, or assume.review_output_tokens times {value}")


def _preamble(value: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    tokens = int(value)

    def resized(role: Role) -> Role:
        cached, change = role.assume.cached_prefix_tokens, round(tokens * role.assume.stands_for)
        assume = structs.replace(role.assume, cached_prefix_tokens=cached and max(cached + change, 0))
        return _with_band(
            structs.replace(role, assume=assume), "preamble_tokens", lambda n: max(n + change, 0)
        )

    return _on_roles(
        bot,
        lambda role: (
            scope.has(role) and role.assume.preamble_tokens.mid / role.assume.stands_for + tokens > 0
        ),
        resized,
        f"assume.preamble_tokens: {abs(tokens):,} {'fewer' if tokens < 0 else 'more'}",
    )


def _turn_tokens(value: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    cap = int(value)

    def capped(role: Role, growth: float) -> float:
        sizes = role.assume.turn_sizes
        return growth * fmean(min(cap / size, 1) for size in sizes) if sizes else min(growth, cap)

    def is_over(role: Role) -> bool:
        growth = role.assume.tokens_per_turn.mid
        return scope.has(role) and role.uses_tools and capped(role, growth) < growth

    even = not all(role.assume.turn_sizes for role in bot.window.declared.roles if is_over(role))
    return _on_roles(
        bot,
        is_over,
        lambda role: _with_band(role, "tokens_per_turn", partial(capped, role)),
        f"assume.tokens_per_turn: {cap}" if even else "a lower assume.tokens_per_turn",
        "every turn is taken to add the same, and turns that vary would lose more to a cap" * even,
    )


def _compact(value: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    return _on_roles(
        bot,
        lambda role: scope.has(role) and role.uses_tools,
        lambda role: structs.replace(role, compact_at=int(value)),
        "the limit in your agent, since a scenario has no key for it",
        f"each summary is taken to be {SUMMARY_TOKENS:,} tokens, and nothing to be read again after it",
    )


def _on_roles(
    bot: ScenarioBot,
    applies: Callable[[Role], bool],
    change: Callable[[Role], Role],
    key: str,
    caveat: str = "",
) -> Variant | None:
    setup = bot.window.declared
    roles = [role for pipeline in setup.pipelines for role in pipeline.roles]
    names = dict.fromkeys(role.name for role in roles if applies(role))
    if not names:
        return None
    changed = setup.with_roles(lambda role: change(role) if applies(role) else role)
    where = "" if all(map(applies, roles)) else f" (in {', '.join(names)})"
    return Variant(bot.with_setup(changed), key + where, caveat)


def _with_band(role: Role, name: str, change: Callable[[float], float]) -> Role:
    band = Band(*map(change, role.assume.bands[name]))
    return structs.replace(role, assume=structs.replace(role.assume, **{name: band}))


def _model(name: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    """It is refused if the bot could not run there."""
    model = bot.builder.book.model(name)
    roles = [role for pipeline in bot.window.declared.pipelines for role in pipeline.roles]
    moving = [role for role in roles if scope.has(role) and role.offer.model.name != model.name]
    if not moving:
        return None
    where = "" if len(moving) == len(roles) else f" (in {', '.join(dict.fromkeys(r.name for r in moving))})"
    for counted in () if scope.targets else bot.on_other_models:
        if {role.offer.model.name for role in counted.setup.roles} == {model.name}:
            return Variant(bot.with_window(counted), f"model: {name}")
    moves = [*bot.builder.moves, lambda *role: name if scope.takes(*role) else None]
    builder, unmoved = replace(bot.builder, moves=moves), bot.unmoved or bot.window
    window = recounted(unmoved, builder, bot.model)
    if is_from_logs(window.declared):  # a bot that has had its caching for nothing will go on caching
        automatic = {role.name for role in moving if role.offer.model.cache.kind != "breakpoint"}
        marking = window.declared.with_roles(
            lambda role: structs.replace(role, marks_end=role.marks_end or role.name in automatic)
        )
        window = replace(window, declared=marking)
    require_context_space(window.setup, [window.setup.today.mode])
    return Variant(
        bot.with_window(window)._replace(builder=builder, unmoved=unmoved), f"model: {name}{where}"
    )


def _other_models(bot: ScenarioBot) -> list[Lever]:
    """Those that were asked for, or else cheaper ones in place of the model that costs most."""
    window = bot.window
    if asked := [other.setup.whole.lead.offer.model for other in bot.on_other_models]:
        old, names = window.setup.whole.lead.offer.model, [model.name for model in asked]
    else:
        old = window.costliest_model()
        names = cheaper_models(bot.builder.book, old)
    is_alone = all(role.offer.model.name == old.name for p in window.setup.pipelines for role in p.roles)
    return [Lever("model", name, None if is_alone else old.name) for name in names]


def _drop(_: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    roles = bot.window.declared.whole.roles
    dropped = dict.fromkeys((role.stage, role.name) for role in roles if scope.has(role))
    if len(dropped) == len(roles):
        raise HarnessError("no agent would be left")
    setting = f"the roles without {', '.join(name for _, name in dropped)}"
    lighter = without_roles(bot.builder.scenario, dropped)
    return Variant(bot.with_scenario(lighter), setting, LEVERS["drop"].assumes) if dropped else None


def _skip_authors(value: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    setup, authors = bot.window.declared, [author.strip() for author in value.split(",")]
    skipping = bot.with_setup(replace(setup, skip_authors=(*setup.skip_authors, *authors)))
    skipped = len(bot.window.reviewed) - len(skipping.window.reviewed)
    caveat = f"{plural(skipped, 'change')} would get no review"
    return Variant(skipping, _skip("authors", authors), caveat) if skipped else None


def _automated_authors(bot: ScenarioBot) -> list[Lever]:
    return [Lever("skip_authors", ",".join(authors))] if (authors := bot_authors(bot.window.reviewed)) else []


def _skip_paths(pattern: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    changes = without_path(bot.window.changes, pattern)
    if changes == bot.window.changes:
        return None
    caveat = "nobody would review those files, whose tokens are estimated from their size"
    return Variant(bot.with_window(replace(bot.window, changes=changes)), _skip("paths", [pattern]), caveat)


def _costly_paths(bot: ScenarioBot) -> list[Lever]:
    return [Lever("skip_paths", pattern) for pattern in dear_paths(bot.window.reviewed, _PATHS)]


def _skip(key: str, patterns: list[str]) -> str:
    return f"skip: {{{key}: {json.dumps(patterns, ensure_ascii=False)}}}"


def _route(value: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    """None if the bot already routes by size."""
    window, scenario, lines = bot.window, bot.builder.scenario, int(value.removeprefix("max_lines:"))
    panel, by_size = window.setup.whole.panel, any(route.max_lines is not None for route in scenario.routes)
    if panel is None or len(panel.roles) < 2 or by_size or window.reviewed[0].files is None:
        return None
    first = panel.roles[0].name
    route = DeclaredRoute("small", None, lines, None, (first,), None, Settings())
    place = next(
        (n for n, own in enumerate(window.setup.routes) if not own.conditional), len(scenario.routes)
    )
    routes = (*scenario.routes[:place], route, *scenario.routes[place:])
    routed = bot.with_scenario(replace(scenario, routes=routes))
    small = sum(one.pipeline is routed.window.setup.routes[place].pipeline for one in routed.window.arrivals)
    setting = f"routes: [{{max_lines: {lines}, roles: [{json.dumps(first, ensure_ascii=False)}]}}]"
    return (
        Variant(routed, setting, f"{plural(small, 'small change')} would get one reviewer") if small else None
    )


def _reviews_per_change(most: str, bot: ScenarioBot, scope: RoleScope) -> Variant | None:
    setup = bot.window.declared
    if setup.assume.reviews_per_change.mid <= 1:
        return None
    if most != "1":
        raise HarnessError("a scenario has only the mean number of reviews. Use harness advise")
    once = replace(setup, assume=structs.replace(setup.assume, reviews_per_change=exactly(1)))
    return Variant(bot.with_setup(once), "assume.reviews_per_change: 1", "later pushes would get no review")


# Levers that are tried together are pulled in this order. The first three build the bot anew.
ON_SCENARIO = {
    "drop": OnScenario(_drop),
    "route": OnScenario(_route),
    "model": OnScenario(_model, _other_models),
    "ttl": OnScenario(_ttl),
    "cache": OnScenario(_cache),
    "stagger": OnScenario(_stagger),
    "tier": OnScenario(_tier),
    "output": OnScenario(_output),
    "preamble": OnScenario(_preamble),
    "turn_tokens": OnScenario(_turn_tokens),
    "compact": OnScenario(_compact),
    "skip_authors": OnScenario(_skip_authors, _automated_authors),
    "skip_paths": OnScenario(_skip_paths, _costly_paths),
    "reviews_per_change": OnScenario(_reviews_per_change),
}
