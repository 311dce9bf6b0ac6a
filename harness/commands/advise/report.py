"""The account that `advise` gives: the decision, what to do, and then how far to trust it."""

from collections.abc import Iterator, Sequence
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Decimal

from harness.billing.switching import is_worth_a_switch
from harness.commands.advise.checks import (
    basis_text,
    check_sections,
    fit_sentence,
    misses_sentence,
)
from harness.commands.advise.data import advice_notice, advise_data
from harness.commands.advise.focus import ENOUGH_CALLS
from harness.commands.advise.job import Advised
from harness.core.money import dollars
from harness.levers.report import TOO_CLOSE, SavingWords, advice_data, starred
from harness.levers.saving import Advice, Saving
from harness.levers.table import Lever
from harness.render.blocks import Block, Bullets, Chart, Command, Report, Text, Title, section
from harness.render.screen import SCREEN_LINES, screen_height
from harness.summary.bill import headline, subject
from harness.support.text import plural, shorten

_LINES = SCREEN_LINES - 2  # the rest are for naming the files written
_OPTIONS = 4


def advise_report(result: Advised) -> Report:
    opening: list[Block] = [
        Title(f"Advice on {subject(result.audit)}"),
        Text(f"{advice_notice(result)} Prices: {result.audit.prices}.", "faint"),
    ]
    if not result.calls:
        nothing = [*opening, Text(headline(result.audit), "strong"), Text(_nothing_to_replay(result))]
        return Report(advise_data(result), nothing, page=nothing)
    words = SavingWords(result.bill, result.months)
    decision, steps = _decision(result, words)
    opening.append(Text(f"{_bill(result)} {decision}", "strong"))
    closing = _closing(result)
    levers = words.sections([one for one in result.advice if result.is_for_the_bot(one)])
    checks = [*_agents_section(result, words), *check_sections(result)]
    page = [
        *opening,
        *_charts(result),
        *section("What to do", Bullets([*steps, *_hopes(result, words)]), *closing),
        *levers,
        *checks,
    ]
    screen = _fitted(result, words, [*opening, Bullets(steps)], closing)
    rows = [advice_data(advice) for advice in result.advice]
    return Report(advise_data(result), screen, [*levers, *checks], page, (), rows, closing)


def _fitted(
    result: Advised, words: SavingWords, answer: list[Block], closing: Sequence[Block]
) -> list[Block]:
    """The answer, and as much of what supports it as one screen holds."""
    options = [one for one in result.focus.options if one is not result.focus.lead or result.tried]
    limits = [*result.notes, *([] if result.audit.made_up else result.audit.notes)]
    hopes, fit = _hopes(result, words), [fit_sentence(result.replay)]
    notes = [
        basis_text(result),
        *result.too_long,
        *(fit + hopes if result.plan.levers else hopes + fit),
        *limits[:2],
    ]
    notes += filter(None, [misses_sentence(result)])
    roomy = [*((_OPTIONS, count) for count in range(len(notes), 1, -1)), (3, 2), (3, 1), (2, 1)]
    # Blank lines give way on a full screen, which is better than to lose the other changes.
    for rows, count, blanks in [*((*size, 0) for size in roomy), (2, 1, 6), (0, 1, 5)]:
        table = words.short_table(options[:rows])
        blocks = [*answer, *([table] if table.rows else []), Bullets(notes[:count])]
        if screen_height([*blocks, *closing]) <= _LINES + blanks:
            return blocks
    return answer


def _nothing_to_replay(result: Advised) -> str:
    why = next(iter(result.audit.reasons), None)
    return "There is nothing to replay" + (f": {why}. harness audit lists what is missing." if why else ".")


def _bill(result: Advised) -> str:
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


def _decision(result: Advised, words: SavingWords) -> tuple[str, list[str]]:
    """In a sentence or two, and the steps that follow from it."""
    plan, lead = result.plan, result.focus.lead
    if result.tried:
        return words.tried(result.tried), [*result.tried.notes, _plan_in_brief(result, words)]
    is_worthwhile = is_worth_a_switch(plan.saving.amount, result.bill)
    steps = _steps(result, words) if is_worthwhile else []
    if is_worthwhile and lead is None:
        changes = "This change saves" if len(steps) == 1 else f"These {len(steps)} changes save"
        return f"{changes} {words.worth(plan.saving)}, and the model is sent the same text.", steps
    if result.calls < ENOUGH_CALLS and not plan.levers:
        return "The log is too short to tell what a change would save.", []
    safe = f"Cache settings save only {words.worth(plan.saving)}." if plan.levers else _no_plan(result)
    if lead is None:
        return safe, steps
    largest = f"{safe} The largest change worth testing saves {words.worth(lead.saving)}."
    return largest, [words.explained(lead, saves=_how_to_test(result, words, lead)), *steps]


def _how_to_test(result: Advised, words: SavingWords, lead: Advice) -> str:
    first = next(one for one in result.focus.options if one.lever.name == lead.lever.name)
    if first is lead or not lead.lever.kind.names_model:
        return "" if lead.lever.keeps_answers else "it changes the answers, so test it first"
    share = words.share(first.saving.amount)
    return (
        f"it changes the answers, so test it first, along with {first.lever.value}, which is more like"
        f" today's model and saves {share}"
    )


def _no_plan(result: Advised) -> str:
    if result.replay.is_far_off:
        return "The cache does not behave as its provider documents, so the log cannot show what to set."
    whole = (one for one in result.advice if one.lever.kind.planned and not one.lever.scope)
    if close := [str(one.lever) for one in whole if one.saving.too_close and one.saving.amount > 0]:
        return f"No cache setting is sure to save anything: {' or '.join(close)} is {TOO_CLOSE}."
    if result.focus.unproven or result.notes:
        return "The log shows no cache setting that is sure to save anything."
    return "There is nothing to gain from the cache's settings."


def _steps(result: Advised, words: SavingWords) -> list[str]:
    """The plan's, the largest first."""
    if len(result.steps) == 1:
        return [words.explained(result.steps[0], saves=None if result.focus.lead else "")]
    return [
        words.explained(
            step,
            saves=f"alone, that saves {words.each_month(step.saving.amount)}"
            if step.saving.amount > 0
            else "it pays only together with the rest",
        )
        for step in result.steps
    ]


def _plan_in_brief(result: Advised, words: SavingWords) -> str:
    if not result.plan.levers:
        return _no_plan(result)
    levers = shorten(" ".join(map(str, result.plan.levers)), 120)
    return f"Cache settings alone ({levers}) would save {words.worth(result.plan.saving)}."


def _hopes(result: Advised, words: SavingWords) -> list[str]:
    return [
        one.lever.kind.hope.format(most=words.each_month(one.saving.high)) for one in result.focus.unproven
    ]


def _closing(result: Advised) -> list[Block]:
    proof, test = _proof(result), result.compare
    if test is None:
        return [Text(f"Next: {proof or _without_a_change(result)}.")]
    names = shorten(" and ".join(dict.fromkeys(map(_unscoped, test.levers))), 80)
    said = f"{proof}. To test {names}" if proof else f"harness compare shows what {names} would miss"
    return [Text(f"Next: {said}{test.to_fill}:"), Command(test.parts)]


def _unscoped(lever: Lever) -> str:
    return lever.value if lever.kind.names_model else f"{lever.name}={lever.value}"


def _proof(result: Advised) -> str:
    """What `audit --compare` should show once the advice is followed."""
    saving = result.tried.saving if result.tried else None if result.focus.lead else result.plan.saving
    if saving is None or saving.too_close or not is_worth_a_switch(saving.amount, result.bill):
        change = result.bot.change
        return f"harness audit LOGS --compare {change.day} shows what that day's change did" if change else ""
    if result.reviews is None:
        return "harness audit LOGS --compare DAY shows the saving, from the day after you make the change"
    before, after = (dollars(bill / result.reviews) for bill in (result.bill, result.bill - saving.amount))
    return f"harness audit LOGS --compare DAY should show a {result.audit.unit} go from {before} to {after}"


def _without_a_change(result: Advised) -> str:
    if result.focus.unproven or result.replay.is_far_off:
        return "harness check REQUESTS shows where two requests differ"
    return "harness advise LOGS --since 30d, once there is more traffic"


def _agents_section(result: Advised, words: SavingWords) -> list[Block]:
    own = [one for one in result.advice if not result.is_for_the_bot(one)]
    return section("The same changes for one agent", words.table(own))


def _charts(result: Advised) -> list[Block]:
    least = "" if result.audit.totals.total is not None else ", at least"
    title = f"The {'monthly bill' if result.months else 'bill'}{least}, today and with each change"

    def draw() -> str:
        from harness.render.charts import Mark, Range, ranges

        bill, months = result.bill, result.months or Decimal(1)

        def row(label: str, saving: Saving, mark: Mark = "") -> Range:
            mid, low, high = (
                float((bill - end) / months) for end in (saving.amount, saving.high, saving.low)
            )
            return Range(label, mid, max(low, 0), high, mark)

        def rows() -> Iterator[Range]:
            yield Range("No change", float(bill / months), mark="today")
            if result.tried and result.tried.saving:
                yield row("What you tried", result.tried.saving)
            if result.plan.levers:
                label = result.steps[0].lever.action if len(result.steps) == 1 else "All cache settings"
                leads = result.focus.lead is None and is_worth_a_switch(result.plan.saving.amount, bill)
                yield row(label, result.plan.saving, "recommended" if leads else "")
            for one in result.focus.options[:_OPTIONS]:
                yield row(starred(one.lever), one.saving)

        return ranges(f"{title}. {advice_notice(result)} A * changes the answers.", list(rows()))

    return [Chart("plan", title, draw)]
