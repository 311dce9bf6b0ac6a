"""What a conversation would cost if its bot kept the whole history, and did not trim or shorten it.

Say each turn adds 1,000 tokens, and the bot keeps only the last three. Dropping the oldest moves the other
two, so they are written to the cache again at full price. Kept, all of them would be read at a tenth of that.
So trimming pays only once the dropped text is long, or many turns follow. Each conversation is priced both
ways.
"""

from collections.abc import Iterable

from msgspec import structs

from harness.cache.model import readable
from harness.cache.request import CountedRequest, replies
from harness.commands.check.simulate import SimulatedCalls, priced, request_usage, total


def with_history_kept(played: SimulatedCalls, rewritten: Iterable[CountedRequest]) -> SimulatedCalls:
    """`played` has each turn after the one before it. A conversation stays as it is where keeping its history
    would cost more, or would not fit the model."""
    trimmed = set(rewritten)
    sizes: dict[CountedRequest, int] = {}  # of each prompt from the first that was rewritten, if kept whole
    conversations: dict[CountedRequest, SimulatedCalls] = {}
    for request, call in played.items():
        if (parent := request.parent) is None or not (request in trimmed or parent in sizes):
            continue
        before = sizes.get(parent, parent.ends[-1])
        sizes[request] = before + request.ends[-1] - request.before(_first_new_block(request))
        rules, usage = request.rules, request_usage(call)
        prompt = sizes[request] + request.tokens - request.ends[-1]
        read = readable(rules, before, prompt) if before >= rules.minimum else 0
        written = (
            sizes[request] - read if rules.kind == "breakpoint" and sizes[request] >= rules.minimum else 0
        )
        long = written if request.stored and request.stored[max(request.stored)] == "long" else 0
        usage = structs.replace(usage, prompt=prompt, read=read, write=written - long, write_long=long)
        conversations.setdefault(request.first_turn, {})[request] = priced(request, call, usage)
    kept = dict(played)
    for turns in conversations.values():
        if _fits(turns) and _is_cheaper(turns, played):
            kept |= turns
    return kept


def _first_new_block(request: CountedRequest) -> int:
    """Where the reply to the turn before begins."""
    return len(request.sent.tools) + replies(request.sent)[-1].start


def _fits(turns: SimulatedCalls) -> bool:
    limits = (
        (request.offer.model.max_input or request.offer.model.context, call)
        for request, call in turns.items()
    )
    return all(not limit or (request_usage(call).prompt or 0) <= limit for limit, call in limits)


def _is_cheaper(turns: SimulatedCalls, played: SimulatedCalls) -> bool:
    kept, now = total(turns), total({request: played[request] for request in turns})
    return kept is not None and now is not None and kept < now
