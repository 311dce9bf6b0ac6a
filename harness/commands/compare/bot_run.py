"""One command on one change: a fresh checkout, the bot's process, and what it wrote."""

import os
import re
import secrets
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.commands.compare.outputs import REVIEW_FOLDER, without_checkout
from harness.commands.compare.variants import BotVariant, filled
from harness.commands.compare.words import SUBMODULE
from harness.commands.compare.workload import Workload
from harness.core import limits
from harness.core.errors import HarnessError
from harness.known_bots.find import bots_in
from harness.known_bots.record import KnownBot
from harness.ledger.comparison import PlannedChange
from harness.quality.bot_output import BotOutput, OutputContext, read_output
from harness.quality.findings import resolve
from harness.relay.environment import environment, keys_replaced, mask_of
from harness.relay.exchange import Responder
from harness.relay.model_request import ModelRequest
from harness.relay.server import serving
from harness.relay.setup_advice import needed_hosts
from harness.relay.supervised import STDERR, STDOUT, run_supervised
from harness.relay.upstream import Upstream
from harness.support.secrets import SECRET, Mask
from harness.support.text import decode, shorten

OUTPUT_BYTES, LOG_BYTES = 10 * limits.MB, 200 * limits.MB

_NEEDS_NO_QUOTES = re.compile(r"[\w./-]+", re.ASCII)
_LAST_LINES, _TAIL_BYTES = 5, 20_000
_FEWEST_WORDS = 3  # in a line that says something by itself
_LEAST_FREE_BYTES = 64_000  # a disk with less has refused a write, or is about to
_NO_SPACE = re.compile("No space left on device|Disk quota exceeded", re.IGNORECASE)
# These would lead the bot's git back to the user's own repository.
_GIT_PLACES = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|PREFIX|NAMESPACE)|OLDPWD"
)


class BotRun(NamedTuple):
    ending: int | str  # its exit status, or why it was ended
    text: str
    output: BotOutput
    last_words: list[str]  # the end of its standard error, which may hold the prompt higher up
    refused_hosts: list[str]
    known_bots: list[KnownBot]
    missing_submodules: list[str]

    @property
    def fault(self) -> str | None:
        """Why it is a failed review, as far as the process and the exact forms show."""
        if isinstance(self.ending, str):
            return self.ending
        if self.ending and self.output.kind != "error" and not self.output.findings:
            return f"it exited with status {self.ending}"
        return self.output.why or None

    @property
    def last_message(self) -> str:
        """The last line of its standard error, with the one before if it is only the end of a wrapped one."""
        if not self.last_words:
            return ""
        is_wrapped = len(self.last_words[-1].split()) < _FEWEST_WORDS
        return " ".join(self.last_words[-2:]) if is_wrapped else self.last_words[-1]

    @property
    def refused(self) -> list[str]:
        hosts = needed_hosts(self.refused_hosts, self.known_bots)
        return [*hosts, *(f"{SUBMODULE} {path}" for path in self.missing_submodules)]


def new_secret() -> str:
    return f"harness-{secrets.token_hex(16)}"


def run_review(
    variant: BotVariant,
    change: PlannedChange,
    workload: Workload,
    *,
    secret: str,
    respond: Responder,
    watch: Callable[[], str | None],
    upstream: Upstream,
    requests: Callable[[], Sequence[ModelRequest]],
) -> BotRun:
    """`watch` gives a reason to end it, and `requests` those that it has sent."""
    usual = tempfile.gettempdir()
    parent = usual if _NEEDS_NO_QUOTES.fullmatch(os.path.realpath(usual)) else "/tmp"
    with tempfile.TemporaryDirectory(prefix=REVIEW_FOLDER, dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        checkout, findings = workload.checkout_folder(folder), folder / "findings.json"
        made = workload.check_out(change, checkout, keys_replaced(os.environ, secret))
        written = findings if variant.uses("findings") else folder / STDOUT
        values = _placeholders(variant, change, workload, folder)
        command = filled(
            variant.text, values | {"findings": str(findings), "base": made.base, "head": made.head}
        )

        def too_much() -> str | None:
            if _is_full(folder):
                raise _full(folder)
            most = {folder / STDOUT: LOG_BYTES, folder / STDERR: LOG_BYTES, written: OUTPUT_BYTES}
            over = (size for file, size in most.items() if _size(file) > size)
            return next((f"it wrote over the limit of {size // limits.MB} MB" for size in over), None)

        with serving(respond, upstream.allowed) as relay:
            own = {name: value for name, value in os.environ.items() if not _GIT_PLACES.fullmatch(name)}
            env = environment(own, relay.address, upstream.allowed, key=secret) | {"PWD": str(checkout)}
            ending = run_supervised(
                command, folder=folder, cwd=checkout, env=env, watch=lambda: watch() or too_much()
            )
        ending = too_much() or ending
        mask = mask_of(os.environ)
        text = mask.text(_read(written, 0, _TAIL_BYTES if isinstance(ending, str) else OUTPUT_BYTES, secret))
        last_words = _last_words(folder / STDERR, mask, secret)
        if ending and any(map(_NO_SPACE.search, last_words)):
            raise HarnessError(
                f"{variant.name} ran out of disk space, in the temporary folder {folder.parent} or wherever"
                " else it writes. Make room, or set TMPDIR to another folder."
            )
        paths = workload.paths(change)
        context = OutputContext(
            is_file=lambda name: resolve(name, paths) in paths or os.path.isfile(f"{checkout}/{name}"),
            lists_all=any(request.lists_all for request in requests()),
        )
        text = without_checkout(text)
        output = read_output(text, context)
    hosts = list(relay.refused_hosts)
    return BotRun(
        ending, text, output, last_words, hosts, bots_in(variant.text, hosts), made.missing_submodules
    )


def _placeholders(
    variant: BotVariant, change: PlannedChange, workload: Workload, folder: Path
) -> dict[str, str]:
    here, diff = Path.cwd(), folder / "change.diff"
    if not _NEEDS_NO_QUOTES.fullmatch(str(here)):
        (folder / "here").symlink_to(here)
        here = folder / "here"
    if variant.uses("diff"):
        workload.write_diff(change, diff)
    return {"diff": str(diff), "here": str(here)}


def _read(file: Path, start: int, size: int, secret: str) -> str:
    """Without the relay's `secret`, which is void by now. A mask that held it could not be reused."""
    if not _size(file):
        return ""
    with file.open("rb") as data:
        data.seek(max(start, 0))
        return decode(data.read(size)).replace(secret, SECRET)


def _last_words(file: Path, mask: Mask, secret: str) -> list[str]:
    """More is read than is kept, so that no secret is cut in two before it is hidden."""
    size = _TAIL_BYTES + mask.longest
    tail = mask.plain(_read(file, _size(file) - size, size, secret))[-_TAIL_BYTES:]
    lines = [line.strip() for line in tail.splitlines() if line.strip()]
    return [shorten(line, 300) for line in lines[-_LAST_LINES:]]


def _is_full(folder: Path) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:  # the bot has removed it
        return False
    no_bytes = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES
    return no_bytes or (disk.f_files > 0 and not disk.f_favail)


def _full(folder: Path) -> HarnessError:
    """A bot that could not write has not failed by its own fault."""
    return HarnessError(f"The temporary folder {folder.parent} is full. Make room, or set TMPDIR to another.")


def _size(file: Path) -> int:
    try:
        return file.stat().st_size if file.is_file() else 0
    except OSError:  # the bot has just removed it
        return 0
