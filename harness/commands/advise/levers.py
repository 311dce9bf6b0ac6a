"""What a set of levers does to one group of logged calls, and to the sizes of their prompts."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from harness.billing.price import tariff
from harness.commands.advise.runs_of_turns import Cohort, Stretch
from harness.levers.table import Lever
from harness.prices.facts import UNKNOWN_CACHE, CacheRules, Model, lifetime_name

FindModel = Callable[[str], Model | None]


class Edit(Struct, gc=False):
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


def in_scope(lever: Lever, group: Cohort, find: FindModel) -> bool:
    scope = lever.scope
    if scope is None or scope in (group.role, group.agent):
        return True
    model = find(scope)
    return model is not None and model.name == group.model.name


def edit_for(group: Cohort, levers: Iterable[Lever], find: FindModel) -> Edit:
    """A lever with a scope beats one without. The model changes first, since the rest depend on it."""
    edit, taken = Edit(group.model, group.model.cache, group.tier, group.region), set[str]()
    for lever in sorted(levers, key=lambda one: (one.name != "model", not one.scope)):
        if lever.name not in taken and in_scope(lever, group, find):
            if _apply(lever, edit, group, find):
                edit.applied += (lever,)
            if lever.scope or lever in edit.applied:
                taken.add(lever.name)
    edit.reshapes = bool(
        edit.turn_tokens or edit.compact or (edit.output != 1 and group.chained and group.loops)
    )
    edit.recounts = any(lever.name not in ("ttl", "stagger") for lever in edit.applied)
    return edit


def _apply(lever: Lever, edit: Edit, group: Cohort, find: FindModel) -> bool:
    """False where the lever cannot change these calls."""
    name, value = lever.name, lever.value
    conversation = group.simulated and group.chained
    needs_markers = conversation and edit.rules.kind == "breakpoint"
    if name == "model":
        return _change_model(find(value), edit, group)
    if name == "tier":
        return _change_tier(value, edit, group)
    if name == "ttl" and needs_markers and group.dated:
        return _change_lifetime(value, edit)
    if name == "output":
        edit.output = float(value)
    elif name == "preamble" and group.simulated:
        edit.preamble = int(value)
    elif name == "turn_tokens" and conversation and group.loops:
        edit.turn_tokens = int(value)
    elif name == "compact" and conversation and group.loops:
        edit.compact = int(value)
    elif needs_markers and (group.unmarked if name == "cache" else name == "tail" and group.leaves_tail):
        edit.marks_all = True
    elif name == "stagger" and conversation and group.dated:
        edit.stagger = True
    elif name == "prefix" and group.simulated:
        edit.stable = True
    else:
        return False
    return True


def _change_model(model: Model | None, edit: Edit, group: Cohort) -> bool:
    if model is None or model.rates is None or model.name == group.model.name:
        return False
    old = group.model
    edit.model, edit.factor = model, model.token_factor / old.token_factor
    edit.rules = UNKNOWN_CACHE if model.rates.read is None else model.cache  # a read must have a price
    edit.tier = edit.tier if tariff(model, None, edit.tier) else None
    edit.region = edit.region if tariff(model, None, edit.tier, edit.region) else None
    # A bot that has had its caching for nothing will set markers where it must.
    edit.marks_all = model.cache.kind == "breakpoint" and old.cache.kind != "breakpoint"
    if model.cache.long_lifetime_seconds != old.cache.long_lifetime_seconds:
        edit.long = False
    return True


def _change_tier(tier: str, edit: Edit, group: Cohort) -> bool:
    if group.tier in (tier, "batch") or (tier == "batch" and not group.unawaited):
        return False
    if tariff(edit.model, None, tier, edit.region) is None:
        return False
    edit.tier = tier
    return True


def _change_lifetime(lifetime: str, edit: Edit) -> bool:
    if lifetime not in lifetimes(edit.model):
        return False
    edit.long = lifetime == lifetimes(edit.model)[1]
    return True


def lifetimes(model: Model) -> tuple[str, ...]:
    """The short and the long, where a request can choose and the book prices both."""
    rules, rates = model.cache, model.rates
    if rules.kind != "breakpoint" or not rules.long_lifetime_seconds or not rates or rates.write_long is None:
        return ()
    return lifetime_name(rules.lifetime_seconds), lifetime_name(rules.long_lifetime_seconds)


def reshaped(
    stretch: Stretch, edit: Edit, size: int, summary: int, upper: bool
) -> tuple[list[int], list[int]]:
    """Its prompts, in the logged model's tokens, and the places of the turns that follow a summary.

    `size` is that of the prompt before it. `upper`: an unknown output is the most that it can be.
    """
    prompts: list[int] = []
    summarised: list[int] = []
    restart = stretch.track.turns[0].prompt + edit.preamble + summary
    limit = edit.compact if edit.compact and restart < edit.compact else None
    cap, unwritten = edit.turn_tokens, 1 - edit.output
    before = stretch.before.turns[-1] if stretch.before else None
    for turn in stretch.turns:
        if before is None:
            size = max(turn.prompt + edit.preamble, 1)
        elif (growth := turn.prompt - before.prompt) < 0:
            size = max(min(size, turn.prompt + edit.preamble), 1)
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
