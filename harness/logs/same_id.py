"""Which of the rows that share a reply's id are one call.

As a rule they all are: a stream's chunks, a reply's blocks, a copy of a file, or another program's view of
it. But some gateways give every reply the same id. Where the rows show that, the id says nothing, and their
counts, times and labels tell the calls apart. Where they only hint at it, the bill is a range.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from harness.logs.call import LoggedCall, finality
from harness.prices.forms import plain_name

# Between two clocks, or two layers of one stack.
TWIN_SECONDS = 10
# One log may time the request, and another the reply.
ANSWER_SECONDS = 600
# No provider keeps a request open for longer.
_LONGEST_REPLY_SECONDS = 3600
# A bot may log its history again as a review goes on, but hardly this much later.
_LONGEST_REVIEW_SECONDS = 12 * 3600
# Anthropic's and OpenAI's ids have 28 characters or more. One under this is a counter or a constant.
_SHORTEST_RANDOM_ID = 20
# The latest calls, among which a row's own is looked for.
_OPEN_CALLS = 8
# Each block of a reply is a row with a time of its own, and a fork copies the rows with their times.
_IN_BLOCKS = ("claude-code", "claude-agent-sdk")
# A history's messages have no time of their own, so each copy has that of its logging.
_LOGGED_AGAIN = ("langchain",)
_MAY_REPEAT = "it has the id and prompt of another row, and nothing says whether they are one call"

_Rows = list[LoggedCall]


def continues(earlier: LoggedCall, call: LoggedCall) -> bool:
    """Whether a row surely only repeats an earlier one with its id, or takes it further."""
    if (earlier.format, earlier.review, earlier.model) != (call.format, call.review, call.model):
        return False
    was, now = earlier.usage, call.usage
    is_counted = was is not None and was.prompt is not None
    if is_counted and not (was and now and (was.prompt, was.read) == (now.prompt, now.read)):
        return False
    return _is_one_reply(earlier, call)


def calls_with_one_id(rows: _Rows) -> list[_Rows]:
    """The rows of each call. Those that may or may not be a call of their own get a `doubt`."""
    by_format: dict[str, _Rows] = defaultdict(list)
    for row in rows:
        by_format[row.format].append(row)
    found = [_calls_in(some) for some in by_format.values()]
    if all(len(calls) == 1 for calls in found):
        return [rows]
    repeated = {prompt for calls in found for prompt, count in _prompts(calls).items() if count > 1}
    across: dict[Hashable, _Rows] = defaultdict(list)
    for calls in found:
        for key, call in _keyed(calls, repeated):
            across[key] += call
    return list(across.values())


def _prompts(calls: Sequence[_Rows]) -> Counter[Hashable]:
    return Counter(_prompt(max(call, key=_rank)) for call in calls)


def _keyed(calls: Sequence[_Rows], repeated: set[Hashable]) -> Iterator[tuple[Hashable, _Rows]]:
    """With what each has in common with another program's rows for it. `repeated` prompts are not enough."""
    seen = Counter[Hashable]()
    for call in calls:
        final = max(call, key=_rank)
        key = _prompt(final)
        if key in repeated:
            key = key, _output(final)
        seen[key] += 1
        yield (key, seen[key]), call


def _calls_in(rows: _Rows) -> list[_Rows]:
    """`rows` are of one format."""
    if len(rows) == 1 or rows[0].id_kind == "row":
        return [rows]
    if rows[0].id_kind == "sure reply" and len({(_size(row), _output(row)) for row in _whole(rows)}) < 2:
        return [rows]
    by_prompt = _by_prompt(rows)
    if len(by_prompt) > 1 or _has_two_answers(rows):
        return [call for some in by_prompt for call in _replies(some)]
    if not _may_be_reused(rows):
        return [rows]
    calls = _replies(rows)
    surest = max(calls, key=lambda call: max(map(_rank, call)))
    for call in calls:
        for row in () if call is surest else call:
            row.doubt = _MAY_REPEAT
    return calls


def _by_prompt(rows: _Rows) -> list[_Rows]:
    """A snapshot may lack the usage, or divide its prompt differently."""
    calls: dict[Hashable, _Rows] = {}
    ended: dict[int | None, Hashable] = {}  # by the prompt's size
    for row in sorted(rows, key=_rank, reverse=True):
        key, size = _prompt(row), _size(row)
        if not size:
            key = next(iter(calls), key)
        elif row.early_output is None:
            ended.setdefault(size, key)
        elif key not in calls:
            key = ended.get(size, key)
        calls.setdefault(key, []).append(row)
    return list(calls.values())


def _has_two_answers(rows: _Rows) -> bool:
    """Two outputs that cannot be stages of one: both have ended, or they are too far apart."""
    whole = _whole(rows)
    if len(set(map(_output, whole))) > 1 and _span(whole) > _LONGEST_REPLY_SECONDS:
        return True
    return rows[0].format not in _IN_BLOCKS and len({_output(row) for row in whole if row.outcome}) > 1


def _may_be_reused(rows: _Rows) -> bool:
    if _span(rows) > _LONGEST_REVIEW_SECONDS:
        return True
    if len(rows[0].id or "") >= _SHORTEST_RANDOM_ID:
        return False
    format, whole = rows[0].format, _whole(rows)
    if _span(rows) > ANSWER_SECONDS:
        return True
    if format in _IN_BLOCKS:
        return False
    has_two_outputs = len(set(map(_output, whole))) > 1
    has_two_owners = any(_is_anothers(rows[0], row) for row in rows)
    has_two_times = format not in _LOGGED_AGAIN and _span(whole) > TWIN_SECONDS
    return has_two_outputs or has_two_owners or has_two_times


def _replies(rows: _Rows) -> list[_Rows]:
    """Rows with one prompt, whose id says nothing. Each call's most final row is its first."""
    calls: list[_Rows] = []
    for row in sorted(rows, key=lambda row: (row.at or 0, row.review or "", row.agent or "", _rank(row))):
        own = next((call for call in calls[: -_OPEN_CALLS - 1 : -1] if _is_one_reply(call[0], row)), None)
        if own is None:
            calls.append([row])
            continue
        own.append(row)
        if _rank(row) > _rank(own[0]):
            own[0], own[-1] = row, own[0]
    return calls


def _is_one_reply(one: LoggedCall, other: LoggedCall) -> bool:
    """Of two rows with one prompt, going by all but their id."""
    apart = abs(one.at - other.at) if one.at and other.at else None
    if apart and apart > _LONGEST_REPLY_SECONDS:
        return False
    is_close = apart is not None and apart <= TWIN_SECONDS
    if one.format in _IN_BLOCKS:
        return one.review == other.review or is_close
    if _is_anothers(one, other):
        return False
    if not _is_whole(one) or not _is_whole(other):
        return True
    if _output(one) == _output(other):
        return not apart
    return is_close and not (one.outcome and other.outcome)  # each chunk may have the counts so far


def _is_anothers(one: LoggedCall, other: LoggedCall) -> bool:
    """They are of different reviews, agents or roles."""
    return (
        _differ(one.review, other.review) or _differ(one.agent, other.agent) or _differ(one.role, other.role)
    )


def _differ(ours: str | None, theirs: str | None) -> bool:
    """A row that lacks a label may have any."""
    return ours != theirs and ours is not None and theirs is not None


def _is_whole(row: LoggedCall) -> bool:
    """It counts both a prompt and an output, which is no placeholder."""
    return bool(row.usage and row.usage.prompt and row.usage.output is not None)


def _whole(rows: _Rows) -> _Rows:
    return list(filter(_is_whole, rows))


def _span(rows: _Rows) -> float:
    times = [row.at for row in rows if row.at]
    return max(times, default=0) - min(times, default=0)


def _rank(row: LoggedCall) -> tuple[int, ...]:
    """Greatest for the row with the final counts."""
    return *finality(row), _read(row)


def _prompt(row: LoggedCall) -> Hashable:
    return row.model and plain_name(row.model), _size(row), _read(row)


def _size(row: LoggedCall) -> int | None:
    return row.usage.prompt if row.usage else None


def _output(row: LoggedCall) -> int | None:
    return row.usage.output if row.usage else None


def _read(row: LoggedCall) -> int:
    return (row.usage and row.usage.read) or 0
