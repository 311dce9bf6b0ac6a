"""Why text is paid for again, or a request would be rejected: each cause with its place and its fix."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise

from msgspec import Struct, structs

from harness.cache import prefix
from harness.cache.request import CountedRequest
from harness.commands.check.overlap import FEW_TOKENS, Overlap
from harness.known_bots.claude_code import FIX_FOR_BILLING_BLOCK, is_billing_block
from harness.known_bots.find import bot_behind
from harness.tokens.counter import counter_for

_BY_SETTING = {
    "tools": "tools_differ",
    "choice": "tools_differ",
    "schema": "schema_differs",
    "effort": "effort_differs",
    "speed": "effort_differs",
    "key": "cache_key_differs",
}
_FIXES = {
    prefix.TIMESTAMP: "Remove the timestamp, or move it after the shared text.",
    prefix.ID: "Remove the id, or move it after the shared text.",
    prefix.REORDERED: "Write the keys in the same order every time.",
    prefix.ROLE_TEXT: "Put the shared text first, and what differs between the agents after it.",
}


class Problem(Struct, frozen=True, kw_only=True):
    cause: str
    request: int | None = None  # the first that has it, counted from 1
    requests: tuple[int, ...] = ()  # all that have it
    earlier: int | None = None  # the request that it was compared with
    line: int | None = None
    field: str | None = None
    offset: int | None = None
    message: str
    fix: str
    looks_like: str | None = None
    expected: str | None = None  # the earlier request's text around the difference
    found: str | None = None
    per_review: Decimal | None = None  # what it loses; two causes of one miss each carry all of it
    per_month: Decimal | None = None


def problem_in(
    request: CountedRequest, cause: str, message: str, fix: str, block: int | None = None
) -> Problem:
    return Problem(
        cause=cause,
        request=request.number,
        requests=(request.number,),
        line=request.sent.line,
        field=None if block is None else request.blocks[block].field,
        message=f"Request {request.number} {message}",
        fix=fix,
    )


def rejections(request: CountedRequest) -> Iterator[Problem]:
    """What the provider would answer with a 400."""
    model = request.offer.model
    if model.maker == "anthropic":  # OpenAI takes any number of breakpoints, and writes at the last four
        yield from _rejected_markers(request)
    limit = model.max_input or model.context
    if limit and request.tokens / counter_for(model).overcount > limit:
        message = f"would be rejected: it has {request.tokens:,} tokens, and {model.name} takes {limit:,}."
        yield problem_in(request, "over_context", message, "Send less, or choose a model that takes more.")


def _rejected_markers(request: CountedRequest) -> Iterator[Problem]:
    asked, most = request.asked, request.rules.markers
    if len(asked) > most:
        message = f"would be rejected: it has {len(asked)} cache breakpoints, and the limit is {most}."
        fix = f"Keep {most}, counting a top-level cache_control. Remove the old one when you add a new one."
        yield problem_in(request, "too_many_markers", message, fix, asked[most][0])
    for (before, one), (block, other) in pairwise(asked):
        if other.long > one.long or (block == before and other.long != one.long):
            message = (
                "would be rejected: a one-hour cache breakpoint does not come before the five-minute ones."
            )
            fix = "Put every one-hour breakpoint before the five-minute ones, or give them all the same ttl."
            yield problem_in(request, "lifetimes_out_of_order", message, fix, block)
            break
    for block, marker in asked:
        part = request.blocks[block]
        # A top-level one moves back to the last block that can take it.
        if marker in part.markers and (part.thought or (part.kind == "text" and not part.text)):
            kind = "a thinking block" if part.thought else "an empty text block"
            message = f"would be rejected: it has a cache breakpoint on {kind}, {part.field}."
            fix = "Put the breakpoint on the nearest block that has text, a tool call or a tool result."
            yield problem_in(request, "marker_not_allowed", message, fix, block)
            break


def causes(overlap: Overlap, read: int) -> list[Problem]:
    """Everything that kept a request from reading what it shares with an earlier one."""
    if overlap.across_models:
        return [_other_model(overlap)]
    if overlap.tokens < overlap.request.rules.minimum:
        return [under_minimum(overlap.request, overlap.tokens)]
    found = [_setting(overlap, kind) for kind in overlap.changed_settings]
    if overlap.stranded:
        found.append(
            _fork(
                overlap,
                f"the {overlap.stranded:,} tokens that they share after that are not read from the cache",
            )
        )
    if overlap.request.rules.kind == "breakpoint":
        if unmarked := next(
            (one for one in (overlap.earlier, overlap.request) if _lacks_marker(one, overlap)), None
        ):
            found.append(_missing_marker(unmarked, overlap))
        elif not found and overlap.alike - read >= FEW_TOKENS:
            found.append(_misplaced_marker(overlap))
    return found


def under_minimum(request: CountedRequest, tokens: int) -> Problem:
    minimum, name = request.rules.minimum, request.offer.model.name
    message = f"has a prefix of {tokens:,} tokens to cache, but {name} caches nothing under {minimum:,}."
    fix = "Share more text, choose a model with a lower minimum, or accept that this is not cached."
    return problem_in(request, "under_minimum", message, fix)


def started_together(request: CountedRequest, tokens: int) -> Problem:
    message = f"is sent before the text that it shares is cached, so it pays for {tokens:,} tokens again."
    leaders = "the first two requests have" if request.rules.sightings > 1 else "the first request has"
    until = "begun to answer" if request.rules.kind == "breakpoint" else "ended"
    return problem_in(request, "started_together", message, f"Hold the others back until {leaders} {until}.")


def history_rewritten(overlap: Overlap) -> Problem:
    field = overlap.earlier.sent.parts[overlap.fork.part].field
    message = (
        f"drops or changes {field} of request {overlap.earlier.number}, so the history after that is paid for"
        " again. That costs more than the shorter prompt saves."
    )
    fix = "Keep the earlier turns as they were sent, and cache them. If you must trim, trim much and seldom."
    problem = problem_in(overlap.request, "history_rewritten", message, fix)
    return structs.replace(problem, earlier=overlap.earlier.number, field=field)


def _other_model(overlap: Overlap) -> Problem:
    request, earlier = overlap.request, overlap.earlier
    message = (
        f"goes to another model than request {earlier.number}. Models share no cache, so a cache write is"
        " paid for and never read."
    )
    fix = (
        "Use one model for the requests that share text, or set no cache breakpoint in a model's only"
        " request."
    )
    if request.trail[-1] == earlier.trail[-1] and (request.sent.wave or 0) > (earlier.sent.wave or 0):
        fix = (
            "It repeats the same prompt, so the bot probably could not parse the made-up reply. Capture it"
            " again with --answer FILE, where the file holds a reply that the bot can parse."
        )
    problem = problem_in(request, "model_differs", message, fix)
    return _with_texts(problem, overlap, "model", earlier.offer.model.name, request.offer.model.name)


def _setting(overlap: Overlap, kind: str) -> Problem:
    ours, theirs = (one.sent.settings[kind] for one in (overlap.request, overlap.earlier))
    field = next(field for field in ours | theirs if ours.get(field) != theirs.get(field))
    one, other = theirs.get(field, ""), ours.get(field, "")
    looks_like = prefix.looks_like(one, other, prefix.first_difference(one, other))
    accident = looks_like in prefix.ACCIDENTS
    message = f"differs from request {overlap.earlier.number} in {field}, so they cannot share a cache entry."
    fix = _FIXES[looks_like] if accident else f"Send the same {field} in every request that shares the text."
    problem = problem_in(overlap.request, _BY_SETTING[kind], message, fix)
    return _with_texts(
        structs.replace(problem, looks_like=looks_like if accident else None), overlap, field, one, other
    )


def _fork(overlap: Overlap, effect: str) -> Problem:
    theirs, ours = (one.sent.parts[overlap.fork.part] for one in (overlap.earlier, overlap.request))
    message = (
        f"differs from request {overlap.earlier.number} at character {overlap.fork.offset:,} of {ours.field},"
        f" so {effect}."
    )
    fix = (
        _FIXES[overlap.looks_like] if overlap.looks_like else "Put the text that they share before the diff."
    )
    if overlap.request.parent and overlap.looks_like == prefix.ROLE_TEXT:
        fix = "Leave the earlier turns as they were sent, and add what is new at the end."
    elif is_billing_block(ours):
        fix = FIX_FOR_BILLING_BLOCK
    elif overlap.looks_like == prefix.ROLE_TEXT and (bot := bot_behind(overlap.request.sent)):
        fix = bot.fix_for_shared_text or fix
    problem = problem_in(overlap.request, "prefix_differs", message, fix)
    problem = _with_texts(problem, overlap, ours.field, theirs.text, ours.text, overlap.fork.offset)
    return structs.replace(problem, looks_like=overlap.looks_like)


def _with_texts(
    problem: Problem, overlap: Overlap, field: str, one: str, other: str, offset: int | None = None
) -> Problem:
    offset = prefix.first_difference(one, other) if offset is None else offset
    expected, found = prefix.excerpt(one, offset), prefix.excerpt(other, offset)
    return structs.replace(
        problem, earlier=overlap.earlier.number, field=field, offset=offset, expected=expected, found=found
    )


def _lacks_marker(request: CountedRequest, overlap: Overlap) -> bool:
    if overlap.request.parent:  # an implicit marker at the end serves a turn, though not a sibling
        return not request.stored
    return not request.asked and not request.offer.provider.caches_unmarked


def _last_shared(request: CountedRequest, overlap: Overlap) -> int:
    """The last whole block that the two have in common."""
    return len(request.sent.tools) + overlap.fork.part - 1


def _marker_fix(request: CountedRequest, *, turn: bool) -> str:
    offer = request.offer
    if (bot := bot_behind(request.sent)) and bot.fix_for_no_caching and not request.asked:
        return bot.fix_for_no_caching
    control = (
        "cachePoint" if request.sent.form == "converse" else next(iter(offer.controls), "a cache breakpoint")
    )
    fix = f"End a content block where the shared text ends, and put {control} on it."
    if turn:
        fix = f"Put {control} on the last block of every turn."
    elif "prompt_cache_options" in offer.controls:
        fix += ' Set prompt_cache_options to {"mode": "explicit"}.'
    if offer.provider.api == "messages" and request.sent.form in ("chat", "responses"):
        return (
            "Use the Messages API, since Anthropic's OpenAI-compatible endpoint does not cache, or name your"
            f" gateway with --provider. {fix}"
        )
    return fix


def _missing_marker(request: CountedRequest, overlap: Overlap) -> Problem:
    offer = request.offer
    message = (
        f"has no cache breakpoint that {offer.provider.name} accepts, so {offer.model.name} bills the same"
        " text in full each time."
    )
    fix = _marker_fix(request, turn=bool(overlap.request.parent))
    return problem_in(request, "marker_missing", message, fix, max(_last_shared(request, overlap), 0))


def _misplaced_marker(overlap: Overlap) -> Problem:
    request, earlier = overlap.request, overlap.earlier
    shared = _last_shared(request, overlap)
    entry = max((block for block in earlier.stored if block <= shared), default=-1)
    if entry >= 0 and overlap.alike - earlier.ends[entry] < FEW_TOKENS:  # it was stored, and not found
        marker = min((block for block in request.stored if block >= entry), default=None)
        if marker is not None and marker - entry >= request.rules.look_back:
            message = (
                f"has its next cache breakpoint {marker - entry} blocks after what request {earlier.number}"
                f" cached, and the provider looks back only {request.rules.look_back} blocks."
            )
            fix = f"Keep a breakpoint on {request.blocks[entry].field} too."
            return problem_in(request, "past_look_back", message, fix, marker)
    else:
        request = earlier
    if overlap.request.parent:
        message = (
            f"pays again for the history that request {earlier.number} sent, because not all of it is cached."
        )
        fix = _marker_fix(request, turn=True)
        return problem_in(overlap.request, "history_uncached", message, fix, shared)
    if shared + 1 in request.stored and overlap.looks_like not in (None, prefix.ROLE_TEXT):
        return _fork(overlap, "the cache breakpoint after it covers text that is not shared")
    last = max(request.stored, default=max(shared, 0))
    message = (
        f"has no cache breakpoint where the shared text ends. Its last is on {request.blocks[last].field}."
    )
    return problem_in(request, "marker_misplaced", message, _marker_fix(request, turn=False), last)
