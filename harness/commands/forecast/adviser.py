"""What to change before there is a bot: each lever played over a history, against the bot of today."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple, get_args

from msgspec import structs

from harness.billing.expected import MissingRate
from harness.bot.context_window import require_context_space
from harness.commands.forecast.levers import Variant, pull
from harness.commands.forecast.other_bots import recounted
from harness.commands.forecast.skippable import bot_authors, dear_paths, without_path
from harness.commands.forecast.traffic import UNIT
from harness.commands.forecast.window import SAMPLE, Window
from harness.core.assumptions import CHEAP, DEAR, MIDDLE, BandEnd, exactly
from harness.core.errors import HarnessError
from harness.levers.saving import Advice, Saving, ranked
from harness.levers.table import Lever, usual_levers
from harness.prices.cheaper import cheaper_model
from harness.scenario.build import Builder
from harness.scenario.declared import DeclaredRoute, Settings
from harness.support.text import plural

_PATHS = 2
_SMALL_LINES = 10

_Tried = Iterator[tuple[Lever, Variant]]


class Bills(NamedTuple):
    middle: Decimal
    ends: list[Decimal]  # at the middle, cheap and dear sizes, each at every end of the hit rate


class Adviser:
    """Its `windows` are played apart from it, so that workers can share them with the designs."""

    def __init__(self, windows: Sequence[Window], builder: Builder, model: str | None) -> None:
        """`windows` has one for each model, today's first. `model` is what was asked for in that one."""
        self._whole = windows[0]
        today, *others = (window.latest(SAMPLE) for window in windows)
        self._tried = [
            *((lever, variant) for lever in usual_levers() if (variant := pull(lever, today))),
            *_other_models(others or _cheaper(today, builder)),
            *_skips(today),
            *_lighter_route(today, builder, model),
            *_one_review(today),
        ]
        self.windows = [today, *(variant.window for _, variant in self._tried)]

    def advice(self, bills: Sequence[Bills | None], today: Decimal) -> list[Advice]:
        """From the `bills_of` each of its windows. `today` is what the whole window costs now."""
        before, *afters = bills
        if before is None or not before.middle:
            return []
        scale, advice = today / before.middle, []
        for (lever, variant), after in zip(self._tried, afters, strict=True):
            if after is None:
                continue
            savings = [old - new for old, new in zip(before.ends, after.ends, strict=True)]
            amount, low, high = (
                (saving * scale).quantize(UNIT)
                for saving in (before.middle - after.middle, min(savings), max(savings))
            )
            if amount:
                saving = Saving(amount, low, high, self._whole.a_month(amount))
                advice.append(Advice(lever, saving, variant.setting, variant.caveat))
        return ranked(advice)


def bills_of(window: Window) -> Bills | None:
    """None if the price book lacks a rate that it needs."""
    played = [window.sample(window.setup.today, trial) for trial in (MIDDLE, CHEAP, DEAR)]
    try:
        return Bills(played[0].cost(), [tokens.cost(end) for tokens in played for end in get_args(BandEnd)])
    except MissingRate:
        return None


def _cheaper(window: Window, builder: Builder) -> list[Window]:
    """The bot on the next model down, if it could run there."""
    lead = window.setup.whole.lead.offer
    if cheaper := cheaper_model(builder.book, lead.model):
        with suppress(HarnessError):
            other = recounted(window, builder, cheaper.name)
            require_context_space(other.setup, [other.setup.today.mode])
            if other.setup.whole.lead.offer.model.name == cheaper.name:  # and not a model of its own
                return [other]
    return []


def _other_models(windows: Sequence[Window]) -> _Tried:
    for window in windows:
        name = window.setup.whole.lead.offer.model.name
        yield Lever("model", name), Variant(window, f"model: {name}", "its quality is not measured")


def _skips(window: Window) -> _Tried:
    setup = window.declared
    if authors := bot_authors(window.reviewed):
        skipping = replace(window, declared=replace(setup, skip_authors=(*setup.skip_authors, *authors)))
        caveat = f"{plural(len(window.reviewed) - len(skipping.reviewed), 'change')} would get no review"
        yield Lever("skip_authors", ",".join(authors)), Variant(skipping, _skip("authors", authors), caveat)
    for pattern in dear_paths(window.reviewed, _PATHS):
        lighter = replace(window, changes=without_path(window.changes, pattern))
        caveat = "nobody reviews those files; their tokens are estimated from their size"
        yield Lever("skip_paths", pattern), Variant(lighter, _skip("paths", [pattern]), caveat)


def _skip(key: str, patterns: list[str]) -> str:
    return f"skip: {{{key}: {json.dumps(patterns, ensure_ascii=False)}}}"


def _lighter_route(window: Window, builder: Builder, model: str | None) -> _Tried:
    """Only the first reviewer sees a change of a few lines, unless the bot already routes by size."""
    scenario, panel = builder.scenario, window.setup.whole.panel
    by_size = any(route.max_lines is not None for route in scenario.routes)
    if panel is None or len(panel.roles) < 2 or by_size or window.reviewed[0].files is None:
        return
    first = panel.roles[0].name
    route = DeclaredRoute("small", None, _SMALL_LINES, None, (first,), None, Settings())
    place = next(
        (n for n, own in enumerate(window.setup.routes) if not own.conditional), len(scenario.routes)
    )
    routes = (*scenario.routes[:place], route, *scenario.routes[place:])
    routed = replace(
        window, declared=replace(builder, scenario=replace(scenario, routes=routes)).setup(model)
    )
    small = sum(arrival.pipeline is routed.setup.routes[place].pipeline for arrival in routed.arrivals)
    setting = f"routes: [{{max_lines: {_SMALL_LINES}, roles: [{json.dumps(first, ensure_ascii=False)}]}}]"
    caveat = f"{plural(small, 'small change')} would get one reviewer"
    yield Lever("route", f"max_lines:{_SMALL_LINES}"), Variant(routed, setting, caveat)


def _one_review(window: Window) -> _Tried:
    setup = window.declared
    if setup.assume.reviews_per_change.mid > 1:
        once = replace(setup, assume=structs.replace(setup.assume, reviews_per_change=exactly(1)))
        variant = Variant(
            replace(window, declared=once), "assume.reviews_per_change: 1", "later pushes get no review"
        )
        yield Lever("reviews_per_change", "1"), variant
