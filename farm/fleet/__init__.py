"""Many phones at once: checking, rehearsing and running a campaign."""
