"""The formats. A row belongs to the first that claims it, going by its `type` and its keys."""

from collections.abc import Callable, Set

from harness.logs.readers.base import Format

Claim = Callable[[str, Set[str]], bool]

_NOTES = (
    "agent-name ai-title api-request api-request-blob api-request-shape attachment bridge-session"
    " custom-title file-history-snapshot last-prompt mode permission-mode pr-link queue-operation summary"
)
TRANSCRIPT_KINDS = frozenset({"assistant", "user", "progress", "system", "cost-state", *_NOTES.split()})
ROLLOUT_KINDS = frozenset(
    {
        "session_meta",
        "turn_context",
        "event_msg",
        "response_item",
        "token_usage_record",
        "compacted",
        "world_state",
    }
)
EXEC_KINDS = ("thread.started", "turn.", "item.")  # each kind of event starts with one of these
STREAM_KINDS = ("message_start", "message_delta", "message_stop", "content_block_", "ping", "response.")
LANGCHAIN_KINDS = ("ai", "human", "system", "tool", "AIMessageChunk")


def _rows(*shapes: str) -> Claim:
    """Each shape lists the keys that such a row has, or after `-` lacks. `type=A|B` gives its kinds."""

    def fits(word: str, kind: str, keys: Set[str]) -> bool:
        if not word.startswith("type="):
            return word[1:] not in keys if word.startswith("-") else word in keys
        return kind in word.removeprefix("type=").split("|")

    return lambda kind, keys: any(all(fits(word, kind, keys) for word in shape.split()) for shape in shapes)


def _kinds(kinds: Set[str] | tuple[str, ...]) -> str:
    return f"type={'|'.join(kinds)}"


FORMATS = [
    Format(
        "claude-code",
        "claude_code:Transcripts",
        _rows(
            f"sessionId {_kinds(TRANSCRIPT_KINDS)}",
            "type parentUuid",
            "leafUuid",
            "messageId snapshot",
            "agentType -type",
        ),
        typed=True,
    ),
    Format(
        "claude-agent-sdk",
        "claude_sdk:AgentSdk",
        _rows(
            "session_id type=system|result subtype",
            "session_id type=result modelUsage",
            "session_id type=assistant|user message -usage",
            "session_id type uuid -usage -response -message",
        ),
        typed=True,
        ordered=True,
    ),
    Format(
        "codex",
        "codex:Rollouts",
        _rows(f"payload {_kinds(ROLLOUT_KINDS)}"),
        typed=True,
        unit="thread",
        ordered=True,
    ),
    Format(
        "codex-exec",
        "codex:Exec",
        lambda kind, _: kind.startswith(EXEC_KINDS),
        typed=True,
        unit="thread",
        ordered=True,
    ),
    Format(
        "gemini-cli",
        "gemini_cli:GeminiCli",
        _rows(
            "sessionId projectHash",
            "type=gemini",
            "type=init session_id",
            "type=result stats",
            "stats response -usage",
            "stats session_id -usage",
            "$set",
            "$rewindTo",
        ),
        typed=True,
        ordered=True,
    ),
    Format(
        "opencode",
        "opencode:OpenCode",
        _rows("type sessionID part", "info messages", "info parts"),
        ordered=True,
        typed=True,
    ),
    Format(
        "opentelemetry",
        "spans:Spans",
        _rows("resourceSpans", "context attributes parent_id"),
        unit="trace",
    ),
    Format("litellm", "litellm:LiteLlm", _rows("call_type startTime", "request_id spend startTime")),
    Format("langfuse", "langfuse:Langfuse", _rows("type usageDetails", "type usage_details")),
    Format(
        "langchain",
        "langchain:LangChain",
        _rows("response_metadata", "type=ai usage_metadata", f"data {_kinds(LANGCHAIN_KINDS)}", "lc kwargs"),
    ),
    Format("pydantic-ai", "pydantic_ai:PydanticAi", _rows("kind parts"), unit="conversation"),
    Format(
        "bedrock-invocation-log",
        "bedrock:Invocations",
        _rows("modelId schemaType", "modelId requestId input"),
    ),
    Format(
        "bedrock-converse",
        "bedrock:Converse",
        _rows("stopReason output", "stopReason metrics", "ResponseMetadata usage"),
    ),
    Format(
        "gemini",
        "gemini:Gemini",
        _rows("usageMetadata", "candidates usage_metadata", "candidates modelVersion"),
    ),
    Format("vercel-ai", "agent_sdks:Vercel", _rows("usage finishReason", "totalUsage", "steps usage")),
    Format(
        "openai-agents",
        "agent_sdks:OpenAiAgents",
        _rows("request_usage_entries", "requests input_tokens input_tokens_details"),
        is_a_usage=True,
    ),
    Format("batch", "batches:Batches", _rows("custom_id result", "custom_id response id")),
    Format(
        "event-stream",
        "streams:Streams",
        lambda kind, _: kind.startswith(STREAM_KINDS),
        ordered=True,
    ),
]
# These two take what no format claims.
REPLIES = Format(
    "replies",
    "replies:Replies",
    _rows("usage", "choices", "stop_reason", "stopReason", "error", "type=error", "model"),
)
MAPPED = Format("mapped", "mapped:Mapped", _rows(), unit="review")
