"""What a history shows that a bot need not review: other bots' changes, and dear paths that hold no code."""

import re
from collections import Counter as Tallies
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from msgspec import structs

from harness.changes.excludes import Excludes
from harness.core.change import ChangeSize

_BOT = re.compile(
    r"\[bot\]|[\s._-]bot$|^(dependabot|renovate|github[ -]actions|greenkeeper|pre-commit-ci|weblate)\b",
    re.IGNORECASE,
)
# These write code that somebody asked for, and it needs a review as much as anyone's.
_CODING_AGENT = re.compile(
    r"claude|copilot|codex|cursor|devin|jules|openhands|sweep|gemini|agent", re.IGNORECASE
)
_DATA_FOLDERS = frozenset(
    {"cassettes", "recordings", "fixtures", "__fixtures__", "snapshots", "__snapshots__", "golden"}
    | {"testdata", "test_data", "test-data", "locale", "locales", "translations"}
)
_DATA = frozenset(
    {".csv", ".tsv", ".jsonl", ".har", ".ipynb", ".svg", ".po", ".pot", ".xlf", ".golden", ".ambr"}
)
# Some of these configure or document something, so they go by their place and never by their kind.
_TEXT = frozenset({".json", ".yaml", ".yml", ".xml", ".txt", ".md", ".mdx", ".rst", ".adoc"})
_BUILD = re.compile(r"^\.|requirements|(package\.json|pom\.xml|cmakelists\.txt|compose\.ya?ml)$")  # and CI
_NEARLY_ALL = 0.9
_WORTH_TRYING = 0.02  # of the diffs' tokens


def bot_authors(changes: Iterable[ChangeSize]) -> list[str]:
    """Their names, the most frequent first."""
    names = Tallies(change.author.partition(" <")[0] for change in changes if change.author)
    return [name for name, _ in names.most_common() if _BOT.search(name) and not _CODING_AGENT.search(name)]


def dear_paths(changes: Sequence[ChangeSize], count: int) -> list[str]:
    """Patterns as in .gitignore, the dearest first. No two count the same file."""
    tokens: Tallies[str] = Tallies()
    for change in changes:
        whole = sum(file.characters for file in change.files or ())
        for file in change.files or ():
            tokens[file.path] += change.tokens[0] * file.characters // whole
    least = max(_WORTH_TRYING * tokens.total(), 1)
    found: list[str] = []
    left = {path: (size, list(_patterns(path))) for path, size in tokens.items()}
    while len(found) < count and (pattern := _dearest(left, least)):
        found.append(pattern)
        left = {path: file for path, file in left.items() if pattern not in file[1]}
    return found


def without_path(changes: Iterable[ChangeSize], pattern: str) -> list[ChangeSize]:
    """A file's tokens are taken to be its share of its change's, by size."""
    matches = Excludes([pattern], defaults=False).matches

    def without(change: ChangeSize) -> ChangeSize:
        files = change.files or ()
        kept = tuple(file for file in files if not matches(file.path))
        if len(kept) == len(files):
            return change
        share = sum(file.characters for file in kept) / sum(file.characters for file in files)
        return structs.replace(change, files=kept, tokens=tuple(round(n * share) for n in change.tokens))

    return [without(change) for change in changes]


def _dearest(files: dict[str, tuple[int, list[str]]], least: float) -> str | None:
    """The narrowest pattern that catches nearly as much as any, and next to no code."""
    caught: Tallies[str] = Tallies()
    code: Tallies[str] = Tallies()
    for path, (tokens, patterns) in files.items():
        tally = code if _is_code(path) else caught
        for pattern in patterns:
            tally[pattern] += tokens
    clean = {
        p: tokens for p, tokens in caught.items() if tokens >= max(least, _NEARLY_ALL * (tokens + code[p]))
    }
    most = max(clean.values(), default=0)
    near = [pattern for pattern, tokens in clean.items() if tokens >= _NEARLY_ALL * most]
    return min(near, key=lambda p: (code[p], -p.rstrip("/").count("/"), -clean[p], p), default=None)


def _is_code(path: str) -> bool:
    file = PurePosixPath(path.lower())
    if file.suffix in _DATA or _DATA_FOLDERS.intersection(file.parts[:-1]):
        return False
    return file.suffix not in _TEXT or bool(_BUILD.search(str(file)))


def _patterns(path: str) -> Iterator[str]:
    *folders, name = re.sub(r"[][\\*?]", r"\\\g<0>", path).split("/")
    for depth in range(1, len(folders) + 1):
        yield f"/{'/'.join(folders[:depth])}/"
    of_data = [folder for folder in dict.fromkeys(folders) if folder.lower() in _DATA_FOLDERS]
    yield from (f"**/{folder}/" for folder in of_data)
    if (suffix := PurePosixPath(name).suffix).lower() in _DATA:
        yield f"*{suffix}"
    if not of_data:
        yield f"/{'/'.join([*folders, name])}"
