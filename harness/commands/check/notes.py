"""What a check assumed, and what it could not see."""

import re
from collections.abc import Iterator, Sequence

from harness.cache.request import CountedRequest
from harness.commands.check.overlap import Overlap
from harness.commands.check.playback import RECORDED, Playback
from harness.commands.check.simulate import request_usage
from harness.relay.answers import working_tools
from harness.support.text import plural
from harness.tokens.counter import counter_for

_NEAR_MINIMUM = 0.05
# As Claude Code, OpenCode, Codex, Gemini CLI and the agent frameworks name such tools.
_STARTS_SUB_AGENTS = re.compile(
    r"agent|task|(?:spawn|invoke|run|call|launch|dispatch)_?(?:sub_?)?agents?|sub_?agent|delegate\w*"
    r"|(?:transfer|handoff)_to_\w+",
    re.IGNORECASE,
)
_STARTS = {
    "warm": "are sent one after another",
    "staggered": "wait for the first one that shares their prefix",
    "parallel": "are sent together, with each turn after the one before it",
    "cold": "read nothing that another conversation cached",
    RECORDED: "are sent in the recorded order",
}


def unseen_turns(laid: Sequence[CountedRequest]) -> str | None:
    """Most of an agent's bill is in its later turns, so a check without them says little."""
    went_on = {request.first_turn for request in laid if any(p.kind == "result" for p in request.sent.parts)}
    agents = [request for request in laid if not request.parent and working_tools(request.sent)]
    if not (stopped := sum(request not in went_on for request in agents)):
        return None
    where = "" if stopped == len(agents) else f" in {stopped} of {len(agents)} conversations with tools"
    return (
        f"Later turns were not seen{where}, because no tool was called. Their cost and caching are not"
        " checked. Capture again with --call-tool NAME."
    )


def unseen_sub_agents(laid: Sequence[CountedRequest]) -> str | None:
    """A lead's sub-agents are most of a multi-agent bot's bill."""
    offered = (name for request in laid for name in working_tools(request.sent))
    starting = sorted(set(filter(_STARTS_SUB_AGENTS.fullmatch, offered)))
    calls = (part for request in laid for part in request.sent.parts if part.kind == "call")
    if not starting or any(call.text.partition(" ")[0] in starting for call in calls):
        return None
    return (
        f"The cost is only the lead agent's: its tool {starting[0]} starts sub-agents, and none ran. To see"
        f" them, capture again with --call-tool {starting[0]}=NAME for each one."
    )


def unseen_repeats(now: Playback, before: Playback | None) -> str | None:
    """A bot that begins to ask again, as for a vote, looks just like one that retries."""
    if before is None or now.retries <= before.retries:
        return None
    return (
        f"Not priced: {plural(now.retries, 'request')} that repeated an earlier one exactly, where the"
        f" baseline has {before.retries:,}. If the bot repeats them on real replies too, as for a vote, it"
        " costs more than this."
    )


def notes(now: Playback, found: Sequence[Overlap]) -> list[str]:
    return list(dict.fromkeys(_notes(now, found)))


def _notes(now: Playback, found: Sequence[Overlap]) -> Iterator[str]:
    low, *_, high = sorted([request_usage(call).output or 0 for call in now.calls] * 2)
    sizes = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    yield (
        f"This assumes that the requests {_STARTS[now.series]}, that no cache entry expires, and that each"
        f" reply has {sizes} output tokens."
    )
    if now.retries:
        yield (
            f"Left out {plural(now.retries, 'request')} that repeated an earlier one exactly, as a bot does"
            " when it cannot use a made-up reply. Give a reply that it can use with capture's --answer FILE."
        )
    if now.overruled:
        yield "--series is not used, since the file records when the requests start."
    if now.unknown:
        yield f"The cost is unknown: {now.unknown}."
    for request in now.laid:
        offer = request.offer
        yield f"Tokens are {counter_for(offer.model).label}."
        if request.rules.kind == "unknown":
            yield f"{offer.model.name} has no known cache rules, so it is priced uncached and not checked."
        elif request.rules.kind != offer.model.cache.kind:
            yield (
                f"{offer.provider.name} documents no cache breakpoint for {offer.model.name}, so only a live"
                " run can show that it caches."
            )
        if request.sent.continues:
            yield "Requests whose history the provider keeps are not checked."
    if any(abs(o.tokens - o.request.rules.minimum) < _NEAR_MINIMUM * o.request.rules.minimum for o in found):
        yield f"A prefix is within {_NEAR_MINIMUM:.0%} of the cache minimum, so only a live run can be sure."
