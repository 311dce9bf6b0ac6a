"""Between the ledger's structs and the program's, in both directions."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from harness.billing.expected import Load
from harness.billing.price import tariff
from harness.bot.stages import Role
from harness.core.assumptions import Assumptions, BandEnd, exactly
from harness.core.call import Call, SideCall
from harness.core.usage import Usage
from harness.ledger.schema import StoredCall, StoredLoad, StoredOffer, StoredRole, StoredUsage
from harness.prices.offers import Offer
from harness.prices.providers import Provider, providers

T = TypeVar("T", bound=Struct)


def recast(value: Struct, shape: type[T], **changes: Any) -> T:
    """A struct with the fields of the same names, and these others."""
    fields = structs.asdict(value) | changes
    return msgspec.convert(fields, shape, from_attributes=True)


def stored_call(call: Call, lane: int) -> StoredCall:
    return recast(
        call, StoredCall, lane=lane, at=call.moment, agent=None if call.agent == call.role else call.agent
    )


def call_of(stored: StoredCall, role: Role) -> Call:
    return restored_call(stored, stage=role.stage, model=role.offer.model.name)


def restored_call(stored: StoredCall, **changes: Any) -> Call:
    return recast(
        stored,
        Call,
        usage=stored.usage and _usage(stored.usage),
        side_calls=tuple(SideCall(side.role, side.model, _usage(side.usage)) for side in stored.side_calls),
        at=stored.at and stored.at.timestamp(),
        agent=stored.agent or stored.role,
        **changes,
    )


def _usage(stored: StoredUsage) -> Usage:
    return Usage(**structs.asdict(stored))


def offer_of(stored: StoredOffer) -> Offer:
    return recast(stored, Offer, provider=providers().get(stored.provider) or Provider(stored.provider))


def role_of(stored: StoredRole, offers: Sequence[Offer]) -> Role:
    return recast(
        stored, Role, offer=offers[stored.offer], assume=msgspec.convert(stored.assume, Assumptions)
    )


def loads_from(stored: Iterable[StoredLoad], offers: Sequence[Offer]) -> list[Load]:
    loads = []
    for load in stored:
        offer = offers[load.offer]
        rates = tariff(offer.model, None, offer.tier)
        loads.append(
            Load(
                fresh=load.prompt - load.read - load.write - load.write_long,
                read=load.read,
                write=load.write,
                write_long=load.write_long,
                output=load.output,
                offer=offer,
                rates=rates and rates.tier(load.longest),
                hit_rate=exactly(load.hit_rate),
                longest=load.longest,
            )
        )
    return loads


class Tables:
    """A header's offers and roles, each once. The rest of the ledger names them by their place."""

    def __init__(self, offers: Iterable[Offer] = ()) -> None:
        self.offers: list[StoredOffer] = []
        self.roles: list[StoredRole] = []
        self._places: dict[object, int] = {}
        for offer in offers:
            self.offer(offer)

    def offer(self, offer: Offer) -> int:
        place = self._places.setdefault(asked(offer), len(self.offers))
        if place == len(self.offers):
            self.offers.append(recast(offer, StoredOffer, provider=offer.provider.name))
        return place

    def role(self, role: Role) -> int:
        stored = recast(role, StoredRole, offer=self.offer(role.offer), assume=structs.asdict(role.assume))
        place = self._places.setdefault(msgspec.json.encode(stored), len(self.roles))
        if place == len(self.roles):
            self.roles.append(stored)
        return place

    def loads(self, loads: Iterable[Load], hit_rate: BandEnd | float = "mid") -> tuple[StoredLoad, ...]:
        return tuple(
            recast(
                load,
                StoredLoad,
                prompt=load.prompt,
                offer=self.offer(load.offer),
                hit_rate=load.hit_rate.at(hit_rate),
            )
            for load in loads
        )


def asked(offer: Offer) -> tuple[object, ...]:
    """All that tells one offer's requests from another's."""
    return offer.provider.name, offer.model.name, offer.wire_name, offer.long, offer.effort, offer.tier
