"""What one logged call cost. `audit`, `advise` and a fit all start from this price.

A call costs its tokens at the book's rates for its model, hour, tier and region. The provider's own charge
stands in where the book cannot price the call, or where a router billed the rate of whoever served it. What
has neither has only bounds.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal

from msgspec import structs

from harness.billing.price import Split, Tariff, gap, price, quantities, tariff
from harness.core.money import ZERO, Cost
from harness.core.usage import NOTHING, Usage
from harness.logs.call import LoggedCall
from harness.prices.facts import Model
from harness.spend.chains import Turn

PLACEHOLDER = "it was logged before its answer ended, so its output count is only a placeholder"
_UNDATED = "it has no time, so it may or may not be in the period"
_SHARE_PLACES = 12


class Pricer:
    def __init__(self, *, assume_no_writes: bool = False, dated: bool = False) -> None:
        """`dated`: only a period is wanted, so a call with no time may or may not belong."""
        self._assume_no_writes, self._dated = assume_no_writes, dated
        self._rates: dict[tuple[int, float | None, str | None, str | None], Tariff | None] = {}

    def cost(self, call: LoggedCall) -> Cost:
        if call.usage and (rates := self.exact_rates(call)):
            total = rates.split(*billed_quantities(call, call.usage)).total
            return Cost(why=PLACEHOLDER, low=total) if call.is_unended else Cost(total)
        if call.usage == NOTHING:  # unbilled, whatever the model
            return Cost(ZERO)
        if (charge := self.charge(call)) is not None:
            return Cost(charge)
        cost = self._bounds(call)
        if doubt := self.doubt(call):
            return Cost(why=doubt, high=cost.high if cost.usd is None else cost.usd)
        return cost

    def exact_rates(self, call: LoggedCall) -> Tariff | None:
        """None unless the book's rates give the call's price, for all that it reports."""
        usage, (rates, missing) = call.usage, self.terms(call)
        if usage is None or rates is None or missing or self.doubt(call):
            return None
        # OpenRouter lists one rate for an open model, but bills that of whoever served the call.
        routed = usage.charged is not None and call.book_model.host == "openrouter" and not call.task
        return None if routed and usage.charge_differs(rates.split(*quantities(usage)).total) else rates

    def terms(self, call: LoggedCall) -> tuple[Tariff | None, str | None]:
        """The book's rates for its prompt, and why they do not give its price."""
        usage = call.usage
        if usage is None or (rates := self._in_force(call, usage)) is None:
            return None, None
        rates = rates.sized(usage)
        if call.early_output is not None or call.longest:
            usage = _as_billed(call, usage)
        return rates, gap(usage, call.book_model, rates, assume_no_writes=self._assume_no_writes)

    def input_rates(self, call: LoggedCall) -> Tariff | None:
        """The book's rates for a short prompt. None unless they price its input, whatever its output."""
        usage = call.usage
        if usage is None or self.doubt(call) or (rates := self._in_force(call, usage)) is None:
            return None
        if usage.output is None:
            usage = structs.replace(usage, output=0)
        missing = gap(usage, call.book_model, rates.sized(usage), assume_no_writes=self._assume_no_writes)
        return None if missing else rates

    def charge(self, call: LoggedCall) -> Decimal | None:
        """The provider's own figure, where that is the call's price. A ledger keeps to its own account."""
        usage = call.usage
        if usage is None or usage.charged is None or call.task or call.early_output is not None:
            return None
        blank = not usage.charge and not usage.prompt and call.outcome != "fail"
        return None if blank or self.doubt(call) or self.exact_rates(call) else usage.charge

    def doubt(self, call: LoggedCall) -> str | None:
        """Why the call may not belong in this bill at all."""
        return call.doubt or (_UNDATED if self._dated and not (call.at or call.near) else None)

    def _in_force(self, call: LoggedCall, usage: Usage) -> Tariff | None:
        if call.unbilled:
            return None
        time = call.at or call.near
        key = id(call.book_model), time and time // 3600, usage.tier, usage.region
        rates = self._rates.get(key)
        if rates is None:
            rates = self._rates[key] = tariff(call.book_model, _moment(time), usage.tier, usage.region)
        return rates

    def _bounds(self, call: LoggedCall) -> Cost:
        usage, model = call.usage, call.book_model
        if usage is None:
            failed = call.outcome == "fail"
            return Cost(
                why="it failed with no usage, and may have been billed" if failed else "it reports no usage"
            )
        if model.rates is None and (model.note and not usage.unpriced):
            return Cost(why=model.note)
        if usage.unpriced:
            return Cost(why=usage.unpriced)
        cost = price(
            _as_billed(call, usage), model, _moment(call.time), assume_no_writes=self._assume_no_writes
        )
        return structs.replace(cost, high=None) if call.is_unended else cost


def billed_quantities(call: LoggedCall, usage: Usage) -> tuple[int, int, int, int, int, int, int]:
    """As `Tariff.split` takes them. A placeholder stands for the output until a sum does."""
    return quantities(_as_billed(call, usage) if call.is_unended else usage)


def scale_to_charges(charged: Iterable[tuple[object, Turn, Decimal]]) -> None:
    """Give turns that their provider's charge prices the rates that add up to those charges.

    A charge does not say which tokens it is for. So the turns of one owner and one list price all pay the
    same share of it.
    """
    pools: dict[tuple[object, Tariff], list[tuple[Turn, Decimal]]] = defaultdict(list)
    for owner, turn, charge in charged:
        pools[owner, turn.rates].append((turn, charge))
    for (_, rates), pool in pools.items():
        listed = sum((cost_at(rates, turn).total for turn, _ in pool), ZERO)
        share = round(sum(charge for _, charge in pool) / listed, _SHARE_PLACES) if listed else Decimal(1)
        for turn, _ in pool:
            turn.paid_share, turn.rates = share, rates.times(share)


def cost_at(rates: Tariff, turn: Turn) -> Split:
    """A sum of calls says nothing of how long each prompt was."""
    return (rates if turn.summed else rates.tier(turn.prompt)).split(*turn.tokens.buckets)


def current_rates(turn: Turn) -> Tariff | None:
    """What the same call would be billed at today."""
    return _as_paid(turn, turn.model, turn.rates and tariff(turn.model, None, turn.tier, turn.region))


def rates_on(turn: Turn, model: Model, tier: str | None, region: str | None) -> Tariff | None:
    """What it would have been billed at on these terms. What was not sold then is priced as it is now."""
    rates = tariff(model, _moment(turn.time), tier, region) or tariff(model, None, tier, region)
    return _as_paid(turn, model, rates)


def _as_paid(turn: Turn, model: Model, listed: Tariff | None) -> Tariff | None:
    """What a router charged for one model says nothing of another."""
    return (
        listed.times(turn.paid_share)
        if listed and turn.paid_share is not None and model is turn.model
        else listed
    )


def _moment(time: float | None) -> datetime | None:
    return datetime.fromtimestamp(time, UTC) if time else None


def _as_billed(call: LoggedCall, usage: Usage) -> Usage:
    if call.early_output is not None:
        return structs.replace(usage, output=0 if call.covered else call.early_output)
    # A sum that holds the output of a long prompt may cost the long prompt's rate.
    return structs.replace(usage, prompt=max(usage.prompt or 0, call.longest)) if call.longest else usage
