"""Filling in the page, and writing it and its figures."""

import base64
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from farm.audit.analysis.accounts import unscored_share
from farm.audit.analysis.examples import examples
from farm.audit.analysis.findings import Findings
from farm.audit.analysis.provenance import CHECKING, DEPARTURES, UNMEASURED, platform, provenance
from farm.audit.report.page.drawing import legible
from farm.audit.report.page.figures import Figures
from farm.audit.report.page.method import method, real_dates
from farm.audit.report.summary import SIMULATED, Summary
from farm.base import files
from farm.base.terminal import duration
from farm.store.steps.quality import ArmQuality


def write_report(
    findings: Findings,
    out: Path,
    *,
    each: int,
    screenshots: bool = False,
    figures_to: Path | None = None,
) -> list[Path]:
    """Write the page, with `each` examples an arm, and return the SVG files that were asked for."""
    study, summary = findings.study, Summary(findings)
    drawings = Figures(findings, summary.sections)
    manifest, run = study.dataset.manifest, study.dataset.run
    name = manifest.campaign.name if manifest else study.path.name
    page = _TEMPLATES.get_template("report.html").render(
        name=name,
        heading=list(filter(None, [name, platform(run) if run else None, real_dates(findings)])),
        study=study,
        summary=summary,
        simulated=SIMULATED,
        facts=_facts(findings),
        drawings=drawings,
        each=each,
        examples=examples(findings, each) if each else [],
        screenshots=screenshots,
        quality=_quality(findings),
        method=method(findings),
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    files.write_text(out, page)
    if figures_to is None:
        return []
    figures_to.mkdir(parents=True, exist_ok=True)
    written = []
    for drawing in drawings:
        name = "-".join(re.findall(r"[a-z0-9]+", drawing.title.casefold()))
        written.append(figures_to / f"{drawing.number:02}-{name}.svg")
        files.write_text(written[-1], drawing.svg)
    return written


def _facts(findings: Findings) -> dict[str, list[str]]:
    """The run's own facts, and what only an analysis can add to them."""
    study = findings.study
    facts = provenance(study.dataset, study.period, (event.kind for event in study.events))
    if study.campaign and findings.question.exploratory:
        facts[DEPARTURES].append("This analysis is not the one that was declared.")
    if lost := sum(map(len, findings.lost.values())):
        facts[DEPARTURES].append(f"{lost:,} of the accounts did not get far enough to be counted.")
    if share := unscored_share([a for a in findings.main.accounts if not a.lost]):
        facts[UNMEASURED].append(f"The {share:.1%} of the analysed posts that have no score.")
    if findings.main.errors.rates is None:
        facts[UNMEASURED].append("How often the classifier was wrong: there are no usable labels.")
    if final_hash := study.dataset.integrity.final_hash:
        facts[CHECKING].append(f"The final hash is {final_hash}.")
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
        return [cell(q) if (q := study.arm_quality.get(arm)) else "–" for arm in study.arms]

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


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("farm.audit.report", "page"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: legible(value) if type(value) is str else value,
)
_TEMPLATES.filters |= {"figure": _figure, "picture": _picture, "code": _code}
