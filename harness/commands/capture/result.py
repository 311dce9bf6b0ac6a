"""What a capture holds, and what it did not reach."""

from pathlib import Path

from msgspec import Struct

from harness.relay.hosts import serves_models
from harness.relay.process import Exit

_STOPPED: dict[Exit, str] = {
    "deadline": "The command was stopped at its deadline. Raise --timeout-ms if it needs longer.",
    "limit": "The command was stopped at the limit on requests. Raise --max-requests if it is not looping.",
}
USE_VARIABLES = "The bot must take the address from its SDK's base-URL variable, such as OPENAI_BASE_URL."


class Capture(Struct, frozen=True, kw_only=True):
    path: Path
    requests: int
    waves: int
    models: list[str]
    ending: Exit
    refused_hosts: list[str]
    uncalled_tools: list[str]
    missing_tools: list[str]  # asked for, and never called
    unanswered: list[str]

    @property
    def missed_providers(self) -> list[str]:
        return [host for host in self.refused_hosts if serves_models(host.partition(":")[0])]

    @property
    def complete(self) -> bool:
        """A file that lacks some of a review's requests would pass a check that the review fails."""
        lost = self.missed_providers or any(request.startswith("POST") for request in self.unanswered)
        return self.ending == 0 and not lost and not self.missing_tools

    @property
    def exit_code(self) -> int:
        return 0 if self.complete else 3

    @property
    def gaps(self) -> list[str]:
        """What the capture did not reach, as sentences."""
        others = [host for host in self.refused_hosts if host not in self.missed_providers]
        lists = {
            "Refused a provider's own address: {}. " + USE_VARIABLES: self.missed_providers,
            "Refused: {}. If the bot must read from one, pass --allow-host.": others,
            "Not answered: {}.": self.unanswered,
            "No request let it call {}. Check the name given to --call-tool.": self.missing_tools,
            "Not called, so no turn after them is seen: {}. --call-tool calls a tool.": self.uncalled_tools,
        }
        gaps = [text.format(", ".join(names)) for text, names in lists.items() if names]
        failed = f"The command failed with status {self.ending}, so it may have had more to send."
        return gaps if self.ending == 0 else [_STOPPED.get(self.ending, failed), *gaps]
