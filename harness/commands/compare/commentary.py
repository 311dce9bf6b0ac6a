"""What a run says while it goes on."""

from decimal import Decimal

from harness.commands.compare.bots import Bots
from harness.commands.compare.paid_review import ReviewDone
from harness.commands.compare.plan import PlanFacts, chance_text, plan_of
from harness.commands.compare.rule import FIRST_JUDGED, Standard
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.spending import spending, unpriced_warning
from harness.commands.compare.standings import standings
from harness.commands.compare.twins import twins, twins_warning
from harness.commands.compare.words import finding_line
from harness.core.money import dollars
from harness.relay.call_log import CallLog
from harness.support.progress import Event, Progress
from harness.support.text import plural

_EARLY_CHANGES = 3  # a warning by then is in time to stop the run
_OUTLOOK_CHANGES = 5
_FINDINGS_SHOWN = 10


class Commentary:
    def __init__(
        self, bots: Bots, log: CallLog, standard: Standard, facts: PlanFacts, progress: Progress
    ) -> None:
        self._bots, self._log, self._standard, self._facts, self._progress = (
            bots,
            log,
            standard,
            facts,
            progress,
        )
        self._reviews = 0
        self._said: set[str] = set()

    def on_review(self, done: ReviewDone) -> None:
        review = done.review
        outcome = {
            "findings": plural(len(review.findings), "finding"),
            "cut": "cut short, since the run is stopping",
            "to_read": "not read yet, since the run is stopping",
            "unread": f"not read: {review.why}",
        }.get(review.ending, f"failed: {review.why}")
        cost = "" if review.cost is None else f", {dollars(review.cost)}"
        said = f'. It said: "{done.last_words}"' if done.last_words else ""
        self._reviews += 1
        line = (
            f"{self._bots.name(review.reviewer)} on {review.change}: {outcome}{cost}, {review.seconds:,.0f}"
            f" s{said}"
        )
        self._progress(Event("call", line, self._reviews))

    def on_progress(self, so_far: ReviewsSoFar) -> None:
        self._show_reading(so_far)
        done = min(len(each) for each in so_far.tallies)
        if 0 < done <= _EARLY_CHANGES:
            self._warn(so_far)
        if done >= min(_OUTLOOK_CHANGES, max(len(so_far.sizes) // 2, 2)) and "outlook" not in self._said:
            self._once("outlook", self._outlook(so_far))
        for variant in standings(so_far, self._standard):
            changes = variant.judgement.changes
            if variant.judgement.falls_short and FIRST_JUDGED <= changes < len(so_far.remaining):
                name = variant.reviewer.name
                self._once(
                    f"stopped {name}", f"{name} falls short, so it is stopped after {changes} changes."
                )

    def _show_reading(self, so_far: ReviewsSoFar) -> None:
        """So that the user can see at once whether the bot's output is understood."""
        read = (
            (change, each) for change, each in so_far.today.reviews.items() if each.findings and each.number
        )
        change, review = next(read, (None, None))
        if review and "reading" not in self._said:
            self._once("reading", f"Read from {so_far.today.name}'s review of {change}:")
            for finding in review.findings[:_FINDINGS_SHOWN]:
                self._progress(Event("plan", f"- {finding_line(finding)}"))

    def _warn(self, so_far: ReviewsSoFar) -> None:
        for pair in twins([so_far.today, *so_far.variants]):
            self._once(f"twins {pair}", f"Warning: {twins_warning(*pair)}")
        with self._log.lock:
            if unpriced := unpriced_warning(self._log.ledger):
                self._once("unpriced", f"Warning: {unpriced}")

    def _outlook(self, so_far: ReviewsSoFar) -> str:
        """The plan again, with this bot's own costs and findings."""
        tallies = min(so_far.tallies, key=len)
        changes = {each.change for each in tallies}
        with self._log.lock:
            calls = [call for call in self._log.ledger.calls.values() if call.began.change in changes]
            spent, unknown, _ = spending(self._log.ledger, calls)
        findings = sum(each.todays_findings for each in tallies) / len(tallies)
        cost = spent / Decimal(len(changes)) if spent else None
        plan = plan_of(self._facts._replace(findings=findings, cost_per_change=cost, first_costs=Decimal(0)))
        costs = "no cost is known"
        if plan.cost:
            costs = (
                f"the run should cost {'at least' if unknown else 'about'} {dollars(plan.cost)} (estimated)"
            )
        return f"After {plural(len(changes), 'change')}: {costs}. {chance_text(plan)}"

    def _once(self, topic: str, line: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self._progress(Event("plan", line))
