"""A loopback server that stands between a bot and its providers, and the bot's process."""
