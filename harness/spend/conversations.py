"""A log's calls as its agents' conversations."""

from collections import defaultdict
from datetime import UTC, datetime

from msgspec import structs

from harness.billing.price import Tariff, buckets, gap, tariff
from harness.core.usage import Usage
from harness.logs.entry import Entry
from harness.logs.read import Log
from harness.spend.chains import Conversation, Stream, Turn, chain


class Turns:
    """Takes a log's entries one by one, so that the same pass can add up the bill."""

    def __init__(self) -> None:
        self._streams: dict[Stream, list[Turn]] = defaultdict(list)
        self._rates: dict[tuple[int, float | None, str | None, str | None], Tariff | None] = {}
        self._formats: dict[str, str] = {}

    def add(self, entry: Entry) -> None:
        call, usage = entry.call, entry.call.usage
        if usage is None or usage.prompt is None or not (usage.prompt or (usage.summed and usage.output)):
            return
        _, read, write, write_long, _ = buckets(usage, entry.run is not None and entry.run.long)
        time = call.at or entry.near
        turn = Turn(
            entry.model,
            call.at,
            usage.prompt,
            read,
            write,
            write_long,
            usage.output,
            usage.reasoning or 0,
            usage.read is not None and usage.write is not None,
            entry.early_output or 0,
            entry.covered,
            usage.summed,
            time,
            usage.tier,
            usage.region,
            entry.miss,
            self._formats.setdefault(entry.format, entry.format),
            entry.file,
            entry.line,
            self._input_rates(entry, usage, time),
        )
        self._streams[call.review, call.agent, call.role or call.agent].append(turn)

    def _input_rates(self, entry: Entry, usage: Usage, time: float | None) -> Tariff | None:
        key = id(entry.model), time and time // 3600, usage.tier, usage.region
        if key not in self._rates:
            at = datetime.fromtimestamp(time, UTC) if time else None
            self._rates[key] = tariff(entry.model, at, usage.tier, usage.region)
        rates = self._rates[key]
        if usage.output is None:
            usage = structs.replace(usage, output=0)
        return None if rates is None or gap(usage, entry.model, rates.sized(usage)) else rates

    def chained(self, log: Log) -> list[Conversation]:
        streams = self._streams
        reviews = {review for review, _, _ in streams}
        if "review" not in log.fields and 1 < len(reviews) == sum(map(len, streams.values())):
            # An id that is unique to each call groups nothing, and does not keep agents' turns apart.
            streams = defaultdict(list)
            for (review, agent, role), turns in self._streams.items():
                streams[agent and review, agent, role] += turns
        return chain(streams)


def conversations(log: Log) -> list[Conversation]:
    """Every call that reports a prompt is a turn of exactly one."""
    turns = Turns()
    for entry in log:
        turns.add(entry)
    return turns.chained(log)
