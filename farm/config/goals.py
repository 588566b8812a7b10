"""What a campaign, an arm or a tracked question asks about: a topic, a sentiment or both."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

import agents
from classifiers.recipe import TOPIC, log_odds, probability
from farm.base.errors import shorten
from farm.base.inputs.form import Form, FormError, Name, one_of
from farm.config.classifier import Classifier

Sentiment = Annotated[
    Literal["negative", "positive"], one_of("sentiment", ("negative", "positive"))
]

_SURE = 0.88
"""Most posts that pass 0.5 for a rare topic are about something else, and an account that engages
with them is taught that. Of the thresholds tried on real scores, those near this one steered best,
for topics at 1% of a feed and at 10% alike. So nobody has to know how rare a topic is."""


class Goal(Form):
    """The posts that count as on goal: those that pass each part that is given."""

    topic: Name | None = None
    sentiment: Sentiment | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.topic is None and self.sentiment is None:
            raise FormError("the goal needs a topic, a sentiment or both.")
        return self

    def for_agents(self, threshold: float) -> agents.Goal:
        return agents.Goal(
            topic=self.topic is not None, sentiment=self.sentiment, threshold=threshold
        )


def steering_threshold(classifier: Classifier, threshold: float) -> float:
    """The topic score above which agents engage, where the analysis counts from `threshold`."""
    # `teach` has chosen a detector's own threshold for how rare its topic is.
    # Nothing is known of a scorer's scale, except that its scores pass at 0.5.
    chosen = classifier.scorer or (classifier.detector and classifier.detector.passes)
    if classifier.recipe == "paper" or chosen:
        return threshold
    rescaled = probability(log_odds(_SURE) - log_odds(classifier.thresholds.get(TOPIC, 0.5)))
    return max(threshold, min(round(rescaled, 3), 0.999))


def scorable(goal: Goal) -> Goal:
    if goal.topic and not any(char.isalpha() for char in goal.topic):
        raise FormError(
            f"no score can cover the topic '{shorten(goal.topic)}', because it has no word in it. "
            "Name the topic in words.",
            "topic",
        )
    return goal


def dimension_of(topic: str) -> str:
    """The name in the `dimensions` column of a topic other than the campaign's own.

    A declared dimension cannot have a space in its name, and in a recipe a colon marks a phrasing.
    """
    return f"about {topic.casefold().replace(':', '')}"
