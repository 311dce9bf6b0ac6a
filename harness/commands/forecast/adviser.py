"""What to change before there is a bot: each lever played over a history, against the bot of today."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple, get_args

from harness.billing.expected import MissingRate
from harness.commands.forecast.levers import ON_SCENARIO, ScenarioBot
from harness.commands.forecast.traffic import UNIT
from harness.commands.forecast.window import SAMPLE, Window
from harness.core.assumptions import CHEAP, DEAR, MIDDLE, BandEnd
from harness.levers.saving import Advice, Saving, ranked
from harness.levers.table import LEVERS, Lever
from harness.scenario.build import Builder


class Bills(NamedTuple):
    middle: Decimal
    ends: list[Decimal]  # at the middle, cheap and dear sizes, each at every end of the hit rate


class ScenarioAdviser:
    """Its `windows` are played apart from it, so that workers can share them with the designs."""

    def __init__(self, windows: Sequence[Window], builder: Builder, model: str | None) -> None:
        """`windows` has one for each model, today's first. `model` is what was asked for in that one."""
        self._whole = windows[0]
        today, *others = (window.latest(SAMPLE) for window in windows)
        bot = ScenarioBot(today, builder, model, others)
        self._tried = [
            (Lever(name, value), variant)
            for name, row in ON_SCENARIO.items()
            for value in (row.suggest(bot) if row.suggest else LEVERS[name].tried)
            if (variant := row.pull(value, bot))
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
