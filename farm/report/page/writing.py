"""Filling in the page, and writing it and its figures."""

import base64
import re
from collections import Counter
from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path

import jinja2
from markupsafe import Markup

from farm import files
from farm.analysis import words
from farm.analysis.accounts import unscored_share
from farm.analysis.findings import Findings
from farm.analysis.texts import examples
from farm.report import terminal
from farm.report.caveats import caveats
from farm.report.page.drawing import Drawing, legible
from farm.report.page.figures import figures
from farm.report.page.method import method, period
from farm.report.results import exposures, results
from farm.report.verdicts import no_verdict, verdict_label, verdicts
from farm.steps.quality import ArmQuality


def write_report(
    findings: Findings,
    out: Path,
    *,
    each: int,
    screenshots: bool = False,
    figures_to: Path | None = None,
) -> list[Path]:
    """Write the page, with `each` examples an arm, and return the SVG files that were asked for."""
    drawings = figures(findings)
    page = _page(findings, drawings, each, screenshots)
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


def _page(findings: Findings, drawings: Sequence[Drawing], each: int, screenshots: bool) -> str:
    study, folder = findings.study, resources.files("farm.report.page")
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: legible(value) if type(value) is str else value,
    )
    environment.filters |= {"figure": _figure, "picture": _picture}
    return environment.from_string((folder / "report.html").read_text("utf-8")).render(
        style=Markup((folder / "report.css").read_text("utf-8")),
        name=study.manifest.campaign.name if study.manifest else study.path.name,
        study=study,
        findings=findings,
        goal=words.goal_words(findings.question),
        period=period(findings),
        simulated=terminal.SIMULATED,
        label=verdict_label(findings),
        verdicts=[verdict for c in findings.comparisons for verdict in verdicts(c)],
        no_verdict=no_verdict(findings),
        scope=terminal.scope(findings),
        declaration=terminal.declaration(findings),
        descriptions=list(terminal.descriptions(findings)),
        comparisons=[(c.contrast, results(c)) for c in findings.comparisons],
        exposures=exposures(findings),
        caveats=caveats(findings),
        drawings=[(d, Markup(d.inline(f"f{i}"))) for i, d in enumerate(drawings)],
        each=each,
        examples=examples(findings, each) if each else [],
        screenshots=screenshots,
        quality=_quality(findings),
        method=method(findings),
    )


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
        rows["Gaps"] = tallied(lambda q: f"{q.gaps:,} ({words.duration(q.gap_s)})")
        rows["Playing unattended"] = tallied(lambda q: words.duration(q.unattended_s))
    events = Counter((event.kind, event.arm) for event in study.events)
    for kind in sorted({kind for kind, _ in events} - {"gap", "unattended"}):
        rows[f"Events: {kind.replace('_', ' ')}"] = [f"{events[kind, arm]:,}" for arm in study.arms]
    return {name: cells for name, cells in rows.items() if set(cells) != {"–"}}
