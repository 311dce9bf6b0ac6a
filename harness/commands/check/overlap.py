"""Text that a request pays for again, though an earlier request had it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from harness.cache import prefix
from harness.cache.model import readable
from harness.cache.request import CountedRequest, system_parts
from harness.wire.parts import Part

FEW_TOKENS = 64  # stock phrases, not worth a word
_MOST = 0.8
_CANDIDATES = 3


class Overlap(NamedTuple):
    """What a request has in common with the earlier one that is most like it."""

    request: CountedRequest
    earlier: CountedRequest
    fork: prefix.Fork  # among their parts
    looks_like: str | None  # the difference there; None if there is none, or they hold different diffs
    alike: int  # tokens before the fork
    stranded: int  # tokens in common after it, which no cache can reach
    stranded_by_part: Sequence[float] = ()  # from the part with the fork

    @property
    def tokens(self) -> int:
        return self.alike + self.stranded

    @property
    def readable(self) -> int:
        return readable(self.request.rules, self.tokens, self.request.tokens)

    @property
    def across_models(self) -> bool:
        return self.request.cache_name != self.earlier.cache_name

    @property
    def changed_settings(self) -> list[str]:
        ours, theirs = self.request.sent.settings, self.earlier.sent.settings
        return [kind for kind in ours if ours[kind] != theirs[kind]]

    @property
    def rewrites_history(self) -> bool:
        """Whether it is a turn that drops or changes messages of the turn before, and nothing else."""
        if self.request.parent is None or self.across_models or self.changed_settings:
            return False
        return system_parts(self.earlier.sent) <= self.fork.part < len(self.earlier.sent.parts)

    @property
    def slight(self) -> bool:
        """Siblings have most of their text in common."""
        return 2 * self.tokens < max(self.request.tokens, self.earlier.tokens)


class _Seen:
    """Which request to one model last held each block, and each piece of one."""

    def __init__(self) -> None:
        self._holders: dict[str, CountedRequest] = {}
        self._blocks: dict[str, str] = {}

    def add(self, request: CountedRequest) -> None:
        for block in request.blocks:
            if block.text not in self._holders:
                self._blocks.update(dict.fromkeys(prefix.pieces(block.text), block.text))
            self._holders[block.text] = request
        self._blocks.pop("", None)

    def most_like(self, request: CountedRequest) -> list[CountedRequest]:
        votes: defaultdict[CountedRequest, float] = defaultdict(float)
        for block, size in zip(request.blocks, request.sizes, strict=True):
            if block.text in self._holders:
                votes[self._holders[block.text]] += size
            elif size >= FEW_TOKENS and self._blocks:
                own = prefix.pieces(block.text)
                for text, times in Counter(map(self._blocks.get, own)).items():
                    if text is not None:
                        votes[self._holders[text]] += size * times / len(own)
        best = sorted(votes, key=votes.__getitem__, reverse=True)[:_CANDIDATES]
        return [earlier for earlier in best if votes[earlier] >= max(votes[best[0]], FEW_TOKENS) / 10]


def overlaps(laid: Sequence[CountedRequest]) -> list[Overlap]:
    """A turn is held only to the turn before it: what two agents happen to open is each one's own."""
    seen: defaultdict[tuple[str, str], _Seen] = defaultdict(_Seen)
    found = []
    for request in laid:
        if request.sent.continues:
            continue
        if request.parent:
            overlap = _closest(request, [request.parent])
        else:
            overlap = _closest(request, seen[request.cache_name].most_like(request))
            others = (own for name, own in seen.items() if name != request.cache_name)
            overlap = overlap or _closest(request, (r for own in others for r in own.most_like(request)))
        seen[request.cache_name].add(request)
        if overlap:
            found.append(overlap)
    return found


def _closest(request: CountedRequest, candidates: Iterable[CountedRequest]) -> Overlap | None:
    options = [_overlap(request, earlier) for earlier in candidates]
    best = max(options, key=lambda overlap: (overlap.tokens // FEW_TOKENS, overlap.alike), default=None)
    return best if best and best.tokens >= FEW_TOKENS else None


def _overlap(request: CountedRequest, earlier: CountedRequest) -> Overlap:
    ours, theirs, tools = request.sent.parts, earlier.sent.parts, len(request.sent.tools)
    fork = prefix.fork(theirs, ours)
    known = {tool.text for tool in earlier.sent.tools}
    new_tools = zip(request.sent.tools, request.sizes, strict=False)
    alike = request.before(tools + fork.part) - sum(
        size for tool, size in new_tools if tool.text not in known
    )
    if fork.part == min(len(ours), len(theirs)):
        return Overlap(request, earlier, fork, None, alike, 0)
    one, other = theirs[fork.part].text, ours[fork.part].text
    # A marker can stand only at a part's end. If little is lost by that, the prefix ends there.
    within = request.count(other[: fork.offset]) if ours[fork.part].kind == "text" else 0
    alike += within if within >= FEW_TOKENS or request.rules.kind != "breakpoint" else 0
    looks_like: str | None = prefix.looks_like(one, other, fork.offset)
    accident = looks_like in prefix.ACCIDENTS
    if not accident and prefix.in_diff(one, fork.offset) and prefix.in_diff(other, fork.offset):
        looks_like = None
    other_diff = looks_like is None or (not accident and _hunks(ours) != _hunks(theirs))
    by_part = _stranded(request, earlier, fork, other_diff=other_diff)
    stranded = min(round(sum(by_part)), max(min(request.ends[-1], earlier.ends[-1]) - alike, 0))
    return Overlap(request, earlier, fork, looks_like, alike, stranded * (stranded >= FEW_TOKENS), by_part)


def _hunks(parts: Sequence[Part]) -> list[str]:
    return [heading for part in parts if part.kind == "text" for heading in prefix.diff_headings(part.text)]


def _stranded(
    request: CountedRequest, earlier: CountedRequest, fork: prefix.Fork, *, other_diff: bool
) -> list[float]:
    """With `other_diff` they review different changes or pushes, whose common lines are nobody's mistake."""

    def rest(one: CountedRequest) -> list[str]:
        texts = [part.text for part in one.sent.parts[fork.part :]]
        if other_diff:
            head = prefix.without_diffs(texts[0][: fork.offset])
            return [prefix.without_diffs(texts[0])[len(head) :], *map(prefix.without_diffs, texts[1:])]
        return [texts[0][fork.offset :], *texts[1:]]

    theirs = rest(earlier)
    whole, known, tokens = set(theirs), set[str](), list[float]()
    start = len(request.sent.tools) + fork.part
    for text, part, size in zip(rest(request), request.blocks[start:], request.sizes[start:], strict=True):
        if part.kind in ("text", "call", "result"):
            size = request.count(part.text)
        if text and text in whole:
            tokens.append(size * len(text) / len(part.text))
        elif text and size >= FEW_TOKENS:
            known = known or known.union(*map(prefix.pieces, theirs))
            tokens.append(size * len(text) / len(part.text) * prefix.repeated_share(text, known))
        else:
            tokens.append(0)
    return tokens


class Sharing:
    """Tells a sibling that fails to share from a later stage or another review, which was never meant to."""

    def __init__(self, found: Sequence[Overlap], reads: Mapping[CountedRequest, int]) -> None:
        self._reads = reads
        self._served = Counter[
            CountedRequest
        ]()  # the most that each request read from a sibling, or gave one
        self._extended = {overlap.earlier for overlap in found if overlap.request.parent}
        for overlap in found:
            if not overlap.request.parent and not overlap.across_models:
                for request in (overlap.request, overlap.earlier):
                    self._served[request] = max(self._served[request], reads[overlap.request])
        self._seen_twice = {overlap.request for overlap in found}
        self._first_turns_missed = sum(self.missed(o) and not o.request.parent for o in found)

    def missed(self, overlap: Overlap) -> bool:
        known = overlap.request.rules.kind != "unknown" or overlap.across_models
        return known and overlap.readable - self._reads[overlap.request] >= FEW_TOKENS

    def could_read(self, overlap: Overlap) -> bool:
        """A cache that learns must see a prefix in two siblings before a third can read it."""
        request = overlap.request
        return request.rules.sightings == 1 or bool(request.parent) or overlap.earlier in self._seen_twice

    def idle(self, request: CountedRequest) -> bool:
        """Whether it reads nothing, and nothing reads what it stores."""
        return not (self._served[request] or self._reads[request] or request in self._extended)

    def by_design(self, overlap: Overlap) -> bool:
        if overlap.request.parent or overlap.looks_like in prefix.ACCIDENTS:
            return False
        read = self._reads[overlap.request]
        enough = read + _MOST * (overlap.readable - read)
        shares = [self._served[one] >= enough for one in (overlap.request, overlap.earlier)]
        if all(shares):  # two groups, in each of which the cache works
            return True
        if overlap.slight:  # a coordinator, say, which has only the guidelines in common with the reviewers
            return bool(overlap.changed_settings or (overlap.stranded and any(shares)))
        own_instructions = overlap.fork.part < system_parts(overlap.request.sent)
        alone = any(shares) or self._first_turns_missed == 1
        return own_instructions and bool(overlap.changed_settings) and alone
