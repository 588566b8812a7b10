"""The page that leads from a finished run to its verdict: the draw, the labellers, what is left."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from starlette.responses import Response

from farm.audit.labels import labellers
from farm.audit.labels.changing import changing_labels
from farm.audit.labels.draw_sample import SampleRequest, draw_sheet
from farm.audit.labels.labellers import Work
from farm.audit.labels.sampling import PER_ACCOUNT
from farm.audit.labels.store import Labeller, read_codebook, read_sample
from farm.base.errors import InputError
from farm.ui.console.access import LABELLER, is_loopback
from farm.ui.console.answering import link_name, sheet_of, work_of
from farm.ui.console.pages import Visit, go_to, page


def labellers_page(visit: Visit, problem: str = "") -> Response:
    """With a `problem`, the form that was refused keeps what was typed into it."""
    run = visit.run
    sample = read_sample(run.path, run.manifest)
    work = work_of(run) if sample else None
    address = visit.console.label_at or str(visit.request.base_url).removesuffix("/")
    return page(
        "labellers",
        409 if problem else 200,
        run=run,
        problem=problem,
        typed=visit.fields if problem else {},
        work=work,
        rows=list(_rows(visit, work)) if work else [],
        book=read_codebook(run.path, run.manifest),
        address=address,
        only_here=is_loopback(address),
        unencrypted=address.startswith("http:"),
        one_in=labellers.ONE_IN,
        per_account=sample.per_account if sample else PER_ACCOUNT,
    )


def _rows(visit: Visit, work: Work) -> Iterator[dict[str, Any]]:
    """Everyone who has a link or an answer. Only posts are counted, since answers could tell."""
    people = {one.number: one for one in work.roster.labellers}
    names = {one.number: one.name or ", ".join(one.files) for one in work.roster.from_sheets}
    labels = [*work.answers.labels, *work.answers.set_aside]
    for number in sorted({*people, *(label.labeller for label in labels)}):
        person, own = people.get(number), [x for x in labels if x.labeller == number]
        yield {
            "number": number,
            "person": person,
            "title": person.title if person else names.get(number) or f"Labeller {number}",
            "link": person and _link(visit, person),
            "posts": len({label.item for label in own}),
            "sources": {label.source for label in own},
            "set_aside": number in work.set_aside,
        }


def _link(visit: Visit, labeller: Labeller) -> str:
    name = link_name(visit.run, labeller)
    return f"/label/{name}?token={visit.console.key.signed('token', f'{LABELLER}-{name}')}"


def _form(change: Callable[[Visit], str | None]) -> Callable[[Visit], Response]:
    """A form of this page. It leads back here, unless `change` returns another address."""

    @wraps(change)
    def answer(visit: Visit) -> Response:
        try:
            return go_to(change(visit) or f"{visit.run.url}/labels")
        except InputError as error:
            return labellers_page(visit, str(error))

    return answer


@_form
def draw(visit: Visit) -> None:
    """Draw the sample as `label` does, or enlarge it."""
    run, size = visit.run, visit.fields.get("per_account", "").strip()
    if not (size.isdecimal() and len(size) < 8 and int(size) >= 5):
        raise InputError("The posts from each account must be a whole number, 5 or more.")
    if not run.finished and read_sample(run.path, run.manifest) is None:
        raise InputError("The sample can be drawn once the run is finished.")
    with changing_labels(run.path) as stored:
        sample, _ = draw_sheet(run.path, stored.manifest, SampleRequest(per_account=int(size)))
        stored.set_sample(sample)


@_form
def add(visit: Visit) -> str | None:
    fields, myself = visit.fields, "myself" in visit.fields
    labeller = labellers.add_labeller(
        visit.run.path, fields.get("name", ""), every_post="every_post" in fields, operator=myself
    )
    return _link(visit, labeller) if myself else None


@_form
def change(visit: Visit) -> None:
    action, number = visit.fields.get("action"), int(visit.part("number"))
    with changing_labels(visit.run.path) as stored:
        if action == "set-aside":
            stored.set_aside(number)
        elif action == "restore":
            stored.restore(number)
        elif action == "rename":
            name = visit.fields.get("new_name", "")
            labellers.rename(stored.roster, stored.roster.numbered(number), name)
        else:
            stored.roster.numbered(number).revoked = action != "on"


@_form
def settle_skipped(visit: Visit) -> None:
    """Count the posts that were skipped as `unsure`, once no others are left."""
    sheet = sheet_of(visit.run)
    with changing_labels(visit.run.path) as stored:
        if (work := Work(sheet, stored.roster, stored.answers)).only_skipped_are_left:
            stored.answers.labels += work.unsure_for_skipped()
            stored.validation = None
