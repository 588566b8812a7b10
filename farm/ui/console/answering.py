"""The pages that a labeller's link opens. None names the run, an account, an arm or a score."""

from collections.abc import Mapping
from string import digits

from starlette.responses import Response

from farm.audit.labels import labellers, store
from farm.audit.labels.changing import changing_labels
from farm.audit.labels.draw_sample import SampleRequest, draw_sheet
from farm.audit.labels.labellers import Work
from farm.audit.labels.sheet import Sheet, blind_picture
from farm.audit.labels.store import Labeller, Place, Roster, Sample, item_code, read_roster
from farm.base.errors import FeedauditError
from farm.config.codebook import CodebookQuestion
from farm.ui.console.pages import NotFoundError, ShownRun, Visit, go_to, page

_NOTICES = {
    "replaced": "You had answered that question already, perhaps in another tab. Your new answer "
    "counts, and the earlier one stays on record.",
    "gone": "That post or its question was changed or removed while you were reading it, so your "
    "answer to it was not stored. Please go on with this one.",
    "codebook": "The codebook has changed. Please read it again before you go on.",
    "not-undone": "Nothing was taken back, because you had gone on in another tab. Your last "
    "answer is shown here.",
}


def link_name(run: ShownRun, labeller: Labeller) -> str:
    """Their part of their addresses. A copy of the run has the same key, in another place."""
    return "".join(item_code(part, labeller.key, str(run.path)) for part in range(2))


def roster_of(run: ShownRun) -> Roster:
    stamp = run.stamp(f"{store.FOLDER}/{store.LABELLERS}")
    return run.cached("roster", stamp, lambda: read_roster(run.path))


def sheet_of(run: ShownRun) -> Sheet:
    return _drawn(run)[1]


def _drawn(run: ShownRun) -> tuple[Sample, Sheet]:
    """A judge's answers change what people are asked, and their own answers do not."""
    stamp = run.stamp(f"{store.FOLDER}/{store.ANSWERS}")
    judged = run.cached("judged", stamp, lambda: store.by_models(store.stored_labels(run.path)))
    names = (f"{store.FOLDER}/{name}" for name in (store.SAMPLE, store.CODEBOOKS))
    return run.cached("sheet", (run.stamp("manifest.json", *names), judged), lambda: _draw(run))


def _draw(run: ShownRun) -> tuple[Sample, Sheet]:
    """As with `label`, accounts that began after the draw join the stored sample."""
    request = SampleRequest(in_console=True)
    sample, sheet = draw_sheet(run.path, run.manifest, request)
    if sample != store.read_sample(run.path, run.manifest):
        with changing_labels(run.path) as stored:
            sample, sheet = draw_sheet(run.path, stored.manifest, request)
            stored.set_sample(sample)
    return sample, sheet


def work_of(run: ShownRun) -> Work:
    sample, sheet = _drawn(run)
    return Work(sheet, sample, read_roster(run.path), store.read_answers(run.path))


def _keys(question: CodebookQuestion) -> dict[str, str]:
    """Each choice's key, as far as the digits go."""
    if question.is_yes_or_no:
        return {"yes": "y", "no": "n"}
    if all(choice in [*digits] for choice in question.choices):
        return {choice: choice for choice in question.choices}
    return dict(zip(question.choices, "1234567890", strict=False))


def _link_is_off(visit: Visit) -> NotFoundError:
    unsaved = " What you pressed just now was not stored." * (visit.request.method == "POST")
    return NotFoundError(
        f"This link is turned off.{unsaved} Your earlier answers are saved. To go on, ask whoever "
        "gave you the link."
    )


def _holder(visit: Visit) -> tuple[ShownRun, Labeller]:
    """The labeller whose link made this request, and their run."""
    unreadable = None
    for run in visit.console.runs.values():
        try:
            roster = roster_of(run)
        except (FeedauditError, OSError) as error:
            unreadable = error
            continue
        for labeller in roster.labellers:
            if link_name(run, labeller) == visit.part("link") and not labeller.revoked:
                return run, labeller
    raise unreadable or _link_is_off(visit)


def labeller_page(template: str, visit: Visit) -> Response:
    """The `welcome`, which comes before any post, or the next `item`."""
    run, labeller = _holder(visit)
    if labeller.number in (work := work_of(run)).set_aside:
        raise _link_is_off(visit)
    turn = work.turn(work.roster.numbered(labeller.number))
    asked = work.sheet.book.questions.get(turn.question)
    return page(
        template,
        labeller=labeller,
        home=f"/label/{visit.part('link')}",
        study=f"{run.url}/labels" if visit.request.state.operator else "",
        notice=_NOTICES.get(visit.fields.get("notice", "")),
        work=work,
        turn=turn,
        asked=asked,
        keys=_keys(asked) if asked else {},
    )


def act(visit: Visit) -> Response:
    """Every form may be sent twice without harm, since the page sends again if a save stalls."""
    try:
        notice = _act(*_holder(visit), visit.fields)
    except labellers.OutdatedError:
        notice = "gone"
    except labellers.LinkOffError:
        raise _link_is_off(visit) from None
    return go_to(f"/label/{visit.part('link')}/item{f'?notice={notice}' if notice else ''}")


def _act(run: ShownRun, labeller: Labeller, fields: Mapping[str, str]) -> str:
    """Returns the name of a notice, if one is due."""
    path, key, sheet, item = run.path, labeller.key, sheet_of(run), fields.get("item", "")
    action, version = fields.get("action"), fields.get("codebook", "")
    if action == "undo":
        if not labellers.undo(path, key, fields.get("last", "")):
            return "not-undone"
    elif action == "see-skipped":
        labellers.return_to_skipped(path, key)
    elif action == "skip":
        if any(row.item == item for row in sheet.rows):
            labellers.skip(path, key, item)
    else:
        place = Place(item, "both", fields.get("question", ""))
        if labellers.answer(path, key, place, fields.get("choice", ""), version):
            return "replaced"
    return "" if version == sheet.book.version else "codebook"


def picture(visit: Visit) -> Response:
    for row in sheet_of(_holder(visit)[0]).rows:
        if row.item == visit.part("code") and (content := blind_picture(row)):
            return Response(content, media_type="image/jpeg")
    raise NotFoundError("There is no such picture.")
