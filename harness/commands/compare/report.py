"""The screen and the page of `compare`."""

from harness.commands.compare.data import compare_data
from harness.commands.compare.decision import (
    decision,
    featured,
    lower_bound,
    margin,
    supporting_lines,
    upper_bound,
)
from harness.commands.compare.findings_report import example_section, variant_sections
from harness.commands.compare.result import Compared
from harness.commands.compare.scores import VariantScore
from harness.commands.compare.words import asked_text
from harness.core.money import dollars
from harness.render.blocks import Block, Bullets, Chart, Command, Report, Table, Text, Title, section
from harness.render.words import first_few, percent
from harness.support.text import plural
from harness.support.times import MONTH, WEEK


def compare_report(result: Compared) -> Report:
    if result.rehearsed:
        return _rehearsal_report(result)
    said = decision(result)
    top, steps, cost = _first_lines(result, said), _next_steps(result), _cost(result)
    table: list[Block] = [_table(result), Text(_key(result), "faint")] if result.changes else []
    summary = [*top, *table, Bullets([*result.warnings, *cost, *first_few(result.notes, 3)]), *steps]
    variants = sorted(result.variants[1:], key=lambda each: each is not featured(result))
    findings = [block for variant in variants for block in variant_sections(variant, result)]
    page: list[Block] = [
        *top,
        *_chart(result),
        *table,
        *section("Also to know", Bullets(result.warnings)),
        *section("What to do next", *steps),
        *findings,
        *section("What this comparison cost", *map(Text, cost)),
        *section("The models that each variant called", Bullets(_models(result))),
        *example_section(result),
        *section("How it was measured", Bullets([*_method(result), *result.notes])),
    ]
    return Report(
        compare_data(result, said), summary, [*findings, Bullets([*_models(result), *result.notes])], page
    )


def _first_lines(result: Compared, said: str) -> list[Block]:
    blocks: list[Block] = [Title(_title(result)), Text(_basis(result), "faint")]
    if result.halted:
        blocks.append(Text(result.halted, "alarm"))
    blocks += [Text(said, "strong"), Bullets(supporting_lines(result))]
    return [*blocks, *(Text(each, "alarm") for each in result.caveats)]


def _title(result: Compared) -> str:
    today, *others = (variant.name for variant in result.variants)
    against = " and ".join(others) if len(others) <= 2 else plural(len(others), "variant")
    bot = f"Reviews of {result.source}" if result.source else "Review bot"
    return f"{'Sample review bot' if result.made_up else bot}: {today} against {against}"


def _basis(result: Compared) -> str:
    changes = plural(result.changes, "change")
    if result.made_up:
        return f"The findings and costs of these {changes} are made up, to show what a result looks like."
    if result.basis == "recorded":
        return f"Measured from saved findings, on {changes}."
    of = f" of the {result.planned:,} planned" if result.changes < result.planned else ""
    return (
        f"Measured on {changes}{of}, on {result.day}. Costs are estimated from real token counts, as"
        " if each review began with an empty cache."
    )


def _table(result: Compared) -> Table:
    """The verdict is first, since on a phone the last columns are out of sight."""
    today, *variants = result.variants
    rows = [_row(each, each.name, each.verdict or "none") for each in variants]
    columns = ["variant", "verdict", "cost", "findings", "kept", "at least"]
    return Table(columns, [_row(today, _todays_name(today), ""), *rows], left=2)


def _row(variant: VariantScore, name: str, verdict: str) -> list[str]:
    findings = "" if variant.findings_per_change is None else f"{variant.findings_per_change:.1f}"
    kept = "" if variant.kept is None else percent(variant.kept)
    return [name, verdict, dollars(variant.per_review), findings, kept, lower_bound(variant.kept_low)]


def _todays_name(today: VariantScore) -> str:
    return today.name if today.name == "today" else f"{today.name} (today)"


def _key(result: Compared) -> str:
    sentences = [
        "Cost and findings are for one review.",
        f"To pass (keeps), a variant must be sure to catch at least {margin(result)} as much as today's bot.",
    ]
    for each in result.variants[1:]:
        if each.stopped and each.changes < result.planned and result.basis == "live":
            sentences.append(
                f"{each.name} fell short, and was stopped after {plural(each.changes, 'change')}."
            )
        elif each.changes < result.changes:
            sentences.append(f"{each.name} reviewed {plural(each.changes, 'change')}.")
    pace, cost = result.traffic
    if pace:
        at = f" at {dollars(cost)} each" if cost else ""
        sentences.append(f"A month is taken as {pace:,.0f} reviews{at} (--changes-per-month).")
    return " ".join(sentences)


def _next_steps(result: Compared) -> list[Block]:
    blocks: list[Block] = []
    for text, typed in result.suggestions:
        blocks += [Text(text), Command([typed])] if typed else [Text(text)]
    return blocks


def _models(result: Compared) -> list[str]:
    return [
        f"{variant.name} asked for "
        + ", and ".join(
            f"{asked_text([each])} in {plural(calls, 'call')}" for each, calls in variant.asked.items()
        )
        + "."
        for variant in result.variants
        if variant.asked
    ]


def _cost(result: Compared) -> list[str]:
    if result.basis != "live":
        return []
    if result.spent is None:
        return ["The models were local, so nothing was billed."]
    floor = "at least " if result.unknown_calls else ""
    sentences = [f"The comparison was billed {floor}{dollars(result.spent)}{_repaid(result)}."]
    if result.unknown_calls:
        sentences.append(f"The cost of {plural(result.unknown_calls, 'call')} is unknown.")
    if result.reader and result.reader.cost:
        model, reviews = result.reader.model, plural(result.reader.reviews, "review")
        cost = dollars(result.reader.cost)  # of any earlier reader too
        sentences.append(f"Of that, {cost} was for reading free text. {model} read {reviews}.")
    return [" ".join(sentences)]


def _repaid(result: Compared) -> str:
    chosen = next((each for each in result.variants[1:] if each.name == result.recommended), None)
    if not (chosen and chosen.saving and result.spent):
        return ""
    if not chosen.per_month:
        return f", which the saving repays in {plural(round(result.spent / chosen.saving), 'review')}"
    weeks = float(result.spent / chosen.per_month) * MONTH / WEEK
    when = f"{weeks:,.1f} weeks" if weeks >= 0.1 else "under a day"
    return f", which the saving repays in {when}"


def _method(result: Compared) -> list[str]:
    today = result.variants[0].name
    if result.reference == "rerun":
        kept = (
            f"{today} reviewed each change twice, since a bot does not repeat itself exactly. Kept is how"
            " often a variant matches those two runs, divided by how often they match each other."
        )
    else:
        kept = (
            f"Kept is how many of {result.reference_description} a variant makes, divided by how many"
            f" {today} makes."
        )
    return [
        f"{kept} It can pass 100%.",
        "Each group must also keep the share that its table gives. Serious findings are the critical and"
        " high ones, and large changes the largest quarter. These checks notice only a large loss within"
        " one group.",
        "Two findings are the same if their words overlap enough, with a bonus for the same place. No model"
        " judged them, and nobody checked whether they are right.",
        f"A variant that really keeps under {margin(result)} passes at most about one time in twenty, if that"
        " line was chosen before the run.",
        *([f"Calls are priced with price book {result.prices}."] if result.prices else []),
    ]


def _chart(result: Compared) -> list[Block]:
    from harness.render.tradeoff import TradeoffPoint, tradeoff

    today, *others = result.variants
    points = [
        TradeoffPoint(
            each.name, float(each.per_review), each.kept, each.kept_low, each.kept_high, each.verdict or ""
        )
        for each in others
        if each.per_review is not None and each.kept is not None
    ]
    if not points or today.per_review is None:
        return []
    title = "Findings kept, with their bounds, against cost"
    bounds = [
        f"{each.name} keeps {lower_bound(each.low)} to {upper_bound(each.high)}."
        for each in points
        if each.high
    ]
    points.append(TradeoffPoint(_todays_name(today), float(today.per_review), 1, None, None, "today"))
    return [
        Chart("kept", " ".join([f"{title}.", *bounds]), lambda: tradeoff(title, points, 1 - result.max_loss))
    ]


def _rehearsal_report(result: Compared) -> Report:
    price, *odds = result.plan_lines
    said = f"Every command can be measured, on up to {plural(result.planned, 'change')}. {price}"
    rows = [[each.name, asked_text(each.asked), dollars(each.floor)] for each in result.rehearsed]
    step = "To measure, add --approve-transmission and the server's --base-url."
    if reservation := max(command.reservation for command in result.rehearsed):
        step = (
            "To measure, add --approve-transmission --approve-cost USD. Each call's worst case is reserved"
            f" first, so the last {dollars(reservation)} of that cap cannot be spent."
        )
    blocks: list[Block] = [
        Title(_title(result)),
        Text("Simulated: the replies were made up, and harness sent nothing.", "faint"),
        Text(said, "strong"),
        Bullets(odds),
        *(Text(each, "alarm") for each in result.caveats),
        Table(["variant", "asks for", "first prompts"], rows, left=2),
        Text(
            "That cost is only of the first prompts, on the smallest change. An agent that reads files"
            " costs many times more.",
            "faint",
        ),
        Bullets([*result.warnings, *result.notes]),
        *_next_steps(result),
        Text(step),
    ]
    return Report(compare_data(result, said), blocks, page=blocks)
