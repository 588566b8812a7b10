"""The page on which the run's one codebook is edited."""

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

from pydantic import ValidationError
from starlette.responses import Response

from farm.audit.labels.changing import changing_labels
from farm.audit.labels.store import read_codebook
from farm.base.errors import InputError, shorten
from farm.config.campaign import Campaign
from farm.config.codebook import (
    NEGATIVE,
    UNSURE,
    Codebook,
    CodebookQuestion,
    check_fits,
    completed,
    goal_questions,
)
from farm.ui.console.pages import Visit, go_to, page

_PARTS = ("name", "asks", "within", "definition", "choices", "examples", "remove")
_BLANK = dict.fromkeys(_PARTS, "")


def codebook_page(visit: Visit, problem: str = "") -> Response:
    """With a `problem`, the form keeps all that was typed."""
    run = visit.run
    book = read_codebook(run.path, run.manifest)
    stored = [_as_text(name, question) for name, question in book.questions.items()]
    return page(
        "codebook",
        409 if problem else 200,
        run=run,
        book=book,
        problem=problem,
        typed=visit.fields if problem else {"definitions": book.definitions},
        questions=_typed_questions(visit.fields) if problem else [*stored, _BLANK],
        of_goals={*goal_questions(run.manifest.campaign)},
    )


def save(visit: Visit) -> Response:
    try:
        with changing_labels(visit.run.path) as stored:
            book = _edited(stored.codebook, visit.fields, stored.manifest.campaign)
            if stored.codebook.version not in (visit.fields.get("version"), book.version):
                raise InputError(
                    "Someone changed the codebook while you were editing it. Open this page in "
                    "another tab to see their version. If you save again, yours replaces it."
                )
            stored.set_codebook(book)
    except InputError as error:
        return codebook_page(visit, str(error))
    return go_to(f"{visit.run.url}/labels")


def _as_text(name: str, question: CodebookQuestion) -> dict[str, str]:
    """The question's fields in the form. Each choice and each example has one line."""

    def line(choice: str, text: str) -> str:
        return f"{choice}: {' '.join(text.split())}".removesuffix(": ")

    choices = question.choices | ({UNSURE: question.unsure} if question.unsure else {})
    return _BLANK | {
        "name": name,
        "asks": " ".join(question.asks.split()),
        "within": question.within or "",
        "definition": question.definition,
        "choices": "\n".join(line(*choice) for choice in choices.items()),
        "examples": "\n".join(line(c, one) for c, own in question.examples.items() for one in own),
    }


def _typed_questions(fields: Mapping[str, str]) -> list[dict[str, str]]:
    numbers = takewhile(lambda number: f"{number}.name" in fields, count())
    return [
        {part: fields.get(f"{number}.{part}", "").replace("\r\n", "\n").strip() for part in _PARTS}
        for number in numbers
    ]


def _edited(book: Codebook, fields: Mapping[str, str], campaign: Campaign) -> Codebook:
    questions: list[dict[str, object]] = []
    for typed in _typed_questions(fields):
        name = typed["name"]
        if name in book.questions and typed == _as_text(name, book.questions[name]):
            questions.append({name: book.questions[name]})
        elif typed != _BLANK and not typed["remove"]:
            questions.append({name: _as_question(typed)})
    try:
        written = book.with_definitions(fields.get("definitions", "")).changed(questions=questions)
        check_fits(written, campaign)
    except ValidationError as error:
        first = error.errors()[0]
        place = ", ".join(shorten(str(part)) for part in first["loc"][1:3] or first["loc"])
        cause = first.get("ctx", {}).get("error", first["msg"])
        raise InputError(
            f"{place.removesuffix(', [key]') or 'The new question'}: {cause}"
        ) from error
    except ValueError as error:
        raise InputError(str(error)) from error
    return completed(written.with_sentiment() if NEGATIVE in fields else written, campaign)


def _as_question(typed: Mapping[str, str]) -> dict[str, Any]:
    def lines(part: str) -> list[tuple[str, str]]:
        pairs = (line.partition(":") for line in typed[part].split("\n") if line.strip())
        return [(choice.strip(), text.strip()) for choice, _, text in pairs]

    if not typed["name"]:
        raise InputError("The new question needs a short name, such as stance.")
    examples: dict[str, list[str]] = {}
    for choice, text in lines("examples"):
        if not text:
            raise InputError(
                f"{typed['name']}: the example '{shorten(choice)}' lacks its answer. Begin its "
                "line with the answer and a colon."
            )
        examples.setdefault(choice.casefold(), []).append(text)
    return {
        "asks": typed["asks"],
        "definition": typed["definition"],
        "within": typed["within"] or None,
        "choices": [{choice: text} for choice, text in lines("choices")] or None,
        "examples": examples,
    }
