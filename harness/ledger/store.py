"""A folder for each run, with an append-only ledger in it."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from harness.core import limits
from harness.core.errors import HarnessError
from harness.ledger.reading import Ledger, read_ledger
from harness.ledger.schema import encode
from harness.support.text import decode

FILE = "ledger.jsonl"
_FREE_BYTES = 20 * limits.MB  # far more than a run's ledger and findings


class Writer:
    def __init__(self, folder: Path, file: BinaryIO, *, durable: bool) -> None:
        self.folder, self._file, self._durable = folder, file, durable

    def append(self, record: Struct) -> None:
        line = encode(record)
        while line:
            line = line[self._file.write(line) :]
        if self._durable:  # a request must not outlive the record that it was sent
            os.fsync(self._file.fileno())


def new_folder(out: Path, command: str) -> Path:
    """Names sort by time, and two runs at once get different ones."""
    folder = out / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{command}-{secrets.token_hex(3)}"
    try:
        out.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(out).free < _FREE_BYTES:
            raise HarnessError(
                f"{out}: under {_FREE_BYTES // limits.MB} MB is free. Make room, or use another --out."
            )
        folder.mkdir()
    except OSError as error:
        raise HarnessError(f"{out}: cannot be written: {error.strerror}. Use another --out.") from error
    return folder


def keep_private(folder: Path) -> None:
    """For a folder that holds what a bot wrote: only its owner may enter it, and git ignores it."""
    try:
        folder.chmod(0o700)
        (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise HarnessError(
            f"{folder}: cannot be made private: {error.strerror}. Use another --out."
        ) from error


@contextmanager
def writing(folder: Path, *, durable: bool) -> Iterator[Writer]:
    # Unbuffered, so that on a full disk nothing is left to fail a second time at closing.
    with (folder / FILE).open("a+b", buffering=0) as file:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise HarnessError(f"{folder}: is still running. Wait for it to end.") from error
        if file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":  # close a torn line, so that it cannot swallow the next record
                file.write(b"\n")
        yield Writer(folder, file, durable=durable)


def find_run(run: str | Path | None, out: Path) -> Path:
    """A run's folder, from its path, its ledger's path or its name. The default is the latest `run`."""
    if run is None:
        ledgers = sorted(out.glob(f"*-run-*/{FILE}"), key=lambda path: path.stat().st_mtime_ns)
        if not ledgers:
            raise HarnessError(f"{out}: holds no run. Make one with `harness run`, or name a run's folder.")
        return ledgers[-1].parent
    for place in (Path(run), out / run):
        folder = place.parent if place.name == FILE else place
        if (folder / FILE).is_file():
            return folder
    raise HarnessError(f"{run}: holds no {FILE}. Name a run's folder, such as one under {out}.")


def ledger_lines(folder: Path) -> Iterator[tuple[int, str]]:
    path = folder / FILE
    if path.stat().st_size > limits.DOCUMENT_BYTES:
        raise HarnessError(f"{path}: over the limit of {limits.DOCUMENT_BYTES // limits.MB} MB.")
    return enumerate(decode(path.read_bytes()).split("\n"), 1)


def open_run(folder: Path, command: str | None = None) -> Ledger:
    path = folder / FILE
    ledger = read_ledger(ledger_lines(folder), str(path))
    header = ledger.header
    if command and header.command != command:
        raise HarnessError(
            f"{folder}: was made by `harness {header.command}`, not `harness {command}`. "
            f"`harness audit {path}` gives its spend."
        )
    return ledger
