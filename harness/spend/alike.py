"""Calls that are shown and priced alike. Prices are linear, so each group is priced once, as one call."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import attrgetter

from msgspec import structs

from harness.core.usage import NOTHING, Usage
from harness.logs.call import LoggedCall
from harness.spend.pricing import Pricer
from harness.support.times import DAY

_HOUR = 3600
_SUMMED = ("fresh", "read", "write", "write_long", "output", "charged", "charged_upstream")
_usage = attrgetter("usage")
_prompt = attrgetter("usage.prompt")
_peak_hours = attrgetter("book_model.peak")
_early_output = attrgetter("early_output")


def alike(calls: Sequence[LoggedCall], pricer: Pricer) -> Iterator[list[LoggedCall]]:
    """Each group keeps the order of its calls. They may be of several reviews."""
    step = _HOUR if any(map(_peak_hours, calls)) else DAY
    groups: dict[Hashable, list[LoggedCall]] = defaultdict(list)
    for call in calls:
        usage, time = call.usage, call.at or call.near
        if usage and (usage.web_searches or usage.file_searches):
            terms: Hashable = id(call)
        elif usage is None or not (usage.prompt or usage.summed):
            terms = usage
        else:
            terms = (
                usage.tier,
                usage.region,
                usage.read and 1,  # unknown, zero or some
                usage.write is None,
                usage.write_long and 1,
                usage.output is None,
                usage.additive,
                usage.summed and (usage.prompt and 1, usage.fresh is None),
                usage.unpriced,
                usage.charged is not None and pricer.charge(call) is None,
                usage.charged is None,
            )
        groups[
            id(call.book_model),
            time and time // step,
            call.outcome,
            call.role or call.agent,
            call.groups,
            call.format,
            call.early_output is None,
            call.covered,
            call.doubt,
            call.unbilled,
            call.requests is None,
            terms,
        ].append(call)
    for group in groups.values():
        yield from _by_size(group, pricer)


def _by_size(group: list[LoggedCall], pricer: Pricer) -> Iterator[list[LoggedCall]]:
    """A prompt's size decides its rates, and whether it could have been cached at all."""
    usage = group[0].usage
    if len(group) > 1 and usage and (usage.prompt or usage.summed):
        size: Callable[[LoggedCall], int] = _longest_in_sum if usage.summed else _prompt
        shortest = pricer.terms(min(group, key=size))
        if shortest != pricer.terms(max(group, key=size)):
            ranked = sorted(group, key=size)
            edge = size(ranked[bisect_left(ranked, True, key=lambda call: pricer.terms(call) != shortest)])
            yield [call for call in group if size(call) < edge]
            yield from _by_size([call for call in group if size(call) >= edge], pricer)
            return
    yield group


def _longest_in_sum(call: LoggedCall) -> int:
    return max(_prompt(call) or 0, call.longest)


def as_one(group: Sequence[LoggedCall]) -> LoggedCall:
    """A call that costs what they do together. Its `prompt`, which chooses the rates, is that of one."""
    first = group[0]
    if len(group) == 1 or first.usage is None or first.usage == NOTHING:
        return first
    usages: list[Usage] = list(map(_usage, group))
    sums = {
        name: sum(filter(None, map(attrgetter(name), usages)))
        for name in _SUMMED
        if getattr(first.usage, name) is not None or name == "charged_upstream"
    }
    early = first.early_output if first.early_output is None else sum(map(_early_output, group))
    return structs.replace(first, usage=structs.replace(first.usage, **sums), early_output=early)
