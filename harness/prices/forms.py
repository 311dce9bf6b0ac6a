"""The forms in which clouds, gateways and tools write a model's name."""

import re
from functools import lru_cache
from typing import NamedTuple

# What LiteLLM, OpenTelemetry, OpenCode and others call each seller, where that is not our word for it.
_SELLERS = {
    spelling: seller
    for seller, spellings in {
        "azure": "azure_ai azure_openai azure.ai.openai azure.ai.inference az.ai.openai az.ai.inference",
        "bedrock": "aws aws.bedrock aws_bedrock amazon_bedrock bedrock_converse bedrock_mantle",
        "cloudflare": "cloudflare_workers_ai",
        "copilot": "github_copilot",
        "fireworks": "fireworks_ai",
        "gemini": "google google_genai gcp.gemini gcp.gen_ai models",
        "mistral": "mistral_ai",
        "together": "together_ai togetherai",
        "vertex": "vertex_ai vertex_ai_beta vertexai gcp.vertex_ai google_vertex google_vertex_anthropic",
        "xai": "x_ai",
    }.items()
    for spelling in spellings.split()
}
LITELLM_PROXY = "litellm_proxy"  # before a name that a proxy passes on; it says nothing of the seller
CLOUDS = ("azure", "bedrock", "vertex")
GATEWAYS = ("copilot", "openrouter")
ONE_PRICE_MAKERS = ("anthropic", "gemini", "openai")  # clouds and OpenRouter charge their list price
WIDE = "[1m]"  # Claude Code's mark for the window of a million tokens
REGIONAL = "regional"  # in `Model.regions`: Bedrock or Vertex, other than global

_DATE = re.compile(r"-20\d\d(-?)(0[1-9]|1[0-2])\1(0[1-9]|[12]\d|3[01])$")
_BEDROCK = re.compile(
    r"(?:(?:converse|invoke|[a-z]{2}(?:-gov)?-[a-z]+-\d)/)*"  # LiteLLM's route and region
    r"(?:arn:aws(?:-us-gov)?:bedrock:[\w-]*:\d*:(?:inference-profile|foundation-model)/)?"
    r"(?:(?P<area>global|us-gov|us|eu|apac|jp|au|ca|in)\.)?"
    r"(?P<id>(?P<vendor>[a-z]+)\.(?P<model>[a-z][\w.-]*?)(?:-v\d)?(?::\d)?)"
)
_VERTEX_PATH = re.compile(
    r"(?:projects/[^/]+/)?(?:locations/(?P<location>[\w-]+)/)?publishers/\w+/models/(?P<model>.+)"
)
_VERTEX_VERSION = re.compile(r"(?P<model>[\w.-]+?)(?:-v\d)?@(?:default|latest|(?P<date>\d{8}))")
_AZURE = re.compile(r"(?P<zone>us|eu|apac|global|global-standard)/(?P<model>.+)")


class Hosted(NamedTuple):
    """What a cloud's id says."""

    cloud: str
    name: str  # enough to find it by again, with no account number
    id: str  # as the cloud's own price list has it
    model: str | None  # the maker's name, where the cloud follows the maker's list price
    region: str | None = None  # a key of `Model.regions`; None: global


def seller(word: str) -> str:
    word = word.strip().lower().replace("-", "_")
    return _SELLERS.get(word, word)


def undated(name: str) -> str:
    return _DATE.sub("", name)


@lru_cache(4096)
def plain_name(name: str) -> str:
    """What a model's names have in common, whoever sells it and whichever snapshot it is."""
    name = name.lower().removesuffix(WIDE).rpartition("/")[2]
    cloud = _at_bedrock(name) or _at_vertex(name)
    return undated(cloud.model if cloud and cloud.model else name).replace(".", "-")


def hosted(name: str, seller: str | None) -> Hosted | None:
    """Read a lower-case name as a cloud's id. Azure's have no form of their own, so `seller` must say."""
    if seller == "azure":
        found = _AZURE.fullmatch(name)
        region = f"azure-{found['zone']}" if found and not found["zone"].startswith("global") else None
        return found and Hosted("azure", f"azure/{name}", name, found["model"], region)
    return _at_bedrock(name) or _at_vertex(name)


def _at_bedrock(name: str) -> Hosted | None:
    found = _BEDROCK.fullmatch(name)
    if found is None:
        return None
    area, own = "us-gov" if "us-gov" in name else found["area"], found["id"]
    model = found["model"] if found["vendor"] in ONE_PRICE_MAKERS else None
    name = f"{area}.{own}" if area else own
    if area in ("global", "us-gov"):
        return Hosted("bedrock", name, name, model, None if area == "global" else area)
    return Hosted("bedrock", name, own, model, REGIONAL)


def _at_vertex(name: str) -> Hosted | None:
    path = _VERTEX_PATH.fullmatch(name)
    model = path["model"] if path else name
    if version := _VERTEX_VERSION.fullmatch(model):
        model = f"{version['model']}-{version['date']}" if version["date"] else version["model"]
    if path and path["location"] not in (None, "global"):
        return Hosted("vertex", re.sub("^projects/[^/]+/", "", name), f"{REGIONAL}/{model}", model, REGIONAL)
    return Hosted("vertex", f"vertex/{model}", model, model) if path or version else None
