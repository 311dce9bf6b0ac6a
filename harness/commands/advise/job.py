"""What should I change, and what will it save?"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from decimal import Context, Decimal
from itertools import filterfalse
from pathlib import Path

from msgspec import Struct, structs

from harness.commands.advise.adviser import LogAdviser
from harness.commands.advise.compare_command import CompareCommand, compare_command
from harness.commands.advise.evidence import Evidence, evidence_of
from harness.commands.advise.focus import ENOUGH_CALLS, Focus, focus_of
from harness.commands.advise.levers import is_named
from harness.commands.advise.log_findings import FindingsFile, join, read_findings, role_names
from harness.commands.advise.log_replay import LogReplay, replay_of
from harness.commands.advise.misses import CauseTotal, CostlyMiss, find_misses
from harness.commands.advise.month import current_bill
from harness.commands.advise.re_reviews import ReReviews
from harness.commands.advise.role_costs import role_trouble
from harness.commands.advise.role_names import name_generic_agents
from harness.commands.advise.roles import RoleWorth
from harness.commands.advise.runs_of_turns import TurnRun
from harness.commands.advise.savings import ReplayFit, Savings
from harness.commands.advise.target import HALF, Goal, Target, TargetSearch
from harness.core.errors import HarnessError
from harness.core.money import ZERO
from harness.levers.report import listed
from harness.levers.saving import Advice, LeverPlan, Tried, ranked
from harness.levers.table import Lever, read_levers, require_targets
from harness.logs.period import When
from harness.logs.read import Log, read_log
from harness.prices.book import Book, load_book
from harness.quality.posted import PostedComments
from harness.spend.bill import Audit, audit_log
from harness.spend.chains import Conversation
from harness.spend.conversations import conversations
from harness.spend.current import CurrentBot, current_bot
from harness.support.bundled import SAMPLE_FINDINGS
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
    unpriced_calls: int  # which the replay leaves out
    unpriced_models: list[str]  # each with the roles that use it
    undated_calls: int
    unknown_outputs: int
    replay: ReplayFit
    models: dict[str, ReplayFit]
    causes: list[CauseTotal]
    misses: list[CostlyMiss]  # the most expensive
    advice: list[Advice]
    plan: LeverPlan
    steps: list[Advice]  # the plan's changes, each with what it saves alone, the largest first
    focus: Focus
    target: Target
    evidence: Evidence | None  # from `findings`
    has_pull_requests: bool
    tried: Tried | None
    compare: CompareCommand | None  # tests what was tried, or else the way to the target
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
    def roles(self) -> list[RoleWorth]:
        """Empty unless findings were given, and name roles."""
        return self.evidence.roles.worths if self.evidence else []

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
    findings: str | Path | None = None,
    bot: str | None = None,
    target: float = HALF,
    model: str | None = None,
    prices: str | Path | None = None,
    fields: Mapping[str, str] | Iterable[str] = (),
    since: When | None = None,
    until: When | None = None,
    progress: Progress = quiet,
) -> Advised:
    """Replay logs under each lever, and find the way to save the share `target` of their bill.

    `levers` are your own to try together, written as `--try` takes them. `findings` is a file of what those
    reviews found, or of the comments that the login `bot` posted.
    """
    if not 0 < target < 1:
        raise HarnessError(
            f"--target is the share of the bill to save, over 0% and under 100%, not {target:.0%}."
        )
    if bot and findings is None:
        raise HarnessError("--bot chooses among posted comments. Name their file with --findings.")
    asked, book = read_levers(one_or_many(levers)), load_book(prices)
    for lever in asked:
        if lever.kind.names_model:
            book.model(lever.value)  # a mistake is better found before a gigabyte is read
    file = None if findings is None else read_findings(findings, bot)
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
    if log.made_up and file is None:
        file = read_findings(SAMPLE_FINDINGS, None)
    result = _advise_on(log, asked, file, target)
    if result.compare is None:
        return result
    flags = _compare_flags(result, result.compare)
    if isinstance(file, PostedComments) and result.evidence and result.evidence.reviews:
        flags |= {"--reference": [str(findings)], "--bot": [bot] if bot else []}
    return structs.replace(result, compare=result.compare.with_flags(flags))


def _advise_on(log: Log, asked: Sequence[Lever], file: FindingsFile | None, share: float) -> Advised:
    audit = audit_log(log, (), compare_from=None, min_hit_rate=None, assume_no_writes=False, compared=False)
    logged = conversations(log)
    renamed = name_generic_agents(logged, () if file is None else role_names(file))
    bot = current_bot(logged, log.period)
    replay = replay_of(bot.conversations, {name for lever in asked for name in lever.targets})
    unpriced = _unpriced_roles(bot.conversations)
    for lever in asked:
        _check(lever, replay, unpriced, log.book)
    evidence = None
    if file is not None:
        evidence = evidence_of(
            join(file, logged), bot.conversations, replay, role_trouble(log, audit, renamed)
        )
    bill = current_bill(audit, bot, replay.cost)
    re_reviews = ReReviews(logged, log.pull_requests)
    savings = Savings(replay, log.book, bill.months, re_reviews, sampled=True)
    adviser = LogAdviser(savings, evidence)
    levers = list(adviser.candidates())
    savings.prepare((lever,) for lever in levers)
    plan = savings.best_plan([lever for lever in levers if lever.kind.planned])
    causes, misses = find_misses(replay, adviser.uncached_histories(levers))
    advice = ranked(adviser.advice(levers))
    focus = focus_of(
        [one for one in advice if _is_for_the_bot(one, savings.fits)], plan, bill.total, replay.calls
    )
    offered = levers if replay.calls >= ENOUGH_CALLS else ()
    search = TargetSearch(savings, adviser, evidence.roles if evidence else None, offered)
    target = search.way(plan.levers, _goal(share, bill.total, audit))
    in_full = adviser
    if asked and savings.is_sampled:
        in_full = LogAdviser(Savings(replay, log.book, bill.months, re_reviews), evidence)
    tried = in_full.tried(asked) if asked else None
    return Advised(
        audit=audit,
        bot=bot,
        bill=bill.total,
        months=bill.months,
        per_month=savings.a_month(bill.total) if replay.conversations else None,
        calls=replay.calls,
        calls_played=savings.calls_played,
        unpriced_calls=sum([len(one.turns) for one in bot.conversations]) - replay.calls,
        unpriced_models=[_with_roles(model, roles) for model, roles in unpriced.items()],
        undated_calls=sum([not turn.time for one in bot.conversations for turn in one.turns]),
        unknown_outputs=adviser.placeholders.total(),
        replay=savings.fit,
        models=savings.fits,
        causes=causes,
        misses=misses,
        advice=advice,
        plan=plan,
        steps=adviser.steps(plan),
        focus=focus,
        target=target,
        evidence=evidence,
        has_pull_requests=re_reviews.has_pull_requests,
        tried=tried,
        compare=_test_for(() if savings.overlong(tuple(asked)) else asked, target, focus, adviser),
        too_long=adviser.too_long(levers),
        notes=list(_limits(bot.conversations, replay)),
    )


def _goal(share: float, bill: Decimal, audit: Audit) -> Goal:
    totals = audit.totals
    if totals.total is not None:
        return Goal(share, bill, ZERO)
    return Goal(share, bill, None if totals.high is None else totals.high - (totals.low or ZERO))


def _test_for(
    asked: Sequence[Lever], target: Target, focus: Focus, adviser: LogAdviser
) -> CompareCommand | None:
    """Of what was tried, or else of the way to the target, or else of the largest change to the answers."""
    changing = [lever for lever in asked if not (lever.keeps_answers or lever.kind.skips_reviews)]
    own = [lever for lever in changing if not (lever.kind.hope or adviser.why_unknown(lever))]
    together = own or target.to_test
    values = [one.lever for one in focus.to_test]  # of one lever
    changes = {lever: adviser.main_group(lever) for lever in together or values}
    return compare_command(changes, adviser.lead_group(), together=bool(together)) if changes else None


def _compare_flags(result: Advised, test: CompareCommand) -> dict[str, list[str]]:
    """What the log and the findings already tell."""
    flags = {}
    if pace := result.bot.reviews_per_month:  # a bot may review more often than its repository gets commits
        flags["--changes-per-month"] = [str(max(round(pace), 1))]
    if result.reviews and not result.unpriced_calls:
        # The way's safe steps are shipped first, so the bot under test has them.
        is_tried = result.tried and test.levers[0] in result.tried.levers
        shipped = ZERO if is_tried else result.target.safe_saving.amount
        flags["--cost-per-review"] = [f"{Context(prec=3).divide(result.bill - shipped, result.reviews):f}"]
    spellings = {worth.role: worth.name_in_findings for worth in result.roles}
    dropped = [role for lever in test.levers if lever.name == "drop" for role in lever.targets]
    if result.evidence:  # the test must notice the loss of serious findings
        own, gone = result.evidence.roles.own, set(dropped)
        dropped = [role for role in dropped if not own({role}, gone).serious]
    flags["--may-lose"] = [spellings.get(role, role) for role in dropped]
    return flags


def _unpriced_roles(found: Sequence[Conversation]) -> dict[str, set[str]]:
    """By model, the roles with a call whose input has no price."""
    roles: dict[str, set[str]] = {}
    for one in found:
        for model in {turn.model.name for turn in one.turns if turn.rates is None}:
            roles.setdefault(model, set()).update(filter(None, [one.role]))
    return dict(sorted(roles.items()))


def _with_roles(model: str, roles: set[str]) -> str:
    return f"calls to {model}" + (f" (by {listed(sorted(roles))})" if roles else "")


def _check(lever: Lever, replay: LogReplay, unpriced: Mapping[str, set[str]], book: Book) -> None:
    if lever.kind.names_model and book.model(lever.value).rates is None:
        raise HarnessError(f"--try {lever}: that model has no price. Add one with --prices FILE.")
    if not replay.groups:
        return

    def is_priced(name: str) -> bool:
        return any(is_named(group, name, book) for group in replay.groups)

    for name in filterfalse(is_priced, lever.targets):
        for model, roles in unpriced.items():
            if name == model or name in roles:
                raise HarnessError(
                    f"--try {lever}: no price is known for {_with_roles(model, roles)}, so neither is the"
                    " saving. Add one with --prices FILE."
                )
    names = (name for group in replay.groups for name in (group.role, group.model.name) if name)
    require_targets(lever, is_priced, names)


def _limits(found: Sequence[Conversation], replay: LogReplay) -> Iterator[str]:
    """What the replay leaves out."""
    counts = Counter[str | None]()
    for run in replay.runs:
        counts[_limit_of(run)] += len(run.turns)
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


def _limit_of(run: TurnRun) -> str | None:
    conversation = run.conversation
    if run.turns[0].summed:
        return "sums"
    if not conversation.simulated:
        return "no rules"
    if not conversation.logged.chained:
        return "unchained"
    return None if conversation.dated else "undated"
