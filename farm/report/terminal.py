"""The findings as `analyze` prints them."""

from collections.abc import Iterator

import numpy as np

from farm.analysis.findings import Findings
from farm.analysis.measures import CLAIMS
from farm.analysis.words import goal_words
from farm.report.caveats import caveats
from farm.report.results import exposures, results
from farm.report.verdicts import no_verdict, verdict_label, verdicts
from farm.steps.quality import Footprint

SIMULATED = "These are results from a virtual lab, not from a real platform."


def sentences(findings: Findings) -> list[str]:
    """One paragraph an entry; an empty entry is a blank line."""
    study = findings.study
    lines = [f"SIMULATED: {SIMULATED}", ""] if study.simulated else []
    lines.append(scope(findings))
    if findings.comparisons:
        lines.append(declaration(findings))
    for comparison in findings.comparisons:
        contrast = comparison.contrast
        sizes = " + ".join(map(str, contrast.sizes))
        lines += ["", f"{contrast.arm} against {contrast.control} ({sizes} accounts)"]
        lines += [f"  {m.label}: {m.text}" for m in results(comparison)]
    if not findings.comparisons:
        lines += ["", *descriptions(findings)]
    if findings.exposure:
        lines += ["", *(f"{m.label}: {m.text}" for m in exposures(findings))]
    lines += ["", *(f"Note: {note}" for note in caveats(findings))]
    if study.footprint:
        lines.append(footprint_sentence(study.footprint, simulated=study.simulated))
    found = [verdict for c in findings.comparisons for verdict in verdicts(c)]
    last = [f"{verdict_label(findings)}: {verdict.word}. {verdict.text}" for verdict in found]
    return [*lines, "", *(last or [f"No verdict: {no_verdict(findings)}"])]


def scope(findings: Findings) -> str:
    return (
        f"Goal: {goal_words(findings.question)}. Each account is summarised over "
        f"{findings.study.schedule.window_words}, without ads and cards."
    )


def declaration(findings: Findings) -> str:
    question, manifest = findings.question, findings.study.manifest
    outcome = f"{CLAIMS[question.primary].title}, at alpha {question.alpha:g}"
    if question.exploratory or manifest is None:
        lead = f"All of this is exploratory. The verdict is on {outcome}."
    else:
        lead = (
            f"Declared before the first step (digest {manifest.digest[:12]}): the verdict is on "
            f"{outcome}. Every other measure is exploratory."
        )
    return f"{lead} An adjusted p allows for the number of measures, by Holm's method."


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
