"""Someone else's requests as a provider sees them: counted blocks, markers, and prompts for a cache."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, groupby, pairwise

from msgspec import Struct, structs

from harness.cache.model import scope_of
from harness.cache.prefix import first_difference
from harness.core.prompt import Lifetime, Prompt, Segment
from harness.prices.facts import CacheRules, Model
from harness.prices.offers import Offer
from harness.tokens.counter import counter_for
from harness.tokens.lines import LineCounter
from harness.tokens.overheads import Overheads, added_by_schema, overheads_for, tool_text
from harness.wire.parts import Marker, Part, read_tool
from harness.wire.sent import ParsedRequest


class CountedRequest(Struct, eq=False):
    """One request. Its blocks are its tools, then its parts."""

    number: int  # its place in the file, from 1
    sent: ParsedRequest
    offer: Offer
    rules: CacheRules
    count: LineCounter
    blocks: list[Part]
    sizes: list[int]  # each block's tokens, with the framing before it
    ends: list[int]  # the tokens up to each block's end
    tokens: int
    uncounted: int | None  # the first block whose tokens are unknown; `tokens` leaves those out
    asked: list[tuple[int, Marker]]  # the markers that it sets and its provider takes, by block
    stored: dict[int, Lifetime]  # the blocks after which a breakpoint cache stores the prompt
    trail: list[int]  # for each part, a hash of the parts up to it
    parent: "CountedRequest | None" = None  # the turn before it

    @property
    def cache_name(self) -> tuple[str, str]:
        return self.offer.provider.name, self.offer.model.name

    @property
    def turns(self) -> Iterator["CountedRequest"]:
        """Itself, then each earlier turn of its conversation."""
        turn: CountedRequest | None = self
        while turn:
            yield turn
            turn = turn.parent

    @property
    def first_turn(self) -> "CountedRequest":
        *_, first = self.turns
        return first

    def before(self, block: int) -> int:
        return self.ends[block - 1] if block else 0


def lay_out(requests: Sequence[tuple[ParsedRequest, Offer]]) -> list[CountedRequest]:
    """In the file's order, but with each turn after the one that it extends."""
    line_counter, sizer = cache(LineCounter), _Sizer()
    laid = [
        _laid(number, sent, offer, line_counter(counter_for(offer.model)), sizer)
        for number, (sent, offer) in enumerate(requests, 1)
    ]
    _link_turns(laid)
    _link_rewritten_turns(laid)
    _mark_shared(laid)
    ordered: dict[CountedRequest, None] = {}
    for request in laid:
        ordered |= dict.fromkeys(reversed(list(request.turns)))
    return list(ordered)


def _laid(
    number: int, sent: ParsedRequest, offer: Offer, count: LineCounter, sizer: "_Sizer"
) -> CountedRequest:
    overheads, blocks = overheads_for(offer.model.name, sent.form), [*sent.tools, *sent.parts]
    own = [sizer(block, offer.model, overheads, count) for block in blocks]
    sizes = [
        framing + (1 if tokens is None else tokens)
        for framing, tokens in zip(_framing(sent, offer.model, overheads, count), own, strict=True)
    ]
    ends, asked, rules = list(accumulate(sizes)), _asked(sent, blocks, offer), offer.model.cache
    if rules.kind == "breakpoint" and not offer.controls:  # there is no marker to ask for
        rules = structs.replace(rules, kind="prefix")
    return CountedRequest(
        number=number,
        sent=sent,
        offer=offer,
        rules=rules,
        count=count,
        blocks=blocks,
        sizes=sizes,
        ends=ends,
        tokens=ends[-1] + overheads.closing + overheads.tail,
        uncounted=own.index(None) if None in own else None,
        asked=asked,
        stored=_stored(sent, offer, asked, len(blocks) - 1),
        trail=_trail(sent.parts),
    )


class _Sizer:
    """A block's own tokens, or None where they cannot be counted."""

    def __init__(self) -> None:
        self._tools: dict[tuple[str, str], int | None] = {}

    def __call__(self, block: Part, model: Model, overheads: Overheads, count: LineCounter) -> int | None:
        match block.kind:
            case "text":
                return count(block.text)
            case "call":
                return count(block.text) + overheads.call + overheads.argument * block.text.count('":')
            case "result":
                return count(block.text) + overheads.result
            case "image" if overheads.image:
                return overheads.image.tokens(*block.pixels, block.detail)
            case "tool":
                key = model.name, block.text
                if key not in self._tools:
                    self._tools[key] = _tool_tokens(block, overheads, count)
                return self._tools[key]
        return None


def _tool_tokens(block: Part, overheads: Overheads, count: LineCounter) -> int | None:
    tool = read_tool(block)
    if tool.schema is None:
        return next((size for kind, size in overheads.builtin.items() if tool.type.startswith(kind)), None)
    return count(tool_text(overheads, tool.name, tool.description, tool.schema)) + overheads.tool


def _framing(sent: ParsedRequest, model: Model, overheads: Overheads, count: LineCounter) -> list[int]:
    """The tokens that the provider puts before each block."""
    framing, speaker = [0] * len(sent.tools), None
    for part in sent.parts:
        own = "user" if part.speaker == "tool" else part.speaker
        if speaker is None:
            framing.append(overheads.system if own == "system" else overheads.message)
        else:
            opens = own != speaker or (part.opens and not overheads.merges)
            framing.append(opens * (overheads.closing + overheads.message))
        speaker = own
    first_message = min(len(sent.tools) + system_parts(sent), len(framing) - 1)
    framing[0] += overheads.start + (
        0 if sent.schema is None else added_by_schema(sent.schema, overheads, count)
    )
    if sent.tools:
        early = overheads.tools - overheads.tools_after_system
        framing[0] += early
        framing[first_message] += (overheads.tools if sent.forced is None else overheads.forced) - early
    if sent.thinking.budget:
        framing[first_message] += overheads.budget
    if model.thinks if sent.thinking.on is None else sent.thinking.on:
        framing[0] += overheads.thinking
    return framing


def system_parts(sent: ParsedRequest) -> int:
    """How many parts the opening system text has."""
    return next((index for index, part in enumerate(sent.parts) if part.speaker != "system"), len(sent.parts))


def _asked(sent: ParsedRequest, blocks: list[Part], offer: Offer) -> list[tuple[int, Marker]]:
    controls = _controls(sent, offer)
    asked = [(index, marker) for index, block in enumerate(blocks) for marker in block.markers]
    # A marker for the whole request does nothing where the last block already has its like.
    asked += [(len(blocks) - 1, marker) for marker in sent.end_markers if marker not in blocks[-1].markers]
    return [(index, marker) for index, marker in asked if marker.control in controls]


def _controls(sent: ParsedRequest, offer: Offer) -> set[str]:
    if sent.form == "converse":
        return {"cachePoint"}
    if offer.provider.api == "messages" and sent.form != "messages":
        return set()  # Claude's compatible endpoint does not cache
    controls: set[str] = set(offer.controls)
    if offer.provider.gateway and "cache_control" in controls:
        controls.add("prompt_cache_breakpoint")  # it translates one into the other
    if sent.form == "messages" and offer.model.maker == "anthropic":
        controls.add("cache_control")
    return controls


def _stored(
    sent: ParsedRequest, offer: Offer, asked: list[tuple[int, Marker]], last: int
) -> dict[int, Lifetime]:
    stored: dict[int, Lifetime] = {
        index: "long" if marker.long or sent.long else "short" for index, marker in asked
    }
    if "prompt_cache_options" in offer.controls and not sent.explicit:
        stored.setdefault(last, "long" if sent.long else "short")
    return stored


def _trail(parts: Iterable[Part]) -> list[int]:
    key = 0
    return [key := hash((key, part.speaker, part.text)) for part in parts]


def _link_turns(laid: list[CountedRequest]) -> None:
    """A turn is all of an earlier request, then an answer. Its system text may have drifted meanwhile."""
    messages = {request: _trail(request.sent.parts[system_parts(request.sent) :]) for request in laid}
    for trails in ({request: request.trail for request in laid}, messages):
        ending: defaultdict[int, list[CountedRequest]] = defaultdict(list)
        for request, trail in trails.items():
            ending[trail[-1] if trail else 0].append(request)
        for request, trail in trails.items():
            following = reversed(request.sent.parts)
            for key, part in zip(trail[-2::-1], following, strict=False):
                if request.parent is None and part.speaker == "assistant" and key in ending:
                    earlier = [other for other in ending[key] if other.number < request.number]
                    request.parent = earlier[-1] if earlier else ending[key][0]


def replies(sent: ParsedRequest) -> list[range]:
    """Where in its parts each of the model's earlier replies is."""
    runs = groupby(range(len(sent.parts)), lambda index: sent.parts[index].speaker == "assistant")
    return [range(run[0], run[-1] + 1) for run in (list(run) for theirs, run in runs if theirs)]


def _link_rewritten_turns(laid: list[CountedRequest]) -> None:
    """A bot may drop or shorten old turns. The last reply but one is then still the last of the turn before.
    And either both open with the same message, or all that this one keeps is the end of that one."""
    by_last_reply: defaultdict[str, list[CountedRequest]] = defaultdict(list)
    counts: dict[CountedRequest, int] = {}
    for request in laid:
        own = replies(request.sent)
        counts[request], texts = len(own), [request.sent.parts[reply[-1]].text for reply in own[-2:]]
        follows = request.parent is not None and counts.get(request.parent, len(own) - 1) == len(own) - 1
        if len(own) > 1 and not follows:
            kept = request.sent.parts[system_parts(request.sent) : own[-1].start]
            earlier = (other for other in reversed(by_last_reply[texts[0]]) if _goes_on(other, kept))
            request.parent = next(earlier, request.parent)
        if own:
            by_last_reply[texts[-1]].append(request)


def _goes_on(earlier: CountedRequest, kept: list[Part]) -> bool:
    theirs = earlier.sent.parts[system_parts(earlier.sent) :]
    opening = next(index for index, part in enumerate(kept) if part.speaker == "assistant")
    same_start = opening > 0 and _trail(kept[:opening]) == _trail(theirs[:opening])
    return same_start or _trail(kept) == _trail(theirs[-len(kept) :])


def _mark_shared(laid: list[CountedRequest]) -> None:
    """A gateway that sets markers itself was recorded to store the whole parts that requests share."""
    unmarked = [request for request in laid if request.offer.provider.caches_unmarked and not request.stored]
    seen = Counter(key for request in unmarked for key in request.trail)
    for request in unmarked:
        if shared := sum(seen[key] > 1 for key in request.trail):
            request.stored[len(request.sent.tools) + shared - 1] = "short"


def request_scope(request: CountedRequest) -> int:
    """Equal for requests that may share an entry."""
    settings = {kind: tuple(fields.items()) for kind, fields in request.sent.settings.items()}
    tools = None if _has_levels(request) else (settings["tools"], settings["choice"], settings["speed"])
    given = scope_of(request.rules, tools=tools, schema=settings["schema"], effort=settings["effort"])
    return hash((given, settings["key"]))


def _has_levels(request: CountedRequest) -> bool:
    """At Anthropic, a changed tool, speed or tool choice voids only what follows its place in the prompt."""
    return request.offer.model.maker == "anthropic"


def prompts(laid: Sequence[CountedRequest]) -> dict[CountedRequest, Prompt]:
    cuts = _cuts([request for request in laid if request.rules.kind != "breakpoint"])
    return {request: tuple(_segments(request, cuts)) for request in laid}


def _segments(request: CountedRequest, cuts: dict[int, list[int]]) -> Iterator[Segment]:
    sent, levels = request.sent, {}
    if _has_levels(request):
        levels[len(sent.tools)] = str(sent.settings["speed"])
        first_message = len(sent.tools) + system_parts(sent)
        levels[first_message] = str([sent.settings[kind] for kind in ("speed", "choice", "effort")])
    for index, (block, size) in enumerate(zip(request.blocks, request.sizes, strict=True)):
        name = f"{levels.get(index, '')}{block.speaker}"
        inside = block.kind == "text" and request.rules.kind != "breakpoint"
        offsets = cuts.get(request.trail[index - len(sent.tools)], ()) if inside else ()
        start, done = 0, request.count(block.text) - size if offsets else 0
        for end in offsets:
            upto = request.count(block.text[:end])
            yield Segment(f"{name} {hash(block.text[start:end])}", upto - done)
            name, start, done = block.speaker, end, upto
        rest = request.count(block.text) - done if offsets else size
        if start < len(block.text) or not offsets:
            yield Segment(f"{name} {hash(block.text[start:])}", rest, marker=request.stored.get(index))
    yield Segment("", request.tokens - request.ends[-1])


def _cuts(laid: Sequence[CountedRequest]) -> dict[int, list[int]]:
    """By a part's trail, the offsets at which its text parts from others that follow the same parts.

    A prefix cache matches to the token, so segments must end wherever two requests diverge.
    """
    following: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for request in laid:
        for before, key, part in zip([0, *request.trail], request.trail, request.sent.parts, strict=False):
            following[hash((before, part.speaker))][part.text] = key
    cuts: defaultdict[int, set[int]] = defaultdict(set)
    for keys in following.values():
        texts = sorted(keys)
        common = [first_difference(one, other) for one, other in pairwise(texts)]
        # In sorted order, what two texts share is the least that any neighbours between them share.
        for later, lengths in ((texts[1:], common), (texts[-2::-1], common[::-1])):
            shared: list[int] = []
            for text, length in zip(later, lengths, strict=True):
                shared = [*(shorter for shorter in shared if shorter < length), length]
                cuts[keys[text]].update(filter(None, shared))
    return {key: sorted(offsets) for key, offsets in cuts.items()}
