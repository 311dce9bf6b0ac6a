"""The cache model, as one pass plays it. Only a run's first turn is served, and its last is left behind."""

from functools import lru_cache

from harness.cache.model import Cache
from harness.commands.advise.changed_run import ChangedRun, SharedPrefixes
from harness.commands.advise.outlook import Doubts
from harness.core.prompt import Lifetime, Prompt, Segment

_SLACK = 30  # seconds. A lifetime runs from a request's start, and most logs time its reply


class PassCaches:
    def __init__(self, doubts: Doubts) -> None:
        self._doubts = doubts
        self._caches: dict[tuple[str, bool], Cache] = {}  # by model, and whether the calls are dated

    def serve(self, changed: ChangedRun) -> int:
        """What the rules let its first turn read."""
        run, rules = changed.run, changed.effect.rules
        if not (changed.shared or run.before or run.continues):  # it neither finds nor leaves anything
            return 0
        key = changed.effect.model.name, run.conversation.dated
        cache = self._caches.get(key) or self._caches.setdefault(key, Cache(rules))
        start, read = run.start, 0
        cache.forget_before(start - _SLACK)
        asked = start + self._error_in_time(changed) if run.before else start
        if changed.stored[0]:
            read = cache.serve(_first_prompt(changed), asked, start, start, 0, run.end)[1]
        if run.continues and changed.stored[-1]:
            # One segment stands for the whole history from here on, so that prompts stay short.
            left = _prompt(changed, [(f"h{run.number}", changed.stored[-1])], changed.stored[-1])
            cache.serve(left, start, start, start, 0, run.end)
        return read

    def _error_in_time(self, changed: ChangedRun) -> int:
        """A pause of about a new lifetime may have been just over it, or just under."""
        run, effect = changed.run, changed.effect
        has_new_lifetime = run.before and effect.long is not None and changed.long != run.before.long
        if has_new_lifetime and abs(run.pause - effect.rules.lifetime(changed.long)) <= _SLACK:
            return self._doubts.settle(0, worst=_SLACK, best=-_SLACK)
        return 0


def _first_prompt(changed: ChangedRun) -> Prompt:
    run, stored = changed.run, changed.stored[0]
    own = [(f"h{run.before.number}", changed.history)] if run.before else []
    # Where only breakpoints store, its own text matters to nobody unless the conversation goes on.
    if run.before or run.continues or changed.effect.rules.kind != "breakpoint":
        own.append((f"n{run.number}", stored))
    prompt = _prompt(changed, own, stored)
    if own and changed.prompts[0] > stored:
        return (*prompt, Segment("", changed.prompts[0] - stored))
    return prompt


def _prompt(changed: ChangedRun, own: list[tuple[str, int]], stored: int) -> Prompt:
    """Its first `stored` tokens, with a marker after each shared prefix and at their end."""
    segments, done = _shared_start(changed.shared, changed.shares_for_long, stored)
    for name, end in own:
        if done < end <= stored:
            marker = _lifetime(changed.long) if end == stored else None
            segments, done = (*segments, Segment(name, end - done, marker=marker)), end
    return segments


@lru_cache(256)
def _shared_start(shared: SharedPrefixes, long: bool, stored: int) -> tuple[Prompt, int]:
    """The segments of the shared prefixes, and their size. The agents of a review mostly have the same."""
    segments, done = [], 0
    for name, end in shared:
        if done < end <= stored:
            segments.append(Segment(name, end - done, marker=_lifetime(long)))
            done = end
    return tuple(segments), done


def _lifetime(long: bool) -> Lifetime:
    return "long" if long else "short"
