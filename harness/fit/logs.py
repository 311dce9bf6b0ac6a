"""The way in: a log's bot, as the text of a scenario, with what a reader must know of it."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from harness.bot.modes import COMBINED, DIGEST
from harness.core import limits
from harness.core.errors import HarnessError
from harness.core.money import ZERO, decimal, dollars
from harness.fit.agents import Agent, agents_of, agents_total, is_priced
from harness.fit.groups import Group, bucketed, groups_of, stages_of
from harness.fit.roles import OUTPUT, FittedRole, offer_for
from harness.fit.text import scenario_text
from harness.fit.tuning import RoleBill, logged_output_cost, role_bills, siblings_of, tune
from harness.logs.read import Log
from harness.prices.book import Book
from harness.scenario.build import Builder
from harness.scenario.file import read_scenario
from harness.scenario.measured import mean_band
from harness.spend.chains import Conversation, Turn
from harness.spend.conversations import conversations
from harness.spend.current import CurrentBot, current_bot
from harness.support.files import display
from harness.support.text import plural, printable, shorten

_NAME_CHARACTERS = 60
_MOST_COPIES = 40
_MUCH = 0.25  # of first prompts: more than a shared system prompt alone would be
_CLOSE = Decimal("0.05")


class Fit(NamedTuple):
    text: str
    source: str
    notes: list[str]  # where it may differ from the bot; the text's opening comment has them too


def fit(log: Log, paths: Sequence[str | Path], *, for_a_month: bool = False) -> Fit:
    """To the whole log or, `for_a_month`, to the reviews that `advise` takes its month from."""
    names = ", ".join(Path(display(path)).name or str(path) for path in paths)
    source = "a made-up log" if log.made_up else shorten(printable(names), _NAME_CHARACTERS)
    talks, besides = _read(log)
    now = current_bot(talks, log.period)
    talks = now.of_the_month if for_a_month else talks
    unpriced = [turn for talk in talks for turn in talk.turns if not is_priced(turn)]
    agents = agents_of(talks)
    _require_agents(log, source, agents, unpriced)
    reviews = bucketed(agents, lambda agent: agent.review)
    groups = groups_of(agents, len(reviews))
    parts = _parts(stages_of(groups, agents), len(reviews), log.book)
    bills = _tuned(parts, source, log.book)
    notes = [*_period(now, for_a_month), *_unknowns(besides, unpriced, parts), *_misfit(parts, bills)]
    if any(turn.paid_share is not None for talk in talks for turn in talk.turns):
        notes.append(
            "The gateway did not charge list price. A scenario is priced at list, so its sizes are scaled to"
            " keep what was paid."
        )
    if all(talk.review is None for talk in talks):
        notes.append(
            "The log names no review, so each role is taken to run once in one. harness init --field"
            " review=KEY says which calls belong together."
        )
    heading = [*_summary(log, source, list(reviews.values()), parts, bills), *notes]
    return Fit(scenario_text(parts, _today(parts), source, log.unit, heading), source, notes)


def _read(log: Log) -> tuple[list[Conversation], dict[str, int]]:
    """Its conversations, and how many there are of each thing that may have cost money besides."""
    uncounted = searches = 0
    for call in log:
        if call.usage is None or call.usage.prompt is None:
            uncounted += 1
        else:
            searches += call.usage.web_searches + call.usage.file_searches
    return conversations(log), {"uncounted call": uncounted, "search fee": searches, "gap": len(log.gaps)}


def _period(now: CurrentBot, for_a_month: bool) -> Iterator[str]:
    if now.change:
        part = (
            "The fit is to the reviews since" if for_a_month else "To fit it as it is now, add --since with"
        )
        yield f"The bot changed on {now.change.day}: {now.change}. {part} that day."
    if for_a_month and now.span and now.reviews_per_month:
        yield f"In {now.span}, the log has {now.reviews_per_month:,.1f} reviews a month."


def _require_agents(log: Log, source: str, agents: Sequence[Agent], unpriced: Sequence[Turn]) -> None:
    if simulated := [file for file, run in log.runs if run.simulated]:
        raise HarnessError(
            f"{simulated[0]}: that run was simulated, and measured nothing. Name a bot's logs."
        )
    if agents:
        return
    if unpriced:
        raise HarnessError(f"{source}: no call has a price to fit to. {_why_unpriced(unpriced[0])}")
    if log.gaps:
        gap = log.gaps[0]
        raise HarnessError(f"{gap.file}{f':{gap.line}' if gap.line else ''}: {gap.told}.")
    raise HarnessError(
        f"{source}: holds no call with its tokens. Name a bot's logs; `harness audit` reads them."
    )


def _why_unpriced(turn: Turn) -> str:
    why = turn.model.note if turn.model.rates is None else "harness audit says what it lacks"
    return f"The first is at {turn.file}:{turn.line}: {why or 'a local model has no price'}."


def _parts(stages: Sequence[Sequence[Group]], reviews: int, book: Book) -> list[FittedRole]:
    parts: list[FittedRole] = []
    for number, stage in enumerate(stages, 1):
        for group in stage:
            offer = offer_for(book, group.lead.model)
            copies = min(max(round(group.work.agents / reviews), 1), _MOST_COPIES, limits.ROLES // len(stage))
            name = _name(group, offer.model.name, parts)
            parts.append(
                FittedRole(group, name, offer, reviews, copies, "review" if number == 1 else f"stage{number}")
            )
    # Of a stage's agents on one model, the first leads. It must be one whose prefix others can read.
    siblings = {part: sum(one.copies for one in family) for family in siblings_of(parts) for part in family}
    order = list(dict.fromkeys(part.stage for part in parts))
    return sorted(parts, key=lambda part: (order.index(part.stage), -siblings[part]))


def _name(group: Group, model: str, earlier: Sequence[FittedRole]) -> str:
    """The log's own, made fit for a scenario. `#` is kept for the copies of a role."""
    name = shorten(printable((group.role or "").replace("#", "").strip()), _NAME_CHARACTERS) or "agent"
    taken = {DIGEST, COMBINED, *(part.name.lower() for part in earlier)}
    choices = name, f"{name} on {model}", *(f"{name} {number}" for number in range(2, len(taken) + 3))
    return next(choice for choice in choices if choice.lower() not in taken)


def _today(parts: Sequence[FittedRole]) -> str:
    """Whether siblings read each other's first prompts, or at least mark them."""
    families = [family for family in siblings_of(parts) if sum(part.copies for part in family) > 1]
    works = [agents_total(_agents(family)) for family in families]
    for family, work in zip(families, works, strict=True):
        if not family[0].caches_history:  # they share no more than its cached prefix
            continue
        if (
            work.first_read - sum(min(reads) * len(reads) for reads in _first_reads(family))
            > _MUCH * work.first
        ):
            return "cache/staggered"
    marked = any(w.calls == w.agents and w.written > _MUCH * w.first for w in works)
    return "cache/parallel" if marked else "naive/parallel"


def _agents(family: Sequence[FittedRole]) -> list[Agent]:
    return [agent for part in family for agent in part.group.agents]


def _first_reads(family: Sequence[FittedRole]) -> list[list[int]]:
    """Of each review. The least is what was cached before any of its agents began."""
    reviews = bucketed(_agents(family), lambda agent: agent.review).values()
    return [[agent.work.first_read for agent in agents] for agents in reviews]


def _note_first_reads(parts: Sequence[FittedRole], today: str) -> None:
    for family in siblings_of(parts):
        leaders = list(map(min, _first_reads(family)))
        for part in family:
            own = [agent.work.first_read for agent in part.group.agents]
            part.first_reads = leaders if today == "cache/staggered" else own


def _tuned(parts: Sequence[FittedRole], source: str, book: Book) -> dict[FittedRole, RoleBill]:
    """Work that is too long for one conversation of the simulator is shared among more."""
    while True:
        today = _today(parts)
        _note_first_reads(parts, today)

        def play(today: str = today) -> dict[FittedRole, RoleBill]:
            scenario = read_scenario(scenario_text(parts, today, source, "review"), source)
            return role_bills(Builder(book, scenario).setup(), parts)

        tune(parts, play)
        bills = play()
        crowded = [part for part in parts if not bills[part].fits]
        if not crowded:
            return bills
        for part in crowded:
            part.copies += max(part.copies // 2, 1)
            if sum(other.copies for other in parts if other.stage == part.stage) > limits.ROLES:
                raise HarnessError(
                    f"{source}: a review's work is more than {limits.ROLES} agents could hold. If its id"
                    " covers many reviews, name one that does not, with `harness init --field review=KEY`."
                )


def _costs(parts: Sequence[FittedRole], bills: dict[FittedRole, RoleBill]) -> tuple[Decimal, Decimal]:
    """A mean review as logged and as simulated, without the output that was not measured."""
    logged = simulated = ZERO
    for part in parts:
        logged += part.group.work.input_cost / part.reviews
        simulated += bills[part].input_cost
        if OUTPUT in part.sizes:
            logged += logged_output_cost(part)
            simulated += bills[part].output_cost
    return logged, simulated


def _summary(
    log: Log,
    source: str,
    reviews: Sequence[list[Agent]],
    parts: Sequence[FittedRole],
    bills: dict[FittedRole, RoleBill],
) -> Iterator[str]:
    works = [agents_total(agents) for agents in reviews]
    agents = sum(work.agents for work in works)
    yield f"Fitted to {source}: {plural(agents, 'agent')} in {plural(len(works), log.unit)}."
    logged, simulated = _costs(parts, bills)
    spread, band = mean_band([float(work.cost) for work in works]), ""
    if spread.low < spread.high:
        low, high = (dollars(logged * decimal(end / spread.mid)) for end in (spread.low, spread.high))
        band = f" (95% interval: {low} to {high})"
    whole = all(OUTPUT in part.sizes for part in parts)
    yield (
        f"At current rates in price book {log.book.version}, a {log.unit} cost {dollars(logged)} on"
        f" average{band}{'' if whole else ', without the output that is unknown'}."
    )
    yield f"This scenario was tuned to that, and simulates {dollars(simulated)}."


def _unknowns(
    besides: dict[str, int], unpriced: Sequence[Turn], parts: Sequence[FittedRole]
) -> Iterator[str]:
    if guessed := [part.name for part in parts if OUTPUT not in part.sizes]:
        yield f"The log lacks most of the output of {', '.join(guessed)}, so a guess comes on top."
    missing = {"unpriced call": len(unpriced), **besides}
    if left_out := [plural(count, what) for what, count in missing.items() if count]:
        why = f" {_why_unpriced(unpriced[0])}" if unpriced else ""
        yield f"The bot may cost more: the fit leaves out {' and '.join(left_out)}.{why}"


def _misfit(parts: Sequence[FittedRole], bills: dict[FittedRole, RoleBill]) -> Iterator[str]:
    logged, simulated = _costs(parts, bills)
    if logged and abs(simulated / logged - 1) > _CLOSE:
        yield (
            f"The fit is {simulated / logged - 1:+.0%} off the log's mean cost: a simulated review cannot be"
            " as small, or as large, as these."
        )
