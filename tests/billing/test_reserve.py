from decimal import Decimal

import pytest

from harness.billing.reserve import held
from harness.core.call import Call
from harness.core.money import Cost
from harness.fit.load import Bot, load


@pytest.mark.parametrize(
    ("cost", "taken"),
    [
        (Cost(Decimal(0)), 0),
        (Cost(Decimal(1)), 1),
        (Cost(why="no write count", low=Decimal(1), high=Decimal(2)), 2),
        (Cost(why="no output count", low=Decimal(1)), 9),
    ],
)
def test_an_attempt_holds_its_cost_or_its_upper_bound_or_its_reservation(cost, taken):
    assert held(load(Bot()).setup().whole.lead.offer, Decimal(9), Call(cost=cost)) == taken
