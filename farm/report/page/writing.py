"""Filling in the page, and writing it and its figures."""

import base64
import re
from collections import Counter
from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from farm import files
from farm.analysis.accounts import unscored_share
from farm.analysis.examples import examples
from farm.analysis.findings import Findings
from farm.analysis.provenance import CHECKING, DEPARTURES, UNMEASURED, platform, provenance
from farm.analysis.searches import search_sentences
from farm.report import answers, terminal
from farm.report.answers import Section
from farm.report.caveats import caveats
from farm.report.page.drawing import legible
from farm.report.page.figures import Figures, figures
from farm.report.page.method import method, real_dates
from farm.report.results import appendix, exposures, results, titled
from farm.report.verdicts import no_verdict, verdict_label, verdicts
from farm.steps.quality import ArmQuality
from farm.terminal import duration


def write_report(
    findings: Findings,
    out: Path,
    *,
    each: int,
    screenshots: bool = False,
    figures_to: Path | None = None,
) -> list[Path]:
    """Write the page, with `each` examples an arm, and return the SVG files that were asked for."""
    sections = answers.sections(findings)
    drawings = figures(findings, sections)
    page = _page(findings, sections, drawings, each, screenshots)
    out.parent.mkdir(parents=True, exist_ok=True)
    files.write_text(out, page)
    if figures_to is None:
        return []
    figures_to.mkdir(parents=True, exist_ok=True)
    written = []
    for number, drawing in enumerate(drawings, 1):
        name = "-".join(re.findall(r"[a-z0-9]+", drawing.title.casefold()))
        written.append(figures_to / f"{number:02}-{name}.svg")
        files.write_text(written[-1], drawing.svg)
    return written


def _page(
    findings: Findings, sections: Sequence[Section], drawings: Figures, each: int, screenshots: bool
) -> str:
    study, folder = findings.study, resources.files("farm.report.page")
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: legible(value) if type(value) is str else value,
    )
    numbers = {id(drawing): number for number, drawing in enumerate(drawings, 1)}
    environment.filters |= {
        "figure": _figure,
        "picture": _picture,
        "code": _code,
        "sentence": lambda text: text[:1].upper() + text[1:],
        "number": lambda drawing: numbers[id(drawing)],
        "inline": lambda drawing: Markup(drawing.inline(f"f{numbers[id(drawing)]}")),
    }
    name = study.manifest.campaign.name if study.manifest else study.path.name
    heading = [name, platform(study.manifest), real_dates(findings)]
    return environment.from_string((folder / "report.html").read_text("utf-8")).render(
        style=Markup((folder / "report.css").read_text("utf-8")),
        name=name,
        heading=list(filter(None, heading)),
        study=study,
        findings=findings,
        simulated=terminal.SIMULATED,
        question=answers.main_question(findings),
        label=verdict_label(findings),
        answers=answers.main_answers(findings),
        no_verdict=no_verdict(findings),
        descriptions=list(terminal.descriptions(findings)),
        reliability=list(answers.reliability(findings)),
        sections=sections,
        searches=search_sentences(study),
        facts=_facts(findings),
        caveats=caveats(findings),
        scope=terminal.scope(findings),
        declaration=terminal.declaration(findings),
        comparisons=[
            {
                "title": title,
                "verdicts": verdicts(c),
                "results": results(c),
                "appendix": appendix(c),
            }
            for title, c in titled(findings)
        ],
        exposures=exposures(findings),
        drawings=drawings,
        each=each,
        examples=examples(findings, each) if each else [],
        screenshots=screenshots,
        quality=_quality(findings),
        method=method(findings),
    )


def _facts(findings: Findings) -> dict[str, list[str]]:
    """The run's own facts, and what only an analysis can add to them."""
    study = findings.study
    facts = provenance(study.manifest, study.period, (event.kind for event in study.events))
    if study.campaign and findings.question.exploratory:
        facts[DEPARTURES].append("This analysis is not the one that was declared.")
    facts[DEPARTURES] += answers.losses(findings)
    if share := unscored_share([a for a in findings.everyone if not a.lost]):
        facts[UNMEASURED].append(f"The {share:.1%} of the analysed posts that have no score.")
    if findings.trust.errors is None:
        facts[UNMEASURED].append("How often the classifier was wrong: there are no usable labels.")
    if study.integrity.final_hash:
        facts[CHECKING].append(f"The run's final hash is {study.integrity.final_hash}.")
    return {name: lines or ["None was recorded."] for name, lines in facts.items()}


def _code(text: str) -> Markup:
    """What stands between backticks is set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(legible(text)))))


def _figure(value: float | None, form: str = ",") -> str:
    return "–" if value is None else format(value, form)


def _picture(path: Path) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(path.read_bytes()).decode()


def _quality(findings: Findings) -> dict[str, list[str]]:
    """Each row's name, and its cell for each arm. Rows that no arm can fill are left out."""
    study, lost = findings.study, findings.lost

    def tallied(cell: Callable[[ArmQuality], str]) -> list[str]:
        return [cell(study.quality[arm]) if arm in study.quality else "–" for arm in study.arms]

    def share(count: int | None, of: int) -> str:
        return "–" if count is None else f"{count:,} ({count / max(of, 1):.1%})"

    kept = [findings.kept(arm) for arm in study.arms]
    rows = {
        "Accounts analysed": [f"{len(accounts):,}" for accounts in kept],
        "Accounts lost": [f"{len(lost[arm]):,}" for arm in study.arms],
        "Steps": tallied(lambda q: f"{q.steps:,}"),
        "Ads and cards": tallied(lambda q: share(q.steps - q.posts, q.steps)),
        "Analysed posts with no score": [f"{unscored_share(a):.1%}" if a else "–" for a in kept],
        "Late scores": tallied(lambda q: share(q.late, q.posts)),
        "Mean dwell on a post, s": tallied(lambda q: _figure(q.dwell_s, ".1f")),
        "Mean dwell on a skipped post, s": tallied(lambda q: _figure(q.skip_dwell_s, ".1f")),
        "Steps with a failed action": tallied(lambda q: share(q.failed, q.steps)),
        "Steps with an action in doubt": tallied(lambda q: share(q.in_doubt, q.steps)),
    }
    if study.campaign:
        rows["Gaps"] = tallied(lambda q: f"{q.gaps:,} ({duration(q.gap_s)})")
        rows["Playing unattended"] = tallied(lambda q: duration(q.unattended_s))
    events = Counter((event.kind, event.arm) for event in study.events)
    for kind in sorted({kind for kind, _ in events} - {"gap", "unattended"}):
        rows[f"Events: {kind.replace('_', ' ')}"] = [f"{events[kind, arm]:,}" for arm in study.arms]
    return {name: cells for name, cells in rows.items() if set(cells) != {"–"}}
