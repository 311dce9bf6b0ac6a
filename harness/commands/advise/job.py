"""What should I change, and what will it save?"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path

from msgspec import Struct

from harness.commands.advise.adviser import LogAdviser
from harness.commands.advise.compare_command import CompareCommand, compare_command
from harness.commands.advise.focus import Focus, focus_of
from harness.commands.advise.levers import is_named
from harness.commands.advise.log_replay import LogReplay, replay_of
from harness.commands.advise.misses import CauseTotal, CostlyMiss, find_misses
from harness.commands.advise.month import current_bill
from harness.commands.advise.savings import ReplayFit, Savings
from harness.core.errors import HarnessError
from harness.levers.saving import Advice, LeverPlan, Tried, ranked
from harness.levers.table import Lever, read_levers, require_targets
from harness.logs.period import When
from harness.logs.read import Log, read_log
from harness.prices.book import Book, load_book
from harness.spend.bill import Audit, audit_log
from harness.spend.chains import Conversation
from harness.spend.conversations import conversations
from harness.spend.current import CurrentBot, current_bot
from harness.support.progress import Progress, quiet
from harness.support.text import one_or_many, plural


class Advised(Struct, frozen=True, kw_only=True):
    audit: Audit  # the whole log's bill, as `audit` gives it
    bot: CurrentBot  # the part of the log that the advice is about
    bill: Decimal  # of that part, or the least that it can be
    months: Decimal | None  # how many that bill would pay for
    per_month: Decimal | None
    calls: int  # that were replayed as they are
    calls_played: int  # under each lever that was not asked for
    unknown_outputs: int
    replay: ReplayFit
    models: dict[str, ReplayFit]
    causes: list[CauseTotal]
    misses: list[CostlyMiss]  # the most expensive
    advice: list[Advice]
    plan: LeverPlan
    steps: list[Advice]  # the plan's changes, each with what it saves alone, the largest first
    focus: Focus
    tried: Tried | None
    compare: CompareCommand | None  # tests what was tried, or else the largest change to the answers
    too_long: list[str]  # why a cheaper model is not offered
    notes: list[str]

    @property
    def days(self) -> float | None:
        return self.bot.days

    @property
    def reviews(self) -> int | None:
        """That `bill` is for, if the log names them."""
        if not self.audit.reviews:
            return None
        return len(self.bot.reviews) if self.bot.change else len(self.audit.reviews)

    @property
    def exit_code(self) -> int:
        return self.audit.exit_code

    def is_for_the_bot(self, advice: Advice) -> bool:
        return _is_for_the_bot(advice, self.models)


def _is_for_the_bot(advice: Advice, models: Container[str]) -> bool:
    """A model is replaced wherever it runs, and that is no advice for one agent."""
    return advice.lever.scope is None or advice.lever.scope in models


def advise(
    logs: str | Path | Iterable[str | Path],
    *,
    levers: str | Iterable[str] = (),
    model: str | None = None,
    prices: str | Path | None = None,
    fields: Mapping[str, str] | Iterable[str] = (),
    since: When | None = None,
    until: When | None = None,
    progress: Progress = quiet,
) -> Advised:
    """Replay logs under each lever. `levers` are your own to try together, written as `--try` takes them."""
    asked, book = read_levers(one_or_many(levers)), load_book(prices)
    for lever in asked:
        if lever.kind.names_model:
            book.model(lever.value)  # a mistake is better found before a gigabyte is read
    log = read_log(
        logs,
        book,
        model=model,
        fields=fields,
        since=since,
        until=until,
        reprice_ledgers=prices is not None,
        progress=progress,
    )
    if log.attempts:
        raise HarnessError("A CSV of attempts has costs, but no tokens to replay. Give it to harness audit.")
    return _advise_on(log, asked)


def _advise_on(log: Log, asked: Sequence[Lever]) -> Advised:
    audit = audit_log(log, (), compare_from=None, min_hit_rate=None, assume_no_writes=False, compared=False)
    bot = current_bot(conversations(log), log.period)
    found = bot.conversations
    replay = replay_of(found, {name for lever in asked for name in lever.targets})
    for lever in asked:
        _check(lever, replay, log.book)
    bill = current_bill(audit, bot, replay.cost)
    savings = Savings(replay, log.book, bill.months, sampled=True)
    adviser = LogAdviser(savings)
    levers = list(adviser.candidates())
    savings.prepare((lever,) for lever in levers)
    plan = savings.best_plan([lever for lever in levers if lever.kind.planned])
    causes, misses = find_misses(replay, adviser.uncached_histories(levers))
    advice = ranked(adviser.advice(levers))
    focus = focus_of(
        [one for one in advice if _is_for_the_bot(one, savings.fits)], plan, bill.total, replay.calls
    )
    in_full = LogAdviser(Savings(replay, log.book, bill.months)) if asked and savings.is_sampled else adviser
    test = _test_for([] if savings.overlong(tuple(asked)) else asked, focus, adviser)
    return Advised(
        audit=audit,
        bot=bot,
        bill=bill.total,
        months=bill.months,
        per_month=savings.a_month(bill.total) if replay.conversations else None,
        calls=replay.calls,
        calls_played=savings.calls_played,
        unknown_outputs=adviser.placeholders.total(),
        replay=savings.fit,
        models=savings.fits,
        causes=causes,
        misses=misses,
        advice=advice,
        plan=plan,
        steps=adviser.steps(plan),
        focus=focus,
        tried=in_full.tried(asked) if asked else None,
        compare=test and test.at_pace(bot.reviews_per_month),
        too_long=adviser.too_long(levers),
        notes=list(_limits(found, replay)),
    )


def _test_for(asked: Sequence[Lever], focus: Focus, adviser: LogAdviser) -> CompareCommand | None:
    own = [
        lever for lever in asked if not (lever.keeps_answers or lever.kind.hope or adviser.why_unknown(lever))
    ]
    changes = {lever: adviser.main_group(lever) for lever in own or (one.lever for one in focus.to_test)}
    return compare_command(changes, adviser.lead_group(), together=bool(own)) if changes else None


def _check(lever: Lever, replay: LogReplay, book: Book) -> None:
    if lever.kind.names_model and book.model(lever.value).rates is None:
        raise HarnessError(f"--try {lever}: that model has no price. Add one with --prices FILE.")
    if groups := replay.groups:
        names = (name for group in groups for name in (group.role, group.model.name) if name)
        require_targets(lever, lambda name: any(is_named(group, name, book) for group in groups), names)


def _limits(found: Sequence[Conversation], replay: LogReplay) -> Iterator[str]:
    """What the replay leaves out."""
    counts = Counter[str]()
    for run in replay.runs:
        conversation, calls = run.conversation, len(run.turns)
        if run.turns[0].summed:
            counts["sums"] += calls
        elif not conversation.simulated:
            counts["no rules"] += calls
        elif not conversation.logged.chained:
            counts["unchained"] += calls
        elif not conversation.dated:
            counts["undated"] += calls
    if unpriced := sum([len(one.turns) for one in found]) - replay.calls:
        yield f"The advice leaves out {plural(unpriced, 'call')} whose input has no known price."
    if counts["unchained"]:
        yield (
            f"The log does not show which of {plural(counts['unchained'], 'call')} are one conversation, so"
            " no cache setting is tried on them. Name their agent with --field agent=KEY."
        )
    if counts["undated"]:
        yield f"No other lifetime or order is tried on {plural(counts['undated'], 'call')} with no time."
    if counts["sums"]:
        yield f"No cache setting is tried on {plural(counts['sums'], 'total')} of several calls."
    if counts["no rules"]:
        yield f"No cache setting is tried on {plural(counts['no rules'], 'call')} with unknown cache rules."
