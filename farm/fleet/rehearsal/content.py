"""What a rehearsal's posts truly are, and what a fallible classifier makes of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from agents import Goal
from classifiers.recipe import SENTIMENT, TOPIC
from farm.base.errors import InputError
from farm.config import seeds
from farm.config.campaign import Campaign
from farm.config.items import POSTS
from farm.config.worlds import WorldSettings
from farm.store.steps.feeds import on_goal
from farm.virtual import Platform, VirtualPost
from stats.design import Flags, Floats

_Scored = tuple[float | None, float | None, str | None]
ScoreTable = Callable[[str], _Scored]
"""By a post's id, its topic and sentiment scores, and what any steering judge would say."""

_RESAMPLED_POSTS = 1000
# On real captions, false positives fell by a factor of e for each such rise in the log-odds asked.
_TAIL = 1.5
_TINY = 1e-12

JUDGE_ANSWERS, JUDGE_RIGHT = 0.9, 0.8
"""The share of candidates that a steering judge is assumed to answer in time, and of those answers
that are right. Published judges do better on posts at large, but candidates have already misled
one model, and a judge that steers sees no picture."""


@dataclass(frozen=True)
class Errors:
    """A classifier's errors: how often a score passes when it should, and when it should not.

    The rates' defaults were measured on captions that nobody had tuned on. `clustering` is the
    coefficient of variation of the false-positive rate between categories.
    """

    sensitivity: float = 0.53
    false_positive_rate: float = 0.04
    clustering: float = 1.4

    def judge(
        self,
        truth: NDArray[np.bool_],
        category: NDArray[np.intp],
        shares: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """Scores that pass above 0.5. In a feed of these `shares`, the rates hold on the whole.

        At any other threshold, recall is the same power of the false-positive rate (Lehmann's
        curve), as it nearly is on real captions.
        """
        false = np.full(len(truth), self.false_positive_rate)
        if self.clustering and 0 < self.false_positive_rate < 1 and shares[~truth].any():
            weights = shares * ~truth
            false *= (rng.gamma(self.clustering**-2, size=category.max() + 1) + 1e-9)[category]
            false *= self.false_positive_rate / np.average(false, weights=weights)
            # What a category cannot hold, since a rate ends at 1, is spread over all of them.
            held = np.average(false := np.minimum(false, 1), weights=weights)
            false += (1 - false) * (self.false_positive_rate - held) / (1 - held)
        found, passed = np.log(
            np.clip([self.sensitivity, self.false_positive_rate], _TINY, 1 - _TINY)
        )
        with np.errstate(divide="ignore"):
            margin = np.log(np.where(truth, self.sensitivity, false) / rng.random(len(truth)))
        return np.asarray(expit(_TAIL * margin * np.where(truth, passed / found, 1)))


class WorldContent:
    """The truth about a world's posts: on topic if in `category`, and negative by their mood."""

    def __init__(
        self, platform: Platform, goal: Goal, category: str | None, negative_moods: Collection[str]
    ) -> None:
        catalogue, self._shares = platform.catalogue, platform.shares()
        self._position = {post.item_id: i for i, post in enumerate(catalogue)}
        self._category = np.unique([post.category for post in catalogue], return_inverse=True)[1]
        self.truth = {
            TOPIC: np.array([post.category == category for post in catalogue]),
            SENTIMENT: np.array([post.mood in negative_moods for post in catalogue]),
        }
        self.is_post = np.array([post.kind in POSTS for post in catalogue])
        self._scorable = self.is_post & [bool(post.caption.strip()) for post in catalogue]
        truth = {part: own.astype(float) for part, own in self.truth.items()}
        self.on_goal = self.is_post & (on_goal(truth, goal) == 1)
        self._totals = {
            wanted: np.cumsum(self._shares * (self.is_post & (self.on_goal == wanted)))
            for wanted in (True, False)
        }

    @property
    def base_rate(self) -> float:
        return self.share(self.on_goal)

    def share(self, posts: Flags) -> float:
        """Their share of the posts in a feed with no tastes."""
        return float(self._shares[posts & self.is_post].sum() / self._shares[self.is_post].sum())

    def is_on_goal(self, post: VirtualPost) -> bool:
        return bool(self.on_goal[self._position[post.item_id]])

    def draw(self, points: Floats, *, on_goal: bool) -> NDArray[np.intp]:
        """The position of a post on goal, or off it, for each of the `points` from 0 to 1."""
        totals = self._totals[on_goal]
        return np.asarray(totals.searchsorted((1 - points) * totals[-1]))

    def positions(self, posts: Sequence[VirtualPost]) -> NDArray[np.intp]:
        return np.array([self._position[post.item_id] for post in posts], dtype=np.intp)

    def judge(self, part: str, errors: Errors, rng: np.random.Generator) -> Floats:
        """Each item's score for the topic or the sentiment, which is 0 or 1. NaN is none.

        A model makes the same mistake each time it meets a post, so errors belong to posts.
        """
        scores = errors.judge(self.truth[part], self._category, self._shares, rng)
        return np.where(self._scorable, scores if part == TOPIC else scores > 0.5, np.nan)

    def steering_judge(self, rng: np.random.Generator) -> NDArray[np.str_]:
        """What it says of each post. Like a model's, its mistakes and silences belong to posts."""
        right, answers = rng.random((2, len(self.is_post))) < [[JUDGE_RIGHT], [JUDGE_ANSWERS]]
        return np.where(answers, np.where(self.truth[TOPIC] == right, "yes", "no"), "refused")

    def by_id(
        self, topic: Floats, sentiment: Floats, said: NDArray[np.str_] | None = None
    ) -> ScoreTable:
        """A trial shows few of a world's posts, so each is looked up only when it is shown."""

        def scores(item_id: str) -> _Scored:
            at = self._position[item_id]
            own, mood = topic.item(at), sentiment.item(at)
            says = None if said is None else said.item(at)
            return None if isnan(own) else own, None if isnan(mood) else mood, says

        return scores


@dataclass(frozen=True, kw_only=True, eq=False)
class StockedWorld:
    """A world with its posts.

    `contents` has the truth by the campaign's goal, under None, and by each arm's own. `nulls` has
    the platform with personalisation off, which tracks that goal. `further` is the truth by each
    further topic, and `typed` what some queries are taken to mean here.
    """

    world: WorldSettings
    platform: Platform
    contents: Mapping[str | None, WorldContent]
    nulls: Mapping[str | None, Platform]
    further: Mapping[str, WorldContent]
    typed: Mapping[str, str]

    @cached_property
    def truths(self) -> dict[str, Flags]:
        """What each score should say of each post, by its dimension."""
        further = {name: content.truth[TOPIC] for name, content in self.further.items()}
        return self.contents[None].truth | further

    def as_typed(self, campaign: Campaign) -> Campaign:
        arms = {
            name: arm.model_copy(update={"queries": [self.typed.get(q, q) for q in arm.queries]})
            for name, arm in campaign.arms.items()
        }
        return campaign.model_copy(update={"arms": arms})

    def classify(
        self, campaign: Campaign, errors: Mapping[str, Errors]
    ) -> tuple[dict[str, Floats], dict[str | None, ScoreTable]]:
        """One trial's scores by dimension, and the table that the agents of each goal read."""
        rng, content = seeds.stream(campaign.seed, "scores"), self.contents[None]
        scores = {part: content.judge(part, errors[part], rng) for part in (TOPIC, SENTIMENT)}
        scores |= {name: c.judge(TOPIC, errors[TOPIC], rng) for name, c in self.further.items()}
        unscored, tables = np.full(len(scores[TOPIC]), np.nan), {}
        scores[TOPIC] = scores[TOPIC] if campaign.goal.topic else unscored
        for arm in goal_holders(campaign):
            topic = campaign.score_of(campaign.goal_of(arm))
            own = seeds.stream(campaign.seed, f"judge of {topic}")
            said = self.contents[arm].steering_judge(own) if campaign.judged_arms else None
            tables[arm] = content.by_id(scores.get(topic or "", unscored), scores[SENTIMENT], said)
        return scores, tables


def goal_holders(campaign: Campaign) -> list[str | None]:
    """None for the campaign itself, and each arm that has a goal of its own."""
    return [None, *(name for name, arm in campaign.arms.items() if arm.goal)]


def with_base_rate(
    catalogue: Sequence[VirtualPost], category: str, rate: float
) -> list[VirtualPost]:
    """1,000 or more posts, taken from this catalogue, with `rate` of them in `category`."""
    posts = [post for post in catalogue if post.kind in POSTS]
    inside = [post for post in posts if post.category == category]
    outside = [post for post in posts if post.category != category]
    if not outside:
        raise InputError(f"every post of the catalogue is in '{category}', so no base rate fits.")
    size = max(_RESAMPLED_POSTS, len(posts))
    wanted = min(max(round(rate * size), 1), size - 1)
    chosen = [
        source[i * len(source) // count]
        for source, count in ((inside, wanted), (outside, size - wanted))
        for i in range(count)
    ]
    copies = [replace(post, item_id=f"{post.item_id}/{i}") for i, post in enumerate(chosen)]
    return copies + [post for post in catalogue if post.kind == "ad"]
