"""The code hosts to which a bot could post its review, and how to tell their tokens."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from harness.support.secrets import words_of


class Forge(NamedTuple):
    names: str  # a pattern for the words of its variables' names
    tokens: str | None  # and for its tokens, whatever variable holds them
    hosts: str  # and for its hosts, the usual names of a company's own server included

    def owns(self, words: str) -> bool:
        return bool(re.search(rf"\b(?:{self.names})\b", words))

    def issued(self, value: str) -> bool:
        return bool(self.tokens and re.fullmatch(rf"(?:{self.tokens})[\w.-]{{16,}}", value.strip()))

    def is_among(self, hosts: Iterable[str], variables: Mapping[str, str]) -> bool:
        """Variables such as GITHUB_API_URL name a server that goes by another name."""
        own = {
            _host(value)
            for name, value in variables.items()
            if self.owns(words := words_of(name)) and words.endswith((" URL", " HOST", "URI"))
        }
        return any(host in own or re.fullmatch(self.hosts, host) for host in hosts)


FORGES = (
    Forge(
        "GITHUB|GH|ACTIONS",
        "gh[pousr]_|github_pat_",
        r"(.+\.)?(github\.com|ghe\.com|githubusercontent\.com)|github\..+",
    ),
    Forge("GITLAB|GL|GLAB|CI (JOB|SERVER|API|REGISTRY|DEPENDENCY|DEPLOY)", "gl[a-z]{2,4}-", r"gitlab\..+"),
    Forge("BITBUCKET(CLOUD|SERVER)?", "ATBB", r"(api\.)?bitbucket\..+"),
    Forge("AZURE DEVOPS|SYSTEM (ACCESSTOKEN|COLLECTIONURI)", None, r"(.+\.)?(dev\.azure|visualstudio)\.com"),
    Forge("GITEA|FORGEJO|CODEBERG", None, r"(gitea|forgejo|codeberg)\..+"),
    Forge("GERRIT", None, r"gerrit\..+"),
)


def _host(address: str) -> str | None:
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname
    except ValueError:
        return None
