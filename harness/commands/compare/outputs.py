"""What each bot wrote, kept in the run's folder so that it can be read again."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from harness.core.errors import HarnessError
from harness.ledger.comparison import ReviewEnded
from harness.quality.bot_output import BotOutput, OutputContext, read_output
from harness.relay.call_log import ReviewKey
from harness.support.text import decode

REVIEW_FOLDER = "harness-review-"  # and then a random name

_CHECKOUT = re.compile(rf"(?<![\w.-])/[\w./-]{{0,500}}?{REVIEW_FOLDER}\w+/work/[\w.-]+/")


class Outputs:
    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder / "outputs"

    def keep(self, key: ReviewKey, name: str, text: str, last_words: Sequence[str]) -> None:
        folder = self._folder / _file_name(key.change)
        stem = f"{key.number:03}-{_file_name(name)}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{stem}.txt").write_bytes(text.encode())
            if last_words:
                (folder / f"{stem}.stderr.txt").write_bytes("\n".join([*last_words, ""]).encode())
        except OSError as error:
            raise HarnessError(f"{folder}: cannot be written: {error.strerror}.") from error

    def read_again(self, review: ReviewEnded) -> BotOutput | None:
        """None if its file is gone."""
        files = (self._folder / _file_name(review.change)).glob(f"{review.number:03}-*.txt")
        file = next((file for file in files if not file.name.endswith(".stderr.txt")), None)
        if file is None:
            return None
        # Its checkout is gone. Format 3's rules took only the change's files, so those were real.
        context = OutputContext(
            is_file=lambda name: any(name in each.text + (each.file or "") for each in review.findings)
        )
        return read_output(without_checkout(decode(file.read_bytes())), context)


def without_checkout(text: str) -> str:
    """With its files named from the top of the repository."""
    return _CHECKOUT.sub("", text) if REVIEW_FOLDER in text else text


def digest_of(output: BotOutput) -> str:
    """Of what it says, without the ids and times of an envelope."""
    said = output.free_text or repr([(each.place, each.text) for each in output.findings])
    return hashlib.sha256(said.encode(errors="replace")).hexdigest()[:16]


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII).strip(".-")[:80] or "unnamed"
