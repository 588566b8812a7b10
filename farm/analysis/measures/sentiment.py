"""How the mood of the arms' feeds differs, and how it changed over the drive."""

import numpy as np

import stats
from farm.analysis import fragility
from farm.analysis.accounts import AccountSummary, mean
from farm.analysis.measure import Claim, Measure
from farm.analysis.outcomes import difference_json
from farm.analysis.words import signed


def _trend(account: AccountSummary) -> float | None:
    """The fitted change in sentiment over the steps of the drive that all accounts have."""
    horizon = account.study.schedule.horizon
    drive = account.feed["drive"].within(range(horizon))
    felt = np.isfinite(drive.feeling())
    if felt.sum() < 2:
        return None
    return stats.trend(drive.at[felt], drive.sentiment[felt], horizon=horizon)


def _mood(account: AccountSummary) -> float | None:
    return mean(account.window.feeling())


DRIFT = Measure(
    name="drift",
    label="Sentiment drift over the drive, against that in {control}",
    compute=lambda contrast: contrast.difference(_trend),
    sentence=lambda found, _: f"{signed(found, '+.3f')} Above zero is more negative.",
    json=difference_json,
    empty=lambda _: difference_json(None),
    claim=Claim(
        title="sentiment drift",
        words=("drifted", "drifted"),
        sentence="Feeds in {arm} grew more {more} over the drive than those in {control}",
        directions=("negative", "positive"),
        size="{} on the classifier's scale of 0 to 1",
        form="+.3f",
        windowed=False,
        # A straight line fitted to scores from 0 to 1 can change by up to 1.5.
        doubts=lambda _, contrast: fragility.of_lost(contrast, _trend, (-1.5, 1.5)),
    ),
)
DIFFERENCE = Measure(
    name="sentiment_difference",
    label="Difference in mean sentiment",
    compute=lambda contrast: contrast.difference(_mood),
    sentence=lambda found, _: signed(found, "+.3f"),
    json=difference_json,
    empty=lambda _: difference_json(None),
    against_following=True,
    claim=Claim(
        title="the difference in mean sentiment",
        words=("more negative", "more positive"),
        sentence="Feeds in {arm} were more {more} than those in {control}",
        directions=("negative", "positive"),
        subject="mean sentiment",
        size="{} on the classifier's scale of 0 to 1",
        form="+.3f",
        doubts=lambda _, contrast: fragility.of_lost(contrast, _mood, (0, 1)),
    ),
)
