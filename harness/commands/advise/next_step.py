"""What to run after `advise`: the test of a change, and the proof of its saving."""

from harness.billing.switching import is_worth_a_switch
from harness.commands.advise.job import Advised
from harness.core.money import dollars
from harness.levers.table import Lever
from harness.render.blocks import Block, Command, Text
from harness.support.text import shorten


def closing(result: Advised) -> list[Block]:
    proof, test = _proof(result), result.compare
    needs_no_test = result.target.reached and not result.target.to_test and not result.tried
    if test is None or needs_no_test:
        return [Text(f"Next: {proof or _without_a_change(result)}.")]
    if list(test.levers) != result.target.to_test:
        names = shorten(" and ".join(dict.fromkeys(map(_unscoped, test.levers))), 80)
    elif result.tried:
        names = "our own advice"
    else:
        names = "that change" if len(test.levers) == 1 else "those changes"
    said = f"{proof}. To test {names}" if proof else f"harness compare shows what {names} would miss"
    return [Text(f"Next: {said}{test.to_fill}:"), Command(test.parts)]


def _unscoped(lever: Lever) -> str:
    return lever.value if lever.kind.names_model else f"{lever.name}={lever.value}"


def _proof(result: Advised) -> str:
    """What `audit --compare` should show once the advice is followed."""
    saving = result.tried.saving if result.tried else result.target.saving
    if saving is None or saving.too_close or not is_worth_a_switch(saving.amount, result.bill):
        change = result.bot.change
        return f"harness audit LOGS --compare {change.day} shows what that day's change did" if change else ""
    if result.unpriced_calls:
        return (
            "harness audit LOGS --compare DAY shows the saving after the change, once every call has a price"
        )
    if result.reviews is None or (result.tried and result.tried.skipped):
        return "harness audit LOGS --compare DAY shows the saving, from the day after you make the change"
    before, after = (dollars(bill / result.reviews) for bill in (result.bill, result.bill - saving.amount))
    return f"harness audit LOGS --compare DAY should show a {result.audit.unit} go from {before} to {after}"


def _without_a_change(result: Advised) -> str:
    if result.focus.unproven or result.replay.is_far_off:
        return "harness check REQUESTS shows where two requests differ"
    return "harness advise LOGS --since 30d, once there is more traffic"
