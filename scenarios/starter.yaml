# A review bot, for: harness run --scenario FILE, or harness forecast --scenario FILE
# Every key is optional, flags override it, and paths are relative to this file.

# diff: change.diff              # or pass --diff FILE or --git RANGE; the default is a bundled change
model: claude-sonnet-5-6         # `harness prices` lists the models
# librarian_model: claude-haiku-5-5   # writes the digest; the default is `model`
# provider: openrouter           # only for a gateway; otherwise it follows from the model

roles:                           # a name alone is one of the built-in five
  security:
  tests:
  perf:
  observability:
  api-design:
  # docs: Look only at documentation that the change makes wrong.

# context: [CONTRIBUTING.md]     # text that every review shares, placed before the diff
cache_ttl: 5m                    # or 1h
max_output_tokens: 4000

# What a simulation cannot know: a number, or [low, mid, high]. These are guesses.
# Measure them with a live run, then pass --like RUN.
assume:
  review_output_tokens: [300, 800, 2500]   # for one role, reasoning included
  digest_share: [0.03, 0.06, 0.15]         # of the diff, within digest_tokens
  digest_tokens: {min: 300, max: 4000}
  hit_rate: [0.7, 0.9, 1.0]                # of the reads that the provider's rules allow
  first_token_seconds: 2
  output_tokens_per_second: 50
  gap_seconds: 0                           # between one call's end and the next one's start
  turns: 1                                 # tool-using reviewers take several,
  tokens_per_turn: 0                       # each adding this much to its own conversation
  reviews_per_change: 1                    # a forecast's re-reviews after new pushes
