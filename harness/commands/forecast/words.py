"""The sentences that a forecast's screen, page and JSON share."""

from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from harness.billing.switching import is_worth_a_switch
from harness.bot.modes import MODES, Design
from harness.commands.forecast.designs import Forecast
from harness.commands.forecast.window import SAMPLE
from harness.core.money import dollars
from harness.levers.report import SavingWords, sentences
from harness.levers.saving import Advice
from harness.levers.table import LEVERS
from harness.render.words import design_name, number, percent, values_text
from harness.simulate.first_prompt import is_from_logs
from harness.summary.bot import models_text, shape_text
from harness.summary.today import against_today
from harness.support.text import plural, shorten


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
    return f"{dollars(window)} for these changes" if monthly is None else f"{dollars(monthly)} a month"


def saving_words(result: Forecast) -> SavingWords:
    today, month = result.today.expected, result.monthly(result.today.expected)
    return SavingWords(today, today / month if month else None)


def title(result: Forecast) -> str:
    first, last = (day(change.time) for change in (result.changes[0], result.changes[-1]))
    period = f", {' to '.join(dict.fromkeys([first, last]))}" if first and last else ""
    return f"Forecast for {shorten(Path(result.source).name or result.source, 40)}{period}"


def decision(result: Forecast) -> str:
    if result.tried is None:
        return recommendation(result)
    today = amount(result, result.today.expected)
    return f"Today's bot would cost {today}. {saving_words(result).tried(result.tried)}"


def recommendation(result: Forecast) -> str:
    """What to ship, with its cost and its saving."""
    best, now, lever = result.recommended, result.today.expected, leading_lever(result)
    priced = f"{design_label(result, best.design)}, at {amount(result, best.expected)}"
    if lever:
        return (
            f"{lever.lever.action}: that saves {saving_words(result).worth(lever.saving)} of today's"
            f" {amount(result, now)}, and the model is sent the same text."
        )
    if best.design == result.today.design:
        return f"Keep {priced}. No other design is sure to save 1% and send the model the same text."
    # Where models are compared, even the first may be the one whose reviews nobody has seen.
    verb = "Use" if result.doubt or result.models > 1 else "Ship"
    verdict = f"{verb} {priced}, {against_today(best.expected, now, amount(result, now - best.expected))}."
    if doubt := result.doubt:
        rival = design_label(result, doubt.rival)
        return f"{verdict} It is too close to call: {rival} is cheaper when {values_text(doubt.values)}."
    return f"{verdict} The model is sent the same text."


def leading_lever(result: Forecast) -> Advice | None:
    """No design caches a history that the bot leaves uncached, and that can be worth more than any."""
    now = result.today.expected
    caching = (one for one in result.advice if one.lever.kind.caches_history and one.saving.low > 0)
    lever = next((one for one in caching if is_worth_a_switch(one.saving.amount, now)), None)
    return lever if lever and lever.saving.amount > now - result.recommended.expected else None


_MODES = {
    "naive": "set no cache breakpoint on the shared text",
    "cache": "put the shared text first, with a cache breakpoint after it",
    "librarian": "have one call write a digest of the diff for the reviewers",
}
_SERIES = {
    "warm": "run the reviewers one after another",
    "staggered": "start one reviewer before the rest",
    "parallel": "start all reviewers together",
}


def steps(result: Forecast) -> list[str]:
    """How to do what was tried, or else what is recommended."""
    if result.tried:
        return result.tried.notes
    said, design = [], result.recommended.design
    if lever := leading_lever(result):
        said.append(sentences(lever.lever.problem, f"in the scenario, set {lever.setting}"))
    if design != result.today.design and design.mode in _MODES and design.series in _SERIES:
        offer = result.setups[design.setup].whole.lead.offer
        lifetime = f" Set the cache lifetime to {offer.lifetime}." * (design.setup >= result.models)
        how = f"{_MODES[design.mode]}, and {_SERIES[design.series]}"
        said.append(f"For {design_name(design)}, {how}.{lifetime}")
    return said


_LISTED = 3
_WORTH_A_RULE = Decimal("0.05")  # of the best design's bill: the bot would have to run two designs


def bot_text(result: Forecast) -> str:
    models = (models_text(each.whole.roles, each.whole.librarian) for each in result.setups[: result.models])
    return f"{shape_text(result.setups[0].whole.roles)} with {'; '.join(models)}."


def rate_text(result: Forecast) -> str:
    changes, pace = result.changes, result.pace
    span = f" from {day(changes[0].time)} to {day(changes[-1].time)}" if changes[0].time is not None else ""
    window = f"{plural(len(changes), 'change')}{span}"
    commits = "" if result.planned else " Each commit is taken for a pull request."
    if result.changes_per_month is None:
        return f"{window}. A monthly rate needs a whole week of dates: pass --changes-per-month.{commits}"
    if result.changes_per_month != pace.per_month:
        return f"{window}; {number(result.changes_per_month)} a month, as given.{commits}"
    return (
        f"{window}; {number(result.changes_per_month)} a month, from the {pace.changes:,} in the"
        f" {plural(pace.weeks, 'week')} from {day(pace.start)} to {day(pace.end)}.{commits}"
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
    return [f"This bot uses no tools. One that does would cost {', or '.join(bots)}."] if costs else []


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
        f"Size rule: use {marked(result, rule.under)} for a diff under {rule.tokens:,} tokens, and otherwise"
        f" {marked(result, rule.above)}. It saves {amount(result, saves)} ({percent(share)}) over the best"
        " single design."
    )
    return [text] if share >= _WORTH_A_RULE else []


def lever_notes(result: Forecast) -> list[str]:
    said = [
        "Each change is simulated alone, against today, so their savings do not add up; --try combines them."
    ]
    if len(result.reviewed) > SAMPLE:
        said.append(f"They are simulated on the latest {SAMPLE:,} reviewed changes, and scaled up.")
    if is_from_logs(result.windows[0].declared):
        said += [
            f"There is no {name} here: {kind.not_on_fits}."
            for name, kind in LEVERS.items()
            if kind.not_on_fits
        ]
    return said


def method_text(result: Forecast) -> str:
    return (
        f"Tokens are {result.setups[0].whole.counted}. The low end of a range has every assumption at its"
        " cheapest in a quiet month, and the high end at its most expensive in a busy one. Quiet and busy are"
        " the quartiles of the last 12 months or, at a given rate or in a short history, of the mix of sizes."
        " Other figures take the middle of each assumption. A re-review takes the first review's route, and"
        " reads re_review_share of its diff."
    )
