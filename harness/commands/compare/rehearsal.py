"""Each command on made-up replies, to see what it asks for before anything is sent."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from harness.billing.price import tariff
from harness.commands.compare.bot_run import BotRun, new_secret, run_review
from harness.commands.compare.bots import Bots
from harness.commands.compare.reviewers import Asked
from harness.commands.compare.twins import same_size
from harness.commands.compare.variants import BotVariant, filled
from harness.commands.compare.workload import Workload
from harness.core.errors import HarnessError
from harness.core.money import sum_if_known
from harness.known_bots.find import require_no_detour
from harness.known_bots.record import Surroundings
from harness.ledger.comparison import PlannedChange
from harness.relay.admission import NOT_SERVED, AdmittedCall, Refused, admit_request, unserved
from harness.relay.exchange import BotRequest, Response, refusal
from harness.relay.model_request import ModelRequest
from harness.relay.process import interruptible
from harness.relay.recording import Options, Recording
from harness.relay.setup_advice import needed_hosts, provider_hosts, setup_advice
from harness.relay.upstream import Upstream
from harness.support.text import plural

NOT_A_SANDBOX = (
    "First, a free rehearsal of each command on made-up replies. A bot with a login of its own may ignore"
    " variables such as ANTHROPIC_BASE_URL, and really send its requests."
)

_MOST_REQUESTS = 100
_QUIET_SECONDS = 60  # after a request, this long without another shows all that a rehearsal can
_CHARACTERS_A_TOKEN = 5  # few texts have more
_NOT_RUN = (126, 127)  # the shell's statuses for a command that it cannot run, or cannot find


class Rehearsed(NamedTuple):
    variant: BotVariant
    change: str
    calls: list[AdmittedCall]
    run: BotRun
    refused: list[str]

    @property
    def asked(self) -> dict[Asked, int]:
        return Counter(Asked(call.request.model, call.request.effort) for call in self.calls)

    def sends_as(self, other: "Rehearsed") -> bool:
        sizes = (each.calls[0].request.shape.size for each in (self, other))
        return self.asked == other.asked and same_size(*sizes)

    @property
    def reservation(self) -> Decimal:
        """The largest worst case of one call."""
        return max(call.reservation for call in self.calls)

    @property
    def floor(self) -> Decimal | None:
        """Of a review. None: a local model has no price."""
        return sum_if_known([_floor(call, self.calls[:n]) for n, call in enumerate(self.calls)])

    @property
    def warning(self) -> str | None:
        """Output after made-up replies proves nothing, so it stops nothing."""
        fault = (
            None
            if self.run.output.kind == "free_text" and isinstance(self.run.ending, int)
            else self.run.fault
        )
        return (
            fault
            and f"On made-up replies, {self.variant.name} failed: {fault}. Real replies may not do that."
        )


class _MadeUpReplies:
    """Takes only what the relay would forward, and makes up the reply."""

    def __init__(self, upstream: Upstream, seconds: float) -> None:
        self.secret, self._upstream = new_secret(), upstream
        self._recording = Recording(Options(max_requests=_MOST_REQUESTS))
        self._seconds, self._deadline, self._quiet_from = seconds, time.monotonic() + seconds, float("inf")
        self.calls: list[AdmittedCall] = []
        self.refused: list[Refused] = []
        self.unserved: dict[str, None] = {}

    def respond(self, request: BotRequest) -> Response:
        try:
            _, call = admit_request(request, self.secret, self._upstream)
        except Refused as refused:
            self.refused.append(refused)
            if refused.status == NOT_SERVED:
                self.unserved[unserved(request)] = None
            return refusal(refused.status, str(refused))
        if call:
            self.calls.append(call._replace(body={}))
            self._quiet_from = time.monotonic()
        return self._recording.respond(request)

    def requests(self) -> list[ModelRequest]:
        return [call.request for call in self.calls]

    def watch(self) -> str | None:
        if self._recording.full.is_set():
            return f"it was still sending after {_MOST_REQUESTS} requests"
        if any(refused.model_call for refused in self.refused):
            return "a call was refused"
        if time.monotonic() > min(self._deadline, self._quiet_from + _QUIET_SECONDS):
            return "it did not end in time"
        return None


def rehearse_all(
    bots: Bots, changes: Sequence[PlannedChange], workload: Workload, upstream: Upstream, seconds: float
) -> dict[str, Rehearsed]:
    """By reviewer. Two that are one command share a rehearsal."""
    commands = {reviewer: bots.command(reviewer) for reviewer in bots.runners}
    folder = workload.settings_folder or workload.path
    for command in commands.values():
        text = filled(command.text, {"here": str(Path.cwd())})
        require_no_detour(Surroundings(text, os.environ, folder), serves_clouds=False)
    by_text: dict[str, Rehearsed] = {}
    with interruptible():
        for command in commands.values():
            if command.text not in by_text:
                by_text[command.text] = _rehearse(command, changes, workload, upstream, seconds)
    return {name: by_text[command.text]._replace(variant=command) for name, command in commands.items()}


def _rehearse(
    variant: BotVariant,
    changes: Sequence[PlannedChange],
    workload: Workload,
    upstream: Upstream,
    seconds: float,
) -> Rehearsed:
    """The smallest change first, so that the cost is a floor. If the bot skips it, two more are tried."""
    by_size = sorted(changes, key=lambda change: change.size)
    tried = dict.fromkeys(by_size[place] for place in (0, len(by_size) // 2, -1))
    for change in tried:
        replies = _MadeUpReplies(upstream, seconds)
        run = run_review(
            variant,
            change,
            workload,
            secret=replies.secret,
            respond=replies.respond,
            watch=replies.watch,
            upstream=upstream,
            requests=replies.requests,
        )
        if refused := next((each for each in replies.refused if each.model_call), None):
            raise HarnessError(f"{variant.name}: {refused}")
        if replies.calls:
            return Rehearsed(variant, change.id, replies.calls, run, [*run.refused, *replies.unserved])
        if run.ending in _NOT_RUN or isinstance(run.ending, str):
            break
    raise HarnessError(_no_request(variant, run, replies, len(tried)))


def _no_request(variant: BotVariant, run: BotRun, replies: _MadeUpReplies, changes: int) -> str:
    said = f' It said: "{run.last_message}"' if run.last_message else ""
    if run.ending in _NOT_RUN:
        return (
            f"{variant.name}: the command was not found, or cannot be run.{said} Check its spelling and your"
            " PATH, and put {here}/ before a file of your own."
        )
    known = run.known_bots
    fix = setup_advice(known, run.refused_hosts, has_shell=True)
    if hosts := provider_hosts(needed_hosts(run.refused_hosts, known)):
        cause = f"It tried {hosts[0]} directly, and was refused."
    elif run.ending:
        check = "" if known else " Check its arguments, such as {diff}."
        return (
            f"{variant.name}: the command failed and made no model request: {run.fault}.{said}{check} {fix}"
        )
    else:
        cause = (
            str(replies.refused[0]) if replies.refused else f"It was tried on {plural(changes, 'change')}."
        )
    return (
        f"{variant.name}: the command made no model request through harness, so it could spend outside the"
        f" cap. {cause} {fix}"
    )


def _floor(call: AdmittedCall, earlier: Sequence[AdmittedCall]) -> Decimal | None:
    """Its prompt alone, with all that an earlier call shares of it read from the cache."""
    rates, shape = tariff(call.offer.model, None, call.request.tier), call.request.shape
    if rates is None:
        return None
    shared = max((shape.shared_with(each.request.shape) for each in earlier), default=0)
    return (rates.read * shared + rates.input * (shape.size - shared)) / _CHARACTERS_A_TOKEN
