"""What `analyze` and `compare` print."""

import shlex
from collections.abc import Iterator

from farm.audit.analysis.two_audits import TwoAudits
from farm.audit.report.summary import SIMULATED, Summary
from farm.store.steps.quality import Footprint
from farm.store.steps.study import Study


def sentences(summary: Summary, study: Study, *, details: bool = False) -> Iterator[str]:
    """One paragraph an entry; an empty entry is a blank line. `details` gives every estimate."""
    if study.simulated:
        yield from (f"SIMULATED: {SIMULATED}", "")
    yield from (*summary.scope, *summary.arms)
    if summary.descriptions:
        yield from ("", *summary.descriptions)
    yield from _every_estimate(summary) if details else _answers(summary)
    if summary.searches:
        yield from ("", "What happened when accounts searched?")
        yield from (f"  {line}" for line in summary.searches)
    yield from ("", *(f"Note: {note}" for note in summary.caveats))
    if study.footprint:
        yield _footprint(study.footprint, simulated=study.simulated)
    yield ""
    yield from (f"{summary.label}: {verdict.word}. {verdict.text}" for verdict in summary.verdicts)
    if summary.no_verdict:
        yield f"No verdict. {summary.no_verdict}"
    if summary.next_step:
        yield from ("", f"Next: {summary.next_step.command.format(shlex.quote(str(study.path)))}")


def _answers(summary: Summary) -> Iterator[str]:
    """The verdicts themselves come last, where they are still on screen."""
    verdicts = set(map(id, summary.verdicts))
    for answers in summary.sections:
        told = [e for e in answers.estimates if id(e) not in verdicts and not e.within_group]
        if answers.section.incidental:
            told = [e for e in told if e.rejected or (e.check and e.p is not None)]
        if told:
            yield from ("", answers.title)
        for estimate in told:
            mark = f"{summary.label}: {estimate.word}. " if estimate.primary else ""
            yield f"  {mark}{estimate.text}"
    if summary.every_estimate:
        yield from ("", "--details lists every measure.")


def _every_estimate(summary: Summary) -> Iterator[str]:
    for title, estimates in summary.every_estimate:
        yield from ("", title)
        for estimate in estimates:
            word = f" ({estimate.word})" if estimate.word else ""
            yield f"  {estimate.label}{word}: {estimate.text}"


def _footprint(footprint: Footprint, *, simulated: bool) -> str:
    marks = f'{footprint.not_interested:,} "not interested", ' if footprint.not_interested else ""
    return (
        f"Footprint{' (simulated)' if simulated else ''}: {footprint.items:,} items "
        f"({footprint.ads:,} ads), {footprint.minutes:,.0f} minutes on screen, "
        f"{footprint.likes:,} likes, {footprint.bookmarks:,} bookmarks, {marks}"
        f"{footprint.reposts:,} reposts and {footprint.link_copies:,} link copies. Steps with an "
        f"action that failed or is in doubt: {footprint.unconfirmed:,}."
    )


def two_audits_sentences(audits: TwoAudits) -> Iterator[str]:
    yield from (f"A is {audits.a}", f"B is {audits.b}")
    for ratio in audits.ratios:
        yield from ("", f"A: {ratio.details[0].text}", f"B: {ratio.details[1].text}")
    if audits.differences or audits.design:
        yield from ("", "What differs between the audits")
        yield from (
            f"  {name}: {a.rstrip('.')} in A; {b.rstrip('.')} in B."
            for name, (a, b) in audits.differences.items()
        )
    if audits.design:
        yield f"  In B's campaign, {audits.design}."
    yield from ("", *(f"Note: {note}" for note in audits.notes), "")
    yield from (f"Verdict (exploratory): {ratio.word}. {ratio.text}" for ratio in audits.ratios)
