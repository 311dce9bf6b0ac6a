"""Cost beside quality, from `bench`."""

from itertools import combinations
from typing import Any

import msgspec

from harness.commands.bench.scores import Bench, ScoredBot
from harness.core.money import dollars
from harness.quality.golden import BUNDLED, BrokenSet
from harness.quality.labels import Label
from harness.quality.match import lines_within
from harness.quality.results import CaseResult, gaps, quality
from harness.render import charts
from harness.render.blocks import Block, Bullets, Chart, Report, Table, Text, Title, section
from harness.render.words import design_name, first_few, notice, opening, percent, totals_data
from harness.summary.bot import assumptions_section, assumptions_text
from harness.summary.calls import troubles
from harness.summary.today import TODAY_BASES, saving_share, today_data
from harness.support.stats import Interval
from harness.support.text import plural, shorten

_FEWEST_CASES = 5  # below this an interval's zero width says nothing


def bench_report(result: Bench) -> Report:
    tables = [block for by_bug in (False, True) for block in _table(result, by_bug)] + _against_today(result)
    if result.basis != "simulated" or not result.ledger:
        return _scored_report(result, tables)
    ledger = result.ledger
    roles = [ledger.roles[role] for role in ledger.header.setups[0].roles]
    cost = "" if result.cost is None else f" should cost about {dollars(result.cost)} and"
    live = f"A live run{cost} makes {plural(len(ledger.entries), 'call')}."
    if why := next(filter(None, (entry.role.unsendable for entry in ledger.entries)), None):
        live = f"{why}. To score this bot, give its findings with --findings FILE."
    top = _top(result, f"Quality is not measured. {live}")
    body = [*top, *(_against_today(result) or tables), Bullets(result.notes)]
    summary = [*body, assumptions_text(ledger.lead, roles)]
    return Report(_data(result), summary, page=[*body, *assumptions_section(ledger.lead, roles)])


def _top(result: Bench, verdict: str) -> list[Block]:
    prices = f" Prices: {result.ledger.header.prices}." if result.ledger else ""
    return [
        Title(f"Cost and review quality on {_set_name(result)}"),
        Text(notice(result.basis) + prices, "faint"),
        Text(verdict, "strong"),
        Text(_about(result)),
    ]


def _set_name(result: Bench) -> str:
    return "the bundled set" if result.golden.folder == BUNDLED else result.golden.folder.resolve().name


def _about(result: Bench) -> str:
    cases = result.golden.cases
    pending = sum(not case.signed for case in cases)
    by_model = sum(
        any(label.labelled_by == "model-labelled" for label in case.labels.findings) for case in cases
    )
    version = f" (version {result.golden.version})" if result.golden.version else ""
    about = f"The set has {plural(len(cases), 'case')}{version}, of which a person has checked and signed"
    about += f" {len(cases) - pending:,}." + (
        f" The other {pending:,} are pending." if 0 < pending < len(cases) else ""
    )
    return about + (f" The defects of {by_model:,} are model-labelled." if by_model else "")


def _scored_report(result: Bench, tables: list[Block]) -> Report:
    near = plural(lines_within(result.tolerance), "line")
    words = ", or if it says the same in other words" if result.tolerance is None else ""
    notes = [
        *result.notes,
        f"A finding matches a label if it is within {near} of it{words}. Each matches at most one.",
        "Recall is the share of the labels that were found. Visible is the same for the labels whose place"
        " the reviewers were shown. Random is the recall of pointing at as many changed lines by chance.",
        "Precision (prec.) is the share of the findings that match a label. It is a lower bound, since"
        " labels are incomplete.",
    ]
    top = _top(result, _verdict(result))
    outside = Bullets(_outside(result))
    failed = [
        f"{_name(result, bot)} on {r.case.id}:"
        f" {'; '.join([*r.failures] + ['not attempted in full'] * (not r.attempted))}"
        for bot in result.bots
        for r in bot.results
        if r.failures or not r.attempted
    ]
    dropped, missed = _dropped(result), _missed(result)
    detail = [
        *section("What the digest dropped", Table(["design", "case", "label", "note"], dropped, 4)),
        *section(
            "Labels that no finding matched", Table(["design", "case", "label", "nearest finding"], missed, 4)
        ),
    ]
    counts = [f"The digest dropped {plural(len(dropped), 'label')}; --verbose lists them."] if dropped else []
    failures = section("Failed or not attempted", Bullets(failed))
    few = section("Failed or not attempted", Bullets(first_few(failed, 4)))
    summary = [*top, *tables, outside, *few, Bullets(counts + notes)]
    page = [
        *top,
        *_chart(result),
        *tables,
        outside,
        *failures,
        *detail,
        *section("Method", Bullets(notes)),
    ]
    return Report(
        _data(result), summary, [*failures, *detail], page, troubles(result.ledger) if result.ledger else []
    )


def _dropped(result: Bench) -> list[list[str]]:
    return [
        [_name(result, e), r.case.id, _place(label), shorten(label.note, 120)]
        for e in result.bots
        for r in e.results
        if r.score
        for label in r.score.hidden
    ]


def _missed(result: Bench) -> list[list[str]]:
    return [
        [
            _name(result, e),
            r.case.id,
            _place(label),
            f"line {near[2]} ({near[1]})" if near else "none in that file",
        ]
        for e in result.bots
        for r in e.results
        if r.score
        for label, near in r.score.missed
    ]


def broken_report(broken: BrokenSet) -> Report:
    cases = [{"case": case, "attempted": False} for case in broken.cases]
    summary: list[Block] = [
        Title(f"Nothing was sent. {broken}"),
        Bullets([f"{case}: not attempted" for case in broken.cases]),
    ]
    return Report(
        {"ok": False, "problems": broken.problems, "cases": cases, "results": []},
        summary,
        alarms=broken.problems,
    )


def _name(result: Bench, bot: ScoredBot) -> str:
    several = len({each.model for each in result.bots}) > 1
    return f"{bot.mode} on {bot.model}" if several else bot.mode


def _place(label: Label) -> str:
    return f"{label.file}:{label.line_start}-{label.line_end} ({label.side})"


def _group(bot: ScoredBot, by_bug: bool) -> list[CaseResult]:
    return [result for result in bot.results if result.case.by_bug == by_bug]


def _all_by_bug(result: Bench) -> bool:
    """Which group the chart and the comparisons are about."""
    return all(case.by_bug for case in result.golden.cases)


def _table(result: Bench, by_bug: bool) -> list[Block]:
    rows = []
    for bot in result.bots:
        if not (results := _group(bot, by_bug)):
            return []
        q = quality(results)
        cells = {"design": _name(result, bot), "cost": dollars(q.cost)}
        if result.basis == "simulated":
            cells |= {"bugs" if by_bug else "labels": f"{q.labels:,}", "recall": "not measured"}
        else:
            cells |= {"found": "N/A" if q.found is None else f"{q.found}/{q.labels}"}
            cells |= {
                "recall": percent(q.recall_all),
                "visible": percent(q.recall_visible),
                "random": percent(q.random_recall),
            }
            cells |= {"prec.": percent(q.precision)}
            cells |= {
                "verdicts": (
                    "N/A" if q.verdicts_expected is None else f"{q.verdicts_allowed}/{q.verdicts_expected}"
                )
            }
            cells |= {"per found": "N/A" if q.found == 0 else dollars(q.cost_per_found)}
        rows.append(cells)
    heading = "Defects4J cases, scored by bug" if by_bug else "Scored by label"
    return section(heading, Table(list(rows[0]), [list(row.values()) for row in rows]))


def _against_today(result: Bench) -> list[Block]:
    today = result.today
    costs = {_name(result, bot): bot.comparable_cost for bot in result.bots if bot.whole}
    if today is None or today.cost is None or not costs:
        return []
    rows = [[name, dollars(cost), saving_share(cost, today.cost)] for name, cost in costs.items()]
    rows.append([f"today ({design_name(today.design)})", dollars(today.cost), "-"])
    return section(
        "Against today, over all cases",
        Table(["design", "cost", "saving"], rows),
        Text(f"Today's cost is {TODAY_BASES[today.basis]}.", "faint"),
    )


def _is_clear(gap: Interval | None, cases: int) -> bool:
    return (
        gap is not None
        and gap.low is not None
        and gap.high is not None
        and gap.low * gap.high > 0
        and cases >= _FEWEST_CASES
    )


def _pairs(result: Bench) -> list[tuple[str, str, Interval | None, Interval | None, bool]]:
    pairs = []
    for one, other in combinations(result.bots, 2):
        cases, recall, cost = gaps(_group(other, _all_by_bug(result)), _group(one, _all_by_bug(result)))
        pairs.append((_name(result, other), _name(result, one), recall, cost, _is_clear(recall, cases)))
    return pairs


def _verdict(result: Bench) -> str:
    """One sentence, about the design that finds the most and the cheapest that is not clearly worse."""
    by_bug = _all_by_bug(result)
    scored = [(e, q) for e in result.bots if (q := quality(_group(e, by_bug))).recall_all is not None]
    if not scored:
        return "No labelled change was reviewed in full, so there is nothing to score."
    best, most = max(scored, key=lambda each: (each[1].recall_all, -(each[1].cost or 0)))
    found = f"{most.found:,} of {plural(most.labels, 'labelled defect')}"
    if len(scored) == 1:
        name = "The bot" if len(result.bots) == 1 else f"Only {_name(result, best)} could be scored, and it"
        return f"{name} finds {found}" + ("." if most.cost is None else f", for {dollars(most.cost)}.")

    def clearly_worse(bot: ScoredBot) -> bool:
        cases, recall, _ = gaps(_group(bot, by_bug), _group(best, by_bug))
        return _is_clear(recall, cases)

    leads = f"{_name(result, best)} finds the most, {found}"
    rivals = [(e, q) for e, q in scored if e is not best and not clearly_worse(e)]
    if not rivals:
        return f"{leads}, and every other design clearly finds fewer."
    cheaper = [(e, q) for e, q in rivals if e.whole and q.cost is not None and q.cost < (most.cost or 0)]
    if not cheaper:
        runner_up, second = max(rivals, key=lambda each: each[1].found or 0)
        name = _name(result, runner_up)
        return f"{leads}, but these cases cannot tell it from {name}, which finds {second.found:,}."
    cheapest, least = min(cheaper, key=lambda each: each[1].cost or 0)
    return (
        f"{leads} for {dollars(most.cost)}, but these cases cannot tell it from {_name(result, cheapest)},"
        f" which finds {least.found:,} for {dollars(least.cost)}."
    )


def _outside(result: Bench) -> list[str]:
    counts = [(e, sum(r.score.outside for r in e.results if r.score)) for e in result.bots]
    return [
        f"{_name(result, bot)}: {plural(count, 'finding')} named no file of the change under review."
        for bot, count in counts
        if count
    ]


def _chart(result: Bench) -> list[Block]:
    """Each bot is a vertical stroke through its recall, as long as its interval."""
    series = {}
    for bot in result.bots:
        q = quality(_group(bot, _all_by_bug(result)))
        if q.cost is not None and (recall := q.recall_interval):
            ends = (recall.low, recall.mean, recall.high)
            series[_name(result, bot)] = [(float(q.cost) / q.cases, end) for end in ends if end is not None]
    if not series:
        return []
    most = max(points[0][0] for points in series.values()) or 1
    title = "Recall, with its 95% interval, against cost (measured)"
    x = charts.Scale("cost for a case", charts.tick, ticks=charts.round_ticks(0, most * 1.1))
    y = charts.Scale("recall of all labels", percent, ticks=[0, 0.25, 0.5, 0.75, 1])
    return [Chart("recall", title, lambda: charts.plot(title, x, y, series, dots=4))]


def _case_data(result: CaseResult) -> dict[str, Any]:
    score = result.score
    return {
        "case": result.case.id,
        "status": "signed" if result.case.signed else "pending",
        "attempted": result.attempted,
        "failures": result.failures,
        "cost": result.cost,
        "verdict": result.verdict,
        "labels": score and score.labels,
        "found": score and score.found,
        "outside": score and score.outside,
        "unmatched": score and [{"label": label, "nearest": near} for label, near in score.missed],
        "dropped_by_digest": score and score.hidden,
    }


def _data(result: Bench) -> dict[str, Any]:
    return {
        **opening(result.basis),
        **(totals_data(result.totals) if result.totals else {}),
        "run_dir": result.run_dir,
        "prices": result.ledger and result.ledger.header.prices,
        "currency": "USD",
        "version": result.golden.version,
        "tolerance": lines_within(result.tolerance),
        "matched_by_words": result.tolerance is None,
        "verdict": None if result.basis == "simulated" else _verdict(result),
        "pending": sum(not case.signed for case in result.golden.cases),
        "today": today_data(result.today),
        "results": [
            {"mode": bot.mode, "model": bot.model}
            | {"saving": result.today and result.today.saving(bot.comparable_cost)}
            | msgspec.structs.asdict(quality(_group(bot, False)))
            | {"defects4j": quality(bugs) if (bugs := _group(bot, True)) else None}
            | {"by_case": [_case_data(each) for each in bot.results]}
            for bot in result.bots
        ],
        "comparisons": [
            {
                "design": one,
                "against": other,
                "recall": recall,
                "cost_per_case": cost,
                "too_small_to_call": not clear,
            }
            for one, other, recall, cost, clear in (_pairs(result) if result.basis != "simulated" else ())
        ],
        "notes": result.notes,
    }
