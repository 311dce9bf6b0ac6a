"""Which designs are shown, and never recommended."""

from harness.bot.modes import MODES, Design
from harness.bot.series import SERIES
from harness.bot.stages import Pipeline
from harness.simulate.first_prompt import is_fitted

UNSEEN_SHARING = "the log does not show that its agents share any text"


def why_unfit(design: Design, pipeline: Pipeline, today: Design) -> str | None:
    if needs_unseen_sharing(design, pipeline, today):
        return UNSEEN_SHARING
    return MODES[design.mode].unfit(pipeline)


def needs_unseen_sharing(design: Design, pipeline: Pipeline, today: Design) -> bool:
    """A fit gives agents prompts of one size, which the simulator takes for one text. The log may not."""
    is_warm = SERIES[design.series].expects == "warm"
    shares_today = MODES[today.mode].marks and (SERIES[today.series].expects == "warm" or not is_warm)
    return MODES[design.mode].marks and not shares_today and is_fitted(pipeline)
