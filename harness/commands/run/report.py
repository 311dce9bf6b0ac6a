"""The findings of `run` and `report`."""

from harness.bot.stages import Role
from harness.commands.run.data import run_data
from harness.commands.run.designs import (
    DesignRow,
    apart_text,
    cost_cell,
    designs_table,
    distinct_rows,
    on_screen,
    today_apart,
)
from harness.commands.run.findings import Findings
from harness.commands.run.verdict import guard_line, miss_lines, verdict_blocks
from harness.core.money import dollars
from harness.live.needs import cap_overrun
from harness.render import charts
from harness.render.blocks import Block, Bullets, Chart, Report, Table, Text, Title, section
from harness.render.words import cache_text, design_name, first_few, notice, percent, statement
from harness.summary.bot import (
    assumptions_section,
    assumptions_text,
    models_text,
    not_reviewed_report,
    shape_text,
)
from harness.summary.calls import calls_table, troubles
from harness.support.text import plural

_PARTS = ("fresh", "read", "write", "output")


def run_report(result: Findings) -> Report:
    if not result.reviewed:
        return not_reviewed_report(run_data(result), result.notes)
    header = result.ledger.header
    setup, simulated = header.setups[0], header.basis == "simulated"
    lead, roles = result.ledger.lead, [result.ledger.roles[role] for role in setup.roles]
    top = _top(result, roles)
    misses, problems = miss_lines(result), troubles(result.ledger)
    unmentioned = result.unmentioned
    dropped = [f"The digest never mentions: {', '.join(unmentioned)}."] if unmentioned else []
    guard = Text(guard_line(result), "alarm" if misses else "plain")
    rows = distinct_rows(result)
    apart = [row for row in rows if row.apart] if result.ranking and not all(r.apart for r in rows) else []
    contenders = [row for row in rows if row not in apart]
    aside = [Text(apart_text(apart), "faint")] if apart else []
    sureness = guard._replace(text=" ".join(filter(None, [guard.text, _sureness(result)])))
    shown = on_screen(contenders)
    notes = _screen_notes(result, len(contenders) - len(shown))
    summary: list[Block] = [*top, designs_table(result, shown, wide=False), *aside, sureness, notes]
    page = [
        *top,
        *(section("Cache guard failed", guard, Bullets(misses)) if misses else []),
        *section("Failures", Bullets(problems)),
        *section("What the digest left out", Bullets(dropped)),
        *section(
            "Designs", *_range_chart(result, contenders), designs_table(result, contenders, wide=True), *aside
        ),
        *section("Cost of each mode in each series", _matrix(result)),
        *section("Where the money goes", *_cost_chart(result, rows), _splits(rows)),
        *_curves(result),
        *([] if misses else section("Cache guard", guard)),
        *section("Each call", calls_table(result.ledger, result.predicted, wide=True)),
        *section("What this rests on", Bullets(_basis(result) + result.notes)),
        *assumptions_section(lead, roles),
        *_statement(result),
    ]
    detail = [
        *section("Each call", calls_table(result.ledger, result.predicted, wide=False)),
        *section("What this rests on", Bullets(_basis(result) + dropped + result.notes)),
        *([assumptions_text(lead, roles)] if simulated else []),
        *_statement(result),
    ]
    alarms = [f"Cache guard: {miss}" for miss in misses] + problems
    return Report(run_data(result), summary, detail, page, alarms, closing=[Text(_next_step(result))])


def _screen_notes(result: Findings, hidden_designs: int) -> Bullets:
    notes = [f"The report has {hidden_designs} more designs."] if hidden_designs else []
    if result.unmentioned:
        notes.append(f"The digest never mentions {plural(len(result.unmentioned), 'changed file')}.")
    return Bullets(first_few([*notes, *result.notes]))


def _top(result: Findings, roles: list[Role]) -> list[Block]:
    header = result.ledger.header
    failed = {2: "FAILED: the cache guard found a miss.", 3: "INCOMPLETE: some calls failed."}.get(
        result.exit_code
    )
    if cap_overrun(result.ledger):
        failed = "OVER THE CAP: the run cost more than you approved."
    bot = f"{shape_text(roles)}, with {models_text(roles, result.ledger.roles[header.setups[0].librarian])}"
    size = f"{plural(len(header.files), 'file')} and {header.changes[0].tokens:,} tokens"
    other = result.ledger.lead.offer.price_as
    priced = f" The costs are estimated, at {other.name}'s rates." if other and header.basis == "live" else ""
    return [
        Title(f"Cost of one review of {header.source}"),
        Text(f"{notice(header.basis)}{priced} Prices: {header.prices}.", "faint"),
        *([Text(failed, "alarm")] if failed else []),
        *verdict_blocks(result),
        Text(f"The bot is {bot}. The change has {size}."),
    ]


def _sureness(result: Findings) -> str:
    header, assume = result.ledger.header, result.ledger.lead.assume
    if header.basis == "live":
        once = all(lane.repeat == 1 for lane in header.lanes) and result.ranking
        return _spent(result) + (
            " One run shows no variation; add --repeat for a 95% interval." if once else ""
        )
    if not result.ledger.priced:
        return ""
    source = f"partly measured in {assume.measured_in}" if assume.measured_in else "guesses"
    return f"The range comes from our assumptions, which are {source}; --verbose lists them."


def _next_step(result: Findings) -> str:
    if overrun := cap_overrun(result.ledger):
        return overrun
    if result.exit_code == 2:
        return "Next: fix the cause of the miss, or add --soft-cache to accept it."
    if result.exit_code == 3:
        return "Next: fix what failed and run it again. The report lists each failure."
    if not result.ledger.priced:
        return "Next: add --price-as MODEL, to price these tokens at that model's rates."
    if result.ledger.header.basis == "simulated":
        return "Next: harness forecast, in your repository, prices a month of your own changes."
    return f"Next: harness forecast --like {result.run_dir}"


def _spent(result: Findings) -> str:
    totals = result.totals
    calls = plural(totals.attempts, "attempt")
    if not result.ledger.priced:
        return f"{calls}, with no price."
    if totals.total is None:
        return (
            f"No total: {dollars(totals.known)} is known over {calls}, and {totals.unresolved} have no"
            " known cost."
        )
    return f"Total {dollars(totals.total)} over {calls}; {dollars(totals.lost)} of it went on failures."


def _matrix(result: Findings) -> Table:
    modes, series = (list(dict.fromkeys(design[axis] for design in result.outcomes)) for axis in (0, 1))
    cells = {(design.mode, design.series): cost_cell(outcome) for design, outcome in result.outcomes.items()}
    return Table(
        ["mode", *map(str, series)],
        [[str(m), *(cells.get((str(m), str(s)), "not run") for s in series)] for m in modes],
    )


def _splits(rows: list[DesignRow]) -> Table:
    table = []
    for row in rows:
        if split := row.outcome.split:
            totals = (split.total, split.uncached, split.uncached - split.total)
            table.append([row.name, *map(dollars, (*(getattr(split, part) for part in _PARTS), *totals))])
    return Table(["design", *_PARTS, "total", "same tokens uncached", "caching saves"], table)


def _basis_word(result: Findings) -> str:
    if result.ledger.header.basis == "simulated":
        return "simulated"
    return "estimated" if result.ledger.lead.offer.price_as else "measured"


def _range_chart(result: Findings, rows: list[DesignRow]) -> list[Block]:
    ranges = [
        charts.Range(name, float(o.cost), float(o.low or 0), float(o.high) if o.high else None, mark)
        for name, o, mark, _ in rows
        if o.cost is not None
    ]
    if not any(one.high for one in ranges):
        return []
    ranges += filter(None, [today_apart(result, rows)])
    title = f"Cost of one review, low to high ({_basis_word(result)})"
    return [Chart("designs", title, lambda: charts.ranges(title, ranges))]


def _cost_chart(result: Findings, rows: list[DesignRow]) -> list[Block]:
    splits = [(row, row.outcome.split) for row in rows if row.outcome.split]
    totals = [charts.Range(row.name, float(split.total), mark=row.mark) for row, split in splits]
    parts = {part: [float(getattr(split, part)) for _, split in splits] for part in _PARTS}
    title = f"Cost of one review's calls ({_basis_word(result)})"
    return [Chart("cost", title, lambda: charts.bars(title, totals, parts))] if splits else []


def _curves(result: Findings) -> list[Block]:
    curves = {
        design_name(design): outcome.curve for design, outcome in result.outcomes.items() if outcome.curve
    }
    if not curves:
        return []
    rates = (0, 0.25, 0.5, 0.75, 1)
    rows = [
        [
            name,
            *(dollars(curve.cost(rate)) for rate in rates),
            "never pays" if curve.break_even is None else percent(curve.break_even, 1),
        ]
        for name, curve in curves.items()
    ]
    lines = {name: [(rate, float(curve.cost(rate))) for rate in rates] for name, curve in curves.items()}
    lines["same tokens uncached"] = [(rate, float(next(iter(curves.values())).uncached)) for rate in rates]
    tokens = "simulated" if result.ledger.header.basis == "simulated" else "measured"
    title = f"Cost as the hit rate goes from 0 to 100% (estimated from {tokens} tokens)"
    axes = charts.Scale("hit rate", percent, ticks=rates), charts.Scale("cost of one review", charts.tick)
    return section(
        "If the cache misses",
        Text(
            "These figures are estimated. Under the break-even hit rate, caching costs more than"
            " sending the same tokens"
            " uncached."
        ),
        Table(["design", *map(percent, rates), "break-even"], rows),
        Chart("hit-rate", title, lambda: charts.plot(title, *axes, lines)),
    )


def _basis(result: Findings) -> list[str]:
    header = result.ledger.header
    setup, offer = header.setups[0], result.ledger.lead.offer
    if header.basis == "simulated":
        basis = (
            "This is simulated. A design's cost takes the middle of every assumption, the hit rate included,"
            " and its range takes their ends. The list of calls assumes that the cache always hits."
        )
    else:
        basis = (
            f"This ran live, at {offer.base_url}. Tokens and times are measured; predictions are simulated."
        )
        basis += (
            ""
            if any(lane.repeat > 1 for lane in header.lanes)
            else " One run shows no variation; add --repeat."
        )
    return [
        basis,
        f"Prices: book {header.prices}, checked {header.prices_checked or 'on an unknown date'}.",
        f"Our token counts are {setup.counted}.",
        cache_text(offer.model.cache, offer.lifetime),
        f"Cost of each successful answer, with digests and failures included: {dollars(result.per_review)}.",
    ]


def _statement(result: Findings) -> list[Block]:
    simulated = result.ledger.header.basis == "simulated"
    return statement(
        result.totals,
        cut_off=result.ledger.last_at,
        sources=[f"the ledger of {result.run_dir.name}"],
        currency="USD",
        included=(
            f"every {'simulated call' if simulated else 'attempt, failed ones too'}, in all modes and series"
        ),
        left_out="taxes, discounts, subscriptions and the cost of running the bot",
        criterion=(
            "any simulated call"
            if simulated
            else "a whole answer that fits the schema, whether or not the review is good"
        ),
        to_check=["The assumptions, in a live run."] if simulated else [],
    )
