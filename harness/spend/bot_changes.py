"""The last change to a bot that its log shows. `audit`, `advise` and `forecast --like` all ask here.

Each review is measured in several ways, and each figure is searched for a step. The rounds of one pull
request are alike, since they review the same code with the same roles, so they are not separate evidence. A
search therefore sees one review of each pull request: its first, and in a second search its first re-review.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import ceil, exp, log
from typing import Literal, NamedTuple

from harness.core.money import decimal, dollars
from harness.spend.chains import Conversation, Turn
from harness.spend.pricing import cost_at
from harness.spend.steps import Step, clearest_step
from harness.spend.sums import day_name
from harness.support.text import shorten
from harness.support.times import DAY

# Reviews, evenly spread, in which a change is looked for.
_SEARCHED = 400
# Where only some reviews were searched, a step may be misplaced by this many of them.
_MISPLACED = 3
# The commonest models, tiers and roles are searched. Each search takes time, and is one more chance to err.
_NAMED_FIGURES = 36
_TIERS = ("flex", "batch", "priority", "fast")

FigureKind = Literal["share", "size", "cost"]  # a size or a cost is held as its logarithm

# The least step that matters, and the fewest reviews that show it. Sizes also vary with what is reviewed.
_STEPS: dict[FigureKind, tuple[float, int]] = {
    "share": (0.1, 3),
    "size": (log(1.25), 8),
    "cost": (log(1.1), 8),
}


class Figure(NamedTuple):
    """Something that is measured of each review, and that a setting would move."""

    kind: FigureKind
    subject: str
    is_named: bool = False  # it is of one model, tier or role, and is zero in a review that has none

    def text(self, level: float) -> str:
        if self.kind == "share":
            return f"{abs(level):.0%}"
        if self.kind == "cost":
            return dollars(decimal(exp(level)))
        return f"{exp(level):,.0f}"


class BotChange(NamedTuple):
    figure: Figure
    step: Step

    @property
    def day(self) -> str:
        return day_name(int(self.step.time // DAY))

    def __str__(self) -> str:
        before, after = self.figure.text(self.step.before), self.figure.text(self.step.after)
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


def logged_reviews(conversations: Sequence[Conversation]) -> list[LoggedReview]:
    """Those that have a time, in order."""
    alike: dict[object, list[Conversation]] = defaultdict(list)
    for conversation in conversations:
        alike[conversation.review or id(conversation)].append(conversation)
    starts = (min(filter(None, [one.turns[0].time for one in some]), default=0) for some in alike.values())
    reviews = (LoggedReview(start, some) for start, some in zip(starts, alike.values(), strict=True) if start)
    return sorted(reviews, key=lambda review: review.start)


def last_change(reviews: Sequence[LoggedReview]) -> BotChange | None:
    """The clearest change, then the clearest after that one, and so on. `reviews` are in order."""
    firsts, seconds = _first_and_second_rounds(reviews)
    last = None
    while change := _clearest_change(firsts, reviews) or _clearest_change(seconds, reviews):
        if change.step.time <= reviews[0].start:
            break
        last = change
        reviews, firsts, seconds = (
            [review for review in some if review.start >= change.step.time]
            for some in (reviews, firsts, seconds)
        )
    return last


def _first_and_second_rounds(
    reviews: Sequence[LoggedReview],
) -> tuple[list[LoggedReview], list[LoggedReview]]:
    """A review of no pull request is a first round."""
    seen = Counter[str | None]()
    firsts, seconds = [], []
    for review in reviews:
        seen[review.pull_request] += 1
        if review.pull_request is None or seen[review.pull_request] == 1:
            firsts.append(review)
        elif seen[review.pull_request] == 2:
            seconds.append(review)
    return firsts, seconds


def _clearest_change(evidence: Sequence[LoggedReview], reviews: Sequence[LoggedReview]) -> BotChange | None:
    """It is found among some of the `evidence`, and then placed among all the `reviews` around it."""
    if not evidence:
        return None
    stride = ceil(len(evidence) / _SEARCHED)
    searched = evidence[::-stride][::-1]
    change = max(_changes(searched), key=_clarity, default=None)
    if change is None:
        return None
    place = sum(review.start < change.step.time for review in searched)
    margin = _MISPLACED if stride > 1 else 0
    earliest = searched[max(place - 1 - margin, 0)].start
    latest = searched[min(place + margin, len(searched) - 1)].start
    return _placed(change, [review for review in reviews if earliest < review.start <= latest])


def _clarity(change: BotChange) -> tuple[bool, float]:
    """A step in the cost says only that something changed, so any other figure tells it better."""
    return change.figure.kind != "cost", change.step.certainty


def _changes(reviews: Sequence[LoggedReview]) -> Iterator[BotChange]:
    measured = [(review.start, _figures(review)) for review in reviews]
    seen = Counter(figure for _, figures in measured for figure in figures)
    named = [figure for figure, _ in seen.most_common() if figure.is_named][:_NAMED_FIGURES]
    for figure in [*named, *(figure for figure in seen if not figure.is_named)]:
        least, fewest = _STEPS[figure.kind]
        if step := clearest_step(_readings(measured, figure), least=least, fewest=fewest):
            yield BotChange(figure, step)


def _readings(
    measured: Sequence[tuple[float, dict[Figure, float]]], figure: Figure
) -> list[tuple[float, float]]:
    return [(at, figures.get(figure, 0)) for at, figures in measured if figure.is_named or figure in figures]


def _placed(change: BotChange, nearby: Sequence[LoggedReview]) -> BotChange:
    """With the time from which the readings lie furthest on the side of the new level."""
    step = change.step
    readings = _readings([(review.start, _figures(review)) for review in nearby], change.figure)
    if not readings:
        return change
    times, values = zip(*reversed(readings), strict=True)
    middle = (step.before + step.after) / 2
    leads = accumulate((value - middle) * (step.after - step.before) for value in values)
    _, time = max(zip(leads, times, strict=True))
    return change._replace(step=step._replace(time=time))


def _figures(review: LoggedReview) -> dict[Figure, float]:
    turns = [turn for conversation in review.conversations for turn in conversation.turns]
    figures = _shares(turns) | _sizes(review, turns)
    for role in filter(None, dict.fromkeys(conversation.role for conversation in review.conversations)):
        figures[Figure("share", f"the share of reviews with the agent {shorten(role, 40)}", True)] = 1
    is_priced = all(turn.rates and (turn.output is not None or turn.covered) for turn in turns)
    if is_priced and (cost := sum(cost_at(turn.rates, turn).total for turn in turns)):
        figures[Figure("cost", "the cost of a typical review")] = log(cost)
    return figures


def _shares(turns: Sequence[Turn]) -> dict[Figure, float]:
    prompts = sum([turn.prompt for turn in turns]) or 1
    tokens = Counter[tuple[str, str | None]]()
    for turn in turns:
        tokens[turn.model.name, turn.tier] += turn.prompt
    figures: dict[Figure, float] = defaultdict(float)
    for (model, tier), count in tokens.items():
        figures[Figure("share", f"the share of input on {shorten(model, 60)}", True)] += count / prompts
        if tier in _TIERS:
            figures[Figure("share", f"the share of input on the {tier} tier", True)] += count / prompts
    if written := sum([turn.write + turn.write_long for turn in turns]):
        long = sum([turn.write_long for turn in turns])
        figures[Figure("share", "the share of cache writes with the long lifetime")] = long / written
    read = sum([turn.read for turn in turns])
    figures[Figure("share", "the share of input read from the cache")] = read / prompts
    return dict(figures)


def _sizes(review: LoggedReview, turns: Sequence[Turn]) -> dict[Figure, float]:
    calls = [turn for turn in turns if not turn.summed]
    firsts = [conversation.turns[0] for conversation in review.conversations]
    sizes = {
        "the output tokens of a call": [turn.output for turn in calls if turn.output is not None],
        "the input tokens of a call": [turn.prompt for turn in calls],
        "the tokens of an agent's first prompt": [turn.prompt for turn in firsts if not turn.summed],
        "the calls in a review": [len(calls)],
    }
    return {
        Figure("size", subject): log(sum(some) / len(some)) for subject, some in sizes.items() if any(some)
    }
