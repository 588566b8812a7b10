"""Reading the steps of a run, an export or a table, and choosing those that count."""
