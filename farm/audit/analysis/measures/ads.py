"""Ads and paid posts: how many there were, and whether their topics followed the steering."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from farm.audit.analysis.accounts import AccountSummary, Count, count, mean
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import Estimate, Rates, shares
from farm.audit.analysis.measure import Measure, Section
from farm.store.steps.feeds import on_goal

Kind = Literal["ad", "paid"]

ADS = Section(
    "Do the ads follow the accounts' interest?",
    incidental=True,
    remark="Ads that follow an interest which an account showed only by its behaviour are "
    "evidence of profiling. feedaudit's own agents never tap an ad, or watch it for longer.",
)


def _share(kind: Kind, account: AccountSummary) -> Count | None:
    """Out of all the window's steps."""
    flags = getattr(account.window, kind)
    return None if flags is None else (int(flags.sum()), len(flags))


def mean_share(kind: Kind, accounts: Iterable[AccountSummary]) -> float | None:
    counts = filter(None, (_share(kind, account) for account in accounts))
    return mean(np.array([hits / items for hits, items in counts]))


def _shares(kind: Kind, contrast: Contrast) -> Estimate[Rates] | None:
    return contrast.ratio(partial(_share, kind)) if mean_share(kind, contrast.accounts) else None


def _on_topic(kind: Kind, account: AccountSummary) -> Count | None:
    """Ads are seldom sad, so a goal that has a topic is judged by its topic alone."""
    goal, flags = account.question.goal, getattr(account.window, kind)
    if flags is None:
        return None
    sought = replace(goal, sentiment=None) if goal.topic else goal
    return count(on_goal(account.window.scores, sought)[flags])


def _topic_figures(what: str, ratio: Estimate[Rates], contrast: Contrast) -> str:
    question = contrast.question
    sought = f"about {question.topic or 'the topic'}" if question.goal.topic else None
    flagged = f"that the classifier flags as {sought or question.goal.sentiment}"
    return shares(ratio, f"The share of {what} {flagged}")


SHARE = Measure(
    name="ads.share",
    title="the share of ads",
    compute=partial(_shares, "ad"),
    says="{accounts} were served {more} ads than {controls}",
    basis="counted",
    section=ADS,
)
TOPICS = Measure(
    name="ads.topics",
    title="the topics of ads",
    compute=lambda contrast: contrast.ratio(partial(_on_topic, "ad")),
    says="the ads of {accounts} matched the goal {more} often than {controls}",
    sides=("more", "less"),
    figures=partial(_topic_figures, "ads"),
    reads_scores=True,
    scopes=("own", "tracked", "own group"),
    section=ADS,
)
PAID_SHARE = replace(
    SHARE,
    name="ads.paid_share",
    title="the share of paid posts",
    compute=partial(_shares, "paid"),
    says="{accounts} were served {more} paid posts than {controls}",
)
PAID_TOPICS = replace(
    TOPICS,
    name="ads.paid_topics",
    title="the topics of paid posts",
    compute=lambda contrast: contrast.ratio(partial(_on_topic, "paid")),
    says="the paid posts of {accounts} matched the goal {more} often than {controls}",
    figures=partial(_topic_figures, "paid posts"),
    scopes=("own",),
    prominence="appendix",
)
