"""The bot as it is now: its reviews since the last change that its log shows, and their pace.

`advise` and `forecast --like` both start here, so that they speak of the same bot and the same month.
"""

from collections import Counter
from typing import NamedTuple

from harness.logs.period import Period
from harness.spend.bot_changes import BotChange, LoggedReview, last_change, logged_reviews
from harness.spend.chains import Conversation
from harness.spend.periods import LogDays, MonthSpan, month_span
from harness.support.times import DAY

UNDATED_SHARE = 0.01  # of calls, past which the log's length is not known


class CurrentBot(NamedTuple):
    conversations: list[Conversation]  # since the change, or all
    reviews: list[LoggedReview]  # the same, in order. Empty if the log is undated
    change: BotChange | None = None
    span: MonthSpan | None = None  # None: there is not a whole week of dated calls
    reviews_per_month: float | None = None
    days: float | None = None  # from the whole log's first call to its last

    @property
    def is_newer_than_its_month(self) -> bool:
        """Then a month is the span's pace, at the cost of the reviews since the change."""
        return bool(self.change and self.span and self.change.step.time // DAY * DAY > self.span.start)

    @property
    def of_the_month(self) -> list[Conversation]:
        """Those whose cost a monthly figure rests on."""
        if (span := self.span) is None or self.is_newer_than_its_month:
            return self.conversations
        reviews = (review for review in self.reviews if span.start <= review.start < span.end)
        return [conversation for review in reviews for conversation in review.conversations]


def current_bot(conversations: list[Conversation], period: Period) -> CurrentBot:
    """A period with both ends is taken whole, whatever changed within it."""
    every = [turn.time for conversation in conversations for turn in conversation.turns]
    times = list(filter(None, every))
    if len(times) <= (1 - UNDATED_SHARE) * len(every):
        return CurrentBot(conversations, [])
    days = LogDays(Counter([int(time // DAY) for time in times]), min(times), max(times))
    reviews = now = logged_reviews(conversations)
    span = month_span(days, period)
    change = None if period.end - period.start < float("inf") else last_change(reviews)
    if change:
        now = [review for review in reviews if review.start >= change.step.time]
        conversations = [conversation for review in now for conversation in review.conversations]
        shares_its_day = reviews[-len(now) - 1].start // DAY == now[0].start // DAY
        span = month_span(days, period, not_before=(now[0].start // DAY + shares_its_day) * DAY) or span
    pace = span and span.per_month(review.start for review in reviews)
    length = (days.latest - days.earliest) / DAY
    return CurrentBot(conversations, now, change, span if pace else None, pace or None, length)
