"""Which hosts a bot may reach through our server."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from harness.core.errors import HarnessError
from harness.prices.providers import providers

# Each with any name before it, since regions go there: eu.api.openai.com, us-east5-aiplatform.googleapis.com.
_MODEL_HOSTS = (
    *(r"anthropic\.com", r"api\.openai\.com", r"chatgpt\.com", r"api\.deepseek\.com", r"openrouter\.ai"),
    r"(bedrock[\w-]*|aws-external-anthropic)\.[\w.-]*(amazonaws\.com(\.cn)?|api\.aws)",
    r"(aiplatform|generativelanguage|cloudcode-pa|claude)(\.[\w.-]+)?\.googleapis\.com",
    r"(openai|ai|cognitiveservices)\.azure\.(com|us|cn)",
    *(r"api\.cognitive\.microsoft\.(com|us)", r"githubcopilot\.com", r"models\.github\.ai"),
    *(r"copilot-api\.[\w-]+\.ghe\.com", r"ai-gateway\.vercel\.sh", r"gateway\.ai\.cloudflare\.com"),
    *(r"gateway(-\w+)?\.pydantic\.dev", r"router\.huggingface\.co", r"dashscope[\w-]*\.aliyuncs\.com"),
    r"api\.(groq|deepinfra|cohere|studio\.nebius)\.com",
    r"api\.(mistral|x|z|together|fireworks|cohere|cerebras|moonshot|sambanova|perplexity|meta|portkey)\.ai",
    r"api\.(together\.xyz|moonshot\.cn)",
)
_MODEL_HOST = re.compile(rf"(.*[.-])?({'|'.join(_MODEL_HOSTS)})")
_HOST = re.compile(r"([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?")


def serves_models(host: str) -> bool:
    name = host.rstrip(".")
    known = (urlsplit(provider.base_url).hostname for provider in providers().values() if provider.base_url)
    return name in known or bool(_MODEL_HOST.fullmatch(name))


class Allowed:
    """Each is a name, which stands for all its ports, or a name and a port."""

    def __init__(self, hosts: Iterable[str], *, may_post: bool = False) -> None:
        self.may_post = may_post  # over plain HTTP too, as to an MCP server on this machine
        self._hosts: set[tuple[str, int | None]] = set()
        for host in hosts:
            if not (found := _HOST.fullmatch(host.strip().lower())):
                raise HarnessError(f"--allow-host {host}: give a host's name alone, such as api.github.com.")
            if serves_models(found[1]):
                raise HarnessError(
                    f"--allow-host {host}: that host serves models, so the bot could spend money there."
                    " Have the bot take its address from the SDK's base-URL variable."
                )
            self._hosts.add((found[1].strip("[]"), int(found[2][1:]) if found[2] else None))

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self._hosts]

    def __call__(self, host: str, port: int) -> bool:
        return bool({(host, None), (host, port)} & self._hosts)
