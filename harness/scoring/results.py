"""Scores summed over cases, and paired comparisons between two ways of reviewing."""

from collections.abc import Sequence
from decimal import Decimal

from msgspec import Struct

from harness.records.money import ZERO
from harness.scoring.cases import Case
from harness.scoring.intervals import Interval, ratio_interval
from harness.scoring.match import Score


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
    random_recall: float | None = None
    verdicts_allowed: int | None = None
    verdicts_expected: int | None = None
    cost_per_found: Decimal | None = None


def quality(results: Sequence[CaseResult]) -> Quality:
    costs = [result.cost for result in results if result.attempted]
    cost = None if None in costs or not costs else sum(filter(None, costs), ZERO)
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
        random_recall=ratio(sum(result.chance for result, _ in scored), "labels"),
        verdicts_allowed=sum(verdict in allowed for verdict, allowed in judged) if judged else None,
        verdicts_expected=len(judged) or None,
        cost_per_found=cost / found if cost is not None and found else None,
    )


def recall_gap(one: Sequence[CaseResult], other: Sequence[CaseResult]) -> Interval | None:
    """`one`'s recall less `other`'s, over the cases that both reviewed without a failure."""
    both = [
        (a.score, b.score)
        for a, b in zip(one, other, strict=True)
        if a.score and b.score and not (a.failures or b.failures)
    ]
    return ratio_interval([a.found - b.found for a, b in both], [a.labels for a, _ in both])


def cost_gap(one: Sequence[CaseResult], other: Sequence[CaseResult]) -> Interval | None:
    """`one`'s cost for a case less `other`'s, over the same cases."""
    gaps = [
        float(a.cost - b.cost)
        for a, b in zip(one, other, strict=True)
        if a.score
        and b.score
        and a.cost is not None
        and b.cost is not None
        and not (a.failures or b.failures)
    ]
    return ratio_interval(gaps, [1] * len(gaps))
