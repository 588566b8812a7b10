"""The phases' lengths and the default window, for steps that no campaign planned."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from farm.config.declaration import Schedule, Window
from farm.config.phases import PHASES
from farm.store.steps.feeds import AccountSteps, Whole

Steps = Sequence[int] | Whole
"""Those steps of one account that have a row, in order."""

# In a window of this many steps, chance and real differences between accounts add equal noise.
_HALF_EVIDENCE_STEPS = 50
# Dropping steps that most accounts took must bring a clear gain.
_CLEAR_GAIN = 1.1
_MOST_CANDIDATES = 200
# A few unreadable rows hardly change how many steps something took.
_FEW_MISSING = 0.1
# Beyond this, the rows are a selection, and many accounts would lack half of any window.
_MANY_MISSING = 0.25


def schedule_as_taken(
    feeds: Sequence[AccountSteps], drive_steps: int | None, warm_up: int
) -> Schedule | None:
    pathways = [(f.arm, {name: own.reached for name, own in f.phases.items()}) for f in feeds]
    schedule = found_schedule(pathways, drive_steps)
    return schedule and replace(schedule, warm_up=warm_up, gaps=has_gaps(feeds))


def has_gaps(feeds: Sequence[AccountSteps]) -> bool:
    return any(_missing(steps_by_phase([feed])) > _FEW_MISSING for feed in feeds)


def steps_by_phase(feeds: Iterable[AccountSteps]) -> list[Steps]:
    return [own.at for feed in feeds for own in feed.phases.values()]


def default_window(arms: int, steps: Sequence[Steps]) -> Window | None:
    """A warm-up is left out only to compare arms, and only if their feeds were logged whole."""
    return "all" if arms == 1 or _missing(steps) > _MANY_MISSING else None


def _missing(steps: Sequence[Steps]) -> float:
    """The share of the steps that have no row."""
    spanned = sum(int(own[-1]) + 1 - int(own[0]) for own in steps)
    return 1 - sum(map(len, steps)) / spanned if spanned else 0


def to_the_end(schedule: Schedule, feeds: Sequence[AccountSteps]) -> Schedule:
    """With each phase as long as its longest pathway."""
    lengths = {name: max(feed[name].reached for feed in feeds) for name in schedule.lengths}
    horizon = schedule.horizon if schedule.stops_early else lengths["drive"]
    return replace(schedule, lengths=lengths, horizon=horizon)


def from_first_step(feeds: list[AccountSteps]) -> list[AccountSteps]:
    """Counted from the first step that any of these accounts has, and not any in their table."""
    opening = [next(iter(feed.phases.values())) for feed in feeds if feed.phases]
    first = min((own.start + int(own.at[0]) for own in opening), default=0)
    if all(own.start >= first for own in opening):
        return feeds
    return [
        feed.changed(
            lambda own: (
                replace(own, start=first, at=own.at + own.start - first)
                if own.start < first
                else own
            )
        )
        for feed in feeds
    ]


def found_schedule(
    pathways: Sequence[tuple[str, Mapping[str, int]]], drive_steps: int | None = None
) -> Schedule | None:
    """A pathway is an account's arm, and how far it got in each phase. None without a drive.

    A phase is as long as the longest pathway of the arm in which that is shortest. The drive
    is shorter if that keeps clearly more evidence.
    """
    ends: dict[str, dict[str, list[int]]] = {phase: {} for phase in PHASES}
    for arm, reached in pathways:
        for phase in reached.keys() & PHASES:
            ends[phase].setdefault(arm, []).append(reached[phase])
    lengths = {phase: min(map(max, arms.values())) for phase, arms in ends.items() if arms}
    if "drive" not in lengths:
        return None
    ended = [reached["drive"] for _, reached in pathways if {"drive", "test"} <= reached.keys()]
    if len(set(ended)) > 1:
        lengths["drive"] = max(drive_steps or 0, *ended)
        return Schedule(lengths=lengths, horizon=min(ended))
    if drive_steps is None and "test" not in lengths:
        drive_steps = _best_horizon(ends["drive"].values(), lengths["drive"])
    lengths["drive"] = drive_steps or lengths["drive"]
    return Schedule(lengths=lengths, horizon=lengths["drive"])


def _best_horizon(drives: Iterable[list[int]], longest: int) -> int:
    arms = [np.minimum(ends, longest) for ends in drives]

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
