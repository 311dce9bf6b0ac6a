"""What a review sends (modes) and when (series)."""
