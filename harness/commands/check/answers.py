"""What to assume of the answers to someone else's requests."""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import structs

from harness.bot.defaults import usual_assumptions
from harness.cache.request import CountedRequest
from harness.core.assumptions import Assumptions, Band

# Replaces what a live run measured, for the model of this name.
Like = Callable[[Assumptions, str], Assumptions]

_BUDGET_USED = 0.5


class Assumed:
    def __init__(self, laid: Sequence[CountedRequest], like: Like | None) -> None:
        self._like = like
        self._turns = Counter(list(request.turns)[-1] for request in laid)
        self._by_kind: dict[tuple[object, ...], Assumptions] = {}

    def output_tokens(self, request: CountedRequest) -> int:
        """An agent's output is shared among its turns, as in a scenario."""
        assumed, sent = self._assumptions(request), request.sent
        tokens = assumed.review_output_tokens.mid
        if sent.thinking.budget and "review_output_tokens" not in assumed.measured:
            tokens = Assumptions().review_output_tokens.mid + _BUDGET_USED * sent.thinking.budget
        tokens = round(tokens / self._turns[list(request.turns)[-1]])
        return tokens if sent.output_cap is None else min(tokens, sent.output_cap)

    def hit_rate(self, request: CountedRequest) -> Band:
        return self._assumptions(request).hit_rate

    def _assumptions(self, request: CountedRequest) -> Assumptions:
        offer, thinking, tier = request.offer, request.sent.thinking, request.sent.tier
        kind = request.cache_name, thinking, tier
        if kind not in self._by_kind:
            model = structs.replace(offer.model, cache=request.rules)
            if thinking.on is not None:
                model = structs.replace(model, thinks=thinking.on)
            usual = usual_assumptions(structs.replace(offer, model=model, effort=thinking.effort, tier=tier))
            self._by_kind[kind] = self._like(usual, model.name) if self._like else usual
        return self._by_kind[kind]
