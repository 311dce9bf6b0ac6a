"""What a capture holds, and what it did not reach."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from harness.known_bots.record import KnownBot
from harness.relay.process import Exit
from harness.relay.setup_advice import needed_hosts, provider_hosts, setup_advice, use_our_variables

_STOPPED: dict[Exit, str] = {
    "deadline": "The command was stopped at its deadline. Raise --timeout-ms if it needs longer.",
    "limit": "The command was stopped at the limit on requests. Raise --max-requests if it is not looping.",
}


class Capture(Struct, frozen=True, kw_only=True):
    path: Path
    requests: int
    waves: int  # groups of requests that were sent together
    models: list[str]
    bots: list[KnownBot]
    ending: Exit
    refused_hosts: list[str]
    called_tools: list[str]
    uncalled_tools: list[str]
    missing_tools: list[str]  # asked for, and never called
    fallbacks: list[tuple[str, str]]  # a model, and another that later got the same prompt
    unanswered: list[str]

    @property
    def missed_providers(self) -> list[str]:
        return provider_hosts(needed_hosts(self.refused_hosts, self.bots))

    @property
    def why_incomplete(self) -> str | None:
        """A file that lacks some of a review's requests would pass a check that the review fails."""
        if self.ending in _STOPPED:
            return f"the bot was stopped at the {self.ending}"
        if self.ending:
            return f"the bot failed with status {self.ending}"
        if self.missed_providers:
            return f"the bot tried to reach {self.missed_providers[0]} directly"
        if any(request.startswith("POST") for request in self.unanswered):
            return "the mock server could not answer a request"
        if self.missing_tools:
            return f"no request offered the tool {self.missing_tools[0]}"
        return None

    @property
    def complete(self) -> bool:
        return self.why_incomplete is None

    @property
    def exit_code(self) -> int:
        return 0 if self.complete else 3

    @property
    def gaps(self) -> list[str]:
        """What the capture did not reach, as sentences."""
        return [*self._ending(), *self._refusals(use_our_variables(has_shell=False)), *self._turns()]

    def why_empty(self) -> str:
        """Why no request came, with the setting that this bot needs."""
        setup = setup_advice(self.bots, self.refused_hosts, has_shell=False)
        ended = f"It exited with status {self.ending}." if self.ending and self.ending not in _STOPPED else ""
        late = _STOPPED["deadline"] if self.ending == "deadline" else ""
        return " ".join(filter(None, [ended, late, *self._refusals(""), setup]))

    def _ending(self) -> Iterator[str]:
        if self.ending in _STOPPED:
            yield _STOPPED[self.ending]
        elif self.ending:
            hint = " If it cannot handle a tool call, pass --call-tool none." if self.called_tools else ""
            yield (
                f"The command failed with status {self.ending}, so it may have had more to send.{hint} If it"
                " exits so whenever it finds something, run it as sh -c 'COMMAND || true'."
            )

    def _refusals(self, advice: str) -> Iterator[str]:
        if direct := self.missed_providers:
            yield f"It tried to reach {', '.join(direct)} directly, which was refused. {advice}".strip()
        if others := [host for host in needed_hosts(self.refused_hosts, self.bots) if host not in direct]:
            yield f"It was not allowed to reach {', '.join(others)}. If it must, pass --allow-host."
        if self.unanswered:
            yield f"The mock server could not answer {', '.join(self.unanswered)}."

    def _turns(self) -> Iterator[str]:
        if self.missing_tools:
            yield (
                f"No request offered the tool {', '.join(self.missing_tools)}. Check the name after"
                " --call-tool."
            )
        if self.uncalled_tools and not self.called_tools:
            yield (
                "No tool was called, so the later turns of a conversation were not seen. To see them, pass"
                " --call-tool with a tool that is safe to run. The bot offers"
                f" {', '.join(self.uncalled_tools)}."
            )
        for first, second in self.fallbacks:
            yield (
                f"The bot sent the same prompt to {first} and then to {second}, probably because it could not"
                " parse the made-up reply. Save a reply that it can parse in a file, and pass --answer FILE."
            )
