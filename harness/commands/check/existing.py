"""Which of a pull request's losses the baseline has too.

A loss is the same one if it has the same cause, in the same place, in the same conversation. So a pull
request that fixes one timestamp and adds another elsewhere still fails, and one that only rewords a prompt
does not.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import Literal

from harness.cache import prefix
from harness.cache.request import CountedRequest
from harness.commands.check.exemptions import Occurrence
from harness.commands.check.pairing import Pairing
from harness.relay.answers import working_tools

# more: the baseline has it in fewer requests. unseen: it is in a turn that the baseline lacks.
Standing = Literal["new", "more", "existing", "unseen"]

_LABEL_WORDS = 3


class Existing:
    def __init__(
        self, before: Iterable[Occurrence], now: Iterable[Occurrence], pairing: Pairing, scale: Fraction
    ) -> None:
        """`scale` is how many reviews the file holds for each one of the baseline's."""
        self._pairing = pairing
        self._conversations: defaultdict[Hashable, set[CountedRequest]] = defaultdict(set)
        before = list(before)
        for occurrence in before:
            self._conversations[_place(occurrence)].update(one.first_turn for one in _involved(occurrence))
        old, new = self._counts(before), self._counts(filter(self._is_known, now))
        self._spread = {place for place in new if new[place] > old[place] * scale}

    def standing(self, occurrence: Occurrence) -> Standing:
        if self._is_known(occurrence):
            return "more" if _place(occurrence) in self._spread else "existing"
        return "unseen" if self._was_not_played(occurrence.request) else "new"

    def _is_known(self, occurrence: Occurrence) -> bool:
        """Of two reviewers that fail to share, the one that pays is whichever came second."""
        conversations = self._conversations.get(_place(occurrence), ())
        if conversations and occurrence.overlap is None:  # it is about all of them, or about their order
            return True
        return any(self._pairing.counterpart(one) in conversations for one in _involved(occurrence))

    def _was_not_played(self, request: CountedRequest) -> bool:
        """Unless the tools are new, or a breakpoint has gone, the baseline may have had the same loss."""
        theirs = self._pairing.counterpart(request)
        if request not in self._pairing.extra_turns or theirs is None:
            return False
        return bool(working_tools(theirs.sent)) and len(request.first_turn.stored) >= len(theirs.stored)

    def _counts(self, occurrences: Iterable[Occurrence]) -> Counter[Hashable]:
        return Counter(_place(each) for each in occurrences if each.request not in self._pairing.extra_turns)


def _involved(occurrence: Occurrence) -> list[CountedRequest]:
    return [occurrence.request, *([occurrence.overlap.earlier] if occurrence.overlap else [])]


def _place(occurrence: Occurrence) -> Hashable:
    """Without offsets and indexes, which any edit to an earlier line would move."""
    problem, overlap = occurrence.problem, occurrence.overlap
    label: tuple[str, ...] = ()
    if overlap and problem.cause == "prefix_differs" and problem.looks_like in (prefix.TIMESTAMP, prefix.ID):
        text = occurrence.request.sent.parts[overlap.fork.part].text
        line = text[text.rfind("\n", 0, overlap.fork.offset) + 1 : overlap.fork.offset]
        # The words before it, such as "Generated at", but not the part of the value that happens to agree.
        words = [word for word in re.findall(r"[\w-]+(?=[^\w-])", line[-200:]) if word.isalpha()]
        label = tuple(words[-_LABEL_WORDS:])
    field = "" if problem.offset is None else re.split(r"[.\[]", problem.field or "")[0]
    return problem.cause, problem.looks_like, field, label
