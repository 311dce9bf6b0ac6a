"""The well-known review bots. Each has one file, with all that we know of it but how to read its log."""
