"""Each lever of the table, pulled on a simulated bot, with the scenario key that does the same."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from harness.billing.price import tariff
from harness.bot.defaults import usual_assumptions
from harness.bot.modes import Design
from harness.bot.setup import Setup
from harness.bot.stages import Role
from harness.commands.forecast.window import Window
from harness.core.assumptions import Band
from harness.levers.table import WAITS, Lever
from harness.simulate.compaction import SUMMARY_TOKENS
from harness.simulate.first_prompt import is_from_logs


class Variant(NamedTuple):
    """A bot with one lever pulled. It runs in the design of its `today`."""

    window: Window
    setting: str
    caveat: str = ""


def pull(lever: Lever, window: Window) -> Variant | None:
    """None where it would change nothing."""
    return _PULLS[lever.name](lever.value, window)


def other_lifetime_setup(setup: Setup) -> Setup | None:
    """What a lifetime is worth depends on a bot's pauses. A scenario fitted to logs has lost them."""
    return None if is_from_logs(setup) else setup.with_other_lifetime()


def _ttl(lifetime: str, window: Window) -> Variant | None:
    other = other_lifetime_setup(window.declared)
    if other is None or other.whole.lead.offer.lifetime != lifetime:
        return None
    return Variant(replace(window, declared=other), f"cache_ttl: {lifetime}")


def _cache(_: str, window: Window) -> Variant | None:
    return _on_roles(
        window,
        lambda role: role.uses_tools and not role.cache_turns,
        lambda role: structs.replace(role, cache_turns=True),
        "cache_turns: true",
    )


def _stagger(_: str, window: Window) -> Variant | None:
    setup, staggered = window.declared, Design("cache", "staggered")
    if setup.today == staggered or setup.today.mode not in ("naive", "cache"):
        return None
    caveat = "the shared text comes first, and the others wait for the first agent's answer"
    if is_from_logs(setup):
        caveat += "; this takes first prompts of one size to be the same text"
    return Variant(
        replace(window, declared=replace(setup, today=staggered)), "today: cache/staggered", caveat
    )


def _tier(tier: str, window: Window) -> Variant | None:
    def can_wait(role: Role) -> bool:
        offered = role.offer.tier is None and tariff(role.offer.model, None, tier) is not None
        return offered and not role.offer.provider.local and not (tier == "batch" and role.uses_tools)

    def on_tier(role: Role) -> Role:
        offer, assume = structs.replace(role.offer, tier=tier), role.assume
        if assume.hit_rate == usual_assumptions(role.offer).hit_rate:
            assume = structs.replace(assume, hit_rate=usual_assumptions(offer).hit_rate)
        return structs.replace(role, offer=offer, assume=assume)

    return _on_roles(window, can_wait, on_tier, f"tier: {tier}", WAITS[tier])


def _output(value: str, window: Window) -> Variant | None:
    factor = float(value)

    def shorter(role: Role) -> Role:
        assume = role.assume
        ends = zip(assume.tokens_per_turn, assume.review_output_tokens, assume.turns, strict=True)
        growth = Band(*(max(added - output * (1 - factor) / turns, 0) for added, output, turns in ends))
        role = _with_band(role, "review_output_tokens", lambda tokens: tokens * factor)
        return structs.replace(role, assume=structs.replace(role.assume, tokens_per_turn=growth))

    setting = f"effort: a lower level, and assume.review_output_tokens times {value}"
    return _on_roles(window, lambda role: True, shorter, setting)


def _preamble(value: str, window: Window) -> Variant | None:
    tokens = int(value)
    return _on_roles(
        window,
        lambda role: role.assume.preamble_tokens.mid + tokens > 0,
        lambda role: _with_band(role, "preamble_tokens", lambda size: max(size + tokens, 0)),
        f"assume.preamble_tokens: {-tokens:,} fewer",
    )


def _turn_tokens(value: str, window: Window) -> Variant | None:
    cap = int(value)
    return _on_roles(
        window,
        lambda role: role.uses_tools and role.assume.tokens_per_turn.mid > cap,
        lambda role: _with_band(role, "tokens_per_turn", lambda growth: min(growth, cap)),
        f"assume.tokens_per_turn: {cap}",
        "every turn is taken to add the same; turns that vary would lose more to a cap",
    )


def _compact(value: str, window: Window) -> Variant | None:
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


_PULLS: dict[str, Callable[[str, Window], Variant | None]] = {
    "ttl": _ttl,
    "cache": _cache,
    "stagger": _stagger,
    "tier": _tier,
    "output": _output,
    "preamble": _preamble,
    "turn_tokens": _turn_tokens,
    "compact": _compact,
}
