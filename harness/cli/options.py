"""Flags that mean the same in every command. One that is not given leaves the job's own default."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from click import BadParameter, Option

from harness.cli.finish import Output

if TYPE_CHECKING:
    from harness.fit.load import Bot
    from harness.live.gate import Live

SERIES = "warm, staggered, parallel, cold or all"


def share(text: str) -> float:
    """Such as 0.1 or 10%."""
    digits = text.removesuffix("%")
    try:
        number = float(digits)
    except ValueError:
        raise BadParameter(f"it must be a plain number or a percentage, not {text}.") from None
    if digits != text:
        return round(number / 100, 15)  # or 0.7% would be 0.006999999999999999
    if number > 1:
        raise BadParameter(f"{text} may mean {text}% or {text} times. Write it as a percentage.")
    return number


def value(
    name: str,
    metavar: str,
    text: str,
    kind: Callable[[str], Any] = str,
    *,
    dest: str | None = None,
    **more: Any,
) -> Option:
    return Option([name, *filter(None, [dest])], metavar=metavar, help=text, type=kind, **more)


def switch(name: str, text: str) -> Option:
    return Option([name], is_flag=True, help=text)


def mode(default: str) -> Option:
    return value(
        "--mode", "A,B", f"naive, cache, librarian, combined or all. Default: {default}.", default=default
    )


def series(default: str) -> Option:
    return value("--series", "A,B", f"{SERIES}. Default: {default}.", default=default)


SCENARIO = value("--scenario", "FILE", "A scenario file, or a bundled one's name.")
PROVIDER = value(
    "--provider",
    "NAME",
    "anthropic, openai, gemini, deepseek, copilot, openrouter or local. Default: the model's maker.",
)
MODEL = value("--model", "NAME", "A model in the price book.")
MODELS = value(
    "--model", "NAME", "A model in the price book. Repeat it to compare.", dest="models", multiple=True
)
PRICES = value("--prices", "VERSION|FILE", "The price book. Default: the newest bundled.")
NO_WRITES = switch("--assume-no-writes", "Take a missing cache-write count as zero, and say so.")

CHANGE = [
    value("--diff", "FILE", "The change to review; - is standard input."),
    value("--git", "RANGE", "The change to review, such as main...HEAD."),
]
BOT = [
    SCENARIO,
    PROVIDER,
    value("--librarian-model", "NAME", "The model that writes the digest."),
    value("--roles", "A,B", "The reviewers to run, from the scenario's roles or the built-in five."),
    value("--effort", "LEVEL", "How hard the models think, in the provider's own levels."),
    value("--cache-ttl", "TTL", "5m or 1h; at OpenAI, 30m or 12h."),
    value(
        "--max-output-tokens",
        "N",
        "The cap on each answer. Default: 4000, or 16000 for a model that thinks.",
        int,
    ),
    PRICES,
    value("--price-as", "MODEL", "Price a local model's tokens at this model's rates."),
    value("--like", "RUN|LOGS", "Take the assumptions from a live run, or from a bot's logs."),
]
LIVE = [
    switch("--approve-transmission", "Send requests. Without it nothing is sent."),
    value("--approve-cost", "USD", "Approve spending, up to this cap."),
    value("--base-url", "URL", "Send to this address in place of the provider's own."),
    value(
        "--timeout-ms",
        "N",
        "The deadline for each whole reply. Default: 45 for each output token allowed, and at least 180000.",
        int,
    ),
    value("--max-attempts", "N", "Attempts for each task, retries included. Default: 3.", int),
    value("--concurrency", "N", "How many series run at once. Default: 4, or 1 for local.", int),
    value("--settle-ms", "N", "Wait between calls, for a cache that is slow to build.", int),
]
OUTPUT = [
    value("--out", "DIR", "Where runs and reports go. Default: runs.", default="runs"),
    switch("--json", "Print one JSON object."),
    switch("--verbose", "Show the detail too."),
]


def bot(flags: dict[str, Any]) -> "Bot":
    from harness.fit.load import Bot

    return Bot(**_given(flags, [MODEL, *BOT]))


def live(flags: dict[str, Any]) -> "Live":
    from harness.live.gate import Live

    return Live(**_given(flags, LIVE))


def output(flags: dict[str, Any]) -> Output:
    return Output(**_given(flags, OUTPUT))


def _given(flags: dict[str, Any], group: list[Option]) -> dict[str, Any]:
    names = {option.name for option in group}
    return {name: given for name, given in flags.items() if name in names and given is not None}
