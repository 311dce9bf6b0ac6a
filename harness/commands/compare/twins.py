"""Variants that seem to send the same requests, as when a bot ignores the setting that should part them."""

from collections.abc import Sequence
from itertools import combinations

from harness.commands.compare.reviewers import Reviewer

_SAME_PROMPT = 0.01  # of its size


def same_size(prompt: int, other: int) -> bool:
    return abs(prompt - other) <= _SAME_PROMPT * prompt


def twins(reviewers: Sequence[Reviewer]) -> list[tuple[str, str]]:
    """Those that ask for the same models at the same efforts, and begin with prompts of the same size."""
    return [(one.name, other.name) for one, other in combinations(reviewers, 2) if _are_alike(one, other)]


def twins_warning(one: str, other: str) -> str:
    return (
        f"{one} and {other} send the same model, effort and prompt size. If they are meant to differ, the"
        " bot may be ignoring the setting."
    )


def _are_alike(one: Reviewer, other: Reviewer) -> bool:
    pairs = [
        (review, other.reviews[change]) for change, review in one.reviews.items() if change in other.reviews
    ]
    sizes = [(a.first_prompt, b.first_prompt) for a, b in pairs if a.first_prompt and b.first_prompt]
    asks_alike = all(sorted(map(str, a.asked)) == sorted(map(str, b.asked)) for a, b in pairs)
    return bool(sizes) and asks_alike and all(same_size(a, b) for a, b in sizes)
