"""Ways in which a variant makes too many findings to be recommended, whatever it keeps.

With many findings, some match by chance, and the team has to read them all.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from harness.commands.compare.reviewers import Reviewer
from harness.commands.compare.tally import ChangeTally

_MOST_FINDINGS = 1.5  # times today's
_MOST_OF_A_KIND = 2  # times today's, and then the few more that chance gives
_BY_CHANCE = 5


class Excess(NamedTuple):
    what: str  # such as "critical findings"
    variant: float
    today: float


def excess_of(variant: Reviewer, today: Reviewer, tallies: Sequence[ChangeTally]) -> Excess | None:
    distinct = Excess(
        "findings", sum(each.findings for each in tallies), sum(each.todays_findings for each in tallies)
    )
    if distinct.variant > _MOST_FINDINGS * distinct.today:
        return distinct
    own, todays = (_by_level(each, tallies) for each in (variant, today))
    kinds = [Excess("findings, counting repeats,", own.total(), todays.total())]
    if todays.total() > todays[None]:  # today's bot rates its findings
        kinds.append(Excess("critical findings", own["critical"], todays["critical"]))
        kinds.append(
            Excess("serious findings", own["critical"] + own["high"], todays["critical"] + todays["high"])
        )
    return next((each for each in kinds if each.variant > _MOST_OF_A_KIND * each.today + _BY_CHANCE), None)


def _by_level(reviewer: Reviewer, tallies: Sequence[ChangeTally]) -> Counter[str | None]:
    return Counter([finding.level for each in tallies for finding in reviewer.reviews[each.change].findings])
