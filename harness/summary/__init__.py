"""Wording that several commands share."""
