"""The changes that can be made to a bot, their settings, and what they save."""
