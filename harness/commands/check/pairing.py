"""Which conversation of a pull request is which of the baseline, and which turns both files have.

Reviewers that start together arrive in any order, and a pull request may add, drop or reword one. So they are
paired by the lines of their first requests that few others have.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from harness.cache import prefix
from harness.cache.request import CountedRequest, replies

_FEW = 8  # a line that more conversations have tells little about any of them
_WEIGHT = 1000  # of a line that one conversation in each file has. Whole numbers tie exactly


class Pairing:
    def __init__(self, before: Sequence[CountedRequest], now: Sequence[CountedRequest]) -> None:
        old, new = _tool_turns(before), _tool_turns(now)
        old_depths, new_depths = _depths(old), _depths(new)
        self._counterparts = _paired(list(old_depths), list(new_depths))
        # One that has no counterpart is taken as far as the other file takes any.
        limits = dict.fromkeys(old_depths, max(new_depths.values()))
        limits |= dict.fromkeys(new_depths, max(old_depths.values()))
        for ours, theirs in self._counterparts.items():
            limits[ours], limits[theirs] = old_depths[theirs], new_depths[ours]
        # Only tool turns are left out, since their number is the capture's doing and not the bot's.
        self.extra_turns = {
            request
            for request, turns in (old | new).items()
            if turns > limits[request.first_turn] and is_tool_turn(request)
        }

    def counterpart(self, request: CountedRequest) -> CountedRequest | None:
        """The first turn of the baseline's conversation that is like this request's."""
        return self._counterparts.get(request.first_turn)


def is_tool_turn(request: CountedRequest) -> bool:
    """Whether it follows another request, and brings the result of a tool."""
    newest = request.sent.parts[replies(request.sent)[-1].stop :] if request.parent else ()
    return any(part.kind == "result" for part in newest)


def _tool_turns(laid: Sequence[CountedRequest]) -> dict[CountedRequest, int]:
    """How many its conversation has had, up to each request."""
    turns: dict[CountedRequest, int] = {}
    for request in laid:
        turns[request] = turns[request.parent] + is_tool_turn(request) if request.parent else 0
    return turns


def _depths(tool_turns: dict[CountedRequest, int]) -> Counter[CountedRequest]:
    depths = Counter[CountedRequest]()
    for request, turns in tool_turns.items():
        depths[request.first_turn] = max(depths[request.first_turn], turns)
    return depths


def _paired(old: list[CountedRequest], new: list[CountedRequest]) -> dict[CountedRequest, CountedRequest]:
    """The most alike first. Those that nothing tells apart are paired in order."""
    old_lines, new_lines = _holders(old), _holders(new)
    scores: defaultdict[tuple[int, int], int] = defaultdict(int)
    for line, ours in new_lines.items():
        theirs = old_lines.get(line, ())
        for pair in ((one, other) for one in ours for other in theirs):
            scores[pair] += _WEIGHT // (len(ours) * len(theirs))
    pairs: dict[int, int] = {}
    unpaired = dict.fromkeys(range(len(old)))
    for one, other in sorted(scores, key=lambda pair: (-scores[pair], pair)):
        if one not in pairs and other in unpaired:
            pairs[one] = other
            del unpaired[other]
    pairs |= zip([one for one in range(len(new)) if one not in pairs], unpaired, strict=False)
    return {new[one]: old[other] for one, other in pairs.items()}


def _holders(firsts: Iterable[CountedRequest]) -> dict[str, list[int]]:
    """For each line that few have, their places in the list."""
    by_text: defaultdict[str, list[int]] = defaultdict(list)
    for place, request in enumerate(firsts):
        for text in {block.text for block in request.blocks}:
            by_text[text].append(place)
    holders: defaultdict[str, list[int]] = defaultdict(list)
    common: set[str] = set()
    for text, places in by_text.items():
        for line in set(prefix.pieces(text)) - common:
            holders[line] += places
            if len(holders[line]) > _FEW:
                common.add(line)
                del holders[line]
    return holders
