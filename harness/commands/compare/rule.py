"""The verdict on one variant, from its tallies so far.

A run looks at the result after every change, and each look is a chance to pass by luck. So a look in mid-run
gets a small error, from a boundary that holds however often it is consulted, and that eases as today's bot's
findings add up. Most of the error is kept for the first time that the changes or the cap run out. In all, a
variant that is just under the margin passes about one time in twenty, which `python -m benchmarks verdicts`
measures.

The total can hide the loss of what matters most, so the serious findings, the critical ones, each role and
the large changes must each hold up too. So must the findings that are rated, placed and explained as the
reference's are, since a match is of little use without that. Those tests notice only a large loss.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from math import log, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

from harness.commands.compare.bounds import LEAST_LOSS, Kept, kept
from harness.commands.compare.tally import ChangeTally, GroupKey
from harness.core.assumptions import DEFAULT_MAX_LOSS
from harness.ledger.comparison import LastLook

KeptVerdict = Literal["keeps", "loses", "differs", "undecided"]

FIRST_JUDGED = 10  # changes
SCREEN_CHANGES = 30  # a run of fewer seldom passes anything
SERIOUS_TO_TELL = 10  # today's matches, before a run may stop early
MOST_FINDINGS_COUNTED = 4  # for each change; more of them add little, since they come and go together
SAVED_ERROR = 0.04  # saved findings are looked at once
FULL_END_ERROR = 0.03
SHORT_END_ERROR = 0.01

_HIGH_BOUND_ERROR = 0.01  # stopping a good variant costs less than passing a bad one
_BOUNDARY_FINDINGS = 200  # at which the boundary is easiest
_BOUNDARY_HEIGHT = 25 / 16
_HIGHEST_Z = 5
_FUTILE_FROM = 20  # changes
_LOST_SHARE = 1 / 4
_FEWEST_TO_LOSE = 10  # today's matches
_AS_MANY_FINDINGS = 0.9  # a variant that makes this share of today's count is not simply quieter


class _GroupRule(NamedTuple):
    share: float  # of today's matches, that a variant must reach
    fewest: float  # of today's matches, for the group to be tested


_GROUP_RULES = {
    "serious": _GroupRule(3 / 4, 0),
    "critical": _GroupRule(3 / 4, 0),
    "unknown_rating": _GroupRule(3 / 4, 5),  # any of them may be the bot's word for the worst
    "large": _GroupRule(3 / 4, 0),
    "role": _GroupRule(1 / 2, 2),
    # A bot's ratings, lines and wording vary from run to run, so these need more matches.
    "rated": _GroupRule(1 / 2, 5),
    "placed": _GroupRule(1 / 2, 10),
    "explained": _GroupRule(1 / 2, 10),
}


class Standard(NamedTuple):
    """What each variant is held to."""

    max_loss: float = DEFAULT_MAX_LOSS
    may_lose: frozenset[str] = frozenset()  # roles
    gated: bool = False  # every variant needs a verdict, as for a gate in CI


class GroupScore(NamedTuple):
    kind: str
    name: str
    variant: float  # matches with the reference
    today: float
    reference: float  # the reference's own findings
    needed: float  # of the variant's

    @property
    def holds(self) -> bool:
        return self.variant >= self.needed

    @property
    def is_lost(self) -> bool:
        return not self.holds and self.today >= _FEWEST_TO_LOSE and self.variant <= _LOST_SHARE * self.today


class LookAt(NamedTuple):
    """The circumstances of one look at a variant."""

    variants: int  # that share the error
    end_error: float | None  # None: in mid-run, or after an interrupt
    can_differ: bool  # the reference is only today's bot again, which cannot say which findings are better
    # Changes on which only its own calls failed. They count in the groups, since they may be all of one.
    spoilt: Sequence[ChangeTally] = ()


class Judgement(NamedTuple):
    verdict: KeptVerdict
    changes: int
    kept: float | None = None  # None: today's bot matched nothing
    low: float | None = None
    high: float | None = None
    falls_short: bool = False  # more reviews are unlikely to pass it
    groups: Sequence[GroupScore] = ()


def end_error(earlier: Sequence[LastLook], changes: int) -> float:
    """Each of the two is given once, so that extending a run again and again cannot pass a worse variant."""
    given = {look.error for look in earlier}
    error = FULL_END_ERROR if changes >= SCREEN_CHANGES else SHORT_END_ERROR
    return 0 if given & {error, FULL_END_ERROR} else error


def allowed_error(changes: int, todays_findings: float, look: LookAt) -> float:
    progress = min(max(todays_findings, 1), MOST_FINDINGS_COUNTED * changes) / _BOUNDARY_FINDINGS
    height = sqrt(_BOUNDARY_HEIGHT + log(look.variants) / 2)
    z = min(_HIGHEST_Z, height * (1 + progress) / sqrt(progress))
    return max(NormalDist().cdf(-z), (look.end_error or 0) / look.variants)


def judge(tallies: Sequence[ChangeTally], standard: Standard, look: LookAt) -> Judgement:
    changes, needed = len(tallies), 1 - standard.max_loss
    groups = _groups([*tallies, *look.spoilt], standard)
    share = kept([each.variant for each in tallies], [each.today for each in tallies], standard.max_loss)
    if share is None or changes < 2:
        return Judgement("undecided", changes, share and share.share, groups=groups)

    todays_findings = sum(each.todays_findings for each in tallies)
    error = allowed_error(changes, todays_findings, look)
    low, _ = share.bounds(error) or (0, 0)
    _, high = share.bounds(max(error, _HIGH_BOUND_ERROR)) or (0, 0)
    figures = Judgement("undecided", changes, share.share, low, high, groups=groups)
    if low >= needed and all(group.holds for group in groups) and _has_seen_enough(groups, look):
        return figures._replace(verdict="keeps")

    lost = [group.kind for group in groups if group.is_lost]
    has_collapsed = _has_collapsed(lost, matches_enough=high >= needed)
    is_futile = changes >= _FUTILE_FROM and (bool(lost) or _is_futile(share, standard.max_loss))
    falls_short = high < needed or is_futile or has_collapsed
    makes_as_many = sum(each.findings for each in tallies) >= _AS_MANY_FINDINGS * todays_findings
    differs = falls_short and look.can_differ and makes_as_many
    if has_collapsed or (high < needed and not differs):
        return figures._replace(verdict="loses", falls_short=True)
    return figures._replace(verdict="differs" if differs else "undecided", falls_short=falls_short)


def _has_collapsed(lost: Collection[str], *, matches_enough: bool) -> bool:
    """Where few findings match at all, few are rated or placed alike either, and that tells nothing more."""
    if "serious" in lost or "critical" in lost:
        return True
    return matches_enough and any(kind in lost for kind in ("rated", "placed", "explained"))


def _groups(tallies: Sequence[ChangeTally], standard: Standard) -> list[GroupScore]:
    counts: dict[GroupKey, list[list[float]]] = defaultdict(list)
    for each in tallies:
        for key, own in each.groups.items():
            counts[key].append(own)
    groups = []
    for (kind, name), rows in counts.items():
        variant, today, reference = map(sum, zip(*rows, strict=True))
        if not (kind == "role" and name in standard.may_lose):
            rule = _GROUP_RULES[kind]
            needed = today * min(rule.share, 1 - standard.max_loss) if today >= rule.fewest else 0
            groups.append(GroupScore(kind, name, variant, today, reference, needed))
    order = list(_GROUP_RULES)
    return sorted(groups, key=lambda group: (order.index(group.kind), -group.today, group.name))


def _has_seen_enough(groups: Sequence[GroupScore], look: LookAt) -> bool:
    too_few = any(group.kind == "serious" and group.today < SERIOUS_TO_TELL for group in groups)
    return look.end_error is not None or not too_few


def _is_futile(share: Kept, max_loss: float) -> bool:
    """It is about seven times likelier to be at the margin than as good as today's."""
    loss = max(max_loss, LEAST_LOSS)
    variance = share.spread**2 / share.changes
    return share.share < 1 - loss / 2 - 2 * variance / loss
