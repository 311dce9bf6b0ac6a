"""Which model a call is priced as, when its request and its reply each name one."""

from harness.prices.facts import Model
from harness.prices.forms import plain_name


def priced_as(requested: Model, answered: Model | None) -> Model:
    """The model that answered. `answered` is None where the reply's name is not in the price book."""
    if answered is None or answered.rates is None:
        return requested  # a gateway's alias, most likely
    if answered.name == requested.name:
        return requested
    # A cloud's reply has the maker's plain name, and only the request's id shows a region's price.
    if requested.host and plain_name(answered.name) == plain_name(requested.name):
        return requested
    return answered


def alias_note(alias: str, requested: str) -> str:
    return (
        f"Replies name the model {alias!r}, which has no price. They are priced as {requested}, as requested."
    )
