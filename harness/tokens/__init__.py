"""Token counts in each model's own tokenizer family."""
