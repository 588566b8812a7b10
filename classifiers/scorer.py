"""What a scorer sees of a post, what it must answer, and a checker for other people's scorers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

from classifiers.cleaning import anonymous, sound_title
from classifiers.errors import ScorerError
from classifiers.senses import SCREEN_TEXT, SPEECH, Post

# Half precision moves a model's score a little with the shape of its batch.
_TOLERANCE = 0.02

NOT_CONTENT = re.compile(r"@user\b|\bhttp\b")
"""What stands for a mention or a link in a `Content`."""


@dataclass(frozen=True)
class Content:
    """What a post says. A part that it lacks is empty.

    Nothing here tells who made the post, or where it is: a mention reads `@user`, a link reads
    `http`, and a sound's title comes without its author.
    """

    caption: str = ""
    transcript: str = ""
    screen_text: str = ""
    sound: str = ""

    @classmethod
    def of(cls, post: Post) -> Self:
        said, shown = (anonymous(post.readings.get(sense.name)) for sense in (SPEECH, SCREEN_TEXT))
        return cls(anonymous(post.caption), said, shown, sound_title(post.sound))

    @property
    def text(self) -> str:
        """The caption, the transcript and the screen text, each on a line of its own."""
        return "\n".join(filter(None, (self.caption, self.transcript, self.screen_text)))


class Scorer(ABC):
    """Says how much posts are about one topic. Load any model in `__init__`."""

    @abstractmethod
    def score(self, posts: Sequence[Content]) -> Sequence[float]:
        """One number from 0 to 1 for each post, in order. A post above 0.5 is on topic."""


def checked(scores: Any, count: int) -> list[float]:
    """A scorer's answer about `count` posts, as plain numbers. Raises ScorerError."""
    scores = scores.tolist() if hasattr(scores, "tolist") else scores
    if isinstance(scores, str | bytes | Mapping | Set) or not hasattr(scores, "__iter__"):
        raise ScorerError(f"score must return a list of numbers, not {_kind(scores)}")
    numbers = [one.tolist() if hasattr(one, "tolist") else one for one in scores]
    if len(numbers) != count:
        raise ScorerError(f"it was given {count} posts, and returned {len(numbers)} scores")
    for number in numbers:
        if not isinstance(number, Real):
            raise ScorerError(f"each score must be one number, not {_kind(number)}")
        if number != number:
            raise ScorerError("it returned NaN, and a score must be a number from 0 to 1")
        if not 0 <= number <= 1:  # type: ignore[operator]
            raise ScorerError(f"it returned {number}, and a score must be from 0 to 1")
    return [float(number) for number in numbers]


def _kind(value: object) -> str:
    return "None" if value is None else re.sub(r"^a (?=[aeio])", "an ", f"a {type(value).__name__}")


_TRIAL_POSTS = (
    Content("My cat knocked the plant over again #cats #pets", sound="Monkeys Spinning Monkeys"),
    Content("I feel so alone lately, and nothing helps"),
    Content("", transcript="today we are making pasta with three ingredients"),
    Content("", screen_text="WAIT FOR IT"),
    Content("#fyp"),
    Content("😭😭 .. \u200b"),
    Content('今日は雨です. مرحبا "Straße" {0} %s \\ <b>\n@user http'),
    Content("the final minutes of the match, and what a goal it was " * 40),
)


def check_scorer(scorer: Scorer, examples: Sequence[str] = (), *, repeatable: bool = True) -> None:
    """Try a scorer on ordinary, empty and odd text, and on the captions in `examples`.

    Raises ScorerError unless each post gets one score from 0 to 1, whatever its place and the
    other posts in its batch. With `repeatable` false, a scorer may answer at random.
    """
    name = f"{type(scorer).__module__}:{type(scorer).__name__}"
    try:
        try_scorer(scorer, [*map(Content, examples)], repeatable=repeatable)
    except ScorerError as error:
        raise ScorerError(f"scorer {name}: {error}.") from error
    except (Exception, SystemExit) as error:
        raise ScorerError(f"scorer {name}: {type(error).__name__}: {error}") from error


def try_scorer(scorer: Scorer, examples: Sequence[Content] = (), *, repeatable: bool) -> None:
    """The trials of `check_scorer`, with the scorer's own errors left as they are."""
    posts = [*examples, *_TRIAL_POSTS]

    def scores(batch: list[Content]) -> list[float]:
        return checked(scorer.score(list(batch)), len(batch))

    def changed(*batches: list[Content]) -> bool:
        pairs = (pair for batch in batches for pair in zip(batch, scores(batch), strict=True))
        return any(abs(score - first[post]) > _TOLERANCE for post, score in pairs)

    first = dict(zip(posts, scores(posts), strict=True))
    ranked = sorted(posts, key=first.__getitem__)
    if not changed(posts[::-1], ranked[:1], ranked[-1:]):
        return
    if not changed(posts, posts):
        raise ScorerError(
            "a post's score changes with its place or with the other posts in its batch. Score "
            "each post by itself, and do not scale scores within a batch"
        )
    if repeatable:
        raise ScorerError("the same posts get other scores when it is asked again")
