"""Write a commented scenario to start from, or one that describes the bot in some logs."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.core.errors import HarnessError
from harness.fit.logs import fit
from harness.logs.period import When
from harness.logs.read import read_log
from harness.prices.book import load_book
from harness.support.bundled import SCENARIOS
from harness.support.progress import Progress, quiet


def init(
    path: str | Path = "scenario.yaml",
    *,
    like: str | Path | Iterable[str | Path] = (),
    model: str | None = None,
    prices: str | Path | None = None,
    fields: Mapping[str, str] | Iterable[str] = (),
    since: When | None = None,
    until: When | None = None,
    progress: Progress = quiet,
) -> Path:
    """`like` names logs, which are read as `audit` reads them. No file is ever overwritten."""
    taken = HarnessError(f"{path}: already exists, and is left as it is. Name another file.")
    if os.path.lexists(path):
        raise taken
    if logs := [like] if isinstance(like, str | Path) else list(like):
        book = load_book(prices)
        log = read_log(logs, book, model=model, fields=fields, since=since, until=until, progress=progress)
        text = fit(log, logs).text.encode()
    elif model or prices or fields or since or until:
        raise HarnessError(
            "--model, --prices, --field, --since and --until say how to read logs. Add --like LOGS."
        )
    else:
        text = (SCENARIOS / "starter.yaml").read_bytes()
    try:
        file = Path(path).open("xb")  # noqa: SIM115 (closing can fail too, and must be caught below)
    except FileExistsError as error:
        raise taken from error
    try:
        with file:
            file.write(text)
    except OSError as error:
        Path(path).unlink()
        raise HarnessError(
            f"{path}: cannot be written: {error.strerror}. Make room and run it again."
        ) from error
    return Path(path)
