"""What the bot costs as it is now: over its part of the log, and in a month."""

from decimal import Decimal
from typing import NamedTuple

from harness.core.money import ZERO, decimal
from harness.spend.bill import Audit
from harness.spend.current import CurrentBot
from harness.spend.subtotals import Subtotal
from harness.spend.sums import day_name


class CurrentBill(NamedTuple):
    """Where some costs are unknown, these are the least that it can be."""

    total: Decimal  # since the last change, or of the whole log
    per_month: Decimal | None

    @property
    def months(self) -> Decimal | None:
        """How many the total would pay for."""
        return self.total / self.per_month if self.per_month else None


def current_bill(audit: Audit, bot: CurrentBot, replayed: Decimal) -> CurrentBill:
    """`replayed` is what its conversations' tokens cost, for a log that names no reviews."""
    total = audit.totals.low or ZERO
    if bot.change:
        names = {review.conversations[0].review or "" for review in bot.reviews}
        named = names <= audit.reviews.keys()
        total = sum((audit.reviews[name].low for name in names), ZERO) if named else replayed
    if bot.span is None or bot.reviews_per_month is None:
        return CurrentBill(total, None)
    if bot.is_newer_than_its_month:
        return CurrentBill(total, total / len(bot.reviews) * decimal(bot.reviews_per_month))
    spent = sum((audit.lines["day"].get(day_name(day), Subtotal()).low for day in bot.span.days), ZERO)
    return CurrentBill(total, spent / decimal(bot.span.months) or None)
