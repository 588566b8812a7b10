"""Data that come in or go out: imports, exports and erasure."""
