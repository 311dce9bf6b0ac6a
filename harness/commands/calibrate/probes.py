"""The search for a cache's minimum, as a review: each probe is a wave of one call."""

import random

from msgspec import structs

from harness.bot.conduct import Waves
from harness.bot.modes import Design
from harness.bot.prompts import marker
from harness.bot.review_plan import Request, ReviewPlan, bare_template
from harness.bot.series import SERIES
from harness.bot.stages import Pipeline, Stage
from harness.cache.minimum import Threshold, search
from harness.core.prompt import Segment
from harness.simulate.rehearsal import Rehearsal
from harness.simulate.review import Simulator

# One token each in every tokenizer that we know.
WORDS = ("the", "and", "for", "not", "you", "are", "was", "has", "all", "can", "new", "one", "use", "get")
_OUTPUT_TOKENS = 16  # the least that the Responses API takes


class Probes:
    def __init__(self, pipeline: Pipeline, up_to: int) -> None:
        self.threshold = Threshold()  # of the latest search
        lead = pipeline.lead.assuming(turns=1)
        role = structs.replace(
            lead, name="probe", stage="probe", writes="probe", max_output_tokens=_OUTPUT_TOKENS
        )
        self._template, self._up_to = bare_template(role, role.name, pipeline.counters[role.column]), up_to

    def rehearsal(self) -> Rehearsal:
        """Against the book's own rules."""
        played = Simulator(SERIES["warm"]).play(self.waves())
        review_plan = ReviewPlan(((Stage("probe", (self._template.role,)), (self._template,)),))
        return Rehearsal(
            Design("calibrate", "warm"), 0, review_plan, played, [one.request for one in played], self.waves
        )

    def waves(self) -> Waves:
        self.threshold = Threshold()
        role = self._template.role
        sizes = search(self.threshold, role.offer.model.cache, self._up_to, self._tail(0).tokens)
        words, number = next(sizes), 0
        while True:
            number += 1
            text = random.Random(0).choices(WORDS, k=words)
            shared = [
                Segment(word, 1, f" {word}", "system", marker(role) if n == words else None)
                for n, word in enumerate(text, 1)
            ]
            (answer,) = yield [Request(self._template, f"probe {number}", (*shared, self._tail(number)))]
            if answer is None or answer.usage is None or answer.usage.prompt is None:
                return None
            try:
                words = sizes.send(answer.usage)
            except StopIteration:
                return None

    def _tail(self, number: int) -> Segment:
        """Each probe ends differently, as reviewers do."""
        counter = self._template.counter
        text = f"{WORDS[number % len(WORDS)]} {WORDS[number // len(WORDS) % len(WORDS)]}. Say ok."
        framing = counter.message_tokens + counter.tail_tokens
        return Segment(f"tail {number}", counter.count(text) + framing, text)
