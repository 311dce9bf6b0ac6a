"""A forecast on one screen: the answer, what supports it, how sure it is, and what to do next."""

from collections.abc import Sequence
from decimal import Decimal

from harness.bot.modes import MODES
from harness.commands.forecast.designs import Forecast
from harness.commands.forecast.levers import repeats_a_design
from harness.commands.forecast.tables import design_table, distinct
from harness.commands.forecast.window import SAMPLE, Projection
from harness.commands.forecast.words import model_of, other_bots_text, recommendation, warnings
from harness.core.money import dollars
from harness.levers.report import span_text
from harness.levers.saving import Advice, Saving
from harness.render.blocks import Block, Bullets, Table, Text, Title
from harness.render.screen import SCREEN_COLUMNS, screen_height
from harness.render.words import number, percent
from harness.summary.bot import shape_text
from harness.support.text import plural, printable, shorten

# Of the screen's 30 lines, what this part may take: beside the blank ones, and once those have given way.
_ROOMY, _TIGHT = 26, 30
_DESIGNS, _LEVERS = 5, 5
_WORTH_SAYING = Decimal("0.02")  # of today's bill
_LEVER_WIDTH = 32
_APART = "levers that change answers*"


def screen(result: Forecast, title: Title) -> list[Block]:
    """Where it would overflow, the later notes go first, and then the smaller levers."""
    designs, levers = design_table(result, _designs(result), wide=False), _levers(result)
    notes = other_bots_text(result) + warnings(result)
    shown = len(notes)
    while True:
        waits = [f"{a.lever}: {a.caveat}." for a in levers if a.lever.wait]
        hidden = f", and {plural(len(notes) - shown, 'more note')}" if notes[shown:] else ""
        more = f"--verbose has each lever's scenario key{hidden}."
        blocks: list[Block] = [
            title,
            Text(recommendation(result), "strong"),
            designs,
            *([_lever_table(result, levers)] if levers else []),
            Bullets([*waits, _basis(result), _certainty(result), *notes[:shown], more]),
        ]
        height = screen_height(blocks)
        if shown and height > (_ROOMY if shown > 1 else _TIGHT):
            shown -= 1
        elif levers and height > _TIGHT:
            levers.pop()
        else:
            return blocks


def next_step(result: Forecast) -> Text:
    if result.setups[0].whole.lead.assume.measured_in:
        return Text("Next: harness bench measures what a * would miss.")
    return Text("Next: harness bench measures what a * would miss, and --like LOGS the sizes.")


def _designs(result: Forecast) -> list[Projection]:
    """Today's, the recommended one, the best on each other model, and the best of each other mode."""
    contenders, _ = distinct(result)
    ours = model_of(result, result.today.design)
    best: dict[str, Projection] = {}
    for p in sorted(
        contenders, key=lambda p: (model_of(result, p.design) == ours, bool(MODES[p.design.mode].loses))
    ):
        model = model_of(result, p.design)
        best.setdefault(p.design.mode if model == ours else model, p)
    wanted = list(dict.fromkeys(p.design for p in (result.recommended, result.today, *best.values())))
    return [p for p in contenders if p.design in wanted[:_DESIGNS]]


def _levers(result: Forecast) -> list[Advice]:
    """The largest first, without those that the designs already show."""
    models = {model_of(result, design) for design in result.projections}
    moves = result.recommended.design != result.today.design
    worth = [
        a
        for a in result.advice
        if a.saving.amount >= _WORTH_SAYING * result.today.expected
        and not repeats_a_design(a.lever, switches=moves, models=models)
    ]
    return sorted(worth, key=lambda advice: -advice.saving.amount)[:_LEVERS]


def _lever_table(result: Forecast, levers: Sequence[Advice]) -> Table:
    """Those that change answers stand apart, under a row of their own."""
    keeping, changing = ([a for a in levers if a.lever.keeps_answers == keeps] for keeps in (True, False))
    saves = "saves" if result.changes_per_month is None else "saves a month"
    rows = [["levers that keep answers" if keeping else _APART, saves, "saving", "range"]]
    rows += [_lever_row(result, advice) for advice in keeping]
    rows += [[_APART, "", "", ""]] if keeping and changing else []
    rows += [_lever_row(result, advice) for advice in changing]
    if sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True)) > SCREEN_COLUMNS:
        rows = [row[:-1] for row in rows]
    return Table(rows[0], rows[1:])


def _lever_row(result: Forecast, advice: Advice) -> list[str]:
    whole = advice.saving
    saving = Saving(*(result.monthly(end) or end for end in (whole.amount, whole.low, whole.high)))
    name = shorten(printable(str(advice.lever)), _LEVER_WIDTH)
    return [
        f"  {name}",
        dollars(saving.amount),
        percent(whole.amount / result.today.expected),
        span_text(saving),
    ]


def _basis(result: Forecast) -> str:
    roles, rate = result.setups[0].whole.roles, result.changes_per_month
    models = {role.offer.model.name for role in roles}
    bot = f"{shape_text(roles)} on {models.pop() if len(models) == 1 else plural(len(models), 'model')}"
    if rate is None:
        pace = "For a month, pass --changes-per-month."
    else:
        pace = f"{number(rate)} a month{'' if rate == result.pace.per_month else ', as given'}."
    sampled = f" Levers are played on the latest {SAMPLE:,}." if len(result.reviewed) > SAMPLE else ""
    return f"{bot}; {plural(len(result.changes), 'change')}. {pace}{sampled}"


def _certainty(result: Forecast) -> str:
    month, assume = result.recommended.per_month, result.setups[0].whole.lead.assume
    sizes = "Sizes are guesses"
    if assume.measured_in:
        guessed = "" if "review_output_tokens" in assume.measured else ", but for the output"
        sizes = f"Sizes were measured in {shorten(assume.measured_in, 30)}{guessed}"
    if month.low is None or month.low == month.high:
        return f"{sizes}."
    return f"{sizes}: a month could cost {dollars(month.low)} to {dollars(month.high)}."
