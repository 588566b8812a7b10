"""The findings as `analyze` prints them."""

from collections.abc import Iterator

import numpy as np

from farm.analysis.findings import Findings
from farm.analysis.measures import CLAIMS, MEASURES
from farm.analysis.searches import search_sentences
from farm.analysis.words import goal_words
from farm.report.answers import main_answers, sections
from farm.report.caveats import caveats
from farm.report.results import appendix, exposures, result, results, titled
from farm.report.verdicts import no_verdict, verdict_label, verdicts
from farm.steps.quality import Footprint

SIMULATED = "These are results from a virtual lab, not from a real platform."


def sentences(findings: Findings, *, details: bool = False) -> list[str]:
    """One paragraph an entry; an empty entry is a blank line. `details` gives every measure."""
    study, compared = findings.study, titled(findings)
    lines = [f"SIMULATED: {SIMULATED}", ""] if study.simulated else []
    lines.append(scope(findings))
    if compared:
        lines.append(declaration(findings))
        lines += _every_measure(findings) if details else _summary(findings)
    else:
        lines += ["", *descriptions(findings)]
    if findings.exposure and (details or not compared):
        lines += ["", *(f"{m.label}: {m.text}" for m in exposures(findings))]
    if searched := search_sentences(study):
        lines += ["", "What happened when accounts searched?", *(f"  {line}" for line in searched)]
    lines += ["", *(f"Note: {note}" for note in caveats(findings))]
    if study.footprint:
        lines.append(footprint_sentence(study.footprint, simulated=study.simulated))
    decided = [comparison for _, comparison in compared] if details else findings.comparisons
    found = [verdict for comparison in decided for verdict in verdicts(comparison)]
    last = [f"{verdict_label(findings)}: {verdict.word}. {verdict.text}" for verdict in found]
    return [*lines, "", *(last or [f"No verdict: {no_verdict(findings)}"])]


def _summary(findings: Findings) -> Iterator[str]:
    """One line for each answer that is no verdict. The report also has each group's."""
    verdicts_said = {answer.text for _, answer in main_answers(findings)}
    for section in sections(findings):
        told = [a for a in section.answers if not a.of_group and a.text not in verdicts_said]
        if section.question.incidental:
            told = [answer for answer in told if answer.shown][:1]
        if told:
            yield from ("", section.title, *(f"  {answer.text}" for answer in told))
    for title, comparison in titled(findings)[: len(findings.comparisons)]:
        primary = comparison.contrast.question.primary
        deciding = [o for o in comparison.outcomes if primary in (o.name, MEASURES[o.name].beside)]
        if deciding and comparison.decisions:
            figures = (result(found, comparison.contrast) for found in deciding)
            yield from ("", title, *(f"  {m.label}: {m.text}" for m in figures))
    yield from ("", "--details lists every measure, with its interval and p.")


def _every_measure(findings: Findings) -> Iterator[str]:
    for title, comparison in titled(findings):
        yield from ("", title, *(f"  {m.label}: {m.text}" for m in results(comparison)))
        yield from (f"  {paragraph}" for paragraph in appendix(comparison))


def scope(findings: Findings) -> str:
    return (
        f"Goal: {goal_words(findings.question)}. Each account is summarised over "
        f"{findings.study.schedule.window_words}, without ads and cards."
    )


def declaration(findings: Findings) -> str:
    question, manifest = findings.question, findings.study.manifest
    outcome = f"{CLAIMS[question.primary].title}, at alpha {question.alpha:g}"
    if question.exploratory or manifest is None:
        return f"All of this is exploratory. The verdict is on {outcome}."
    return (
        f"Declared before the first step (digest {manifest.digest[:12]}): the verdict is on "
        f"{outcome}. Every other measure is exploratory."
    )


def descriptions(findings: Findings) -> Iterator[str]:
    for arm in findings.study.arms:
        if rates := [account.rate for account in findings.kept(arm)]:
            spread = f"{len(rates)} accounts, from {min(rates):.1%} to {max(rates):.1%}"
            yield (
                f"{arm}: {np.mean(rates):.1%} of items were on goal "
                f"({spread if len(rates) > 1 else 'one account'})."
            )


def footprint_sentence(footprint: Footprint, *, simulated: bool) -> str:
    marks = f'{footprint.not_interested:,} "not interested", ' if footprint.not_interested else ""
    return (
        f"Footprint{' (simulated)' if simulated else ''}: {footprint.items:,} items "
        f"({footprint.ads:,} ads), {footprint.minutes:,.0f} minutes on screen, "
        f"{footprint.likes:,} likes, {footprint.bookmarks:,} bookmarks, {marks}"
        f"{footprint.reposts:,} reposts and {footprint.link_copies:,} link copies. Steps with an "
        f"action that failed or is in doubt: {footprint.unconfirmed:,}."
    )
