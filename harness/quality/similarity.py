"""Whether two findings are the same one, by their words and their places. No model is asked.

The measure is the cosine of the two sets of words, each with its weight in the run. A word that several
findings of either review hold is the change's topic, and tells little about which finding is which, so it
weighs less. That is what keeps a wordy bot from matching everything: the more it writes about one function,
the less that name counts. `python -m benchmarks matching` tests the threshold on data that it was not tuned
to.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import sqrt

from msgspec import structs

from harness.quality.findings import BotFinding, same_file
from harness.quality.severity import rank_of
from harness.quality.words import WordWeights, prose_words

THRESHOLD = 0.25
_SAME_PLACE = 0.12  # added to the overlap of two findings that are near each other
_NEAR_LINES = 3
_NEAR_LINES_ALONE = 1  # with no words to agree, a place must be closer
_SAME_PART_LINES = 10  # a reader who is sent this near finds the defect
_SAME_EXPLANATION = 0.15  # the cosine of two findings' prose
_FAR = 10**9
_NEAR_COPY = 0.5  # of all the weight of two findings' words, the share that they have in common

Pairs = dict[int, int]  # from a finding's index in one review to its twin's in the other


def word_overlaps(
    ones: Sequence[BotFinding], others: Sequence[BotFinding], in_run: WordWeights
) -> list[list[float]]:
    """From 0 to 1, with a row for each of `ones`."""
    here, there = _holders(ones), _holders(others)
    weights = {word: in_run[word] / sqrt(count) for word, count in here.items()}
    weights |= {
        word: (weights[word] if word in here else in_run[word]) / sqrt(count) for word, count in there.items()
    }
    weight = weights.__getitem__
    columns = [(other.words, sqrt(sum(map(weight, other.words)))) for other in others]
    rows = []
    for one in ones:
        size, row = sqrt(sum(map(weight, one.words))), []
        for other_words, other_size in columns:
            shared = one.words & other_words
            # Rounded, since the order of a set, and so of each sum, differs from one process to the next.
            row.append(round(sum(map(weight, shared)) / (size * other_size), 9) if shared else 0)
        rows.append(row)
    return rows


def _holders(review: Sequence[BotFinding]) -> Counter[str]:
    return Counter(chain.from_iterable([finding.words for finding in review]))


def pair_up(
    ones: Sequence[BotFinding],
    others: Sequence[BotFinding],
    weights: WordWeights,
    threshold: float = THRESHOLD,
) -> Pairs:
    """One to one, the most alike first."""
    if not ones or not others:
        return {}
    candidates = []
    for row, (one, overlaps) in enumerate(zip(ones, word_overlaps(ones, others, weights), strict=True)):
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


def are_placed_alike(one: BotFinding, other: BotFinding) -> bool:
    return _lines_apart(one, other) <= _SAME_PART_LINES


def are_explained_alike(one: BotFinding, other: BotFinding) -> bool:
    """Two findings may match by the code that they name, and yet say different things about it."""
    ours, theirs = prose_words(one.text, one.words), prose_words(other.text, other.words)
    return len(ours & theirs) > _SAME_EXPLANATION * sqrt(len(ours) * len(theirs))


def without_copies(review: Sequence[BotFinding], weights: WordWeights) -> list[BotFinding]:
    """A bot's agents often report one thing in nearly the same words. The first of them stands for all."""
    kept: list[BotFinding] = []
    for finding in review:
        for place, earlier in enumerate(kept):
            if _is_copy(finding, earlier, weights):
                kept[place] = merged(earlier, finding)
                break
        else:
            kept.append(finding)
    return kept


def merged(first: BotFinding, copy: BotFinding) -> BotFinding:
    """With the roles of both, and the graver severity."""
    graver = min(first, copy, key=lambda finding: (finding.level is None, rank_of(finding.level)))
    roles = tuple(dict.fromkeys(first.roles + copy.roles))
    return structs.replace(first, severity=graver.severity, roles=roles)


def _is_copy(one: BotFinding, other: BotFinding, weights: WordWeights) -> bool:
    """The same words at another place are another instance of the defect."""
    if (one.file or other.file) and _lines_apart(one, other) > _NEAR_LINES:
        return False
    if not (one.words and other.words):
        return (one.place, one.text) == (other.place, other.text)
    shared = sum(map(weights.__getitem__, one.words & other.words))
    return round(shared / sum(map(weights.__getitem__, one.words | other.words)), 9) >= _NEAR_COPY


def _lines_apart(one: BotFinding, other: BotFinding) -> int:
    if not (one.file and other.file and one.side == other.side and same_file(one.file, other.file)):
        return _FAR
    if one.line is None or other.line is None:
        return 0 if one.line == other.line else _FAR
    return max(one.line - (other.last_line or other.line), other.line - (one.last_line or one.line), 0)
