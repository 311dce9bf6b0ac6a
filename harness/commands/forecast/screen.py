"""A forecast on one screen: the answer, what supports it, how sure it is, and what to do next."""

from collections.abc import Sequence
from decimal import Decimal

from harness.bot.modes import MODES
from harness.commands.forecast.designs import Forecast
from harness.commands.forecast.levers import repeats_a_design
from harness.commands.forecast.tables import design_table, distinct
from harness.commands.forecast.window import SAMPLE, Projection
from harness.commands.forecast.words import (
    leading_lever,
    model_of,
    other_bots_text,
    saving_words,
    steps,
    warnings,
)
from harness.core.money import dollars
from harness.levers.saving import Advice, largest_first
from harness.render.blocks import Block, Bullets, Text
from harness.render.screen import screen_height
from harness.render.words import number
from harness.simulate.first_prompt import is_from_logs
from harness.summary.bot import shape_text
from harness.support.text import plural, shorten

# Of the screen's 30 lines, what this part may take: beside the blank ones, and once those have given way.
_ROOMY, _TIGHT = 26, 32
_DESIGNS, _LEVERS = 5, 5
_WORTH_SAYING = Decimal("0.02")  # of today's bill


def screen(result: Forecast, opening: Sequence[Block]) -> list[Block]:
    """Where it would overflow, the later notes go first, and then the smaller levers."""
    designs, levers = design_table(result, _designs(result), wide=False), _levers(result)
    notes, words = other_bots_text(result) + warnings(result), saving_words(result)
    shown = len(notes)
    while True:
        waits = [f"On the {a.lever.value} tier, {a.lever.wait}." for a in levers if a.lever.wait]
        more = [f"--verbose has {plural(len(notes) - shown, 'more note')}."] if notes[shown:] else []
        blocks: list[Block] = [
            *opening,
            Bullets(steps(result)),
            designs,
            *([words.short_table(levers)] if levers else []),
            Bullets([*waits, f"{_basis(result)} {_certainty(result)}", *notes[:shown], *more]),
        ]
        height = screen_height(blocks)
        if shown and height > (_ROOMY if shown > 1 else _TIGHT):
            shown -= 1
        elif levers and height > _TIGHT:
            levers.pop()
        else:
            return blocks


def next_step(result: Forecast) -> Text:
    if is_from_logs(result.setups[0]):
        return Text("Next: harness compare shows what a change marked * would miss.")
    return Text("Next: harness bench shows what a design marked * would miss.")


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
    """The largest kinds first, without what the decision and the designs already show."""
    models = {model_of(result, design) for design in result.projections}
    moves = result.recommended.design != result.today.design
    worth = [
        a
        for a in result.advice
        if a.saving.amount >= _WORTH_SAYING * result.today.expected
        and not repeats_a_design(a.lever, switches=moves, models=models)
        and (result.tried or a is not leading_lever(result))
    ]
    return largest_first(worth)[:_LEVERS]


def _basis(result: Forecast) -> str:
    roles, rate = result.setups[0].whole.roles, result.changes_per_month
    models = {role.offer.model.name for role in roles}
    bot = f"{shape_text(roles)} on {models.pop() if len(models) == 1 else plural(len(models), 'model')}"
    if rate is None:
        pace = ". For a month, pass --changes-per-month."
    else:
        pace = f", at {number(rate)} a month{'' if rate == result.pace.per_month else ', as given'}."
    sampled = (
        f" Changes to it are simulated on the latest {SAMPLE:,}." if len(result.reviewed) > SAMPLE else ""
    )
    return f"The bot is {bot}, over {plural(len(result.changes), 'change')}{pace}{sampled}"


def _certainty(result: Forecast) -> str:
    month, assume = result.recommended.per_month, result.setups[0].whole.lead.assume
    sizes = "Its token counts are guesses"
    if assume.measured_in:
        guessed = "" if "review_output_tokens" in assume.measured else ", but for the output"
        sizes = f"Its token counts were measured in {shorten(assume.measured_in, 30)}{guessed}"
    if month.low is None or month.low == month.high:
        return f"{sizes}."
    return f"{sizes}, and a month could cost {dollars(month.low)} to {dollars(month.high)}."
