"""Everything, apart from the models, that turns a text into its scores."""

import math
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from classifiers.detector import Detector
from classifiers.precision import Precision

TOPIC, SENTIMENT = "topic", "sentiment"
SCORER = "scorer"
"""The role of a `Scorer` among a run's models, and the kind of worker that runs it."""


@dataclass(frozen=True)
class Scores:
    """A post's scores. They lie in [0, 1] and pass at 0.5. Sentiment 1 is negative.

    None is missing, not zero.
    """

    topic: float | None = None
    sentiment: float | None = None
    language: str | None = None
    scored_by: str | None = None
    dimensions: dict[str, float] | None = None


class _RecipePart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Scale(_RecipePart):
    """A score's log-odds: `slope` times those of entailment `against` another verdict, plus
    `small` times the small model's, plus `similarity` times the text's similarity to the topic,
    plus `retrieval` times that in the retrieval model, plus `shift`.

    The defaults give the zero-shot pipeline's score. In fast mode, a small model is unsure
    where the result lies within `unsure` of zero.
    """

    against: Literal["contradiction", "rest"] = "contradiction"
    slope: float = 1
    small: float = 0
    similarity: float = 0
    retrieval: float | None = None
    shift: float = 0
    unsure: float = 2


class PictureScale(_RecipePart):
    """How a picture counts for the topic.

    Its evidence is its cosine with `phrase` about the topic, less the mean over `background`.
    Alone, it gives the log-odds `slope * evidence + alone`. With words that have log-odds of
    their own, it gives `words * theirs + beside_words * evidence + together`.
    """

    phrase: str
    background: tuple[str, ...]
    slope: float
    alone: float
    words: float
    beside_words: float
    together: float

    def log_odds(self, evidence: float, of_words: float | None) -> float:
        if of_words is None:
            return self.slope * evidence + self.alone
        return self.words * of_words + self.beside_words * evidence + self.together


class Wording(_RecipePart):
    """What is asked of a text.

    `hypotheses` is by dimension. A key such as "topic:cats" is another phrasing of the topic,
    and the best phrasing counts. `subjects` has each phrasing's bare words, and `shifts` what
    is added to each dimension's log-odds.
    """

    hypotheses: dict[str, str]
    subjects: dict[str, str] = {}
    shifts: dict[str, float] = {}
    stock_hashtags: tuple[str, ...] = ()

    @property
    def dimensions(self) -> list[str]:
        return list(dict.fromkeys(key.partition(":")[0] for key in self.hypotheses))

    def phrasings(self, dimension: str) -> list[str]:
        return [key for key in self.hypotheses if key.partition(":")[0] == dimension]


class Recipe(Wording):
    """Everything, apart from the models, that turns a post into its scores.

    Rewording a hypothesis moves about half of all items to another state, so runs store it.

    Text in one of `languages` gets that wording in place of the recipe's own. Text whose language
    cannot be told is taken to be in `language`. `scales` is by the model's role, then by dimension;
    scales for "small" turn fast mode on, except in `never_fast` languages. A `detector` gives the
    topic in place of the scales, and `three_way` names the weights that give the sentiment in place
    of its hypothesis. Each of the `further` recipes gives the dimension of its name, as its own
    topic score. `scorer` is the fingerprint of a `Scorer` that gives the topic by itself.

    A dimension in `reads` is scored only on the part of a text that is in those languages, or in
    any if it names none, and without filler hashtags. It needs a word, and for sentiment that must
    be no hashtag.

    `precision` is that of the text models, also for `further`. A pool settles `auto`.
    """

    version: Literal[1] = 1
    name: Literal["standard", "paper"] = "paper"
    language: str = "en"
    languages: dict[str, Wording] = {}
    scales: dict[str, dict[str, Scale]] = {}
    never_fast: tuple[str, ...] = ()
    reads: dict[str, tuple[str, ...]] | None = None
    sound_title: bool = False
    picture: PictureScale | None = None
    detector: Detector | None = None
    scorer: str | None = None
    three_way: Literal["three_way-1.json", "three_way-2.json"] | None = None
    further: dict[str, "Recipe"] | None = None
    precision: Precision | None = None

    @classmethod
    def paper(cls, topic: str | None) -> "Recipe":
        """AutoLike's."""
        hypotheses = {TOPIC: f"This text is about {topic}."} if topic else {}
        return cls(
            hypotheses=hypotheses | {SENTIMENT: "This example is negative."},
            subjects={TOPIC: topic} if topic else {},
        )

    @property
    def wordings(self) -> list[Wording]:
        return [self, *self.languages.values()]

    def scale(self, role: str, dimension: str) -> Scale:
        return self.scales.get(role, {}).get(dimension, _UNSCALED)


_UNSCALED = Scale()


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-max(log_odds, -700)))


def log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))


def scorers(scored_by: str, dimension: str) -> list[str]:
    """The models that `Scores.scored_by` names for one dimension."""
    each = dict(part.split(": ", 1) for part in scored_by.split("; ") if ": " in part)
    named = each.get(dimension, "") if each else scored_by
    return named.split(" + ") if named else []
