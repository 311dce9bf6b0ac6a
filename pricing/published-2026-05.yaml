# The rates with which a recorded run was published. They are three times the list price and have
# no write premium: use this book to reproduce that run's figures, not to plan a bill.
version: published-2026-05
checked: 2026-05-29
source: Andrea Griffiths, AndreaGriffiths11/librarian-demo (MIT), measured through the GitHub Copilot proxy.
currency: USD
models:
  claude-opus-4-6:
    maker: anthropic
    aliases: [anthropic/claude-opus-4-6]
    snapshots: [claude-opus-4-6-20260205]
    ids: {copilot: claude-opus-4.6, openrouter: anthropic/claude-opus-4.6}
    context: 1000000
    max_output: 128000
    tokenizer: claude-3.0
    token_factor: 1.31
    cache: {kind: breakpoint, minimum: 4096, lifetime_seconds: 300, long_lifetime_seconds: 3600}
    rates: {input: 15, read: 1.5, output: 75}
