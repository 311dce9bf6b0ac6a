"""What should I change, and what will it save?"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path

from msgspec import Struct

from harness.commands.advise.adviser import LogAdviser, Tried
from harness.commands.advise.levers import in_scope
from harness.commands.advise.log_replay import LogReplay
from harness.commands.advise.misses import CauseTotal, CostlyMiss, find_misses
from harness.commands.advise.month import current_bill
from harness.commands.advise.savings import ReplayFit, Savings
from harness.core.errors import HarnessError, suggestion
from harness.levers.saving import Advice, LeverPlan, ranked
from harness.levers.table import Lever, read_levers
from harness.logs.period import When
from harness.logs.read import Log, read_log
from harness.prices.book import Book, load_book
from harness.spend.bill import Audit, audit_log
from harness.spend.chains import Conversation
from harness.spend.conversations import conversations
from harness.spend.current import CurrentBot, current_bot
from harness.support.progress import Progress, quiet
from harness.support.text import one_or_many, plural, shorten


class Advised(Struct, frozen=True, kw_only=True):
    audit: Audit  # the bill, as `audit` gives it
    bot: CurrentBot  # the part of the log that the advice is about
    bill: Decimal  # of that part, or the least that it can be
    months: Decimal | None  # how many its bill would pay for, at the pace of its last whole weeks
    per_month: Decimal | None  # the least that the whole bill comes to
    calls: int  # that were replayed
    unknown_outputs: int  # of those
    replay: ReplayFit
    models: dict[str, ReplayFit]
    causes: list[CauseTotal]
    misses: list[CostlyMiss]  # the dearest
    advice: list[Advice]
    plan: LeverPlan
    steps: list[Advice]  # the plan's levers, each with what it saves alone
    tried: Tried | None
    notes: list[str]

    @property
    def days(self) -> float | None:
        return self.bot.days

    @property
    def exit_code(self) -> int:
        return self.audit.exit_code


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
        raise HarnessError(
            "A CSV of attempts has costs, but no tokens to replay. Give it to `harness audit`."
        )
    return _advise_on(log, asked)


def _advise_on(log: Log, asked: Sequence[Lever]) -> Advised:
    audit = audit_log(log, (), compare_from=None, min_hit_rate=None, assume_no_writes=False, compared=False)
    bot = current_bot(conversations(log), log.period)
    found = bot.conversations
    replay = LogReplay(found, {lever.scope for lever in asked if lever.scope})
    for lever in asked:
        _check(lever, replay, log.book)
    bill = current_bill(audit, bot, replay.cost)
    months = bill.months
    savings = Savings(replay, log.book, months)
    adviser = LogAdviser(savings)
    levers = list(adviser.candidates())
    savings.prepare([*((lever,) for lever in levers), tuple(asked)])
    plan = savings.best_plan([lever for lever in levers if lever.kind.planned])
    causes, misses = find_misses(replay, adviser.forgone(levers))
    return Advised(
        audit=audit,
        bot=bot,
        bill=bill.total,
        months=months,
        per_month=savings.a_month(bill.total) if replay.conversations else None,
        calls=sum(len(conversation.turns) for conversation in replay.conversations),
        unknown_outputs=adviser.placeholders.total(),
        replay=savings.fit,
        models=savings.fits,
        causes=causes,
        misses=misses,
        advice=ranked(adviser.advice(levers)),
        plan=plan,
        steps=[adviser.describe(lever, adviser.alone(lever)) for lever in plan.levers],
        tried=adviser.tried(asked) if asked else None,
        notes=list(_limits(found, replay)),
    )


def _check(lever: Lever, replay: LogReplay, book: Book) -> None:
    if lever.kind.names_model and book.model(lever.value).rates is None:
        raise HarnessError(f"--try {lever}: that model has no price. Add one with --prices FILE.")
    if replay.groups and not any(in_scope(lever, group, book) for group in replay.groups):
        names = dict.fromkeys(name for g in replay.groups for name in (g.role, g.model.name) if name)
        raise HarnessError(
            f"--try {lever}: no priced call has that agent, role or model."
            f"{suggestion(lever.scope or '', names)} Choose from: {shorten(', '.join(names), 300)}."
        )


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
    unpriced = sum(len(one.turns) for one in found) - sum(
        len(conversation.turns) for conversation in replay.conversations
    )
    if unpriced:
        yield f"Not replayed: {plural(unpriced, 'call')} whose input has no known price."
    if counts["unchained"]:
        yield (
            f"{plural(counts['unchained'], 'call')} cannot be chained into conversations, so no cache lever"
            " is tried on them. Name their agent with --field agent=KEY."
        )
    if counts["undated"]:
        yield f"No ttl or stagger is tried on {plural(counts['undated'], 'call')} with no time."
    if counts["sums"]:
        yield f"No cache lever is tried on {plural(counts['sums'], 'sum')} of calls."
    if counts["no rules"]:
        yield f"No cache lever is tried on {plural(counts['no rules'], 'call')} with unknown cache rules."
