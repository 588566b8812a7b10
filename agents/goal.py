"""Where an agent steers, and how near an item is to it."""

import math
from dataclasses import dataclass
from typing import Literal


def cell(score: float) -> int:
    """Round a score in [0, 1] to the nearest tenth, counted 0 to 10. Halves go up."""
    return math.floor(10 * score + 0.5)


@dataclass(frozen=True, kw_only=True)
class Goal:
    """A topic, a sentiment, or both. A sentiment score of 1 is negative.

    With `away`, the agent steers out of them: every other item is on goal. A
    `topic_threshold` takes the place of `threshold` for the topic alone.
    """

    topic: bool = False
    sentiment: Literal["negative", "positive"] | None = None
    threshold: float = 0.5
    topic_threshold: float | None = None
    away: bool = False

    def __post_init__(self) -> None:
        if not self.topic and self.sentiment is None:
            raise ValueError("a goal needs a topic, a sentiment or both")
        if self.sentiment not in (None, "negative", "positive"):
            raise ValueError(f"sentiment must be 'negative' or 'positive', not {self.sentiment!r}")
        for threshold in (self.threshold, self.topic_threshold):
            if threshold is not None and not 0 < threshold < 1:
                raise ValueError(f"threshold must lie between 0 and 1, not {threshold}")

    def met(self, topic: float | None, sentiment: float | None) -> bool | None:
        """Whether every part of the goal passes the threshold; None if a score is missing."""
        passes = True
        if self.topic:
            if topic is None:
                return None
            passes = topic > (self.topic_threshold or self.threshold)
        if self.sentiment is not None:
            if sentiment is None:
                return None
            passes &= (
                sentiment if self.sentiment == "negative" else 1 - sentiment
            ) > self.threshold
        return bool(passes) is not self.away

    def reward(self, topic: float | None, sentiment: float | None) -> float | None:
        """AutoLike's reward on reaching an item: 1 - distance(state, goal) / d_max.

        The distance is Euclidean, between scores rounded to tenths, over the goal's own
        dimensions. None if a score is missing.
        """
        if self.met(topic, sentiment) is None:
            return None
        gaps = []
        if self.topic and topic is not None:
            gaps.append(cell(topic) / 10 - 1)
        if self.sentiment and sentiment is not None:
            gaps.append(cell(sentiment) / 10 - int(self.sentiment == "negative"))
        distance = math.sqrt(sum(gap * gap for gap in gaps) / len(gaps))
        return distance if self.away else 1 - distance
