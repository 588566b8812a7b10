"""A first try of real phones, and the bundle that reports what went wrong with one."""
