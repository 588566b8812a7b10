"""One phone, and one account's session on it. Plain Python: no Ray."""
