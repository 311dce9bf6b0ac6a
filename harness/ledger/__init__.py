"""Appending to a run's ledger, and reopening it."""
