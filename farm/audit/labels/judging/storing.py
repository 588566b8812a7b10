"""A judge's answers, as the labels of one labeller."""

from itertools import count

from farm.audit.labels.changing import StoredLabels
from farm.audit.labels.judging.asking import Asking
from farm.audit.labels.store import REPLIES, Label, Place, SheetLabeller


def store_answers(stored: StoredLabels, asking: Asking) -> list[SheetLabeller]:
    """Returns the other models, whose answers this sets aside: a weak one could outvote it.

    An answer to a question that is now worded otherwise goes, and stays in the log.
    """
    sheet, before = asking.sheet, list(stored.answers.labels)
    own, version = _labeller(stored, asking.model).number, sheet.book.version
    named = {one.number: one for one in stored.roster.from_sheets}
    others = sorted({label.labeller for label in before if label.source == "model"} - {own})
    validation = stored.validation
    for number in others:
        stored.set_aside(number)
    stored.restore(own)
    items = {post.row.item for post in sheet.posts}
    # Of a post that is no longer drawn, an answer stays while its codebook is in force.
    kept = [
        label
        for label in stored.answers.labels
        if label.labeller != own or (label.item not in items and label.codebook == version)
    ]
    new = [
        Label.at(Place(post.row.item, "both", question), own, reply.answer, "model", version)
        for (post, question, _), reply in asking.replies()
        if reply and reply.answer
    ]
    is_same = {*kept, *new} == {*before}
    stored.answers.labels = before if is_same else [*kept, *new]
    stored.validation = validation if is_same else None
    stored.set_sample(sheet.sample)
    stored.set_codebook(sheet.book)
    return [named.get(number, SheetLabeller(number=number)) for number in others]


def _labeller(stored: StoredLabels, model: str) -> SheetLabeller:
    roster, answers = stored.roster, stored.answers
    for one in roster.from_sheets:
        if (one.name, one.files) == (model, [REPLIES]):
            return one
    # An export has answers, and no roster.
    taken = {label.labeller for label in (*answers.labels, *answers.set_aside, *answers.replaced)}
    taken |= {one.number for one in roster.from_sheets} | {one.number for one in roster.labellers}
    number = next(number for number in count(1) if number not in taken)
    roster.from_sheets.append(new := SheetLabeller(number=number, name=model, files=[REPLIES]))
    return new
