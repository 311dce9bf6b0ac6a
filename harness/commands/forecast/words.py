"""The sentences that a forecast's screen, page and JSON share."""

from datetime import UTC, datetime
from decimal import Decimal

from harness.bot.modes import MODES, Design
from harness.commands.forecast.designs import Forecast
from harness.commands.forecast.window import SAMPLE
from harness.core.money import dollars
from harness.render.words import design_name, number, percent, values_text
from harness.simulate.first_prompt import is_from_logs
from harness.summary.bot import models_text, shape_text
from harness.summary.today import against_today
from harness.support.text import plural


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


_LISTED = 3
_WORTH_A_RULE = Decimal("0.05")  # of the best design's bill: the bot would have to run two designs


def bot_text(result: Forecast) -> str:
    models = (models_text(each.whole.roles, each.whole.librarian) for each in result.setups[: result.models])
    return f"{shape_text(result.setups[0].whole.roles)} with {'; '.join(models)}. Prices: {result.prices}."


def rate_text(result: Forecast) -> str:
    changes, pace = result.changes, result.pace
    span = f" from {day(changes[0].time)} to {day(changes[-1].time)}" if changes[0].time is not None else ""
    window = f"{plural(len(changes), 'change')}{span}"
    stand_in = "" if result.planned else " Commits stand in for pull requests."
    if result.changes_per_month is None:
        return f"{window}. A monthly rate needs a whole week of dates: pass --changes-per-month.{stand_in}"
    if result.changes_per_month != pace.per_month:
        return f"{window}; {number(result.changes_per_month)} a month, as given.{stand_in}"
    return (
        f"{window}; {number(result.changes_per_month)} a month, from the {pace.changes:,} in the"
        f" {plural(pace.weeks, 'week')} from {day(pace.start)} to {day(pace.end)}.{stand_in}"
    )


def warnings(result: Forecast) -> list[str]:
    """What could make the bill another than it seems."""
    said = []
    if large := result.too_large:
        listed = ", ".join(change.name for change in large[:_LISTED]) + (
            ", and more" if large[_LISTED:] else ""
        )
        said.append(
            f"Too large for the model: {plural(len(large), 'change')} ({listed}), each priced as if cut to"
            " the largest diff that fits. Reviewing one whole would cost more."
        )
    if sampled := sum(change.sampled for change in result.changes):
        said.append(f"Tokens are estimated from a sample for {plural(sampled, 'change')} of over 8 MB.")
    return said + result.notes


def other_bots_text(result: Forecast) -> list[str]:
    costs = [
        f"{dollars(bot.per_review)} a review"
        if bot.per_month is None
        else f"{dollars(bot.per_month)} a month"
        for bot in result.other_bots
    ]
    bots = (
        f"{cost} with --scenario {bot.scenario}" for cost, bot in zip(costs, result.other_bots, strict=True)
    )
    return [f"This bot uses no tools. Real ones do, and would cost {', or '.join(bots)}."] if costs else []


def facts(result: Forecast) -> list[str]:
    model, small = result.setups[0].whole.lead.offer.model, result.below_cache_minimum
    said = [
        f"{small:,} of {plural(len(result.reviewed), 'reviewed change')}"
        f" ({percent(small / len(result.reviewed))}) are too small to cache on {model.name}, whose"
        f" minimum is {model.cache.minimum:,} tokens."
    ]
    if idle := len(result.changes) - len(result.reviewed):
        said.append(f"No review for {plural(idle, 'change')}: empty, skipped, or of excluded files only.")
    if skipped := sum(change.skipped[0] for change in result.changes):
        said.append(
            f"Excluded files (lock, generated, vendored, binary, --exclude) held {skipped:,} tokens, which"
            f" would have added {amount(result, result.skipped_cost)}."
        )
    unfit = {design.mode: why for design, why in result.unfit.items()}
    said += [f"Never recommended: {mode}, since {why}." for mode, why in unfit.items()]
    if result.routes:
        shares = (
            f"{r.route or 'no route'}, {plural(r.changes, 'change')} at {dollars(r.per_review)}"
            for r in result.routes
        )
        said.append(f"A first review today, by route: {'; '.join(shares)}.")
    return said + _size_rule(result)


def _size_rule(result: Forecast) -> list[str]:
    rule, saves = result.rule, result.rule_saves
    if not (rule and saves and result.ranking):
        return []
    share = saves / result.projections[result.ranking.winner].expected
    text = (
        f"Size rule: under {rule.tokens:,} tokens use {marked(result, rule.under)}, from there on"
        f" {marked(result, rule.above)}. It saves {amount(result, saves)} ({percent(share)}) over the best"
        " single design."
    )
    return [text] if share >= _WORTH_A_RULE else []


def lever_notes(result: Forecast) -> list[str]:
    said = ["Each lever is played alone, against today, so their savings do not add."]
    if len(result.reviewed) > SAMPLE:
        said.append(f"They are played on the latest {SAMPLE:,} reviewed changes, and scaled to the window.")
    if is_from_logs(result.windows[0].declared):
        said.append("The best cache lifetime depends on pauses that only the logs hold: see harness advise.")
    return said


def method_text(result: Forecast) -> str:
    return (
        f"Tokens are {result.setups[0].whole.counted}. Low and high put every assumption at its cheap or dear"
        " end, in a quiet or a busy month: the quartiles of the last 12 or, at a given rate or in a short"
        " history, of the mix of sizes. The middle, and each review's figures, take the middle sizes and hit"
        " rate. A re-review takes the first review's route, and reads re_review_share of its diff."
    )
