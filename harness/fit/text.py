"""A fitted bot as a commented scenario file. Whatever comes from the log is quoted, or kept in a comment."""

import json
from collections import Counter as Tallies
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import wrap

from harness.core.assumptions import Band
from harness.fit.roles import OUTPUT, FittedRole
from harness.support.text import plural, printable

_WIDTH = 100
_BRIEF = "Review this change."
_LEGEND = (
    "A range is [low, mid, high]: the 95% interval of the mean, which narrows as the log grows. Long"
    " conversations cost far more than short ones, so turns and growth are those that keep the mean cost, and"
    " not the typical agent's.",
    "A log holds no text, so the briefs are placeholders and every stage reads the diff. Effort, speeds,"
    " routes and reviews_per_change are not measured. If you change a size, take it out of `measured`; leave"
    " preamble_tokens in for as long as it holds a diff.",
)


def scenario_text(
    parts: Sequence[FittedRole], today: str, source: str, unit: str, heading: Sequence[str] = ()
) -> str:
    """`parts` are in their stages' order. `unit` is the log's word for a review."""
    model = max(parts, key=lambda part: part.group.work.cost).offer.model.name
    lines = [*_comment(" ".join(heading)), ""]
    for paragraph in _LEGEND:
        lines += _comment(paragraph)
    lines += [
        f"model: {_value(model)}",
        f"today: {today}",
        "assume:",
        f"  measured_in: {_value(source)}",
        "stages:",
    ]
    for stage, members in groupby(parts, key=lambda part: part.stage):
        lines += [f"  {stage}:", "    roles:"]
        for part in members:
            lines += (f"      {line}" for line in _role(part, f"role{parts.index(part) + 1}", model, unit))
    return "\n".join(lines) + "\n"


def _role(part: FittedRole, anchor: str, model: str, unit: str) -> Iterator[str]:
    first, *copies = part.names
    yield from _comment(" ".join(_origin(part, unit)))
    yield f"{_value(first)}:" + (f" &{anchor}" if copies else "")
    yield f"  brief: {_BRIEF}"
    for key, value in part.settings.items():
        if (key, value) != ("model", model):
            yield f"  {key}: {_value(value)}"
    yield "  assume:"
    bands, remarks = part.bands, _remarks(part)
    for name, band in bands.items():
        yield f"    {f'{name}: {_band(band)}':<46} # {remarks[name]}"
    if OUTPUT not in bands:
        yield f"    # {OUTPUT} is {remarks[OUTPUT]}"
    if part.cached_prefix:
        yield f"    {f'cached_prefix_tokens: {part.cached_prefix}':<46} # with a breakpoint after them"
    if part.warm_share:
        yield f"    {f'warm_share: {part.warm_share}':<46} # of reviews found those cached already"
    if abs((agents := part.each(part.group.work.agents)) - 1) > 0.02:
        yield f"    {f'stands_for: {agents:.3f}':<46} # agents, whose tokens these sizes add up"
    if part.turn_sizes:
        yield f"    turn_sizes: {part.turn_sizes}"
    yield f"    measured: [{', '.join(part.measured)}]"
    yield from (f"{_value(name)}: *{anchor}" for name in copies)


def _origin(part: FittedRole, unit: str) -> Iterator[str]:
    group = part.group
    rate = group.work.agents / part.reviews
    yield f"From {plural(group.work.agents, 'agent')}, {rate:.3g} a {unit}."
    models = Tallies(agent.model.name for agent in group.agents)
    if others := [
        f"{count:,} on {name}" for name, count in models.most_common() if name != part.offer.model.name
    ]:
        yield f"The sizes keep the cost of those on other models: {', '.join(others)}."
    if group.strays:
        yield f"They also keep the cost of {plural(len(group.strays), 'agent')} too rare for a role."
    if len(group.reviews) == 1:
        yield f"One {unit} gives no interval."


def _remarks(part: FittedRole) -> dict[str, str]:
    """Beside each size, what the log itself shows."""
    work = part.group.work
    growth = (work.peak - work.first) / max(work.calls - work.agents, 1)
    remarks = {
        "preamble_tokens": f"with its diff; first prompts averaged {work.first / work.agents:,.0f}",
        "turns": f"the mean agent took {work.calls / work.agents:,.1f}",
        "tokens_per_turn": f"the mean turn added {growth:,.0f}",
        OUTPUT: f"the mean agent wrote {work.output * work.calls / max(work.answered, 1) / work.agents:,.0f}",
        "hit_rate": f"{work.read / work.prompt:.0%} of prompt tokens were read from the cache",
    }
    if part.is_inferred:
        remarks["preamble_tokens"] = "with its diff; a guess, since the log has only sums"
        remarks |= dict.fromkeys(("turns", "tokens_per_turn"), "not measured: inferred from sums")
    if OUTPUT not in part.sizes:
        unknown = 1 - work.answered / work.calls
        remarks[OUTPUT] = f"not measured, so a guess: unknown for {unknown:.0%} of calls"
    return remarks


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in wrap(printable(text), _WIDTH, break_on_hyphens=False)]


def _value(value: object) -> str:
    """JSON is YAML, as long as it holds no character that YAML forbids."""
    return json.dumps(printable(value) if isinstance(value, str) else value, ensure_ascii=False)


def _band(band: Band) -> str:
    return str(band.mid) if band.low == band.high else f"[{band.low}, {band.mid}, {band.high}]"
