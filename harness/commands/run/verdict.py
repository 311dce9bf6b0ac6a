"""A run's verdict and guard, in words."""

from decimal import Decimal

from harness.bot.modes import MODES, Design
from harness.commands.run.findings import Findings
from harness.core.money import dollars
from harness.render.blocks import Block, Text
from harness.render.words import design_name, values_text
from harness.simulate.ranking import can_win
from harness.summary.today import TODAY_BASES, against_today
from harness.support.text import plural


def cost_of(result: Findings, design: Design) -> Decimal:
    return result.outcomes[design].cost or Decimal(0)


def why_too_close(result: Findings) -> str | None:
    """Why the winner is too close to call, if it is."""
    if result.upset:
        return f"{design_name(result.upset.rival)} is cheaper when {values_text(result.upset.values)}"
    ranking = result.ranking
    if ranking and ranking.runner_up and result.ledger.header.basis == "live":
        high, low = result.outcomes[ranking.winner].high, result.outcomes[ranking.runner_up].low
        if high is not None and low is not None and high >= low:
            return "their 95% intervals over the repeats overlap"
    return None


def verdict_blocks(result: Findings) -> list[Block]:
    ranking = result.ranking
    if ranking is None:
        if not all(review.whole for review in result.reviews) or result.totals.coverage != "complete":
            why = "results are incomplete, failed or cut off"
        elif result.ledger.priced:
            why = "the designs that ran are for reference only. Add --mode all"
        else:
            why = "a local model has no price"
        return [Text(f"No verdict: {why}.", "strong")]
    best = result.best or ranking.winner
    other = ranking.runner_up if best == ranking.winner else ranking.winner
    support = [_input_side(result, best, other)] if other else []
    if other and (any(support) or not _adds_nothing(result, best, other)):
        support.insert(0, _against(result, best, other))
    if loses := MODES[ranking.winner.mode].loses:
        support.append(f"In {ranking.winner.mode} mode {loses}. harness bench measures what they miss.")
    support.append(_quicker(result))
    said = " ".join(filter(None, support))
    return [Text(f"Verdict: {_claim(result, best)}.", "strong"), *([Text(said)] if said else [])]


def _quicker(result: Findings) -> str:
    """The default series test the cache, and are not the ones to ship."""
    design = result.recommended
    if design is None or design.series != "warm" or design._replace(series="staggered") in result.outcomes:
        return ""
    return "--series staggered gets the same cache reads in less time." if result.checked > 1 else ""


def _claim(result: Findings, best: Design) -> str:
    cost, today = cost_of(result, best), result.today
    claim = f"{design_name(best)} costs {dollars(cost)} a review"
    if today is None or today.cost is None:
        return claim
    now = f"{design_name(today.design)} at {dollars(today.cost)}, {TODAY_BASES[today.basis]}"
    if result.recommended != today.design:
        return f"{claim}, {against_today(cost, today.cost, dollars(today.cost - cost))} ({now})"
    keep = f"keep today's design ({now})"
    if _is_today(result, best):
        return keep
    return f"{keep}, since {claim}" + (", which saves under 1%" if cost < today.cost else "")


def _is_today(result: Findings, design: Design) -> bool:
    return result.today is not None and result.today.is_like(design, cost_of(result, design))


def _adds_nothing(result: Findings, best: Design, other: Design) -> bool:
    """The verdict already compares with today, and the table sets a ceiling apart."""
    return not why_too_close(result) and (
        _is_today(result, other) or (other.mode == best.mode and not can_win(other))
    )


def _against(result: Findings, best: Design, other: Design) -> str:
    ours, theirs = cost_of(result, best), cost_of(result, other)
    share = f" ({abs(theirs / ours - 1):.0%})" if ours else ""
    margin = f"{dollars(abs(theirs - ours))}{share} {'more' if theirs > ours else 'less'}"
    doubt = why_too_close(result)
    return f"{design_name(other)} costs {'the same' if ours == theirs else margin}" + (
        f", which is too close to call: {doubt}." if doubt else "."
    )


def _input_side(result: Findings, best: Design, other: Design) -> str:
    """A design decides what is sent. How long a live answer runs is largely chance."""
    ours, theirs = result.outcomes[best].split, result.outcomes[other].split
    if result.ledger.header.basis != "live" or not ours or not theirs:
        return ""
    gap, output = theirs.total - ours.total, theirs.output - ours.output
    if not gap or not output:
        return ""
    if output / gap < 0:
        return f"The input alone differs by {dollars(abs(gap - output))}; the answers' lengths narrow it."
    if output / gap >= 1:
        return "None of that difference is in the input: it all comes from answers of different lengths."
    return (
        f"Of that difference, {dollars(abs(gap - output))} ({1 - output / gap:.0%}) is in the input; the rest"
        " comes from answers of different lengths."
    )


def guard_line(result: Findings) -> str:
    if not result.checked:
        return "Cache guard: no call was checked."
    if not result.misses:
        return f"Cache guard: passed. All {plural(result.checked, 'checked call')} hit or missed as expected."
    soft = " Allowed by --soft-cache." if result.ledger.header.soft_cache else ""
    return (
        f"Cache guard: failed on {len(result.misses)} of {plural(result.checked, 'checked call')}."
        f" {result.misses[0][1].why}{soft}"
    )


def miss_lines(result: Findings) -> list[str]:
    """Each miss, with its cause and fix where they are new."""
    lines, explained = [], set()
    for review, miss in result.misses:
        more = "" if miss.cause in explained else f" {miss.why} Fix: {miss.fix}"
        explained.add(miss.cause)
        lines.append(f"{review.lane.mode}/{review.lane.series} {miss.message}{more}")
    return lines
