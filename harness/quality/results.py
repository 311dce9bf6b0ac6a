"""Scores summed over cases, and paired comparisons between two ways of reviewing."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from harness.core.money import sum_if_known
from harness.quality.cases import Case
from harness.quality.match import Score
from harness.support.stats import Interval, ratio_interval


class CaseResult(Struct, frozen=True):
    case: Case
    score: Score | None  # None: not measured, because it was simulated or not attempted
    cost: Decimal | None
    chance: float = 0  # labels found by as many random comments
    verdict: str | None = None
    failures: Sequence[str] = ()  # each failed task, with its class
    attempted: bool = True


class Quality(Struct, frozen=True):
    """A ratio is None where it has nothing to divide by, or nothing was measured."""

    cases: int
    labels: int
    cost: Decimal | None
    found: int | None = None
    recall_all: float | None = None
    recall_interval: Interval | None = None
    recall_visible: float | None = None
    precision: float | None = None
    outside: int | None = None  # findings that name no file of their change
    random_recall: float | None = None
    verdicts_allowed: int | None = None
    verdicts_expected: int | None = None
    cost_per_found: Decimal | None = None


def quality(results: Sequence[CaseResult]) -> Quality:
    costs = [result.cost for result in results if result.attempted]
    cost = sum_if_known(costs) if costs else None
    scored = [(result, result.score) for result in results if result.score]
    if not scored:
        labels = (len(r.case.labels.findings) for r in results)
        return Quality(
            len(results),
            sum(min(n, 1) if r.case.by_bug else n for n, r in zip(labels, results, strict=True)),
            cost,
        )

    def total(field: str) -> int:
        return sum(getattr(score, field) for _, score in scored)

    def ratio(top: float, bottom: str) -> float | None:
        return top / total(bottom) if total(bottom) else None

    found = total("found")
    interval = ratio_interval([score.found for _, score in scored], [score.labels for _, score in scored])
    if interval and interval.low is not None and interval.high is not None:
        interval = Interval(interval.mean, max(interval.low, 0), min(interval.high, 1))
    # A failed review has no verdict, which counts against it; a bot that gives none is not measured.
    judged = [
        (r.verdict, allowed)
        for r, _ in scored
        if (allowed := r.case.labels.allowed_verdicts) and (r.verdict or r.failures)
    ]
    return Quality(
        cases=len(scored),
        labels=total("labels"),
        cost=cost,
        found=found,
        recall_all=ratio(found, "labels"),
        recall_interval=interval,
        recall_visible=ratio(total("found_visible"), "visible"),
        precision=ratio(total("right"), "findings"),
        outside=total("outside"),
        random_recall=ratio(sum(result.chance for result, _ in scored), "labels"),
        verdicts_allowed=sum(verdict in allowed for verdict, allowed in judged) if judged else None,
        verdicts_expected=len(judged) or None,
        cost_per_found=cost / found if cost is not None and found else None,
    )


class Gaps(NamedTuple):
    """One way of reviewing less another, over the cases that both reviewed without a failure."""

    cases: int
    recall: Interval | None
    cost: Interval | None  # for a case, where both costs are known


def gaps(one: Sequence[CaseResult], other: Sequence[CaseResult]) -> Gaps:
    found, labels, costs = [], [], []
    for a, b in zip(one, other, strict=True):
        if a.score and b.score and not (a.failures or b.failures):
            found.append(a.score.found - b.score.found)
            labels.append(a.score.labels)
            if a.cost is not None and b.cost is not None:
                costs.append(float(a.cost - b.cost))
    return Gaps(len(found), ratio_interval(found, labels), ratio_interval(costs, [1] * len(costs)))
