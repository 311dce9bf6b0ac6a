"""What a reader must know of a bill: what was assumed, whose figures it uses, and what was left out."""

from collections.abc import Sequence

from harness.billing.notes import alias_note, assumed_unbilled_note
from harness.core.money import dollars
from harness.logs.log import Log
from harness.prices.book import age_warning
from harness.spend.sums import Spend
from harness.support.text import plural


def bill_notes(spend: Spend, log: Log, caveats: Sequence[str], *, assume_no_writes: bool) -> list[str]:
    """The weightiest first."""
    return [
        *filter(None, [spend.stated.disagreement()]),
        *_assumptions(spend, log, assume_no_writes),
        *_charges(spend),
        *caveats,
        *_left_out(log),
    ]


def _assumptions(spend: Spend, log: Log, assume_no_writes: bool) -> list[str]:
    counts, tokens, book, notes = spend.counts, spend.tokens, log.book, []
    if log.unused_model and spend.models:
        notes.append(
            "--model changed nothing, since every row names its model. To price these calls on another, use"
            f" `harness advise LOGS --try model={log.unused_model}`."
        )
    notes += (alias_note(alias, requested) for alias, requested in log.aliases.items())
    if assumed := sum(run.assumed_unbilled for _, run in log.runs):
        notes.append(assumed_unbilled_note(assumed))
    if book.version in log.books and (warning := age_warning(book.version, book.checked)):
        notes.append(warning)
    if None in spend.days and spend.days[None].low:
        undated = plural(spend.days[None].calls, "undated call")
        notes.append(f"Today's rates, at peak hours, are assumed for {undated}.")
    if assume_no_writes:
        silent = plural(tokens.calls - tokens.with_write, "call")
        notes.append(f"As you asked, no cache write is assumed for the {silent} with no count of them.")
    if counts.no_lifetime or log.rows.no_lifetime:
        writes = "writes" if log.rows.no_lifetime else plural(counts.no_lifetime, "write")
        notes.append(f"The default cache lifetime is assumed for {writes} whose lifetime was not logged.")
    if log.rows.no_region and not any("anthropic." in name for name in spend.models):
        notes.append(
            "Replies from Bedrock name no region, so its global price is assumed. Regions cost more."
        )
    if exclusive := log.rows.exclusive_spans:
        notes.append(
            f"The input count of {plural(exclusive, 'span')} is read as leaving cached tokens out, since"
            " their instrumentation reports more cached tokens than input."
        )
    return notes


def _charges(spend: Spend) -> list[str]:
    counts, notes = spend.counts, []
    if counts.by_charge:
        notes.append(
            f"{dollars(spend.by_charge)} is the provider's own charge, for"
            f" {plural(counts.by_charge, 'call')} that the book cannot price."
        )
    if (both := spend.charged).calls:
        notes.append(
            f"The provider's own charge on {plural(both.calls, 'call')} is"
            f" {dollars(both.theirs, places=6)}, against our {dollars(both.ours, places=6)} at list"
            f" rates. It differs on {counts.charge_differs:,}. Totals use ours."
        )
    return notes


def _left_out(log: Log) -> list[str]:
    notes = []
    if unbilled := log.rows.unbilled:
        notes.append(f"Not counted: {plural(unbilled, 'request')} that no provider billed.")
    if made_up := log.rows.made_up:
        notes.append(f"Not counted: {plural(made_up, 'row')} with a reply that harness itself made up.")
    if log.ignored:
        notes.append(
            f"No calls were found in {plural(len(log.ignored), 'other file')}, such as {log.ignored[0]}."
        )
    return notes
