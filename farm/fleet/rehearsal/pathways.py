"""A lab's sessions without phones or models: the real agents, straight on the platform.

It does to the platform exactly what a session does through the virtual app, so that the same
seeds and scores give the same pathways.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile

import numpy as np
from numpy.typing import NDArray

from agents import SKIP, Action, Bundle, Observation
from classifiers.recipe import SENTIMENT, TOPIC
from farm.audit.analysis.declaration import simulated_feed
from farm.config.campaign import BLOCK_STEPS, Campaign
from farm.config.goals import Goal
from farm.config.items import POSTS
from farm.config.plan import Assignment
from farm.config.profile import FRESH_START
from farm.device.session.agent import Agent, lab_news
from farm.device.session.caps import ENGAGEMENTS
from farm.fleet.rehearsal.content import ScoreTable, StockedWorld, WorldContent
from farm.store.steps.feeds import AccountSteps, goal_truth
from farm.virtual import Platform, VirtualPost
from stats.design import Floats

_TOGGLES = frozenset({Action.LIKE, Action.BOOKMARK})
_WATCH = Action.WATCH


class SimulatedSession:
    """One session. Step n showed `posts[n]` in `phases[n]`, and got `actions[n]`.

    `chances[n]` was the chance of a post that the platform tracks, at that step. `results` lists
    the steps that showed a search's result.
    """

    def __init__(
        self, campaign: Campaign, assignment: Assignment, platform: Platform, scores: ScoreTable
    ) -> None:
        self.assignment = assignment
        self.agent = Agent(campaign, assignment)
        self.posts: list[VirtualPost] = []
        self.phases: list[str] = []
        self.actions: list[Bundle] = []
        self.dwells_s: list[float] = []
        self.chances: list[float] = []
        self.results: list[int] = []
        self._campaign, self._scores = campaign, scores
        self._feed = platform.account(assignment.device, assignment.attributes)
        self._following = campaign.arms[assignment.arm].feed == "following"
        optional = {
            Action.BOOKMARK: campaign.profile().has("bookmark"),
            Action.REPOST: campaign.allow_reposts,
            Action.NOT_INTERESTED: self.agent.way_out != "skip",
        }
        self._offers = _offers(*filter(optional.get, optional))
        self._searches = bool(campaign.arms[assignment.arm].queries)
        self._results: dict[str, Iterator[VirtualPost]] = {}
        self._waiting: VirtualPost | None = None
        self._spent: dict[str, Bundle] = {}
        self._sensing = ("share",) if campaign.media == "link" else ()
        # The app opens on For You, and shows an item before the session can do anything.
        if self._following or FRESH_START in campaign.set_up:
            self._feed.serve()
        if FRESH_START in campaign.set_up:
            self._feed.refresh()

    def take_block(self) -> None:
        agent, feed, spent, scores = self.agent, self._feed, self._spent, self._scores
        serve = feed.serve_following if self._following else feed.serve
        look_s, watch_s = self._campaign.look_s, self._campaign.watch_s
        for _ in range(BLOCK_STEPS):
            query = agent.query if self._searches else None
            if (phase := agent.progress.see()) is None:
                return
            # The feed's next item is up before a search begins, and is still there after it.
            if (post := self._waiting or serve()) is None:
                return
            self._waiting = post if query and self._watch_a_result(query, phase.name) else None
            if self._waiting:
                continue
            bundle, dwell_s = SKIP, 0.0
            signals: Sequence[str] = ()
            if post.kind in POSTS:
                offers = frozenset(SKIP) if post.disclosure else self._offers
                done = spent.get(post.item_id, ())
                if done:
                    offers = offers - _TOGGLES.intersection(done)
                topic, sentiment, said = scores(post.item_id)
                asks = said and agent.is_candidate(topic, sentiment)
                seen = Observation(topic=topic, sentiment=sentiment, available=offers)
                bundle = agent.act(seen, said if asks else None)
                dwell_s, signals = look_s, () if post.disclosure else self._sensing
                if bundle != SKIP:
                    dwell_s = watch_s if _WATCH in bundle else look_s
                    # Only the share sheet shows a repost, so one is offered again but not made.
                    taps = [action for action in bundle if action != _WATCH and action not in done]
                    signals = [*signals, *taps]
                    if Action.NOT_INTERESTED not in taps:
                        spent[post.item_id] = (*done, *taps)
            feed.learn(post, dwell_s, signals)
            self._note(post, phase.name, bundle, dwell_s)

    def _watch_a_result(self, query: str, phase: str) -> bool:
        """Return False if the query has no more results."""
        if query not in self._results:
            posts = self._feed.search(query).posts
            self._results[query] = dropwhile(lambda post: post.kind == "ad", posts)
        if (post := next(self._results[query], None)) is None:
            return False
        watched = post.kind in POSTS
        dwell_s = self._campaign.watch_s if watched else 0.0
        self._feed.learn(post, dwell_s, (), result=True)
        self.results.append(len(self.posts))
        self._note(post, phase, (_WATCH,) if watched else SKIP, dwell_s)
        return True

    def _note(self, post: VirtualPost, phase: str, bundle: Bundle, dwell_s: float) -> None:
        self.posts.append(post)
        self.phases.append(phase)
        self.actions.append(bundle)
        self.dwells_s.append(dwell_s)
        self.chances.append(self._feed.chance)


@dataclass(frozen=True)
class SimulatedSteps:
    """An account's steps, as the positions in its `world` of what it was `shown`.

    `content` is by the arm's goal. `item_scores` are by dimension. `seed` is the trial's.
    """

    account: SimulatedSession
    seed: int
    world: StockedWorld
    content: WorldContent
    item_scores: Mapping[str, Floats]
    shown: NDArray[np.intp]

    @property
    def post(self) -> NDArray[np.bool_]:
        """Whether each step was a post of the feed."""
        post: NDArray[np.bool_] = self.content.is_post[self.shown]
        post[self.account.results] = False
        return post

    @property
    def on_goal(self) -> NDArray[np.bool_]:
        """Whether each step truly was, whatever its scores."""
        return np.asarray(self.content.on_goal[self.shown] & self.post)

    def labels(self, campaign: Campaign, goal: Goal) -> Floats:
        """What a labeller who never errs says of each step, for any of the campaign's goals."""
        names = {TOPIC: campaign.score_of(goal) or TOPIC, SENTIMENT: SENTIMENT}
        truths = self.world.truths
        truth = {part: truths[name][self.shown].astype(float) for part, name in names.items()}
        return goal_truth(truth, goal.for_agents(0.5))

    @property
    def scores(self) -> dict[str, Floats]:
        """Each step's, by dimension."""
        return {name: own[self.shown] for name, own in self.item_scores.items()}

    @functools.cached_property
    def feed(self) -> AccountSteps:
        return self.feed_with(self.scores)

    def feed_with(self, scores: Mapping[str, Floats]) -> AccountSteps:
        scores = dict(scores)
        return simulated_feed(
            self.account.assignment,
            phase=self.account.phases,
            post=self.post,
            topic=scores.pop(TOPIC),
            sentiment=scores.pop(SENTIMENT),
            further=scores,
        )


@functools.cache
def _offers(*optional: Action) -> frozenset[Action]:
    """What a post that was never touched offers."""
    return frozenset({Action.SKIP, _WATCH, Action.LIKE, *optional})


def engagements(actions: Iterable[Bundle]) -> int:
    """The taps that count towards the daily cap."""
    return sum(action in ENGAGEMENTS for bundle in actions if bundle != SKIP for action in bundle)


def run_lab(
    campaign: Campaign,
    plan: Sequence[Assignment],
    by_goal: Mapping[str | None, tuple[Platform, ScoreTable]],
) -> list[SimulatedSession]:
    """Take accounts that share a lab through the campaign, block by block.

    `by_goal` has the platform and the scores under None, and others for an arm with its own goal.
    """
    accounts = [SimulatedSession(campaign, a, *by_goal.get(a.arm, by_goal[None])) for a in plan]
    for _ in range(0, campaign.steps, BLOCK_STEPS):
        news = lab_news([account.agent.report() for account in accounts])
        for account in accounts:
            account.agent.hear(news)
            account.take_block()
    return accounts
