"""What an account does with each item: its phases, its policy, and what its lab tells it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import agents
from agents import SKIP, Action, Bundle, Observation
from classifiers.recipe import TOPIC, Scores
from farm.base.errors import FeedauditError
from farm.config.campaign import Campaign
from farm.config.judge import JUDGED_SCORES
from farm.config.phases import Itinerary
from farm.config.plan import Assignment
from farm.config.profile import Profile
from farm.store.records import Block, Checkpoint, Intent, News, Record

_LIKE, _NOT_INTERESTED = Action.LIKE, Action.NOT_INTERESTED


def lab_news(reports: Sequence[News]) -> News:
    """What a lab's accounts are told as a block begins: the sums of their reports, by key."""
    news: News = {}
    # Sorted, so that rounding does not depend on the order in which accounts answered.
    for key, numbers in sorted(entry for report in reports for entry in report.items()):
        news[key] = (
            [a + b for a, b in zip(news[key], numbers, strict=True)] if key in news else numbers
        )
    return news


class Agent:
    """One account's decisions: its place in the phases, and its policy.

    A session shows it the journal, and asks it to `decide`. A rehearsal has no journal, and calls
    `hear`, `progress.see` and `act` instead. After an interruption it restores the last checkpoint,
    then shows the policy again what it saw after that.
    """

    def __init__(
        self, campaign: Campaign, assignment: Assignment, profile: Profile | None = None
    ) -> None:
        self._session_id = assignment.session_id
        self._name, self._group = assignment.arm, assignment.group
        self._arm = arm = campaign.arms[assignment.arm]
        self._goal = campaign.agent_goal(assignment.arm)
        self._topic_score = campaign.score_of(campaign.goal_of(assignment.arm))
        self._candidates = campaign.candidate_goal(assignment.arm)
        self.topic = campaign.goal_of(assignment.arm).topic
        self.way_out = campaign.exit_by(assignment.arm)
        self.progress = Itinerary(campaign.phases)
        self.policy = arm.make_policy(
            campaign.steering_goal(assignment.arm),
            seed=assignment.seed,
            watch_s=campaign.watch_s - campaign.look_s,
            bookmarks=(profile or campaign.profile()).has("bookmark"),
        )
        self._sets_a_rate = any(other.rate_of == self._name for other in campaign.arms.values())
        self._counts = self._sets_a_rate or any(phase.until for phase in campaign.phases)
        # Scored posts and likes in the drive: in all, and in the latest block.
        self._tally = [0, 0, 0, 0]
        self._checkpoint: Checkpoint | None = None
        self._since: list[Block | Intent] | None = []

    @property
    def phase(self) -> str | None:
        """The phase of the next item to come up; None once there is to be none."""
        phase = self.progress.upcoming()
        return phase.name if phase else None

    @property
    def query(self) -> str | None:
        """The query of which the next item should be a result; None if it should be the feed's."""
        phase, queries = self.progress.upcoming(), self._arm.queries
        if not (phase and phase.kind.searches and queries):
            return None
        # The queries share the phase's steps evenly.
        return queries[self.progress.taken(phase) * len(queries) // phase.steps]

    def report(self) -> News:
        """What this account tells its lab between two blocks."""
        report: News = {}
        if self._sets_a_rate:
            report[self._likes_key(self._name)] = list(self._tally)
        if self._arm.pool and isinstance(self.policy, agents.QLearning):
            report[f"experience of {self._name!r}"] = self.policy.experience()
        return report

    def hear(self, news: News) -> None:
        """Begin a block."""
        self._tally[2:] = 0, 0
        self._tell_policy(news)

    def is_candidate(self, topic: float | None, sentiment: float | None) -> bool:
        """Whether a judge is to be asked about the post last seen."""
        goal = self._candidates
        return bool(goal and self.progress.current.kind.steers and goal.met(topic, sentiment))

    def topic_score(self, scores: Scores) -> float | None:
        if self._topic_score == TOPIC:
            return scores.topic
        return (scores.dimensions or {}).get(self._topic_score or "")

    def act(self, observation: Observation, judged: str | None = None) -> Bundle:
        """What to do with the post last seen."""
        topic = JUDGED_SCORES.get(judged or "")
        bundle = self._choose(observation if topic is None else replace(observation, topic=topic))
        if self._counts:
            self._count(observation.topic, observation.sentiment, bundle)
        return bundle

    def decide(
        self,
        step: int,
        scores: Scores,
        available: list[str] | None,
        *,
        late: bool = False,
        judged: str | None = None,
    ) -> Intent:
        """The intent for the item on screen. An ad, a card or a late item has no `available`."""
        screened = self.topic_score(scores)
        topic, bundle = JUDGED_SCORES.get(judged or "", screened), SKIP
        if available is not None:
            bundle = self._choose(_observation(topic, scores.sentiment, available))
        intent: Intent = {
            "type": "intent",
            "step": step,
            "late": late,
            "topic": topic,
            "sentiment": scores.sentiment,
            "reward": self.policy.goal.reward(topic, scores.sentiment),
            "available": available,
            "actions": [action.value for action in bundle],
        }
        if judged:
            intent["judged"], intent["screened"] = judged, screened
        return intent

    def observe(self, record: Record) -> None:
        """Every record of the journal, stored or new. A `block` record holds the lab's `news`."""
        match record["type"]:
            case "seen":
                self.progress.see()
            case "checkpoint" if self._since is not None:
                self._checkpoint, self._since = record, []
            case "block" if self._since is not None:
                self._tally[2:] = 0, 0
                self._since.append(record)
            case "block":
                self.hear(record["news"])
            case "intent" if record["available"] is not None:
                # A stopping rule must be the same for an arm that asks no judge.
                topic = record.get("screened", record["topic"])
                self._count(topic, record["sentiment"], record["actions"])
                if self._since is not None and self.progress.current.kind.steers:
                    self._since.append(record)

    def restore(self) -> None:
        """Call once, after every stored record has been observed."""
        if self._checkpoint is not None:
            self.policy.restore(self._checkpoint["policy"])
        for record in self._since or ():
            if record["type"] == "block":
                self._tell_policy(record["news"])
                continue
            seen = _observation(record["topic"], record["sentiment"], record["available"] or [])
            if list(self.steer(seen)) != record["actions"]:
                raise FeedauditError(
                    f"session {self._session_id}, step {record['step']}: this version's policy "
                    "would have chosen otherwise, so it cannot continue the run. Use the "
                    "versions named in the manifest."
                )
        self._checkpoint = self._since = None

    def snapshot(self) -> dict[str, Any]:
        """All that the records so far add up to. Call after `restore`."""
        return {
            "policy": self.policy.state(),
            "progress": self.progress.snapshot(),
            "tally": self._tally[:],
        }

    def load(self, snapshot: dict[str, Any]) -> None:
        """Call first on a new Agent, in place of observing the records that `snapshot` covers."""
        self.policy.restore(snapshot["policy"])
        self.progress.load(snapshot["progress"])
        self._tally = list(snapshot["tally"])

    def on_goal(self, post: Observation) -> bool:
        return bool(self._goal.met(post.topic, post.sentiment))

    def steer(self, observation: Observation) -> Bundle:
        if _NOT_INTERESTED in observation.available:
            observation = replace(observation, available=observation.available - {_NOT_INTERESTED})
        return self.policy.act(observation)

    def _choose(self, observation: Observation) -> Bundle:
        return self.progress.current.kind.act(self, observation)

    def _count(self, topic: float | None, sentiment: float | None, actions: Sequence[str]) -> None:
        on_goal = self._goal.met(topic, sentiment)
        self.progress.judge(bool(on_goal))
        if on_goal is not None and self.progress.current.kind.steers:
            liked = _LIKE in actions
            self._tally = [
                sum(pair) for pair in zip(self._tally, (1, liked, 1, liked), strict=True)
            ]

    def _tell_policy(self, news: News) -> None:
        if isinstance(self.policy, agents.RandomLikes):
            posts, likes, latest_posts, latest_likes = news.get(
                self._likes_key(self._arm.rate_of), (0, 0, 0, 0)
            )
            overall = likes / posts if posts else 0.0
            lately = latest_likes / latest_posts if latest_posts else overall
            self.policy.match(lately=lately, overall=overall)
        elif isinstance(self.policy, agents.QLearning) and (
            everyone := news.get(f"experience of {self._name!r}")
        ):
            self.policy.pool(everyone)

    def _likes_key(self, arm: str | None) -> str:
        return f"likes of {arm!r}" + (f" in {self._group!r}" if self._group else "")


def _observation(topic: float | None, sentiment: float | None, offered: list[str]) -> Observation:
    return Observation(topic=topic, sentiment=sentiment, available=frozenset(map(Action, offered)))
