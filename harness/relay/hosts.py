"""Which hosts a bot may reach through the recorder."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from harness.core.errors import HarnessError
from harness.prices.providers import providers

_MODEL_HOSTS = re.compile(
    r"bedrock[\w-]*\.[\w.-]*(amazonaws\.com|api\.aws)|aiplatform\.googleapis\.com|(openai|ai|cognitiveservices)\.azure\.com"
    r"|githubcopilot\.com|models\.github\.ai|api\.(groq\.com|mistral\.ai|x\.ai|together\.(xyz|ai)|fireworks\.ai|cohere\.(com|ai))"
)
_HOST = re.compile(r"([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?")


def serves_models(host: str) -> bool:
    name = host.rstrip(".")
    known = (urlsplit(provider.base_url).hostname for provider in providers().values() if provider.base_url)
    return name in known or bool(_MODEL_HOSTS.search(name))


class Allowed:
    """Each is a name, which stands for all its ports, or a name and a port."""

    def __init__(self, hosts: Iterable[str]) -> None:
        self._hosts = set()
        for host in hosts:
            if not (found := _HOST.fullmatch(host.strip().lower())):
                raise HarnessError(f"--allow-host {host}: give a host's name alone, such as api.github.com.")
            if serves_models(found[1]):
                raise HarnessError(
                    f"--allow-host {host}: that host serves models, and capture forwards no model request."
                    " Have the bot take its address from the SDK's base-URL variable."
                )
            self._hosts.add((found[1].strip("[]"), found[2] and int(found[2][1:])))

    def __call__(self, host: str, port: int) -> bool:
        return bool({(host, None), (host, port)} & self._hosts)
