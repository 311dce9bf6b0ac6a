"""Which of the reference's findings today's bot and each variant made, change by change."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import structs

from harness.commands.compare.reviewers import Reference, Reviewer, VariantReview
from harness.commands.compare.tally import ChangeTally, Matched, tally
from harness.quality.findings import BotFinding, prepared
from harness.quality.match import candidates, largest_pairing
from harness.quality.similarity import Pairs, pair_up, without_copies
from harness.quality.words import Words, WordWeights, template_words

_TODAY = 0
_REFERENCE = 1
FIRST_VARIANT = 2
_FEWEST_TEXTS = 5  # different reviews, to tell a line that a bot always prints


class Located(NamedTuple):
    change: str
    finding: BotFinding


class _Habits(NamedTuple):
    """What one bot writes whatever it finds."""

    always_printed: set[str]
    template: Words


class Matcher:
    """It learns the common words from a sample of the changes, and remembers what it has matched."""

    def __init__(self, reviewers: Sequence[Reviewer], reference: Reference, sample: Sequence[str]) -> None:
        """`reviewers` are today's bot, the reference and the variants. Each goes by its place there."""
        self._reference = reference
        reviews = [
            {change: each.reviews[change] for change in sample if change in each.reviews}
            for each in reviewers
        ]
        self._weights = WordWeights(
            (finding.words for own in reviews if change in own for finding in own[change].findings)
            for change in sample
        )
        self._habits = [_habits_in(own.values()) for own in reviews]
        self._todays: dict[str, Matched] = {}
        self._ways: dict[tuple[int, str], list[Matched]] = {}
        self._tallies: dict[tuple[int, str], ChangeTally] = {}

    def ways(self, reviewers: Sequence[Reviewer], variant: int, change: str) -> list[Matched]:
        if (variant, change) not in self._ways:
            own = self._counted(reviewers, variant, change)
            self._ways[variant, change] = self.ways_of(reviewers, change, own)
        return self._ways[variant, change]

    def ways_of(self, reviewers: Sequence[Reviewer], change: str, own: Sequence[BotFinding]) -> list[Matched]:
        """Neither of today's two runs is the true one, so with a second run each is the reference in turn."""
        wanted, today, _, agreed, _ = self._of_today(reviewers, change)
        ways = [Matched(wanted, today, own, agreed, self._with_reference(change, wanted, own))]
        if self._reference.kind == "rerun":
            reversed_pairs = {twin: index for index, twin in agreed.items()}
            ways.append(Matched(today, wanted, own, reversed_pairs, self.pairs(today, own)))
        return ways

    def tally(self, reviewers: Sequence[Reviewer], variant: int, change: str, *, large: bool) -> ChangeTally:
        if (variant, change) not in self._tallies:
            self._tallies[variant, change] = tally(change, self.ways(reviewers, variant, change), large=large)
        return self._tallies[variant, change]

    def pairs(self, ones: Sequence[BotFinding], others: Sequence[BotFinding]) -> Pairs:
        return pair_up(ones, others, self._weights)

    def _of_today(self, reviewers: Sequence[Reviewer], change: str) -> Matched:
        if change not in self._todays:
            today, wanted = (self._counted(reviewers, each, change) for each in (_TODAY, _REFERENCE))
            self._todays[change] = Matched(wanted, today, [], self._with_reference(change, wanted, today), {})
        return self._todays[change]

    def _counted(self, reviewers: Sequence[Reviewer], number: int, change: str) -> list[BotFinding]:
        """Its findings as they are matched: without its own template, and with near copies made one."""
        reviewer, (always_printed, template) = reviewers[number], self._habits[number]
        findings = [each for each in reviewer.reviews[change].findings if each.text not in always_printed]
        if template:
            findings = [structs.replace(each, words=each.words - template or each.words) for each in findings]
        may_be_labels = number == _REFERENCE and self._reference.kind == "given" and not reviewer.runs
        return findings if may_be_labels else without_copies(findings, self._weights)

    def _with_reference(
        self, change: str, wanted: Sequence[BotFinding], findings: Sequence[BotFinding]
    ) -> Pairs:
        if self._reference.labelled is None:
            return self.pairs(wanted, findings)
        case = self._reference.labelled[change]
        paired = largest_pairing(candidates(case, prepared(findings, case.paths), None))
        return {0: min(paired.values())} if case.by_bug and paired else paired


class LatestMatcher:
    """A run asks again after every review. Until its sample changes, what was matched need not be again."""

    def __init__(self) -> None:
        self._kept: tuple[object, Matcher] | None = None

    def of(self, reviewers: Sequence[Reviewer], reference: Reference, sample: Sequence[str]) -> Matcher:
        reviewed = [[change for change in sample if change in each.reviews] for each in reviewers]
        if self._kept is None or self._kept[0] != reviewed:
            self._kept = reviewed, Matcher(reviewers, reference, sample)
        return self._kept[1]


def missed_and_new(
    matcher: Matcher, change: str, ways: Sequence[Matched]
) -> tuple[list[Located], list[Located]]:
    """What the variant missed that today's bot and the reference both made, and what only it made."""
    wanted, today, own, agreed, with_reference = ways[0]
    is_rerun = len(ways) > 1
    with_today = ways[1].with_own if is_rerun else matcher.pairs(today, own)
    missed = [
        Located(change, structs.replace(today[twin], severity=today[twin].severity or wanted[index].severity))
        for index, twin in sorted(agreed.items())
        if index not in with_reference and twin not in with_today
    ]
    known = {*with_today.values(), *(with_reference.values() if is_rerun else ())}
    return missed, [Located(change, each) for index, each in enumerate(own) if index not in known]


def _habits_in(reviews: Collection[VariantReview]) -> _Habits:
    template = template_words(each.words for review in reviews for each in review.findings)
    return _Habits(_always_printed(reviews), template)


def _always_printed(reviews: Collection[VariantReview]) -> set[str]:
    """A poor reader may take a heading for a finding, and every variant would then match it."""
    read = {review.digest: review for review in reviews if review.read_by_model}
    if len(read) < _FEWEST_TEXTS:
        return set()
    counts = Counter(text for review in read.values() for text in {each.text for each in review.findings})
    return {text for text, count in counts.items() if count > len(read) / 2}
