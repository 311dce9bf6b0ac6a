"""The saved requests. They hold the user's code and prompts, so only their owner may read them."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from shutil import which

import msgspec

from harness.core.errors import HarnessError
from harness.support.files import STDIN, read_blocks
from harness.support.jsonl import json_rows


class _Row(msgspec.Struct):
    api: str
    wave: int
    body: msgspec.Raw


def require_replaceable(path: Path) -> None:
    """A slip such as `capture bot.py -- python bot.py` must not cost the user a file."""
    target = Path(os.path.realpath(path))
    if str(path) == STDIN or not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        raise HarnessError(f"{path}: cannot be written. Name a file in a folder that exists.")
    if not path.suffix and not path.exists() and which(path):
        raise HarnessError(f"{path} is a program. Name a file first: harness capture FILE -- {path} ...")
    if path.exists() and not (path.is_file() and _is_capture(path)):
        raise HarnessError(
            f"{path}: already exists and is not an earlier capture, so it is left as it is. Name another"
            " file."
        )


def _is_capture(path: Path) -> bool:
    """An empty file, as `mktemp` makes, has nothing to lose."""
    try:
        for _, row in json_rows(read_blocks(path), str(path)):
            msgspec.json.decode(row, type=_Row)
    except (HarnessError, msgspec.MsgspecError, RecursionError):
        return False
    return True


def save(path: Path, rows: Iterable[bytes], why_incomplete: str | None) -> None:
    """An earlier capture stays until the new one is whole on the disk."""
    if why_incomplete:  # in every row, so that it survives `head`, `grep` and `cat`
        mark = b'{"incomplete":%b,' % msgspec.json.encode(why_incomplete)
        rows = (mark + row.removeprefix(b"{") for row in rows)
    require_replaceable(path)  # the bot may have written there meanwhile
    target = Path(os.path.realpath(path))
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".harness-") as folder:
            handle, draft = tempfile.mkstemp(dir=folder)  # with mode 0600
            with open(handle, "wb") as file:
                file.writelines(rows)
                file.flush()
                os.fsync(handle)
            os.replace(draft, target)
    except OSError as error:
        raise HarnessError(
            f"{path}: cannot be written: {error.strerror}. Any earlier capture there is unchanged."
        ) from error
