"""Show an old run again, or at other prices."""

from pathlib import Path

from harness.commands.run.findings import Findings, findings
from harness.ledger.store import find_run, open_run
from harness.prices.book import load_book


def report(
    run: str | Path | None = None,
    *,
    prices: str | Path | None = None,
    assume_no_writes: bool = False,
    out: str | Path = "runs",
) -> Findings:
    """Rebuild a run's findings from its ledger alone. The default is the latest run under `out`."""
    folder = find_run(run, Path(out))
    ledger = open_run(folder, "run")
    if prices is not None or assume_no_writes:
        ledger.reprice(None if prices is None else load_book(prices), assume_no_writes=assume_no_writes)
    return findings(folder, ledger, assume_no_writes=assume_no_writes)
