"""A run as a dataset for other people."""
