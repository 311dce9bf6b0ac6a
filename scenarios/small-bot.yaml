# Two reviewers with short answers, and a cheaper model for the digest.
model: claude-sonnet-5-6
librarian_model: claude-haiku-5-5
roles: [security, tests]
assume:
  review_output_tokens: [200, 500, 1500]
