"""How often compare's verdict errs, on simulated bots and on real ones."""

import random
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations, product
from operator import mul
from typing import NamedTuple

from benchmarks.matching import FINDINGS, martian
from benchmarks.measure import row, table, verdict
from harness.commands.compare.bounds import DEFAULT_MAX_LOSS, allowed_error, kept
from harness.quality.similarity import pair_up, without_copies

MARGIN = 1 - DEFAULT_MAX_LOSS
_CHANCE = 0.7, 1.3  # of an issue being found: a Beta distribution, with many hard issues and some easy


class SimulatedBot(NamedTuple):
    temper: str = "noisy"  # or deterministic, or failing: noisy, and one review in ten fails
    findings: float = 4  # for a change, in the mean
    keeps: float = 1  # the variants' true share
    loses: str = "findings"  # or reviews
    labelled: bool = False  # the reference is every issue, and not a second run

    def matches(self, draw: random.Random, variants: int) -> tuple[float, list[float]]:
        """For one change: today's matches with the reference, and each variant's."""
        mean = self.findings * sum(_CHANCE) / _CHANCE[0]
        issues = int(draw.gammavariate(4, mean / 4) + draw.random())  # changes differ in size too
        chances = [draw.betavariate(*_CHANCE) for _ in range(issues)]
        if self.temper == "deterministic":
            chances = [float(draw.random() < chance) for chance in chances]

        def review(keeps: float) -> set[int]:
            whole, each = (keeps, 1) if self.loses == "reviews" else (1, keeps)
            if draw.random() >= whole * (0.9 if self.temper == "failing" else 1):
                return set()
            return {issue for issue, chance in enumerate(chances) if draw.random() < chance * each}

        first, others = review(1), [review(self.keeps) for _ in range(variants)]
        if self.labelled:
            return len(first), [len(other) for other in others]
        second = review(1)
        return len(first & second), [(len(other & first) + len(other & second)) / 2 for other in others]


@lru_cache(maxsize=1)
def _changes(bot: SimulatedBot, count: int) -> list[tuple[float, list[float]]]:
    """A pool for the trials to draw from. It has a true share of its own, which is scaled to the bot's."""
    draw = random.Random(str(bot))
    pool = [bot.matches(draw, 4) for _ in range(count)]
    wanted = bot.keeps * sum(today for today, _ in pool)
    scales = [wanted / sum(others[n] for _, others in pool) for n in range(4)]
    return [(today, list(map(mul, others, scales))) for today, others in pool]


def pass_rates(bot: SimulatedBot, looks: Sequence[int], variants: int, trials: int) -> tuple[float, float]:
    """How often any variant passes at any look, and how often a given one does."""
    draw, pool = random.Random(f"{looks} {variants}"), _changes(bot, 20 * trials)
    any_passed = passed = 0
    for _ in range(trials):
        changes = draw.choices(pool, k=looks[-1])
        today = [change[0] for change in changes]
        passes = 0
        for n in range(variants):
            variant = [change[1][n] for change in changes]
            results = (kept(variant[:size], today[:size], DEFAULT_MAX_LOSS) for size in looks)
            passes += any(
                result and result.verdict(allowed_error(variants, look)) == "keeps"
                for look, result in enumerate(results)
            )
        any_passed += passes > 0
        passed += passes
    return any_passed / trials, passed / trials / variants


def real_bots(judge: str = "gpt-5.2", most: int | None = None) -> dict[str, list[str]]:
    """The verdict for every three bots, by how many labels the judge says that the variant finds."""
    findings, found = defaultdict(list), defaultdict(int)
    for review in sorted((r for r in martian() if r.judge == judge), key=lambda r: r.case):
        findings[review.bot].append(without_copies(review.findings))
        found[review.bot] += len({label for label, _ in review.matches})
    findings = dict(list(findings.items())[:most])
    matches = {
        (bot, third): [len(pair_up(*both)) for both in zip(findings[bot], findings[third], strict=True)]
        for bot, third in permutations(findings, 2)
    }
    verdicts = defaultdict(list)
    for today, variant, third in permutations(findings, 3):
        result = kept(matches[variant, third], matches[today, third], DEFAULT_MAX_LOSS)
        said = result.verdict(allowed_error(1)) if result else "undecided"
        share = found[variant] / found[today]
        wordy = sum(map(len, findings[variant])) > 1.5 * sum(map(len, findings[today]))
        kinds = {"under": share < MARGIN, "as good": share >= 1, "far under": share < 0.6}
        kinds["under, not wordy"] = share < MARGIN and not wordy
        for kind in filter(kinds.get, kinds):
            verdicts[kind].append(said)
    return verdicts


def verdicts(_: object, trials: int = 2000) -> None:
    sizes = 12, 30, 60, 200
    title = "How often a variant exactly at the margin passes, with 1 / 4 variants, in a run extended twice"
    table(title, "bot", "loses", "reference", *(f"from {size} changes" for size in sizes), "target")
    for temper, loses, labelled in product(
        ("noisy", "deterministic", "failing"), ("findings", "reviews"), (False, True)
    ):
        bot = SimulatedBot(temper, 4, MARGIN, loses, labelled)
        rates = [[pass_rates(bot, (n, 2 * n, 3 * n), v, trials)[0] for v in (1, 4)] for n in sizes]
        cells = (f"{one:.1%} / {four:.1%}" for one, four in rates)
        worst = 100 * max(map(max, rates))
        row(temper, loses, "labels" if labelled else "second run", *cells, verdict(worst, most=7))

    table("How often an equal variant passes at the first look", "findings", "variants", *map(str, sizes), "")
    for findings, variants in product((4, 1.2), (1, 4)):
        rates = {n: pass_rates(SimulatedBot(findings=findings), [n], variants, trials)[1] for n in sizes}
        goal = verdict(100 * rates[60], least=68) if (findings, variants) == (4, 1) else ""
        row(findings, variants, *(f"{rate:.0%}" for rate in rates.values()), goal)

    if FINDINGS.is_dir():
        table("Martian's bots, with a third bot as the reference", "variant", "cases", "keeps", "loses", "")
        for kind, said in sorted(real_bots().items()):
            keeps, loses = (said.count(word) / len(said) for word in ("keeps", "loses"))
            goal = verdict(100 * keeps, most=5) if kind == "under" else ""
            row(kind, f"{len(said):,}", f"{keeps:.1%}", f"{loses:.0%}", goal)
