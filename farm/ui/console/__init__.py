"""The web console. It reads what runs store, and never calls a phone or a run's process."""
