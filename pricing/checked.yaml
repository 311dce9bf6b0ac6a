# What we add to genai-prices when a book is built: docs/architecture.md says how.
# Rates stay in genai-prices wherever it has them, so that an update can change them.
checked: 2027-01-02
source: >-
  Cache rules from each maker's prompt-caching guide. Limits, regions and what it lacks from
  LiteLLM 1.115.1.
makers:
  {anthropic: anthropic, openai: openai, google: gemini, deepseek: deepseek, moonshotai: moonshot, x-ai: xai,
   mistral: mistral, zai: zai, minimax: minimax, cohere: cohere, meta: meta, perplexity: perplexity}
vendors:
  {anthropic: anthropic, openai: openai, google: gemini, deepseek: deepseek, moonshotai: moonshot, x-ai: xai,
   mistralai: mistral, z-ai: zai, minimax: minimax, cohere: cohere, meta: meta, perplexity: perplexity}
clouds: {google: vertex}  # where a maker's list also holds other makers' models
skip:
  # Clouds sell these at the maker's price times a region's factor.
  - google/claude-*
  - aws/*anthropic.*
  - aws/*openai.gpt-[5-9]*
  # Open models, for which the maker lists no price of its own.
  - openai/gpt-oss-*
  - deepseek/deepseek-v3.*
  # Other makers' models, and names that are not one model.
  - mistral/deepseek-*
  - mistral/zai-*
  - openrouter/~*
  - openai-decisions/*
  # Its listed rates leave out a fee for each request.
  - openrouter/perplexity/*
featured:
  [claude-fable-5-2, claude-opus-5-6, claude-opus-5-5, claude-sonnet-5-6, claude-sonnet-5-5, claude-haiku-5-5,
   claude-sonnet-5, claude-opus-4-8, claude-opus-4-7, claude-opus-4-6, claude-sonnet-4-6, claude-haiku-4-5,
   gpt-6.3-astra, gpt-6.2-sol, gpt-6-luna, gpt-5.6-sol, gpt-5.5, gpt-5.4, gpt-5.3-codex, gpt-5.2, gpt-4o,
   gemini-4-hydrogen, gemini-3.8-flash, gemini-3.1-pro-preview, deepseek-flash, deepseek-v4-pro, kimi-k3,
   kimi-k2.5]

# Each rule that matches a maker's model applies, in order. Its keys are a book's, and `pricing`.
rules:
  # Anthropic. The first rule is also what a model newer than this file gets.
  - match: [claude-*]
    tokenizer: claude-4.8
    token_factor: 1.71
    thinks: true
    cache: {kind: breakpoint, minimum: 512, long_lifetime_seconds: 3600, confirmed: false}
    regions: {us: 1.1, regional: 1.1, us-gov: 1.2}
    pricing: {long_write_factor: 2, tiers: {batch: 0.5}}
  - match: [claude-2, claude-v1, claude-3-*, claude-*-4-?]
    tokenizer: claude-3.0
    token_factor: 1.31
    thinks: false
    cache: {minimum: 1024, confirmed: true}
  - match: [claude-2, claude-v1, claude-3-*, "claude-*-4-[015]"]
    regions: {}  # `inference_geo` came with 4.6
  - match: [claude-2, claude-v1, claude-3-*, "claude-*-4-[01]"]
    regions: {regional: 1, us-gov: 1.2}
  - match: [claude-*-4-5]
    regions: {regional: 1.1, us-gov: 1.2}
    max_output: 64000
  - match: ["claude-*-4-[678]", "claude-*[a-z]-5", "claude-*-5-[125]"]
    cache: {confirmed: true}
    max_output: 128000
  - {match: [claude-3-haiku, claude-3-5-haiku-latest], cache: {minimum: 2048}}
  - {match: [claude-haiku-4-5, "claude-opus-4-[56]"], cache: {minimum: 4096}}
  - {match: [claude-opus-4-7], tokenizer: claude-4.7, token_factor: 1.71, cache: {minimum: 2048}}
  - {match: [claude-opus-4-8], tokenizer: claude-4.8, token_factor: 1.71}
  - {match: [claude-sonnet-5], cache: {minimum: 1024}}
  - {match: [claude-2], snapshots: [claude-2.0, claude-2.1]}
  - {match: [claude-haiku-4-5], snapshots: [claude-haiku-4-5-20251001]}
  - {match: [claude-opus-4-6], snapshots: [claude-opus-4-6-20260205], ids: {copilot: claude-opus-4.6}}
  - {match: [claude-opus-4-1], ids: {openrouter: anthropic/claude-opus-4.1}}
  - {match: [claude-fable-5-2], ids: {openrouter: anthropic/claude-fable-5.2}}
  - {match: [claude-opus-5-6], ids: {copilot: claude-opus-5.6}, note: The cache minimum is taken from Opus 5.5.}
  - match: [claude-sonnet-5-6]
    ids: {copilot: claude-sonnet-5.6}
    note: The cache minimum is taken from Sonnet 5.5.

  # OpenAI
  - match: [gpt-3.5*, gpt-35*, gpt-4, gpt-4-*]
    tokenizer: cl100k_base
    thinks: false
  - match: [gpt-4o*, gpt-4.*, gpt-5*, chatgpt-*, codex-*, gpt-chat*, "o[134]*"]
    tokenizer: o200k_base
    cache: {kind: prefix, block: 128}
  - {match: [gpt-4o*, gpt-4.*, chatgpt-*], thinks: false}
  - {match: ["gpt-[5-9]*", codex-*, "o[134]*"], thinks: true}
  - {match: ["gpt-5.[1234]", gpt-5.4-mini, gpt-5.4-nano, gpt-5*-chat], thinks: false}
  - {match: [gpt-4o, gpt-4o-mini], max_output: 16384}
  - {match: [gpt-4.1*], max_output: 32768}
  - {match: [o1, o1-pro, o3, o3-mini, o3-pro, o4-mini], max_output: 100000}
  - match: ["gpt-[5-9]*"]
    max_output: 128000
    fees: {web_search: 10, file_search: 2.5}
  - match: [gpt-5, gpt-5-mini, gpt-5-nano, "gpt-5.[12]", gpt-5.2-pro, gpt-5*-codex*, gpt-5.4-mini, gpt-5.4-nano]
    max_input: 272000
    note: The cache minimum rises to 2,048 with some settings.
  - match: [gpt-5.4, gpt-5.4-pro, gpt-5.5, gpt-5.5-pro, gpt-5.6, gpt-5.6-sol, gpt-5.6-terra, gpt-5.6-luna, gpt-6*]
    max_input: 922000
  - {match: [gpt-5*-chat, gpt-5.3], context: 128000, max_output: 16384}
  - {match: [gpt-5.4], note: "The cache minimum rises to 2,048 with some settings."}
  # These keep entries under the `24h` policy, typically for 30 minutes, unless the organisation keeps no data.
  - match: [gpt-4.1, gpt-5, gpt-5-codex, gpt-5.1*, gpt-5.2, gpt-5.3-codex, gpt-5.4, gpt-5.5*]
    cache: {lifetime_seconds: 1800}
  - match: [gpt-5.6*, "gpt-[6-9]*"]
    # A read looks at the request's last 50 markers.
    cache: {kind: breakpoint, block: 1, lifetime_seconds: 1800, long_lifetime_seconds: 43200, look_back: 50}
    responses_only: [copilot]
    pricing: {long_write_factor: 2.5}
  - match: ["gpt-[6-9]*"]
    tokenizer: estimate
    note: tiktoken 0.14 does not name its encoding.
  - match: [gpt-*-codex*, codex-*, gpt-5*-pro, o1-pro, o3-pro]
    responses_only: [openai, copilot]
  - match: ["gpt-5.[4-9]*", "gpt-[6-9]*"]
    regions: {us: 1.1, eu: 1.1, regional: 1.1}
  - {match: [gpt-4o, gpt-4o-mini, gpt-4.1*, gpt-5*, "o[134]*"], regions: {azure-us: 1.1, azure-eu: 1.1}}
  - {match: [gpt-6-*, "gpt-6.[12]-*"], regions: {azure-us: 1.1, azure-eu: 1.2}}
  - {match: ["gpt-6.[12]-*"], regions: {azure-apac: 1.2}}
  - {match: [gpt-6-astra, gpt-6.1-sol], pricing: {tiers: {ultrafast: 6}}}
  - {match: [gpt-5.2], ids: {copilot: gpt-5.2}}
  - {match: [gpt-6.2-sol], ids: {openrouter: openai/gpt-6.2-sol}}
  - {match: [gpt-6.3-astra], ids: {copilot: gpt-6.3-astra}}

  # Google
  - match: [gemini-2.5*, "gemini-[3-9]*"]
    tokenizer: estimate
    thinks: true
    cache: {kind: best_effort, minimum: 4096, lifetime_seconds: 180}
    note: No lifetime is documented; this is the low end of OpenRouter's estimate.
    pricing: {tiers: {batch: 0.5, priority: 1.8}, flex_as_batch: true, unlisted_tier_rates_hold: true}
  - {match: [gemini-2.5-flash-lite], thinks: false}
  - {match: [gemini-2.5*], cache: {minimum: 2048}}
  - {match: [gemini-2.5*, gemini-3*], max_output: 65536}
  - {match: [gemini-2.5-pro, gemini-3*-pro-preview], context: 1000000}
  - {match: [gemini-2*], fees: {}}  # billed for each grounded prompt, not for each search
  - {match: [gemini-4*], cache: {uncached_tail: 2050}, regions: {regional: 1.1}}
  - {match: [gemini-2.0-flash], snapshots: [gemini-2.0-flash-001]}
  - {match: [gemini-2.0-flash-lite], snapshots: [gemini-2.0-flash-lite-001]}
  - match: [gemini-2.5-pro]
    snapshots: [gemini-2.5-pro-preview-03-25, gemini-2.5-pro-preview-05-06, gemini-2.5-pro-preview-06-05]
  - {match: [gemini-3.1-pro-preview], snapshots: [gemini-3.1-pro-preview-customtools], ids: {copilot: gemini-3.1-pro-preview}}
  - {match: [gemini-4-hydrogen], ids: {openrouter: google/gemini-4-hydrogen}}

  # DeepSeek
  - match: [deepseek-*]
    tokenizer: estimate
    thinks: true
    cache: {kind: learned, minimum: 128, block: 128, lifetime_seconds: 7200, confirmed: false}
  - {match: [deepseek-chat], thinks: false}
  - match: [deepseek-flash, "deepseek-v[4-9]*"]
    max_output: 393216
    note: Peak rates. Entries last hours to days; the minimum is taken as one block.
    pricing: {peak_weekdays: [0, 1, 2, 3, 4]}
  - {match: [deepseek-v4-flash, deepseek-v4-pro], pricing: {peak_since: 2026-08-17}}
  - {match: [deepseek-flash], ids: {openrouter: deepseek/deepseek-v4.1-flash}}

# What genai-prices lacks. Its own entry takes over once it has one.
models:
  claude-mythos-5:
    {maker: anthropic, dated: true, context: 1000000, tiers: {batch: 0.5}, fees: {web_search: 10},
     rates: {input: 10, read: 1, write: 12.5, write_long: 20, output: 50}}
  claude-mythos-5-1:
    {maker: anthropic, dated: true, context: 1000000, tiers: {batch: 0.5}, fees: {web_search: 10},
     rates: {input: 10, read: 0.25, write: 12.5, write_long: 20, output: 50}}
  vertex/gemini-2.5-pro:
    maker: gemini
    host: vertex
    snapshots: []  # the rules above give those of the Gemini API
    rates: {input: 1.25, read: 0.125, output: 10, above_tokens: 200000, above: {input: 2.5, read: 0.25, output: 15}}
    note: From 2026-12-01 the Gemini API serves and bills 3.8 Flash under this name. Vertex does not.

# Changes that genai-prices mentions in its comments and does not schedule.
announced:
  vertex/gemini-4-hydrogen:
    {copy_of: gemini-4-hydrogen, since: 2027-01-12, rates: {input: 1.5, read: 0.075, write: 1.875, output: 7.5}}
  vertex/gemini-4-neon:
    {copy_of: gemini-4-neon, since: 2027-01-12, rates: {input: 3, read: 0.15, write: 3.75, output: 15}}
  vertex/gemini-helium:
    {copy_of: gemini-helium, since: 2027-01-12, rates: {input: 1.5, read: 0.075, write: 1.875, output: 7.5}}
  copilot/mai-code-2: {since: 2027-05-17, rates: {input: 1, read: 0.05, output: 5}}
  copilot/mai-code-2-flash: {since: 2027-05-17, rates: {input: 0.1, read: 0.01, output: 0.5}}
