"""When a saving is large enough to change a bot for."""

from decimal import Decimal

_WORTH_A_SWITCH = Decimal("0.01")  # of today's bill; a change of wording alone can move it by less


def is_worth_a_switch(saving: Decimal, today: Decimal) -> bool:
    return saving > today * _WORTH_A_SWITCH
