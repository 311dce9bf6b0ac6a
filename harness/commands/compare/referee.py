"""One paid review: the bot behind the forwarding relay, and the judgement of how it ended."""

import re
import threading
import time
from pathlib import Path
from typing import NamedTuple

from harness.commands.compare.one_review import BotRun, new_secret, run_review
from harness.commands.compare.variants import BotVariant
from harness.commands.compare.workload import Workload
from harness.ledger.comparison import PlannedChange, ReviewEnded, ReviewEnding, StoredFinding
from harness.ledger.convert import recast
from harness.relay.call_log import CallLog, ReviewKey
from harness.relay.cold_cache import cost_from_cold
from harness.relay.forwarding import Forwarder
from harness.relay.review_calls import FailedCall
from harness.relay.upstream import Upstream

_PATIENCE_SECONDS = 60  # for a reply that the bot did not wait for
_AFTER_CAP_SECONDS = 2  # for the bot to see the refusal, and end by itself
_CUT: tuple[ReviewEnding, str] = ("cut", "")
_ENDED = "the run was stopped"


class Refereed(NamedTuple):
    review: ReviewEnded
    capped: bool = False
    last_words: str = ""  # of a bot that crashed


class Referee(NamedTuple):
    workload: Workload
    upstream: Upstream
    log: CallLog
    outputs: Path
    seconds: float
    ending_now: threading.Event

    def review(self, key: ReviewKey, variant: BotVariant, change: PlannedChange) -> Refereed:
        secret, began = new_secret(), time.monotonic()
        relay = Forwarder(key, secret, self.upstream, self.log, self.seconds)

        def watch() -> str | None:
            now = time.monotonic()
            if self.ending_now.is_set() or (relay.stopped_at and now > relay.stopped_at + _AFTER_CAP_SECONDS):
                return _ENDED
            if now - began - relay.waited > self.seconds:
                return f"it did not end within {self.seconds:g} s (--timeout-ms)"
            return None

        try:
            run = run_review(
                variant,
                change,
                self.workload,
                secret=secret,
                respond=relay.respond,
                watch=watch,
                upstream=self.upstream,
            )
        finally:
            relay.close(min(self.seconds, _PATIENCE_SECONDS), self.ending_now)
        failed = relay.unrecovered()
        if failed and failed.error == "access":  # a bot that got over it may only lack one model
            self.log.account_error = self.log.account_error or failed.why
        cut = relay.stopped_at or (failed and failed.error == "access") or run.ending == _ENDED
        ending, why = _CUT if cut else _ending(run, failed)
        self._keep(key, variant.name, run, failed=bool(why))
        findings = run.output.findings if ending == "findings" else ()
        review = ReviewEnded(
            number=key.number,
            reviewer=key.reviewer,
            change=key.change,
            ending=ending,
            why=why,
            findings=tuple(recast(finding, StoredFinding) for finding in findings),
            cost=None if cut else cost_from_cold(relay.calls),
            seconds=round(time.monotonic() - began, 3),
        )
        crashed = ending == "failed" and not failed and run.last_words
        return Refereed(review, relay.capped, run.last_words[-1] if crashed else "")

    def _keep(self, key: ReviewKey, name: str, run: BotRun, *, failed: bool) -> None:
        folder = self.outputs / _file_name(key.change)
        folder.mkdir(parents=True, exist_ok=True)
        stem = f"{key.number:03}-{_file_name(name)}"
        (folder / f"{stem}.txt").write_bytes(run.text.encode())
        if failed and run.last_words:
            (folder / f"{stem}.stderr.txt").write_bytes("\n".join([*run.last_words, ""]).encode())


def _ending(run: BotRun, failed: FailedCall | None) -> tuple[ReviewEnding, str]:
    if failed:
        return (
            "provider" if failed.is_the_providers else "failed",
            f"a call failed ({failed.why.rstrip('.')})",
        )
    if run.fault:
        return "unreadable" if run.ending == 0 and run.output.kind == "unreadable" else "failed", run.fault
    return "prose" if run.output.kind == "prose" else "findings", ""


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII).strip(".-")[:80] or "unnamed"
