"""What people and programs write for no value, in lower case."""

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n"})
