"""Every face of a forecast, and the sections that its page and --verbose share."""

from collections.abc import Sequence

from harness.commands.forecast.charts import design_chart, size_chart
from harness.commands.forecast.data import change_rows, forecast_data
from harness.commands.forecast.designs import Forecast
from harness.commands.forecast.screen import next_step, screen
from harness.commands.forecast.tables import change_table, design_table, distinct
from harness.commands.forecast.words import (
    bot_text,
    design_label,
    facts,
    lever_notes,
    method_text,
    other_bots_text,
    rate_text,
    recommendation,
    warnings,
)
from harness.core.money import dollars
from harness.levers.report import advice_table
from harness.levers.saving import Advice
from harness.render.blocks import SIMULATED, Block, Bullets, Report, Table, Text, Title, section
from harness.summary.bot import assumptions_section, assumptions_text

_LISTED = 10
_LEGEND = Text(
    "> is recommended. * may change what reviewers find, and harness bench measures that. A review is the"
    " mean one, its time is the median, and the saving is against today. Of series that cost the same, the"
    " quickest is shown.",
    "faint",
)
_CANNOT_WIN = Text("The combined mode is a floor, and the cold series a ceiling.", "faint")


def forecast_report(result: Forecast) -> Report:
    whole = result.windows[0].declared.whole
    title = Title(f"{SIMULATED} The monthly bill of {result.source}.")
    subject = Text(f"{bot_text(result)} {rate_text(result)}")
    said = Bullets(facts(result) + other_bots_text(result) + warnings(result))
    detail = [
        *_designs(result, wide=False),
        *_levers(result),
        *section("The changes", subject, said),
        *_dearest(result),
        assumptions_text(whole.lead, whole.roles),
    ]
    page = [
        title,
        Text(recommendation(result), "strong"),
        subject,
        *_designs(result, wide=True),
        *_levers(result),
        *section("The changes", said, *size_chart(result)),
        *section("Too large for the model", change_table(result, result.too_large)),
        *_dearest(result),
        *assumptions_section(whole.lead, whole.roles),
        *section("Method", Text(method_text(result))),
    ]
    summary, rows = screen(result, title), change_rows(result)
    return Report(forecast_data(result), summary, detail, page, rows=rows, closing=[next_step(result)])


def _designs(result: Forecast, *, wide: bool) -> list[Block]:
    contenders, others = distinct(result)
    blocks = section(
        "Designs", *design_chart(result, contenders), design_table(result, contenders, wide=wide), _LEGEND
    )
    if others:
        blocks += section("Comparisons that cannot win", design_table(result, others, wide=wide), _CANNOT_WIN)
    return blocks


def _levers(result: Forecast) -> list[Block]:
    def listed(heading: str, advice: Sequence[Advice]) -> list[Block]:
        settings = [f"{a.lever}: set {a.setting}{f'; {a.caveat}' if a.caveat else ''}." for a in advice]
        return section(heading, advice_table(advice, result.today.expected), Bullets(settings))

    keeping, changing = (
        [a for a in result.advice if a.lever.keeps_answers == keeps] for keeps in (True, False)
    )
    blocks = listed("Levers that keep answers", keeping)
    blocks += listed("Levers that change answers: try them with harness bench first", changing)
    notes = ["A saving and its range are over the whole window.", *lever_notes(result)]
    return [*blocks, Text(" ".join(notes), "faint")] if blocks else []


def _dearest(result: Forecast) -> list[Block]:
    costs = result.recommended.costs
    top = sorted(range(len(costs)), key=costs.__getitem__, reverse=True)[:_LISTED]
    paths = [[path, dollars(cost)] for path, cost in result.paths]
    return section(
        f"What costs most, in {design_label(result, result.recommended.design)}",
        change_table(result, [result.reviewed[index] for index in top]),
        Table(["path", "over the window, shared by size"], paths),
    )
