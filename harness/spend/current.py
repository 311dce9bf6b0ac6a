"""The bot as it is now: its reviews since the last change that its log shows, and their pace.

`advise` and `forecast --like` both start here, so that they speak of the same bot and the same month.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import exp, log
from typing import Literal, NamedTuple

from harness.logs.period import Period
from harness.spend.chains import Conversation
from harness.spend.periods import LogDays, MonthSpan, month_span
from harness.spend.steps import Step, clearest_step
from harness.spend.sums import day_name
from harness.support.text import shorten
from harness.support.times import DAY

UNDATED_SHARE = 0.01  # of calls, past which the log's length is not known
_SEARCHED = 400  # reviews, evenly spread, in which a change is looked for
_NAMES = 12  # the commonest models, tiers and roles


class Figure(NamedTuple):
    """Something that is measured of each review, and that a setting would move."""

    kind: Literal["share", "size"]  # a size is held as its logarithm
    subject: str
    is_named: bool = False  # it is of one model, tier or role, and is zero in a review that has none


# The least step that matters, and the fewest reviews that show it. Sizes also vary with what is reviewed.
_STEPS = {"share": (0.1, 3), "size": (log(1.25), 8)}


class BotChange(NamedTuple):
    figure: Figure
    step: Step

    @property
    def day(self) -> str:
        return day_name(int(self.step.time // DAY))

    def __str__(self) -> str:
        before, after = (
            f"{level:.0%}" if self.figure.kind == "share" else f"{exp(level):,.0f}"
            for level in (abs(self.step.before), abs(self.step.after))
        )
        return f"{self.figure.subject} went from {before} to {after}"


class LoggedReview(NamedTuple):
    """Where the log names none, each conversation stands for one."""

    start: float
    conversations: list[Conversation]

    @property
    def name(self) -> str | None:
        return self.conversations[0].review

    @property
    def pull_request(self) -> str | None:
        return self.conversations[0].pull_request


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
    reviews = now = _reviews(conversations)
    span = month_span(days, period)
    change = None if period.end - period.start < float("inf") else _last_change(reviews)
    if change:
        now = [review for review in reviews if review.start >= change.step.time]
        conversations = [conversation for review in now for conversation in review.conversations]
        shares_its_day = reviews[-len(now) - 1].start // DAY == now[0].start // DAY
        span = month_span(days, period, not_before=(now[0].start // DAY + shares_its_day) * DAY) or span
    pace = span and span.per_month(review.start for review in reviews)
    length = (days.latest - days.earliest) / DAY
    return CurrentBot(conversations, now, change, span if pace else None, pace or None, length)


def _reviews(conversations: Sequence[Conversation]) -> list[LoggedReview]:
    alike: dict[object, list[Conversation]] = defaultdict(list)
    for conversation in conversations:
        alike[conversation.review or id(conversation)].append(conversation)
    starts = (min(filter(None, [one.turns[0].time for one in some]), default=0) for some in alike.values())
    reviews = (LoggedReview(start, some) for start, some in zip(starts, alike.values(), strict=True) if start)
    return sorted(reviews, key=lambda review: review.start)


def _last_change(reviews: Sequence[LoggedReview]) -> BotChange | None:
    """The clearest change, then the clearest after that one, and so on."""
    last = None
    while (change := _clearest_change(reviews)) and change.step.time > reviews[0].start:
        last, reviews = change, [review for review in reviews if review.start >= change.step.time]
    return last


def _clearest_change(reviews: Sequence[LoggedReview]) -> BotChange | None:
    """In a long log it is found among some of the reviews, and then placed among those around it."""
    stride = -(-len(reviews) // _SEARCHED) or 1
    change = max(_changes(reviews[::-stride][::-1]), key=lambda one: one.step.certainty, default=None)
    if change is None or stride == 1:
        return change
    place = sum([review.start < change.step.time for review in reviews])
    nearby = _changes(reviews[max(place - 3 * stride, 0) : place + 3 * stride])
    time = next((one.step.time for one in nearby if one.figure == change.figure), change.step.time)
    return change._replace(step=change.step._replace(time=time))


def _changes(reviews: Sequence[LoggedReview]) -> Iterator[BotChange]:
    measured = [(review.start, _figures(review)) for review in reviews]
    seen = Counter(figure for _, figures in measured for figure in figures)
    named = [figure for figure, _ in seen.most_common() if figure.is_named][: 3 * _NAMES]
    for figure in [*named, *(figure for figure in seen if not figure.is_named)]:
        series = [(at, of.get(figure, 0)) for at, of in measured if figure.is_named or figure in of]
        least, fewest = _STEPS[figure.kind]
        if step := clearest_step(series, least=least, fewest=fewest):
            yield BotChange(figure, step)


def _figures(review: LoggedReview) -> dict[Figure, float]:
    turns = [turn for conversation in review.conversations for turn in conversation.turns]
    prompts = sum([turn.prompt for turn in turns]) or 1
    tokens = Counter[tuple[str, str | None]]()
    for turn in turns:
        tokens[turn.model.name, turn.tier] += turn.prompt
    figures: dict[Figure, float] = defaultdict(float)
    for (model, tier), count in tokens.items():
        figures[Figure("share", f"the share of input on {shorten(model, 60)}", True)] += count / prompts
        if tier in ("flex", "batch", "priority", "fast"):
            figures[Figure("share", f"the share of input on the {tier} tier", True)] += count / prompts
    for role in filter(None, dict.fromkeys(conversation.role for conversation in review.conversations)):
        figures[Figure("share", f"the share of reviews with the agent {shorten(role, 40)}", True)] = 1
    if written := sum([turn.write + turn.write_long for turn in turns]):
        long = sum([turn.write_long for turn in turns])
        figures[Figure("share", "the share of cache writes with the long lifetime")] = long / written
    read = sum([turn.read for turn in turns])
    figures[Figure("share", "the share of input read from the cache")] = read / prompts
    calls = [turn for turn in turns if not turn.summed]
    sizes = {
        "the output tokens of a call": [turn.output for turn in calls if turn.output is not None],
        "the input tokens of a call": [turn.prompt for turn in calls],
        "the tokens of an agent's first prompt": [
            one.turns[0].prompt for one in review.conversations if not one.turns[0].summed
        ],
    }
    return figures | {
        Figure("size", subject): log(sum(some) / len(some)) for subject, some in sizes.items() if any(some)
    }
