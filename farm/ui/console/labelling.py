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
from farm.audit.labels.store import Labeller, read_codebook, read_sample, stored_labels
from farm.audit.labels.votes import unfinished
from farm.base.errors import FeedauditError, InputError
from farm.store.manifest import FILE_NAME
from farm.ui.console.access import LABELLER, is_loopback
from farm.ui.console.answering import link_name, sheet_of, work_of
from farm.ui.console.pages import ShownRun, Visit, go_to, page
from farm.ui.console.pathways import summary_of


def labellers_page(visit: Visit, problem: str = "") -> Response:
    """With a `problem`, the form that was refused keeps what was typed into it."""
    run, work, typed = visit.run, None, visit.fields if problem else {}
    sample, analysis = read_sample(run.path, run.manifest), run.manifest.campaign.analysis
    status = 409 if problem else 200
    try:
        work = work_of(run) if sample else None
        sample = work.sample if work else sample
    except InputError as error:
        problem = problem or str(error)
    # The analysis waits until labelling is over, since it is slow.
    step = summary_of(run).next_step if work and not work.left and not run.blind else None
    total = sample and sample.asked_of_people
    usual = sample and sample.check and sample.check.rounds[0]
    address = visit.console.label_at or str(visit.request.base_url).removesuffix("/")
    return page(
        "labellers",
        status,
        run=run,
        problem=problem,
        typed=typed,
        sample=sample,
        work=work,
        next_step=step,
        rows=list(_rows(visit, work)) if work else [],
        book=read_codebook(run.path, run.manifest),
        address=address,
        only_here=is_loopback(address),
        one_in=labellers.ONE_IN,
        by_account=analysis.primary == "corrected" and not total,
        per_account=(sample and sample.per_account) or PER_ACCOUNT,
        total=(step and step.total) or (total or 0) + (usual or analysis.labels),
    )


def awaits_labels(run: ShownRun) -> bool:
    """Whether the posts to confirm have yet to be drawn or labelled. It needs no analysis."""

    def check() -> bool:
        manifest, sample = run.manifest, read_sample(run.path, run.manifest)
        if manifest.campaign.analysis.primary == "amplification" and manifest.chose_flags:
            return False
        if sample is None:
            return not manifest.imported or manifest.imported.goal_stated
        labels, _ = sample.parted(stored_labels(run.path))
        left = unfinished(labels, read_codebook(run.path, manifest), sample.for_people)
        return bool(sample.total and left and (not manifest.erasures or work_of(run).left))

    try:
        return run.cached("awaits", (run.stamp(FILE_NAME), run.labels), check)
    except (FeedauditError, OSError):
        # The labelling page says what is wrong.
        return False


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
    """Draw the posts as `label` does, or add a round."""
    run, by_account = visit.run, "per_account" in visit.fields
    size = visit.fields.get("per_account" if by_account else "total", "").strip()
    least = 5 if by_account else 10
    if not (size.isdecimal() and len(size) < 10 and int(size) >= least):
        raise InputError(f"The number of posts must be a whole number, {least} or more.")
    request = SampleRequest(per_account=int(size)) if by_account else SampleRequest(total=int(size))
    with changing_labels(run.path) as stored:
        if not (run.finished or stored.sample):
            raise InputError("The posts can be drawn once the run is finished.")
        if stored.sample and int(size) < (drawn := stored.sample.asked_of_people or 0):
            raise InputError(f"{drawn:,} posts are drawn already, and that number can only grow.")
        sample, _ = draw_sheet(run.path, stored.manifest, request)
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
        assert stored.sample
        if (
            work := Work(sheet, stored.sample, stored.roster, stored.answers)
        ).only_skipped_are_left:
            stored.answers.labels += work.unsure_for_skipped()
            stored.validation = None
