"""The models to try in order to spend less: the newest of the same class, then the class below."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from harness.prices import forms
from harness.prices.book import Book
from harness.prices.facts import Model


class _Class(NamedTuple):
    members: tuple[str, ...]
    newest: str | None
    below: str | None  # the newest of the next class down


# The first row that matches a model's name decides.
_CLASSES = (
    _Class(("claude-fable-*",), "claude-fable-5-2", "claude-opus-5-6"),
    _Class(("claude-mythos-*",), "claude-mythos-5-2", "claude-opus-5-6"),
    _Class(("claude-*opus*",), "claude-opus-5-6", "claude-sonnet-5-6"),
    _Class(("claude-*sonnet*",), "claude-sonnet-5-6", "claude-haiku-5-5"),
    _Class(("claude-*haiku*",), "claude-haiku-5-5", None),
    _Class(("gpt-*-astra",), "gpt-6.3-astra", "gpt-6.2-sol"),
    _Class(("gpt-*-sol", "gpt-5.[5-9]"), "gpt-6.2-sol", "gpt-6.1-terra"),
    _Class(("gpt-*-terra",), "gpt-6.1-terra", "gpt-6-luna"),
    _Class(("gpt-*-luna", "gpt-*-nano"), "gpt-6-luna", None),
    _Class(("gpt-*-mini",), None, "gpt-6-luna"),
    _Class(("gpt-*",), "gpt-6.2-sol", "gpt-5.4-mini"),
    _Class(("gemini-*flash-lite*",), None, None),
    _Class(("gemini-*flash*",), "gemini-3.8-flash", "gemini-3.5-flash-lite"),
    _Class(("gemini-2.5-pro",), None, "gemini-3.5-flash-lite"),
    _Class(("gemini-*",), None, "gemini-3.8-flash"),
    _Class(("deepseek-*-pro",), None, "deepseek-flash"),
)


def cheaper_models(book: Book, model: Model) -> list[str]:
    """By the names that its own cloud and region take. Each has a lower rate, and none that is higher."""
    own = _makers_name(model)
    row = next((row for row in _CLASSES if any(fnmatchcase(own, pattern) for pattern in row.members)), None)
    names = [sold_beside(book, model, name) for name in (row[1:] if row else ()) if name]
    return [name for name in names if _is_cheaper(book.find(name), model)]


def sold_beside(book: Book, model: Model, name: str) -> str:
    """The maker's model `name`, as the cloud and region that sell `model` call it, if they have it."""
    cloud, other = forms.hosted(model.name.lower(), None), book.find(name)
    if other is None or other.host or other.maker != model.maker:
        return name
    if model.name.startswith("azure/"):
        there = f"{model.name.rpartition('/')[0]}/{other.name}"
    elif cloud and cloud.model:
        # What follows the maker's name is the old model's date or version.
        there = model.name.lower().partition(forms.undated(cloud.model))[0] + other.name
    elif model.host == "bedrock":
        there = f"global.{model.maker}.{other.name}"
    else:
        return name
    return there if book.find(there) else name


def _makers_name(model: Model) -> str:
    cloud = forms.hosted(model.name.lower(), None)
    return (cloud and cloud.model) or model.name.lower().rpartition("/")[2]


def _is_cheaper(other: Model | None, model: Model) -> bool:
    if other is None or other.rates is None or model.rates is None:
        return False
    new, old = ((one.input, one.output, one.read or one.input) for one in (other.rates, model.rates))
    return new != old and all(ours <= theirs for ours, theirs in zip(new, old, strict=True))
