"""Does this change break caching, or raise the bill?"""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path

from harness.bot.series import SERIES
from harness.commands.check.causes import CAUSES
from harness.commands.check.playback import Playback
from harness.commands.check.requests import read_requests
from harness.commands.check.verdict import Check, Gates, judge_requests
from harness.core.errors import HarnessError, choose
from harness.live.gate import typed_amount
from harness.prices.book import load_book
from harness.support.files import display
from harness.support.text import one_or_many

_LOSSES = {name: name for name, cause in CAUSES.items() if cause.is_a_loss}


def check(
    requests: str | Path,
    *,
    provider: str | None = None,
    model: str | None = None,
    prices: str | Path | None = None,
    series: str | None = None,
    like: str | Path | None = None,
    out: str | Path = "runs",
    baseline: str | Path | None = None,
    reviews_per_month: float | None = None,
    max_cost: Decimal | str | None = None,
    max_increase: Decimal | float | str | None = None,
    allow: Sequence[str] = (),
) -> Check:
    """What a bot's requests cost, what they lose to the cache, and whether they would be rejected."""
    allow = one_or_many(allow)
    if max_increase is not None and baseline is None:
        raise HarnessError("--max-increase needs something to compare with. Add --baseline FILE.")
    gates = Gates(
        max_cost=None if max_cost is None else typed_amount("--max-cost", max_cost),
        max_increase=_number("--max-increase", max_increase, 1000),
        allowed={choose("cause", cause, _LOSSES) for cause in allow},
        reviews_per_month=_number("--reviews-per-month", reviews_per_month, 10**9),
    )
    series = None if series is None else choose("series", series, {name: name for name in SERIES})
    book, measured = load_book(prices), None
    if like is not None:
        from harness.scenario.measured import measured_run

        measured = measured_run(like, Path(out)).assumptions

    def played(path: str | Path) -> Playback:
        return Playback(display(path), read_requests(path, book, model, provider), series, measured)

    return judge_requests(played(requests), None if baseline is None else played(baseline), gates, book)


def _number(flag: str, given: Decimal | float | str | None, most: int) -> Decimal | None:
    if given is None:
        return None
    with suppress(InvalidOperation):
        if 0 <= (number := Decimal(str(given))) <= most:
            return number
    raise HarnessError(f"{flag} must be a plain number from 0 to {most:,}, not {given}.")
