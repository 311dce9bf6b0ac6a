"""Anthropic's `usage.iterations`: the requests that its server made for one reply, each on its own model.

Anthropic's own counts hold only the turns of the model that answered. LiteLLM and the Vercel AI SDK each fold
some of the other entries into theirs. So wherever the list is kept, the tokens are taken from it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct, structs

from harness.core.call import SideCall
from harness.core.usage import Usage
from harness.wire import messages
from harness.wire.counts import ALL_ZEROS

_FALLBACK = "fallback_message"
_TURNS = ("message", _FALLBACK)
_NO_OUTPUT = "it was declined before any output, which is billed only for some reasons"


class Iterations(NamedTuple):
    fallback: str | None  # the model that answered after the requested one declined
    usage: Usage  # of the answering model's own turns
    side_calls: tuple[SideCall, ...]


class _Entry(Struct, gc=False):
    type: str = "message"
    model: str | None = None


class _Holder(Struct, gc=False):
    iterations: list[Raw] | None = None
    raw: "_Holder | None" = None  # where the Vercel AI SDK keeps the provider's usage


_holder, _entry = msgspec.json.Decoder(_Holder).decode, msgspec.json.Decoder(_Entry).decode


def read_iterations(raw: bytes, whole: Usage | None) -> Iterations | None:
    """`raw` is a usage object, which was read as `whole`. None if its iterations add nothing to that."""
    if whole is None or not _may_tell_more(raw):
        return None
    try:
        holder = _holder(raw)
        listed = (holder.raw or holder).iterations or []
        entries = [(_entry(each), messages.read_usage(each)) for each in listed]
    except (msgspec.MsgspecError, RecursionError):
        return Iterations(None, structs.replace(whole, unpriced="its iterations are malformed"), ())

    turns = [entry for entry, _ in entries if entry.type in _TURNS]
    answering = turns[-1].model if turns else None
    own, side_calls = [], []
    for entry, usage in entries:
        if entry.type in _TURNS and (answering is None or entry.model in (None, answering)):
            own.append(usage)
        else:
            side_calls.append(_side_call(entry, usage, whole))
    fallback = answering if any(turn.type == _FALLBACK for turn in turns) else None
    if not (side_calls or fallback):
        return None
    return Iterations(fallback, _summed(own, whole), tuple(side_calls))


def _may_tell_more(raw: bytes) -> bool:
    """Quick, since nearly every reply of Claude Code's lists one `message`, which repeats the totals."""
    entries = raw.count(b'"type"')
    if not entries or (entries == 1 and raw.count(b'"message"')):
        return False
    return b'"iterations"' in raw


def _side_call(entry: _Entry, usage: Usage, whole: Usage) -> SideCall:
    role = "declined" if entry.type == "message" else entry.type.removesuffix("_message")
    usage = structs.replace(usage, tier=whole.tier, region=whole.region)
    if role == "declined" and not usage.output:
        usage = structs.replace(usage, unpriced=_NO_OUTPUT)
    return SideCall(role, entry.model, usage)


def _summed(turns: Sequence[Usage], whole: Usage) -> Usage:
    """The tokens of these turns, with all else that `whole` says of their price."""

    def total(bucket: str) -> int | None:
        counts = [getattr(turn, bucket) for turn in turns]
        return None if None in counts else sum(counts)

    counts = {
        bucket: total(bucket) for bucket in ("prompt", "fresh", "read", "write", "write_long", "output")
    }
    written = counts["write"]
    if counts["write_long"] is None and written is not None:
        # Without a split in each turn, the top level's is the best that there is.
        written += sum(turn.write_long or 0 for turn in turns)
        long = min(whole.write_long or 0, written)
        counts |= {"write": written - long, "write_long": None if whole.write_long is None else long}
    unpriced = next((turn.unpriced for turn in turns if turn.unpriced), whole.unpriced)
    if not turns and unpriced == ALL_ZEROS:  # a request for a compaction alone
        unpriced = None
    return structs.replace(whole, **counts, summed=len(turns) > 1, unpriced=unpriced)
