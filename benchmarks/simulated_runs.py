"""Comparisons of simulated bots, run by compare's own `next_step`. Their findings are matched perfectly."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from harness.commands.compare.next_step import StopRun, next_step
from harness.commands.compare.reviewers import Reference, Reviewer, VariantReview
from harness.commands.compare.rule import Standard
from harness.commands.compare.so_far import ReviewsSoFar, largest_quarter
from harness.commands.compare.standings import last_looks, standings
from harness.commands.compare.tally import ChangeTally, Matched, tally
from harness.ledger.comparison import LastLook
from harness.quality.findings import BotFinding

ROLES = {"a": 0.4, "b": 0.25, "c": 0.2, "d": 0.1, "smallest": 0.05}
_CHANCE = 0.7, 1.3  # of an issue being found: a Beta distribution, with many hard issues and some easy
_MEAN_COST = 1.111  # of size^0.8, which is 0.981, times a LogNormal(0, 0.5), which is 1.133


class SimulatedBot(NamedTuple):
    """Today's bot, and how its variants differ. They cost half as much."""

    findings: float = 4  # for a change, in the mean
    critical: float = 0
    high: float = 0.15
    is_steady: bool = False  # it finds the same issues in every run
    is_posted: bool = False
    variants: int = 1
    keeps_reviews: float = 1
    keeps_findings: float = 1
    keeps_serious: float = 1
    keeps_critical: float = 1
    keeps_smallest_role: float = 1

    def share_kept(self, issue: BotFinding) -> float:
        share = self.keeps_findings
        if issue.is_serious:
            share *= self.keeps_serious
        if issue.severity == "critical":
            share *= self.keeps_critical
        return share * self.keeps_smallest_role if "smallest" in issue.roles else share


class RunOutcome(NamedTuple):
    passed: bool
    cost: float  # in today's mean reviews


class _Change(NamedTuple):
    size: float
    reviews: dict[str, VariantReview]  # by reviewer


@dataclass(frozen=True, kw_only=True)
class _PerfectlyMatched(ReviewsSoFar):
    known: Sequence[dict[str, ChangeTally]]  # for each variant, by change

    @property
    def tallies(self) -> list[list[ChangeTally]]:
        pairs = zip(self.variants, self.known, strict=True)
        return [[known[change] for change in self.ready if change in each.reviews] for each, known in pairs]


def simulated_run(bot: SimulatedBot, plans: Sequence[int], seed: int) -> RunOutcome:
    """It is extended to each of `plans` in turn, for as long as more changes could pass a variant."""
    draw, standard = random.Random(seed), Standard()
    today, *variants = (Reviewer(str(n), {}, str(n), runs=True) for n in range(bot.variants + 1))
    second = Reviewer("second", {}, "second", runs=not bot.is_posted)
    reviewers = {each.id: each for each in (today, second, *variants)}
    reference = Reference("posted" if bot.is_posted else "rerun", second, "")
    changes: dict[str, _Change] = {}
    looks: dict[str, list[LastLook]] = {each.id: [] for each in variants}
    cost = Decimal(0)
    for planned in plans:
        changes |= {str(number): _change(bot, draw) for number in range(len(changes), planned)}
        if bot.is_posted:
            second.reviews.update((name, change.reviews["second"]) for name, change in changes.items())
        sizes = {name: change.size for name, change in changes.items()}
        known = [_tallies(changes, each.id, bot.is_posted, largest_quarter(sizes)) for each in variants]
        while True:
            so_far = _PerfectlyMatched(
                sizes=sizes, today=today, reference=reference, variants=variants, looks=looks, known=known
            )
            step = next_step(so_far, standard, room=2 if bot.is_posted else 3)
            if isinstance(step, StopRun):
                break
            for reviewer, name in step.reviews:
                review = reviewers[reviewer].reviews[name] = changes[name].reviews[reviewer]
                cost += review.cost or 0
        if any(each.can_be_recommended for each in standings(so_far, standard)):
            return RunOutcome(True, float(cost))
        for variant, look in last_looks(so_far, standard, capped=False).items():
            looks[variant].append(look)
    return RunOutcome(False, float(cost))


def _change(bot: SimulatedBot, draw: random.Random) -> _Change:
    size = draw.gammavariate(4, 0.25)
    count = int(size * bot.findings * sum(_CHANCE) / _CHANCE[0] + draw.random())
    issues = {_issue(bot, number, draw): draw.betavariate(*_CHANCE) for number in range(count)}
    if bot.is_steady:
        issues = {issue: float(draw.random() < chance) for issue, chance in issues.items()}

    def review(found: list[BotFinding], price: float) -> VariantReview:
        cost = price * size**0.8 * draw.lognormvariate(0, 0.5) / _MEAN_COST
        return VariantReview(found, Decimal(f"{cost:.4f}"))

    reviews = {
        name: review([issue for issue, chance in issues.items() if draw.random() < chance], 1)
        for name in ("0", "second")
    }
    for number in range(1, bot.variants + 1):
        found = [issue for issue, chance in issues.items() if draw.random() < chance * bot.share_kept(issue)]
        reviews[str(number)] = review(found if draw.random() < bot.keeps_reviews else [], 0.5)
    if bot.is_posted and not reviews["second"].findings:  # a pull request with no comment is never seen
        return _change(bot, draw)
    return _Change(size, reviews)


def _issue(bot: SimulatedBot, number: int, draw: random.Random) -> BotFinding:
    (severity,) = draw.choices(
        ["critical", "high", "low"], [bot.critical, bot.high, 1 - bot.critical - bot.high]
    )
    return BotFinding(
        text=str(number), severity=severity, roles=tuple(draw.choices(list(ROLES), ROLES.values()))
    )


def _tallies(
    changes: dict[str, _Change], variant: str, is_posted: bool, large: set[str]
) -> dict[str, ChangeTally]:
    tallies = {}
    for name, change in changes.items():
        first, second, own = (change.reviews[each] for each in ("0", "second", variant))
        ways = (
            [_matched(second, first, own)]
            if is_posted
            else [_matched(second, first, own), _matched(first, second, own)]
        )
        tallies[name] = tally(name, ways, large=name in large)
    return tallies


def _matched(wanted: VariantReview, todays: VariantReview, own: VariantReview) -> Matched:
    def pairs(made: list[BotFinding]) -> dict[int, int]:
        return {index: made.index(each) for index, each in enumerate(wanted.findings) if each in made}

    return Matched(
        wanted.findings, todays.findings, own.findings, pairs(todays.findings), pairs(own.findings)
    )
