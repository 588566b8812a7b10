"""A simulated study, labelled from its own truth as `label` and its labellers would do it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.classifier_errors import ClassifierErrors
from farm.audit.analysis.contrast import Outcome
from farm.audit.analysis.question import Question
from farm.audit.labels import sampling
from farm.audit.labels.checking import draw_checks, usual_checks
from farm.audit.labels.confirming import (
    Answer,
    Confirmation,
    Sought,
    Views,
    draw_posts,
    sought_by,
)
from farm.config.declaration import Analysis
from farm.config.goals import Goal
from farm.store.steps.feeds import Floats, goal_score
from farm.store.steps.study import Study

_Answers = Callable[[Goal], Mapping[str, ArrayLike]]


@dataclass(frozen=True)
class Truth:
    """For each account, an array with an entry for each step, from step 0.

    `on_goal` gives a labeller's answer for a goal: 1, 0, or NaN for "unsure". `posts` numbers the
    posts, so that one label serves every view of a post. Without it, no post is served twice.
    `judged` gives a judge's answers in the same way, and labellers then only check those.
    """

    on_goal: _Answers
    posts: Mapping[str, ArrayLike] | None = None
    judged: _Answers | None = None


def labelled_outcome(
    study: Study,
    question: Question,
    truth: Truth,
    rng: np.random.Generator,
    total: int | None = None,
) -> Outcome:
    """With `total` posts confirmed, by default the campaign's own budget.

    For the primary outcome `corrected`, each account has a sample of its own instead.
    """
    goal = Goal(
        topic=(question.topic or "topic") if question.goal.topic else None,
        sentiment=question.goal.sentiment,
    )
    if question.primary == "corrected":
        main = Outcome.of(study, question)
        return replace(main, errors=for_each_account(main.accounts, truth.on_goal(goal), rng))
    campaign, views = study.campaign, Views.of(study)
    alone = {question.goal_key: Sought(goal, threshold=question.goal.threshold)}
    goals = sought_by(campaign) if campaign else alone

    def of_views(values: Mapping[str, ArrayLike]) -> Floats:
        own = (np.asarray(values[name])[views.step[rows]] for name, rows in views.rows.items())
        return np.hstack([np.zeros(0), *own])

    ids = of_views(truth.posts).astype(int) if truth.posts else np.arange(len(views))
    total = total or (campaign.analysis if campaign else Analysis()).labels
    draw = draw_posts(views, ids, list(goals.values()), total, rng.random(len(views)))
    first = np.unique(draw.post, return_index=True)[1]

    def labels(given: _Answers, sought: Sought, _: Answer | None = None) -> Floats:
        return of_views(given(sought.goal))[first][draw.post]

    judged = partial(labels, truth.judged) if truth.judged else None
    if judged:
        sought, lots = list(goals.values()), rng.random(len(views))
        said, checks = np.max(list(map(judged, sought)), axis=0), usual_checks(total)
        check = draw_checks(views, draw, sought, said, checks=checks, most=total, lots=lots)
        draw = replace(draw, check=check)
    by_people = partial(labels, truth.on_goal)
    return Outcome.of(study, question, Confirmation(views, draw, goals, by_people, judged=judged))


def for_each_account(
    everyone: Sequence[AccountSummary], truth: Mapping[str, ArrayLike], rng: np.random.Generator
) -> ClassifierErrors:
    """As if `label --per-account` had drawn its usual sample."""
    kept, goal = [a for a in everyone if not a.lost], everyone[0].question.goal
    if not kept:
        return ClassifierErrors()
    posts = [a.window.chosen(np.isfinite(a.window.on_goal(goal))) for a in kept]
    scores = np.concatenate([goal_score(own.scores, goal) for own in posts])
    pairs = zip(kept, posts, strict=True)
    known = np.concatenate([np.asarray(truth[a.feed.account])[p.row] for a, p in pairs])
    arms = {account.feed.arm for account in kept}
    rare = min(np.mean([a.rate for a in kept if a.feed.arm == arm]) for arm in arms) < sampling.RARE
    band = sampling.bands(scores, sampling.score_cuts(scores, goal.threshold) if rare else [])
    rows = np.split(np.arange(len(scores)), np.cumsum(list(map(len, posts)))[:-1])
    drawn = np.concatenate([sampling.choose(band[own], sampling.PER_ACCOUNT, rng) for own in rows])
    accounts = {account.feed.account: own for account, own in zip(kept, rows, strict=True)}
    labels = np.where(drawn, known, np.nan)
    return ClassifierErrors(samples=sampling.labelled_samples(accounts, labels, scores, band))
