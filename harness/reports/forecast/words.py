"""A forecast's verdict, and the names and amounts that all its faces share."""

from datetime import UTC, datetime
from decimal import Decimal

from harness.bot.modes import MODES, Design
from harness.core.money import dollars
from harness.findings.forecast import Forecast
from harness.render.words import design_name, values_text
from harness.reports.today import against_today


def design_label(result: Forecast, design: Design) -> str:
    reviewer = result.setups[design.setup].whole.lead.offer
    twice = any(other.mode == design.mode and other.setup >= result.models for other in result.projections)
    lifetime = f" {reviewer.lifetime}" if twice else ""
    model = f" on {reviewer.model.name}" if result.models > 1 else ""
    return f"{design_name(design)}{lifetime}{model}"


def marked(result: Forecast, design: Design) -> str:
    """With a star if nobody has measured what it would miss."""
    other_model = model_of(result, design) != model_of(result, result.today.design)
    return design_label(result, design) + ("*" if MODES[design.mode].loses or other_model else "")


def model_of(result: Forecast, design: Design) -> str:
    return result.setups[design.setup].whole.lead.offer.model.name


def day(time: float | None) -> str | None:
    return None if time is None else f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}"


def amount(result: Forecast, window: Decimal) -> str:
    monthly = result.monthly(window)
    return f"{dollars(window)} for the window" if monthly is None else f"{dollars(monthly)} a month"


def recommendation(result: Forecast) -> str:
    """One design, with its cost and its saving."""
    best, now = result.recommended, result.today.expected
    priced = f"{design_label(result, best.design)}, at {amount(result, best.expected)}"
    if best.design == result.today.design:
        return f"Keep {priced}. No design that was played saves 1% and keeps the answers."
    # Where models are compared, even the first may be the one whose reviews nobody has seen.
    verb = "Use" if result.doubt or result.models > 1 else "Ship"
    saving = against_today(best.expected, now, amount(result, now - best.expected))
    verdict = f"{verb} {priced}, {saving}."
    if doubt := result.doubt:
        rival = design_label(result, doubt.rival)
        return f"{verdict} It is too close to call: {rival} is cheaper when {values_text(doubt.values)}."
    return f"{verdict} It changes nothing that reviewers see."
