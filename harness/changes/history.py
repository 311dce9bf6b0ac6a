"""A repository's changes, one at a time, from git, a saved log, a folder of diffs or a traffic plan."""

import heapq
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, takewhile
from pathlib import Path
from statistics import median

from harness.changes.dates import mend, runs_backwards
from harness.changes.excludes import Excludes
from harness.changes.git import Commit, Repository
from harness.changes.gitlog import (
    CommitText,
    commit_texts,
    header_author,
    header_date,
    header_subject,
    merged_tips,
)
from harness.changes.pace import YEAR_WEEKS, Pace, pace
from harness.core import limits
from harness.core.change import FileSize
from harness.core.diff import Section, changed_lines, clean, sections
from harness.core.errors import HarnessError
from harness.support.files import display, join_blocks, read_blocks
from harness.support.table import find_header, read_number, read_rows
from harness.support.text import plural
from harness.support.times import WEEK, day_comes_first, read_time

_TRAFFIC = ("time", "tokens")
_SUFFIXES = {".diff", ".patch"}
_FIRST_LISTING = 5_000
_SAMPLE_CHARACTERS = 200_000
_HUGE_CHARACTERS = 8 * limits.MB  # more than any context window holds


@dataclass(slots=True)
class Pile:
    """Text to count. Of a huge amount only a sample is kept, and its count is scaled up."""

    parts: list[str] = field(default_factory=list)
    characters: int = 0

    def add(self, text: str) -> None:
        self.characters += len(text)
        self.parts.append(text)
        if self.sampled:
            self.parts = ["".join(self.parts)[:_SAMPLE_CHARACTERS]]

    @property
    def sampled(self) -> bool:
        return self.characters > _HUGE_CHARACTERS


@dataclass(slots=True)
class Uncounted:
    id: str
    place: int  # among all of the source's changes, in its own order
    author: str | None = None
    subject: str | None = None
    kept: Pile = field(default_factory=Pile)
    skipped: Pile = field(default_factory=Pile)
    files: list[FileSize] = field(default_factory=list)  # those kept
    created: int = 0  # characters of the kept files that are new
    tokens: int | None = None  # given by a traffic plan, which has no text

    def keep(self, file: Section) -> None:
        head, _, hunks = file.text.partition("\n@@")
        self.files.append(FileSize(sys.intern(file.path), len(file.text), changed_lines(hunks)))
        if "\nnew file mode " in head:
            self.created += len(file.text)

    def keep_more(self, hunks: str) -> None:
        """The rest of a file so large that it came in pieces."""
        last = self.files.pop()
        self.files.append(
            FileSize(last.path, last.characters + len(hunks), last.lines + changed_lines(hunks))
        )
        if self.created >= last.characters:
            self.created += len(hunks)


class History:
    """Iterating yields the entries that may be in the window, and learns the date of every change."""

    def __init__(
        self,
        path: str | Path,
        excludes: Excludes,
        last: int | None,
        since: float | None,
        *,
        git_only: bool = False,
    ) -> None:
        self.name = Path(path).resolve().name if Path(path).is_dir() else display(path)
        self.notes: list[str] = []
        self.expected: int | None = None
        self.planned = False
        self.commits = False  # whether each change was made on top of the one before
        self.last, self.since = last, since
        self.times: list[float | None] = []  # by place
        self.backwards = True  # whether the newest has the first place
        self._path, self._excludes = path, excludes
        self._git_only = git_only
        self._newest: list[float] = []

    def __iter__(self) -> Iterator[Uncounted]:
        path = Path(self._path)
        if not path.is_dir():
            yield from self._file(path)
        elif not self._git_only and (diffs := _diff_files(path)):
            self.notes.append(f"Read as a folder of {len(diffs):,} diffs, each one change.")
            yield from self._folder(path, diffs)
        else:
            yield from self._repository(path)
            return
        dated = [time for time in self.times if time is not None]
        self.backwards = runs_backwards(dated, usually=not self.planned)
        if len(dated) == len(self.times):
            self._mend(dated)
        if self.last and len(self.times) > self.last:
            self.notes.append(
                f"The window is at most the last {self.last:,} of {len(self.times):,}; --last changes that."
            )

    def pace(self) -> Pace:
        """The rate of the whole history, whatever the window. Ask once it has been read."""
        dated = [time for time in self.times if time is not None]
        return pace(dated) if len(dated) == len(self.times) else Pace()

    def _mend(self, times: list[float]) -> None:
        step = -1 if self.backwards else 1
        self.times = [*mend(times[::step], commits=self.commits)[::step]]
        if wrong := sum(given != mended for given, mended in zip(times, self.times, strict=True)):
            self.notes.append(
                f"Ignored {plural(wrong, 'date')} far out of order. Such a change is dated as its neighbour."
            )

    def _file(self, path: Path) -> Iterator[Uncounted]:
        blocks = read_blocks(self._path)
        first = next(blocks, "")
        if find_header(first, _TRAFFIC) or path.suffix.lower() in (".csv", ".tsv"):
            yield from self._traffic(join_blocks(chain([first], blocks), self.name))
            return
        yield from self._log(commit_texts(chain([first], blocks)))
        if not self.times:
            raise HarnessError(
                f"{self.name}: holds no commit. Give a repository, the output of `git log -p`, a"
                " folder of diffs or a CSV of time,tokens. For one diff, use `harness run --diff`."
            )

    def _repository(self, path: Path) -> Iterator[Uncounted]:
        self.commits = True
        repository = Repository(path)
        commits = _recent_commits(repository, self.last)
        if not commits:
            raise HarnessError(f"{path}: holds no diff, and no commit touches it. Name a tracked folder.")
        if repository.folder:
            self.notes.append(f"Only the changes to {repository.folder} are read.")
        if commits[-1].sha in repository.shallow:
            commits.pop()
            self.notes.append(
                "This is a shallow clone. Its oldest commit has no parent to compare with and is left out."
            )
            if not commits:
                raise HarnessError(
                    f"{path}: is a shallow clone with no change to read. Run `git fetch --unshallow`."
                )
        self._mend([float(commit.time) for commit in commits])
        recent = zip(commits, enumerate(self.times[: self.last]), strict=False)
        places = {commit.sha: place for commit, (place, time) in recent if self.is_since(time)}
        self.expected = len(places)
        window = [commits[place] for place in places.values()]
        self._excludes.add_marked(repository.marked_as_generated(lambda: repository.changed_by(window)))
        with repository.log(window) as saved:
            for first, texts in _commits(commit_texts(read_blocks(saved))):
                yield self._entry(first.sha[:12], places[first.sha], first.text, texts)

    def _log(self, stream: Iterable[CommitText]) -> Iterator[Uncounted]:
        self.commits = True
        shas, tips = [], set()
        for first, texts in _commits(stream):
            shas.append(first.sha)
            tips.update(merged_tips(first.text))
            if self._wanted(first.time, newest_first=True):
                yield self._entry(first.sha[:12], len(self.times) - 1, first.text, texts)
        if any(sha[:length] in tips for length in set(map(len, tips)) for sha in shas):
            raise HarnessError(
                f"{self.name}: lists the commits of merged branches, which would each count as a change."
                " Save it with `git log --first-parent -m -p`, or give the repository."
            )

    def _folder(self, folder: Path, files: list[Path]) -> Iterator[Uncounted]:
        self.expected = min(len(files), self.last or len(files))
        for file in reversed(files):
            blocks = map(clean, read_blocks(file))
            first = next(blocks, "")
            if first.strip() and not sections(first):
                raise HarnessError(
                    f"{file}: holds no change. Replace it with a unified diff, or move it away."
                )
            if self._wanted(header_date(first), newest_first=True):
                yield self._entry(str(file.relative_to(folder)), len(self.times) - 1, first, blocks)

    def _traffic(self, text: str) -> Iterator[Uncounted]:
        self.planned = True
        day_first = day_comes_first(
            row["time"] for _, row in read_rows(text, self.name, _TRAFFIC) if row["time"][4:5] != "-"
        )
        for line, row in read_rows(text, self.name, _TRAFFIC):
            column = "time"
            try:
                time = read_time(row[column], day_first)
                column = "tokens"
                tokens = int(
                    row[column]
                    if row[column].isdecimal() and len(row[column]) < 12
                    else read_number(row[column], whole=True)
                )
            except ValueError as error:
                raise HarnessError(
                    f"{self.name}:{line}: {column} {row[column]!r} {error}. Correct that row."
                ) from error
            if self._wanted(time, newest_first=False):
                yield Uncounted(f"line {line}", len(self.times) - 1, tokens=tokens)

    def is_since(self, time: float | None) -> bool:
        if self.since is None:
            return True
        if time is None:
            raise HarnessError(f"{self.name}: has changes with no date, so --since cannot apply. Use --last.")
        return time >= self.since

    def _wanted(self, time: float | None, *, newest_first: bool) -> bool:
        """Whether the next entry can be in the window, so that the others are never counted."""
        self.times.append(time)
        if not self.is_since(time):
            return False
        if self.last is None:
            return True
        if len(self._newest) < self.last:
            heapq.heappush(self._newest, time or 0)
            return True
        oldest = heapq.heappushpop(self._newest, time or 0)
        return oldest < (time or 0) or not newest_first

    def _entry(self, name: str, place: int, first: str, texts: Iterable[str]) -> Uncounted:
        entry = Uncounted(name, place, header_author(first), header_subject(first))
        pile, held = None, ""
        for text in chain([first], texts, [None]):
            held += text or ""
            # Cut only where a file starts, unless one file is itself huge.
            cut = (
                len(held) if text is None or len(held) > _HUGE_CHARACTERS else held.rfind("\ndiff --git ") + 1
            )
            if text is not None and len(held) < _HUGE_CHARACTERS // 4:
                continue
            ready, held = held[:cut], held[cut:]
            files = sections(ready)
            if pile and (rest := ready[: len(ready) - sum(len(file.text) for file in files)]):
                pile.add(rest)
                if pile is entry.kept:
                    entry.keep_more(rest)
            for file in files:
                pile = entry.skipped if self._excludes.skips(file) else entry.kept
                # A log puts a blank line between commits, and a diff may have lost its last line end.
                pile.add(file.text.rstrip("\n") + "\n" if text is None and file is files[-1] else file.text)
                if pile is entry.kept:
                    entry.keep(file)
        return entry


def _commits(stream: Iterable[CommitText]) -> Iterator[tuple[CommitText, Iterator[str]]]:
    """Each commit's first piece, and the rest of its text."""
    for _, parts in groupby(stream, key=lambda piece: piece.sha):
        first = next(parts)
        # `git log -m` repeats a merge for each parent. Only the first counts.
        yield first, (piece.text for piece in takewhile(lambda piece: not piece.opens, parts))


def _recent_commits(repository: Repository, last: int | None) -> list[Commit]:
    """The window's commits, and at least the year that the rate may need. A long history is slow to list."""
    count = last and last + _FIRST_LISTING
    while True:
        commits = repository.first_parents(count)
        if count is None or len(commits) < count:
            return commits
        newest, oldest = (median(commit.time for commit in end) for end in (commits[:9], commits[-9:]))
        if newest - oldest > YEAR_WEEKS * WEEK:
            return commits
        count *= 4


def _diff_files(folder: Path) -> list[Path]:
    """None in a repository, or in one of its folders that holds the odd patch among its source."""
    if (folder / ".git").exists() or ((folder / "HEAD").is_file() and (folder / "objects").is_dir()):
        return []
    files = [file for file in chain(folder.glob("*"), folder.glob("*/*")) if file.is_file()]
    diffs = sorted(file for file in files if _SUFFIXES & {suffix.lower() for suffix in file.suffixes[-2:]})
    in_repository = any((parent / ".git").exists() for parent in folder.resolve().parents)
    return [] if in_repository and len(diffs) * 4 < len(files) else diffs
