"""Each lever of the table, pulled on a simulated bot, with the scenario key that does the same."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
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
from harness.levers.table import Lever
from harness.prices.cheaper import cheaper_model
from harness.scenario.build import Builder
from harness.scenario.declared import DeclaredRoute, Settings
from harness.simulate.first_prompt import is_from_logs
from harness.support.text import plural

_PATHS = 2


class Variant(NamedTuple):
    """A bot with one lever pulled. It runs in the design of its `today`."""

    window: Window
    setting: str
    caveat: str = ""


class ScenarioBot(NamedTuple):
    """The bot as it is, and what it takes to build it in another way."""

    window: Window
    builder: Builder
    model: str | None  # that was asked for in that window
    on_other_models: Sequence[Window]  # that were asked for too


class OnScenario(NamedTuple):
    pull: Callable[[str, ScenarioBot], Variant | None]  # from a value; None where it would change nothing
    suggest: Callable[[ScenarioBot], Iterable[str]] | None = None  # values, in place of the table's


def repeats_a_design(lever: Lever, *, switches: bool, models: Collection[str]) -> bool:
    """Whether the table of designs shows it already. `switches`: today's design is not recommended."""
    return (lever.name == "stagger" and switches) or (lever.kind.names_model and lever.value in models)


def other_lifetime_setup(setup: Setup) -> Setup | None:
    """What a lifetime is worth depends on a bot's pauses. A scenario fitted to logs has lost them."""
    return None if is_from_logs(setup) else setup.with_other_lifetime()


def _ttl(lifetime: str, bot: ScenarioBot) -> Variant | None:
    window = bot.window
    other = other_lifetime_setup(window.declared)
    if other is None or other.whole.lead.offer.lifetime != lifetime:
        return None
    return Variant(replace(window, declared=other), f"cache_ttl: {lifetime}")


def _cache(_: str, bot: ScenarioBot) -> Variant | None:
    return _on_roles(
        bot.window,
        lambda role: role.uses_tools and not role.cache_turns,
        lambda role: structs.replace(role, cache_turns=True),
        "cache_turns: true",
    )


def _stagger(_: str, bot: ScenarioBot) -> Variant | None:
    window = bot.window
    setup, staggered = window.declared, Design("cache", "staggered")
    if setup.today == staggered or setup.today.mode not in ("naive", "cache"):
        return None
    caveat = "the shared text comes first, and the others wait for the first agent's answer"
    if is_from_logs(setup):
        caveat += "; this takes first prompts of one size to be the same text"
    return Variant(
        replace(window, declared=replace(setup, today=staggered)), "today: cache/staggered", caveat
    )


def _tier(tier: str, bot: ScenarioBot) -> Variant | None:
    window = bot.window

    def can_wait(role: Role) -> bool:
        offered = role.offer.tier is None and tariff(role.offer.model, None, tier) is not None
        return offered and not role.offer.provider.local and not (tier == "batch" and role.uses_tools)

    def on_tier(role: Role) -> Role:
        offer, assume = structs.replace(role.offer, tier=tier), role.assume
        if assume.hit_rate == usual_assumptions(role.offer).hit_rate:
            assume = structs.replace(assume, hit_rate=usual_assumptions(offer).hit_rate)
        return structs.replace(role, offer=offer, assume=assume)

    return _on_roles(window, can_wait, on_tier, f"tier: {tier}", Lever("tier", tier).wait)


def _output(value: str, bot: ScenarioBot) -> Variant | None:
    window = bot.window
    factor = float(value)

    def shorter(role: Role) -> Role:
        assume = role.assume
        ends = zip(assume.tokens_per_turn, assume.review_output_tokens, assume.turns, strict=True)
        growth = Band(*(max(added - output * (1 - factor) / turns, 0) for added, output, turns in ends))
        role = _with_band(role, "review_output_tokens", lambda tokens: tokens * factor)
        return structs.replace(role, assume=structs.replace(role.assume, tokens_per_turn=growth))

    setting = f"effort: a lower level, and assume.review_output_tokens times {value}"
    return _on_roles(window, lambda role: True, shorter, setting)


def _preamble(value: str, bot: ScenarioBot) -> Variant | None:
    window = bot.window
    tokens = int(value)
    return _on_roles(
        window,
        lambda role: role.assume.preamble_tokens.mid + tokens > 0,
        lambda role: _with_band(role, "preamble_tokens", lambda size: max(size + tokens, 0)),
        f"assume.preamble_tokens: {-tokens:,} fewer",
    )


def _turn_tokens(value: str, bot: ScenarioBot) -> Variant | None:
    window = bot.window
    cap = int(value)
    return _on_roles(
        window,
        lambda role: role.uses_tools and role.assume.tokens_per_turn.mid > cap,
        lambda role: _with_band(role, "tokens_per_turn", lambda growth: min(growth, cap)),
        f"assume.tokens_per_turn: {cap}",
        "every turn is taken to add the same; turns that vary would lose more to a cap",
    )


def _compact(value: str, bot: ScenarioBot) -> Variant | None:
    window = bot.window
    if not any(role.uses_tools for role in window.declared.roles):
        return None
    caveat = f"each summary is taken to be {SUMMARY_TOKENS:,} tokens, and nothing to be read again after it"
    setting = "your agent's own limit; in the scenario, assume.turns and assume.tokens_per_turn"
    return Variant(replace(window, compact_at=int(value)), setting, caveat)


def _on_roles(
    window: Window,
    applies: Callable[[Role], bool],
    change: Callable[[Role], Role],
    key: str,
    caveat: str = "",
) -> Variant | None:
    setup = window.declared
    roles = [role for pipeline in setup.pipelines for role in pipeline.roles]
    names = dict.fromkeys(role.name for role in roles if applies(role))
    if not names:
        return None
    changed = setup.with_roles(lambda role: change(role) if applies(role) else role)
    where = "" if all(map(applies, roles)) else f" (in {', '.join(names)})"
    return Variant(replace(window, declared=changed), key + where, caveat)


def _with_band(role: Role, name: str, change: Callable[[float], float]) -> Role:
    band = Band(*map(change, role.assume.bands[name]))
    return structs.replace(role, assume=structs.replace(role.assume, **{name: band}))


def _model(name: str, bot: ScenarioBot) -> Variant | None:
    """None if the bot could not run there, or if its lead has a model of its own."""
    window = next((other for other in bot.on_other_models if _lead_model(other) == name), None)
    if window is None:
        try:
            window = recounted(bot.window, bot.builder, name)
            require_context_space(window.setup, [window.setup.today.mode])
        except HarnessError:
            return None
    return (
        Variant(window, f"model: {name}", "its quality is not measured")
        if _lead_model(window) == name
        else None
    )


def _lead_model(window: Window) -> str:
    return window.setup.whole.lead.offer.model.name


def _other_models(bot: ScenarioBot) -> list[str]:
    """Those that were asked for, or else the next one down."""
    cheaper = cheaper_model(bot.builder.book, bot.window.setup.whole.lead.offer.model)
    return list(map(_lead_model, bot.on_other_models)) or ([cheaper.name] if cheaper else [])


def _skip_authors(value: str, bot: ScenarioBot) -> Variant:
    window, setup, authors = bot.window, bot.window.declared, value.split(",")
    skipping = replace(window, declared=replace(setup, skip_authors=(*setup.skip_authors, *authors)))
    caveat = f"{plural(len(window.reviewed) - len(skipping.reviewed), 'change')} would get no review"
    return Variant(skipping, _skip("authors", authors), caveat)


def _automated_authors(bot: ScenarioBot) -> list[str]:
    return [",".join(authors)] if (authors := bot_authors(bot.window.reviewed)) else []


def _skip_paths(pattern: str, bot: ScenarioBot) -> Variant:
    lighter = replace(bot.window, changes=without_path(bot.window.changes, pattern))
    caveat = "nobody reviews those files; their tokens are estimated from their size"
    return Variant(lighter, _skip("paths", [pattern]), caveat)


def _skip(key: str, patterns: list[str]) -> str:
    return f"skip: {{{key}: {json.dumps(patterns, ensure_ascii=False)}}}"


def _route(value: str, bot: ScenarioBot) -> Variant | None:
    """None if the bot already routes by size."""
    window, builder, lines = bot.window, bot.builder, int(value.removeprefix("max_lines:"))
    scenario, panel = builder.scenario, window.setup.whole.panel
    by_size = any(route.max_lines is not None for route in scenario.routes)
    if panel is None or len(panel.roles) < 2 or by_size or window.reviewed[0].files is None:
        return None
    first = panel.roles[0].name
    route = DeclaredRoute("small", None, lines, None, (first,), None, Settings())
    place = next(
        (n for n, own in enumerate(window.setup.routes) if not own.conditional), len(scenario.routes)
    )
    routes = (*scenario.routes[:place], route, *scenario.routes[place:])
    routed = replace(
        window, declared=replace(builder, scenario=replace(scenario, routes=routes)).setup(bot.model)
    )
    small = sum(arrival.pipeline is routed.setup.routes[place].pipeline for arrival in routed.arrivals)
    setting = f"routes: [{{max_lines: {lines}, roles: [{json.dumps(first, ensure_ascii=False)}]}}]"
    return Variant(routed, setting, f"{plural(small, 'small change')} would get one reviewer")


def _reviews_per_change(_: str, bot: ScenarioBot) -> Variant | None:
    setup = bot.window.declared
    if setup.assume.reviews_per_change.mid <= 1:
        return None
    once = replace(setup, assume=structs.replace(setup.assume, reviews_per_change=exactly(1)))
    return Variant(
        replace(bot.window, declared=once), "assume.reviews_per_change: 1", "later pushes get no review"
    )


ON_SCENARIO = {
    "ttl": OnScenario(_ttl),
    "cache": OnScenario(_cache),
    "stagger": OnScenario(_stagger),
    "tier": OnScenario(_tier),
    "output": OnScenario(_output),
    "preamble": OnScenario(_preamble),
    "turn_tokens": OnScenario(_turn_tokens),
    "compact": OnScenario(_compact),
    "model": OnScenario(_model, _other_models),
    "skip_authors": OnScenario(_skip_authors, _automated_authors),
    "skip_paths": OnScenario(_skip_paths, lambda bot: dear_paths(bot.window.reviewed, _PATHS)),
    "route": OnScenario(_route),
    "reviews_per_change": OnScenario(_reviews_per_change),
}
