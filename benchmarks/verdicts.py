"""How often compare's verdict errs, and what a run costs, on simulated bots and on real ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import permutations
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.matching import FINDINGS, martian
from benchmarks.measure import row, table, verdict
from benchmarks.simulated_runs import SimulatedBot, simulated_run
from harness.commands.compare.reviewers import Reference, Reviewer, VariantReview
from harness.commands.compare.rule import Standard
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.standings import standings
from harness.core.assumptions import DEFAULT_MAX_LOSS

MARGIN = 1 - DEFAULT_MAX_LOSS
_ONCE, _EXTENDED = (100,), (100, 200, 300)


class _Trial(NamedTuple):
    name: str
    bot: SimulatedBot
    plans: Sequence[int] = _ONCE
    least: float | None = None  # percent that pass
    most: float | None = None
    most_cost: float | None = None


_TRIALS = [
    _Trial("Equal, with a rerun", SimulatedBot(), least=82, most_cost=170),
    _Trial("Equal, with posted comments", SimulatedBot(is_posted=True), least=76, most_cost=110),
    _Trial("Equal, 1.2 findings a change", SimulatedBot(findings=1.2)),
    _Trial("Equal, on 30 changes", SimulatedBot(), (30,)),
    _Trial("Four equal variants", SimulatedBot(variants=4)),
    _Trial("At the margin", SimulatedBot(keeps_reviews=MARGIN), most=6),
    _Trial("At the margin, extended twice", SimulatedBot(keeps_reviews=MARGIN), _EXTENDED, most=6),
    _Trial("The same, from 15 changes", SimulatedBot(keeps_reviews=MARGIN), (15, 50, 150), most=6),
    _Trial("At the margin, with posted comments", SimulatedBot(keeps_reviews=MARGIN, is_posted=True), most=6),
    _Trial("At the margin, by single findings", SimulatedBot(keeps_findings=MARGIN), most=6),
    _Trial("At the margin, with no noise", SimulatedBot(keeps_reviews=MARGIN, is_steady=True), most=6),
    _Trial("Four at the margin", SimulatedBot(keeps_reviews=MARGIN, variants=4), most=6),
    _Trial("Keeps 70%", SimulatedBot(keeps_findings=0.7), most=1, most_cost=60),
    _Trial("Loses all serious findings", SimulatedBot(keeps_serious=0), most=1),
    _Trial("The same, where 5% are serious", SimulatedBot(high=0.05, keeps_serious=0), most=1),
    _Trial("Loses half of the serious ones", SimulatedBot(keeps_serious=0.5), most=8),
    _Trial("Loses the smallest role", SimulatedBot(keeps_smallest_role=0), most=5),
    _Trial(
        "Loses half of the critical ones", SimulatedBot(critical=0.15, high=0.45, keeps_critical=0.5), most=8
    ),
]


def passes_and_cost(
    bot: SimulatedBot, plans: Sequence[int], runs: int, each: Callable[..., Iterable[Any]] = map
) -> tuple[float, float]:
    """The share of the runs that recommend a variant, and their mean cost in today's reviews."""
    outcomes = list(each(partial(simulated_run, bot, plans), range(runs)))
    return fmean(outcome.passed for outcome in outcomes), fmean(outcome.cost for outcome in outcomes)


def real_bots(judge: str = "gpt-5.2", most: int | None = None) -> dict[str, list[str]]:
    """The verdict for every three bots, by how many labels the judge says that the variant finds."""
    reviews, found = defaultdict(dict), defaultdict(int)
    for review in (each for each in martian() if each.judge == judge):
        reviews[review.bot][review.case] = VariantReview(review.findings, None)
        found[review.bot] += len({label for label, _ in review.matches})
    bots = [Reviewer(name, own) for name, own in reviews.items()][:most]
    verdicts = defaultdict(list)
    for today, variant, third in permutations(bots, 3):
        sizes, reference = dict.fromkeys(today.reviews, 0), Reference("given", third, "")
        so_far = ReviewsSoFar(sizes=sizes, today=today, reference=reference, variants=[variant])
        (standing,) = standings(so_far, Standard())
        share = found[variant.name] / found[today.name]
        kinds = {"under": share < MARGIN, "as good": share >= 1, "far under": share < 0.6}
        for kind in filter(kinds.get, kinds):
            verdicts[kind].append(standing.judgement.verdict)
    return verdicts


def verdicts(_: object, runs: int = 1000) -> None:
    table(f"Simulated comparisons, {runs:,} of each", "variant", "passes", "target", "mean cost", "target")
    with ProcessPoolExecutor() as pool:
        for trial in _TRIALS:
            passes, cost = passes_and_cost(trial.bot, trial.plans, runs, partial(pool.map, chunksize=20))
            has_target = trial.least or trial.most
            pass_target = verdict(100 * passes, least=trial.least, most=trial.most) if has_target else ""
            cost_target = verdict(cost, most=trial.most_cost) if trial.most_cost else ""
            row(trial.name, f"{passes:.1%}", pass_target, f"{cost:.0f}", cost_target)

    if FINDINGS.is_dir():
        table("Martian's bots, with a third bot as the reference", "variant", "cases", "keeps", "loses", "")
        for kind, said in sorted(real_bots().items()):
            keeps, loses = (said.count(word) / len(said) for word in ("keeps", "loses"))
            goal = verdict(100 * keeps, most=5) if kind == "under" else ""
            row(kind, f"{len(said):,}", f"{keeps:.1%}", f"{loses:.0%}", goal)
