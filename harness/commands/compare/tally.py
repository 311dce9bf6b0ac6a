"""One change's matches as the counts that a verdict rests on, in all and by group."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from harness.quality.findings import BotFinding
from harness.quality.similarity import Pairs


class GroupKey(NamedTuple):
    kind: Literal["serious", "critical", "role", "large"]
    name: str


SERIOUS, CRITICAL, LARGE = (
    GroupKey("serious", "serious"),
    GroupKey("critical", "critical"),
    GroupKey("large", "large"),
)


class Matched(NamedTuple):
    """The reference's findings on one change, and which of them today's bot and a variant made."""

    wanted: Sequence[BotFinding]
    todays: Sequence[BotFinding]
    own: Sequence[BotFinding]
    with_today: Pairs
    with_own: Pairs


class ChangeTally(NamedTuple):
    """With a second run, each of today's runs is the reference in turn, and these are the means."""

    change: str
    variant: float  # of the reference's findings, those that it made
    today: float
    groups: dict[GroupKey, list[float]]  # each the variant's, today's and the reference's own
    findings: int  # that the variant made in all
    todays_findings: float


def tally(change: str, ways: Sequence[Matched], *, large: bool) -> ChangeTally:
    share = 1 / len(ways)
    groups: dict[GroupKey, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for way in ways:
        for index in range(len(way.wanted)):
            for key in _groups_of(way, index, large):
                counts = groups[key]
                counts[0] += share * (index in way.with_own)
                counts[1] += share * (index in way.with_today)
                counts[2] += share
        if any(finding.is_serious for finding in way.todays):
            groups.setdefault(SERIOUS, [0.0, 0.0, 0.0])  # the bot rates, though the reference may not agree
    return ChangeTally(
        change=change,
        variant=share * sum(len(way.with_own) for way in ways),
        today=share * sum(len(way.with_today) for way in ways),
        groups=dict(groups),
        findings=len(ways[0].own),
        todays_findings=share * sum(len(way.todays) for way in ways),
    )


def _groups_of(way: Matched, index: int, large: bool) -> Iterator[GroupKey]:
    """By the reference's own labels. Where it has none, by those of today's match, or else the variant's."""
    labelled = [way.wanted[index]]
    if index in way.with_today:
        labelled.append(way.todays[way.with_today[index]])
    if index in way.with_own:
        labelled.append(way.own[way.with_own[index]])
    level = next((finding.level for finding in labelled if finding.level), None)
    if level in ("critical", "high"):
        yield SERIOUS
    if level == "critical":
        yield CRITICAL
    for role in next((finding.roles for finding in labelled if finding.roles), ()):
        yield GroupKey("role", role)
    if large:
        yield LARGE
