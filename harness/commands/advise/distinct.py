"""A bot's findings, each counted once for a pull request, however many roles and rounds made it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct, structs

from harness.quality.findings import BotFinding, prepared
from harness.quality.similarity import merged, pair_up, without_copies
from harness.quality.words import WordWeights, words_of

_WEIGHED_CHANGES = 2000  # pull requests are enough to tell a common word from a rare one

_ByReview = dict[str, list[BotFinding]]


class DistinctFinding(Struct, gc=False):
    finding: BotFinding  # with every role that made it, and the gravest of its ratings
    reviews: list[str]  # that made it


def distinct_findings(
    by_review: Mapping[str, Sequence[BotFinding]], pull_request_of: Callable[[str], str | None]
) -> list[DistinctFinding]:
    """Only findings in files of one name are matched: a wrong match would hide what a role alone found."""
    changes: dict[str, dict[str, _ByReview]] = defaultdict(dict)  # by pull request, and then by file
    for review, findings in by_review.items():
        for finding in findings:
            files = changes[pull_request_of(review) or review]
            files.setdefault(_base_name(finding), {}).setdefault(review, []).append(finding)
    weights = _word_weights(list(changes.values()))
    # A bot that credits a finding to several roles has merged each review already.
    is_merged = any(len(finding.roles) > 1 for findings in by_review.values() for finding in findings)
    return [
        distinct
        for files in changes.values()
        for in_file in files.values()
        for distinct in _matched(in_file, weights, is_merged)
    ]


def _base_name(finding: BotFinding) -> str:
    return (finding.file or "").replace("\\", "/").rpartition("/")[2]


def _word_weights(changes: Sequence[dict[str, _ByReview]]) -> WordWeights:
    def texts(files: dict[str, _ByReview]) -> set[str]:
        return {one.text for in_file in files.values() for findings in in_file.values() for one in findings}

    sample = changes[:: len(changes) // _WEIGHED_CHANGES + 1]
    return WordWeights(map(words_of, texts(files)) for files in sample)


def _matched(in_file: _ByReview, weights: WordWeights, is_merged: bool) -> list[DistinctFinding]:
    (review, findings), *later = in_file.items()
    if len(findings) == 1 and not later:
        return [DistinctFinding(findings[0], [review])]
    known: list[DistinctFinding] = []
    for review, findings in _reports(in_file, weights, is_merged):
        pairs = pair_up(findings, [distinct.finding for distinct in known], weights)
        for place, finding in enumerate(findings):
            if place in pairs:
                earlier = known[pairs[place]]
                earlier.finding = merged(earlier.finding, finding)
                earlier.reviews.append(review)
            else:
                known.append(DistinctFinding(finding, [review]))
    for distinct in known:  # the words take more memory than all else
        distinct.finding = structs.replace(distinct.finding, words=frozenset())
    return known


def _reports(
    in_file: _ByReview, weights: WordWeights, is_merged: bool
) -> Iterator[tuple[str, list[BotFinding]]]:
    """Lists within which the findings differ: each review's, or else each role's part of a review."""
    for review, findings in in_file.items():
        parts: dict[tuple[str, ...], list[BotFinding]] = defaultdict(list)
        for finding in prepared(findings):
            parts[() if is_merged else finding.roles].append(finding)
        for part in parts.values():
            yield review, without_copies(part, weights)
