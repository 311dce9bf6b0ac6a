"""Each lever of the table, on logged calls: where it is worth trying, and what it does to a group of them."""

from collections.abc import Callable, Iterable
from statistics import median
from typing import NamedTuple

from msgspec import structs

from harness.billing.price import tariff
from harness.commands.advise.counts import bills
from harness.commands.advise.effects import LeverEffect, no_effect
from harness.commands.advise.log_replay import LogReplay
from harness.commands.advise.runs_of_turns import CallGroup
from harness.levers.table import Lever
from harness.prices.book import Book
from harness.prices.cheaper import cheaper_models, sold_beside
from harness.prices.facts import UNKNOWN_CACHE, Model, lifetime_name

# From a lever's value to the effect with that lever added. None where it cannot change the group's calls.
Apply = Callable[[str, LeverEffect, CallGroup, Book], LeverEffect | None]
# From the lever at each of its usual values to those that are worth trying unasked.
Suggest = Callable[[list[Lever], LogReplay, Book], Iterable[Lever]]


class OnLog(NamedTuple):
    apply: Apply
    suggest: Suggest = lambda usual, replay, book: usual
    recounts: bool = True  # steady turns are not as they were logged, even apart from their lifetime
    moves_reads: bool = True  # False: unless it resizes a history, every read is as it was
    moves_shared: bool = True  # False: it leaves shared prefixes as they are, so each role can be read alone
    only_rates: bool = False  # the cache model's error has no part in its saving
    buys_late_reads: bool = False  # the reads that it gains come after a pause
    shortens_answers: bool = False  # so an agent that reads them may cost less too


def is_named(group: CallGroup, name: str, book: Book) -> bool:
    if name in (group.role, group.agent, group.model.name):
        return True
    model = book.find(name)
    return model is not None and model.name == group.model.name


def in_scope(lever: Lever, group: CallGroup, book: Book) -> bool:
    targets = lever.targets
    return not targets or any(is_named(group, name, book) for name in targets)


def effect_on(group: CallGroup, levers: Iterable[Lever], book: Book) -> LeverEffect:
    """A lever with a scope beats one without. The model changes first, since the rest depend on it."""
    effect, taken = no_effect(group), set[str]()
    for lever in sorted(levers, key=lambda one: (not one.kind.names_model, not one.scope)):
        if lever.name in ON_LOG and lever.name not in taken and in_scope(lever, group, book):
            if changed := ON_LOG[lever.name].apply(lever.value, effect, group, book):
                effect = structs.replace(changed, applied=(*effect.applied, lever))
            if lever.scope or changed:
                taken.add(lever.name)
    rows = [ON_LOG[lever.name] for lever in effect.applied]
    return structs.replace(
        effect,
        recounts=any(row.recounts for row in rows),
        moves_reads=effect.reshapes or any(row.moves_reads for row in rows),
    )


def _has_turns(group: CallGroup) -> bool:
    return group.simulated and group.chained


def _needs_markers(effect: LeverEffect, group: CallGroup) -> bool:
    return _has_turns(group) and effect.rules.kind == "breakpoint"


def _ttl(value: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect | None:
    sold = _lifetimes(effect.model)
    if _needs_markers(effect, group) and group.dated and value in sold:
        return structs.replace(effect, long=value == sold[1])
    return None


def _other_lifetimes(usual: list[Lever], replay: LogReplay, book: Book) -> list[Lever]:
    """Each lifetime that some call does not already have. Which there are depends on the model."""
    others: set[str] = set()
    for (number, _), counts in replay.observed.items():
        group = replay.groups[number]
        if sold := _lifetimes(group.model):
            others |= {sold[0]} if counts.write_long else set()
            others |= {sold[1]} if counts.write or group.unmarked else set()
    return [Lever("ttl", name) for name in sorted(others)]


def _lifetimes(model: Model) -> tuple[str, ...]:
    """The short and the long, where a request can choose and the book prices both."""
    rules, rates = model.cache, model.rates
    if rules.kind != "breakpoint" or not rules.long_lifetime_seconds or not rates or rates.write_long is None:
        return ()
    return lifetime_name(rules.lifetime_seconds), lifetime_name(rules.long_lifetime_seconds)


def _cache(value: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect | None:
    uncached = _needs_markers(effect, group) and (group.unmarked or group.leaves_tail)
    return structs.replace(effect, marks_all=True) if uncached else None


def _stagger(value: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect | None:
    return structs.replace(effect, stagger=True) if _has_turns(group) and group.dated else None


def _if_started_together(usual: list[Lever], replay: LogReplay, book: Book) -> list[Lever]:
    return usual if any(conversation.leader for conversation in replay.conversations) else []


def _prefix(value: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect | None:
    return structs.replace(effect, stable=True) if group.simulated else None


def _if_unstable(usual: list[Lever], replay: LogReplay, book: Book) -> list[Lever]:
    return usual if replay.unstable else []


def _tier(tier: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect | None:
    if group.tier in (tier, "batch") or (tier == "batch" and not group.unawaited):
        return None
    return structs.replace(effect, tier=tier) if tariff(effect.model, None, tier, effect.region) else None


def _model(name: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect | None:
    old, model = group.model, book.find(sold_beside(book, group.model, name))
    if model is None or model.rates is None or model.name == old.name:
        return None
    tier = effect.tier if tariff(model, None, effect.tier) else None
    return structs.replace(
        effect,
        model=model,
        factor=model.token_factor / old.token_factor,
        rules=UNKNOWN_CACHE if model.rates.read is None else model.cache,  # a read must have a price
        tier=tier,
        region=effect.region if tariff(model, None, tier, effect.region) else None,
        # A bot that has had its caching for nothing will set markers where it must.
        marks_all=model.cache.kind == "breakpoint" and old.cache.kind != "breakpoint",
        long=effect.long if model.cache.long_lifetime_seconds == old.cache.long_lifetime_seconds else False,
    )


def _cheaper_models(usual: list[Lever], replay: LogReplay, book: Book) -> list[Lever]:
    """For the model that costs most."""
    models = {group.model.name: group.model for group in replay.groups}
    spent = bills(replay.observed, [group.model.name for group in replay.groups])
    costliest = max(models, key=lambda name: spent[name].cost)
    scope = costliest if len(models) > 1 else None
    return [Lever("model", name, scope) for name in cheaper_models(book, models[costliest])]


def _drop(value: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect:
    return structs.replace(effect, dropped=True)


def _output(value: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect:
    shortens_history = float(value) != 1 and group.chained and group.loops
    return structs.replace(effect, output=float(value), reshapes=effect.reshapes or shortens_history)


def _preamble(value: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect | None:
    fits = group.simulated and group.first_prompt + int(value) > 0
    return structs.replace(effect, preamble=int(value)) if fits else None


def _if_prompts_are_long(usual: list[Lever], replay: LogReplay, book: Book) -> list[Lever]:
    first = median(conversation.turns[0].prompt for conversation in replay.conversations)
    return [lever for lever in usual if first > -2 * int(lever.value)]


def _turn_tokens(value: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect | None:
    return (
        structs.replace(effect, turn_tokens=int(value), reshapes=True)
        if _has_turns(group) and group.loops
        else None
    )


def _compact(value: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect | None:
    return (
        structs.replace(effect, compact=int(value), reshapes=True)
        if _has_turns(group) and group.loops
        else None
    )


def _if_reached(usual: list[Lever], replay: LogReplay, book: Book) -> list[Lever]:
    longest = max(run.turns[-1].prompt for run in replay.runs)
    return [lever for lever in usual if longest >= int(lever.value)]


def _skip_reviews(value: str, effect: LeverEffect, group: CallGroup, book: Book) -> LeverEffect:
    """The calls that are left do not change. re_reviews.py says which reviews go."""
    return effect


def _two_rounds_too(usual: list[Lever], replay: LogReplay, book: Book) -> list[Lever]:
    return [Lever("reviews_per_change", "2"), *usual]


ON_LOG = {
    "ttl": OnLog(_ttl, _other_lifetimes, recounts=False, buys_late_reads=True),
    "cache": OnLog(_cache),
    "stagger": OnLog(_stagger, _if_started_together, recounts=False),
    "prefix": OnLog(_prefix, _if_unstable),
    "tier": OnLog(_tier, moves_reads=False, moves_shared=False, only_rates=True),
    "model": OnLog(_model, _cheaper_models),
    "drop": OnLog(_drop, only_rates=True, shortens_answers=True),
    "output": OnLog(_output, moves_reads=False, moves_shared=False, shortens_answers=True),
    "preamble": OnLog(_preamble, _if_prompts_are_long),
    "turn_tokens": OnLog(_turn_tokens, moves_shared=False),
    "compact": OnLog(_compact, _if_reached, moves_shared=False),
    "wait": OnLog(_skip_reviews, recounts=False, only_rates=True),
    "reviews_per_change": OnLog(_skip_reviews, _two_rounds_too, recounts=False, only_rates=True),
}
