"""Which of the reference's findings today's bot and each variant made, change by change."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import structs

from harness.commands.compare.reviewers import Reference, Reviewer, VariantReview
from harness.commands.compare.tally import Matched
from harness.quality.findings import BotFinding, prepared
from harness.quality.match import candidates, largest_pairing
from harness.quality.similarity import Pairs, pair_up, without_copies
from harness.quality.words import WordWeights, template_words

_FEWEST_TEXTS = 5  # different reviews, to tell a line that a bot always prints


class Located(NamedTuple):
    change: str
    finding: BotFinding


class Matcher:
    def __init__(
        self, today: Reviewer, reference: Reference, variants: Sequence[Reviewer], changes: Collection[str]
    ) -> None:
        """Today's bot and the reference have reviewed all of `changes`."""
        self._reference, self._changes = reference, changes
        everyone = [each.reviews for each in (today, reference.reviewer, *variants)]
        self._weights = WordWeights(
            (
                finding.words
                for reviews in everyone
                if change in reviews
                for finding in reviews[change].findings
            )
            for change in changes
        )
        self.today = self.counted(today)
        may_be_labels = reference.kind == "given" and not reference.reviewer.runs
        self._wanted = self.counted(reference.reviewer, merged=not may_be_labels)
        self._agreed = {change: self._with_reference(change, self.today[change]) for change in changes}

    def counted(self, reviewer: Reviewer, *, merged: bool = True) -> dict[str, list[BotFinding]]:
        """Its findings as they are matched: without its own template, and with near copies made one."""
        reviews = {change: reviewer.reviews[change] for change in self._changes if change in reviewer.reviews}
        always = _always_printed(reviews.values())
        template = template_words(each.words for review in reviews.values() for each in review.findings)
        counted = {}
        for change, review in reviews.items():
            findings = [each for each in review.findings if each.text not in always]
            if template:
                findings = [
                    structs.replace(each, words=each.words - template or each.words) for each in findings
                ]
            counted[change] = without_copies(findings, self._weights) if merged else findings
        return counted

    def ways(self, change: str, own: list[BotFinding]) -> list[Matched]:
        """Neither of today's two runs is the true one, so with a second run each is the reference in turn."""
        wanted, today, agreed = self._wanted[change], self.today[change], self._agreed[change]
        ways = [Matched(wanted, today, own, agreed, self._with_reference(change, own))]
        if self._reference.kind == "rerun":
            reversed_pairs = {twin: index for index, twin in agreed.items()}
            ways.append(Matched(today, wanted, own, reversed_pairs, self.with_today(change, own)))
        return ways

    def with_today(self, change: str, own: list[BotFinding]) -> Pairs:
        return pair_up(self.today[change], own, self._weights)

    def _with_reference(self, change: str, findings: list[BotFinding]) -> Pairs:
        if self._reference.labelled is None:
            return pair_up(self._wanted[change], findings, self._weights)
        case = self._reference.labelled[change]
        paired = largest_pairing(candidates(case, prepared(findings, case.paths), None))
        return {0: min(paired.values())} if case.by_bug and paired else paired


def missed_and_new(
    matcher: Matcher, change: str, ways: Sequence[Matched]
) -> tuple[list[Located], list[Located]]:
    """What the variant missed that today's bot and the reference both made, and what only it made."""
    wanted, today, own, agreed, with_reference = ways[0]
    is_rerun = len(ways) > 1
    with_today = ways[1].with_own if is_rerun else matcher.with_today(change, list(own))
    missed = [
        Located(change, structs.replace(today[twin], severity=today[twin].severity or wanted[index].severity))
        for index, twin in sorted(agreed.items())
        if index not in with_reference and twin not in with_today
    ]
    known = {*with_today.values(), *(with_reference.values() if is_rerun else ())}
    return missed, [Located(change, each) for index, each in enumerate(own) if index not in known]


def _always_printed(reviews: Collection[VariantReview]) -> set[str]:
    """A poor reader may take a heading for a finding, and every variant would then match it."""
    read = {review.digest: review for review in reviews if review.read_by_model}
    if len(read) < _FEWEST_TEXTS:
        return set()
    counts = Counter(text for review in read.values() for text in {each.text for each in review.findings})
    return {text for text, count in counts.items() if count > len(read) / 2}
