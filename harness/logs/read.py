"""A bot's logs, as they are, read into calls. `read_log` is the way in, and runs each stage in turn."""

import os
from collections.abc import Iterable, Mapping, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from harness.logs.call import LoggedCall
from harness.logs.collected import CallIndex, Collected, RowCounts
from harness.logs.collector import ReadOptions
from harness.logs.completion import Completion
from harness.logs.fields import maps_counts, read_fields, require_found
from harness.logs.files import find_sources
from harness.logs.gaps import Gap, missing_pages
from harness.logs.inventory import Places, take_inventory
from harness.logs.log import Log as Log
from harness.logs.log import is_worth_workers
from harness.logs.mentions import Mention, Mentions
from harness.logs.merge import best_units, merge_copies
from harness.logs.models import Listings
from harness.logs.names import respellings
from harness.logs.period import Period, When, period_of_log, read_period
from harness.logs.pull_requests import PullRequests
from harness.logs.running import Increments
from harness.logs.sums import WITH_SUB_AGENTS, Reconciled, Scopes, largest, scopes_of
from harness.logs.workers import read_sources
from harness.prices.book import Book
from harness.support.bundled import SAMPLE_LOG
from harness.support.progress import Progress, quiet
from harness.support.workers import spread

# The calls of a sub-agent whose log is missing: the median of recorded reviewers.
_SUB_AGENT_CALLS = 12


class _Sums(NamedTuple):
    whole: list[LoggedCall]  # each once
    scopes: Scopes
    reconciled: Reconciled
    rows: RowCounts


def read_log(
    paths: str | os.PathLike[str] | Iterable[str | Path],
    book: Book,
    *,
    model: str | None = None,
    fields: Mapping[str, str] | Iterable[str] = (),
    by: Sequence[str] = (),
    since: When | None = None,
    until: When | None = None,
    reprice_ledgers: bool = False,
    progress: Progress = quiet,
) -> Log:
    """Read files, folders or `-`, in any mixture of formats.

    `model` is for rows that name none, `fields` is the user's mapping, and each call's `groups` holds its
    values of the paths in `by`.
    """
    # A mistake is better found before a gigabyte is read.
    if model is not None:
        book.model(model)
    read_period(since, until, 0)
    mapping = read_fields(fields)

    named = list(map(str, [paths] if isinstance(paths, str | os.PathLike) else paths))
    sources = find_sources(named)
    collected, contents = read_sources(sources, ReadOptions(mapping, by, set()), progress)
    inventory = take_inventory(contents, book if reprice_ledgers else None, by)
    index, mentions, listings = collected.index, collected.mentions, Listings(book, model)

    merged = merge_copies(collected, listings.find, inventory.places)
    sums = _settle_sums(collected, merged.kin)
    recorded = [call for _, run in inventory.runs.values() for call in run.calls]
    period = _period(since, until, index, [*sums.whole, *recorded])

    roots = {} if "review" in mapping else mentions.roots()
    pull_requests = _pull_requests(index, sums.whole, roots, period, is_mapped="pr" in mapping)
    as_requested = {names for names in index.renamed if listings.is_priced_as_requested(*names)}
    models = index.models | {(one.model, one.provider) for one in sums.reconciled.rest}
    # A read count that is not mapped is unknown, whoever the provider is.
    may_omit_reads = "read" in mapping or not maps_counts(mapping)
    omits_reads = may_omit_reads and (index.lacks_read_count or bool(sums.whole))
    roles = {agent: task.role for agent, task in mentions.tasks.items()}
    of_sums = (name for one in sums.whole for name in (one.agent, one.role))
    respelled = respellings({*index.names, *roles.values(), *of_sums})
    described = {task.role for task in mentions.tasks.values() if task.is_named_by_description}
    typed = {respelled.get(role, role) for role in set(roles.values()) - described}
    completion = Completion(
        listings=listings.of(_names_to_price(models, as_requested, sums), omitted=omits_reads),
        roots=roots,
        roles=roles,
        respellings=respelled,
        scopes=sums.scopes,
        holders=sums.reconciled.holders,
        period=period,
        maps_calls=maps_counts(mapping),
        as_requested=as_requested,
        pull_requests=pull_requests if "pr" in by else None,
    )
    rest = completion.completed([structs.replace(one, stated=None) for one in sums.reconciled.rest])

    sub_agents, unlogged = _absent(mentions, sums, period)
    gaps = [*inventory.gaps, *_gaps_of(sub_agents, inventory.places), *missing_pages(inventory.pages)]
    if collected.units or gaps:
        require_found(mapping, collected.fields)

    rows = RowCounts(merged=merged.rows, skipped=inventory.skipped_rows)
    rows.add(collected.rows)
    rows.add(sums.rows)
    return Log(
        named=named,
        book=book,
        is_repriced=reprice_ledgers,
        fields=mapping,
        period=period,
        unused_model=None if any(name is None for name, _ in models) else model,
        files=inventory.logs,
        ignored=inventory.ignored,
        copies=inventory.copies,
        made_up=sum(Path(source.path).name == SAMPLE_LOG.name for source in sources),
        places=inventory.places,
        units=best_units(collected.units),
        rows=rows,
        attempts=inventory.attempts,
        runs=list(inventory.runs.values()),
        batches=collected.batches,
        completion=completion,
        last_calls=rest + [call for call in recorded if period.may_hold(call.at)],
        has_calls=bool(collected.size or collected.snapshots),
        stated_sums=completion.completed([one for one in sums.whole if one.stated]),
        aliases=listings.aliases(as_requested),
        pull_requests=pull_requests,
        descriptions={respelled.get(role, role) for role in described} - typed,
        gaps=gaps,
        unlogged=unlogged,
    )


def _settle_sums(collected: Collected, kin: Iterable[frozenset[str]]) -> _Sums:
    """Each sum once, and what it holds beyond the calls. `kin` are sessions that share calls."""
    distinct, increments = largest(collected.sums), Increments(collected.snapshots)
    # A rollout has every call of its thread. The total of a fork has its parent's too.
    with_a_log = collected.mentions.with_a_log
    sums = [one for one in distinct if one.format != "codex-exec" or with_a_log.isdisjoint(one.summed_in)]
    sums += increments.sums()
    scopes = scopes_of(sums, kin, collected.mentions.roots())
    batches = collected.batches if sums else []
    amounts = spread(scopes.amounts, batches, worth_it=is_worth_workers(collected.size), picklable=True)
    repeats = len(collected.sums) - len(distinct) + increments.repeats
    rows = RowCounts(merged=repeats, no_lifetime=increments.without_lifetime)
    return _Sums(sums, scopes, Reconciled(sums, scopes, amounts), rows)


def _period(since: When | None, until: When | None, index: CallIndex, others: Iterable[LoggedCall]) -> Period:
    """`others` are the calls and sums that the index lacks."""
    times = [*index.review_ends.values(), *filter(None, (call.time for call in others))]
    return period_of_log(since, until, min([index.earliest, *times]), max(times, default=0))


def _pull_requests(
    index: CallIndex, sums: Sequence[LoggedCall], roots: Mapping[str, str], period: Period, *, is_mapped: bool
) -> PullRequests:
    mapped = None
    if is_mapped:
        own = {one.review: one.pr for one in sums if one.review and one.pr} | index.pull_requests
        of_sub_agents = {roots[review]: own[review] for review in own.keys() & roots.keys()}
        mapped = of_sub_agents | own
    if not period.has_earlier_calls:
        return PullRequests(mapped)
    ends = dict(index.review_ends)
    for one in sums:
        ends[one.review] = max(ends.get(one.review, 0), one.time or inf)
    earlier = [review for review, end in ends.items() if end < period.start and review not in roots]
    return PullRequests(mapped, earlier)


def _names_to_price(
    models: set[tuple[str | None, str | None]],
    as_requested: Iterable[tuple[str | None, str | None, str]],
    sums: _Sums,
) -> set[tuple[str | None, str | None]]:
    """Each model, with its provider, that a call may have once it is completed."""
    billed = set(sums.reconciled.holders.values())
    return {
        *models,
        *((requested, provider) for _, provider, requested in as_requested),
        *((one.model, one.provider) for one in sums.whole),
        *((name, provider) for name in billed for _, provider in models),
    }


def _absent(mentions: Mentions, sums: _Sums, period: Period) -> tuple[list[Mention], list[Mention]]:
    """The sub-agents and the unlogged calls that rows tell of, and that no row and no sum holds."""
    whole = {scope for one in sums.whole if one.format in WITH_SUB_AGENTS for scope in one.summed_in}

    def is_absent(told: Mention) -> bool:
        is_summed = told.scope in whole and (told.at or 0) < sums.scopes.ends[told.scope or ""]
        return period.may_hold(told.at) and not is_summed

    sub_agents = filter(is_absent, mentions.sub_agents_with_no_log())
    return list(sub_agents), list(filter(is_absent, mentions.unlogged.values()))


def _gaps_of(sub_agents: Iterable[Mention], places: Places) -> list[Gap]:
    why = "it starts a sub-agent whose calls are in none of the files"
    gaps = []
    for told in sub_agents:
        file, before = places[told.part]
        gaps.append(Gap(file, before + told.line, why, told.calls or _SUB_AGENT_CALLS, told.source, told.at))
    return gaps
