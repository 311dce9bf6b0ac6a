# Seven reviewers that share a team's guidelines and use tools to read the code around a change.
model: claude-sonnet-5-6
librarian_model: claude-haiku-5-5
roles:
  security:
  tests:
  perf:
  observability:
  api-design:
  concurrency: Look only at races, locks, retries and work that can run twice.
  data: Look only at migrations, stored formats and loss of data.
context: [guidelines.md]
assume:
  review_output_tokens: [800, 2000, 4000]
  turns: [3, 5, 8]
  tokens_per_turn: 2500
  reviews_per_change: [1, 1.5, 2.5]
