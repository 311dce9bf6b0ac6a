"""Why a loss is only a note, and does not fail the check. The first reason that applies is given."""

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from harness.cache.request import CountedRequest
from harness.commands.check.causes import CAUSES
from harness.commands.check.overlap import Overlap, Sharing
from harness.commands.check.problems import Problem
from harness.known_bots.record import KnownBot

SMALL_SHARE = Decimal("0.01")  # of the review


class Occurrence(NamedTuple):
    """One request that pays for one cause."""

    problem: Problem
    request: CountedRequest
    overlap: Overlap | None = None  # None: it is about all the requests, or about their order
    blamed: KnownBot | None = None  # whose own design causes it


class Circumstances(NamedTuple):
    occurrence: Occurrence
    sharing: Sharing
    # These are known once all the occurrences of a kind are priced together.
    is_allowed: bool = False
    is_small: bool = False
    is_unseen: bool = False  # it is in a turn that the baseline lacks


def exemption(case: Circumstances) -> str | None:
    blamed = case.occurrence.blamed
    reasons = (reason for reason, applies in _EXEMPTIONS if applies(case))
    return next((reason.format(bot=blamed and blamed.name) for reason in reasons), None)


def _asks_for_no_cache(case: Circumstances) -> bool:
    problem, request, overlap, _ = case.occurrence
    asks = request.asked or request.sent.settings["key"] or request.offer.provider.caches_unmarked
    return problem.cause == "under_minimum" and overlap is not None and not asks


def _longer_prompts_cache(case: Circumstances) -> bool:
    problem, request, overlap, _ = case.occurrence
    if problem.cause != "under_minimum" or overlap is None:
        return False
    both_idle = case.sharing.idle(request) and case.sharing.idle(overlap.earlier)
    return bool(request.parent) or not both_idle


def _may_be_longer(case: Circumstances) -> bool:
    problem, request, overlap, _ = case.occurrence
    return problem.cause == "under_minimum" and overlap is None and request.uncounted is not None


def _was_not_meant_to_share(case: Circumstances) -> bool:
    problem, _, overlap, _ = case.occurrence
    if CAUSES[problem.cause].kind != "not_shared" or overlap is None:
        return False
    return overlap.slight if overlap.across_models else case.sharing.by_design(overlap)


_EXEMPTIONS: list[tuple[str, Callable[[Circumstances], bool]]] = [
    ("--allow names it", lambda case: case.is_allowed),
    ("{bot} is built that way", lambda case: case.occurrence.blamed is not None),
    ("it does not ask for caching", _asks_for_no_cache),
    ("longer prompts cache", _longer_prompts_cache),
    ("not all of it can be counted", _may_be_longer),
    ("it looks like another stage or review", _was_not_meant_to_share),
    (f"it is under {SMALL_SHARE:.0%} of the review", lambda case: case.is_small),
    (
        "the baseline lacks these turns. Capture the baseline again to see whether it is new",
        lambda case: case.is_unseen,
    ),
]
