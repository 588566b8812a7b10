"""One account's step loop, and the pacing of a lab's sessions. Plain Python: no Ray."""
