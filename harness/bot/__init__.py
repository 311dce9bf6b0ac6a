"""A bot's stages, the modes that rearrange them, and the prompts that they send."""
