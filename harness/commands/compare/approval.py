"""The plan as a paid run says it, and the check that the run is approved."""

from decimal import Decimal

from harness.commands.compare.plan import RunPlan
from harness.commands.compare.planning import Planning
from harness.commands.compare.words import asked_text
from harness.core.errors import HarnessError
from harness.core.money import dollars, exact
from harness.live.needs import in_cents
from harness.prices.offers import Offer
from harness.relay.upstream import Upstream
from harness.support.text import plural


def require_approval(planning: Planning, plan: RunPlan, upstream: Upstream) -> int:
    """Returns how many reviews may run at once."""
    offers = _offers(planning)
    permits = [upstream.permit(offer.provider) for offer in offers]
    if paid := next((offer for offer in offers if not offer.free), None):
        _require_room(planning, plan, paid.wire_name)
    return min(permit.concurrency for permit in permits)


def approved_lines(planning: Planning, plan: RunPlan) -> list[str]:
    lines = [
        f"Destination: {offer.base_url} ({offer.provider.name}), model {offer.wire_name}."
        for offer in _offers(planning)
    ]
    for each in planning.rehearsed.values():
        if each.variant.name.split()[0] != asked_text(each.asked):
            lines.append(f"{each.variant.name} asks for {asked_text(each.asked)}.")
    lines.append(f"Plan: up to {plural(plan.facts.planned, 'change')}. The run stops once it has a verdict.")
    if planning.cap is not None and planning.reservation:
        lines.append(_cap_line(planning.cap, planning.ledger.held, planning.reservation))
    if not planning.ledger.reviews:
        lines += planning.lines(plan)
    lines.append(planning.reader_line)
    lines += (f"Warning: {warning}" for warning in planning.warnings)
    lines.append("harness sets HARNESS_RUN for the bot, so that it can keep these calls out of its log.")
    return list(dict.fromkeys(lines))


def _offers(planning: Planning) -> list[Offer]:
    return [*(call.offer for each in planning.rehearsed.values() for call in each.calls), planning.reader]


def _cap_line(cap: Decimal, held: Decimal, reservation: Decimal) -> str:
    used = f", of which {dollars(held)} is already used" if held else ""
    return (
        f"Cap: ${exact(cap)}{used}. Each call's worst case is reserved first, so about the last"
        f" {dollars(reservation)} of the cap cannot be spent."
    )


def _require_room(planning: Planning, plan: RunPlan, model: str) -> None:
    cap, held, reservation = planning.cap, planning.ledger.held, planning.reservation
    if cap is None:
        raise HarnessError(
            f"{model!r} is paid. Add --approve-cost USD, the most that you allow. {planning.lines(plan)[0]}"
        )
    if held + reservation > cap:
        used = f", and {dollars(held)} is already used" if held else ""
        raise HarnessError(
            f"The cap of ${exact(cap)} has no room for one call: its worst case of {dollars(reservation)} is"
            f" reserved first{used}. Pass --approve-cost {in_cents(held + reservation)} to start, and more"
            " to finish."
        )
