"""What changed between the main branch's requests and a pull request's."""

from collections import Counter
from decimal import Decimal

from msgspec import Struct

from harness.cache.request import system_parts
from harness.commands.check.simulate import SimulatedCalls, request_usage


class Growth(Struct, frozen=True):
    what: str
    before: int
    after: int


class Baseline(Struct, frozen=True):
    source: str
    cost: Decimal | None  # of one review, over the turns that both files have
    compared_cost: Decimal | None  # the checked file's, over the same turns
    turns_left_out: int  # those that only one of the files has
    increase: Decimal | None  # as a share of that; None where either cost is unknown, or it was free
    grew: list[Growth]


def growth(before: SimulatedCalls, after: SimulatedCalls) -> list[Growth]:
    """Requests first, then tokens, the greatest rise first."""
    old, new = _quantities(before), _quantities(after)
    grown = sorted(new - old, key=lambda what: (not what.startswith("requests"), old[what] - new[what]))
    return [Growth(what, old[what], new[what]) for what in grown]


def _quantities(played: SimulatedCalls) -> Counter[str]:
    counts = Counter[str]()
    for request, call in played.items():
        usage, tools = request_usage(call), len(request.sent.tools)
        opening = request.before(tools + system_parts(request.sent))
        tier = f" on the {usage.tier} tier" if usage.tier and usage.tier not in ("auto", "default") else ""
        counts.update(
            {
                f"requests to {call.model}{tier}": 1,
                "tokens of tools": request.before(tools),
                "tokens of system text and schemas": opening - request.before(tools),
                "tokens of messages": request.tokens - opening,
                "prompt tokens not read from the cache": request.tokens - (usage.read or 0),
                "tokens written for the long lifetime": usage.write_long or 0,
                "assumed output tokens": usage.output or 0,
            }
        )
    return counts
