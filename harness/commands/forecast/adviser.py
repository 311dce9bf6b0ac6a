"""What to change before there is a bot: each lever played over a history, against the bot of today."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple, get_args

from harness.billing.expected import MissingRate
from harness.commands.forecast.levers import ON_SCENARIO, RoleScope, ScenarioBot, Variant
from harness.commands.forecast.traffic import UNIT
from harness.commands.forecast.window import SAMPLE, Window
from harness.core.assumptions import CHEAP, DEAR, MIDDLE, BandEnd
from harness.core.errors import HarnessError
from harness.levers.report import how_to, unpriced, without_effect
from harness.levers.saving import Advice, Saving, Tried, ranked
from harness.levers.table import LEVERS, Lever, require_targets
from harness.scenario.build import Builder
from harness.simulate.first_prompt import is_from_logs


class Bills(NamedTuple):
    middle: Decimal
    ends: list[Decimal]  # at the middle, cheap and dear sizes, each at every end of the hit rate


class _Trial(NamedTuple):
    """Levers pulled together."""

    variants: dict[Lever, Variant]  # of those that change something
    refusals: dict[Lever, str]  # why each of these cannot be played
    windows: list[Window]  # without the unproven levers and, if there are any, with them


class ScenarioAdviser:
    """Its `windows` are played apart from it, so that workers can share them with the designs."""

    def __init__(
        self, windows: Sequence[Window], builder: Builder, model: str | None, asked: Sequence[Lever] = ()
    ) -> None:
        """`windows` has one for each model, today's first. `model` is what was asked for in that one."""
        self._whole, self._asked = windows[0], asked
        today, *others = (window.latest(SAMPLE) for window in windows)
        bot = ScenarioBot(today, builder, model, others)
        for lever in asked:
            _check(lever, bot)
        trials = (
            _trial([lever], bot)
            for name, row in ON_SCENARIO.items()
            for lever in (row.suggest(bot) if row.suggest else (Lever(name, v) for v in LEVERS[name].tried))
        )
        self._usual, self._own = [trial for trial in trials if trial.variants], _trial(asked, bot)
        changed = (window for trial in (*self._usual, self._own) for window in trial.windows)
        self.windows = list(dict.fromkeys([today, *changed]))

    def advice(self, bills: Sequence[Bills | None], today: Decimal) -> list[Advice]:
        """From the `bills_of` each of its windows. `today` is what the whole window costs now."""
        advice = []
        for trial in self._usual:
            ((lever, variant),), saving = trial.variants.items(), self._saving(trial, bills, today)
            if saving and (saving.amount or (variant.unproven and saving.high)):
                advice.append(Advice(lever, saving, variant.setting, variant.caveat))
        return ranked(advice)

    def tried(self, bills: Sequence[Bills | None], today: Decimal) -> Tried | None:
        own, saving = self._own, self._saving(self._own, bills, today)

        def note(lever: Lever) -> str:
            if lever in own.refusals or saving is None:
                return unpriced(lever, own.refusals.get(lever, "the price book lacks a rate that it needs"))
            if variant := own.variants.get(lever):
                return how_to(Advice(lever, saving, f"set {variant.setting}", variant.caveat))
            return without_effect(lever)

        notes = list(map(note, self._asked))
        return Tried(self._asked, None if own.refusals else saving, notes) if self._asked else None

    def _saving(self, trial: _Trial, bills: Sequence[Bills | None], today: Decimal) -> Saving | None:
        before = bills[0]
        afters = [after for window in trial.windows if (after := bills[self.windows.index(window)])]
        if before is None or not before.middle or len(afters) < len(trial.windows):
            return None
        savings = [old - new for after in afters for old, new in zip(before.ends, after.ends, strict=True)]
        amount, low, high = (
            (saving * today / before.middle).quantize(UNIT)
            for saving in (before.middle - afters[0].middle, min(savings), max(savings))
        )
        return Saving(amount, low, high, self._whole.a_month(amount))


def _check(lever: Lever, bot: ScenarioBot) -> None:
    roles, book = bot.window.declared.whole.roles, bot.builder.book
    routed = [role for pipeline in bot.window.declared.pipelines for role in pipeline.roles]
    names = (name for role in roles for name in (role.name, role.offer.model.name))
    require_targets(lever, lambda name: any(map(RoleScope(book, [name]).has, routed)), names)


def _trial(levers: Sequence[Lever], bot: ScenarioBot) -> _Trial:
    hoped, variants, refusals = _pulled(levers, bot)
    proven = [lever for lever, variant in variants.items() if not variant.unproven]
    windows = [hoped] if len(proven) == len(variants) else [_pulled(proven, bot)[0], hoped]
    return _Trial(variants, refusals, windows)


def _pulled(
    levers: Sequence[Lever], bot: ScenarioBot
) -> tuple[Window, dict[Lever, Variant], dict[Lever, str]]:
    is_fitted = is_from_logs(bot.window.declared)
    reasons = {one: one.kind.not_on_scenarios or one.kind.not_on_fits * is_fitted for one in levers}
    variants, refusals = {}, {lever: why for lever, why in reasons.items() if why}
    for name, row in ON_SCENARIO.items():
        alike = [lever for lever in levers if lever.name == name and lever not in refusals]
        for lever in sorted(alike, key=lambda one: not one.targets):
            scope = RoleScope(bot.builder.book, lever.targets, [t for one in alike for t in one.targets])
            try:
                if variant := row.pull(lever.value, bot, scope):
                    bot, variants[lever] = variant.bot, variant
            except HarnessError as error:
                refusals[lever] = str(error).removesuffix(".")
    return bot.window, variants, refusals


def bills_of(window: Window) -> Bills | None:
    """None if the price book lacks a rate that it needs."""
    played = [window.sample(window.setup.today, trial) for trial in (MIDDLE, CHEAP, DEAR)]
    # A fit spreads a log's misses over all reads, though some tokens, such as the first, may never miss.
    hit_rates = (*get_args(BandEnd), *([1] if is_from_logs(window.declared) else []))
    try:
        return Bills(played[0].cost(), [tokens.cost(rate) for tokens in played for rate in hit_rates])
    except MissingRate:
        return None
