"""What each call costs, at the makers' list prices of 2027-01-02."""

import re
from decimal import Decimal
from typing import NamedTuple


class Rates(NamedTuple):
    """Dollars per million tokens, as text. Above `long_prompt` tokens, the whole call costs more."""

    input: str
    read: str
    output: str
    write: str = "0"  # none is reported where writes are free
    long_write: str = "0"
    long_prompt: int | None = None
    long_prompt_factors: tuple = ("2", "1.5")  # for the prompt, and for the output


RATES = {
    "claude-fable-5-2": Rates("8", "0.2", "40", write="10", long_write="16"),
    "claude-opus-5-6": Rates("4", "0.2", "20", write="5", long_write="8"),
    "claude-opus-4-8": Rates("5", "0.5", "25", write="6.25", long_write="10"),
    "claude-opus-4-6": Rates("5", "0.5", "25", write="6.25", long_write="10"),
    "claude-sonnet-5-6": Rates("2", "0.1", "10", write="2.5", long_write="4"),
    "claude-sonnet-5": Rates("2", "0.2", "10", write="2.5", long_write="4"),
    "claude-sonnet-4-6": Rates("3", "0.3", "15", write="3.75", long_write="6"),
    "claude-haiku-5-5": Rates(
        "0.1",
        "0.01",
        "0.5",
        write="0.125",
        long_write="0.2",
        long_prompt=100_000,
        long_prompt_factors=("5", "5"),
    ),
    "claude-haiku-4-5": Rates("1", "0.1", "5", write="1.25", long_write="2"),
    "gpt-6.3-astra": Rates("8", "0.4", "40", write="10", long_write="20", long_prompt=272_000),
    "gpt-6.2-sol": Rates("2", "0.1", "10", write="2.5", long_write="5", long_prompt=272_000),
    "gpt-6-luna": Rates("0.1", "0.01", "0.5", write="0.125", long_write="0.25", long_prompt=272_000),
    "gpt-5.4": Rates("2.5", "0.25", "15", long_prompt=272_000),
    "gpt-5.4-mini": Rates("0.75", "0.075", "4.5"),
    "gpt-5.4-nano": Rates("0.2", "0.02", "1.25"),
    "gpt-5.2": Rates("1.75", "0.175", "14"),
    "gemini-4-hydrogen": Rates("1.5", "0.075", "7.5"),
    "gemini-3.8-flash": Rates("1.5", "0.15", "7.5"),
    "gemini-3.5-flash-lite": Rates("0.3", "0.03", "2.5"),
    "gemini-3-flash-preview": Rates("0.5", "0.05", "3"),
    "gemini-3.1-pro-preview": Rates("2", "0.2", "12", long_prompt=200_000),
}
TIERS = {"flex": "0.5", "priority": "2"}  # OpenAI's
US_ONLY = "1.1"


def cost(call, tokens, answer, known):
    """Exact dollars, or None for a model that has no rates."""
    rates = known.get(re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d|customtools)$", "", call.model))
    if rates is None:
        return None
    prompt = (
        tokens.fresh * Decimal(rates.input)
        + tokens.read * Decimal(rates.read)
        + tokens.short_write * Decimal(rates.write)
        + tokens.long_write * Decimal(rates.long_write)
    )
    output = answer.output * Decimal(rates.output)
    if rates.long_prompt and tokens.prompt > rates.long_prompt:
        prompt *= Decimal(rates.long_prompt_factors[0])
        output *= Decimal(rates.long_prompt_factors[1])
    tier = TIERS.get(answer.tier, 1) if call.provider == "openai" else 1
    region = US_ONLY if call.body.get("inference_geo") == "us" else 1
    return (prompt + output) * Decimal(tier) * Decimal(region) / 10**6
