"""Filling in the page, with its facts and its methods, and writing it and its figures."""

import base64
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from importlib.metadata import version
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from farm.audit.analysis.accounts import count_units, unscored_share
from farm.audit.analysis.declaration import SIDES, declared_effects
from farm.audit.analysis.examples import examples
from farm.audit.analysis.findings import Findings
from farm.audit.analysis.measures import MEASURES
from farm.audit.analysis.provenance import (
    CHECKING,
    DEPARTURES,
    UNMEASURED,
    app_versions,
    dates,
    platform,
    provenance,
)
from farm.audit.analysis.words import arm_sentence, quoted
from farm.audit.report.page.drawing import legible
from farm.audit.report.page.figures import Figures
from farm.audit.report.summary import SIMULATED, Summary
from farm.base import files
from farm.base.errors import counted
from farm.base.inputs import limits
from farm.base.inputs.text import read_bytes
from farm.base.terminal import duration
from farm.config.campaign import Campaign
from farm.config.digest import portable_model
from farm.config.judge import judged_words
from farm.config.phases import Phase
from farm.store.manifest import Manifest
from farm.store.masking import numbered
from farm.store.outputs import Output, OutputFile
from farm.store.steps.quality import ArmQuality


class ReportFiles:
    """Where a report and its `figures` go. Both places are checked at once."""

    def __init__(self, page: Path, figures: Path | None = None, *, force: bool = False) -> None:
        self.page = OutputFile(page, "report", (".html", ".htm"), force=force)
        self.figures = None
        if figures:
            self.figures = Output(figures, ["[0-9][0-9]-*.svg"], "figure", "figures", force)
            self.figures.check()

    def write(self, page: str, drawings: Mapping[str, str]) -> list[Path]:
        """Return the figures' files. Nothing appears until all of it is on disk."""
        with self.page.writing() as draft:
            draft.write_bytes(files.encoded(page))
            if self.figures is None:
                return []
            with self.figures.writing() as folder:
                for name, svg in drawings.items():
                    (folder / name).write_bytes(files.encoded(svg))
        return [self.figures.folder / name for name in drawings]


def write_report(
    findings: Findings, places: ReportFiles, *, each: int = 0, screenshots: bool = False
) -> list[Path]:
    """Write the page, with `each` examples an arm, and return the SVG files that were asked for."""
    return places.write(*render_report(findings, each=each, screenshots=screenshots))


def render_report(
    findings: Findings, *, each: int = 0, screenshots: bool = False
) -> tuple[str, dict[str, str]]:
    """The page, and each figure's SVG under a name for its file."""
    study, findings = findings.study, copy(findings)
    manifest, run = study.dataset.manifest, study.dataset.run
    if not manifest or manifest.kind == "import":
        findings.aliases = numbered("account", {feed.account for feed in study.feeds})
    summary = Summary(findings, quotes=bool(each))
    drawings = Figures(findings, summary)
    name = manifest.campaign.name if manifest else study.path.name
    page = TEMPLATES.get_template("report.html").render(
        name=name,
        heading=list(filter(None, [name, platform(run) if run else None, real_dates(findings)])),
        study=study,
        called=findings.called,
        summary=summary,
        simulated=SIMULATED,
        scored=not findings.question.categories,
        facts=_facts(findings),
        drawings=drawings,
        each=each,
        examples=examples(findings, each) if each else [],
        screenshots=screenshots,
        quality=_quality(findings),
        method=method(findings),
    )
    named = {
        f"{one.number:02}-{'-'.join(re.findall('[a-z0-9]+', one.title.casefold()))}.svg": one.svg
        for one in drawings
    }
    return page, named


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
    if findings.question.categories:
        facts[UNMEASURED].append("How often the given categories were wrong.")
    elif findings.main.errors.rates is None:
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
    screenshot = read_bytes(path, limit=limits.SCREENSHOT_BYTES)
    return "data:image/jpeg;base64," + base64.b64encode(screenshot).decode()


def _quality(findings: Findings) -> list[list[str]]:
    """Each row's name, and then its cell for each arm. Rows that no arm can fill are left out."""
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
    if not study.dataset.has_ads:
        del rows["Ads and cards"]
    if findings.question.categories:
        del rows["Analysed posts with no score"]
    if study.campaign:
        rows["Gaps"] = tallied(lambda q: f"{q.gaps:,} ({duration(q.gap_s)})")
        rows["Playing unattended"] = tallied(lambda q: duration(q.unattended_s))
    events = Counter((event.kind, event.arm) for event in study.events)
    for kind in sorted({kind for kind, _ in events} - {"gap", "unattended"}):
        rows[f"Events: {kind.replace('_', ' ')}"] = [f"{events[kind, arm]:,}" for arm in study.arms]
    return [[name, *cells] for name, cells in rows.items() if set(cells) != {"–"}]


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("farm.audit.report", "page"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: legible(value) if type(value) is str else value,
)
TEMPLATES.filters |= {"figure": _figure, "picture": _picture, "code": _code}


def real_dates(findings: Findings) -> str | None:
    """A virtual lab's clock tells no real date."""
    return None if findings.study.simulated else dates(findings.study.period)


def method(findings: Findings) -> str:
    dataset = findings.study.dataset
    sentences = [*_design(findings, dataset.run)] if dataset.run else [_from_elsewhere(findings)]
    if dataset.manifest and not findings.question.categories:
        sentences += _scoring(findings, dataset.manifest)
    if held := dataset.selection.selection:
        sentences.append(f"Only {held} entered this analysis.")
    return " ".join([*sentences, *_analysis(findings)])


def _from_elsewhere(findings: Findings) -> str:
    study, simulated = findings.study, "simulated " if findings.study.simulated else ""
    when = f", dated {days} (UTC)" if (days := real_dates(findings)) else ""
    if len(study.arms) == 1:
        what = f"another tool's {simulated}logs" if study.dataset.imported else f"{simulated}steps"
        return f"We analysed {what} of {counted(len(study.feeds), 'account')}{when}."
    accounts = f"{len(study.feeds):,} accounts in the arms {', '.join(study.arms)}"
    if not study.dataset.imported:
        judged = "categorised" if findings.question.categories else "scored"
        return (
            f"We analysed a table of {simulated}steps from {accounts}. It does not record how "
            f"accounts were assigned or how items were {judged}."
        )
    return (
        f"We analysed another tool's {simulated}logs of {accounts}{when}. We did not assign the "
        "accounts to arms, and the logs do not show whether that was done at random."
    )


def _design(findings: Findings, manifest: Manifest) -> Iterator[str]:
    campaign = manifest.campaign
    where = "a simulated recommender" if findings.study.simulated else platform(manifest)
    if not findings.study.simulated and (versions := app_versions(manifest)):
        where += f" (version {versions})"
    labs = len({assignment.lab for assignment in manifest.plan})
    within = f"within each of {labs} labs" if labs > 1 else "within one lab"
    if (waves := max(assignment.wave for assignment in manifest.plan)) > 1:
        within += f", each of up to {waves} waves"
    if campaign.compare_groups:
        within += f" and each value of {campaign.compare_groups}"
    if findings.study.groups_allotted:
        within += ", which was itself allotted at random"
    several = len(campaign.arms) > 1
    assigned = f", assigned to arms at random {within} (seed {campaign.seed})" * several
    yield f"We audited {where} with {counted(len(manifest.plan), 'automated account')}{assigned}."
    if days := real_dates(findings):
        yield f"Their steps are dated {days} (UTC)."
    if findings.study.interim:
        yield "These are interim figures, from only part of the study."
    phases = (_phase(phase, campaign) for phase in campaign.phases)
    yield f"Each was to go through {', then '.join(phases)}."
    yield from (arm_sentence(campaign, arm) for arm in campaign.arms)
    if judged := campaign.judged_arms:
        qualities = findings.study.arm_quality.values()
        replies = sum((Counter(quality.judged) for quality in qualities), Counter[str]())
        yield (
            f"To steer, {_accounts_in(judged, campaign)} asked a language model, "
            f"{portable_model(campaign.judge.model) if campaign.judge else 'the judge'}, whether a "
            f"post was on topic, if it scored above {campaign.classifier.judge_above:g}. The model "
            f"saw only the post's text, and changed no stored score. Its replies: "
            f"{judged_words(replies)}."
        )
    cuts = {arm: campaign.steering_goal(arm).topic_threshold for arm in campaign.arms}
    for above in sorted(set(filter(None, cuts.values())) - {campaign.analysis.threshold}):
        strict = [arm for arm in cuts if cuts[arm] == above]
        yield (
            f"{'Without its yes or no' if judged else 'To steer'}, "
            f"{_accounts_in(strict, campaign)} took a post to be on topic only if it scored "
            f"above {above:g}. That threshold was fixed before the first step."
        )
    yield f"Every {'arm' if several else 'account'} looked at each item for {campaign.look_s:g} s."


def _accounts_in(arms: Sequence[str], campaign: Campaign) -> str:
    return f"accounts in {quoted(arms)}" if len(campaign.arms) > 1 else "the accounts"


def _scoring(findings: Findings, manifest: Manifest) -> Iterator[str]:
    campaign, topic = manifest.campaign, findings.question.topic
    if findings.study.dataset.imported and not manifest.models:
        if findings.question.rescored:
            used = " and ".join(campaign.classifier.for_a_topic_alone().text_models(topic).values())
            yield f"Their text was scored for '{topic}' with {used}."
        else:
            yield "The scores came with the logs."
        return
    models = {f"{m.name} (revision {m.revision[:12]})": None for m in manifest.models.values()}
    read = ["Captions", *(sense.name.replace("_", " ") for sense in campaign.read_senses)]
    text = " and ".join(read).replace("picture", "pictures")
    yield f"{text} were scored with {' and '.join(models) or campaign.classifier.text_model}."
    if (precision := manifest.recipe.get("precision")) and campaign.classifier.text_models(topic):
        whose = "arm" if len(campaign.arms) > 1 else "account"
        yield f"The text models had the same precision for every {whose}: {precision}."
    weights = manifest.recipe.get("three_way")
    yield from filter(None, (campaign.classifier.fitted(n, weights) for n in manifest.hypotheses))
    yield from campaign.scorer_limits()
    if findings.question.rescored:
        yield f"They were afterwards scored again for the topic '{findings.question.topic}'."
        if (scorer := campaign.classifier.scorer) and not campaign.is_own_topic(topic):
            yield scorer.not_for(campaign.goal.topic, topic)


def _phase(phase: Phase, campaign: Campaign) -> str:
    if phase.until:
        rule = phase.until
        return (
            f"a drive of {rule.at_least:,} to {phase.steps:,} steps that ended once "
            f"{rule.on_goal} of the last {rule.of_last} items were on goal"
        )
    does = phase.kind.does
    marking = [arm for arm in campaign.arms if campaign.exit_by(arm) == "not_interested"]
    if marking and "by" in phase.kind.keys:
        whose = "" if len(marking) == len(campaign.arms) else f" in {' and '.join(marking)}"
        does = f'marking on-goal items "not interested"{whose}, and otherwise skipping'
    return f"{phase.steps:,} steps of {phase.name} ({does})"


def _analysis(findings: Findings) -> Iterator[str]:
    study, question = findings.study, findings.question
    lost, accounts = sum(map(len, findings.lost.values())), findings.main.accounts
    alone, shared = len(study.arms) == 1, (units := count_units(accounts)) < len(accounts)
    if question.categories:
        yield "Each post's category came with the data."
    else:
        threshold = f"a score threshold of {question.goal.threshold:g}"
        yield f"The goal was {question.goal_words()}, at {threshold}."
    each = "Each account was" if shared else "The account was the unit of analysis,"
    yield (
        f"{each} summarised over "
        f"{study.schedule.window_words}{' without ads and cards' * study.dataset.has_ads}; "
        f"{lost or 'none'} of "
        f"{len(accounts):,} {'was' if lost < 2 else 'were'} lost."
    )
    if shared:
        yield (
            f"The accounts came from {counted(units, 'independent unit')}. Figures are means "
            "over accounts, but their uncertainty is that of the units."
        )
    yield (
        "A plain share is the mean of the accounts' shares. Its 95% interval is Korn and "
        "Graubard's, from the variation between accounts, and is widened for skew."
    )
    if not any(e.p is not None for c in findings.comparisons for e in c.estimates):
        why = "The design allows no test" if findings.comparisons else "No arms were compared"
        yield from [] if alone else [f"{why}, so the figures only describe."]
    else:
        blocks = "the blocks in which they were assigned" if study.campaign else "their blocks"
        but = ", but comparisons of groups have t-tests" if len(study.groups) > 1 else ""
        if question.factors:
            but = but or ", but interactions have t-tests"
            yield (
                f"The primary outcome was {MEASURES[question.primary].title}, at alpha "
                f"{question.alpha:g}, {SIDES[question.direction]}. "
                f"{declared_effects(question.factors)}"
            )
        if question.control is not None:
            against = f"against the arm {question.control}"
            if question.pairs:
                against = "in the named pairs of arms"
            yield (
                f"The primary outcome was {MEASURES[question.primary].title} {against}, "
                f"at alpha {question.alpha:g}, {SIDES[question.direction]}."
            )
        yield (
            f"P-values come from permuting {'units' if shared else 'accounts'} within "
            f"{blocks}{but}. They test that the treatment changed nothing. Holm's method adjusts "
            "the primary comparisons, with those on tracked topics, as one family, and the "
            "exploratory ones as another."
        )
        if any(c.design and c.design.needs_welch for c in findings.comparisons):
            yield (
                "Where arms have their own outcomes, or the arm with fewer units has the larger "
                "ones, p is the larger of that and the p of Welch's t-test."
            )
    if question.exploratory or (run := study.dataset.run) is None:
        yield "This analysis was not declared in advance, and is exploratory."
    else:
        yield f"The analysis was fixed before the first step (SHA-256 {run.digest})."
        if (digest := run.full_digest) not in (None, run.digest):
            yield f"With its defaults, models and recipe, its SHA-256 is {digest}."
    if study.dataset.integrity.status == "verified":
        final = study.dataset.integrity.final_hash
        yield f"The steps are as they were recorded{f' (final hash {final})' if final else ''}."
    labels, errors = findings.main.errors.labels, findings.main.errors.rates
    if findings.main.confirmed and labels:
        whole = findings.main.confirmed.all_drawn
        which = "the highest-scored posts" if whole else "a weighted sample of the flagged posts"
        yield (
            f"{len(labels.sample.due):,} distinct posts were drawn, and labelled blind to "
            f"{'score' if alone else 'arm and score'}: {which}{' of all arms' * (not alone)}, "
            "and others at random. Only the former can count as confirmed."
        )
        if labels.checked and (check := labels.sample.check):
            models = ", ".join(filter(None, check.judges.values()))
            yield (
                f"A judge model{models and f', {models},'} answered first (model-labelled). "
                "People then labelled "
                f"{len(labels.sample.for_people):,} of the posts without seeing its answers: those "
                "that it left unanswered, and a weighted random sample of the rest. Their labels "
                "correct its answers."
            )
    if labels and errors:
        kind = "model-labelled" if labels.model_labelled else "labelled"
        kind = f"partly {kind}" if labels.mixed else kind
        yield f"The classifier was checked against {errors.items:,} {kind} posts."
    elif not question.categories:
        yield "The classifier was not validated for this topic, so rates are as classified."
    yield f"The analysis used feedaudit {version('feedaudit')}."
