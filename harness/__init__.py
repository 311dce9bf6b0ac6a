"""Audit, forecast and cut the bill of a multi-agent code-review bot."""

__version__ = "0.4.0"
