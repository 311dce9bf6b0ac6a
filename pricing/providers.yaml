# How each provider is reached, from its documentation and from openai 3.77 and anthropic 2.25.
# Copilot has no public contract: its entry comes from clients and recordings.
# `unbilled` lists the statuses documented as free. harness/wire/errors.py says what each error means.
anthropic:
  base_url: https://api.anthropic.com
  key_variable: ANTHROPIC_API_KEY
  token_variable: ANTHROPIC_AUTH_TOKEN
  custom_headers_variable: ANTHROPIC_CUSTOM_HEADERS
  redirect_variable: ANTHROPIC_BASE_URL
  header_variables: {anthropic-workspace-id: ANTHROPIC_WORKSPACE_ID}  # for a key of several workspaces
  api: messages
  efforts: [low, medium, high, xhigh, max]
  effortless: ["claude-3*", "claude-haiku-4*", "claude-sonnet-4-[05]*", "claude-opus-4-[01]*"]
  controls: {anthropic: [cache_control]}
  long_lifetime: {anthropic: messages}
  retry: [500, 504, 529]
  unbilled: [400, 401, 402, 403, 404, 413, 429, 500, 504, 529]
  unbilled_refusals_except: [bio, frontier_llm, reasoning_extraction]
openai:
  base_url: https://api.openai.com/v1
  key_variable: OPENAI_API_KEY
  custom_headers_variable: OPENAI_CUSTOM_HEADERS
  redirect_variable: OPENAI_BASE_URL
  output_cap_field: max_completion_tokens
  controls:
    openai: [prompt_cache_breakpoint, prompt_cache_options]
    # Other makers' models, behind a compatible gateway given with --base-url.
    anthropic: [cache_control]
    gemini: []
    deepseek: []
  long_lifetime: {openai: responses}
  tiers: [flex, priority]
  thinks_with_effort: ["gpt-5*"]
  effortless: ["gpt-[34]*"]
  routing_field: prompt_cache_key
  routing_makers: [openai]
  retry: [500, 503, 529]
copilot:
  base_url: https://api.githubcopilot.com
  key_variable: COPILOT_OAUTH_TOKEN
  gateway: true
  headers: {Copilot-Integration-Id: copilot-cli}
  output_cap_field: max_completion_tokens
  schema: none  # no source confirms that it takes one
  controls: {anthropic: [copilot_cache_control]}
  caches_unmarked: true  # a recorded run hit with no marker
  routing_field: prompt_cache_key
  routing_makers: [openai]
  routing_apis: [responses]
  retry: [503, 529]
  not_served:  # from GitHub's table of retired models, and the lists in LiteLLM and genai-prices
    has retired: [claude-opus-4-6, claude-opus-4-8, claude-sonnet-4-6, gpt-5.2, gpt-5.4, gemini-3.1-pro-preview]
    is not known to serve: [claude-sonnet-5-6, claude-opus-5-6]
openrouter:
  base_url: https://openrouter.ai/api/v1
  key_variable: OPENROUTER_API_KEY
  gateway: true
  free_suffix: ":free"
  controls:
    anthropic: [cache_control]
    openai: [cache_control, prompt_cache_options]
  long_lifetime: {anthropic: chat}
  routing_field: session_id
  effort_field: reasoning.effort
  retry: [408, 502, 503, 529]
  unbilled: [400, 401, 402, 403, 404, 408, 429, 500, 502, 503]
gemini:
  base_url: https://generativelanguage.googleapis.com/v1beta/openai/
  key_variable: GEMINI_API_KEY
  retry: [500, 503]
  unbilled: [400, 500]
  omits_zero_read: true
  efforts: [none, minimal, low, medium, high]
  thinks_with_effort: ["gemini-2.5-*"]
deepseek:
  base_url: https://api.deepseek.com
  key_variable: DEEPSEEK_API_KEY
  schema: json_object
  efforts: [low, high, max]
  retry: [500, 503]
local:
  key_variable: HARNESS_LOCAL_API_KEY  # optional
  local: true
  retry: [503]
  cache: {kind: prefix, minimum: 0, lifetime_seconds: 86400}
