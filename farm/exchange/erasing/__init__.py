"""Removing one creator from all that a run holds."""
