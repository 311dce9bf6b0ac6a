"""Rows that sum other rows. A sum is never added to its calls: only what it holds beyond them is kept."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from math import inf
from operator import attrgetter
from typing import NamedTuple

from msgspec import structs

from harness.core.usage import TokenSum, Usage
from harness.logs.batch import Batch
from harness.logs.call import LoggedCall, finality
from harness.logs.same_id import TWIN_SECONDS
from harness.prices.forms import plain_name

UNITEMISED = "not itemised"  # stands for the agent of what only a sum shows
WITH_SUB_AGENTS = ("claude-code", "claude-agent-sdk", "gemini-cli")  # the formats whose sums include theirs
_LAST_ANSWER_SECONDS = 600
_GATEWAYS = ("litellm", "bedrock-invocation-log")  # they see a bot's calls, and not its sessions
_MAY_BE_AT_GATEWAY = "it sums calls that the gateway's log may hold too. Audit the two logs apart"
_SEVERAL_TIERS = "it sums calls on several tiers or in several regions, and does not say how they divide"


class Amount(TokenSum, gc=False):
    searches: int = 0
    calls: int = 0
    unended: int = 0
    longest: int = 0
    first: float = inf
    last: float = -inf
    terms: set[tuple[str | None, str | None]] = set()  # the tiers and regions of the unended calls

    def add_call(self, usage: Usage, time: float | None) -> None:
        prompt, read, write, long = (
            usage.prompt or 0,
            usage.read or 0,
            usage.write or 0,
            usage.write_long or 0,
        )
        self.fresh += prompt - read - write - long
        self.read += read
        self.write += write
        self.write_long += long
        self.searches += usage.web_searches
        self.calls += 1
        if usage.output is None:
            self.unended += 1
            self.terms.add((usage.tier, usage.region))
        else:
            self.output += usage.output
        if prompt > self.longest:
            self.longest = prompt
        if time and time > self.last:
            self.last = time
        if time and time < self.first:
            self.first = time

    def add(self, other: "Amount") -> None:
        self.add_tokens(other)
        self.searches += other.searches
        self.calls += other.calls
        self.unended += other.unended
        self.longest = max(self.longest, other.longest)
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.terms |= other.terms


# By the scope of a sum, or else by format and review; then by model.
Amounts = dict[tuple[str | tuple[str, str | None], str | None], Amount]


class Scopes(NamedTuple):
    """The sessions, threads and traces that have sums."""

    names: Mapping[str, str]  # each with the name that it shares with its forks
    ends: Mapping[str, float]  # where it is known, the time from which no call is in its sums
    formats: Set[str]  # of the sums

    def of(self, call: LoggedCall) -> list[str]:
        return [
            self.names[scope]
            for scope in call.summed_in
            if scope in self.names and (call.at or 0) < self.ends.get(scope, inf)
        ]

    def amounts(self, batch: Batch) -> Amounts:
        amounts: Amounts = defaultdict(Amount)
        for call in batch.calls():
            if call.usage and not call.doubt:
                for scope in (scopes := self.of(call)):
                    amounts[scope, call.model].add_call(call.usage, call.at)
                if not scopes and call.format not in self.formats:
                    amounts[(call.format, call.review), call.model].add_call(call.usage, call.at)
        return amounts


def largest(sums: Iterable[LoggedCall]) -> list[LoggedCall]:
    """Of several sums with one id and model, the later holds the earlier."""
    kept: dict[object, LoggedCall] = {}
    for one in sums:
        earlier = kept.setdefault((one.id, one.model), one)
        if earlier is not one and _extent(one) > _extent(earlier):
            kept[one.id, one.model] = one
    return sorted(kept.values(), key=attrgetter("part", "line"))


def _extent(one: LoggedCall) -> tuple[object, ...]:
    return (one.usage and one.usage.prompt) or 0, finality(one)


def scopes_of(sums: Sequence[LoggedCall], kin: Iterable[Set[str]], roots: Mapping[str, str]) -> Scopes:
    """Sessions that share calls are one scope, since nothing says whose totals a shared call is in."""
    ends: dict[str, float] = {}
    for one in sums:
        for scope in one.summed_in:
            end = one.until or inf
            ends[scope] = max(ends.get(scope, end), end)
    families: dict[str, set[str]] = {}
    for sessions in kin:
        family = set().union(*(families.get(session, {session}) for session in sessions if session in ends))
        families |= dict.fromkeys(family, family)
    names = {scope: scope for scope in ends} | {scope: min(family) for scope, family in families.items()}
    with_sub_agents = {scope for one in sums if one.format in WITH_SUB_AGENTS for scope in one.summed_in}
    names |= {session: names[root] for session, root in roots.items() if root in with_sub_agents}
    return Scopes(names, ends, {one.format for one in sums})


class Reconciled:
    def __init__(self, sums: Sequence[LoggedCall], scopes: Scopes, parts: Iterable[Amounts]) -> None:
        self.rest: list[LoggedCall] = []  # what the sums hold and no call does
        # By the scope and model of the calls that a sum holds, the model's id as it was billed.
        self.holders: dict[tuple[str, str | None], str | None] = {}
        held: dict[object, dict[str | None, Amount]] = defaultdict(lambda: defaultdict(Amount))
        for amounts in parts:
            for (owner, model), amount in amounts.items():
                held[owner][model].add(amount)
        by_scope: dict[str | None, list[LoggedCall]] = defaultdict(list)
        for one in sorted(sums, key=lambda one: (one.time or 0, one.review or "")):
            own_scopes = one.summed_in
            by_scope[scopes.names[own_scopes[0]] if own_scopes else None].append(one)
        for scope, own in by_scope.items():
            if scope is not None and scope in held:
                self._reconcile(scope, own, held[scope])
            else:
                self.rest += own
        foreign = {owner: models for owner, models in held.items() if isinstance(owner, tuple)}
        self.rest = _not_logged_elsewhere(self.rest, foreign) if foreign else self.rest

    def _reconcile(self, scope: str, sums: list[LoggedCall], seen: dict[str | None, Amount]) -> None:
        groups: dict[str | None, list[LoggedCall]] = {}
        for one in sums:
            groups.setdefault(one.model if one.of_one_model else None, []).append(one)
        totals = {name: _total(group) for name, group in groups.items()}
        held = {name: Amount() for name in groups}
        models: dict[str | None, list[str | None]] = {name: [] for name in groups}
        # Sums and replies may spell a model differently. Those that match by name are placed first.
        for model in sorted(seen, key=lambda model: (not _namesakes(model, groups), model or "")):
            unheld = {
                name: totals[name].prompt - held[name].prompt for name in _namesakes(model, groups) or groups
            }
            name = max(unheld, key=lambda name: unheld[name])
            if _namesakes(model, groups) or unheld[name] >= seen[model].prompt:
                held[name].add(seen[model])
                models[name].append(model)
        for name, group in groups.items():
            if not held[name].calls:
                self.rest += group
            elif held[name].prompt <= totals[name].prompt:  # otherwise it is an earlier total, and says less
                self.holders |= {(scope, model): name or model for model in models[name]}
                self.rest += _beyond(group, totals[name], held[name])


def _total(sums: Iterable[LoggedCall]) -> Amount:
    total = Amount()
    for one in sums:
        total.add_call(one.usage or Usage(), one.time)
    return total


def _namesakes(model: str | None, names: Iterable[str | None]) -> list[str | None]:
    """The sums that are of this model, by their names. One with no name is of every model."""
    if model in names:
        return [model]
    return [name for name in names if name is None or (model and same_model(model, name))]


def same_model(in_reply: str, in_sum: str) -> bool:
    """A reply may add the snapshot's date. A sum may add a cloud's prefix, or the size of the window."""
    return plain_name(in_reply) == plain_name(in_sum)


def _beyond(group: list[LoggedCall], total: Amount, held: Amount) -> list[LoggedCall]:
    """What the sums hold and their calls do not."""
    last = group[-1]
    usage = last.usage or Usage()
    prompt, output = total.prompt - held.prompt, max(total.output - held.output, 0)
    if not prompt and not output:
        return []
    read = min(max(total.read - held.read, 0), prompt)
    written = min(max(total.written - held.written, 0), prompt - read)
    long = min(max(total.write_long - held.write_long, 0), written)
    tier, region = next(iter(held.terms)) if len(held.terms) == 1 else (None, None)
    rest = structs.replace(
        usage,
        prompt=prompt,
        fresh=prompt - read - written,
        read=None if usage.read is None and prompt else read,
        write=None if usage.write is None and prompt else written - long,
        write_long=None if usage.write_long is None else long,
        output=output,
        reasoning=None,
        tier=tier or usage.tier,
        region=region or usage.region,
        web_searches=max(total.searches - held.searches, 0),
        summed=True,
        unpriced=_SEVERAL_TIERS if len(held.terms) > 1 else usage.unpriced,
    )
    counts = [one.requests for one in group]
    return [
        structs.replace(
            last,
            usage=rest,
            requests=None if None in counts else max(sum(filter(None, counts)) - held.calls, 1),
            role=last.role or UNITEMISED,
            longest=held.longest if held.unended else 0,
        )
    ]


def _not_logged_elsewhere(
    sums: list[LoggedCall], foreign: Mapping[tuple[str, str | None], Mapping[str | None, Amount]]
) -> list[LoggedCall]:
    """Without those that another log's calls add up to. One that a gateway's may hold is marked."""
    reviews: dict[tuple[str, int, int], int] = defaultdict(int)  # how many have each model and size
    wholes: dict[str, dict[str, Amount]] = defaultdict(lambda: defaultdict(Amount))  # by model and format
    for (format, _), models in foreign.items():
        for model, amount in models.items():
            for name in {plain_name(model or ""), ""}:  # a sum that names no model may be of any
                wholes[name][format].add(amount)
                reviews[name, amount.prompt, amount.output] += 1
    by_model: dict[str, list[LoggedCall]] = defaultdict(list)
    for one in sums:
        name, own = plain_name(one.model or ""), _total([one])
        if reviews.get(key := (name, own.prompt, own.output)):
            reviews[key] -= 1
        else:
            by_model[name].append(one)
    kept = []
    for name, group in by_model.items():
        total = _total(group)
        if all(
            (calls.prompt, calls.output) != (total.prompt, total.output) for calls in wholes[name].values()
        ):
            at_gateways = [calls for format, calls in wholes[name].items() if format in _GATEWAYS]
            kept += [
                structs.replace(one, doubt=_MAY_BE_AT_GATEWAY)
                if any(_may_hold(calls, one) for calls in at_gateways)
                else one
                for one in group
            ]
    return kept


def _may_hold(calls: Amount, one: LoggedCall) -> bool:
    own = _total([one])
    large = calls.prompt >= own.prompt and calls.output >= own.output and calls.written >= own.written
    return large and (
        not one.time or calls.first - TWIN_SECONDS <= one.time <= calls.last + _LAST_ANSWER_SECONDS
    )
