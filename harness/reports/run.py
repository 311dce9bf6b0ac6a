"""The findings of `run` and `report`."""

from decimal import Decimal
from typing import Any

import msgspec

from harness.formats.review import read_review
from harness.formats.text import plural
from harness.jobs.findings import Findings, Outcome
from harness.jobs.reviews import Review, is_priced
from harness.records.money import dollars
from harness.records.prompt import DIGEST
from harness.reports import charts
from harness.reports.calls import call_data, calls_table, troubles
from harness.reports.common import (
    NONE,
    assumptions_data,
    assumptions_section,
    assumptions_text,
    count,
    duration,
    models_text,
    notice,
    opening,
    percent,
    statement,
    totals_data,
    values_text,
)
from harness.reports.document import Block, Bullets, Chart, Report, Table, Text, Title, section
from harness.review.modes import MODES
from harness.scoring.intervals import Interval
from harness.simulation.play import Design

_PARTS = ("fresh", "read", "write", "output")


def run_report(result: Findings) -> Report:
    header = result.ledger.header
    setup, simulated = header.setups[0], header.basis == "simulated"
    failed = {2: " FAILED: the cache guard.", 3: " INCOMPLETE."}.get(result.exit_code, "")
    subject = (
        f"{plural(len(setup.kit.closings), 'reviewer')} on {header.source}"
        f" ({plural(len(header.files), 'file')}, {header.changes[0].tokens:,} tokens), with"
        f" {models_text(setup)}. Prices: {header.prices}."
    )
    top: list[Block] = [
        Title(f"{notice(header.basis)} One review's cost.{failed}"),
        *_verdict(result),
        Text(subject),
    ]
    misses, problems = _misses(result), troubles(result.ledger)
    dropped = [f"The digest never mentions: {', '.join(result.unmentioned)}."] if result.unmentioned else []
    guard = Text(_guard_line(result), "alarm" if misses else "plain")
    summary: list[Block] = [
        *top,
        _designs(result, wide=False),
        _legend(result),
        guard,
        Bullets([*dropped, *result.notes]),
    ]
    summary.append(assumptions_text(setup) if simulated else Text(_spent(result)))
    page = [
        *top,
        *section("Cache guard failed" if misses else "Cache guard", guard, Bullets(misses)),
        *section("Failures", Bullets(problems)),
        *section("What the digest left out", Bullets(dropped)),
        *section(
            "Mode against series",
            _matrix(result),
            *_cost_chart(result),
            _designs(result, wide=True),
            _legend(result),
        ),
        *section("Where the money goes", _splits(result)),
        *_curves(result),
        *section("Each call", calls_table(result.ledger, result.predicted, wide=True)),
        *section("Basis", Bullets(_basis(result) + result.notes)),
        *assumptions_section(setup),
        *_statement(result),
    ]
    detail = section("Each call", calls_table(result.ledger, result.predicted, wide=False))
    alarms = [f"Cache guard: {miss}" for miss in misses] + problems
    return Report(_data(result), summary, detail, page, alarms)


def reviews_data(result: Findings) -> list[dict[str, Any]]:
    """What the models answered."""
    return [
        {
            "mode": review.lane.mode,
            "series": review.lane.series,
            "repeat": review.lane.repeat,
            "role": attempt.role,
        }
        | (
            {"digest": attempt.text}
            if attempt.role == DIGEST
            else msgspec.structs.asdict(read_review(attempt.text))
        )
        for review in result.reviews
        for attempt in review.attempts
        if attempt.outcome == "pass" and attempt.text
    ]


def _name(design: Design) -> str:
    return f"{design.mode}/{design.series}"


def _cost(result: Findings, design: Design) -> Decimal:
    return result.outcomes[design].cost or Decimal(0)


def _doubt(result: Findings) -> str | None:
    """Why the winner is too close to call, if it is."""
    if result.upset:
        return f"{_name(result.upset.rival)} is cheaper when {values_text(result.upset.values)}"
    ranking = result.ranking
    if ranking and ranking.runner_up and result.ledger.header.basis == "live":
        high, low = result.outcomes[ranking.winner].high, result.outcomes[ranking.runner_up].low
        if high is not None and low is not None and high >= low:
            return "their 95% intervals over the repeats overlap"
    return None


def _verdict(result: Findings) -> list[Block]:
    ranking = result.ranking
    if ranking is None:
        if not all(review.whole for review in result.reviews) or result.totals.coverage != "complete":
            why = "results are incomplete, failed or cut off"
        elif is_priced(result.ledger):
            why = "only the combined mode ran, and it is a floor"
        else:
            why = "a local model has no price. Add --price-as MODEL for a what-if"
        return [Text(f"No verdict: {why}.", "strong")]
    winner, cost = ranking.winner, _cost(result, ranking.winner)
    claim = f"{_name(winner)} costs {dollars(cost)} a review"
    if ranking.runner_up:
        other = _cost(result, ranking.runner_up)
        margin = (
            f"{dollars(other - cost)} ({(other - cost) / other:.0%}) less than"
            if other != cost
            else "the same as"
        )
        claim += f", {margin} {_name(ranking.runner_up)}"
    doubt = _doubt(result)
    blocks: list[Block] = [
        Text(
            f"Verdict: too close to call. {claim}, but {doubt}." if doubt else f"Verdict: {claim}.", "strong"
        )
    ]
    if loses := MODES[winner.mode].loses:
        faithful = ranking.faithful
        instead = (
            f" The best that shows the whole diff is {_name(faithful)}, at"
            f" {dollars(_cost(result, faithful))}."
            if faithful
            else ""
        )
        blocks.append(
            Text(
                f"Cheap is not good: in {winner.mode} mode {loses}; harness bench measures what they"
                f" miss.{instead}"
            )
        )
    return blocks


def _guard_line(result: Findings) -> str:
    if not result.checked:
        return "Cache guard: no call was checked."
    if not result.misses:
        return f"Cache guard: passed on all {plural(result.checked, 'checked call')}."
    soft = " Allowed by --soft-cache." if result.ledger.header.soft_cache else ""
    return (
        f"Cache guard: failed on {len(result.misses)} of {plural(result.checked, 'checked call')}."
        f" {result.misses[0][1].why}{soft}"
    )


def _misses(result: Findings) -> list[str]:
    """Each miss, with its cause and fix where they are new."""
    lines, explained = [], set()
    for review, miss in result.misses:
        more = "" if miss.cause in explained else f" {miss.why} Fix: {miss.fix}"
        explained.add(miss.cause)
        lines.append(f"{review.lane.mode}/{review.lane.series} {miss.message}{more}")
    return lines


def _spent(result: Findings) -> str:
    totals = result.totals
    calls = plural(totals.attempts, "attempt")
    if not is_priced(result.ledger):
        return f"{calls}, with no price."
    if totals.total is None:
        return (
            f"No total: {dollars(totals.known)} is known over {calls}, with {totals.unresolved} unresolved."
        )
    return f"Total {dollars(totals.total)} over {calls}; {dollars(totals.lost)} lost to failures."


def _cell(result: Findings, outcome: Outcome) -> str:
    if outcome.cost is not None:
        return dollars(outcome.cost)
    if all(review.whole for review in outcome.reviews):
        return "no price"
    return (
        "failed" if all(review.totals.coverage == "complete" for review in outcome.reviews) else "incomplete"
    )


def _spread(interval: Interval | None, show: Any) -> str:
    if interval is None:
        return NONE
    return f"{show(interval.mean)}" + (
        "" if interval.low is None else f" ({show(interval.low)}-{show(interval.high)})"
    )


def _designs(result: Findings, *, wide: bool) -> Table:
    span = "band" if result.ledger.header.basis == "simulated" else "95% interval"
    rows = []
    for design, outcome in result.outcomes.items():
        split = outcome.split
        saved = split.uncached - split.total if split else None
        cells = {
            "design": _name(design) + ("*" if MODES[design.mode].floor else ""),
            "cost": _cell(result, outcome),
            span: NONE if outcome.low is None else f"{dollars(outcome.low)}-{dollars(outcome.high)}",
            "saving": (
                percent(saved / split.uncached) if split and split.uncached and saved is not None else NONE
            ),
            "hit rate": _spread(outcome.hit_rate, percent),
            "wall time": _spread(outcome.seconds, duration),
        }
        if wide or not is_priced(result.ledger):
            for column, field in (("prompt", "prompt"), ("cached", "read"), ("output", "output")):
                counts = [
                    getattr(a.usage, field, None)
                    for r in outcome.reviews
                    for a in r.attempts
                    if not a.unbilled
                ]
                cells[column] = count(
                    None if None in counts else sum(filter(None, counts)) / len(outcome.reviews)
                )
        rows.append(cells)
    columns = [name for name in rows[0] if any(row[name] != NONE for row in rows)]
    return Table(columns, [[row[name] for name in columns] for row in rows])


def _legend(result: Findings) -> Text:
    floor = (
        " * A floor, never the winner." if any(MODES[design.mode].floor for design in result.outcomes) else ""
    )
    return Text(f"Saving: against sending the same tokens uncached.{floor}", "faint")


def _matrix(result: Findings) -> Table:
    modes, series = (list(dict.fromkeys(design[axis] for design in result.outcomes)) for axis in (0, 1))
    cells = {
        (design.mode, design.series): _cell(result, outcome) for design, outcome in result.outcomes.items()
    }
    return Table(
        ["mode", *map(str, series)],
        [[str(m), *(cells.get((str(m), str(s)), "not run") for s in series)] for m in modes],
    )


def _splits(result: Findings) -> Table:
    rows = [
        [_name(design), *(dollars(amount, 6) for amount in amounts)]
        for design, outcome in result.outcomes.items()
        if (split := outcome.split)
        for amounts in [
            [
                *(getattr(split, part) for part in _PARTS),
                split.total,
                split.uncached,
                split.uncached - split.total,
            ]
        ]
    ]
    return Table(["design", *_PARTS, "total", "same tokens uncached", "saving"], rows)


def _basis_word(result: Findings) -> str:
    header = result.ledger.header
    return (
        "simulated"
        if header.basis == "simulated"
        else "what-if"
        if header.setups[0].reviewer.price_as
        else "measured"
    )


def _cost_chart(result: Findings) -> list[Block]:
    splits = {_name(design): outcome.split for design, outcome in result.outcomes.items() if outcome.split}
    title = f"Cost of one review ({_basis_word(result)})"
    stacks = {part: [float(getattr(split, part)) for split in splits.values()] for part in _PARTS}
    return [Chart("cost", title, lambda: charts.bars(title, list(splits), stacks))] if splits else []


def _curves(result: Findings) -> list[Block]:
    curves = {_name(design): outcome.curve for design, outcome in result.outcomes.items() if outcome.curve}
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
    title = f"Cost as the hit rate goes from 0 to 100% (estimated from {_basis_word(result)} tokens)"
    axes = charts.Axis("hit rate", percent, ticks=rates), charts.Axis("cost of one review", charts.money)
    return section(
        "If the cache misses",
        Text(
            "Estimated. Under the break-even hit rate, caching costs more than sending the same tokens"
            " uncached."
        ),
        Table(["design", *map(percent, rates), "break-even"], rows),
        Chart("hit-rate", title, lambda: charts.plot(title, *axes, lines)),
    )


def _basis(result: Findings) -> list[str]:
    header = result.ledger.header
    setup, rules = header.setups[0], header.setups[0].reviewer.model.cache
    if header.basis == "simulated":
        basis = (
            "simulated. A cost takes the middle sizes and every read that the rules allow; its band varies"
            " all the assumptions."
        )
    else:
        basis = (
            f"live, at {setup.reviewer.base_url}. Tokens and times are measured; predictions are simulated."
        )
        basis += (
            "" if any(lane.repeat > 1 for lane in header.lanes) else " One run gives no spread: use --repeat."
        )
    return [
        f"Basis: {basis}",
        f"Coverage: {result.totals.coverage}.",
        f"Prices: book {header.prices}, checked {header.prices_checked or 'on an unknown date'}.",
        f"Our token counts are {setup.counted}.",
        (
            f"Cache: {rules.kind}, from {rules.minimum:,}"
            f" tokens{'' if rules.confirmed else ' (unconfirmed)'}, in blocks of {rules.block:,}, for"
            f" {setup.reviewer.lifetime}."
        ),
        f"Whole cost per successful review, digests and failures included: {dollars(result.per_review, 6)}.",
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
            "a simulated call, taken to pass"
            if simulated
            else "a whole answer that fits the schema, not a good review"
        ),
        to_check=["The assumptions, with a live run."] if simulated else [],
    )


def _review_data(result: Findings, review: Review) -> dict[str, Any]:
    return {
        "mode": review.lane.mode,
        "series": review.lane.series,
        "repeat": review.lane.repeat,
        **totals_data(review.totals),
        "stopped": review.stopped,
        "seconds": review.seconds,
        "split": review.split,
        "calls": [call_data(a, result.predicted.get((a.lane, a.role))) for a in review.attempts],
    }


def _data(result: Findings) -> dict[str, Any]:
    header, ranking = result.ledger.header, result.ranking
    setup = header.setups[0]
    return {
        **opening(header.basis),
        **totals_data(result.totals),
        "run_dir": result.run_dir,
        "prices": header.prices,
        "currency": "USD",
        "model": setup.reviewer.model.name,
        "provider": setup.reviewer.provider.name,
        "priced_as": setup.reviewer.price_as and setup.reviewer.price_as.name,
        "per_successful_review": result.per_review,
        "diff": {"files": header.files, "tokens": header.changes[0].tokens, "counted": setup.counted},
        "guard": {
            "ok": not result.misses,
            "cause": result.misses[0][1].cause if result.misses else None,
            "checked": result.checked,
            "misses": [
                {"mode": review.lane.mode, "series": review.lane.series, **msgspec.structs.asdict(miss)}
                for review, miss in result.misses
            ],
        },
        "verdict": (
            ranking
            and {
                "winner": _name(ranking.winner),
                "runner_up": ranking.runner_up and _name(ranking.runner_up),
                "margin": (
                    ranking.runner_up and _cost(result, ranking.runner_up) - _cost(result, ranking.winner)
                ),
                "too_close": _doubt(result),
            }
        ),
        "designs": [
            {"mode": design.mode, "series": design.series, "cost": o.cost, "low": o.low, "high": o.high}
            | {"seconds": o.seconds, "hit_rate": o.hit_rate, "break_even": o.curve and o.curve.break_even}
            for design, o in result.outcomes.items()
        ],
        "results": [_review_data(result, review) for review in result.reviews],
        "digest_never_mentions": result.unmentioned,
        "assumptions": assumptions_data(setup.assume),
        "notes": result.notes,
    }
