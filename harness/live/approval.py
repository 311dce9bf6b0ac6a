"""Saying what a live run would send and cost, and asking the gate for it."""

from collections.abc import Sequence
from itertools import groupby

from harness.billing.expected import expected_if_known
from harness.bot.stages import Role
from harness.cache.minimum import MOST_PROBES
from harness.core.errors import HarnessError
from harness.core.money import ZERO, dollars, exact
from harness.ledger.reading import Ledger
from harness.live.gate import Live, Permit, admit
from harness.live.needs import Spent, Wave, needed_cap, sets_own_prices
from harness.prices.offers import Offer
from harness.simulate.rehearsal import Rehearsal
from harness.simulate.review import loads_of
from harness.support.progress import Event, Progress
from harness.support.text import plural


def require_sendable(roles: Sequence[Role]) -> None:
    for role in roles:
        if why := role.unsendable:
            raise HarnessError(f"{why}. Take that out of the scenario, or drop --approve-transmission.")


def approve(
    lanes: Sequence[Rehearsal], live: Live, earlier: Ledger, progress: Progress
) -> tuple[Permit, Spent]:
    """`earlier` holds what the run did before it was resumed."""
    roles = [template.role for lane in lanes for template in lane.review_plan.templates]
    require_sendable(roles)
    offers = list({id(role.offer): role.offer for role in roles}.values())
    spent = Spent(untried={offer.model.name for offer in offers if sets_own_prices(offer)})
    for entry in earlier.entries:
        spent.add(entry.call, entry.role.offer, entry.others, entry.reserved, entry.held)

    finished = {entry.task for entry in earlier.entries if entry.call.finished}
    finished |= {(index, request.agent) for index in earlier.done for request in lanes[index].largest}
    due = [r for index, lane in enumerate(lanes) for r in lane.largest if (index, r.agent) not in finished]
    waves = [
        _waves(lane, {agent for at, agent in finished if at == index}) for index, lane in enumerate(lanes)
    ]
    expected = sum((wave.expected for lane in waves for wave in lane), ZERO)

    lines = _destinations(offers)
    lines.append(f"Plan: {plural(len(due), 'call')}, with up to {plural(live.max_attempts, 'attempt')} each")
    if any(plan.open_ended for plan in earlier.header.plans):
        lines.append("That is for the assumed number of findings, since each real one gets a call")
    if earlier.header.command == "calibrate":
        lines.append(f"That is if the book's cache rules hold: the search may take {MOST_PROBES} calls")
    if all(offer.free for offer in offers):
        lines.append("Expected and worst-case cost: none, since nothing here is billed")
    else:
        worst = sum((request.reservation for request in due), ZERO)
        lines.append(
            f"Expected cost {dollars(expected)}; worst case {dollars(worst)} before retries (estimated)"
        )
    if spent.markup > 1:
        lines.append(f"The provider has charged up to {spent.markup:.3g} times such figures in this run")
    if live.cap is not None:
        used = f", of which {dollars(spent.held)} is already used" if spent.held else ""
        lines.append(f"Cap: ${exact(live.cap)}{used}")
    for line in lines:
        progress(Event("plan", line))
    needed = needed_cap(waves, spent, side_by_side=live.lanes_at_once(offers) > 1) if due else ZERO
    return admit(live, offers, expected, needed), spent


def _destinations(offers: Sequence[Offer]) -> list[str]:
    lines = [
        f"Destination: {o.base_url or 'not given'} ({o.provider.name}), model {o.wire_name}" for o in offers
    ]
    lines += filter(None, (offer.provider.warning(offer.model.name) for offer in offers))
    return list(dict.fromkeys(lines))


def _waves(lane: Rehearsal, finished: set[str | None]) -> list[Wave]:
    paid = (
        p for p in lane.played if p.request.agent not in finished and not p.request.template.role.offer.free
    )
    waves = []
    for _, together in groupby(paid, key=lambda one: one.start):
        wave = list(together)
        reserved = sum((one.request.reservation for one in wave), ZERO)
        cost = expected_if_known(loads_of(wave))
        waves.append(Wave(reserved if cost is None else cost, reserved))
    return waves
