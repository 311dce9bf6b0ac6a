"""Single attempts, in tables and in JSON."""

from collections.abc import Mapping
from typing import Any

from harness.billing.notes import assumed_unbilled_note, substitution_notes
from harness.core.call import Call
from harness.core.money import dollars
from harness.core.usage import Usage
from harness.ledger.reading import Attempt, Ledger
from harness.live.needs import cap_overrun
from harness.render.blocks import Table
from harness.render.words import NONE, cost_text, count, duration, sparse_table

Predicted = Mapping[tuple[int, str | None], Call]


def call_data(call: Call, predicted: Call | None = None) -> dict[str, Any]:
    usage, cost = call.usage or Usage(), call.cost
    return {
        "stage": call.stage,
        "role": call.role,
        "agent": call.agent,
        "model": call.model,
        "answered_by": call.answered_by,
        "attempt": call.attempt,
        "turn": call.turn,
        "outcome": call.outcome,
        "failure": call.failure,
        "detail": call.detail or None,
        "prompt_tokens": usage.prompt,
        "cached_tokens": usage.read,
        "cache_write_tokens": usage.written,
        "output_tokens": usage.output,
        "reasoning_tokens": usage.reasoning,
        "seconds": call.seconds,
        "cost": cost.usd,
        "cost_unknown": None
        if cost.usd is not None
        else {"why": cost.why, "low": cost.low, "high": cost.high},
        "provider_cost": usage.charge,
        "provider_cost_differs": usage.charge_differs(cost.usd),
        "upstream": call.upstream,
    } | ({"predicted": _prediction(predicted)} if predicted else {})


def _prediction(call: Call) -> dict[str, Any]:
    data = call_data(call)
    return {
        key: data[key]
        for key in ("prompt_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "cost")
    }


def call_name(ledger: Ledger, entry: Attempt) -> str:
    lane, call = ledger.header.lanes[entry.lane], entry.call
    marks = [(lane.repeat, "repeat"), (call.turn, "turn"), (call.attempt, "attempt")]
    name = f"{ledger.header.lane_name(entry.lane)} {call.agent}"
    return name + "".join(f", {word} {n}" for n, word in marks if n > 1)


def calls_table(ledger: Ledger, predicted: Predicted, *, wide: bool) -> Table:
    rows = []
    for entry in sorted(ledger.entries, key=lambda entry: entry.lane):
        call = entry.call
        usage = call.usage or Usage()
        guess = predicted.get(entry.task)
        cells = {
            "call": call_name(ledger, entry),
            "outcome": call.failure or call.outcome or "unknown",
            "prompt": count(usage.prompt),
            "cached": count(usage.read),
            "written": count(usage.written),
            "output": count(usage.output),
            "cost": cost_text(call.cost) if ledger.priced else NONE,
        }
        if wide:
            cells |= {
                "reasoning": count(usage.reasoning) if call.at else NONE,
                "time": duration(call.seconds),
            }
            cells |= {"provider's charge": NONE if usage.charge is None else dollars(usage.charge)}
            cells |= {"upstream": call.upstream or NONE}
        if wide and guess and guess.usage:
            cells |= {
                "predicted prompt": count(guess.usage.prompt),
                "predicted cached": count(guess.usage.read),
            }
            cells |= {"predicted cost": cost_text(guess.cost) if ledger.priced else NONE}
        rows.append(cells)
    return sparse_table(rows, 2)


def billing_notes(ledger: Ledger) -> list[str]:
    """On the calls that are not priced as they were requested."""
    notes = substitution_notes((entry.call, entry.others) for entry in ledger.entries)
    if assumed := sum(entry.call.assumed_unbilled for entry in ledger.entries):
        notes.append(assumed_unbilled_note(assumed))
    return notes


def troubles(ledger: Ledger) -> list[str]:
    """A cap that was passed, each attempt that failed or has no known cost, and each review cut short."""
    lines = list(filter(None, [cap_overrun(ledger)]))
    for entry in ledger.entries:
        call = entry.call
        said = [f"{call.outcome} ({call.failure or 'no answer'}): {call.detail}"] * (call.outcome != "pass")
        if call.cost.usd is None and ledger.priced:
            said.append(f"cost {cost_text(call.cost)}, as {call.cost.why}")
        if said:
            lines.append(f"{call_name(ledger, entry)}: {'; '.join(said)}")
    reasons = {
        "guard": "the cache guard failed",
        "budget": "the budget had no room for the next call's worst case; raise --approve-cost",
        "digest": "its digest failed or was cut off",
        "stage": "a stage failed, and left the next one too little to work on",
        "cut_off": "two answers in a row were cut off; raise --max-output-tokens, or lower --effort",
        "rejected": "the provider would reject its other calls too",
    }
    name = ledger.header.lane_name
    return lines + [f"{name(lane)} stopped: {reasons[why]}" for lane, why in ledger.stops.items()]
