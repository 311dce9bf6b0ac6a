"""Diffs from a repository, of the text that git stores or would store.

Git is asked in the repository only to name commits and to stage the working tree, which runs its clean
filters and settles its line ends. The diffs come from an empty repository that borrows its objects, so no
setting shapes them and no diff driver, which might decrypt, can run.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import HarnessError

_DIFF = ["-p", "-M", "-r", "--no-ext-diff", "--no-textconv"]
_NO_HOOKS = ["-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}"]
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
# These say where the user's settings and filters are. Git's other variables could name another repository.
_SETTINGS = ("GIT_CONFIG_", "GIT_ATTR_", "GIT_LFS_", "GIT_EXEC_PATH")
_ORIGIN_HEAD = "refs/remotes/origin/HEAD"
_USUAL_BRANCHES = ("main", "master")
_MARKS = ("linguist-generated", "linguist-vendored")
_SET = ("set", "true")
DEEPEN = "This is a shallow clone: run `git fetch --unshallow`, or check out with `fetch-depth: 0` in CI."


class Commit(NamedTuple):
    sha: str
    time: int
    parent: str | None


class Branch(NamedTuple):
    name: str
    ref: str  # the remote's, if the clone has it, since the user's own may be behind


class Repository:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.shallow: set[str] = set()
        places = [word for name in ("objects", "shallow", "index") for word in ("--git-path", name)]
        answers = self.ask("rev-parse", "--show-object-format", *places, "--show-prefix").split("\n")
        self.object_format = answers[0]
        self.objects, shallow, self._index = (path.absolute() / place for place in answers[1:4])
        self.folder = answers[4]  # from the top of the working tree to `path`
        if shallow.exists():
            self.shallow = set(shallow.read_text().split())
        self._within = [f":(top,literal){self.folder}"] if self.folder else []

    def first_parents(self, count: int | None) -> list[Commit]:
        """Those that touch the folder, newest first."""
        most = [f"--max-count={count}"] if count else []
        form = ["--encoding=UTF-8", "--format=%H %ct %P"]
        listed = self.ask("rev-list", "--first-parent", *form, *most, "HEAD", "--", *self._within)
        rows = (line.split() for line in listed.splitlines() if not line.startswith("commit "))
        return [Commit(sha, int(time), parents[0] if parents else None) for sha, time, *parents in rows]

    @contextmanager
    def log(self, commits: Sequence[Commit]) -> Iterator[Path]:
        """Each commit's `commit SHA TIME` and `Author:` lines, message, and diff against its first parent."""
        form = "--format=commit %H %ct%nAuthor: %an <%ae>%n%n%w(0,4,4)%B"
        arguments = ["--stdin", "--root", "--always", form, "--", *self._within]
        with self._diff_tree(self.objects, arguments, _with_parents(commits)) as out:
            yield out

    @contextmanager
    def diff(self, revisions: str) -> Iterator[Path]:
        """What `git diff` shows for a range, or for one revision against the working tree."""
        trees = self._ends(revisions)
        with tempfile.TemporaryDirectory() as folder:
            objects = self.objects
            if len(trees) == 1:
                objects = Path(folder, "objects")
                trees.append(self._stage(Path(folder, "index"), objects))
            with self._diff_tree(objects, trees) as out:
                yield out

    def author(self, revisions: str) -> str | None:
        """Who wrote a range, if one author wrote it all. Nobody is known to have written the working tree."""
        base, *tip = self._ends(revisions)
        if not tip:
            return None
        listed = self.ask("rev-list", "--no-merges", "--format=%an <%ae>", f"{base}..{tip[0]}", "--")
        authors = set(listed.splitlines()[1::2])
        return authors.pop() if len(authors) == 1 else None

    def commits_of(self, revisions: str) -> tuple[str, str]:
        """The old side and the new side of a range. One commit stands against its first parent."""
        *base, head = self._ends(revisions, "")
        sides = (f"{base[0]}^{{commit}}" if base else f"{head}^1", f"{head}^{{commit}}")
        old, new = self.ask("rev-parse", *sides, "--").split()[:2]
        if not self.paths(old, new):
            raise HarnessError(f"{revisions!r} changes no file. For a merged branch, name its own commits.")
        return old, new

    def paths(self, base: str, head: str) -> list[str]:
        """The files that differ."""
        return self.ask("diff-tree", "-r", "-M", "--name-only", "-z", base, head, "--").split("\0")[:-1]

    def working_tree(self) -> tuple[Path | None, list[str]]:
        """Its top folder and its tracked files. A bare repository has neither."""
        if self.ask("rev-parse", "--is-inside-work-tree").strip() != "true":
            return None, []
        top = Path(self.ask("rev-parse", "--show-toplevel").removesuffix("\n"))
        return top, self.ask("ls-files", "-z", "--full-name", "--", ":(top)").split("\0")[:-1]

    def working_files(self, pathspecs: Iterable[str], *, ignored_too: bool = False) -> list[str]:
        """Those that match, tracked or not."""
        options = [
            "-z",
            "--full-name",
            "--cached",
            "--others",
            *([] if ignored_too else ["--exclude-standard"]),
        ]
        pathspecs = list(pathspecs)
        return self.ask("ls-files", *options, "--", *pathspecs).split("\0")[:-1] if pathspecs else []

    def top_entries(self) -> dict[str, str]:
        """The id of each file and folder at the top of HEAD."""
        lines = (
            line.partition("\t") for line in self.ask("ls-tree", "-z", "--full-tree", "HEAD").split("\0")
        )
        return {name: facts.rpartition(" ")[2] for facts, _, name in lines if name and "\n" not in name}

    def object_ids(self, names: Sequence[str]) -> dict[str, str | None]:
        """None for one that the repository lacks."""
        given = "".join(f"{name}\n" for name in names)
        answers = self.ask("cat-file", "--batch-check=%(objectname)", given=given).split("\n")
        return {name: None if " " in answer else answer for name, answer in zip(names, answers, strict=False)}

    def default_branch(self) -> Branch:
        """The one that `origin/HEAD` names, or else a usual name, or else the one that is checked out."""
        usual = [f"refs/{kind}/{name}" for kind in ("remotes/origin", "heads") for name in _USUAL_BRANCHES]
        listed = self.ask("for-each-ref", "--format=%(refname) %(symref)", _ORIGIN_HEAD, *usual)
        targets = dict(line.split(" ") for line in listed.splitlines())
        found = (targets[name] or name for name in (_ORIGIN_HEAD, *usual) if name in targets)
        ref = next((ref for ref in found if ref != _ORIGIN_HEAD), None)
        ref = ref or self.ask("rev-parse", "--symbolic-full-name", "HEAD").strip()
        name = ref.removeprefix("refs/heads/").removeprefix("refs/remotes/origin/")
        return Branch("main" if name == "HEAD" else name, ref)

    def submodule(self, path: str, commit: str) -> "Repository | None":
        """The user's copy of it, if that has this commit. Git keeps one that is no longer checked out."""
        top, _ = self.working_tree()
        kept = self.path.absolute() / self.ask("rev-parse", "--git-path", "modules").removesuffix("\n") / path
        places = [top / path] if top and (top / path / ".git").exists() else []
        for place in places + ([kept] if (kept / "HEAD").is_file() else []):
            with suppress(HarnessError):
                copy = Repository(place)
                if copy.object_ids([commit])[commit]:
                    return copy
        return None

    def marked_as_generated(self, paths: Callable[[], Iterable[str]]) -> frozenset[str]:
        """Those that `.gitattributes` calls generated or vendored. They are listed only if one says so."""
        if self.ask("rev-parse", "--is-inside-work-tree").strip() != "true":
            return frozenset()
        up = self.ask("rev-parse", "--show-cdup").removesuffix("\n")
        files = [self.path / up / name for name in self.working_files([":(top,glob)**/.gitattributes"])]
        if not any(file.is_file() and b"linguist-" in file.read_bytes() for file in files):
            return frozenset()
        given = "".join(f"{path}\0" for path in paths())
        said = self.ask("-C", up, "check-attr", "--stdin", "-z", *_MARKS, given=given).split("\0")
        return frozenset(path for path, value in zip(said[::3], said[2::3], strict=False) if value in _SET)

    def changed_by(self, commits: Sequence[Commit]) -> set[str]:
        options = ["--stdin", "--root", "--no-commit-id", "-r", "--name-only", "-z"]
        return set(self.ask("diff-tree", *options, given=_with_parents(commits)).split("\0")[:-1])

    def _ends(self, revisions: str, flag: str = "--git ") -> list[str]:
        """The old side and, unless it is the working tree, the new one."""
        names = revisions.split()
        if not names or any(name.startswith("-") for name in names):
            raise HarnessError(f"{flag}{revisions!r} is not a range. Give one such as main...HEAD.")
        ends = self.ask("rev-parse", "--revs-only", *names, "--").split()
        bases = [end[1:] for end in ends if end.startswith("^")]
        tips = [end for end in ends if not end.startswith("^")]
        if not 1 <= len(tips) <= 2:
            raise HarnessError(f"{flag}{revisions!r} names no one change. Give a range such as main...HEAD.")
        if len(names) == 1 and "..." in names[0] and len(tips) == 2 and not bases:
            unrelated = "Fetch the history that they share with `git fetch`, or compare their tips with A..B."
            advice = DEEPEN if self.shallow else unrelated
            raise HarnessError(f"{flag}{revisions}: the two sides have no merge base. {advice}")
        return [bases[0], tips[0]] if bases else tips

    def _stage(self, index: Path, objects: Path) -> str:
        """The tree that `git commit -a` would make. The repository's own index and objects gain nothing."""
        (objects / "info").mkdir(parents=True)
        (objects / "info/alternates").write_bytes(os.fsencode(self.objects) + b"\n")
        if self._index.exists():
            shutil.copy2(self._index, index)  # git tells a fresh edit by the index's own time
        env = {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(objects), "HARNESS_TRUE": "true"}
        settings = ["-c", "core.splitIndex=false", "-c", "core.safecrlf=false"]
        # When a filter that is not required fails, git carries on with the unfiltered text.
        settings += [f"--config-env={name}.required=HARNESS_TRUE" for name in self._clean_filters()]
        advice = "The working tree cannot be read as git would store it. Fix that, or name two commits."
        self.ask(*settings, "add", "--update", env=env, advice=advice)
        return self.ask(*settings, "write-tree", "--missing-ok", env=env, advice=advice).strip()

    def _clean_filters(self) -> set[str]:
        entries = (entry.partition("\n") for entry in self.ask("config", "--list", "-z").split("\0"))
        settings = {key: value for key, _, value in entries}
        return {
            key.rpartition(".")[0]
            for key, command in settings.items()
            if command and key.startswith("filter.") and key.endswith((".clean", ".process"))
        }

    def ask(
        self, *arguments: str, env: dict[str, str] | None = None, advice: str | None = None, given: str = ""
    ) -> str:
        """Run git in the repository, under the user's settings."""
        command = ["git", "--no-replace-objects", *_NO_HOOKS, "-C", str(self.path), *arguments]
        env = _environment(_SETTINGS) | _NO_FETCH | {"GIT_OPTIONAL_LOCKS": "0"} | (env or {})
        try:
            done = subprocess.run(command, capture_output=True, env=env, input=os.fsencode(given))
        except FileNotFoundError as error:
            raise HarnessError("git is not installed. Install it, or pass a saved diff or log.") from error
        if done.returncode:
            usual = "Name a repository that has commits, and revisions that exist."
            raise self._failure(done.stderr, advice or (f"{usual} {DEEPEN}" if self.shallow else usual))
        return os.fsdecode(done.stdout)

    @contextmanager
    def _diff_tree(self, objects: Path, arguments: list[str], lines: str = "") -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            env = _without_settings(folder) | {"GIT_DIR": folder}
            init = ["git", "init", "-q", "--bare", "--template=", f"--object-format={self.object_format}"]
            subprocess.run(init, env=env, check=True, capture_output=True)
            env["GIT_OBJECT_DIRECTORY"] = str(objects)
            out = Path(folder, "out")
            with out.open("wb") as file:
                done = subprocess.run(
                    ["git", "diff-tree", *_DIFF, *arguments],
                    input=lines.encode(),
                    stdout=file,
                    stderr=subprocess.PIPE,
                    env=env,
                    cwd=folder,
                )
            if done.returncode:
                raise self._failure(
                    done.stderr, "If this is a partial clone, fetch its missing objects first."
                )
            yield out

    def _failure(self, stderr: bytes, advice: str) -> HarnessError:
        # A filter's own complaints come first, and may quote the text that it was to hide.
        lines = os.fsdecode(stderr).strip().split("\n")
        said = next((line for line in reversed(lines) if line.startswith("fatal: ")), lines[-1])
        return HarnessError(f"{self.path}: git says: {said.removeprefix('fatal: ').rstrip('.')}. {advice}")


def _with_parents(commits: Sequence[Commit]) -> str:
    return "".join(f"{commit.sha} {commit.parent or ''}".strip() + "\n" for commit in commits)


def plain_git(folder: Path, *arguments: str, given: bytes = b"") -> str:
    """Run git in a repository of our own, under none of the user's settings."""
    env = _without_settings(str(folder / ".git"))
    done = subprocess.run(["git", *arguments], input=given, capture_output=True, cwd=folder, env=env)
    if done.returncode:
        said = os.fsdecode(done.stderr).strip().rpartition("\n")[2]
        raise HarnessError(
            f"A checkout cannot be made. Git says: {said.rstrip('.')}. Check the free space, and if this is a"
            " partial clone, fetch its missing objects."
        )
    return os.fsdecode(done.stdout)


def _without_settings(home: str) -> dict[str, str]:
    ignored = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "HOME": home, "XDG_CONFIG_HOME": home}
    return _environment() | ignored


def _environment(kept: tuple[str, ...] = ()) -> dict[str, str]:
    """Git's messages are in English, while a filter keeps the user's locale."""
    names = (name for name in os.environ if not name.startswith("GIT_") or name.startswith(kept))
    return {name: os.environ[name] for name in names} | {"LANGUAGE": "en"}
