"""The Ray actors of a run: its phones, its collector and its model pool."""
