"""How well findings are matched, on public data that says which findings are the same."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.measure import SHARED, row, table, verdict
from harness.quality.findings import BotFinding, prepared
from harness.quality.similarity import THRESHOLD, pair_up
from harness.quality.words import WordWeights

FINDINGS = SHARED / "findings"
REPOSITORIES = ("keycloak", "sentry", "cal.com")


class Judged(NamedTuple):
    """One bot's review of one pull request, with the pairs of label and finding that one judge accepted."""

    case: str
    bot: str
    judge: str
    labels: list[BotFinding]
    findings: list[BotFinding]
    matches: set[tuple[int, int]]
    weights: WordWeights = WordWeights()  # as in a run of this bot alone against the labels


def _rows(name: str) -> Iterator[Any]:
    return map(json.loads, (FINDINGS / name).read_text("utf-8").splitlines())


def martian() -> list[Judged]:
    labels = {
        each["case"]: prepared(BotFinding(text=label["text"]) for label in each["labels"])
        for each in _rows("martian-labels.jsonl")
    }
    reviews = [
        Judged(
            case=each["case"],
            bot=each["bot"],
            judge=each["judge"],
            labels=labels[each["case"]],
            findings=prepared(BotFinding(text=text) for text in each["findings"]),
            matches=set(map(tuple, each["matches"])),
        )
        for each in _rows("martian-reviews.jsonl")
    ]
    runs = defaultdict(list)
    for review in reviews:
        runs[review.bot, review.judge].append([each.words for each in (*review.labels, *review.findings)])
    weights = {run: WordWeights(changes) for run, changes in runs.items()}
    return [review._replace(weights=weights[review.bot, review.judge]) for review in reviews]


class Agreement(NamedTuple):
    by_label: float  # F1 of "this bot found this label"
    by_pair: float  # F1 where the judge must also have chosen the same finding
    recall_errors: dict[str, float]  # in points, for each bot


def agreement(reviews: Sequence[tuple[Judged, float]]) -> Agreement:
    """Each review comes with the threshold to match it at."""
    ours, theirs, labels = Counter[str](), Counter[str](), Counter[str]()
    same_label = same_pair = 0
    for review, threshold in reviews:
        pairs = pair_up(review.labels, review.findings, review.weights, threshold)
        found = {label for label, _ in review.matches}
        ours[review.bot] += len(pairs)
        theirs[review.bot] += len(found)
        labels[review.bot] += len(review.labels)
        same_label += len(found & pairs.keys())
        same_pair += len(review.matches & pairs.items())
    both = ours.total() + theirs.total()
    errors = {bot: 100 * (ours[bot] - theirs[bot]) / labels[bot] for bot in labels}
    return Agreement(2 * same_label / both, 2 * same_pair / both, errors)


def cross_validated(reviews: Sequence[Judged], thresholds: Sequence[float]) -> Agreement:
    """Each repository is matched at the threshold that is best on the other two."""
    tested = []
    for repository in REPOSITORIES:
        others = [review for review in reviews if repository not in review.case]
        best = max(thresholds, key=lambda t: agreement([(review, t) for review in others]).by_label)
        tested += [(review, best) for review in reviews if repository in review.case]
    return agreement(tested)


def posthog() -> tuple[float, float]:
    """Precision and recall of the pairs between each two runs on PostHog's one pull request."""
    runs = defaultdict(list)
    for each in _rows("posthog-findings.jsonl"):
        first, last = each["lines"][0]
        (finding,) = prepared([BotFinding(text=each["title"], file=each["file"], line=first, last_line=last)])
        runs[each["run"]].append((each["issue"], finding))
    right = made = possible = 0
    for one, other in combinations(runs.values(), 2):
        pairs = pair_up([finding for _, finding in one], [finding for _, finding in other], WordWeights())
        made += len(pairs)
        right += sum(one[a][0] == other[b][0] for a, b in pairs.items())
        possible += (Counter(issue for issue, _ in one) & Counter(issue for issue, _ in other)).total()
    return right / made, right / possible


def matching(_: object) -> None:
    if not FINDINGS.is_dir():
        return
    reviews = martian()
    held_out = cross_validated(reviews, [step / 100 for step in range(15, 36)])
    shipped = agreement([(review, THRESHOLD) for review in reviews])
    error = fmean(map(abs, held_out.recall_errors.values()))
    worst, points = max(held_out.recall_errors.items(), key=lambda each: abs(each[1]))
    precision, recall = posthog()
    table("Matching findings", "measure", "value", "target")
    row(
        "Martian, F1 of labels found, held out",
        f"{held_out.by_label:.3f}",
        verdict(held_out.by_label, least=0.885),
    )
    row(
        "the same, at the shipped threshold",
        f"{shipped.by_label:.3f}",
        verdict(shipped.by_label, least=0.885),
    )
    row("F1 if the finding must be the judge's too", f"{held_out.by_pair:.3f}", "")
    row("a bot's recall is off by", f"{error:.1f} points", verdict(error, most=5))
    row(f"at worst ({worst})", f"{points:+.1f} points", "")
    row("for the wordiest bot (mra-max)", f"{held_out.recall_errors['mra-max']:+.1f} points", "")
    f1 = 2 * precision * recall / (precision + recall)
    row("PostHog, F1 of pairs", f"{f1:.2f} (precision {precision:.2f}, recall {recall:.2f})", "")
