"""Whether two findings are the same one, by their words and their places. No model is asked.

The measure is the cosine of the two sets of words. A word that several findings of either review hold is
the change's topic, and tells little about which finding is which, so it weighs less. That is what keeps a
wordy bot from matching everything: the more it writes about one function, the less that name counts.
`python -m benchmarks matching` tests the threshold on data that it was not tuned to.
"""

from collections import Counter
from collections.abc import Sequence
from math import sqrt

from harness.quality.findings import BotFinding, same_file
from harness.quality.words import WHOLE

THRESHOLD = 0.25
_WHOLE_IDENTIFIER = 0.5  # its parts count as well
_SAME_PLACE = 0.12
_NEAR_LINES, _NEAR_LINES_ALONE, _FAR = 3, 1, 10**9  # with no words to agree, a place must be closer
_NEAR_COPY = 0.5

Pairs = dict[int, int]  # from a finding's index in one review to its twin's in the other


def word_overlaps(ones: Sequence[BotFinding], others: Sequence[BotFinding]) -> list[list[float]]:
    """From 0 to 1, with a row for each of `ones`."""
    here, there = (Counter([w for finding in review for w in finding.words]) for review in (ones, others))
    weights = {
        word: (_WHOLE_IDENTIFIER if word[0] == WHOLE else 1) / sqrt(here.get(word, 1) * there.get(word, 1))
        for word in here.keys() | there.keys()
    }
    weight = weights.__getitem__
    rows, columns = (
        [(finding.words, sqrt(sum(map(weight, finding.words))) or 1) for finding in review]
        for review in (ones, others)
    )
    # Rounded, since the order of a set, and so of each sum, differs from one process to the next.
    return [
        [round(sum(map(weight, words & other)) / (size * other_size), 9) for other, other_size in columns]
        for words, size in rows
    ]


def pair_up(ones: Sequence[BotFinding], others: Sequence[BotFinding], threshold: float = THRESHOLD) -> Pairs:
    """One to one, the most alike first."""
    if not ones or not others:
        return {}
    candidates = []
    for row, (one, overlaps) in enumerate(zip(ones, word_overlaps(ones, others), strict=True)):
        for column, (other, overlap) in enumerate(zip(others, overlaps, strict=True)):
            if not (one.words and other.words):
                gap = _lines_apart(one, other) if one.file or other.file else _FAR * (one.text != other.text)
                if gap <= _NEAR_LINES_ALONE:
                    candidates.append((gap - threshold, row, column))
            elif overlap >= threshold - _SAME_PLACE:
                overlap += _SAME_PLACE * (_lines_apart(one, other) <= _NEAR_LINES)
                if overlap >= threshold:
                    candidates.append((-overlap, row, column))
    pairs: Pairs = {}
    taken = set()
    for _, row, column in sorted(candidates):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return pairs


def without_copies(review: Sequence[BotFinding]) -> list[BotFinding]:
    """A bot's agents often report one thing in nearly the same words. The first of them stands for all."""
    kept: list[BotFinding] = []
    for finding in review:
        if not any(_is_copy(finding, earlier) for earlier in kept):
            kept.append(finding)
    return kept


def _is_copy(one: BotFinding, other: BotFinding) -> bool:
    if not (one.words and other.words):
        return (one.place, one.side, one.text) == (other.place, other.side, other.text)
    shared = len(one.words & other.words)
    return shared >= _NEAR_COPY * (len(one.words) + len(other.words) - shared)


def _lines_apart(one: BotFinding, other: BotFinding) -> int:
    if not (one.file and other.file and one.side == other.side and same_file(one.file, other.file)):
        return _FAR
    if one.line is None or other.line is None:
        return 0 if one.line == other.line else _FAR
    return max(one.line - (other.last_line or other.line), other.line - (one.last_line or one.line), 0)
