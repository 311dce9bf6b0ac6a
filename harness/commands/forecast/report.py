"""Every face of a forecast, and the sections that its page and --verbose share."""

from msgspec import structs

from harness.commands.forecast.charts import design_chart, size_chart
from harness.commands.forecast.data import change_rows, forecast_data
from harness.commands.forecast.designs import Forecast
from harness.commands.forecast.screen import next_step, screen
from harness.commands.forecast.tables import change_table, design_table, distinct
from harness.commands.forecast.words import (
    bot_text,
    decision,
    design_label,
    facts,
    lever_notes,
    method_text,
    other_bots_text,
    rate_text,
    saving_words,
    steps,
    title,
    warnings,
)
from harness.core.money import dollars
from harness.render.blocks import SIMULATED, Block, Bullets, Report, Table, Text, Title, section
from harness.summary.bot import assumptions_section, assumptions_text

_LISTED = 10
_LEGEND = Text(
    "The design marked > is recommended. One marked * may change what reviewers find, which harness bench"
    " measures. A review's cost is the mean and its time the median, and a saving is against today. Where"
    " several series cost the same, the quickest is shown.",
    "faint",
)
_CANNOT_WIN = Text(
    "These are never recommended. The combined mode shows the least that a review could cost, and the cold"
    " series what it costs if the cache never hits.",
    "faint",
)


def forecast_report(result: Forecast) -> Report:
    whole = result.windows[0].declared.whole
    opening: list[Block] = [
        Title(title(result)),
        Text(f"{SIMULATED} Prices: {result.prices}.", "faint"),
        Text(decision(result), "strong"),
    ]
    subject = Text(f"{bot_text(result)} {rate_text(result)}")
    said = Bullets(facts(result) + other_bots_text(result) + warnings(result))
    detail = [
        *_designs(result, wide=False),
        *_levers(result),
        *_costliest(result),
        *section("What this rests on", subject, said),
        assumptions_text(whole.lead, whole.roles),
    ]
    page = [
        *opening,
        *design_chart(result, distinct(result)[0]),
        *section("What to do", Bullets(steps(result))),
        *_designs(result, wide=True),
        *_levers(result),
        *_costliest(result),
        *section("Too large for the model", change_table(result, result.too_large)),
        *section("What this rests on", subject, said, *size_chart(result)),
        *assumptions_section(whole.lead, whole.roles),
        *section("Method", Text(method_text(result))),
    ]
    summary, rows = screen(result, opening), change_rows(result)
    return Report(forecast_data(result), summary, detail, page, rows=rows, closing=[next_step(result)])


def _designs(result: Forecast, *, wide: bool) -> list[Block]:
    contenders, others = distinct(result)
    blocks = section("Designs", design_table(result, contenders, wide=wide), _LEGEND)
    if others:
        blocks += section("Comparisons", design_table(result, others, wide=wide), _CANNOT_WIN)
    return blocks


def _levers(result: Forecast) -> list[Block]:
    advice = [structs.replace(one, setting=f"in the scenario, set {one.setting}") for one in result.advice]
    blocks = saving_words(result).sections(advice)
    return [*blocks, Text(" ".join(lever_notes(result)), "faint")] if blocks else []


def _costliest(result: Forecast) -> list[Block]:
    costs = result.recommended.costs
    top = sorted(range(len(costs)), key=costs.__getitem__, reverse=True)[:_LISTED]
    paths = [[path, dollars(cost)] for path, cost in result.paths]
    return section(
        f"What costs most, in {design_label(result, result.recommended.design)}",
        change_table(result, [result.reviewed[index] for index in top]),
        Table(["path", "its share of all these reviews"], paths),
    )
