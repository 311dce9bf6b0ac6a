"""What the advice rests on: the month's dates, the cache misses, and how well the replay fits the log."""

from collections.abc import Iterator
from decimal import ROUND_CEILING, Decimal
from pathlib import Path

from harness.commands.advise.data import moment, source
from harness.commands.advise.focus import ENOUGH_CALLS
from harness.commands.advise.job import Advised
from harness.commands.advise.misses import CAUSES
from harness.commands.advise.savings import ReplayFit
from harness.core.money import ZERO, dollars
from harness.levers.report import listed
from harness.logs.pull_requests import HOW_TO_NAME
from harness.render.blocks import Block, Bullets, Table, section
from harness.render.words import NONE, number, percent, sparse_table
from harness.summary.bill import headline
from harness.support.text import plural

_CAUSES, _MISSES = 2, 10
_MODELS_WIDTH = 120
_TENTH_PERCENT = Decimal("0.001")


def basis_text(result: Advised) -> str:
    """What the figures rest on. Every screen has it."""
    return " ".join([_month(result), *_floors(result), *_doubts(result)])


def _month(result: Advised) -> str:
    bot, span = result.bot, result.bot.span
    since = f"the {plural(len(bot.reviews), _unit(result))} since the change"
    if span is None or result.per_month is None or bot.reviews_per_month is None:
        part = f"The advice is for {since}. " if bot.change else ""
        if bot.days is None and result.undated_calls:
            have = "has" if result.undated_calls == 1 else "have"
            return f"There is no monthly figure, since {plural(result.undated_calls, 'call')} {have} no time."
        return f"{part}A monthly figure needs a whole week of dated calls, with no long gap after it."
    pace = f"{number(bot.reviews_per_month)} {_unit(result)}s"
    weekend = (
        ", with no calls assumed for its last weekend" if span.idle_weekend and len(span.days) == 7 else ""
    )
    if bot.is_newer_than_its_month:
        return f"A month is the cost of {since}, at the pace of {span} ({pace} a month)."
    return f"A month ({pace}) is based on {span}{weekend}."


def _unit(result: Advised) -> str:
    return result.audit.unit if result.audit.reviews else "conversation"


def _floors(result: Advised) -> Iterator[str]:
    totals = result.audit.totals
    if totals.total is not None:
        return
    others = totals.unresolved - result.unknown_outputs
    missing = [f"the output of {plural(result.unknown_outputs, 'call')}"] if result.unknown_outputs else []
    missing += (
        [f"{plural(others, 'record')} that harness audit lists"]
        if others > 0 and not result.bot.change
        else []
    )
    what = " and ".join(missing) or "what harness audit lists as unknown"
    yield f"The bill and the savings leave out {what}."
    if result.unpriced_models:
        yield f"No price is known for {listed(result.unpriced_models, _MODELS_WIDTH)}."


def _doubts(result: Advised) -> Iterator[str]:
    if result.calls < ENOUGH_CALLS and result.plan.levers:
        yield "The log is too short to tell whether that saving will hold."
    if result.calls_played < result.calls:
        yield (
            f"Savings are estimated from {result.calls_played:,} of its {result.calls:,} calls; --try"
            " replays them all."
        )
    if result.replay.is_far_off:
        yield (
            f"By the cache's rules the input would have cost {dollars(result.replay.predicted)}, but it cost"
            f" {dollars(result.replay.observed)}. harness check looks for the cause in the bot's requests."
        )


def fit_sentence(fit: ReplayFit) -> str:
    if fit.error is None:
        return "No agent makes a second call, so our model of the cache cannot be checked on this log."
    bound = max(abs(fit.error), _TENTH_PERCENT).quantize(_TENTH_PERCENT, ROUND_CEILING)
    verb = "misses this log by" if fit.is_far_off else "matches this log to within"
    return f"Our model of the cache {verb} {bound:.1%}."


def misses_sentence(result: Advised) -> str:
    if not result.causes:
        return ""
    lost = dollars(sum((cause.cost for cause in result.causes), ZERO))
    listed = "; ".join(f"{CAUSES[cause.name]}, {dollars(cause.cost)}" for cause in result.causes[:_CAUSES])
    return f"Cache misses cost {lost} of the log's {dollars(result.bill)} ({listed})."


def basis_notes(result: Advised) -> list[str]:
    notes = [headline(result.audit), basis_text(result), *result.too_long, *result.notes, *result.audit.notes]
    if not result.has_pull_requests and HOW_TO_NAME not in notes:
        notes.append(HOW_TO_NAME)
    return [*notes, fit_sentence(result.replay)]


def causes_section(result: Advised) -> list[Block]:
    return section("Where the cache lost money", _causes_table(result))


def check_sections(result: Advised) -> list[Block]:
    return [
        *causes_section(result),
        *section("The most expensive cache misses", _misses_table(result)),
        *section("What this rests on", Bullets(basis_notes(result))),
        *section("Input cost: the log against our model of the cache", _fits_table(result)),
    ]


def _causes_table(result: Advised) -> Table:
    rows = [[CAUSES[c.name], source(c.reported), f"{c.calls:,}", dollars(c.cost)] for c in result.causes]
    return Table(["cause", "basis", "calls", "lost"], rows, left=2)


def _misses_table(result: Advised) -> Table:
    rows = [
        {
            "place": f"{Path(miss.turn.file).name}:{miss.turn.line}",
            "UTC": f"{at:%Y-%m-%d %H:%M}" if (at := moment(miss)) else "unknown",
            "cause": CAUSES[miss.cause] + (" (reported)" if miss.reported else ""),
            "lost": dollars(miss.cost),
        }
        for miss in result.misses[:_MISSES]
    ]
    return sparse_table(rows, left=3)


def _fits_table(result: Advised) -> Table:
    rows = [
        {
            "model": name,
            "logged": dollars(fit.observed),
            "predicted": dollars(fit.predicted),
            "error": NONE if fit.error is None else f"{round(fit.error, 3) + 0:+.1%}",
            "calls checked": f"{fit.calls:,}",
            "exact": NONE if fit.exact_share is None else percent(fit.exact_share, 1),
        }
        for name, fit in result.models.items()
    ]
    return sparse_table(rows)
