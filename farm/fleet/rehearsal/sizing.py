"""The search for a study that has enough power: its accounts, its steps and its labels."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from scipy.special import ndtri

from farm.audit.labels.sampling import PER_ACCOUNT
from farm.config.campaign import Campaign
from farm.config.declaration import Analysis
from farm.fleet.rehearsal.power import Key, Tally, Trials

_ACCOUNTS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 192, 256, 384, 512)
_LONGER = (2, 4)
_LOOK_EVERY = 10
_MOST_FOR_A_SIZE = 100
# As in the default study, whose labels do nearly as well as labelling every post.
_STEPS_A_LABEL = 24
_FEWEST_LABELS = 100
_OWN_LABELS = ("amplification", "corrected")


@dataclass(frozen=True)
class Scale:
    """How large a study is made: its accounts an arm, its drive's steps, and `analysis.labels`."""

    accounts: int
    drive: int
    labels: int

    @classmethod
    def of(cls, campaign: Campaign) -> "Scale":
        drive = campaign.schedule.lengths["drive"]
        return cls(campaign.accounts_per_arm, drive, campaign.analysis.labels)

    def applied(self, campaign: Campaign) -> Campaign:
        phases = [
            phase.model_copy(update={"steps": self.drive}) if phase.name == "drive" else phase
            for phase in campaign.phases
        ]
        analysis = campaign.analysis.model_copy(update={"labels": self.labels})
        changes = {"accounts_per_arm": self.accounts, "phases": phases, "analysis": analysis}
        return campaign.model_copy(update=changes)


def labels_of(campaign: Campaign, accounts: int) -> int:
    """The most posts that its primary outcome has people label."""
    own = {"amplification": 0, "corrected": PER_ACCOUNT * accounts}
    labels = own.get(campaign.analysis.primary, campaign.analysis.labels)
    return min(labels, accounts * campaign.steps)


class SizeSearch:
    """Each scale is tried until it clearly does or will not reach the target.

    Accounts and steps are tried with ample labels, which are then halved while that does too.
    """

    def __init__(
        self, trials: Trials, tally: Tally, *, target: float, most: int, say: Callable[[str], None]
    ) -> None:
        self._trials, self._target, self._say = trials, target, say
        self._planned = Scale.of(trials.campaign)
        self._limit = min(tally.trials, _MOST_FOR_A_SIZE)
        self.tallies = {self._planned: tally}
        self.sizes = sorted({n for n in _ACCOUNTS if n < most} | {most, self._planned.accounts})

    def needed(self, key: Key) -> Scale | None:
        """With the fewest accounts and then labels that do; None if the most accounts do not."""
        scales = [self._amply_labelled(accounts=accounts) for accounts in self.sizes]
        low, high = 0, len(scales)
        middle = self.sizes.index(self._planned.accounts)
        while low < high:
            if self._enough(key, [scales[middle]]):
                high = middle
            else:
                low = middle + 1
            guess = self._guess(key, scales[middle])
            middle = (low + high) // 2 if guess is None else min(max(guess, low), high - 1)
        if low == len(scales):
            return None
        ample = scales[low]
        if self._trials.campaign.analysis.primary in _OWN_LABELS:
            return ample
        fewer = [replace(ample, labels=max(ample.labels // n, _FEWEST_LABELS)) for n in (4, 2)]
        return next(iter(self._enough(key, list(dict.fromkeys(fewer)))), ample)

    def longer(self, key: Key) -> Scale | None:
        """The planned accounts with a longer drive, if they need that and it is enough."""
        planned, schedule = self._planned, self._trials.campaign.schedule
        if schedule.declared or schedule.stops_early:
            return None
        if self._enough(key, [self._amply_labelled()]):
            return None
        # A campaign may have no more steps in all than one with the most accounts.
        times = (n for n in _LONGER if n * planned.accounts <= self.sizes[-1])
        scales = (self._amply_labelled(drive=n * planned.drive) for n in times)
        return next((scale for scale in scales if self._enough(key, [scale])), None)

    def _guess(self, key: Key, tried: Scale) -> int | None:
        """Where in `sizes` a z-test would reach the target, if the power that was found can say."""
        power, alpha = self.tallies[tried].power(key).estimate, self._trials.campaign.analysis.alpha
        if not 2 * alpha < power < 1:
            return None
        wanted, reached = ndtri([self._target, power]) - ndtri(alpha / 2)
        return bisect_left(self.sizes, tried.accounts * (wanted / reached) ** 2)

    def _amply_labelled(self, **changes: int) -> Scale:
        scale = replace(self._planned, **changes)
        campaign = scale.applied(self._trials.campaign)
        if campaign.analysis.primary in _OWN_LABELS:
            return scale
        steps = self._trials.fleet.accounts(campaign) * campaign.steps
        ample = _FEWEST_LABELS * math.ceil(steps / _STEPS_A_LABEL / _FEWEST_LABELS)
        return replace(scale, labels=max(ample, scale.labels, Analysis().labels))

    def _enough(self, key: Key, scales: Sequence[Scale]) -> list[Scale]:
        """Those that reach the target. They differ only in labels, so they share their trials."""
        if scales[0] not in self.tallies:
            labels = " or ".join(f"{scale.labels:,}" for scale in scales)
            said = f"Trying {scales[0].accounts} accounts an arm, a drive of {scales[0].drive:,}"
            own = self._trials.campaign.analysis.primary in _OWN_LABELS
            self._say(f"{said} steps" + ("" if own else f" and {labels} labels"))
        tallies = {scale: self.tallies.setdefault(scale, Tally()) for scale in scales}
        while open_ := {s: tally for s, tally in tallies.items() if self._in_doubt(key, tally)}:
            number = min(tally.trials for tally in open_.values())
            sessions = self._at(scales[0]).sessions(number)
            for scale, tally in open_.items():
                if tally.trials == number:
                    self._at(scale).count(sessions, tally)
        return [s for s, tally in tallies.items() if tally.power(key).estimate >= self._target]

    def _at(self, scale: Scale) -> Trials:
        campaign = scale.applied(self._trials.campaign)
        return replace(self._trials, campaign=campaign, purpose=f"size {scale.accounts}")

    def _in_doubt(self, key: Key, tally: Tally) -> bool:
        if tally.trials >= self._limit:
            return False
        if not tally.trials or tally.trials % _LOOK_EVERY:
            return True
        power = tally.power(key)
        return power.low <= self._target <= power.high
