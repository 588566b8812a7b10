"""Starting, resuming, controlling and verifying a run."""
