"""The phases of steps that nobody planned here, worked out from the steps themselves."""

from collections.abc import Mapping, Sequence

from farm.study.declaration import Schedule
from farm.study.phases import PHASES


def found_schedule(
    pathways: Sequence[tuple[str, Mapping[str, int]]], drive_steps: int | None = None
) -> Schedule | None:
    """A pathway is an account's arm, and how far it got in each phase. None without a drive.

    A phase is as long as the longest pathway of the arm in which that is shortest.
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
    lengths["drive"] = drive_steps or lengths["drive"]
    return Schedule(lengths=lengths, horizon=lengths["drive"])
