"""What a user names: outcomes, from given categories or a codebook, and pairs of arms."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from farm.audit.labels.confirming import Answer
from farm.audit.labels.store import read_codebook
from farm.base.errors import InputError, shorten, suggest
from farm.config.codebook import Codebook, completed
from farm.store.steps.categories import folded
from farm.store.steps.study import Study

MOST_CATEGORIES = 30
"""If no outcome is named, so many of the commonest categories are each an outcome."""

_MOST_LISTED = 60

_VERSUS = re.compile(r"\s+(?:vs\.?|versus|against)\s+", re.IGNORECASE)


@dataclass(frozen=True)
class Choice:
    """A named outcome. A post counts if it has one of the `categories`, or gets the `answer`."""

    name: str
    categories: tuple[str, ...] = ()
    answer: Answer | None = None


def answer_name(answer: Answer) -> str:
    return f"{answer[0]}={','.join(answer[1])}"


def each_category(study: Study) -> list[Choice]:
    return [Choice(name, (name,)) for name in study.categories[:MOST_CATEGORIES]]


def choices_in(study: Study, texts: Sequence[str]) -> list[Choice]:
    """A text that names a question is about the codebook, even if there are given categories."""
    codebook = None
    if manifest := study.dataset.manifest:
        codebook = read_codebook(study.path, manifest)
    elif study.campaign:
        codebook = completed(study.campaign.codebook, study.campaign)
    labelled = codebook and (study.campaign or study.dataset.stated)
    questions = set(map(folded, codebook.questions)) if codebook and labelled else set()
    choices = []
    for text in texts:
        name, _, values = map(folded, text.partition("="))
        known = {*map(folded, study.categories)} & {name, *map(folded, values.split(","))}
        if study.categories and (known or name not in questions):
            choices.append(_categories(study, text))
        elif codebook and labelled:
            choices.append(answer_in(codebook, text))
        else:
            raise InputError(
                f"--outcome: {study.path} has no categories and no labels. Import it with --map "
                "category=COLUMN, or with a --topic to label."
            )
    if len({bool(choice.categories) for choice in choices}) > 1:
        raise InputError("--outcome: name given categories or the codebook's choices, not both.")
    return distinct(choices)


def distinct(choices: Sequence[Choice]) -> list[Choice]:
    named: dict[str, Choice] = {}
    for choice in choices:
        if named.setdefault(folded(choice.name), choice) != choice:
            raise InputError(f"outcome: two outcomes have the name '{shorten(choice.name)}'.")
    return list(named.values())


def _categories(study: Study, text: str) -> Choice:
    """From NAME=VALUE,VALUE, or from values alone."""
    known = {folded(name): name for name in study.categories}
    name, named, values = text.partition("=")
    if not named or folded(text) in known:
        name, values = "", text
    wanted = _values(values, set(known))
    for value in (value for value in wanted if folded(value) not in known):
        every = [f"'{shorten(category)}'" for category in study.categories]
        more = f", and {len(every) - _MOST_LISTED:,} rarer ones" * (len(every) > _MOST_LISTED)
        raise InputError(
            f"--outcome: {study.path} has no category '{shorten(value.strip())}'. Its categories "
            f"are {', '.join(every[:_MOST_LISTED])}{more}."
        )
    categories = tuple(known[key] for key in sorted(set(map(folded, wanted))))
    name = "" if folded(name) == "category" else " ".join(name.split())
    return Choice(name or ",".join(categories), categories)


def _values(text: str, known: set[str]) -> list[str]:
    """Split at commas, but not at one inside a `known` value."""
    pieces, values = text.split(","), []
    longest = 1 + max(value.count(",") for value in known)
    while pieces:
        sizes = range(min(longest, len(pieces)), 0, -1)
        size = next((n for n in sizes if folded(",".join(pieces[:n])) in known), 1)
        values.append(",".join(pieces[:size]))
        del pieces[:size]
    return [value for value in values if value.strip()] or [""]


def answer_in(codebook: Codebook, text: str) -> Choice:
    """From QUESTION=CHOICE,CHOICE, or a QUESTION whose answer is to be yes.

    Another name may stand for the question, if only one question has those choices.
    """
    name, named, given = text.partition("=")
    wanted = [folded(word) for word in (given if named else "yes").split(",")]
    offered = {
        question: {folded(choice): choice for choice in own.choices}
        for question, own in codebook.questions.items()
    }
    asked = [question for question in offered if folded(question) == folded(name)]
    meant = asked or [q for q in offered if named and offered[q].keys() & {*wanted} - {"yes", "no"}]
    if len(meant) > 1:
        meant = [question for question in meant if offered[question].keys() >= {*wanted}]
    if len(meant) != 1:
        hint = suggest(folded(name), codebook.questions)
        raise InputError(f"outcome: the codebook has no question '{shorten(name.strip())}'. {hint}")
    choices = offered[meant[0]]
    for word in (word for word in wanted if word not in choices):
        raise InputError(
            f"outcome: {meant[0]} has no choice '{shorten(word)}'. Its choices are "
            f"{', '.join(choices.values())}."
        )
    answer = meant[0], tuple(choice for word, choice in choices.items() if word in wanted)
    return Choice(name.strip() if name.strip() and not asked else answer_name(answer), (), answer)


class Side(NamedTuple):
    """An arm, and the name of the outcome that it is counted on, if one was named."""

    arm: str
    outcome: str | None


Pair = tuple[Side, Side]


def read_pair(text: str, arms: list[str], outcomes: list[str]) -> Pair:
    """From "right:Republican vs left:Democrat". If only one side names an outcome, both use it."""
    problem = 'Write it as "ARM vs ARM", or as "ARM:OUTCOME vs ARM:OUTCOME".'
    for word in _VERSUS.finditer(text):
        try:
            one, other = (_side(own, arms, outcomes) for own in text.split(word[0], 1))
        except InputError as error:
            problem = str(error)
            continue
        if one.arm != other.arm:
            return (
                Side(one.arm, one.outcome or other.outcome),
                Side(other.arm, other.outcome or one.outcome),
            )
        problem = "It must name two different arms."
    raise InputError(f"--contrast '{shorten(text)}': {problem}")


def _side(text: str, arms: list[str], outcomes: list[str]) -> Side:
    for name, outcome in _readings(text):
        if (arm := _named(name, arms)) is None:
            continue
        if outcome is None:
            return Side(arm, None)
        if (known := _named(outcome, outcomes)) is None:
            raise InputError(
                f"There is no outcome '{shorten(outcome.strip())}'. The outcomes are "
                f"{shorten(', '.join(outcomes), 400)}, and --outcome names others."
            )
        return Side(arm, known)
    arm = shorten(text.partition(":")[0].strip())
    raise InputError(f"There is no arm '{arm}'. The arms are {shorten(', '.join(arms), 400)}.")


def _readings(text: str) -> Iterator[tuple[str, str | None]]:
    """An arm's own name may hold a colon."""
    yield text, None
    for colon in reversed(list(re.finditer(":", text))):
        yield text[: colon.start()], text[colon.end() :]


def _named(text: str, names: Iterable[str]) -> str | None:
    alike = [name for name in names if folded(name) == folded(text)]
    return text.strip() if text.strip() in alike else next(iter(alike), None)
