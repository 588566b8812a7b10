"""The checks and forecasts before a run: `plan`, `doctor` and `init`."""
