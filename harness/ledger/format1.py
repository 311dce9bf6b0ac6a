"""Format 1's first line, as format 2's. Its other lines are format 2's already.

Format 1 stored no prediction: release 0.1.0 simulated again for each report. `_Replay` keeps that release's
four modes, on the token counts in the ledger, so that an old report keeps its bands and predictions
whatever becomes of today's modes.
"""

from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs

from harness.billing.expected import Load
from harness.bot.modes import Design
from harness.bot.stages import Role
from harness.cache.model import Cache
from harness.core.assumptions import Assumptions, Trial
from harness.core.prompt import Prompt, Segment
from harness.ledger.convert import Tables, loads_from, offer_of, recast
from harness.ledger.schema import (
    Header,
    Lane,
    Plan,
    StoredCall,
    StoredChange,
    StoredCost,
    StoredFile,
    StoredLoad,
    StoredOffer,
    StoredSetup,
    StoredUsage,
)
from harness.prices.offers import Offer
from harness.simulate.ranking import telling_trials, unsure

_PASSED = StoredCall(lane=0, role="", attempt=1, outcome="pass", cost=StoredCost())
_BY_RULES: Trial = {"hit_rate": 1}  # its costs took every read that the rules allow


class _Segment(Struct):
    id: str
    tokens: int
    marker: bool = False


class _Kit(Struct):
    opening: list[_Segment]
    marked_opening: list[_Segment]
    closings: dict[str, _Segment]
    role_first: dict[str, list[_Segment]]
    ask: list[_Segment]
    all_roles: list[_Segment]
    digest_opening: list[_Segment]
    digest_ask: list[_Segment]
    wrapper_tokens: int


class _Setup(Struct):
    reviewer: dict[str, Any]
    librarian: dict[str, Any]
    kit: _Kit
    max_output_tokens: int
    assume: Assumptions
    counted: str


class _Change(Struct):
    id: str
    tokens: int
    librarian_tokens: int


class _Lane(Struct, frozen=True):
    mode: str
    series: str
    tasks: tuple[str, ...]
    setup: int = 0
    change: int = 0
    repeat: int = 1


class _Header(Struct):
    format: int
    tool: str
    command: str
    basis: Literal["simulated", "live"]
    at: datetime
    prices: str
    prices_checked: date | None
    source: str
    setups: list[_Setup]
    changes: list[_Change]
    lanes: list[_Lane]
    files: tuple[StoredFile, ...] = ()
    soft_cache: bool = False
    cap: Decimal | None = None
    fingerprint: str = ""


def migrate(line: str) -> Header:
    old, tables = msgspec.json.decode(line, type=_Header), Tables()
    replays = [_Replay(setup, tables) for setup in old.setups]
    firsts = list(dict.fromkeys(structs.replace(lane, repeat=1) for lane in old.lanes))
    trials, values = _trials(old, replays[0], firsts, tables)
    plans = []
    for lane in firsts:
        replay, change = replays[lane.setup], old.changes[lane.change] if old.changes else None
        loads = (
            {name: replay.play(lane, change, trial)[0] for name, trial in trials.items()} if change else {}
        )
        calls = replay.play(lane, change, _BY_RULES)[1] if change and old.basis == "live" else ()
        plans.append(Plan(lane.setup, lane.change, replay.cast(lane.mode), loads, calls))
    setups = [
        StoredSetup(r.cast("naive"), r.cast("naive")[0], r.cast("librarian")[0], r.old.counted)
        for r in replays
    ]
    asked = [
        (r.reviewer.model.name, r.reviewer.provider.name, r.librarian.model.name, r.old.max_output_tokens)
        for r in replays
    ]
    return recast(
        old,
        Header,
        offers=tables.offers,
        roles=tables.roles,
        setups=setups,
        changes=[StoredChange(change.id, change.tokens) for change in old.changes],
        plans=plans,
        lanes=[recast(lane, Lane, plan=firsts.index(structs.replace(lane, repeat=1))) for lane in old.lanes],
        trials=values,
        fingerprint_salt=(asked, old.lanes[0].series, old.prices),
    )


def _trials(
    old: _Header, replay: "_Replay", lanes: list[_Lane], tables: Tables
) -> tuple[dict[str, Trial], dict[str, dict[str, float]]]:
    if (old.command, old.basis) != ("run", "simulated"):
        return {"middle": _BY_RULES}, {}
    by_design = {Design(lane.mode, lane.series): lane for lane in lanes}
    offers = [offer_of(offer) for offer in tables.offers]

    def play(design: Design, trial: Trial) -> tuple[list[Load], float]:
        loads, calls = replay.play(by_design[design], old.changes[0], trial)
        return loads_from(loads, offers), calls[-1].offset + (calls[-1].seconds or 0)

    return telling_trials(list(by_design), play, unsure([replay.old.assume]), base=_BY_RULES)


def _writes(offer: Offer, tokens: int) -> tuple[int, int]:
    """For the short lifetime, and for the long."""
    return (0, tokens) if offer.long else (tokens, 0)


def _usage(offer: Offer, prompt: int, read: int, write: int, output: int) -> StoredUsage:
    return StoredUsage(prompt, prompt - read - write, read, *_writes(offer, write), output)


class _Replay:
    def __init__(self, old: _Setup, tables: Tables) -> None:
        self.old, self._tables = old, tables
        self.reviewer, self.librarian = (self._offer(stored) for stored in (old.reviewer, old.librarian))

    def _offer(self, stored: dict[str, Any]) -> Offer:
        offer = offer_of(msgspec.convert(stored | {"provider": stored["provider"]["name"]}, StoredOffer))
        self._tables.offer(offer)
        return offer

    def cast(self, mode: str) -> tuple[int, ...]:
        old = self.old
        reviewers = [
            Role(name, "review", self.reviewer, old.max_output_tokens, old.assume)
            for name in old.kit.closings
        ]
        first = reviewers[0]
        roles = {
            "librarian": [
                Role("digest", "digest", self.librarian, old.max_output_tokens, old.assume, "digest"),
                *reviewers,
            ],
            "combined": [structs.replace(first, name="combined", weight=len(reviewers))],
            "calibrate": [structs.replace(first, name="probe", stage="probe", writes="probe")],
        }
        return tuple(map(self._tables.role, roles.get(mode, reviewers)))

    def play(
        self, lane: _Lane, change: _Change, trial: Trial
    ) -> tuple[tuple[StoredLoad, ...], tuple[StoredCall, ...]]:
        at = {name: self.old.assume.value(name, trial) for name in self.old.assume.bands}
        loads: list[StoredLoad] = []
        calls: list[StoredCall] = []
        clock = 0.0
        for offer, prompts, turns, output in self._stages(lane.mode, change, at):
            rules = offer.model.cache
            cache = Cache(structs.replace(rules, lifetime_seconds=offer.lifetime_seconds))
            alone = {"staggered": rules.sightings, "parallel": 0}.get(lane.series, len(prompts))
            roles = list(prompts)
            for wave in filter(None, [*([role] for role in roles[:alone]), roles[alone:]]):
                added: Prompt = ()
                for turn in range(turns):
                    share = output // turns + (turn < output % turns)
                    wait = max(at["first_token_seconds"], 0.001)
                    seconds = wait + share / at["output_tokens_per_second"]
                    for role in wave:
                        nonce = len(calls) if lane.series == "cold" else 0
                        served = cache.serve(
                            prompts[role] + added, clock, clock + wait, clock + seconds, nonce
                        )
                        usage = _usage(offer, *served[:3], share)
                        loads.append(self._load(offer, at["hit_rate"], *served[:3], share))
                        calls.append(
                            structs.replace(_PASSED, role=role, offset=clock, seconds=seconds, usage=usage)
                        )
                    marked = lane.mode == "cache" and turn + 2 < turns
                    added += (
                        Segment(
                            f"turn {turn}", round(at["tokens_per_turn"]), marker="short" if marked else None
                        ),
                    )
                    clock += seconds
                clock += at["gap_seconds"]
        return tuple(loads), tuple(calls)

    def _load(
        self, offer: Offer, hit_rate: float, prompt: int, read: int, write: int, output: int
    ) -> StoredLoad:
        return StoredLoad(
            self._tables.offer(offer), hit_rate, prompt, prompt, read, *_writes(offer, write), output
        )

    def _stages(
        self, mode: str, change: _Change, at: dict[str, float]
    ) -> list[tuple[Offer, dict[str, Prompt], int, int]]:
        """Each stage's offer, prompts by role, turns and output."""
        kit, assume, cap = self.old.kit, self.old.assume, self.old.max_output_tokens
        turns, output = round(at["turns"]), min(round(at["review_output_tokens"]), cap)

        def prompt(opening: list[_Segment], tokens: int, closing: list[_Segment]) -> Prompt:
            parts = [*opening, _Segment("material", tokens + kit.wrapper_tokens, mode == "cache"), *closing]
            return tuple(
                Segment(part.id, part.tokens, marker="short" if part.marker else None) for part in parts
            )

        if mode == "naive":
            prompts = {role: prompt(first, change.tokens, kit.ask) for role, first in kit.role_first.items()}
            return [(self.reviewer, prompts, turns, output)]
        if mode == "combined":
            prompts = {"combined": prompt(kit.opening, change.tokens, kit.all_roles)}
            return [(self.reviewer, prompts, turns, output * len(kit.closings))]
        if mode == "cache":
            prompts = {
                role: prompt(kit.marked_opening, change.tokens, [last]) for role, last in kit.closings.items()
            }
            return [(self.reviewer, prompts, turns, output)]
        digest = min(
            max(round(at["digest_share"] * change.librarian_tokens), assume.digest_min),
            assume.digest_max,
            cap,
        )
        first = {"digest": prompt(kit.digest_opening, change.librarian_tokens, kit.digest_ask)}
        prompts = {role: prompt(kit.opening, digest, [last]) for role, last in kit.closings.items()}
        return [(self.librarian, first, 1, digest), (self.reviewer, prompts, turns, output)]
