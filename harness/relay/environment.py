"""The variables that send a bot's requests to our server, and keep the real keys and tokens from it.

The names are those that the source of the Anthropic, OpenAI and Google SDKs, boto3, LiteLLM, LangChain and
pydantic-ai reads. They follow a few patterns, so that a new one is most likely covered too.
"""

import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from harness.prices.providers import Provider, providers
from harness.relay.forges import FORGES
from harness.relay.hosts import Allowed
from harness.support.secrets import Mask, is_secret_name, secrets_in, with_bare_token, words_of

DUMMY_KEY = "harness-dummy-key"

# By the path under the server's address. Its first part says who would have been paid.
_BASE_URLS = {
    "/anthropic": (
        *("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"),
        *("ANTHROPIC_AWS_BASE_URL", "ANTHROPIC_AWS_API_BASE", "ANTHROPIC_GOOGLE_CLOUD_BASE_URL"),
    ),
    "/openai/v1": ("OPENAI_BASE_URL", "OPENAI_API_BASE", "LITELLM_PROXY_API_BASE"),
    "/gemini": ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"),
    "/deepseek": ("DEEPSEEK_API_BASE",),
    "/deepseek/anthropic": ("DEEPSEEK_ANTHROPIC_API_BASE",),
    "/openrouter/v1": ("OPENROUTER_API_BASE", "OPENROUTER_BASE_URL"),
    "/copilot": ("GITHUB_COPILOT_API_BASE", "GITHUB_COPILOT_BASE_URL", "COPILOT_API_URL"),
    "/azure": ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE", "AZURE_AI_API_BASE"),
    "/azure/anthropic": ("ANTHROPIC_FOUNDRY_BASE_URL",),
    "/bedrock": (
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        "AWS_BEDROCK_RUNTIME_ENDPOINT",
        "ANTHROPIC_BEDROCK_BASE_URL",
    ),
    "/bedrock/anthropic": ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL",),
    "/bedrock/v1": ("AWS_BEDROCK_BASE_URL", "BEDROCK_MANTLE_API_BASE"),
    "/vertex": ("GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"),
}
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
# Set even where they were not, since CI seldom has them and a bot will not start without. Any other key is
# replaced only where it is set, since its presence changes how an SDK signs in.
_ALWAYS_SET = (
    *("CODEX_API_KEY", "GOOGLE_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_API_KEY"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
)
_SELLERS = re.compile(
    r"\b(?:ANTHROPIC|CLAUDE|OPENAI|CODEX|CHATGPT|GEMINI|GOOGLE|PALM|VERTEX|AZURE|AWS|BEDROCK|AMAZON|COPILOT"
    r"|DEEPSEEK|OPENROUTER|OPENCODE|LITELLM|LLM|AI GATEWAY|VERCEL|CLOUDFLARE|PORTKEY|HELICONE|OR API|CO API"
    r"|AI21|AIML(?:API)?|ALEPH|ALEPHALPHA|ALIBABA|ANYSCALE|ARK|BASETEN|BIGMODEL|BYTEZ|CEREBRAS|CHUTES|CLARIFAI"
    r"|CODESTRAL|COHERE|COMETAPI|COMPACTIFAI|CRUSOE|DASHSCOPE|DATABRICKS|DATAROBOT|DEEPINFRA|EDEN|EMPOWER"
    r"|FEATHERLESS|FIREWORKS|FRIENDLI|GALADRIEL|GDC|GIGACHAT|GRADIENT|GROK|GROQ|HEROKU|HF|HUGGINGFACE"
    r"|HYPERBOLIC|INCEPTION|KIMI|LAMBDA|LEMONADE|LLAMA|LLAMAFILE|LM STUDIO|MANUS|MARITALK|META|MINIMAX"
    r"|MISTRAL|MODELSCOPE|MOONSHOT|MORPH|NADIR|NANOGPT|NEBIUS|NLP CLOUD|NOVITA|NSCALE|NVIDIA|OLLAMA|OTARI"
    r"|OVHCLOUD|PAIG|PERPLEXITY|POE|PREDIBASE|PUBLICAI|QWEN|QWENCLOUD|REPLICATE|SAMBANOVA|SCW|SNOWFLAKE"
    r"|SYNTHETIC|TENCENT|TOGETHER|V0|VLLM|VOLCENGINE|WANDB|WATSONX|WX|XAI|XINFERENCE|ZAI|ZHIPU)(?:AI)?\b"
)
_SECRET = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|\bPAT|\bJWT)$")
# A provider's key, whatever the bot calls it.
_KEY = re.compile(r"(?:sk-(?:ant|proj|svcacct|admin|or)-|AIza)[\w-]{20,}")
# These lead to a login, or hold one. The Foundry resource cannot be set beside a base URL.
_REMOVED = re.compile(r"(?:CREDENTIALS|TOKEN FILE|TOKEN DIR|CUSTOM HEADERS|FOUNDRY RESOURCE)$")
_QUIET = {
    "NODE_USE_ENV_PROXY": "1",  # Node's fetch ignores the proxy variables without it
    # Or a cloud machine's own role would take the place of the keys.
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "METADATA_SERVER_DETECTION": "none",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    # Or LiteLLM tries to download these tables.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}


def redirections(provider: Provider) -> dict[str, str]:
    """The user's variables that send this provider's requests to some other host today."""
    own = urlsplit(provider.base_url or "").netloc
    names = _BASE_URLS.get(f"/{provider.name}") or _BASE_URLS.get(f"/{provider.name}/v1") or ()
    given = {name: os.environ.get(name, "").strip() for name in names}
    return {name: url for name, url in given.items() if url and not f"{url}/".startswith(f"https://{own}/")}


def as_token(key: str) -> str:
    """What stands in for a gateway's token, so that the relay can tell which of the two the bot sent."""
    return f"{key}-token"


def mask_of(variables: Mapping[str, str]) -> Mask:
    """For all that is saved, shown or sent to a model."""
    return Mask.of(_provider_keys(variables), secrets_in(variables))


def keys_replaced(variables: Mapping[str, str], key: str) -> Mask:
    """For a file that the bot is given, such as `.claude/settings.local.json`."""
    return Mask(dict.fromkeys(_provider_keys(variables), key))


def _is_sellers(words: str) -> bool:
    return bool(_SELLERS.search(words)) and "AZURE DEVOPS" not in words


def _provider_keys(variables: Mapping[str, str]) -> Iterator[str]:
    own = {provider.key_variable for provider in providers().values()}
    for name, value in variables.items():
        words = words_of(name)
        yield from _KEY.findall(value)
        if name in own or (_is_sellers(words) and _SECRET.search(words)):
            yield from with_bare_token(value)
        elif words.endswith("CUSTOM HEADERS"):
            for header, _, text in (line.partition(":") for line in value.split("\n")):
                yield from with_bare_token(text) if is_secret_name(header) else ()


def environment(
    usual: Mapping[str, str], address: str, allowed: Allowed, key: str = DUMMY_KEY
) -> dict[str, str]:
    """`key` replaces every provider's key. A forge's token stays only if that forge is among `allowed`."""
    urls = {name: address + path for path, names in _BASE_URLS.items() for name in names}
    by_words = {words_of(name): url for name, url in urls.items()}
    closed = [forge for forge in FORGES if not forge.is_among(allowed.names, usual)]
    tokens = {provider.token_variable for provider in providers().values()}
    replaced, kept = {}, {}
    for name, value in usual.items():
        words = words_of(name)
        secret = bool(value and _SECRET.search(words))
        # No address is exempt from the proxy, since a gateway on this machine may hold real keys.
        if words == "NO PROXY" or (_is_sellers(words) and _REMOVED.search(words)):
            continue
        if _is_sellers(words) and secret:
            replaced[name] = as_token(key) if name in tokens else key
        elif any((secret and forge.owns(words)) or forge.issued(value) for forge in closed):
            replaced[name] = DUMMY_KEY
        else:
            kept[name] = by_words.get(words, value)
    # The same values may stand under any other name, or inside a header or an address.
    real = dict.fromkeys(_provider_keys(usual), key)
    real |= {usual[name].strip(): stand_in for name, stand_in in replaced.items()}
    elsewhere = Mask(real)
    given = replaced | {name: elsewhere.plain(value) for name, value in kept.items()}
    return {
        **given,
        **dict.fromkeys((*_ALWAYS_SET, *(provider.key_variable for provider in providers().values())), key),
        **urls,
        **dict.fromkeys((*_PROXIES, *map(str.lower, _PROXIES)), address),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), ""),  # a `.env` file sets only what is not set
        **_QUIET,
        "HARNESS_RUN": "1",  # so that a bot can keep these reviews out of its own log
    }
