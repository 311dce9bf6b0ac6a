"""The result of `calibrate`."""

from harness.commands.calibrate.job import Calibration
from harness.core.money import dollars
from harness.render.blocks import Block, Bullets, Report, Text, Title
from harness.render.words import notice, opening, totals_data
from harness.summary.calls import call_data, calls_table, troubles
from harness.support.text import plural


def calibrate_report(result: Calibration) -> Report:
    header, found, model = result.ledger.header, result.threshold, result.offer.model
    simulated, ruled = header.basis == "simulated", model.cache.kind != "unknown"
    cost = "have no price" if model.rates is None else f"cost {dollars(result.totals.total)}"
    rules = f"{model.cache.minimum:,} tokens{_blocks(model.cache.block)}"
    notes = [f"Price book {header.prices} says that it starts at {rules}."] if ruled else []
    if simulated and ruled:
        notes.append("A simulation follows the price book, so it shows only what a live search would cost.")
    summary: list[Block] = [
        Title(f"The shortest prefix that {model.name} caches at {result.offer.provider.name}"),
        Text(notice(header.basis), "faint"),
        Text(_answer(result), "strong"),
        Bullets(
            [
                f"The search took {plural(result.totals.attempts, 'call')}, which {cost}.",
                *notes,
                *result.notes,
            ]
        ),
    ]
    if simulated:
        summary.append(Text("Next: add --approve-transmission to measure it."))
    elif result.override:
        summary.append(Text(f"To use it: --prices {result.override}"))
    data = {
        **opening(header.basis),
        **totals_data(result.totals),
        "run_dir": result.run_dir,
        "prices": header.prices,
        "currency": "USD",
        "model": model.name,
        "minimum": {"low": found.low, "high": found.high} if found.settled else None,
        "block": found.block,
        "flaky": found.flaky,
        "override": result.override,
        "calls": [call_data(entry.call) for entry in result.ledger.entries],
        "notes": notes + result.notes,
    }
    return Report(data, summary, [calls_table(result.ledger, {}, wide=False)], alarms=troubles(result.ledger))


def _blocks(size: int | None) -> str:
    return f", and grows in blocks of {size:,}" if size and size > 1 else ""


def _answer(result: Calibration) -> str:
    found = result.threshold
    if result.ledger.header.basis == "simulated" and result.offer.model.cache.kind == "unknown":
        answer = "No result: there are no cache rules to rehearse. Only a live run can find them."
    elif not found.settled:
        answer = "No result: the search stopped early."
    elif found.high is None:
        why = (
            "Its cache is off, or starts higher: try --up-to."
            if found.reported
            else "It reports no cache count."
        )
        answer = f"No prefix of up to {found.low:,} tokens was cached. {why}"
    else:
        size = f"{found.high:,}" if found.low == found.high else f"between {found.low:,} and {found.high:,}"
        answer = f"Caching starts at {size} tokens{_blocks(found.block)}."
        answer += " The cache sometimes misses, so the true minimum may be lower." if found.flaky else ""
    return answer
