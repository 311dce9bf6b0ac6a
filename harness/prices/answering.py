"""Which model a call is priced as, when its request and its reply each name one."""

import re

from harness.prices.facts import Model
from harness.prices.forms import plain_name


def priced_as(requested: Model, answered: Model | None) -> Model:
    """The model that answered. `answered` is None where the reply's name is not in the price book."""
    if answered is None or answered.rates is None:
        return requested  # a gateway's alias, most likely
    if answered.name == requested.name:
        return requested
    if answered.rates == requested.rates and _is_full_name(answered.name, requested.name):
        return requested
    # A cloud's reply has the maker's plain name, and only the request's id shows a region's price.
    if requested.host and plain_name(answered.name) == plain_name(requested.name):
        return requested
    return answered


def _is_full_name(name: str, short: str) -> bool:
    """As gpt-5.6-sol is of gpt-5.6, and gpt-3.5-turbo-0125 of gpt-3.5-turbo. A version is another model."""
    return bool(re.fullmatch(rf"{re.escape(short)}-(\d{{4}}|[a-z]+)", name))
