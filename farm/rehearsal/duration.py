"""How long a rehearsed campaign would take on phones, under its daily caps and labs' hours."""

import itertools
from collections import defaultdict
from statistics import fmean

from farm.preflight.forecast import DAY_S, GESTURES_S, Blocks, wave_end
from farm.rehearsal.fleet import Fleet
from farm.rehearsal.pathways import SimulatedSession, SimulatedSteps, engagements
from farm.study.campaign import BLOCK_STEPS, Campaign

_A_MIDNIGHT = 1_735_689_600.0


class Timing:
    """What the waves of some trials took, from which a study of any size can be timed."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._trials: list[dict[str, list[list[Blocks]]]] = []

    def add(self, trial: list[SimulatedSteps]) -> None:
        labs: dict[str, dict[int, list[Blocks]]] = defaultdict(lambda: defaultdict(list))
        for session in trial:
            labs[session.lab_wave.lab][session.lab_wave.wave].append(_blocks(session.account))
        self._trials.append({lab: list(waves.values()) for lab, waves in labs.items()})

    def days(self, campaign: Campaign) -> float:
        """Labs work side by side, each from an opening, so a study lasts as long as the slowest."""
        counts = self._fleet.waves_by_lab(campaign)
        hours = {lab.name: lab.active_hours() for lab in self._fleet.labs}

        def seconds(lab: str, trial: dict[str, list[list[Blocks]]]) -> float:
            now = began = hours[lab].earliest(_A_MIDNIGHT, lasting_s=2 * DAY_S)
            # A larger study may need a lab that the planned one leaves idle.
            waves = itertools.cycle(trial.get(lab) or next(iter(trial.values())))
            for wave in itertools.islice(waves, counts[lab]):
                now = wave_end(campaign, hours[lab], wave, now)
            return now - began

        return fmean(max(seconds(lab, trial) for lab in counts) for trial in self._trials) / DAY_S


def _blocks(account: SimulatedSession) -> Blocks:
    blocks = []
    for first in range(0, len(account.posts), BLOCK_STEPS):
        dwells = account.dwells_s[first : first + BLOCK_STEPS]
        taps = engagements(account.actions[first : first + BLOCK_STEPS])
        blocks.append((len(dwells), taps, sum(dwells) + GESTURES_S * len(dwells)))
    return blocks
