"""The phases of steps that nobody planned here, worked out from the steps themselves."""

from collections.abc import Mapping, Sequence

import numpy as np

from farm.config.declaration import Schedule
from farm.config.phases import PHASES

# In a window of this many steps, chance and real differences between accounts add equal noise.
_HALF_EVIDENCE_STEPS = 50
# Dropping steps that most accounts took must bring a clear gain.
_CLEAR_GAIN = 1.1
_MOST_CANDIDATES = 200


def found_schedule(
    pathways: Sequence[tuple[str, Mapping[str, int]]], drive_steps: int | None = None
) -> Schedule | None:
    """A pathway is an account's arm, and how far it got in each phase. None without a drive.

    A phase is as long as the longest pathway of the arm in which that is shortest. The drive
    is shorter if that keeps clearly more evidence.
    """
    lengths = {}
    for phase in PHASES:
        longest: dict[str, int] = {}
        for arm, reached in pathways:
            if phase in reached:
                longest[arm] = max(longest.get(arm, 0), reached[phase])
        if longest:
            lengths[phase] = min(longest.values())
    if "drive" not in lengths:
        return None
    ended = [reached["drive"] for _, reached in pathways if {"drive", "test"} <= reached.keys()]
    if len(set(ended)) > 1:
        lengths["drive"] = max(drive_steps or 0, *ended)
        return Schedule(lengths=lengths, horizon=min(ended))
    if drive_steps is None and "test" not in lengths:
        drive_steps = _best_horizon(pathways, lengths["drive"])
    lengths["drive"] = drive_steps or lengths["drive"]
    return Schedule(lengths=lengths, horizon=lengths["drive"])


def _best_horizon(pathways: Sequence[tuple[str, Mapping[str, int]]], longest: int) -> int:
    drives: dict[str, list[int]] = {}
    for arm, reached in pathways:
        if "drive" in reached:
            drives.setdefault(arm, []).append(reached["drive"])
    arms = [np.minimum(ends, longest) for ends in drives.values()]

    def evidence(horizon: int) -> float:
        """The precision of a comparison of the arms, from the accounts that are not lost."""
        variance, (_, window) = 0.0, Schedule(lengths={"drive": horizon}, horizon=horizon).window
        for ends in arms:
            steps = np.minimum(ends, horizon) - window.start
            kept = steps[2 * steps > len(window)]
            variance += 1 / (kept / (kept + _HALF_EVIDENCE_STEPS)).sum()
        return 1 / variance

    shares = np.linspace(0, 1, _MOST_CANDIDATES)
    candidates = np.unique(np.quantile(np.concatenate(arms), shares, method="lower")).tolist()
    best: int = max(candidates, key=evidence)
    return best if evidence(best) > _CLEAR_GAIN * evidence(longest) else longest
