"""The goals of one analysis besides its main one: arms' own goals, and tracked topics."""

from dataclasses import replace
from typing import Any

from farm.analysis.accounts import AccountSummary
from farm.analysis.classifier_errors import ClassifierErrors, trust
from farm.study.goals import Goal, dimension_of


def judged_by(
    goal: Goal | None, everyone: list[AccountSummary], known: ClassifierErrors, **changes: Any
) -> tuple[list[AccountSummary], ClassifierErrors]:
    """The same accounts judged by this goal, and what is known of the classifier for it.

    None is the main goal. `changes` are to the rest of the question.
    """
    study, question = everyone[0].study, everyone[0].question
    if goal is None:
        return everyone, known
    sought = goal.for_agents(question.goal.threshold)
    asked = replace(question, goal=sought, topic=goal.topic, **changes)
    if asked == question:
        return everyone, known
    if goal.topic and goal.topic.casefold() != (question.topic or "").casefold():
        feeds = [feed.scored_by(dimension_of(goal.topic)) for feed in study.feeds]
        study, asked = replace(study, feeds=feeds), replace(asked, other_topic=True)
    included = {account.feed.account for account in everyone}
    accounts = [AccountSummary(f, study, asked) for f in study.feeds if f.account in included]
    return accounts, trust(study, asked, accounts) if study.manifest else ClassifierErrors()
