"""Matching findings to labels, and the statistics on top."""
