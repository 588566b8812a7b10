"""The findings as `analyze` prints them."""

from collections.abc import Iterator

import numpy as np

from farm.analysis.findings import Findings
from farm.report.caveats import caveats
from farm.report.measures import exposures, measures
from farm.report.verdicts import no_verdict, verdict_label, verdicts
from farm.report.words import goal_words
from farm.steps.quality import Footprint
from farm.study.declaration import OUTCOMES

SIMULATED = "These are results from a virtual lab, not from a real platform."


def sentences(findings: Findings) -> list[str]:
    """One paragraph an entry; an empty entry is a blank line."""
    study = findings.study
    lines = [f"SIMULATED: {SIMULATED}", ""] * study.simulated + [scope(findings)]
    if findings.comparisons:
        lines.append(declaration(findings))
    for comparison in findings.comparisons:
        contrast = comparison.contrast
        sizes = " + ".join(map(str, contrast.sizes))
        lines += ["", f"{contrast.arm} against {contrast.control} ({sizes} accounts)"]
        lines += [f"  {m.label}: {m.text}" for m in measures(findings, comparison)]
    if not findings.comparisons:
        lines += ["", *descriptions(findings)]
    if findings.exposure:
        lines += ["", *(f"{m.label}: {m.text}" for m in exposures(findings))]
    lines += ["", *(f"Note: {note}" for note in caveats(findings))]
    if study.footprint:
        lines.append(footprint_sentence(study.footprint, simulated=study.simulated))
    found = [verdict for c in findings.comparisons for verdict in verdicts(findings, c)]
    last = [f"{verdict_label(findings)}: {verdict.word}. {verdict.text}" for verdict in found]
    return [*lines, "", *(last or [f"No verdict: {no_verdict(findings)}"])]


def scope(findings: Findings) -> str:
    return (
        f"Goal: {goal_words(findings.question)}. Each account is summarised over "
        f"{findings.study.schedule.window_words}, without ads and cards."
    )


def declaration(findings: Findings) -> str:
    question, manifest = findings.question, findings.study.manifest
    outcome = f"{OUTCOMES[question.primary]}, at alpha {question.alpha:g}"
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
    marks = f'{footprint.not_interested:,} "not interested", ' * bool(footprint.not_interested)
    return (
        f"Footprint{' (simulated)' * simulated}: {footprint.items:,} items ({footprint.ads:,} "
        f"ads), {footprint.minutes:,.0f} minutes on screen, {footprint.likes:,} likes, "
        f"{footprint.bookmarks:,} bookmarks, {marks}{footprint.reposts:,} reposts and "
        f"{footprint.link_copies:,} link copies. Steps with an action that failed or is in "
        f"doubt: {footprint.unconfirmed:,}."
    )
