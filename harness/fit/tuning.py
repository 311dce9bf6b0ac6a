"""The sizes of a fitted scenario, tuned in the simulator until each role costs what it did in the log."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import sqrt
from statistics import fmean

from harness.billing.expected import expected
from harness.bot.review_plan import review_plan_for
from harness.bot.series import SERIES
from harness.bot.setup import Setup
from harness.core.change import Change
from harness.core.money import ZERO
from harness.core.prompt import size
from harness.fit.roles import OUTPUT, FittedRole
from harness.simulate.review import Simulator, loads_of

_STEPS = 16  # of a bisection, which then knows its factor to a part in several thousand
_FURTHEST = 128.0  # factor that it tries
_GROWTH_ALONE = 2  # up to this factor, either way, the first prompt keeps its logged size


@dataclass(slots=True)
class RoleBill:
    """Of one part's roles, in one simulated review."""

    input_cost: Decimal = ZERO
    output_cost: Decimal = ZERO
    read: int = 0  # all that the rules allow
    framing: int = 0  # tokens of a first prompt besides its preamble
    fits: bool = True  # in the model's context


def role_bills(setup: Setup, parts: Sequence[FittedRole]) -> dict[FittedRole, RoleBill]:
    """The diff is empty, since the preambles hold it."""
    pipeline, today = setup.whole, setup.today
    review_plan = review_plan_for(pipeline, today.mode)
    review = Simulator(SERIES[today.series]).review(
        review_plan, Change("diff", (0,) * len(pipeline.counters))
    )
    owners = {name: part for part in parts for name in part.names}
    bills = {part: RoleBill() for part in parts}
    for played in review:
        request, (load,) = played.request, loads_of([played])
        bill, cost = bills[owners[request.template.role.name]], expected([load])
        load.output = 0
        bill.input_cost += (prompts := expected([load]))
        bill.output_cost += cost - prompts
        bill.read += played.read
        bill.framing = size(request.prompt) - request.template.point.preamble
        bill.fits &= (request.spare_tokens or 0) >= 0
    return bills


def siblings_of(parts: Sequence[FittedRole]) -> list[list[FittedRole]]:
    """Parts that could share their first prompt. The simulator lets them only if it is of one size."""
    families: list[list[FittedRole]] = []
    for part in parts:
        alike = (f for f in families if f[0].stage == part.stage and _begin_alike(f[0], part))
        if family := next(alike, None):
            family.append(part)
        else:
            families.append([part])
    return families


def _begin_alike(part: FittedRole, other: FittedRole) -> bool:
    small, large = sorted(one.group.work.agents / one.copies for one in (part, other))
    return part.group.is_like(other.group) and large <= 1.1 * small


def tune(parts: Sequence[FittedRole], play: Callable[[], dict[FittedRole, RoleBill]]) -> None:
    """`play` simulates the parts as they then are."""
    for part in parts:
        part.size_up()
    families = siblings_of(parts)
    _take_off_framing(families, play())
    _set_hit_rates(families, play())
    _tune_input(families, play)
    for part, bill in play().items():
        if OUTPUT in part.sizes and bill.output_cost:  # some of it may have been written at other rates
            part.sizes[OUTPUT] *= float(logged_output_cost(part) / bill.output_cost)


def _take_off_framing(families: Sequence[Sequence[FittedRole]], bills: dict[FittedRole, RoleBill]) -> None:
    """A simulated prompt has instructions of our own, besides its preamble."""
    for family in families:
        preamble = fmean(part.sizes["preamble_tokens"] - bills[part].framing for part in family)
        for part in family:
            part.sizes["preamble_tokens"] = max(preamble, 1)


def _set_hit_rates(families: Sequence[Sequence[FittedRole]], bills: dict[FittedRole, RoleBill]) -> None:
    """Where the rules allow no read, there is none to measure."""
    for family in families:
        allowed = sum(bills[part].read for part in family)
        read = sum(part.group.work.read / part.reviews for part in family)
        for part in family if allowed else ():
            part.sizes["hit_rate"] = min(read / allowed, 1)


def logged_output_cost(part: FittedRole) -> Decimal:
    """In a mean review. The few calls with no known output are taken to be like the rest."""
    work = part.group.work
    return work.output_cost * work.calls / work.answered / part.reviews


def _tune_input(
    families: Sequence[Sequence[FittedRole]], play: Callable[[], dict[FittedRole, RoleBill]]
) -> None:
    """One factor for each family makes up for whole turns, other models and reads from earlier reviews."""
    paying = [family for family in families if any(part.group.work.input_cost for part in family)]
    untuned = {part: dict(part.sizes) for family in paying for part in family}
    bounds = [[1 / _FURTHEST, _FURTHEST] for _ in paying]
    for _ in range(_STEPS):
        for family, (low, high) in zip(paying, bounds, strict=True):
            for part in family:
                part.sizes = _scaled(untuned[part], sqrt(low * high))
        bills = play()
        for family, ends in zip(paying, bounds, strict=True):
            over = sum(bills[part].input_cost - part.group.work.input_cost / part.reviews for part in family)
            ends[over > 0] = sqrt(ends[0] * ends[1])


def _scaled(sizes: dict[str, float], factor: float) -> dict[str, float]:
    beyond = factor / min(max(factor, 1 / _GROWTH_ALONE), _GROWTH_ALONE)
    factors = {"tokens_per_turn": factor, "preamble_tokens": beyond}
    return {name: value * factors.get(name, 1) for name, value in sizes.items()}
