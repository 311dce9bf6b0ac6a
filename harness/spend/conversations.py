"""A log's calls as its agents' conversations."""

from collections import defaultdict
from collections.abc import Set
from decimal import Decimal
from sys import intern

from harness.logs.log import Log
from harness.spend.chains import Conversation, Stream, Turn, chain
from harness.spend.pricing import Pricer, scale_to_charges


def conversations(log: Log, only: Set[str] | None = None) -> list[Conversation]:
    """Every call that reports a prompt is a turn of exactly one. `only` names the reviews that are wanted."""
    pricer, places = Pricer(dated=log.period.is_bounded), log.places
    streams: dict[Stream, list[Turn]] = defaultdict(list)
    charged: list[tuple[object, Turn, Decimal]] = []
    calls = log if only is None else (call for call in log if call.review in only)
    for call in calls:
        usage = call.usage
        if usage is None or usage.prompt is None or not (usage.prompt or (usage.summed and usage.output)):
            continue
        file, before = places[call.part]
        turn = Turn(
            model=call.book_model,
            at=call.at,
            prompt=usage.prompt,
            read=usage.read or 0,
            write=usage.write or 0,
            write_long=usage.write_long or 0,
            output=usage.output,
            reasoning=usage.reasoning or 0,
            reported=usage.read is not None and usage.write is not None,
            least_output=call.early_output or 0,
            covered=call.covered,
            summed=usage.summed,
            time=call.at or call.near,
            tier=usage.tier,
            region=usage.region,
            miss=call.miss,
            format=intern(call.format),
            file=file,
            line=before + call.line,
            rates=pricer.input_rates(call),
        )
        role = call.role or call.agent
        if usage.charged is not None and turn.rates and (charge := pricer.charge(call)) is not None:
            if usage.output is None:  # then nothing says how much of the charge was for its input
                turn.rates = None
            else:
                charged.append((role, turn, charge))
        streams[call.review, call.agent, role].append(turn)
    scale_to_charges(charged)
    are_reviews = log.are_reviews(review for review, _, _ in streams)
    chained = chain(streams if are_reviews else _without_lone_ids(streams))
    descriptions = log.descriptions
    for conversation in chained:
        conversation.is_described = conversation.role in descriptions
        conversation.pull_request = log.pull_requests.of(conversation.review)
    return chained


def _without_lone_ids(streams: dict[Stream, list[Turn]]) -> dict[Stream, list[Turn]]:
    """An id that is unique to each call groups nothing, and does not keep agents' turns apart."""
    if not 1 < len({review for review, _, _ in streams}) == sum(map(len, streams.values())):
        return streams
    joined: dict[Stream, list[Turn]] = defaultdict(list)
    for (review, agent, role), turns in streams.items():
        joined[agent and review, agent, role] += turns
    return joined
