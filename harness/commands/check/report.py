"""What `check` found, as text, JSON, GitHub annotations and a job summary."""

from decimal import Decimal
from typing import Any

from msgspec import structs

from harness.commands.check.causes import CAUSES
from harness.commands.check.problems import Problem
from harness.commands.check.simulate import request_usage
from harness.commands.check.verdict import Check
from harness.core.call import Call
from harness.core.money import dollars
from harness.render.blocks import SIMULATED, Block, Bullets, Heading, Report, Table, Text, Title, section
from harness.render.words import count, first_few, opening, percent
from harness.support.text import defuse, plural, printable

_GROWTHS_SHOWN = 4


def check_report(result: Check) -> Report:
    several = sum(CAUSES[problem.cause].is_a_loss for problem in result.problems) > 1
    overlap = ["The savings may overlap, so do not add them up."] * several
    notes = Text(" ".join([*overlap, *result.notes, f"Prices: {result.prices}."]), "faint")
    data = {
        **opening("simulated"),
        "ok": result.ok,
        "problems": result.problems,
        "existing": result.existing,
        "tolerated": [structs.asdict(problem) | {"why": why} for problem, why in result.tolerated],
        "model": result.offer.model.name,
        "provider": result.offer.provider.name,
        "prices": result.prices,
        "currency": "USD",
        "series": result.series,
        "requests": result.requests,
        "reviews": result.reviews,
        "prefix_tokens": result.prefix_tokens,
        "cost": result.cost,
        "expected_cost": result.expected_cost,
        "mended_cost": result.mended_cost,
        "hit_rate": result.hit_rate and result.hit_rate._asdict(),
        "calls": [_call_data(call) for call in result.calls],
        "baseline": result.baseline,
        "later_turns_unseen": result.unseen_turns is not None,
        "sub_agents_unseen": result.unseen_sub_agents is not None,
        "coverage": "incomplete" if result.incomplete else "complete",
        "notes": [*_unseen(result), *_tolerated(result), *result.notes],
    }
    tolerated = _tolerated(result)
    detail: list[Block] = [
        Bullets(tolerated if first_few(tolerated) != tolerated else ()),
        _calls_table(result),
    ]
    return Report(
        data, [Title(_title(result)), Text(_basis(result), "faint"), *_findings(result), notes], detail=detail
    )


def _title(result: Check) -> str:
    return f"Cost and caching of {result.source}"


def _basis(result: Check) -> str:
    offers = ", ".join(f"{offer.model.name} at {offer.provider.name}" for offer in result.offers)
    return f"{SIMULATED} {plural(result.requests, 'request')} to {offers}."


def _findings(result: Check) -> list[Block]:
    existing = [" ".join([_named(p), *_price(p), f"Fix: {p.fix}"]) for p in result.existing]
    return [
        Text(_verdict(result), "strong" if result.ok else "alarm"),
        *(Text(gap, "alarm") for gap in _unseen(result)),
        Text(_cost(result)),
        *_comparison(result),
        *(
            block
            for problem in result.problems
            for block in section(
                f"{CAUSES[problem.cause].heading} ({problem.cause})", Bullets(_lines(problem))
            )
        ),
        *section("Existing problems, which the baseline has too", Bullets(existing)),
        *section("Notes", Bullets(first_few(_tolerated(result)))),
    ]


def _unseen(result: Check) -> list[str]:
    gaps = (result.incomplete, result.unseen_sub_agents, result.unseen_turns, result.unseen_repeats)
    return list(filter(None, gaps))


def _verdict(result: Check) -> str:
    if result.problems:
        return f"FAILED: {plural(len(result.problems), 'problem')}."
    if result.incomplete:
        return "INCOMPLETE: there is no verdict."
    if result.existing:
        return f"OK: no new problem. It shares {plural(len(result.existing), 'problem')} with the baseline."
    if result.hit_rate:
        low, mid, high = map(percent, result.hit_rate)
        return (
            f"OK: the cache can hit. The provider does not promise that it will: expect about {mid} of the"
            f" possible reads ({low} to {high})."
        )
    if any(request_usage(call).read for call in result.calls):
        return "OK: the requests read their shared text from the cache."
    return "OK: no problem was found, though nothing is read from the cache."


def _cost(result: Check) -> str:
    if result.cost is None and result.incomplete:  # not even a floor, since the bot may have been looping
        return "The cost of a review is unknown."
    if result.cost is None:
        known = sum(call.cost.low if call.cost.usd is None else call.cost.usd for call in result.calls)
        return "The cost of a review is unknown" + (
            f": at least {dollars(known / result.reviews)}." if known else "."
        )
    text = f"With the assumed output, one review costs about {dollars(result.expected_cost)}"
    if result.expected_cost != result.cost:
        text += f", or {dollars(result.cost)} if the cache always hits"
    if result.mended_cost is not None and result.mended_cost < result.cost:
        text += f", and would cost {dollars(result.mended_cost)} with its caching fixed"
    usages = [request_usage(call) for call in result.calls]
    prompt, read = sum(usage.prompt or 0 for usage in usages), sum(usage.read or 0 for usage in usages)
    return (
        f"{text}. Of {prompt:,} prompt tokens, {percent(read / max(prompt, 1))} can be read from the cache."
    )


def _comparison(result: Check) -> list[Block]:
    if (baseline := result.baseline) is None:
        return []
    text = f"The baseline, {baseline.source}, costs {dollars(baseline.cost)}{_change(baseline.increase)}."
    if baseline.cost is None:
        text = f"The cost of the baseline, {baseline.source}, is unknown."
    if baseline.turns_left_out:
        text = (
            f"Without the {plural(baseline.turns_left_out, 'tool turn')} that only one of the files has, this"
            f" one costs {dollars(baseline.compared_cost)}. {text}"
        )
    grew = [f"{one.what}: {one.before:,} to {one.after:,}" for one in baseline.grew[:_GROWTHS_SHOWN]]
    if grew:
        return [Text(f"{text} What grew:"), Bullets(grew)]
    is_whole = baseline.increase is not None and not result.unseen_repeats
    return [Text(f"{text} Nothing grew." if is_whole else text)]


def _change(share: Decimal | None) -> str:
    if share is None:
        return ""
    return f", so the change is {share:+.1%}" if round(share, 3) else ", which is the same to within 0.1%"


def _tolerated(result: Check) -> list[str]:
    return [
        " ".join([_named(problem), *_price(problem), f"This does not fail the check, since {why}."])
        for problem, why in result.tolerated
    ]


def _named(problem: Problem) -> str:
    return f"{CAUSES[problem.cause].heading} ({problem.cause}). {_message(problem)}"


def _message(problem: Problem) -> str:
    looks_like = f" The difference looks like {problem.looks_like}." if problem.looks_like else ""
    others = len(problem.requests) - 1
    return (
        problem.message
        + looks_like
        + (f" The same holds for {plural(others, 'more request')}." if others > 0 else "")
    )


def _price(problem: Problem) -> list[str]:
    if problem.per_review is None:
        return []
    monthly = "" if problem.per_month is None else f", or {dollars(problem.per_month)} a month"
    what = "The excess is" if CAUSES[problem.cause].kind == "limit" else "It wastes"
    return [f"{what} an estimated {dollars(problem.per_review)} a review{monthly}."]


def _lines(problem: Problem) -> list[str]:
    texts = [
        f"Request {problem.earlier} has {problem.expected!r}",
        f"Request {problem.request} has {problem.found!r}",
    ]
    return [
        _message(problem),
        *(texts if problem.expected is not None else ()),
        *_price(problem),
        f"Fix: {problem.fix}",
    ]


def _call_data(call: Call) -> dict[str, Any]:
    usage = request_usage(call)
    return {
        "model": call.model,
        "turn": call.turn,
        "prompt_tokens": usage.prompt,
        "cached_tokens": usage.read,
        "cache_write_tokens": usage.written,
        "output_tokens": usage.output,
        "cost": call.cost.usd,
    }


def _calls_table(result: Check) -> Table:
    rows = []
    for number, call in enumerate(result.calls, 1):
        model, *counts, cost = _call_data(call).values()
        rows.append([str(number), model, *map(count, counts), dollars(cost)])
    return Table(["request", "model", "turn", "prompt", "read", "written", "output", "cost"], rows, left=2)


def annotations(result: Check) -> list[str]:
    """Workflow commands, in which a percent sign, and in properties a colon or comma, must be escaped."""

    def escape(text: str, also: str = "") -> str:
        return defuse(printable(text)).translate({ord(mark): f"%{ord(mark):02X}" for mark in "%" + also})

    levels = [("error", problem) for problem in result.problems]
    levels += [("notice", problem) for problem in (*result.existing, *(p for p, _ in result.tolerated))]
    lines = [
        f"::{level} file={escape(result.source, ':,')},line={problem.line or 1},title={problem.cause}::"
        + "%0A".join(map(escape, _lines(problem)))
        for level, problem in levels
    ]
    found = f"{plural(len(result.problems), 'problem')} in {plural(result.requests, 'request')}"
    unseen = [f"::warning title=harness check::{escape(gap)}" for gap in _unseen(result)]
    return [f"{SIMULATED} {found}. {_cost(result)}", *unseen, *lines]


def job_summary(result: Check) -> str:
    from harness.render.files import markdown

    return markdown([Heading(_title(result)), Text(_basis(result)), *_findings(result)], "") + "\n"
