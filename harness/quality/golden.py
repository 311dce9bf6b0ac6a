"""A golden set on disk."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from harness.changes.diff import read_diff
from harness.core import limits
from harness.core.errors import HarnessError, suggestion
from harness.quality.cases import Case, integrity_problems
from harness.quality.labels import Labels
from harness.quality.words import WordWeights
from harness.support.bundled import SCENARIOS
from harness.support.files import read_text

T = TypeVar("T")

BUNDLED = SCENARIOS / "cases"
_DIFF, _LABELS = "change.diff", "labels.json"


class GoldenSet(NamedTuple):
    folder: Path
    version: str | None
    cases: list[Case]


class BrokenSet(HarnessError):
    """Nothing was attempted."""

    def __init__(self, problems: list[str], cases: list[str]) -> None:
        super().__init__(f"The golden set is broken, so its {len(cases)} cases were not attempted.")
        self.problems, self.cases = problems, cases


def is_golden_set(folder: Path) -> bool:
    return not (folder / ".git").exists() and any(folder.glob(f"*/{_DIFF}"))


def read_set(folder: Path, only: Sequence[str] = ()) -> GoldenSet:
    """The whole set is checked, even when `only` names some of its cases."""
    folders = sorted({file.parent for name in (_DIFF, _LABELS) for file in folder.glob(f"*/{name}")})
    if not folders:
        raise HarnessError(
            f"{folder}: holds no case. Give a folder of folders, each with {_DIFF} and {_LABELS}."
        )
    cases, problems = [], _index_problems(folder / "index.json")
    for place in folders:
        try:
            diff = read_diff(place / _DIFF)
            labels = decode(read_text(place / _LABELS, limits.CONFIG_BYTES), Labels, str(place / _LABELS))
            cases.append(Case(labels.id or place.name, place.name, diff.text, diff.sections, labels))
        except HarnessError as error:
            problems.append(str(error))
    if problems := problems + integrity_problems(cases):
        raise BrokenSet(problems, [place.name for place in folders])
    for name in only:
        require_case(name, [case.id for case in cases], "--case")
    version = (
        read_text(folder / "VERSION", limits.CONFIG_BYTES).strip() if (folder / "VERSION").is_file() else None
    )
    weights = WordWeights((label.words for label in case.labels_as_findings) for case in cases)
    chosen = [replace(case, weights=weights) for case in cases if not only or case.id in only]
    return GoldenSet(folder, version, chosen)


def sign(golden: GoldenSet, person: str) -> None:
    for case in golden.cases:
        path = golden.folder / case.folder / _LABELS
        labels = json.loads(read_text(path, limits.CONFIG_BYTES))
        labels |= {"status": "signed", "signed_by": person, "signed_digest": case.digest}
        draft = path.with_suffix(".tmp")
        draft.write_text(json.dumps(labels, indent=2) + "\n")
        draft.replace(path)


def require_case(name: str, cases: Collection[str], place: str) -> None:
    if name not in cases:
        raise HarnessError(
            f"{place}: the set has no case {name!r}.{suggestion(name, cases) or ' Use its folder name.'}"
        )


def decode(text: str, shape: type[T], place: str) -> T:
    try:
        return msgspec.convert(json.loads(text), shape, strict=False)
    except json.JSONDecodeError as error:
        line = f":{error.lineno}" if "\n" in text.strip() else ""
        raise HarnessError(f"{place}{line}: not valid JSON: {error.msg}. Correct it.") from error
    except (ValueError, RecursionError) as error:
        raise HarnessError(f"{place}: {error}. docs/quality.md shows the form.") from error


def _index_problems(index: Path) -> list[str]:
    if not index.is_file():
        return []
    try:
        entries = decode(read_text(index, limits.CONFIG_BYTES), list[dict[str, Any]], str(index))
    except HarnessError as error:
        return [str(error)]
    ids = Counter(str(entry["id"]) for entry in entries if "id" in entry)
    return [
        f"{index}: lists the duplicate id {name!r}. Keep one." for name, times in ids.items() if times > 1
    ]
