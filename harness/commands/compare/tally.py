"""One change's matches as the counts that a verdict rests on, in all and by group."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from harness.quality.findings import BotFinding
from harness.quality.similarity import Pairs, are_explained_alike, are_placed_alike
from harness.support.text import shorten

_RATING_CHARACTERS = 20


class GroupKey(NamedTuple):
    kind: Literal["serious", "critical", "unknown_rating", "role", "large", "rated", "placed", "explained"]
    name: str


# Parts of the reference's findings.
SERIOUS = GroupKey("serious", "serious")
CRITICAL = GroupKey("critical", "critical")
LARGE = GroupKey("large", "large")
# In these, a match counts only if it is as useful as the reference's own finding.
RATED_SERIOUS = GroupKey("rated", "serious")
RATED_CRITICAL = GroupKey("rated", "critical")
PLACED = GroupKey("placed", "all")
EXPLAINED = GroupKey("explained", "all")
EXPLAINED_SERIOUS = GroupKey("explained", "serious")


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
        for index, wanted in enumerate(way.wanted):
            own = way.own[way.with_own[index]] if index in way.with_own else None
            todays = way.todays[way.with_today[index]] if index in way.with_today else None
            own_lacks, todays_lacks = _lacks(wanted, own), _lacks(wanted, todays)
            for key in _groups_of([each for each in (wanted, todays, own) if each], large):
                counts = groups[key]
                counts[0] += share * (own is not None and key not in own_lacks)
                counts[1] += share * (todays is not None and key not in todays_lacks)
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


def _groups_of(labelled: Sequence[BotFinding], large: bool) -> Iterator[GroupKey]:
    """By the reference's own labels. Where it has none, by those of today's match, or else the variant's."""
    level = next((finding.level for finding in labelled if finding.level), None)
    if level in ("critical", "high"):
        yield from (SERIOUS, RATED_SERIOUS, EXPLAINED_SERIOUS)
    if level == "critical":
        yield from (CRITICAL, RATED_CRITICAL)
    if level is None and (rating := next((each.severity for each in labelled if each.severity), None)):
        yield GroupKey("unknown_rating", shorten(rating.lower(), _RATING_CHARACTERS))
    for role in next((finding.roles for finding in labelled if finding.roles), ()):
        yield GroupKey("role", role)
    if large:
        yield LARGE
    if labelled[0].file:
        yield PLACED
    if labelled[0].words:
        yield EXPLAINED


def _lacks(wanted: BotFinding, match: BotFinding | None) -> list[GroupKey]:
    """The groups in which a match does not count."""
    if match is None:
        return []
    lacks = []
    if not match.is_serious:
        lacks.append(RATED_SERIOUS)
    if match.level != "critical":
        lacks.append(RATED_CRITICAL)
    if not are_placed_alike(wanted, match):
        lacks.append(PLACED)
    if not are_explained_alike(wanted, match):
        lacks += [EXPLAINED, EXPLAINED_SERIOUS]
    return lacks
