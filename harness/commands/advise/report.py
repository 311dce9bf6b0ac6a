"""The account that `advise` gives: what to change, what that saves, and how far to trust it."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Decimal

from harness.billing.switching import is_worth_a_switch
from harness.commands.advise.adviser import Tried
from harness.commands.advise.data import advice_notice, advise_data, moment, source
from harness.commands.advise.job import Advised
from harness.commands.advise.misses import CAUSES
from harness.commands.advise.savings import ReplayFit
from harness.core.money import dollars
from harness.levers.report import TOO_CLOSE, advice_data, advice_table
from harness.levers.saving import Advice, Saving
from harness.render.blocks import Block, Bullets, Chart, Report, Table, Text, Title, section
from harness.render.screen import SCREEN_LINES, screen_height
from harness.render.words import NONE, percent, sparse_table
from harness.summary.bill import headline
from harness.support.text import plural, shorten

_LINES = SCREEN_LINES - 3  # the rest are for naming the files written
_FEW = 3
_ENOUGH_CALLS = 20  # for finding nothing to mean that there is nothing


def advise_report(result: Advised) -> Report:
    title = Title(f"{advice_notice(result)} Prices: {result.audit.prices}.")
    if not result.calls:
        nothing: list[Block] = [
            title,
            Text(headline(result.audit), "strong"),
            Text(_nothing_to_replay(result)),
        ]
        return Report(advise_data(result), nothing, page=nothing)
    answer: list[Block] = [
        title,
        Text(f"{_bill(result)} {_verdict(result)}", "strong"),
        Bullets(_steps(result)),
    ]
    if result.tried:
        answer = [title, Text(f"{_bill(result)} {_tried(result, result.tried)}", "strong")]
        answer += [Bullets(result.tried.notes), Text(_plan_in_brief(result))]
    answer.append(Text(_trust(result.replay)))
    closing = [Text(_next(result))]
    detail = _detail(result)
    page = [*answer, *_charts(result), *detail, *closing]
    rows = [advice_data(advice) for advice in result.advice]
    return Report(advise_data(result), _fitted(result, answer, closing), detail, page, (), rows, closing)


def _fitted(result: Advised, answer: list[Block], closing: Sequence[Block]) -> list[Block]:
    """The answer, and as much of what supports it as one screen holds."""
    hopes, others = _hopes(result), _others(result)
    notes = [*_reservations(result), *result.notes, *([] if result.audit.made_up else result.audit.notes)]
    for count in range(_FEW, -1, -1):
        blocks = [*answer, *map(Text, filter(None, [_causes(result), " ".join(hopes[:count])]))]
        if others[: count + 1] and count:
            blocks += section("Other levers", _short_table(result, others[: count + 1]))
        blocks.append(Bullets(notes[: max(count, 1)]))
        if screen_height([*blocks, *closing]) <= _LINES:
            return blocks
    return answer


def _reservations(result: Advised) -> list[str]:
    """Why the bill is only a lower bound, and why the future may differ."""
    said, others = [], result.audit.totals.unresolved - result.unknown_outputs
    if result.months is None and _recommended(result)[0]:
        too_few = "too short to tell whether that will hold" if result.calls < _ENOUGH_CALLS else "too short"
        said.append(f"The log is {too_few}: a monthly figure needs a whole week of dated calls.")
    if result.unknown_outputs:
        said.append(f"The output of {plural(result.unknown_outputs, 'call')} is unknown, but input is exact.")
    if others > 0:
        said.append(f"The bill leaves out {others:,} unresolved, which `harness audit` lists.")
    return said


def _nothing_to_replay(result: Advised) -> str:
    why = next(iter(result.audit.reasons), None)
    return "There is nothing to replay" + (f": {why}. `harness audit` lists what is missing." if why else ".")


def _bill(result: Advised) -> str:
    totals = result.audit.totals
    least = "" if totals.total is not None else "at least "
    spent = dollars(totals.low, rounding=ROUND_FLOOR if least else ROUND_HALF_EVEN)
    if result.per_month is None:
        calls = f" over {plural(totals.attempts, 'call')}" if result.audit.counted else ""
        return f"This log cost {least}{spent}{calls}."
    over = spent if result.days is None else f"{spent} in {result.days:.0f} days"
    return f"You pay {least}{dollars(result.per_month)} a month ({over})."


def _amount(result: Advised, saving: Saving, amount: Decimal) -> str:
    """By the month, where the log is long enough."""
    return dollars(amount / result.months if result.months and saving.per_month is not None else amount)


def _worth(result: Advised, saving: Saving) -> str:
    sign = -1 if saving.amount < 0 else 1
    low, high = (_amount(result, saving, end) for end in sorted([sign * saving.low, sign * saving.high]))
    about = [] if low == high else [f"{low} to {high}"]
    if (bill := result.bill) > 0:
        about.insert(0, percent(abs(saving.amount) / bill, 1 if abs(saving.amount) < bill / 10 else 0))
    monthly = " a month" if result.months else ""
    return f"{_amount(result, saving, abs(saving.amount))}{monthly} ({'; '.join(about)})"


def _recommended(result: Advised) -> tuple[Sequence[Advice], Saving]:
    """The plan, unless moving a marker, which no plan holds, is surely worth more."""
    tails = [
        one
        for one in result.advice
        if one.lever.kind.cures == "tail" and not one.lever.scope and one.saving.low > 0
    ]
    if tails and tails[0].saving.amount > result.plan.saving.amount:
        return tails, tails[0].saving
    return result.steps, result.plan.saving


def _verdict(result: Advised) -> str:
    steps, saving = _recommended(result)
    if steps:
        changes = len({(step.lever.name, step.lever.value) for step in steps})
        these = "This change" if changes == 1 else f"These {changes} changes"
        only = "" if is_worth_a_switch(saving.amount, result.bill) else "only "
        return f"{these} would save {only}{_worth(result, saving)}, with the same answers:"
    if result.calls < _ENOUGH_CALLS:
        return "The log is too short to tell what a change would save."
    whole = (one for one in result.advice if one.lever.kind.planned and not one.lever.scope)
    if close := [str(one.lever) for one in whole if one.saving.too_close and one.saving.amount]:
        return f"No change to its caching is sure to save anything: {' or '.join(close)} is {TOO_CLOSE}."
    if _hopes(result) or result.notes:
        return "The log shows no lifetime, marker or order that is sure to save anything."
    return "There is nothing to gain from another lifetime, more markers or another order."


def _steps(result: Advised) -> list[str]:
    """One for each change, however many agents it is for."""
    changes: dict[tuple[str, str], list[Advice]] = {}
    for step in sorted(_recommended(result)[0], key=lambda step: -step.saving.amount):
        changes.setdefault((step.lever.name, step.lever.value), []).append(step)
    steps = []
    for first, *rest in changes.values():
        scopes = ", ".join(shorten(step.lever.scope or "", 20) for step in rest[:_FEW])
        also = f" (and for {scopes}{', ...' if rest[_FEW:] else ''})" if rest else ""
        caveat = f"; {first.caveat}" if first.caveat else ""
        steps.append(f"{shorten(str(first.lever), 50)}{also}: {first.setting}{caveat}.")
    return steps


def _tried(result: Advised, tried: Tried) -> str:
    saving = tried.saving
    if saving is None:
        return "The log cannot show what you tried."
    if saving.too_close:
        low, high = (_amount(result, saving, end) for end in (saving.low, saving.high))
        return f"What you tried is {TOO_CLOSE}: it saves from {low} to {high}."
    if not saving.amount:
        return "What you tried saves nothing."
    return f"What you tried would {'save' if saving.amount > 0 else 'add'} {_worth(result, saving)}:"


def _plan_in_brief(result: Advised) -> str:
    if not result.plan.levers:
        return "No change that keeps answers is sure to save anything."
    levers = shorten(" ".join(map(str, result.plan.levers)), 120)
    return f"The plan, {levers}, keeps answers and would save {_worth(result, result.plan.saving)}."


def _trust(fit: ReplayFit) -> str:
    if fit.error is None:
        return "No call follows another, so the cache's rules cannot be checked on this log."
    return (
        f"The cache's rules predict {dollars(fit.predicted)} of input for this traffic, and it cost"
        f" {dollars(fit.observed)} ({fit.error:+.1%}). Of {plural(fit.calls, 'read')}, they get"
        f" {fit.exact * 100 // fit.calls}% exactly."
    )


def _causes(result: Advised) -> str | None:
    if not result.causes:
        return None
    listed = ", ".join(
        f"{CAUSES[cause.name]} {dollars(cause.cost)}{' (reported)' if cause.reported else ''}"
        for cause in result.causes[:_FEW]
    )
    more = ", ..." if result.causes[_FEW:] else "."
    lost = dollars(sum((cause.cost for cause in result.causes), Decimal(0)))
    return f"Misses cost {lost} over the log. By inferred cause: {listed}{more}"


def _unproven(result: Advised) -> list[Advice]:
    """What the log cannot promise, though it may be worth a good deal."""
    planned = {lever.name for lever in result.plan.levers}
    return [
        one
        for one in result.advice
        if one.lever.kind.hope and one.lever.name not in planned and not one.lever.scope
        if is_worth_a_switch(one.saving.high, result.bill)
    ]


def _hopes(result: Advised) -> list[str]:
    hopes = []
    for one in _unproven(result):
        most = _amount(result, one.saving, one.saving.high) + (" a month" if result.months else "")
        hopes.append(one.lever.kind.hope.format(most=most))
    return hopes


def _others(result: Advised) -> list[Advice]:
    """Sure savings outside the plan, for the whole bot."""
    return [
        one
        for one in result.advice
        if not one.lever.kind.planned
        and is_worth_a_switch(one.saving.low, result.bill)
        and one not in _recommended(result)[0]
        if one.lever.scope is None or one.lever.scope in result.models
    ]


def _short_table(result: Advised, advice: Sequence[Advice]) -> Table:
    rows = [
        {
            "lever": shorten(str(one.lever), 44),
            "but": "changes answers" if not one.lever.keeps_answers else "later" if one.lever.wait else NONE,
            "saves a month" if result.months else "saves": _amount(result, one.saving, one.saving.amount),
            "share": percent(one.saving.amount / result.bill),
        }
        for one in advice
    ]
    return sparse_table(rows, left=2 if any(row["but"] != NONE for row in rows) else 1)


def _next(result: Advised) -> str:
    if result.audit.made_up:
        return "Next: harness advise YOUR_LOGS"
    if result.tried and not all(lever.keeps_answers or lever.kind.hope for lever in result.tried.levers):
        return "Next: measure what that change misses, with harness bench"
    if _recommended(result)[0]:
        return "Next: make the change, then see it in harness audit LOGS --compare DAY"
    if _unproven(result):
        return "Next: see where two requests part, with harness check REQUESTS"
    if not all(one.lever.keeps_answers for one in _others(result)):
        return "Next: before you change answers, measure what is missed with harness bench"
    return "Next: harness advise LOGS --since 30d, once there is more traffic"


def _detail(result: Advised) -> list[Block]:
    whole = [one for one in result.advice if one.lever.scope is None or one.lever.scope in result.models]
    keeping = [one for one in whole if one.lever.keeps_answers]
    changing = [one for one in whole if not one.lever.keeps_answers]
    bill = result.bill
    return [
        *section("How well the rules predict this log's input", _fits_table(result)),
        *section("Where the cache lost money", _causes_table(result)),
        *section("The dearest misses", _misses_table(result)),
        *section("Levers that keep answers, each alone", advice_table(keeping, bill), _settings(keeping)),
        *section("Levers that change answers", advice_table(changing, bill), _settings(changing)),
        *section("For each agent", advice_table([one for one in result.advice if one not in whole], bill)),
        *section(
            "Notes",
            Bullets([headline(result.audit), *_reservations(result), *result.notes, *result.audit.notes]),
        ),
    ]


def _settings(advice: Sequence[Advice]) -> Bullets:
    return Bullets([f"{one.lever}: {'; '.join(filter(None, [one.setting, one.caveat]))}." for one in advice])


def _fits_table(result: Advised) -> Table:
    rows = [
        {
            "model": name,
            "observed": dollars(fit.observed),
            "predicted": dollars(fit.predicted),
            "error": NONE if fit.error is None else f"{fit.error:+.1%}",
            "reads": f"{fit.calls:,}",
            "exact": NONE if fit.exact_share is None else percent(fit.exact_share, 1),
        }
        for name, fit in result.models.items()
    ]
    return sparse_table(rows)


def _causes_table(result: Advised) -> Table:
    rows = [[CAUSES[c.name], source(c.reported), f"{c.calls:,}", dollars(c.cost)] for c in result.causes]
    return Table(["cause", "as", "calls", "lost"], rows, left=2)


def _misses_table(result: Advised) -> Table:
    rows = [
        {
            "place": f"{miss.turn.file}:{miss.turn.line}",
            "UTC": f"{at:%Y-%m-%d %H:%M}" if (at := moment(miss)) else "unknown",
            "cause": CAUSES[miss.cause] + (" (reported)" if miss.reported else ""),
            "lost": dollars(miss.cost),
        }
        for miss in result.misses[:10]
    ]
    return sparse_table(rows, left=3)


def _charts(result: Advised) -> list[Block]:
    title = "The bill a month" if result.months else "The bill for this log"

    def draw() -> str:
        from harness.render.charts import Mark, Range, ranges

        bill, months = result.bill, result.months or 1

        def row(label: str, saving: Saving, mark: Mark = "") -> Range:
            mid, low, high = (
                float((bill - end) / months) for end in (saving.amount, saving.high, saving.low)
            )
            return Range(label, mid, max(low, 0), high, mark)

        rows = [Range("as it runs", float(bill / months), mark="today")]
        if len(result.steps) > 1:
            rows += [row(f"{step.lever} alone", step.saving) for step in result.steps]
        if result.plan.levers:
            rows.append(row("the plan", result.plan.saving, "recommended"))
        if result.tried and result.tried.saving:
            rows.append(row("what you tried", result.tried.saving))
        least = "" if result.audit.totals.total is not None else ", at least"
        return ranges(f"{title}{least}. {advice_notice(result)}", rows)

    return [Chart("plan", f"{title}, today and with the plan", draw)]
