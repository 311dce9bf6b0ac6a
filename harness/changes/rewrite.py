"""A change's commits again, with some files put in or taken out of each, so that its diff stays as it is."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from harness.changes.git import plain_git

_REF = "refs/rewritten"
_FIELDS = ("%H", "%T", "%P", "%an <%ae> %ad", "%cn <%ce> %cd", "%B")


class NewFile(NamedTuple):
    mode: str
    content: bytes


class _OldCommit(NamedTuple):
    sha: str
    tree: str
    parents: str
    author: str
    committer: str
    message: str


def rewritten(
    folder: Path, base: str, head: str, put: Mapping[str, NewFile], removed: Collection[str]
) -> tuple[str, str]:
    """The new base and head, which are written to the repository of our own in `folder`."""
    edits = b"".join(_edits(put, removed))
    marks: dict[str, str] = {}
    stream = [b"blob\nmark :%d\n%b" % (n, _data(file.content)) for n, file in enumerate(put.values(), 1)]
    for number, commit in enumerate(_commits(folder, base, head), len(put) + 1):
        stream += [_header(commit, number, marks), edits, b"\n"]
        marks[commit.sha] = f":{number}"
    stream.append(f"get-mark {marks[base]}\nget-mark {marks[head]}\n".encode())
    said = plain_git(folder, "fast-import", "--quiet", "--date-format=raw-permissive", given=b"".join(stream))
    plain_git(folder, "update-ref", "-d", _REF)
    new_base, new_head = said.split()
    return new_base, new_head


def _commits(folder: Path, base: str, head: str) -> list[_OldCommit]:
    """From where the two sides part to each of them, parents first."""
    boundary = plain_git(folder, "rev-list", "--boundary", f"{base}...{head}").split()
    shas = [base, head]
    if any(line.startswith("-") for line in boundary):
        fork = plain_git(folder, "merge-base", base, head).strip()
        path = plain_git(
            folder, "rev-list", "--reverse", "--topo-order", "--ancestry-path", base, head, f"^{fork}"
        )
        shas = [fork, *path.split()]
    form = ["--no-walk=unsorted", "--stdin", "-z", "--date=raw", f"--format={'%x00'.join(_FIELDS)}"]
    fields = plain_git(folder, "log", *form, given="\n".join(shas).encode()).split("\0")[:-1]
    return [_OldCommit(*fields[at : at + len(_FIELDS)]) for at in range(0, len(fields), len(_FIELDS))]


def _header(commit: _OldCommit, number: int, marks: Mapping[str, str]) -> bytes:
    people = (
        f"reset {_REF}\ncommit {_REF}\nmark :{number}\nauthor {commit.author}\ncommitter {commit.committer}\n"
    )
    parents = [marks.get(parent, parent) for parent in commit.parents.split()]
    links = [f"{'merge' if place else 'from'} {parent}\n" for place, parent in enumerate(parents)]
    start = "".join([*links, f'M 040000 {commit.tree} ""\n'])
    return os.fsencode(people) + _data(os.fsencode(commit.message)) + start.encode()


def _edits(put: Mapping[str, NewFile], removed: Collection[str]) -> Iterator[bytes]:
    for path in removed:
        yield f"D {_quoted(path)}\n".encode()
    for number, (path, file) in enumerate(put.items(), 1):
        yield f"M {file.mode} :{number} {_quoted(path)}\n".encode()


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def _quoted(path: str) -> str:
    """Every byte in octal, so that no name can be read as a command."""
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'
