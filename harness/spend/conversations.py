"""A log's calls as its agents' conversations."""

from collections import defaultdict
from decimal import Decimal

from harness.billing.price import buckets
from harness.logs.entry import Entry
from harness.logs.read import Log
from harness.spend.chains import Conversation, Stream, Turn, chain
from harness.spend.pricing import Pricer, scale_to_charges


class Turns:
    """Takes a log's entries one by one, so that the same pass can add up the bill."""

    def __init__(self, log: Log) -> None:
        self._names_reviews = "review" in log.fields
        self._pricer = Pricer(dated=log.period.is_bounded)
        self._streams: dict[Stream, list[Turn]] = defaultdict(list)
        self._charged: list[tuple[object, Turn, Decimal]] = []
        self._formats: dict[str, str] = {}

    def add(self, entry: Entry) -> None:
        call, usage = entry.call, entry.call.usage
        if usage is None or usage.prompt is None or not (usage.prompt or (usage.summed and usage.output)):
            return
        _, read, write, write_long, _ = buckets(usage, entry.run is not None and entry.run.long)
        turn = Turn(
            model=entry.model,
            at=call.at,
            prompt=usage.prompt,
            read=read,
            write=write,
            write_long=write_long,
            output=usage.output,
            reasoning=usage.reasoning or 0,
            reported=usage.read is not None and usage.write is not None,
            least_output=entry.early_output or 0,
            covered=entry.covered,
            summed=usage.summed,
            time=call.at or entry.near,
            tier=usage.tier,
            region=usage.region,
            miss=entry.miss,
            format=self._formats.setdefault(entry.format, entry.format),
            file=entry.file,
            line=entry.line,
            rates=self._pricer.input_rates(entry),
        )
        role = call.role or call.agent
        if turn.rates and (charge := self._pricer.charge(entry)) is not None:
            if usage.output is None:  # then nothing says how much of the charge was for its input
                turn.rates = None
            else:
                self._charged.append((role, turn, charge))
        self._streams[call.review, call.agent, role].append(turn)

    def chained(self) -> list[Conversation]:
        scale_to_charges(self._charged)
        streams = self._streams
        reviews = {review for review, _, _ in streams}
        if not self._names_reviews and 1 < len(reviews) == sum(map(len, streams.values())):
            # An id that is unique to each call groups nothing, and does not keep agents' turns apart.
            streams = defaultdict(list)
            for (review, agent, role), turns in self._streams.items():
                streams[agent and review, agent, role] += turns
        return chain(streams)


def conversations(log: Log) -> list[Conversation]:
    """Every call that reports a prompt is a turn of exactly one."""
    turns = Turns(log)
    for entry in log:
        turns.add(entry)
    return turns.chained()
