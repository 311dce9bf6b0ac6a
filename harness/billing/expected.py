"""The expected cost of simulated tokens: their price, and that of the reads that will not happen."""

from collections.abc import Iterable
from decimal import Decimal

from harness.billing.misses import miss_cost
from harness.billing.price import Tariff, gap
from harness.core.assumptions import Band, BandEnd
from harness.core.errors import HarnessError
from harness.core.money import ZERO, decimal
from harness.core.usage import TokenSum, Usage
from harness.prices.offers import Offer

LOCAL_UNPRICED = "A local model has no price to work with. Add --price-as MODEL."


class MissingRate(HarnessError):
    """Simulated tokens cannot be priced."""


class Load(TokenSum, kw_only=True, gc=False):
    """The tokens of calls that have the same rates and hit rate, with every read that the rules allow."""

    offer: Offer
    rates: Tariff | None  # for a prompt as long as `longest`
    hit_rate: Band
    longest: int


def expected(loads: Iterable[Load], hit_rate: BandEnd | float = "mid") -> Decimal:
    total = ZERO
    for load in loads:
        rates = _rates(load)
        total += rates.split(*load.buckets).total
        if load.read and (hits := load.hit_rate.at(hit_rate)) != 1:
            lost = miss_cost(rates, load.offer.model.cache, load.read, long=load.offer.long)
            total += lost * (1 - decimal(hits))
    return total


def expected_if_known(loads: Iterable[Load]) -> Decimal | None:
    try:
        return expected(loads)
    except MissingRate:
        return None


def _rates(load: Load) -> Tariff:
    rates, model = load.rates, load.offer.model
    if rates is None:
        raise MissingRate(LOCAL_UNPRICED)
    if rates.rates.read is None or (load.write_long and rates.rates.write_long is None):
        usage = Usage(load.prompt, 0, load.read, load.write, load.write_long, load.output)
        if why := gap(usage, model, rates):
            raise MissingRate(
                f"A simulated call has no known cost: {why}. Add that rate with --prices FILE, or choose a"
                " --mode that does not cache."
            )
    return rates
