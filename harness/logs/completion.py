"""What a call gets only once the whole log is known: its model, its review and role, and its sum's cover."""

from collections.abc import Mapping, Set
from typing import NamedTuple

from msgspec import structs

from harness.logs.call import SUB_AGENT, LoggedCall
from harness.logs.period import Period
from harness.logs.pull_requests import PullRequests
from harness.logs.sums import Scopes
from harness.prices.facts import Model

_WIDEST_CLAUDE = 1_000_000  # any Claude with a narrower window may have been sent with the wide one


class Listing(NamedTuple):
    """What the book says of a model, under one of a log's names for it."""

    model: Model
    tier: str | None = None  # that the name itself asks for
    omits_zero_read: bool = False
    hides_writes: bool = False  # it bills writes, and its replies give no count of them


class Completion(NamedTuple):
    listings: Mapping[tuple[str | None, str | None], Listing]  # by model and provider
    roots: Mapping[str, str]  # of a sub-agent's session, the one that the user started
    roles: Mapping[str, str]
    respellings: Mapping[str | None, str]  # of agents' and roles' names
    scopes: Scopes
    holders: Mapping[tuple[str, str | None], str | None]
    period: Period
    maps_calls: bool
    as_requested: Set[tuple[str | None, str | None, str | None]]  # by model, provider and requested model
    pull_requests: PullRequests | None  # None unless the user groups by them

    def completed(self, calls: list[LoggedCall]) -> list[LoggedCall]:
        """Only those in the period, and those with no time, which may be."""
        if self.period.is_bounded:
            calls = [call for call in calls if self.period.may_hold(call.at or call.near)]
        # In this order: sums know a call by the review and the model that it was logged with.
        for call in calls if self.holders else ():
            self._cover(call)
        self._label(calls)
        self._find_models(calls)
        for call in calls if self.maps_calls else ():
            if call.format == "mapped" and not call.id and call.usage and _exceeds_window(call):
                call.usage, call.requests = structs.replace(call.usage, summed=True), None
        return calls

    def _label(self, calls: list[LoggedCall]) -> None:
        for call in calls if self.roots else ():
            call.review = self.roots.get(call.review or "", call.review)
        if pull_requests := self.pull_requests:
            for call in calls:
                call.pr = call.pr or pull_requests.of(call.review)
        for call in calls if self.roles else ():
            if call.role == SUB_AGENT:
                call.role = self.roles.get(call.agent or "", SUB_AGENT)
        if respellings := self.respellings:
            for call in calls:
                call.agent = respellings.get(call.agent, call.agent)
                call.role = respellings.get(call.role, call.role)

    def _find_models(self, calls: list[LoggedCall]) -> None:
        listings = self.listings
        for call in calls if self.as_requested else ():
            if (call.model, call.provider, call.requested) in self.as_requested:
                call.model = call.requested
        if any(any(listing[1:]) for listing in listings.values()):
            for call in calls:
                _fill_usage(call, listings[call.model, call.provider])
        for call in calls:
            call.book_model = listings[call.model, call.provider].model

    def _cover(self, call: LoggedCall) -> None:
        """Give a call what its sum knows: that its output is counted, and the id that was billed."""
        if call.usage and not call.usage.summed:
            for scope in self.scopes.of(call):
                if (scope, call.model) in self.holders:
                    call.covered = call.early_output is not None
                    call.model = self.holders[scope, call.model]


def _fill_usage(call: LoggedCall, listing: Listing) -> None:
    usage = call.usage
    if usage is None or not usage.prompt:
        return
    if listing.omits_zero_read and usage.read is None:
        usage = structs.replace(usage, read=0)
    if listing.hides_writes and usage.write == 0:
        usage = structs.replace(usage, write=None)
    call.usage = structs.replace(usage, tier=listing.tier) if listing.tier and not usage.tier else usage


def _exceeds_window(call: LoggedCall) -> bool:
    model: Model = call.book_model
    prompt = (call.usage and call.usage.prompt) or 0
    if model.context is None or prompt <= model.context:
        return False
    return prompt > max(*model.gateway_context.values(), 0, _WIDEST_CLAUDE * (model.maker == "anthropic"))
