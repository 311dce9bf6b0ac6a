"""Small review bots on real libraries, each logging as its library does.

Run as `python logging_bots.py LIBRARY PROVIDER MODEL URL KEY`. The logs go in the current folder.
"""

import json
import os
import sys
import time
from pathlib import Path

# Set before the libraries load, since each would otherwise fetch something or report home.
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # reads no .env file
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
}
DIFF = "+    retries += 1  # and the counter is never reset\n" * 600
ROLES = ("security", "tests", "style")
strayed = []


def only_loopback(event, arguments):
    """Refuses before anything is sent. A library may swallow the error, so it is also remembered."""
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        strayed.append(host)
        raise PermissionError(f"{host} is not the stand-in")


def messages(provider, role, **control):
    marker = {"cache_control": {"type": "ephemeral", **control}} if provider == "anthropic" else {}
    return [
        {"role": "system", "content": [{"type": "text", "text": DIFF, **marker}]},
        {"role": "user", "content": f"Review it for {role}."},
    ]


def save(name, rows):
    Path(name).write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))


def litellm_bot(provider, model, url, key):
    import litellm
    from litellm.integrations.custom_logger import CustomLogger

    payloads = []

    class Logger(CustomLogger):
        def log_success_event(self, kwargs, response_obj, start_time, end_time):
            payloads.append(kwargs["standard_logging_object"])

    litellm.telemetry, litellm.callbacks, litellm.cache = False, [Logger()], litellm.Cache()
    replies = []
    for role in (*ROLES, ROLES[0]):  # the last is answered from LiteLLM's own cache
        sent = messages(provider, role, ttl="1h")
        replies.append(
            litellm.completion(f"{provider}/{model}", sent, api_base=url, api_key=key, max_tokens=200)
        )
        deadline = time.monotonic() + 20
        while len(payloads) < len(replies) and time.monotonic() < deadline:  # it logs on another thread
            time.sleep(0.01)
    save("payloads.jsonl", payloads)
    save("replies.jsonl", [reply.model_dump() for reply in replies])


def langchain_bot(provider, model, url, key):
    from langchain_core.load import dumpd
    from langchain_core.messages import messages_to_dict

    if provider == "anthropic":
        from langchain_anthropic import ChatAnthropic as Chat
    else:
        from langchain_openai import ChatOpenAI as Chat

    chat = Chat(model=model, base_url=url, api_key=key, max_tokens=200)
    answers = [chat.invoke(messages(provider, role, ttl="1h")) for role in ROLES]
    save("dumped.jsonl", [answer.model_dump() for answer in answers])
    save("state.json", [{"messages": messages_to_dict(answers)}])
    save("serialised.jsonl", map(dumpd, answers))


def pydantic_ai_bot(provider, model, url, key):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
    from pydantic_ai import Agent
    from pydantic_ai.models.instrumented import InstrumentationSettings

    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel as Model
        from pydantic_ai.providers.anthropic import AnthropicProvider as Provider
    else:
        from pydantic_ai.models.openai import OpenAIChatModel as Model
        from pydantic_ai.providers.openai import OpenAIProvider as Provider

    with open("spans.json", "w") as spans:
        tracing = TracerProvider()
        tracing.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=spans)))
        Agent.instrument_all(InstrumentationSettings(tracer_provider=tracing))
        served = Model(model, provider=Provider(base_url=url, api_key=key))
        settings = {"max_tokens": 200, "anthropic_cache_instructions": True}
        Path("histories").mkdir()
        for role in ROLES:
            agent = Agent(served, name=role, instructions=DIFF, model_settings=settings)
            result = agent.run_sync(f"Review it for {role}.")
            Path(f"histories/{role}.json").write_bytes(result.all_messages_json())


if __name__ == "__main__":
    os.environ.update(OFFLINE)
    sys.addaudithook(only_loopback)
    globals()[f"{sys.argv[1]}_bot"](*sys.argv[2:])
    sys.exit(f"It tried to reach {strayed}." if strayed else 0)
