"""Ledger format 2, one JSON object a line. docs/ledger.md describes it.

These structs are the format, so they are the ledger's own. They may gain a field with a default, and
change otherwise only with its number. A model is stored as an entry of a price book, which is a released
format too.
"""

from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

import msgspec
from msgspec import Struct

from harness.prices.facts import Model

FORMAT = 2
COMPARISON_FORMATS = (3, 4)  # only `compare` writes the last, which adds to the first; see comparison.py

Stop = Literal["guard", "budget", "digest", "stage", "rejected", "cut_off"]


class _Part(Struct, frozen=True, omit_defaults=True):
    pass


class StoredUsage(_Part, frozen=True):
    prompt: int | None = None
    fresh: int | None = None
    read: int | None = None
    write: int | None = None
    write_long: int | None = None
    output: int | None = None
    reasoning: int | None = None
    additive: bool = False
    unpriced: str | None = None
    charged: Decimal | None = None
    charged_upstream: Decimal | None = None
    tier: str | None = None
    region: str | None = None
    web_searches: int = 0
    file_searches: int = 0
    summed: bool = False


class StoredCost(_Part, frozen=True):
    usd: Decimal | None = None
    why: str | None = None
    low: Decimal = Decimal(0)
    high: Decimal | None = None


class StoredSideCall(_Part, frozen=True):
    role: str
    model: str | None
    usage: StoredUsage


class StoredExpectation(_Part, frozen=True):
    state: Literal["warm", "cold"]
    shared_tokens: int
    prompt_tokens: int
    idle_seconds: float = 0.0


class StoredCall(_Part, frozen=True, kw_only=True):
    lane: int
    stage: str | None = None
    role: str
    agent: str | None = None  # None: as its role is named
    model: str | None = None
    attempt: int
    turn: int = 1
    outcome: Literal["pass", "fail", "unknown"]
    failure: Literal["schema", "refusal", "truncation", "timeout", "provider", "other"] | None = None
    detail: str = ""
    at: datetime | None = None
    offset: float = 0.0
    seconds: float | None = None
    usage: StoredUsage | None = None
    unbilled: bool = False
    unshared: bool = False
    cost: StoredCost
    expect: StoredExpectation | None = None
    status: int | None = None
    upstream: str | None = None
    assumed_unbilled: bool = False
    answered_by: str | None = None
    side_calls: tuple[StoredSideCall, ...] = ()
    text: str | None = None


class StoredOffer(_Part, frozen=True):
    provider: str
    model: Model
    wire_name: str
    api: Literal["chat", "responses", "messages"]
    base_url: str | None
    controls: tuple[str, ...] = ()
    long: bool = False
    free: bool = False
    price_as: Model | None = None
    effort: str | None = None
    tier: str | None = None


class StoredRole(_Part, frozen=True):
    name: str
    stage: str
    offer: int
    max_output_tokens: int
    assume: dict[str, Any]
    writes: Literal["findings", "text", "digest", "probe"] = "findings"
    count_scale: float = 1
    weight: int = 1


class StoredLoad(_Part, frozen=True):
    """Simulated tokens, kept so that they can be priced again with no simulator."""

    offer: int
    hit_rate: float
    longest: int
    prompt: int
    read: int
    write: int
    write_long: int
    output: int


class StoredFile(_Part, frozen=True):
    path: str
    added: int
    removed: int
    binary: bool


class StoredChange(_Part, frozen=True):
    id: str
    tokens: int


class StoredSetup(_Part, frozen=True):
    roles: tuple[int, ...]  # as the scenario declares them
    lead: int  # the one that stands for the bot where a report names one model
    librarian: int
    counted: str  # how tokens were counted, in words


class Plan(_Part, frozen=True):
    """One review as it was predicted. Its repeats share it."""

    setup: int
    change: int
    roles: tuple[int, ...]  # as its mode arranges them
    loads: dict[str, tuple[StoredLoad, ...]]  # `middle`, and each of the header's trials
    calls: tuple[StoredCall, ...] = ()  # live: the simulator's
    open_ended: bool = False  # it has an agent for each finding, so its tasks are not all known
    unfit: str | None = None  # why it is never recommended


class Lane(_Part, frozen=True):
    mode: str
    series: str
    tasks: tuple[str, ...]
    plan: int = 0
    repeat: int = 1


class _Record(_Part, frozen=True, tag_field="record"):
    pass


class Header(_Record, frozen=True, tag="run", kw_only=True):
    """With the calls, all that a report needs. It holds token counts, but no prompt or diff text."""

    format: int
    tool: str
    command: str
    basis: Literal["simulated", "live"]
    at: datetime
    prices: str
    prices_checked: date | None
    source: str
    offers: tuple[StoredOffer, ...]
    roles: tuple[StoredRole, ...]
    setups: tuple[StoredSetup, ...]
    changes: tuple[StoredChange, ...]
    plans: tuple[Plan, ...]
    lanes: tuple[Lane, ...]
    trials: dict[str, dict[str, float]] = {}  # other values of the assumptions that were played
    files: tuple[StoredFile, ...] = ()
    left_out: tuple[StoredFile, ...] = ()  # files of the change that no reviewer was shown
    notes: tuple[str, ...] = ()
    soft_cache: bool = False
    cap: Decimal | None = None
    fingerprint: str = ""  # of the prompts, so that a run is resumed as it began
    fingerprint_salt: tuple[Any, ...] = ()  # what was hashed before them

    def lane_name(self, index: int) -> str:
        lane = self.lanes[index]
        case = f"{self.changes[self.plans[lane.plan].change].id} " if self.command == "bench" else ""
        return f"{case}{lane.mode}/{lane.series}"


class Start(_Record, frozen=True, tag="start"):
    lane: int
    role: str
    attempt: int
    at: datetime
    reserved: Decimal | None
    stage: str | None = None
    agent: str | None = None


class End(_Record, frozen=True, tag="end"):
    call: StoredCall
    raw: dict[str, Any] | None = None  # the usage as the provider sent it
    held: Decimal | None = None  # against the cap
    models: dict[str, Model] = {}  # those that the reply names beside the one requested


class Stopped(_Record, frozen=True, tag="stop"):
    lane: int
    why: Stop


class Done(_Record, frozen=True, tag="done"):
    """An open-ended lane reached its end."""

    lane: int


class Today(_Record, frozen=True, tag="today"):
    """The bot as it runs now, played on the run's changes. Nothing was sent for it."""

    mode: str
    series: str
    loads: tuple[StoredLoad, ...]
    seconds: float


class Resumed(_Record, frozen=True, tag="resume"):
    at: datetime
    cap: Decimal | None


class Close(_Record, frozen=True, tag="close"):
    at: datetime


Sequel = Start | End | Stopped | Done | Today | Resumed | Close  # what follows the first line
Record = Header | Sequel


def encode(record: Struct) -> bytes:
    return msgspec.json.encode(record) + b"\n"
