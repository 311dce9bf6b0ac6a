"""Scoring findings against a case's labels, by their places and their words."""

import random
from collections.abc import Iterable, Sequence, Sized
from typing import NamedTuple

from harness.quality.cases import Case, Place
from harness.quality.citations import citations
from harness.quality.findings import BotFinding, prepared
from harness.quality.labels import Label
from harness.quality.similarity import THRESHOLD, word_overlaps

TRIALS = 1000


class Score(NamedTuple):
    """One case. Scored by bug, all its labels count as one."""

    labels: int
    found: int
    visible: int
    found_visible: int
    findings: int
    right: int  # findings that match a label
    outside: int  # findings that name no file of the change
    missed: list[tuple[Label, Place | None]]  # each with the nearest finding in its file
    hidden: list[Label]  # that the digest does not cite


def lines_within(tolerance: int | None) -> int:
    return 1 if tolerance is None else tolerance


def distinct(case: Case, findings: Iterable[BotFinding]) -> list[BotFinding]:
    """Ready to be scored. Findings with the same file, side, line and text are one."""
    return list(
        {(f.file, f.side, f.line, f.text.strip()): f for f in prepared(findings, case.paths)}.values()
    )


def _place(finding: BotFinding) -> Place | None:
    return (finding.file, finding.side, finding.line) if finding.file and finding.line is not None else None


def _near(label: Label, place: Place | None, tolerance: int) -> bool:
    return (
        place is not None
        and place[:2] == (label.file, label.side)
        and label.line_start - tolerance <= place[2] <= label.line_end + tolerance
    )


def candidates(case: Case, found: Sequence[BotFinding], tolerance: int | None) -> list[list[int]]:
    """For each finding, the labels that it matches, the most alike first.

    With a `tolerance`, only the place counts. Otherwise so do the words, unless the finding names a line
    that the change does not show: a reader who is sent there will not see the defect.
    """
    labels, matches = case.labels.findings, []
    lines = lines_within(tolerance)
    for finding, overlaps in zip(
        found, word_overlaps(found, case.labels_as_findings, case.weights), strict=True
    ):
        place = _place(finding)
        by_words = tolerance is None and (place is None or place in case.places)
        matched = [
            index
            for index, label in enumerate(labels)
            if _near(label, place, lines) or (by_words and overlaps[index] >= THRESHOLD)
        ]
        matches.append(sorted(matched, key=overlaps.__getitem__, reverse=True))
    return matches


def largest_pairing(choices: Sequence[Sequence[int]]) -> dict[int, int]:
    """From labels to findings, one to one. `choices` has the labels that each finding may take."""
    owners: dict[int, int] = {}
    taken: dict[int, int] = {}
    for newcomer in range(len(choices)):
        # Search for a chain of findings that can each move to another label, and that ends at a free one.
        wanted_by: dict[int, int] = {}
        queue, free = [newcomer], None
        for finding in queue:
            reached = [label for label in choices[finding] if label not in wanted_by]
            wanted_by |= dict.fromkeys(reached, finding)
            if (free := next((label for label in reached if label not in owners), None)) is not None:
                break
            queue += [owners[label] for label in reached]
        while free is not None:
            mover = owners[free] = wanted_by[free]
            taken[mover], free = free, taken.get(mover)
    return owners


def score(case: Case, found: Sequence[BotFinding], tolerance: int | None, digest: str | None = None) -> Score:
    """With a `digest`, the reviewers saw only the places that it cites."""
    labels = case.labels.findings
    lines = lines_within(tolerance)
    shown = labels if digest is None else _cited(case, digest, lines)
    matches = candidates(case, found, tolerance)
    paired = largest_pairing(matches)
    paired_shown = largest_pairing([[n for n in matched if labels[n] in shown] for matched in matches])
    places = [place for finding in found if (place := _place(finding))]
    missed = [(label, _nearest(label, places)) for index, label in enumerate(labels) if index not in paired]

    def count(some: Sized) -> int:
        return min(len(some), 1) if case.by_bug else len(some)

    return Score(
        labels=count(labels),
        found=count(paired),
        visible=count(shown),
        found_visible=count(paired_shown),
        findings=len(found),
        right=sum(map(bool, matches)) if case.by_bug else len(paired),
        outside=sum(finding.file not in case.paths for finding in found),
        missed=[] if case.by_bug and paired else missed,
        hidden=[label for label in labels if label not in shown],
    )


def random_found(case: Case, comments: int, tolerance: int | None, trials: int = TRIALS) -> float:
    """What pointing at that many distinct changed lines finds, as the mean of seeded trials."""
    changed = [place for place, is_changed in case.places.items() if is_changed]
    labels, lines = case.labels.findings, lines_within(tolerance)
    near = {place: [n for n, label in enumerate(labels) if _near(label, place, lines)] for place in changed}
    lucky = {place for place in changed if near[place]}
    if not comments or not lucky:
        return 0
    draw, total = random.Random(case.id), 0
    trials = 1 if comments >= len(changed) else trials
    for _ in range(trials):
        if hits := lucky.intersection(draw.sample(changed, min(comments, len(changed)))):
            total += 1 if case.by_bug or len(hits) == 1 else len(largest_pairing([near[hit] for hit in hits]))
    return total / trials


def _cited(case: Case, digest: str, tolerance: int) -> list[Label]:
    """A file that is named with no line counts as cited whole, so vagueness cannot flatter the recall."""
    cited = citations(digest, case.paths)
    return [
        label
        for label in case.labels.findings
        if label.file in cited
        and (
            not cited[label.file]
            or any(
                (label.side == "old" or not span.old)
                and span.first - tolerance <= label.line_end
                and label.line_start <= span.last + tolerance
                for span in cited[label.file]
            )
        )
    ]


def _nearest(label: Label, found: Sequence[Place]) -> Place | None:
    def distance(place: Place) -> tuple[bool, int]:
        return place[1] != label.side, max(label.line_start - place[2], place[2] - label.line_end, 0)

    return min((place for place in found if place[0] == label.file), key=distance, default=None)
