"""A simulation's assumptions, taken from a measured run.

Cost follows the mean, so each middle is a mean. A cut-off answer was paid for, and counts at its size.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import StatisticsError, linear_regression
from typing import Any

from msgspec import structs

from harness.cache.guard import allowed_read, judge
from harness.core.assumptions import Assumptions, Band, exactly
from harness.core.errors import HarnessError
from harness.ledger.reading import Attempt, Ledger
from harness.ledger.store import find_run, open_run
from harness.logs.files import SAMPLE
from harness.support.files import STDIN
from harness.support.stats import mean_interval, share_interval

_SAME_COUNT = 0.02  # a nonce, and a provider's framing, move a count by about this much


class Measured:
    """What one live run shows of its models. What it did not measure is left as it is."""

    def __init__(self, ledger: Ledger, name: str) -> None:
        self._ledger, self._name = ledger, name
        self._answered = [
            entry
            for entry in ledger.entries
            if _output(entry) and entry.call.failure in (None, "truncation") and entry.role.writes != "probe"
        ]

    def __bool__(self) -> bool:
        return bool(self._answered)

    @property
    def output_cap(self) -> int:
        return max(entry.role.max_output_tokens for entry in self._answered)

    def assumptions(
        self, usual: Assumptions, model: str, stage: str | None = None, *, reviewer: bool = True
    ) -> Assumptions:
        """For a role on this model in this stage. A reviewer takes the run's reviewers' sizes whatever its
        stage."""
        of_model = [entry for entry in self._answered if entry.call.model == model] or self._answered
        values = self._sizes(model, stage, reviewer) | self._digest(usual) | _latency(of_model, usual)
        values |= self._hit_rate(model)
        return structs.replace(usual, **values, measured=tuple(values), measured_in=self._name)

    def count_scale(self, model: str) -> float:
        """The provider's prompt counts over ours, in first stages: later ones depend on the answers."""
        ledger, theirs, ours = self._ledger, 0, 0.0
        predicted = {lane: ledger.predicted(lane) for lane in {entry.lane for entry in self._answered}}
        for entry in self._answered:
            first = entry.role.stage == ledger.cast(entry.lane)[0].stage
            guess = next(
                (call.usage for call in predicted[entry.lane] if call.agent == entry.call.agent), None
            )
            if first and entry.call.model == model and guess and entry.call.usage and entry.call.usage.prompt:
                theirs += entry.call.usage.prompt
                ours += (guess.prompt or 0) / entry.role.count_scale
        return round(theirs / ours, 3) if ours and abs(theirs / ours - 1) > _SAME_COUNT else 1

    def _sizes(self, model: str, stage: str | None, reviewer: bool) -> dict[str, Any]:
        answers = [entry for entry in self._answered if entry.role.writes != "digest"]
        pool = [entry for entry in answers if entry.role.stage == stage]
        if not pool and reviewer:
            pool = [entry for entry in answers if entry.role.stage == self._ledger.lead.stage]
        pool = [entry for entry in pool if entry.call.model == model] or pool
        pool = [entry for entry in pool if entry.role.weight == 1] or pool
        if not pool:  # with no finding, a stage had no agent
            return self._findings(stage) if stage else {}
        sizes = [_output(entry) / entry.role.weight for entry in pool]
        values = {"review_output_tokens": mean_band(sizes)}
        if all(entry.call.usage and entry.call.usage.reasoning is not None for entry in pool):
            values["answer_tokens"] = mean_band([_visible(entry) / entry.role.weight for entry in pool])
        if any(self._ledger.plan(entry.lane).open_ended for entry in pool):
            values |= self._findings(pool[0].role.stage)
        return values

    def _findings(self, stage: str) -> dict[str, Band]:
        """How many agents a stage had, where that followed from the findings."""
        ledger = self._ledger
        agents: dict[int, set[str | None]] = {lane: set() for lane in ledger.done}
        for entry in ledger.entries:
            if entry.role.stage == stage and entry.lane in agents:
                if entry.call.agent in ledger.header.lanes[entry.lane].tasks:
                    return {}
                agents[entry.lane].add(entry.call.agent)
        counts = [
            len(names) / roles
            for lane, names in agents.items()
            if (roles := sum(r.stage == stage for r in ledger.cast(lane)))
        ]
        return {"findings": mean_band(counts)} if counts else {}

    def _digest(self, usual: Assumptions) -> dict[str, Any]:
        by_lane: dict[int, list[int]] = defaultdict(list)
        for entry in self._answered:
            if entry.role.writes == "digest":
                by_lane[entry.lane].append(_output(entry))
        if not by_lane:
            return {}
        changes = self._ledger.header.changes
        diffs = [max(changes[self._ledger.plan(lane).change].tokens, 1) for lane in by_lane]
        shares = [sum(sizes) / diff for sizes, diff in zip(by_lane.values(), diffs, strict=True)]
        sizes = [size for sizes in by_lane.values() for size in sizes]
        return {
            "digest_share": Band(min(shares), sum(sizes) / sum(diffs), max(shares)),
            "digest_min": min(usual.digest_min, *sizes),
            "digest_max": max(usual.digest_max, *sizes),
        }

    def _hit_rate(self, model: str) -> dict[str, Band]:
        warm = [(entry, share) for entry in self._ledger.entries if (share := _share_read(entry)) is not None]
        warm = [pair for pair in warm if pair[0].call.model == model] or warm
        if not warm:
            return {}
        rate = share_interval(sum(share for _, share in warm), len(warm))
        repeated = len({entry.lane for entry, _ in warm}) > 1
        return {
            "hit_rate": Band(rate.low or 0, rate.mean, rate.high or 1) if repeated else exactly(rate.mean)
        }


def names_logs(like: str | Path, out: Path) -> bool:
    """Whether `--like` names a bot's logs, and not a run."""
    try:
        find_run(like, out)
    except HarnessError:
        if like not in (STDIN, SAMPLE) and not Path(like).exists():
            raise HarnessError(
                f"--like {like}: there is no such file or folder. Name a bot's logs, or a live run, such as"
                f" one under {out}."
            ) from None
        return True
    return False


def measured_run(run: str | Path, out: Path) -> Measured:
    folder = find_run(run, out)
    ledger = open_run(folder)
    measured = Measured(ledger, folder.name)
    if ledger.header.basis != "live" or not measured:
        raise HarnessError(f"--like {run}: that run measured no review. Name a live run that did.")
    return measured


def _output(entry: Attempt) -> int:
    return (entry.call.usage and entry.call.usage.output) or 0


def _visible(entry: Attempt) -> int:
    return max(_output(entry) - ((entry.call.usage and entry.call.usage.reasoning) or 0), 0)


def _share_read(entry: Attempt) -> float | None:
    """Of what the rules allowed a warm call. None if they allowed nothing, or the count is not reported."""
    call, offer = entry.call, entry.role.offer
    allowed = allowed_read(call, offer)
    if not allowed or call.usage is None or (call.usage.read is None and not offer.provider.omits_zero_read):
        return None
    return (call.usage.read or 0) / allowed if judge(call, offer) else 1


def mean_band(values: Sequence[float]) -> Band:
    """The mean and its 95% interval, within what was seen."""
    mean = mean_interval(values)
    return Band(max(mean.low or 0, min(values)), mean.mean, min(mean.high or mean.mean, max(values)))


def _latency(entries: Sequence[Attempt], usual: Assumptions) -> dict[str, Band]:
    """Calls are not streamed, so the wait for the first token shows only if answers differ in size."""
    outputs, seconds = [_output(entry) for entry in entries], [entry.call.seconds or 0 for entry in entries]
    try:
        per_token, first = linear_regression(outputs, seconds)
    except StatisticsError:
        per_token = first = 0
    if per_token <= 0 or first < 0:  # then split the measured time so that its sum is kept
        first = min(usual.first_token_seconds.mid, min(seconds) / 2)
        per_token = max(sum(seconds) - first * len(entries), 1e-3) / sum(outputs)
    return {"first_token_seconds": exactly(first), "output_tokens_per_second": exactly(1 / per_token)}
