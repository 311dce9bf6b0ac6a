"""What should I change, and what will it save?"""

from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.commands.advise.adviser import Advised, advise_on
from harness.core.errors import HarnessError
from harness.levers.table import read_levers
from harness.logs.period import When
from harness.logs.read import read_log
from harness.prices.book import load_book
from harness.support.progress import Progress, quiet
from harness.support.text import one_or_many


def advise(
    logs: str | Path | Iterable[str | Path],
    *,
    levers: str | Iterable[str] = (),
    model: str | None = None,
    prices: str | Path | None = None,
    fields: Mapping[str, str] | Iterable[str] = (),
    since: When | None = None,
    until: When | None = None,
    progress: Progress = quiet,
) -> Advised:
    """Replay logs under each lever. `levers` are your own to try together, written as `--try` takes them."""
    asked, book = read_levers(one_or_many(levers)), load_book(prices)
    for lever in asked:
        if lever.name == "model":
            book.model(lever.value)  # a mistake is better found before a gigabyte is read
    log = read_log(
        logs,
        book,
        model=model,
        fields=fields,
        since=since,
        until=until,
        reprice_ledgers=prices is not None,
        progress=progress,
    )
    if log.attempts:
        raise HarnessError(
            "A CSV of attempts has costs, but no tokens to replay. Give it to `harness audit`."
        )
    return advise_on(log, asked)
