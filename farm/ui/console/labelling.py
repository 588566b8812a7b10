"""Labelling: the page that gives out links, and the pages that a link opens."""

import shlex

from starlette.responses import Response

from farm.audit.labels import labellers, store
from farm.audit.labels.changing import changing_labels
from farm.audit.labels.draw_sample import SampleRequest, draw_sheet
from farm.audit.labels.labellers import Turn
from farm.audit.labels.sampling import PER_ACCOUNT
from farm.audit.labels.sheet import Sheet, blind_picture
from farm.audit.labels.store import Labeller, Place, read_roster, read_sample
from farm.base.errors import InputError
from farm.ui.console.access import LABELLER
from farm.ui.console.pages import NotFoundError, ShownRun, Visit, go_to, page

_MOST_DEFINITIONS = 100_000


def labellers_page(visit: Visit) -> Response:
    run, key = visit.run, visit.console.key
    sample, roster = read_sample(run.path, run.manifest), read_roster(run.path)
    sheet, labels = _sheet(run) if sample else None, store.stored_labels(run.path)
    link = f"{visit.request.base_url}label?token="
    rows = [
        (one, Turn(sheet, one, labels), link + key.signed("token", f"{LABELLER}-{one.key}"))
        for one in roster.labellers
        if sheet
    ]
    return page(
        "labellers",
        run=run,
        sheet=sheet,
        per_account=sample.per_account if sample else PER_ACCOUNT,
        book=store.read_codebook(run.path, run.manifest),
        rows=rows,
        labelled=len({x.item for x in labels} & {row.item for row in sheet.rows}) if sheet else 0,
        command=f"feedaudit validate {shlex.quote(str(run.path))}",
    )


def draw(visit: Visit) -> Response:
    """Draw the sample as `label` does, or enlarge it, and keep what labellers are told."""
    run, fields = visit.run, visit.fields
    size, definitions = fields.get("per_account", "").strip(), fields.get("definitions", "")
    if not (size.isdecimal() and len(size) < 8 and int(size) >= 5):
        raise InputError("The posts from each account must be a whole number, 5 or more.")
    if len(definitions) > _MOST_DEFINITIONS:
        raise InputError(f"The definitions may have up to {_MOST_DEFINITIONS:,} characters.")
    if not run.finished and read_sample(run.path, run.manifest) is None:
        raise InputError("The sample can be drawn once the run is finished.")
    with changing_labels(run.path) as stored:
        sample, _ = draw_sheet(run.path, stored.manifest, SampleRequest(per_account=int(size)))
        stored.set_sample(sample)
        book = stored.codebook.with_definitions(definitions)
        stored.set_codebook(book.with_sentiment() if "sentiment" in fields else book)
    return go_to(f"{run.url}/labels")


def add(visit: Visit) -> Response:
    run = visit.run
    labellers.add_labeller(run.path, unlabelled="unlabelled" in visit.fields)
    return go_to(f"{run.url}/labels")


def switch_link(visit: Visit) -> Response:
    with changing_labels(visit.run.path) as stored:
        stored.roster.numbered(int(visit.part("number"))).revoked = "off" in visit.fields
    return go_to(f"{visit.run.url}/labels")


def _sheet(run: ShownRun) -> Sheet:
    request = SampleRequest(codebook=store.read_codebook(run.path, run.manifest), in_console=True)
    stamp = (request, run.stamp("manifest.json", f"{store.FOLDER}/{store.SAMPLE}"))
    return run.cached("sheet", stamp, lambda: draw_sheet(run.path, run.manifest, request)[1])


def _holder(visit: Visit) -> tuple[ShownRun, Labeller]:
    """The labeller whose link made this request, and their run."""
    key = visit.request.state.subject.removeprefix(f"{LABELLER}-")
    for run in visit.console.runs.values():
        for labeller in read_roster(run.path).labellers:
            if labeller.key == key and not labeller.revoked:
                return run, labeller
    raise NotFoundError("This link no longer works. Your answers are saved.")


def labelling_page(template: str, visit: Visit) -> Response:
    """The `welcome`, which comes before any post, or the next `item`. Neither names the run."""
    run, labeller = _holder(visit)
    sheet = _sheet(run)
    turn = Turn(sheet, labeller, store.stored_labels(run.path))
    asked = {question: sheet.book.questions[question].asks for question in sheet.questions}
    return page(template, labeller=labeller, sheet=sheet, turn=turn, asked=asked)


def act(visit: Visit) -> Response:
    (run, labeller), fields = _holder(visit), visit.fields
    path, key, sheet, choice = run.path, labeller.key, _sheet(run), fields.get("choice")
    code = next((row.item for row in sheet.rows if row.item == fields.get("item")), None)
    question = next((q for q in sheet.questions if q == fields.get("question")), None)
    answer = next((word for word in store.ANSWER_WORDS if word == choice), None)
    if choice == "undo":
        labellers.undo(path, key, fields.get("last", ""))
    elif choice == "skipped":
        labellers.return_to_skipped(path, key)
    elif choice == "skip" and code:
        labellers.skip(path, key, code)
    elif code and question and answer:
        labellers.answer(path, key, Place(code, "both", question), answer)
    else:
        raise NotFoundError("The sample has no such item or question.")
    return go_to("/label/item")


def picture(visit: Visit) -> Response:
    for row in _sheet(_holder(visit)[0]).rows:
        if row.item == visit.part("code") and (content := blind_picture(row)):
            return Response(content, media_type="image/jpeg")
    raise NotFoundError("There is no such picture.")
