"""The whole analysis: its questions, all that is exploratory, and each estimate's verdict."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from farm.audit.analysis import fragility
from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.contrast import Contrast, Outcome, Scope
from farm.audit.analysis.estimate import Estimate, adjust
from farm.audit.analysis.measure import Measure
from farm.audit.analysis.measures import MEASURES, PRIMARIES, groups, leaving
from farm.audit.analysis.measures.amplification import of_flags
from farm.audit.analysis.question import Overrides, Question, resolve_analysis
from farm.audit.analysis.rescoring import rescored_for
from farm.audit.analysis.searches import searching_remarks
from farm.audit.analysis.words import bounds_words, sentence
from farm.base.errors import InputError, shorten, suggest
from farm.config.campaign import compared_arms
from farm.config.classifier import read_detector
from farm.store.steps.dataset import open_dataset
from farm.store.steps.study import Study, read_study

_NO_VERDICT_WORDS = ("higher", "lower")


class Findings:
    """Every estimate of one analysis, judged and put into words.

    `comparisons` are on each arm's own goal, and `exposure` compares the control's groups.
    `every_comparison` has each once, though a tracked topic may be an arm's own goal.
    """

    def __init__(self, study: Study, question: Question) -> None:
        _check_primary(question.primary, study, question.direction)
        self.main = Outcome.of(study, question)
        self.study, self.question = self.main.study, question
        self._own_outcomes = arm_outcomes(self.main)
        own, tracked = against_control(self.main, self._own_outcomes)
        self.comparisons = _measured([*own, *self._between_other_arms()])
        self.tracked = {name: _measured(contrasts) for name, contrasts in tracked.items()}
        untreated = study.arms[0] if len(study.arms) == 1 else question.control
        self.exposure = _measured(groups.exposures(self.main, untreated) if untreated else ())
        everything = chain(self.comparisons, *self.tracked.values(), self.exposure)
        self.every_comparison = list(dict.fromkeys(everything))
        _conclude(self.every_comparison)
        for estimate in (e for contrast in self.exposure for e in contrast.estimates):
            estimate.arm, estimate.control = untreated or "", None
        self.verdicts = [verdict for contrast in self.comparisons for verdict in contrast.verdicts]

    def _between_other_arms(self) -> Iterator[Contrast]:
        study, control = self.study, self.question.control
        for baseline in (arm for arm in study.following if arm != control):
            for arm in compared_arms(study.arms, baseline, study.campaign):
                yield Contrast(arm, baseline, self.outcome_of(arm), "following")
        for arm, rival in leaving.rival_arms(study):
            if control not in (arm, rival):
                yield Contrast(arm, rival, self.outcome_of(arm), "way out")

    def outcome_of(self, arm: str) -> Outcome:
        """An arm's own goal, or else the campaign's."""
        return self._own_outcomes.get(arm, self.main)

    def accounts(self, arm: str) -> list[AccountSummary]:
        """All of an arm's accounts, judged by the arm's goal. None, if the steps were changed."""
        everyone = [] if self.study.failure else self.outcome_of(arm).accounts
        return [account for account in everyone if account.feed.arm == arm]

    def kept(self, arm: str) -> list[AccountSummary]:
        return [account for account in self.accounts(arm) if not account.lost]

    @property
    def lost(self) -> dict[str, list[str]]:
        return {
            arm: [account.feed.account for account in self.accounts(arm) if account.lost]
            for arm in self.study.arms
        }


def analyse(
    source: Any,
    *,
    steps: int | None = None,
    topic_mode: str | None = None,
    detector: Path | None = None,
    **changes: Any,
) -> Findings:
    """Read a dataset and analyse it, with the options of `analyze`. `changes` are `Overrides`."""
    if taught := read_detector(detector) if detector else None:
        changes["topic"] = [taught.topic, *(changes.get("topic") or ())]
    overrides = Overrides(**changes)
    if overrides.primary is not None:
        _check_primary(overrides.primary)
    study = read_study(open_dataset(source), drive_steps=steps)
    question = resolve_analysis(study, overrides)
    return Findings(rescored_for(study, overrides.topics, topic_mode, taught), question)


def _check_primary(name: str, study: Study | None = None, direction: str = "both") -> None:
    """For the flag: its spelling before the steps are read, and then what the study holds."""
    if name not in PRIMARIES:
        raise InputError(f"--primary: '{shorten(name)}' is unknown. {suggest(name, PRIMARIES)}")
    if study and (needed := PRIMARIES[name].needs(study.schedule, len(study.groups) > 1)):
        raise InputError(f"--primary {name} needs {needed}, and {study.path} has none.")
    if direction != "both" and not PRIMARIES[name].sides:
        raise InputError(f"--direction: the outcome {name} has no direction.")


def _measured(contrasts: Iterable[Contrast]) -> list[Contrast]:
    """Those with any estimate, each given its own: for all accounts, and then for each group."""
    for contrast in (contrasts := list(contrasts)):
        contrast.estimates = [
            estimate
            for measure in MEASURES.values()
            for own in (contrast, *contrast.groups.values())
            if own.scope in measure.scopes
            for estimate in measure.with_refusals(own)
        ]
    return [contrast for contrast in contrasts if contrast.estimates]


def _conclude(contrasts: list[Contrast]) -> None:
    """One estimate's text may quote another's, so all are judged before any is told."""
    every = [
        (estimate, contrast.groups[estimate.group or ""] if estimate.within_group else contrast)
        for contrast in contrasts
        for estimate in contrast.estimates
    ]
    adjust(estimate for estimate, _ in every if not (estimate.primary or estimate.check))
    for step in (judge, tell):
        for estimate, contrast in every:
            step(estimate, MEASURES[estimate.measure], contrast)


def arm_outcomes(main: Outcome) -> dict[str, Outcome]:
    """The outcome of each arm that has a goal of its own. Arms with the same goal share one."""
    made: dict[object, Outcome] = {}
    outcomes = {arm: main.for_goal(goal) for arm, goal in main.question.arm_goals.items()}
    return {arm: made.setdefault(own.question.key, own) for arm, own in outcomes.items()}


def against_control(
    main: Outcome, own_outcomes: dict[str, Outcome]
) -> tuple[list[Contrast], dict[str, list[Contrast]]]:
    """Each treated arm against the control: on its own goal, and on each tracked one.

    These are the study's questions, so Holm's method adjusts their outcomes as one family. A
    question that is asked twice counts once.
    """
    study, question = main.study, main.question
    if (control := question.control) is None:
        return [], {}
    arms = compared_arms(study.arms, control, study.campaign)
    made: dict[object, Contrast] = {}

    def contrast(arm: str, outcome: Outcome, scope: Scope) -> Contrast:
        return made.setdefault((arm, outcome.question.key), Contrast(arm, control, outcome, scope))

    own = [contrast(arm, own_outcomes.get(arm, main), "own") for arm in arms]
    tracked = {}
    for name, goal in question.tracked.items():
        outcome = main.for_goal(goal, name, primary="amplification", direction="both")
        tracked[name] = [contrast(arm, outcome, "tracked") for arm in arms]
    adjust(e for each in made.values() for e in MEASURES[each.question.primary].of(each))
    return own, tracked


def verdicts_on(contrast: Contrast) -> list[Estimate[Any]]:
    """Only its primary estimates, judged but not put into words. That is much quicker."""
    measure = MEASURES[contrast.question.primary]
    for estimate in (estimates := measure.with_refusals(contrast)):
        judge(estimate, measure, contrast)
    return estimates


def judge(estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast) -> None:
    """Give the estimate its word. An exploratory one is judged as strictly as a primary one."""
    if estimate.check:
        return
    contrast = contrast.with_direction(contrast.question.direction if estimate.primary else "both")
    estimate.refusal = _refusal(estimate, measure, contrast)
    estimate.word, estimate.causes = _word(estimate, measure, contrast)
    estimate.rejected = estimate.word in (measure.verdicts or _NO_VERDICT_WORDS)


def _word(
    estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast
) -> tuple[str, tuple[str, ...]]:
    """The verdict, and the causes for which it is no firmer."""
    if contrast.study.interim and not contrast.study.failure:
        return "interim", ()
    if estimate.refusal:
        return "none", ()
    if _significant(estimate, contrast):
        if cause := measure.contradiction(estimate, contrast):
            return "contradicted", (cause,)
        word = (measure.verdicts or _NO_VERDICT_WORDS)[estimate.direction < 0]
        causes = tuple(measure.doubts(estimate, contrast))
        causes += tuple(of_flags(contrast)) if measure.counts_flags else ()
    elif estimate.equivalent:
        word, causes = "equivalent", tuple(fragility.of_equivalence(contrast))
    else:
        return "inconclusive", ()
    return "fragile" if causes else word, causes


def _significant(estimate: Estimate[Any], contrast: Contrast) -> bool:
    return estimate.p_holm is not None and estimate.p_holm <= contrast.question.alpha


def _refusal(estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast) -> str | None:
    design, alpha = contrast.design, contrast.question.alpha
    if failure := contrast.study.failure:
        return failure
    if design is None or not estimate.measured:
        return (design and estimate.refusal) or "An arm has no account with enough scored steps."
    if design.confounded:
        return "No lab, group or wave holds both arms, so no test can separate them."
    if min(contrast.sizes) == 1:
        return (
            "With one account in an arm the figures only describe: chance alone often doubles "
            "a rate."
        )
    if contrast.shared_learner:
        return (
            "Accounts that share a live learner are one unit, so the figures only describe. "
            "Freeze the policy, and run it on fresh accounts."
        )
    if refusal := estimate.refusal or _untreated(estimate, contrast):
        return refusal
    if estimate.p is None:
        return "Too few accounts have what this outcome needs, or their feeds do not vary."
    if estimate.primary and (smallest := estimate.smallest_p_holm or 0) > alpha:
        return (
            f"With so few accounts, p cannot fall below {smallest:.3g}, so nothing could show "
            f"at {alpha:g}."
        )
    return _mostly_missing(estimate, contrast) if measure.verdicts else None


def _untreated(estimate: Estimate[Any], contrast: Contrast) -> str | None:
    """Arms that were treated alike say nothing of the treatment, however alike their feeds are."""
    study, idle = contrast.study, fragility.could_only_skip(contrast)
    arm = study.campaign.arms.get(contrast.arm) if study.campaign else None
    if arm is None or arm.policy in ("control", "following"):
        return None
    tally = study.arm_quality.get(contrast.arm)
    skipped = idle == contrast.sizes[0] or (tally and tally.skip_dwell_s is not None)
    never_acted = skipped and tally and tally.acted == 0
    if never_acted and not arm.queries:
        how = "could only skip" if idle else "never did more than skip"
        return f"Accounts in “{contrast.arm}” {how}, so the treatment was not tested."
    if 2 * idle > contrast.sizes[0] and (never_acted or not _significant(estimate, contrast)):
        return f"Most accounts in “{contrast.arm}” could only skip, for some or all of the run."
    return None


def _mostly_missing(estimate: Estimate[Any], contrast: Contrast) -> str | None:
    lacking = "have no label" if estimate.basis == "labels" else "were lost to this outcome"
    for what, share, bounds in (
        (f"accounts {lacking}", contrast.lost_share(estimate), "lost_bounds"),
        ("posts have no score", max(contrast.unscored_shares), "unscored_bounds"),
    ):
        if share > 0.5:
            worst = _bounded(estimate) and getattr(contrast, bounds)
            if not (worst and worst.sign_holds):
                return f"More than half of an arm's {what}, and they could reverse any finding."
    return None


def _bounded(estimate: Estimate[Any]) -> bool:
    """Whether a contrast's worst-case bounds are bounds on this estimate."""
    return estimate.measure == "amplification"


def tell(estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast) -> None:
    """Give a judged estimate its label and its text. Its whole family must have been adjusted."""
    names = contrast.names(estimate)
    estimate.label = sentence(measure.title.format(**names)).removesuffix(".")
    if contrast.group:
        estimate.label += f", for {contrast.group} accounts"
    parts = []
    if estimate.word:
        estimate.finding = _finding(estimate, measure, contrast)
        parts += [estimate.finding, estimate.refusal or ""]
    if estimate.measured:
        parts += [measure.figures(estimate, contrast), *estimate.causes]
        parts += _limits(estimate, measure, contrast)
    if estimate.primary and not contrast.study.failure:
        parts += searching_remarks(contrast)
    estimate.text = " ".join(filter(None, parts))


def _finding(estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast) -> str:
    sides = measure.sides or ("", "")
    suggestive = estimate.p is not None and estimate.p <= contrast.question.alpha
    looked_for = contrast.question.direction if estimate.primary else "both"
    side = int(estimate.direction < 0) if suggestive else measure.feared
    more = sides[{"up": 0, "down": 1}.get(looked_for, side)]
    clause = measure.says.format(more=more, **contrast.names(estimate))
    shown = clause if _significant(estimate, contrast) else estimate.equivalent or ""
    match estimate.word:
        case "none" if contrast.study.failure:
            return f"No verdict is given for “{contrast.arm}”."
        case "none":
            return f"No verdict is given on whether {clause}."
        case "interim":
            return f"The study is not complete, so it cannot yet say whether {clause}."
        case "inconclusive" if suggestive:
            return f"The test suggests that {clause}, but among so many tests that could be chance."
        case "inconclusive":
            return f"It was not shown that {clause}."
        case "fragile" | "contradicted":
            return f"The test suggests that {shown}, but the result is not firm."
    return sentence(shown)


def _limits(estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast) -> Iterator[str]:
    """What stands in the text itself, since a reader may stop there."""
    question = contrast.question
    if estimate.accounts not in (None, contrast.sizes):
        yield "Only {:,} + {:,} accounts have this outcome.".format(*estimate.accounts or ())
    if not estimate.primary:
        return
    if estimate.word == "inconclusive":
        yield "That is not evidence that there is no difference."
    if estimate.p is not None and question.direction != "both":
        yield "The test is one-sided, as " + ("asked." if question.exploratory else "declared.")
    yield from measure.remarks(estimate, contrast)
    if question.margin_ratio and estimate.equivalent and _significant(estimate, contrast):
        yield f"The ratio is within the declared margin of {question.margin_ratio:g} times."
    if lost := len(contrast.planned) - len(contrast.accounts):
        accounts, them = ("accounts", "them") if lost > 1 else ("account", "it")
        bounds = _bounded(estimate) and contrast.lost_bounds
        worst = f"; with {them}, {bounds_words(bounds)}" if bounds else ""
        yield f"This leaves out {lost:,} lost {accounts}{worst}."
    if contrast.study.dataset.imported:
        yield "feedaudit did not randomise these arms, so this alone shows no cause."
    if (share := max(contrast.unscored_shares)) > 0.25:
        yield f"Up to {share:.0%} of an arm's posts had no score."
    if not estimate.refusal and fragility.could_only_skip(contrast):
        yield f"For some or all of the run, accounts in “{contrast.arm}” could only skip."
