"""Scoring texts, tables and media files outside a run."""
