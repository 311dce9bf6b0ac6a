"""The `prices` command."""

from typing import Any

from harness.cli import options as o
from harness.cli.app import command
from harness.cli.finish import Output, finish
from harness.core.errors import HarnessError


@command(
    o.PRICES,
    o.MODEL,
    o.value("--provider", "NAME", "With --model: its rates at this gateway or cloud."),
    o.value("--search", "TEXT", "List the models with this in a name."),
    o.switch("--all", "List every model, as --json does."),
    o.switch("--update", "Write a book from the installed genai-prices, under --out."),
    *o.OUTPUT,
    examples=["prices --model claude-opus-4.6", "prices --search kimi"],
)
def prices(
    prices: str | None,
    model: str | None,
    provider: str | None,
    search: str | None,
    all: bool,
    update: bool,
    **flags: Any,
) -> int:
    """Show the rates and cache rules in use."""
    from harness.commands.prices import job as jobs
    from harness.commands.prices.report import prices_report, update_report

    output = Output(**flags)
    if [model is not None, search is not None, all, update].count(True) > 1:
        raise HarnessError("Give one of --model, --search, --all and --update.")
    if update:
        return finish(update_report(jobs.update_prices(prices, out=output.out)), 0, output)
    found = jobs.prices(prices, model=model, provider=provider, search=search, brief=not (all or output.json))
    return finish(prices_report(found), 0, output)
