"""A scenario fitted to a bot's logs, and the flags that lay one over the user's own."""
