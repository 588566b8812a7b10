"""What an analysis asks: the campaign's declaration, with any flags laid over it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

import agents
from farm.audit.analysis.choices import (
    Choice,
    Pair,
    Side,
    answer_name,
    choices_in,
    each_category,
    read_pair,
)
from farm.audit.labels.confirming import Answer, Key, key_of
from farm.base.errors import InputError, shorten, suggest
from farm.config.campaign import compared_arms
from farm.config.declaration import DIRECTIONS, FAMILIES, Analysis, Direction, Family, Window
from farm.config.factors import Factor, cells, factors_in
from farm.config.goals import Goal, dimension_of
from farm.store.steps.study import Study

GOALS = ("topic", "negative", "positive", "topic+negative", "topic+positive")
_AS_GIVEN = ("primary", "family", "alpha", "margin", "margin_ratio", "direction")
_WINDOW = re.compile(r"[\[(]?(\d{1,9})(?: ?(?:[-–,:]|\.\.|to) ?| )(\d{1,9})[\])]?")


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """The flags that change an analysis. They are checked before anything is read or scored."""

    control: str | None = None
    goal: str | None = None
    topic: str | Sequence[str] | None = None
    primary: str | None = None
    family: str | None = None
    alpha: float | None = None
    threshold: float | None = None
    margin: float | None = None
    margin_ratio: float | None = None
    direction: str | None = None
    window: str | Sequence[int] | None = None
    outcome: str | Sequence[str] | None = None
    contrast: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name in ("alpha", "threshold", "margin"):
            if (value := getattr(self, name)) is not None and not 0 < value < 1:
                raise InputError(f"--{name} must lie between 0 and 1, not {value:g}.")
        if self.margin_ratio is not None and not 1 < self.margin_ratio < math.inf:
            raise InputError(
                f"--margin-ratio must be above 1, such as 1.25, not {self.margin_ratio:g}."
            )
        _window(self.window)
        for name, known in (("goal", GOALS), ("family", FAMILIES), ("direction", DIRECTIONS)):
            if (word := getattr(self, name)) is not None and word not in known:
                raise InputError(f"--{name}: '{shorten(word)}' is unknown. {suggest(word, known)}")
        if not all(0 < len(topic) <= 200 and topic.isprintable() for topic in self.topics):
            raise InputError("--topic must be a few words, such as 'weight loss'.")
        if self.topic and self.goal and "topic" not in self.goal:
            raise InputError(f"--topic has no effect on --goal {self.goal}. Leave one out.")
        if self.control is not None and self.contrast:
            raise InputError("--contrast names both arms, so leave out --control.")

    @property
    def topics(self) -> list[str]:
        """Each topic once, however it was capitalised."""
        distinct: dict[str, str] = {}
        for topic in _several(self.topic):
            distinct.setdefault(dimension_of(topic.strip()), topic.strip())
        return list(distinct.values())


def name_of(topic: str | None, sentiment: str | None) -> str:
    """Such as "pets" or "loneliness+negative"."""
    return "+".join(filter(None, [topic, sentiment]))


def _several(given: str | Sequence[str] | None) -> Sequence[str]:
    return [given] if isinstance(given, str) else given or ()


@dataclass(frozen=True, kw_only=True)
class Question:
    """What one analysis asks: its goals, its control, its primary outcome and its test.

    It is `exploratory` unless it is exactly what a campaign declared before its first step.
    There is no `control` in a run that has only one arm, or that does not say which it is.
    An arm among `arm_goals` is judged by its own goal, and every arm also by each that is
    `tracked`. The question about such a goal is on an `other_topic` unless it shares the main one.
    With an `answer`, a post counts only if its labels also give that one. Given `categories` take
    the place of the goal. Either comes from one of the `choices`, and has its `name`. The verdict
    is `on_flags` if the user chose that or the categories are given, and otherwise it waits for
    labels. If `pairs` are named, only those arms are compared. With no control and no pairs, the
    arms may be the cells of crossed `factors`, whose effects are then what is asked.
    """

    goal: agents.Goal
    topic: str | None
    control: str | None
    primary: str
    family: Family
    alpha: float
    margin: float | None
    margin_ratio: float | None
    direction: Direction
    window: Window | None
    arm_goals: Mapping[str, Goal] = field(default_factory=dict)
    tracked: Mapping[str, Goal] = field(default_factory=dict)
    answer: Answer | None = None
    categories: tuple[str, ...] = ()
    name: str | None = None
    choices: Sequence[Choice] = ()
    pairs: Sequence[Pair] = ()
    factors: Sequence[Factor] = ()
    on_flags: bool = field(default=False, compare=False)
    other_topic: bool = False
    rescored: bool = False
    exploratory: bool = False

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for questions that ask for the same test."""
        return *self.goal_key, self.answer, self.categories, self.primary

    def compared(self, study: Study) -> Sequence[Pair]:
        """The pairs that were named, or else each treated arm with the control."""
        if self.pairs or self.control is None:
            return self.pairs
        arms = compared_arms(study.arms, self.control, study.campaign)
        return [(Side(arm, None), Side(self.control, None)) for arm in arms]

    def about(self, choice: Choice) -> "Question":
        return replace(self, name=choice.name, answer=choice.answer, categories=choice.categories)

    @property
    def asks_for_answers(self) -> bool:
        """Whether its named outcomes are a codebook's choices."""
        return any(choice.answer for choice in self.choices)

    @property
    def whole_goal(self) -> "Question":
        """Without its `answer`, of which flags say nothing."""
        return replace(self, answer=None, name=None) if self.answer else self

    @property
    def goal_key(self) -> Key:
        return key_of((self.topic or "topic") if self.goal.topic else None, self.goal.sentiment)

    @property
    def goal_name(self) -> str:
        topic = (self.topic or "topic") if self.goal.topic else None
        return self.name or name_of(topic, self.goal.sentiment)

    def goal_words(self, *, flagged: bool = False, confirmed: bool = False) -> str:
        """The items that are on goal: all of them, those `flagged`, or those `confirmed`."""
        if self.categories:
            return f"posts categorised as {' or '.join(f'“{own}”' for own in self.categories)}"
        about = f"about {self.topic or 'the topic'}" if self.goal.topic else None
        if flagged:
            parts = " and ".join(filter(None, [self.goal.sentiment, about]))
            return f"items that the classifier flags as {parts}"
        words = ["confirmed" * confirmed, self.goal.sentiment, "posts" if confirmed else "items"]
        answered = self.answer and f"labelled “{answer_name(self.answer)}”"
        return " ".join(filter(None, [*words, about, answered]))


def resolve_analysis(study: Study, overrides: Overrides) -> Question:
    declared = _declared(study)
    asked = {name: value for name in _AS_GIVEN if (value := getattr(overrides, name)) is not None}
    if overrides.primary not in (None, declared.primary):
        # The declared direction is that of the declared outcome.
        asked.setdefault("direction", "both")
    window = _window(overrides.window)
    if window == "all" and study.drive_steps:
        raise InputError("--window all counts every step, so leave out --steps.")
    # One short arm must not limit the comparison of two others.
    longest = study.over("all") if len(study.arms) > 2 and not study.drive_steps else study
    if window and (problem := longest.schedule.misfit(window)):
        raise InputError(f"--window: {problem}")
    question = replace(
        declared,
        **asked,
        window=window or declared.window,
        choices=_choices(study, overrides) or declared.choices,
        on_flags=overrides.primary == "amplification" if overrides.primary else declared.on_flags,
    )
    given = any(choice.categories for choice in question.choices)
    question = (
        _on_categories(question, overrides) if given else _on_goal(question, study, overrides)
    )
    question = question.about(question.choices[0]) if question.choices else question
    if question.answer and question.on_flags:
        raise InputError("An outcome from the codebook needs labels, not `primary: amplification`.")
    own_goals = (name_of(goal.topic, goal.sentiment) for goal in question.arm_goals.values())
    outcomes = [question.goal_name, *(c.name for c in question.choices), *question.tracked]
    outcomes = list(dict.fromkeys([*outcomes, *own_goals]))
    pairs = tuple(read_pair(text, study.arms, outcomes) for text in _several(overrides.contrast))
    if pairs or overrides.control is not None or not declared.factors:
        control = pairs[0][1].arm if pairs else _control(study, overrides.control, question)
        question = replace(question, control=control, pairs=pairs, factors=())
    as_declared = study.campaign and question == declared and not study.dataset.selection.narrows
    return replace(question, exploratory=bool(study.failure or not as_declared))


def _choices(study: Study, overrides: Overrides) -> Sequence[Choice]:
    """Where there is nothing else to count, each given category is an outcome."""
    if texts := _several(overrides.outcome):
        return () if study.failure else choices_in(study, texts)
    scored = _scored(study, "topic") or _scored(study, "sentiment")
    return () if scored or overrides.topics else each_category(study)


def _on_categories(question: Question, overrides: Overrides) -> Question:
    for name in ("topic", "goal", "threshold", "margin", "family"):
        if getattr(overrides, name):
            raise InputError(f"--{name} is about scores, and this outcome is of given categories.")
    if overrides.primary in ("confirmed", "corrected"):
        raise InputError(
            f"Given categories need no labels. Leave out --primary {question.primary}."
        )
    return replace(
        question,
        goal=agents.Goal(topic=True),
        topic=None,
        arm_goals={},
        tracked={},
        primary=overrides.primary or "amplification",
        on_flags=True,
    )


def _on_goal(question: Question, study: Study, overrides: Overrides) -> Question:
    goal, topics = _goal(study, overrides, question.goal), overrides.topics
    if topics or overrides.goal:
        each = {topic: Goal(topic=topic, sentiment=goal.sentiment) for topic in topics}
        question = replace(question, arm_goals={}, tracked=each if len(each) > 1 else {})
    topic = topics[0] if topics else question.topic
    return replace(question, goal=goal, topic=topic, rescored=bool(topics))


def _window(given: str | Sequence[int] | None) -> Window | None:
    if given is None:
        return None
    if (text := str(given).strip()).casefold() == "all":
        return "all"
    if not (ends := _WINDOW.fullmatch(text)):
        raise InputError(
            "--window must be `all`, or the first and the last step, like 100-599, not "
            f"'{shorten(text)}'."
        )
    return int(ends[1]), int(ends[2])


def _declared(study: Study) -> Question:
    campaign, stated = study.campaign, study.campaign or study.dataset.stated
    manifest = study.dataset.manifest
    stored = manifest.campaign if manifest else campaign
    analysis = stored.analysis if stored else Analysis()
    named = [arm for arm in study.arms if arm.casefold() == "control"]
    control = campaign.control if campaign else named[0] if len(named) == 1 else None
    choices = choices_in(study, analysis.outcome) if analysis.outcome else ()
    question = Question(
        goal=stated.agent_goal() if stated else agents.Goal(topic=True),
        topic=stated.goal.topic if stated else None,
        control=control if control in study.arms else None,
        arm_goals={n: a.goal for n, a in campaign.arms.items() if a.goal} if campaign else {},
        tracked=campaign.track if campaign else {},
        choices=choices,
        factors=_factors(study),
        # An import's own is only the default for all of its arms together.
        window=None if analysis.window == "all" and not campaign else analysis.window,
        on_flags=analysis.primary == "amplification" and (not manifest or manifest.chose_flags),
        **{name: getattr(analysis, name) for name in _AS_GIVEN},
    )
    return question.about(choices[0]) if choices else question


def _factors(study: Study) -> Sequence[Factor]:
    """None unless every cell is there. Other tools' arms show them only by their names."""
    if study.campaign:
        factors = study.campaign.factors
    else:
        sources = study.dataset.imported.sources if study.dataset.imported else []
        factors = factors_in(study.arms, sources[0].columns.get("arm", "") if sources else "")
    return factors if cells(factors).keys() == {*study.arms} else ()


def _scored(study: Study, column: str) -> bool:
    return any(np.isfinite(feed["drive"].scores[column]).any() for feed in study.feeds)


def _goal(study: Study, overrides: Overrides, declared: agents.Goal) -> agents.Goal:
    def scored(column: str) -> bool:
        return bool(overrides.topics or study.failure) or _scored(study, column)

    threshold = overrides.threshold or declared.threshold
    if study.dataset.imported and not scored("topic") and not scored("sentiment"):
        raise InputError(
            f"{study.path}: these imported steps have no scores. If they have captions, give "
            "--topic, here or to `import`. TikTok's data export has none. If a column says what "
            "each post is, import it with --map category=COLUMN."
        )
    if overrides.goal is None and (study.campaign or study.dataset.stated):
        return replace(declared, topic=declared.topic or bool(overrides.topic), threshold=threshold)
    if not scored("topic") and not scored("sentiment"):
        raise InputError(
            f"{study.path}: no column topic or sentiment holds a score in the drive phase. At "
            "least one is needed, or a column category; or give --topic to score a column of "
            "captions."
        )
    asked = overrides.goal or ("topic" if scored("topic") else "negative")
    sentiment: Literal["negative", "positive"] | None = (
        "negative" if "negative" in asked else "positive" if "positive" in asked else None
    )
    for column, needed in (("topic", "topic" in asked), ("sentiment", sentiment)):
        if needed and not scored(column):
            raise InputError(f"{study.path}: it has no {column} scores in the drive phase.")
    return agents.Goal(topic="topic" in asked, sentiment=sentiment, threshold=threshold)


def _control(study: Study, asked: str | None, question: Question) -> str | None:
    """Without one, each arm's share of given categories is still an answer."""
    arms, declared = study.arms, question.control
    if asked is not None and asked not in arms:
        raise InputError(
            f"--control: {study.path} has no arm '{shorten(asked)}'. {suggest(asked, arms)}"
        )
    if study.campaign is None and len(arms) > 1 and not (asked or declared or question.categories):
        raise InputError(
            f"{study.path}: no one arm is the control. Name it with --control; the arms are "
            f"{shorten(', '.join(arms), 200)}."
        )
    return (asked or declared) if len(arms) > 1 else None
