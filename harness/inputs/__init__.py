"""Reading scenarios, diffs, histories, logs and cases from disk."""
