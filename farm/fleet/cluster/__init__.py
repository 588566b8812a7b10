"""Starting Ray, and supervising it on the hosts of a cluster."""
