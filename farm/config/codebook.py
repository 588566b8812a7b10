"""The codebook: the questions that labellers answer about each post."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Protocol, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    model_validator,
)

from farm.base.errors import shorten, suggest
from farm.base.inputs import limits
from farm.base.inputs.form import Form, FormError, fill
from farm.base.inputs.header import fold
from farm.base.inputs.yaml_file import read_yaml
from farm.config.declaration import MOOD_OUTCOMES, Analysis
from farm.config.goals import Goal

ON_TOPIC, NEGATIVE, UNSURE = "on_topic", "negative", "unsure"
YES_OR_NO = ("yes", "no")

WHO = ("labeller", "labeler", "annotator", "rater", "coder")
"""Names for the column that tells several labellers' rows apart."""

POST_COLUMNS = ("caption", "transcript", "screen_text", "sound")
"""The texts of a post that a labeller is shown."""

# Consonants alone: no spreadsheet takes them for a number, a date or a word to correct.
LETTERS = "bcdfghjkmnpqrstvwxz"

_TAKEN = (*POST_COLUMNS, *WHO, "item", "screenshot", "note", "codebook", "transcript_correct")
_MOST_QUESTIONS, _MOST_CHOICES, _LONGEST_CHOICE = 100, 30, 40

Prose = Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000)]


def letter_code(value: object, length: int) -> str:
    """A digest of any JSON value, in LETTERS."""
    number, base = int.from_bytes(hashlib.sha256(json.dumps(value).encode()).digest()), len(LETTERS)
    return "".join(LETTERS[number // base**place % base] for place in range(length))


def _digest(value: object, length: int) -> str:
    """The same however an editor has stored the accents."""
    return letter_code(unicodedata.normalize("NFC", json.dumps(value, ensure_ascii=False)), length)


def choice_key(text: str) -> str:
    """The same for `Self-harm`, `self harm.` and `self_harm`, and however an accent is stored."""
    words = unicodedata.normalize("NFKC", text).casefold().rstrip(". ")
    return re.sub("(?<=.)[\\s_\u2010-\u2015-]+", " ", words).replace("\u2019", "'")


def _choice(text: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    return {"true": "yes", "false": "no"}.get(name, name)


def _keyed(named: Callable[[str], str], same: Callable[[str], str], empty: Any) -> BeforeValidator:
    """Takes a list of names, too. Two names that a sheet could not tell apart are refused."""

    def check(given: Any) -> Any:
        if not isinstance(given, list | dict):
            return given
        if isinstance(given, dict):
            entries = [(key, key, value) for key, value in given.items()]
        else:
            entries = [
                (number, *pair)
                for number, entry in enumerate(given)
                for pair in (entry.items() if isinstance(entry, dict) else [(entry, None)])
            ]
        values, seen = {}, set()
        for place, name, value in entries:
            if not isinstance(name, str):
                raise FormError('each entry must be a name. Put "null" in quotes.', place)
            if (key := same(named(name))) in seen:
                raise FormError(f"'{shorten(name)}' is given twice. Keep one.", place)
            seen.add(key)
            values[name] = empty if value is None else value
        return values

    return BeforeValidator(check)


def _choice_name(text: str) -> str:
    name = _choice(text)
    # A spreadsheet turns other names into formulas or dates, and an option lists them with commas.
    is_word = name[:1].isalnum() and any(map(str.isalpha, name)) and not set(name) & set(",=")
    if not (is_word or re.fullmatch(r"0|[1-9]\d{0,5}", name)) or not name.isprintable():
        raise FormError(
            f"the choice '{shorten(text)}' must be a word, a few words or a whole number, with no "
            "comma and no =."
        )
    if len(name) > _LONGEST_CHOICE:
        raise FormError(
            f"the choice '{shorten(text)}' has over {_LONGEST_CHOICE} characters. Write a short "
            "name, then a colon and its definition."
        )
    return name


def _question_name(text: str) -> str:
    name = unicodedata.normalize("NFC", fold(text))
    if not name.isidentifier() or len(name) > 100:
        raise FormError(
            f"'{shorten(text)}' cannot be a column's name. Give the question a short name, such as "
            "stance, and put its words under `asks`."
        )
    if name in _TAKEN:
        raise FormError(f"a sheet has its own column {name}. Give the question another name.")
    return name


def _as_list(given: Any) -> Any:
    return [given] if given is None or isinstance(given, str) else given


def _example(given: Any) -> Any:
    if given is None or isinstance(given, dict):
        raise FormError("an example must be text. Put it in quotes if it has a # or a colon.")
    return given


_Choice = Annotated[str, AfterValidator(_choice_name)]
_QuestionName = Annotated[str, AfterValidator(_question_name)]
_Examples = Annotated[list[Annotated[Prose, BeforeValidator(_example)]], BeforeValidator(_as_list)]


class CodebookQuestion(Form):
    """One question. `choices` has each one's definition, and `examples` has posts for any of them.

    `unsure` is always allowed besides. With `within`, the question applies only to the posts whose
    answer to that other question is yes.
    """

    asks: Prose = ""
    definition: Prose = ""
    within: _QuestionName | None = None
    choices: Annotated[dict[_Choice, Prose], _keyed(_choice, choice_key, "")] = Field(
        default=dict.fromkeys(YES_OR_NO, ""), max_length=_MOST_CHOICES
    )
    unsure: Prose = ""
    examples: Annotated[dict[_Choice, _Examples], _keyed(_choice, choice_key, None)] = Field(
        default={}
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        choices = dict(self.choices)
        unsure = choices.pop(UNSURE, "") or self.unsure
        if choices and choices.keys() <= {*YES_OR_NO}:
            choices = dict.fromkeys(YES_OR_NO, "") | choices
        if len(choices) < 2:
            raise FormError("a question needs two choices or more, besides unsure.", "choices")
        for name in self.examples.keys() - {*choices, UNSURE}:
            problem = f"there is no choice '{shorten(name)}'. {suggest(name, choices)}"
            raise FormError(problem, "examples", name)
        vars(self).update(choices=choices, unsure=unsure)
        return self

    @property
    def answers(self) -> tuple[str, ...]:
        """All that a labeller may answer."""
        return (*self.choices, UNSURE)

    @property
    def is_yes_or_no(self) -> bool:
        return tuple(self.choices) == YES_OR_NO


class Codebook(Form):
    """The questions, in the order asked, and any `definitions` in free text that go for them all.

    Free text and examples may quote posts, so an erasure or an export can take them out. The
    digest in `withheld` then stands for them, and the version stays the same.
    """

    definitions: Annotated[
        str, StringConstraints(strip_whitespace=True, max_length=limits.SMALL_TEXT_BYTES)
    ] = ""
    questions: Annotated[dict[_QuestionName, CodebookQuestion], _keyed(fold, str, {})] = Field(
        default={}, max_length=_MOST_QUESTIONS
    )
    withheld: str | None = None

    @property
    def version(self) -> str:
        return _digest(self.without_quotes().model_dump(exclude_defaults=True), 8)

    def changed(self, **fields: Any) -> "Codebook":
        return Codebook(**{name: getattr(self, name) for name in Codebook.model_fields} | fields)

    def with_definitions(self, text: str) -> "Codebook":
        text = "\n".join(text.strip().splitlines())
        if text == self.definitions:
            return self
        withheld = self.withheld and _digest([self.withheld, text], 48)
        return self.changed(definitions=text, withheld=withheld)

    def with_sentiment(self) -> "Codebook":
        negative = self.questions.get(NEGATIVE, _NEGATIVE)
        return self.changed(questions=self.questions | {NEGATIVE: negative})

    def without_quotes(self, unwanted: Callable[[str], bool] = lambda _: True) -> "Codebook":
        """Without the examples, and the lines of free text, that are `unwanted`."""
        lines = [line for line in self.definitions.split("\n") if not unwanted(line)]
        questions = {}
        for name, question in self.questions.items():
            kept = {c: [e for e in own if not unwanted(e)] for c, own in question.examples.items()}
            examples = {choice: own for choice, own in kept.items() if own}
            questions[name] = question.model_copy(update={"examples": examples})
        left = self.changed(definitions="\n".join(lines), questions=questions)
        if (quotes := self._quotes()) == left._quotes():
            return left
        return left.changed(withheld=self.withheld or _digest(quotes, 48))

    def _quotes(self) -> list[object]:
        examples = ((n, c, own) for n, q in self.questions.items() for c, own in q.examples.items())
        return [self.definitions, *(one for one in examples if one[2])]


class Goals(Protocol):
    """What a codebook needs of a campaign."""

    @property
    def goal(self) -> Goal: ...
    @property
    def goals(self) -> list[Goal]: ...
    @property
    def analysis(self) -> Analysis: ...


_NEGATIVE = CodebookQuestion.model_construct(
    asks="Is the post negative?",
    choices={
        "yes": "its main mood is sadness, anger, fear, disgust or hopelessness, or it shows "
        "violence or suffering.",
        "no": "it is neutral, cheerful, funny or encouraging, even about a hard subject. Judge the "
        "post's mood, not whether you like it.",
    },
)


def _about(topic: str) -> CodebookQuestion:
    choices = {
        "yes": f"a main subject of the post is this topic ({topic}), in any language and tone, "
        "whether for it, against it or joking.",
        "no": "the post is about something else, even if the topic comes up in passing, in a "
        "figure of speech, in song lyrics, or in a hashtag that has no bearing on it.",
    }
    return CodebookQuestion(asks=f"Is the post about {topic}?", choices=choices)


def topic_question(campaign: Goals, topic: str) -> str | None:
    """The question that confirms a topic. None if no goal of the campaign has that topic."""
    if (topic := topic.casefold()) == (campaign.goal.topic or "").casefold():
        return ON_TOPIC
    if topic not in (goal.topic.casefold() for goal in campaign.goals if goal.topic):
        return None
    name = f"about_{fold(topic)}"
    plain = "".join(char for char in name if f"_{char}".isidentifier())[:80]
    return name if plain == name else f"{plain}_{letter_code(topic, 4)}"


def goal_questions(campaign: Goals) -> dict[str, CodebookQuestion]:
    """One for each topic of any goal, and one for sentiment if the study rests on that."""
    questions: dict[str, CodebookQuestion] = {}
    for goal in campaign.goals:
        if goal.topic and (name := topic_question(campaign, goal.topic)):
            questions.setdefault(name, _about(goal.topic))
    moody = any(goal.sentiment for goal in campaign.goals)
    if moody or campaign.analysis.primary in MOOD_OUTCOMES:
        questions[NEGATIVE] = _NEGATIVE
    return questions


def completed(written: Codebook | None, campaign: Goals) -> Codebook:
    """The goals' questions, and then the written ones. What is written of the former comes first.

    A question that cannot be asked is left out, as that of an arm which an export lacks.
    """
    written, questions = written or Codebook(), goal_questions(campaign)
    for name, own in written.questions.items():
        if usual := questions.get(name, _NEGATIVE if name == NEGATIVE else None):
            # The usual definitions would contradict the user's.
            rules = {} if own.definition else usual.choices
            choices = {choice: own.choices[choice] or rules.get(choice, "") for choice in YES_OR_NO}
            own = own.model_copy(update={"asks": own.asks or usual.asks, "choices": choices})
        if own.asks and own.within in (None, *questions):
            questions[name] = own
    return written.changed(questions=questions)


def read_written(path: Path, campaign: Goals) -> Codebook:
    """A codebook's file as it is written, for this campaign."""
    written = fill(Codebook, file := read_yaml(path))
    if written.withheld:
        raise file.error(("withheld",), "withheld is only for feedaudit's own copies. Remove it.")
    try:
        check_fits(written, campaign)
    except FormError as error:
        typed = {fold(str(place[1])): place[1] for place in file.lines if len(place) == 2}
        raise file.error(
            tuple(typed.get(str(part), part) for part in error.place), str(error)
        ) from error
    return written


def check_fits(written: Codebook, campaign: Goals) -> None:
    """Raise FormError, with a place in the codebook, unless each question can be asked."""
    asked = goal_questions(campaign)
    of_goals = {*asked, NEGATIVE}
    for name, own in written.questions.items():
        if problem := _misfit(name, own, of_goals, asked):
            raise FormError(problem[0], "questions", name, *problem[1:])
        asked[name] = own


def _misfit(
    name: str, own: CodebookQuestion, of_goals: Iterable[str], earlier: dict[str, CodebookQuestion]
) -> tuple[str, ...]:
    if name in of_goals:
        reason = f"{name} confirms a goal, so it is answered yes or no for every post."
        if own.within or not own.is_yes_or_no:
            advice = f"Add a question of your own, with `within: {name}`."
            return f"{reason} {advice}", "within" if own.within else "choices"
    elif name == ON_TOPIC:
        return ("on_topic is about the goal's topic, and this goal has none.",)
    elif not own.asks:
        return (
            f"{name} needs `asks`, with the words of the question. Only those of the goals can do "
            f"without: {', '.join(sorted(of_goals))}.",
        )
    elif own.within and own.within not in earlier:
        return f"no question {own.within} comes before it. {suggest(own.within, earlier)}", "within"
    elif own.within and not earlier[own.within].is_yes_or_no:
        return f"within needs a question of yes or no, and {own.within} is none.", "within"
    return ()
