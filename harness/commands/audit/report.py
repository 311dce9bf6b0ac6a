"""The account that `audit` gives: the bill, then why it moved and where it went."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice

from harness.commands.audit.change import causes_table, change_blocks, daily_chart
from harness.commands.audit.data import COSTLIEST, audit_data, audit_rows, cache_saving, reported_tokens
from harness.commands.audit.rounds import rounds_sections, rounds_sentence
from harness.core.money import dollars
from harness.render.blocks import Block, Bullets, Report, Table, Text, Title, section
from harness.render.words import NONE, bounds, count, first_few, notice, percent, statement
from harness.spend.bill import Audit
from harness.spend.pricing import PLACEHOLDER
from harness.spend.subtotals import Reason, Subtotal
from harness.summary.bill import bill_amount, dated_days, headline, spend_text, subject
from harness.support.text import plural, shorten

_FEW = 3  # of each list, in a terminal
_ASKED = 15  # rows of a table that the user asked for
_MOST = 500  # rows of any table; the CSV has them all


def audit_report(result: Audit) -> Report:
    prices = f" Prices: {result.prices}." if result.prices else ""
    basis = "Simulated, on a made-up log." if result.made_up else notice(result.basis)
    change = change_blocks(result)
    leads = any(isinstance(block, Text) and block.tone == "strong" for block in change[:1])
    lead, *rest = [*change, Text(headline(result))] if leads else [Text(headline(result), "strong"), *change]
    top: list[Block] = [Title(f"The bill of {subject(result)}"), Text(basis + prices, "faint"), lead]
    shares = _shares("model", result.lines.get("model", {})), _shares("agent", result.agents)
    if said := " ".join(filter(None, [_per_review(result), *shares, _failures(result)])):
        rest.append(Text(said))
    if re_reviews := rounds_sentence(result):
        rest.append(Text(re_reviews))
    read, detail = _what_was_read(result), _detail(result)
    hint = Text(f"{read} --verbose shows more.", "faint")
    causes = _main_causes(result)
    notes = first_few(result.notes, max(_FEW + 2 - len(causes), 2))
    summary = [*top, *rest, *_short_tables(result), Bullets([*causes, *notes]), hint]
    advisable = result.tokens and result.lines.get("model")
    closing = [Text("Next: harness advise, on the same logs, says what to change.")] if advisable else []
    page = [
        *top,
        *daily_chart(result),
        *rest,
        *section("What to do", *closing),
        *detail,
        *section("Notes", Bullets(result.notes)),
        Text(read, "faint"),
    ]
    verbose = [*section("Notes", Bullets(result.notes if notes != result.notes else [])), *detail]
    return Report(audit_data(result), summary, verbose, page, _alarms(result), audit_rows(result), closing)


def _per_review(result: Audit) -> str | None:
    if (figures := result.per_review) is None or not figures.p95:
        return None
    floor = "at least " if any(line.unresolved for line in result.reviews.values()) else ""
    name, costliest = next(iter(result.reviews.items()))
    its_cost = f"{shorten(name, 40)}, cost {floor}{dollars(costliest.low)}."
    if len(result.reviews) == 1:
        return f"One {result.unit}, {its_cost}"
    mean, median, p95 = map(dollars, figures)
    return (
        f"Over {plural(len(result.reviews), result.unit)}, one costs {floor}{mean} on average"
        f" (median {median}, p95 {p95}). The most expensive, {its_cost}"
    )


def _shares(name: str, lines: Mapping[str, Subtotal]) -> str | None:
    whole = sum(line.low for line in lines.values())
    if not whole or (len(lines) == 1 and name != "model"):
        return None
    shares = [
        f"{shorten(value, 32)} {'unknown' if line.is_unknown else percent(line.low / whole)}"
        for value, line in islice(lines.items(), _FEW + 2)
    ]
    if len(lines) > len(shares):
        shares.append(f"and {len(lines) - len(shares):,} more")
    by = "Known spend by" if any(line.is_unknown for line in lines.values()) else "By"
    return f"{by} {name}: {', '.join(shares)}."


def _failures(result: Audit) -> str | None:
    totals = result.totals
    if result.tokens is None and totals.per_success is not None:
        each, passed = (
            bill_amount(result, totals.per_success),
            bill_amount(result, totals.successful_task_mean),
        )
        return f"Cost per success, failures included: {each}; mean cost of the successful tasks: {passed}."
    return f"Failed calls cost {bill_amount(result, totals.lost)}." if totals.lost else None


def _short_tables(result: Audit) -> list[Block]:
    """Those that the user asked for, or else the latest days."""
    if result.by:
        return [_table(result, name, result.lines[name], _ASKED) for name in result.by]
    days = result.lines.get("day")
    return [_table(result, "day", days, _FEW + 1)] if days and result.totals.low else []


def _table(result: Audit, name: str, lines: Mapping[str, Subtotal], most: int) -> Table:
    """Lines past `most` are shown as one."""
    listed = list(islice(lines.items(), most + 1))
    if len(lines) > len(listed):
        rest = Subtotal()
        for line in islice(lines.values(), most, None):
            rest.add(line)
        others = "earlier" if name == "day" and lines == dated_days(result) else "more"
        listed[most] = f"{len(lines) - most:,} {others}", rest
    floor = any(line.unresolved for _, line in listed)
    columns: dict[str, Callable[[Subtotal], str]] = {}
    columns["calls" if result.counted and result.tokens else "records"] = lambda line: count(line.calls)
    if floor:
        columns["unknown"] = lambda line: count(line.unresolved)
    if result.tokens:
        columns["cached"] = lambda line: NONE if line.cached_share is None else percent(line.cached_share)
    columns["at least" if floor else "spend"] = lambda line: spend_text(result, line)
    return Table(
        [name, *columns], [[value, *(cell(line) for cell in columns.values())] for value, line in listed]
    )


def _main_causes(result: Audit) -> list[str]:
    """The headline has told of the placeholders."""
    lines = _unresolved({why: reason for why, reason in result.reasons.items() if why != PLACEHOLDER})
    return lines if len(lines) <= _FEW else [*lines[:_FEW], f"And {plural(len(lines) - _FEW, 'more cause')}."]


def _unresolved(reasons: Mapping[str, Reason]) -> list[str]:
    """One line for each cause, the commonest first."""
    lines = []
    for why, reason in sorted(reasons.items(), key=lambda pair: -pair[1].count):
        span = f" ({bounds(reason.low, reason.high)})" if reason.low else ""
        lines.append(f"{_places(reason)}: {why}{span}.".replace("?.", "?"))
        if "no cache-write count" in why:
            lines[-1] += " If they wrote nothing, add --assume-no-writes."
    return lines


def _places(reason: Reason) -> str:
    said = file = reason.places[0][0]
    numbers = [str(line) for name, line in reason.places if name == file and line]
    if numbers:
        said += f", {'line' if len(numbers) == 1 else 'lines'} {', '.join(numbers)}"
    more = reason.count - max(len(numbers), 1)
    return f"{said} and {more:,} more" if more else said


def _what_was_read(result: Audit) -> str:
    said, formats = f"Read {plural(len(result.sources), 'file')}", result.formats
    if formats:
        said += f" ({', '.join(formats)})" if len(formats) <= _FEW else f" in {len(formats)} formats"
    if result.copies:
        said += (
            f" and passed over {result.copies:,} earlier {'copy' if result.copies == 1 else 'copies'} of them"
        )
    if result.merged:
        said += f"; merged {plural(result.merged, 'duplicate row')}"
    if formats and result.skipped:
        said += f"; {plural(result.skipped, 'row')} held no call"
    return f"{said}."


def _detail(result: Audit) -> list[Block]:
    blocks: list[Block] = []
    if result.comparison and result.comparison.causes:
        blocks += section("Why the bill moved", causes_table(result.comparison, result.unit))
    blocks += rounds_sections(result)
    if len(result.reviews) > 1:
        blocks += section(
            f"The most expensive {result.unit}s", _table(result, result.unit, result.reviews, COSTLIEST)
        )
    for name, lines in ({"agent": result.agents} | result.lines).items():
        blocks += section(f"Spend by {name}", _table(result, name, lines, _MOST))
    blocks += _cache(result)
    blocks += section("What could not be priced", Bullets(_unresolved(result.reasons)[:_MOST]))
    return blocks + _statement(result)


def _statement(result: Audit) -> list[Block]:
    totals, sources = result.totals, result.sources
    if len(sources) > COSTLIEST:
        sources = [*sources[:_FEW], f"and {len(sources) - _FEW:,} more"]
    left_out = "calls that the log does not hold, taxes, discounts and subscriptions"
    replies = "a reply that ended normally, whether or not the review is good"
    return statement(
        totals,
        cut_off=result.latest,
        sources=sources,
        currency=result.currency,
        included="every attempt in the sources, failed ones too" + (", each once" if result.tokens else ""),
        left_out=left_out + (", and what could not be priced" if totals.unresolved else ""),
        criterion=replies if result.tokens else "an attempt whose verdict is pass",
        to_check=["What could not be priced."] if totals.unresolved else [],
        judged=result.judged,
    )


def _cache(result: Audit) -> list[Block]:
    tokens, split = result.tokens, result.split
    if tokens is None or split is None or not tokens.calls:
        return []
    parts = zip(
        reported_tokens(result).items(), (split.fresh, split.read, split.write, split.output), strict=True
    )
    rows = [
        [name.replace("_", " "), count(n), dollars(cost if split.total else None)]
        for (name, n), cost in parts
    ]
    if tokens.early_output:
        rows[-1][1] += f" + {tokens.early_output:,} in unfinished answers"
    others = {"search fees": split.fees, "provider's own charge": result.by_charge.known}
    rows += [[name, NONE, dollars(cost)] for name, cost in others.items() if cost]
    return section(
        "Tokens and cache",
        Table(["kind", "tokens", "cost"], rows),
        Bullets(list(_cache_facts(result))),
    )


def _cache_facts(result: Audit) -> Iterable[str]:
    tokens, saving, (writes, written, wasted) = result.tokens, cache_saving(result), result.unread
    if tokens and tokens.with_read:
        yield (
            f"{percent(result.hit_rate, 1)} of prompt tokens were read from the cache. Of the"
            f" {tokens.with_read:,}"
            f" calls that report cache reads, {percent(tokens.hits / tokens.with_read, 1)} had a hit."
        )
    else:
        yield "No call reports its cache reads, so the share that was cached is unknown."
    if saving is None:
        yield "What caching saved is unknown, since not every call was priced from its tokens."
    else:
        yield (
            f"Caching {'saved' if saving >= 0 else 'lost'} {dollars(abs(saving))} against the same tokens"
            " with no cache."
        )
    if tokens and tokens.with_write:
        yield (
            f"{dollars(wasted)} went on {plural(writes, 'cache write')} of {written:,} tokens that no"
            " logged call"
            f" read. A write counts as read if a later call on its model read a prefix of"
            " that size."
        )


def _alarms(result: Audit) -> list[str]:
    asked = f"--min-hit-rate asks for {percent(result.min_hit_rate, 2)}"
    if result.gate_failed:
        share = percent(result.hit_rate, 2)
        if result.hit_rate is None:
            share = "unknown, since no call reports a read count"
        return [f"Cache guard: the cached share is {share}; {asked}."]
    if result.last_week_failed:
        return [
            f"Warning: the whole log passes, but in the last seven days the cached share is"
            f" {percent(result.last_week.cached_share, 2)} over {result.last_week.calls:,} calls; {asked}."
            " Add --since 7d to gate on them."
        ]
    return []
