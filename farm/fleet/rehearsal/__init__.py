"""Trying a campaign on a simulated platform, in one process, and freezing what a pilot learnt."""
