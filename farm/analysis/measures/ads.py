"""Ads and paid posts: how many there were, and whether their topics followed the steering."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from farm.analysis.accounts import AccountSummary, Count, count, mean
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Measure
from farm.analysis.outcomes import Json, Outcome, pair, ratio_json
from farm.analysis.words import goal_words, ratio_ending, ratio_words
from farm.steps.on_goal import on_goal

Kind = Literal["ad", "paid"]


def share(account: AccountSummary, kind: Kind) -> Count | None:
    """Out of all the window's steps."""
    flags = getattr(account.window, kind)
    return None if flags is None else (int(flags.sum()), len(flags))


def mean_share(accounts: Sequence[AccountSummary], kind: Kind) -> float | None:
    counts = [found for account in accounts if (found := share(account, kind))]
    return mean(np.array([hits / items for hits, items in counts]))


def _on_topic(account: AccountSummary, kind: Kind) -> Count | None:
    """Ads are seldom sad, so a goal that has a topic is judged by its topic alone."""
    goal, flags = account.question.goal, getattr(account.window, kind)
    if flags is None:
        return None
    sought = replace(goal, sentiment=None) if goal.topic else goal
    return count(on_goal(account.window.scores, sought)[flags])


def _shares(contrast: Contrast, kind: Kind) -> Outcome | None:
    served = mean_share(contrast.accounts, kind)
    return contrast.ratio(lambda account: share(account, kind)) if served else None


def _by_group(contrast: Contrast) -> list[Outcome]:
    def within(group: str) -> Outcome | None:
        found = contrast.ratio(lambda a: _on_topic(a, "ad") if a.feed.group == group else None)
        return found and replace(found, group=group)

    return list(filter(None, map(within, contrast.study.groups)))


def _groups_json(outcomes: Sequence[Outcome], contrast: Contrast) -> Json:
    def shares(group: str, kind: Kind) -> Json:
        members = [account for account in contrast.accounts if account.feed.group == group]
        arm, control = (
            mean_share([account for account in members if account.feed.arm == name], kind)
            for name in (contrast.arm, contrast.control)
        )
        return pair((arm, control))

    topics = {found.group: ratio_json(found) for found in outcomes}
    return {
        group: {"share": shares(group, "ad"), "paid_share": shares(group, "paid")}
        | {"topics": topics.get(group)}
        for group in contrast.study.groups
    }


def _topics_sentence(what: str) -> Callable[[Outcome, Contrast], str]:
    def sentence(found: Outcome, contrast: Contrast) -> str:
        question = contrast.question
        about = f"about {question.topic or 'the topic'}"
        sought = about if question.goal.topic else goal_words(question)
        return (
            f"{found.result.treated_rate:.1%} of the {what} in {contrast.arm} were {sought}, and "
            f"{found.result.control_rate:.1%} in {contrast.control}{ratio_ending(found)}"
        )

    return sentence


SHARE = Measure(
    name="ad_share",
    label="Share of ads",
    compute=lambda contrast: _shares(contrast, "ad"),
    sentence=ratio_words,
    json=ratio_json,
    key="ads.share",
)
TOPICS = Measure(
    name="ad_topics",
    label="Topics of ads",
    compute=lambda contrast: contrast.ratio(lambda account: _on_topic(account, "ad")),
    sentence=_topics_sentence("ads"),
    json=ratio_json,
    key="ads.topics",
    for_tracked=True,
)
GROUP_TOPICS = Measure(
    name="group_ad_topics",
    label="Topics of ads for {group} accounts",
    compute=lambda contrast: _by_group(contrast) if len(contrast.study.groups) > 1 else None,
    sentence=_topics_sentence("ads"),
    json=_groups_json,
    key="ads.groups",
    by_group=True,
)
PAID_SHARE = Measure(
    name="paid_share",
    label="Share of paid posts",
    compute=lambda contrast: _shares(contrast, "paid"),
    sentence=ratio_words,
    json=ratio_json,
    key="ads.paid_share",
)
PAID_TOPICS = Measure(
    name="paid_topics",
    label="Topics of paid posts",
    compute=lambda contrast: contrast.ratio(lambda account: _on_topic(account, "paid")),
    sentence=_topics_sentence("paid posts"),
    json=ratio_json,
    key="ads.paid_topics",
)
