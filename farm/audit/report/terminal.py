"""What `analyze` prints."""

import shlex
from collections.abc import Iterator

from farm.audit.report.share_tables import TextTable
from farm.audit.report.summary import SIMULATED, Summary
from farm.base.errors import shorten
from farm.base.terminal import columns
from farm.store.steps.quality import Footprint
from farm.store.steps.study import Study

_COLUMNS_ACROSS = 3


def sentences(summary: Summary, study: Study, *, details: bool = False) -> Iterator[str]:
    """One paragraph an entry; an empty entry is a blank line. `details` gives every estimate."""
    if study.simulated:
        yield from (f"SIMULATED: {SIMULATED}", "")
    if summary.described:
        yield from (summary.question, "")
    yield from (*summary.scope, *summary.arms)
    yield from _every_estimate(summary) if details else _answers(summary)
    yield from _shares(summary, details=details)
    if summary.searches:
        yield from ("", "What happened when accounts searched?")
        yield from (f"  {line}" for line in summary.searches)
    yield from ("", *(f"Note: {note}" for note in summary.caveats))
    if study.footprint:
        yield _footprint(study.footprint, simulated=study.simulated)
    yield ""
    yield from (headline + rest for headline, rest in summary.quoted)
    yield from (f"{summary.label}: {verdict.word}. {verdict.text}" for verdict in summary.verdicts)
    for table in summary.effects:
        yield from ("", f"{table.title}:", *(f"  {r}" for r in columns(table.header, table.rows)))
    if summary.no_verdict:
        yield f"No verdict. {summary.no_verdict}"
    if summary.next_step:
        if not summary.verdicts:
            yield from ("", summary.next_step.reason)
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


def _shares(summary: Summary, *, details: bool) -> Iterator[str]:
    """Without `details`, only the first few outcomes have a course, and only by day a table."""
    if len(summary.share_table.rows) > len(summary.quoted):
        yield from _table(summary.share_table)
    for course in summary.courses:
        tables = course.tables if details else course.tables[:3] * (course.scale.by == "day")
        if tables or course.sentences:
            yield from ("", course.title, f"  {course.scale.note}")
        yield from (f"  {line}" for line in course.sentences)
        for table in tables:
            yield from _table(table)
    if summary.missing_courses and (details or summary.described):
        yield from ("", *summary.missing_courses)
    if summary.every_estimate and not details:
        yield from ("", "--details lists every measure, and each share's course.")


def _table(table: TextTable) -> Iterator[str]:
    """A wide table is printed in parts, each with its first columns."""
    yield from ("", f"{table.title}:")
    for start in range(table.keys, len(table.header), _COLUMNS_ACROSS):
        header, *rows = (
            [shorten(cell, 30) for cell in row[: table.keys] + row[start : start + _COLUMNS_ACROSS]]
            for row in (table.header, *table.rows)
        )
        yield from [""] * (start > table.keys)
        yield from (f"  {line}" for line in columns(header, rows))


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
