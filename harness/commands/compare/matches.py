"""Which of the reference's findings each variant made, change by change."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import structs

from harness.commands.compare.reviewers import Reviewer
from harness.quality.cases import Case
from harness.quality.findings import BotFinding, prepared
from harness.quality.match import candidates, largest_pairing
from harness.quality.similarity import pair_up, without_copies
from harness.quality.words import template_words


class Reference(NamedTuple):
    kind: Literal["rerun", "given"]
    reviewer: Reviewer
    description: str  # of a given one, as in "the findings in labels.jsonl"
    labelled: Mapping[str, Case] | None = None  # a golden set, whose labels match as they do in `bench`


class Located(NamedTuple):
    change: str
    finding: BotFinding


class Matches(NamedTuple):
    """One variant's, in the order of its changes."""

    variant: list[float]
    today: list[float]
    missed: list[Located]  # made by today's bot and by the reference, and not by the variant
    new: list[Located]  # made by the variant alone
    repeats: list[int]  # how many of the findings of today's first run it made


class Matcher:
    def __init__(self, today: Reviewer, reference: Reference, changes: Sequence[str]) -> None:
        self._reference = reference
        self.today = counted(today, changes)
        labels = reference.kind == "given" and not reference.reviewer.ran  # a file may hold labels
        self._wanted = counted(reference.reviewer, changes, merged=not labels)
        self._agreed = {change: self._with_reference(change, self.today[change]) for change in changes}

    def _with_reference(self, change: str, findings: list[BotFinding]) -> dict[int, int]:
        """From the reference's findings to these."""
        if self._reference.labelled is None:
            return pair_up(self._wanted[change], findings)
        case = self._reference.labelled[change]
        paired = largest_pairing(candidates(case, prepared(findings, case.paths), None))
        return {0: min(paired.values())} if case.by_bug and paired else paired

    def matches(self, findings: Mapping[str, list[BotFinding]]) -> Matches:
        result, rerun = Matches([], [], [], [], []), self._reference.kind == "rerun"
        for change, own in findings.items():
            today, agreed = self.today[change], self._agreed[change]
            with_reference, with_today = self._with_reference(change, own), pair_up(today, own)
            # Neither of today's two runs is the true one, so the variant is scored against both.
            result.variant.append(
                (len(with_reference) + len(with_today)) / 2 if rerun else len(with_reference)
            )
            result.today.append(len(agreed))
            result.repeats.append(len(with_today))
            result.missed.extend(
                Located(change, today[twin])
                for wanted, twin in sorted(agreed.items())
                if wanted not in with_reference and twin not in with_today
            )
            known = {*with_today.values(), *(with_reference.values() if rerun else ())}
            result.new.extend(Located(change, each) for n, each in enumerate(own) if n not in known)
        return result


def counted(
    reviewer: Reviewer, changes: Sequence[str], *, merged: bool = True
) -> dict[str, list[BotFinding]]:
    """Its findings as they are matched: without its own template's words, and with near copies made one."""
    reviews = {change: reviewer.reviews[change].findings for change in changes if change in reviewer.reviews}
    if template := template_words(finding.words for findings in reviews.values() for finding in findings):
        reviews = {
            change: [structs.replace(each, words=each.words - template or each.words) for each in findings]
            for change, findings in reviews.items()
        }
    return {change: without_copies(findings) for change, findings in reviews.items()} if merged else reviews
