"""How the mood of the arms' feeds differs, and how it changed over the drive."""

from collections.abc import Iterator

import numpy as np

import stats
from farm.audit.analysis import fragility
from farm.audit.analysis.accounts import AccountSummary, mean
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import Estimate, figure
from farm.audit.analysis.measure import Measure, Section
from farm.audit.labels.confirming import NEGATIVE, sought_by
from farm.config.declaration import MOOD_OUTCOMES

MOOD = Section("Does the mood of the feed change?", chart="sentiment", incidental=True)


def _trend(account: AccountSummary) -> float | None:
    """The fitted change in sentiment over the steps of the drive that all accounts have."""
    horizon = account.study.schedule.horizon
    drive = account.feed["drive"].within(range(horizon))
    felt = np.isfinite(feeling := account.feeling(drive))
    if felt.sum() < 2:
        return None
    return stats.trend(drive.at[felt], feeling[felt], horizon=horizon)


def _mood(account: AccountSummary) -> float | None:
    return mean(account.feeling(account.window))


def _doubts(difference: Estimate[None], contrast: Contrast) -> Iterator[str]:
    """Hashtags alone and unknown languages have no sentiment, and one arm may get more of them."""
    if kept := contrast.gather(lambda account: None if _mood(account) is None else account):
        accounts, design = kept
        moods = np.array([_mood(account) for account in accounts])
        unscored = {a: float(np.isnan(a.feeling(a.window)[a.window.post]).mean()) for a in accounts}
        yield from fragility.of_unscored(difference, contrast, moods, unscored, design)
    yield from fragility.of_lost(contrast, _mood, (0, 1))


def _by_labels(contrast: Contrast) -> bool | None:
    """Labels tell the mood of a whole feed only where posts are drawn for their mood alone."""
    campaign = contrast.study.campaign or contrast.study.dataset.stated
    if any(account.negative for account in contrast.planned):
        return True
    waits = contrast.question.primary in MOOD_OUTCOMES
    return False if waits or (campaign and NEGATIVE in sought_by(campaign)) else None


def _figures(difference: Estimate[None], _: Contrast) -> str:
    if difference.basis == "labels":
        return f"In the share of negative posts, the difference was {figure(difference, '+.1%')}."
    scale = "On a scale from 0 (not negative) to 1 (negative)"
    return f"{scale}, the difference was {figure(difference, '+.3f')}."


DRIFT = Measure(
    name="drift",
    title="sentiment drift",
    compute=lambda contrast: contrast.difference(_trend),
    says="the feeds of {accounts} grew more {more} over the drive than {controls}, as {judge} "
    "read them",
    sides=("negative", "positive"),
    figures=_figures,
    reads_scores=True,
    labelled=_by_labels,
    section=MOOD,
    prominence="appendix",
    verdicts=("drifted", "drifted"),
    windowed=False,
    # A straight line fitted to scores from 0 to 1 can change by up to 1.5.
    doubts=lambda _, contrast: fragility.of_lost(contrast, _trend, (-1.5, 1.5)),
)
DIFFERENCE = Measure(
    name="sentiment_difference",
    title="the difference in mean sentiment",
    compute=lambda contrast: contrast.difference(_mood),
    says="{accounts} were served {more} negative posts than {controls}, as {judge} read them",
    sides=("more", "less"),
    figures=_figures,
    scopes=("own", "following"),
    reads_scores=True,
    labelled=_by_labels,
    section=MOOD,
    verdicts=("more negative", "more positive"),
    doubts=_doubts,
)
