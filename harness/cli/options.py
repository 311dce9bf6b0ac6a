"""Flags that mean the same in every command."""

from typing import Annotated, Any

from typer import Option


def _flag(name: str, metavar: str | None, text: str) -> Any:
    return Option(name, metavar=metavar, help=text)


Scenario = Annotated[str | None, _flag("--scenario", "FILE", "A scenario file, or a bundled one's name.")]
Provider = Annotated[
    str | None,
    _flag(
        "--provider",
        "NAME",
        "anthropic, openai, gemini, deepseek, copilot, openrouter or local. Default: the model's maker.",
    ),
]
Model = Annotated[str | None, _flag("--model", "NAME", "A model in the price book.")]
Models = Annotated[
    list[str] | None, _flag("--model", "NAME", "A model in the price book. Repeat it to compare.")
]
LibrarianModel = Annotated[
    str | None, _flag("--librarian-model", "NAME", "The model that writes the digest.")
]
Roles = Annotated[
    str | None, _flag("--roles", "A,B", "From security, tests, perf, observability and api-design.")
]
CacheTtl = Annotated[str | None, _flag("--cache-ttl", "TTL", "5m or 1h; at OpenAI, 30m or 12h.")]
MaxOutput = Annotated[int | None, _flag("--max-output-tokens", "N", "The cap on each answer. Default: 4000.")]
Prices = Annotated[
    str | None, _flag("--prices", "VERSION|FILE", "The price book. Default: the newest bundled.")
]
PriceAs = Annotated[str | None, _flag("--price-as", "MODEL", "Price a local model's tokens as a what-if.")]
Like = Annotated[str | None, _flag("--like", "RUN", "Take the assumptions from a live run.")]
Mode = Annotated[str, _flag("--mode", "A,B", "naive, cache, librarian, combined or all.")]
Series = Annotated[str | None, _flag("--series", "A,B", "warm, staggered, parallel, cold or all.")]
Diff = Annotated[str | None, _flag("--diff", "FILE", "The change to review; - is standard input.")]
Git = Annotated[str | None, _flag("--git", "RANGE", "The change to review, such as main...HEAD.")]
NoWrites = Annotated[
    bool, _flag("--assume-no-writes", None, "Take a missing cache-write count as zero, and say so.")
]
Out = Annotated[str, _flag("--out", "DIR", "Where runs and reports go.")]
Json = Annotated[bool, _flag("--json", None, "Print one JSON object.")]
Verbose = Annotated[bool, _flag("--verbose", None, "Show the detail too.")]

ApproveTransmission = Annotated[
    bool, _flag("--approve-transmission", None, "Send requests. Without it nothing is sent.")
]
ApproveCost = Annotated[str | None, _flag("--approve-cost", "USD", "Approve spending, up to this cap.")]
BaseUrl = Annotated[str | None, _flag("--base-url", "URL", "Send there, not to the provider's own address.")]
Timeout = Annotated[int, _flag("--timeout-ms", "N", "The deadline for each whole reply.")]
MaxAttempts = Annotated[int, _flag("--max-attempts", "N", "Attempts for each task, retries included.")]
Concurrency = Annotated[
    int | None, _flag("--concurrency", "N", "Series side by side. Default: 4, or 1 for local.")
]
Settle = Annotated[int, _flag("--settle-ms", "N", "Wait between calls, for a cache that is slow to build.")]
