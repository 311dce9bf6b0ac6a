"""What to tell the user about a bot that does not reach harness, or that was refused a host."""

from collections.abc import Collection, Iterable, Sequence

from harness.known_bots.record import KnownBot
from harness.relay.hosts import serves_models

TIKTOKEN_HOST = "openaipublic.blob.core.windows.net"

_TIKTOKEN = (
    "It was refused the download of tiktoken's vocabulary. Set TIKTOKEN_CACHE_DIR to a folder that holds it,"
    f" or pass --allow-host {TIKTOKEN_HOST}."
)
_OWN_VARIABLES = "'LLM_API_BASE=$OPENAI_BASE_URL LLM_API_KEY=$OPENAI_API_KEY your-bot ...'"


def needed_hosts(refused: Iterable[str], bots: Iterable[KnownBot]) -> list[str]:
    """Without those that a known bot tries for updates and telemetry."""
    side = {host for bot in bots for host in bot.side_hosts}
    return [host for host in refused if host not in side]


def provider_hosts(hosts: Iterable[str]) -> list[str]:
    return [host for host in hosts if serves_models(host.partition(":")[0])]


def setup_advice(bots: Sequence[KnownBot], refused: Collection[str], *, has_shell: bool) -> str:
    """For a bot that sent no model request. Without a shell, nothing expands a variable in its command."""
    if TIKTOKEN_HOST in refused:
        return _TIKTOKEN
    return " ".join(bot.setup for bot in bots) or use_our_variables(has_shell=has_shell)


def use_our_variables(*, has_shell: bool) -> str:
    example = _OWN_VARIABLES if has_shell else f"sh -c {_OWN_VARIABLES}"
    return (
        "The bot must take its address and key from OPENAI_BASE_URL and OPENAI_API_KEY, or their ANTHROPIC_"
        f" twins. If it has variables of its own, hand ours over, in single quotes: {example}"
    )
