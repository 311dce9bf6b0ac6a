"""What a set of levers does to one group of logged calls, and to the sizes of their prompts."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from harness.billing.price import tariff
from harness.commands.advise.runs_of_turns import CallGroup, TurnRun
from harness.levers.table import Lever
from harness.prices.facts import UNKNOWN_CACHE, CacheRules, Model, lifetime_name

FindModel = Callable[[str], Model | None]


class LeverEffect(Struct, gc=False):
    model: Model
    rules: CacheRules
    tier: str | None
    region: str | None
    long: bool | None = None  # the lifetime of every write. None: as it is today
    marks_all: bool = False
    stagger: bool = False
    stable: bool = False
    factor: float = 1.0  # tokens of this model for each of the logged one
    output: float = 1.0
    preamble: int = 0
    turn_tokens: int | None = None
    compact: int | None = None
    applied: tuple[Lever, ...] = ()
    recounts: bool = False  # steady turns are not as they were logged, even apart from their lifetime
    reshapes: bool = False  # a prompt's size depends on the turns before it

    @property
    def only_reprices(self) -> bool:
        """Every prompt, and so every read, is as it was."""
        return not self.reshapes and all(lever.name in ("tier", "output") for lever in self.applied)


def in_scope(lever: Lever, group: CallGroup, find: FindModel) -> bool:
    scope = lever.scope
    if scope is None or scope in (group.role, group.agent):
        return True
    model = find(scope)
    return model is not None and model.name == group.model.name


def effect_on(group: CallGroup, levers: Iterable[Lever], find: FindModel) -> LeverEffect:
    """A lever with a scope beats one without. The model changes first, since the rest depend on it."""
    effect, taken = LeverEffect(group.model, group.model.cache, group.tier, group.region), set[str]()
    for lever in sorted(levers, key=lambda one: (one.name != "model", not one.scope)):
        if lever.name not in taken and in_scope(lever, group, find):
            if _apply(lever, effect, group, find):
                effect.applied += (lever,)
            if lever.scope or lever in effect.applied:
                taken.add(lever.name)
    effect.reshapes = bool(
        effect.turn_tokens or effect.compact or (effect.output != 1 and group.chained and group.loops)
    )
    effect.recounts = any(lever.name not in ("ttl", "stagger") for lever in effect.applied)
    return effect


def _apply(lever: Lever, effect: LeverEffect, group: CallGroup, find: FindModel) -> bool:
    """False where the lever cannot change these calls."""
    name, value = lever.name, lever.value
    chained = group.simulated and group.chained
    needs_markers = chained and effect.rules.kind == "breakpoint"
    if name == "model":
        return _change_model(find(value), effect, group)
    if name == "tier":
        return _change_tier(value, effect, group)
    if name == "ttl" and needs_markers and group.dated:
        return _change_lifetime(value, effect)
    if name == "output":
        effect.output = float(value)
    elif name == "preamble" and group.simulated:
        effect.preamble = int(value)
    elif name == "turn_tokens" and chained and group.loops:
        effect.turn_tokens = int(value)
    elif name == "compact" and chained and group.loops:
        effect.compact = int(value)
    elif needs_markers and (group.unmarked if name == "cache" else name == "tail" and group.leaves_tail):
        effect.marks_all = True
    elif name == "stagger" and chained and group.dated:
        effect.stagger = True
    elif name == "prefix" and group.simulated:
        effect.stable = True
    else:
        return False
    return True


def _change_model(model: Model | None, effect: LeverEffect, group: CallGroup) -> bool:
    if model is None or model.rates is None or model.name == group.model.name:
        return False
    old = group.model
    effect.model, effect.factor = model, model.token_factor / old.token_factor
    effect.rules = UNKNOWN_CACHE if model.rates.read is None else model.cache  # a read must have a price
    effect.tier = effect.tier if tariff(model, None, effect.tier) else None
    effect.region = effect.region if tariff(model, None, effect.tier, effect.region) else None
    # A bot that has had its caching for nothing will set markers where it must.
    effect.marks_all = model.cache.kind == "breakpoint" and old.cache.kind != "breakpoint"
    if model.cache.long_lifetime_seconds != old.cache.long_lifetime_seconds:
        effect.long = False
    return True


def _change_tier(tier: str, effect: LeverEffect, group: CallGroup) -> bool:
    if group.tier in (tier, "batch") or (tier == "batch" and not group.unawaited):
        return False
    if tariff(effect.model, None, tier, effect.region) is None:
        return False
    effect.tier = tier
    return True


def _change_lifetime(lifetime: str, effect: LeverEffect) -> bool:
    if lifetime not in lifetimes(effect.model):
        return False
    effect.long = lifetime == lifetimes(effect.model)[1]
    return True


def lifetimes(model: Model) -> tuple[str, ...]:
    """The short and the long, where a request can choose and the book prices both."""
    rules, rates = model.cache, model.rates
    if rules.kind != "breakpoint" or not rules.long_lifetime_seconds or not rates or rates.write_long is None:
        return ()
    return lifetime_name(rules.lifetime_seconds), lifetime_name(rules.long_lifetime_seconds)


def reshaped(
    run: TurnRun, effect: LeverEffect, size: int, summary: int, upper: bool
) -> tuple[list[int], list[int]]:
    """Its prompts, in the logged model's tokens, and the places of the turns that follow a summary.

    `size` is that of the prompt before it. `upper`: an unknown output is the most that it can be.
    """
    prompts: list[int] = []
    summarised: list[int] = []
    restart = run.conversation.turns[0].prompt + effect.preamble + summary
    limit = effect.compact if effect.compact and restart < effect.compact else None
    cap, unwritten = effect.turn_tokens, 1 - effect.output
    before = run.before.turns[-1] if run.before else None
    for turn in run.turns:
        if before is None:
            size = max(turn.prompt + effect.preamble, 1)
        elif (growth := turn.prompt - before.prompt) < 0:
            size = max(min(size, turn.prompt + effect.preamble), 1)
        else:
            if unwritten:
                unknown = before.least_output + before.hidden_output * upper
                growth -= round(min(unknown if before.output is None else before.output, growth) * unwritten)
            if limit and size >= limit:
                summarised.append(len(prompts))
                size = restart
            size += cap if cap and growth > cap else growth
        prompts.append(size)
        before = turn
    return prompts, summarised
