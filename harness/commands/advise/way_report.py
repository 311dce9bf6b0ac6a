"""The way to the target in words: what it comes to, what to ship now, and what to test."""

from collections.abc import Iterator
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import NamedTuple

from harness.commands.advise.data import advice_notice
from harness.commands.advise.focus import ENOUGH_CALLS
from harness.commands.advise.job import Advised
from harness.commands.advise.target import HALF
from harness.core.money import dollars
from harness.levers.report import TOO_CLOSE, SavingWords, sentences, skipped_text, starred
from harness.levers.saving import Advice, Saving
from harness.render.blocks import Chart
from harness.support.text import plural, shorten

_LEVERS_WIDTH = 120


class WayChange(NamedTuple):
    """One step of the way."""

    advice: Advice
    saves: str  # a clause; empty where the heading says it


def bill_sentence(result: Advised) -> str:
    totals, change = result.audit.totals, result.bot.change
    least, rounding = ("", ROUND_HALF_EVEN) if totals.total is not None else ("at least ", ROUND_FLOOR)
    changed = f"The bot changed on {change.day}: {change}. " if change else ""
    if result.per_month is not None:
        month = dollars(result.per_month, rounding=rounding)
        return f"{changed}You {'now pay' if change else 'pay'} {least}{month} a month."
    spent = f"{least}{dollars(result.bill, rounding=rounding)}"
    if change:
        return f"{changed}Since then it has cost {spent}."
    calls = f" over {plural(totals.attempts, 'call')}" if result.audit.counted else ""
    return f"This log cost {spent}{calls}."


def way_sentence(result: Advised, words: SavingWords) -> str:
    target = result.target
    goal = "half" if target.share == HALF else f"{target.share * 100:g}% less"
    is_short = result.calls < ENOUGH_CALLS
    if is_short and not result.plan.levers:
        return "The log is too short to tell what a change would save."
    if not target.levers:
        return f"{no_plan(result, words)} The log supports no other step towards {goal}."
    left = words.each_month(result.bill - target.saving.amount)
    saves = f"saves {words.worth(target.saving)}"
    if target.reached:
        return f"The way to {goal} {saves}, and leaves {left}."
    if target.reached is None:
        return f"Of the cost that is known, the way to {goal} {saves}."
    if is_short:
        return f"The log is too short to show a way to {goal}, but caching {saves}."
    return (
        f"The steps that the log supports fall short of {goal}. The nearest way {saves}, and leaves {left}."
    )


def no_plan(result: Advised, words: SavingWords) -> str:
    """Why the way has no cache setting."""
    if result.plan.levers:
        return f"Cache settings save only {words.worth(result.plan.saving)}."
    if result.replay.is_far_off:
        return "The cache does not behave as its provider documents, so the log cannot show what to set."
    whole = (one for one in result.advice if one.lever.kind.planned and not one.lever.scope)
    if close := [str(one.lever) for one in whole if one.saving.too_close and one.saving.amount > 0]:
        return f"No cache setting is sure to save anything: {' or '.join(close)} is {TOO_CLOSE}."
    if result.focus.unproven or result.notes:
        return "The log shows no cache setting that is sure to save anything."
    return "There is nothing to gain from the cache's settings."


def way_in_brief(result: Advised, words: SavingWords) -> str:
    target = result.target
    if not target.levers:
        return no_plan(result, words)
    levers = shorten(" ".join(map(str, target.levers)), _LEVERS_WIDTH)
    return f"Our own advice ({levers}) would save {words.worth(target.saving)}."


def parts_of_the_way(result: Advised, words: SavingWords) -> dict[str, list[WayChange]]:
    """What to ship now and what to test first, each under its heading."""
    target, safe = result.target, result.target.safe_saving.amount
    changes = [_cache_setting(step, result, words) for step in (result.steps if target.plan else ())]
    for step, _ in target.steps:
        changes.append(WayChange(step, f"that saves {words.each_month(step.saving.amount)}"))
    ship = [change for change in changes if change.advice.lever.keeps_answers]
    test = [change for change in changes if not change.advice.lever.keeps_answers]
    rest = words.share(target.saving.amount - safe) + (" more" if ship else "")
    parts = {
        f"Ship now, for {words.share(safe)}: the model is sent the same text": ship,
        f"Test first, for {rest}: the answers change": test,
    }
    if len(changes) == 1:
        return {heading: [some[0]._replace(saves="")] for heading, some in parts.items() if some}
    return {heading: some for heading, some in parts.items() if some}


def _cache_setting(step: Advice, result: Advised, words: SavingWords) -> WayChange:
    if step.saving.amount <= 0:
        return WayChange(step, "it pays only together with the rest")
    alone = "alone, " if len(result.steps) > 1 else ""
    return WayChange(step, f"{alone}that saves {words.each_month(step.saving.amount)}")


def hopes(result: Advised, words: SavingWords) -> list[str]:
    return [
        one.lever.kind.hope.format(most=words.each_month(one.saving.high)) for one in result.focus.unproven
    ]


def beside_the_way(result: Advised, words: SavingWords) -> list[str]:
    """What skipping re-reviews would save instead: the wait, and the highest cap."""
    firsts: dict[str, Advice] = {}
    for one in sorted(result.focus.re_reviews, key=lambda one: (one.lever.name != "wait", one.saving.amount)):
        firsts.setdefault(one.lever.name, one)
    said: list[str] = []
    for one in firsts.values():
        if result.tried and one.lever in result.tried.levers:
            continue
        opening = "or" if said else "not in the total:"
        action = f"{opening} {one.lever.action[0].lower()}{one.lever.action[1:]} ({one.lever})"
        price = one.lever.wait or one.lever.kind.assumes
        lost = skipped_text(one.skipped) if one.skipped and one.skipped.findings is not None else ""
        said.append(sentences(action, f"that {words.verdict(one.saving)}", price, lost))
    return said


def way_chart(result: Advised) -> Chart:
    least = "" if result.audit.totals.total is not None else ", at least"
    title = f"The {'monthly bill' if result.months else 'bill'}{least}, today and after each step"

    def draw() -> str:
        from harness.render.charts import Mark, Range, ranges

        bill, months = result.bill, result.months or Decimal(1)

        def row(label: str, saving: Saving, mark: Mark = "") -> Range:
            mid, low, high = (
                float((bill - end) / months) for end in (saving.amount, saving.high, saving.low)
            )
            return Range(label, mid, max(low, 0), high, mark)

        way = [row(label, saving) for label, saving in _stages(result)]
        rows = [Range("No change", float(bill / months), mark="today")]
        if len(way) > 1:
            rows += [*way, row("All of these steps", result.target.saving, "recommended")]
        else:
            rows += [only._replace(mark="recommended") for only in way]
        if result.tried and result.tried.saving:
            rows.append(row("Instead, what you tried", result.tried.saving))
        key = " A * changes the answers." if result.target.to_test else ""
        return ranges(f"{title}. {advice_notice(result)}{key}", rows)

    return Chart("plan", title, draw)


def _stages(result: Advised) -> Iterator[tuple[str, Saving]]:
    if result.target.plan:
        label = result.steps[0].lever.action if len(result.steps) == 1 else "All cache settings"
        yield label, result.plan.saving
    for step, so_far in result.target.steps:
        yield starred(step), so_far
