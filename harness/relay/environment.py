"""The variables that send a bot's requests to the recorder, and keep its keys from it."""

from collections.abc import Mapping

from harness.prices.providers import providers

DUMMY_KEY = "harness-capture-dummy-key"

# By the path under the recorder's address: what the makers' SDKs, LiteLLM, LangChain and boto3 read.
_BASE_URLS = {
    "/anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"),
    "/openai/v1": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "/gemini": ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"),
    "/deepseek": ("DEEPSEEK_API_BASE",),
    "/openrouter/v1": ("OPENROUTER_API_BASE", "OPENROUTER_BASE_URL"),
    "/azure": ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"),
    "/bedrock": (
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        "AWS_BEDROCK_RUNTIME_ENDPOINT",
        "ANTHROPIC_BEDROCK_BASE_URL",
    ),
    "/vertex": ("GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"),
}
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
# Set even where they were not, since CI seldom has them and an SDK will not start without.
_KEYS = (
    *("GOOGLE_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_API_KEY"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
)
# Replaced only where they are set, since their presence changes how an SDK signs in.
_OTHER_KEYS = (
    *("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY"),
    *("OPENAI_ADMIN_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_AD_TOKEN", "AZURE_AI_API_KEY"),
    *("AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "GOOGLE_GENERATIVE_AI_API_KEY"),
    *("GITHUB_COPILOT_API_KEY", "GITHUB_COPILOT_API_TOKEN", "COPILOT_GITHUB_TOKEN"),
    *("LITELLM_PROXY_API_KEY", "PYDANTIC_AI_GATEWAY_API_KEY", "AI_GATEWAY_API_KEY", "OR_API_KEY"),
    *("GROQ_API_KEY", "MISTRAL_API_KEY", "XAI_API_KEY", "COHERE_API_KEY", "CO_API_KEY", "CEREBRAS_API_KEY"),
    *("TOGETHER_API_KEY", "TOGETHERAI_API_KEY", "FIREWORKS_API_KEY", "MOONSHOT_API_KEY"),
)
_REMOVED = ("GOOGLE_APPLICATION_CREDENTIALS", "VERTEXAI_CREDENTIALS")


def environment(usual: Mapping[str, str], address: str) -> dict[str, str]:
    # No address is exempt from the proxy, since a gateway on this machine may hold real keys.
    kept = {
        name: value for name, value in usual.items() if name not in _REMOVED and name.lower() != "no_proxy"
    }
    keys = [*_KEYS, *(p.key_variable for p in providers().values()), *(k for k in _OTHER_KEYS if k in usual)]
    return {
        **kept,
        **dict.fromkeys(keys, DUMMY_KEY),
        **{name: address + path for path, names in _BASE_URLS.items() for name in names},
        **dict.fromkeys((*_PROXIES, *map(str.lower, _PROXIES)), address),
        "NODE_USE_ENV_PROXY": "1",  # Node's fetch ignores the proxy variables without it
        "AWS_EC2_METADATA_DISABLED": "true",  # or a machine's own role would stand in for the keys
        "PYDANTIC_AI_NO_VERSION_CHECK": "1",
        # Or LiteLLM tries to download these tables.
        **dict.fromkeys(("LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"), "True"),
    }
