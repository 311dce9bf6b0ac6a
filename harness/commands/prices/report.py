"""The price book, as `prices` shows it."""

import shlex
from decimal import Decimal
from typing import Any

import msgspec

from harness.commands.prices.job import PriceList, Update
from harness.core.money import exact
from harness.prices.facts import KINDS_OF_TOKEN, CacheRules, Model, RatePeriod, Rates, lifetime_name
from harness.render.blocks import Block, Bullets, Report, Table, Text, Title, section
from harness.render.words import cache_text

_NAMED = 12  # of the models that an update adds or changes


def prices_report(result: PriceList) -> Report:
    book = result.book
    details = [block for model in result.models for block in section(model.name, Bullets(_details(model)))]
    summary: list[Block] = [
        Title(
            f"Price book {book.version}: dollars per million tokens, checked"
            f" {book.checked or 'on an unknown date'}"
        ),
        Table(
            ["model", "input", "read", "write", "1h/12h", "output", "minimum", "context"],
            [_row(model) for model in result.models],
        ),
        Text(
            "1h/12h is a cache write for the longer lifetime, and minimum the shortest prefix that is cached."
            " A ? is unconfirmed or unknown. A * has other rates for long prompts or off peak.",
            "faint",
        ),
        Text(
            f"Source: {book.source or 'not given.'} Bundled versions: {', '.join(result.versions)}.", "faint"
        ),
    ]
    if result.unlisted:
        summary.append(
            Text(
                f"{result.unlisted:,} more models have prices. --search TEXT finds them, --all lists"
                " them, and"
                " --model NAME shows one with its tiers, regions and past rates."
            )
        )
    alarms = [result.warning] if result.warning else []
    if len(result.models) == 1:
        summary, details = summary + details, []
    return Report(_prices_data(result), summary, details, alarms=alarms)


def _prices_data(result: PriceList) -> dict[str, Any]:
    book = result.book
    return {
        "version": book.version,
        "checked": book.checked,
        "source": book.source,
        "currency": "USD",
        "versions": result.versions,
        "warning": result.warning,
        "models": {
            m.name: msgspec.structs.asdict(m) | {"cache": msgspec.structs.asdict(m.cache)}
            for m in result.models
        },
    }


def update_report(result: Update) -> Report:
    changes = {"added": result.added, "changed": result.changed, "dropped": result.dropped}
    lines = [
        f"{len(names):,} {word}: {', '.join(names[:_NAMED])}{' and more' if len(names) > _NAMED else ''}"
        for word, names in changes.items()
        if names
    ]
    same = (
        f"Its models and rates are those of {result.against}. For newer ones, first run `{result.upgrade}`."
    )
    summary: list[Block] = [
        Title(f"Price book {result.version}: {result.models:,} models"),
        *(section(f"Against {result.against}", Bullets(lines)) or [Text(same)]),
        Text(f"Use it in any command with --prices {shlex.quote(str(result.path))}", "strong"),
    ]
    data = {"version": result.version, "path": str(result.path), "against": result.against} | changes
    return Report(data, summary)


def _row(model: Model) -> list[str]:
    rules = model.cache
    minimum = "" if rules.kind == "unknown" else f"{rules.minimum:,}"
    return [
        model.name + ("*" if model.rates and (model.rates.above or model.peak) else ""),
        *(_rate(getattr(model.rates, kind, None)) for kind in KINDS_OF_TOKEN),
        minimum if rules.confirmed and minimum else f"{minimum}?",
        f"{model.context // 1000:,}K" if model.context else "?",
    ]


def _rate(rate: Decimal | None) -> str:
    return "-" if rate is None else exact(rate)


def _rates(rates: Rates) -> str:
    text = ", ".join(
        f"{name} {_rate(rate)}" for name in KINDS_OF_TOKEN if (rate := getattr(rates, name)) is not None
    )
    return text + (
        f"; above {rates.above_tokens:,} prompt tokens, {_rates(rates.above)}" if rates.above else ""
    )


def _period(period: RatePeriod) -> str:
    since = f"from {period.since}" if period.since.year > 1 else ""
    before = f"before {period.before}" if period.before.year < 9999 else ""
    return f"{', '.join(filter(None, (since, before))).capitalize()}: {_rates(period.rates)}"


def _cache(rules: CacheRules) -> str:
    lifetimes = (lifetime_name(s) for s in (rules.lifetime_seconds, rules.long_lifetime_seconds) if s)
    return cache_text(rules, " or ".join(lifetimes))


def _listing(label: str, items: list[str]) -> str:
    return f"{label}: {', '.join(items)}" if items else ""


def _details(model: Model) -> list[str]:
    names = dict.fromkeys((*model.aliases, *model.snapshots, *model.ids.values()))
    peak = model.peak
    lines = [
        f"Rates: {_rates(model.rates)}" if model.rates else "",
        *map(_period, model.earlier + model.later),
        (
            f"Outside UTC hours {list(peak.hours)} of weekdays {list(peak.weekdays)}: times"
            f" {peak.off_peak_factor}"
            if peak
            else ""
        ),
        *(
            f"Tier {word}: {f'times {exact(tier)}' if isinstance(tier, Decimal) else _rates(tier)}"
            for word, tier in model.tiers.items()
        ),
        _listing("Regions", [f"{word} times {exact(factor)}" for word, factor in model.regions.items()]),
        _listing("Dollars per 1,000", [f"{fee} {exact(amount)}" for fee, amount in model.fees.items()]),
        _cache(model.cache),
        f"Tokenizer: {model.tokenizer or 'as tiktoken names it, or an estimate'}",
        _listing("Also named", [name for name in names if name != model.name]),
        model.note,
    ]
    return [line for line in lines if line]
