"""A log's conversations, each summed into one agent's work."""

from collections import Counter as Tallies
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from itertools import pairwise
from operator import add

from msgspec import structs

from harness.core.money import ZERO
from harness.core.usage import TokenSum
from harness.prices.facts import Model
from harness.spend.chains import Conversation, Turn
from harness.spend.pricing import cost_at, current_rates

_USUAL_FIRST_PROMPT = 20_000  # of an agent with tools, where only its sum is logged
_READS_A_WRITE = 12  # about how many reads of a token cost what writing it does


class Work(TokenSum, gc=False):
    """Sums over agents. Costs are at the book's current rates, as a simulation's are."""

    input_cost: Decimal = ZERO
    output_cost: Decimal = ZERO
    agents: int = 0
    calls: int = 0
    first: int = 0  # tokens of first prompts
    first_read: int = 0
    peak: int = 0  # tokens of longest prompts
    answered: int = 0  # calls whose output is known; `output` is theirs
    placeholders: int = 0  # tokens: the least that the other calls wrote
    inferred: int = 0  # agents of which the log has only a sum
    uncached: int = 0  # tokens of the prompts of agents that cache no history
    cached_start: int = 0  # tokens that those cache all the same, at the start of their first prompts

    @property
    def cost(self) -> Decimal:
        return self.input_cost + self.output_cost

    @property
    def even_turns(self) -> int:
        """How many turns, growing evenly from the first prompt to the longest, add up to the prompts."""
        return max(round(2 * self.prompt / (self.first + self.peak)), 1)

    def __add__(self, other: "Work") -> "Work":
        return Work(*map(add, structs.astuple(self), structs.astuple(other)))


@dataclass(slots=True)
class Agent:
    review: object
    role: str | None
    model: Model  # that which took most of its tokens
    tier: str | None
    span: tuple[float, float] | None  # the times of its first and last calls
    work: Work
    growth: list[tuple[int, int]]  # what each later turn added, and about how much a token of that cost


def agents_total(agents: Iterable[Agent]) -> Work:
    return reduce(add, (agent.work for agent in agents), Work())


def is_priced(turn: Turn) -> bool:
    return current_rates(turn) is not None


def agents_of(conversations: Sequence[Conversation]) -> list[Agent]:
    """Calls whose input has no price are left out.

    Where the log names no review, each role's first conversation is taken to be of one, its second of
    another, and so on.
    """
    agents: list[Agent] = []
    covered: dict[tuple[str | None, str], list[tuple[Agent, int]]] = {}  # with their calls that a sum covers
    seen: Tallies[str | None] = Tallies()
    for conversation in sorted(conversations, key=lambda one: one.turns[0].summed):
        turns = list(filter(is_priced, conversation.turns))
        if not turns:
            continue
        review, role = conversation.review, conversation.role
        if turns[0].summed and (holders := covered.get((review, turns[0].model.name))):
            _share_out(_sums(turns), holders)
        elif turns[0].prompt:
            seen[role] += review is None
            agents.append(agent := _agent(seen[role] if review is None else review, role, turns))
            if waiting := sum(turn.covered for turn in turns):
                covered.setdefault((review, agent.model.name), []).append((agent, waiting))
    return agents


def _agent(review: object, role: str | None, turns: Sequence[Turn]) -> Agent:
    tokens: Tallies[tuple[str, str | None]] = Tallies()
    for turn in turns:
        tokens[turn.model.name, turn.tier] += turn.prompt
    name, tier = max(tokens, key=tokens.__getitem__)
    model = next(turn.model for turn in turns if turn.model.name == name)
    work, first, last = _sums(turns), turns[0], turns[-1]
    work.agents = 1
    if first.summed:
        _infer_turns(work)
    else:
        work.first, work.first_read, work.peak = first.prompt, first.read, max(turn.prompt for turn in turns)
    stored = max(turn.stored for turn in turns)  # a breakpoint that never moves is within the first prompt
    if model.cache.kind == "breakpoint" and stored <= first.prompt < work.peak:
        work.uncached, work.cached_start = work.prompt, stored
    once = 0 if work.uncached else _READS_A_WRITE
    added = enumerate(later.prompt - turn.prompt for turn, later in pairwise(turns))
    growth = [(size, once + len(turns) - 1 - place) for place, size in added if size > 0]
    span = (first.at, last.at) if first.at and last.at else None
    return Agent(review, role, model, tier, span, work, [] if first.summed else growth)


def _sums(turns: Sequence[Turn]) -> Work:
    work = Work(calls=len(turns))
    for turn in turns:
        rates = current_rates(turn)
        assert rates is not None
        split = cost_at(rates, turn)
        work.input_cost += split.total - split.output
        work.output_cost += split.output
        work.add_tokens(turn.tokens)
        work.answered += turn.output is not None
        work.placeholders += turn.least_output if turn.output is None else 0
    return work


def _infer_turns(work: Work) -> None:
    """What a conversation did not read from the cache is about its last prompt."""
    work.peak = max(work.prompt - work.read, 1)
    work.first = min(work.peak, _USUAL_FIRST_PROMPT) if work.read else work.peak
    work.calls = work.even_turns
    work.answered *= work.calls
    work.inferred = 1


def _share_out(rest: Work, holders: Sequence[tuple[Agent, int]]) -> None:
    """A sum holds the output of calls that logged only a placeholder. Each agent takes its calls' share."""
    calls = sum(waiting for _, waiting in holders)
    for agent, waiting in holders:
        work = agent.work
        work.input_cost += rest.input_cost * waiting / calls
        work.output_cost += rest.output_cost * waiting / calls
        work.output += rest.output * waiting // calls
        work.answered = min(work.answered + waiting, work.calls)
