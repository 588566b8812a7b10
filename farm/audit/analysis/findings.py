"""The whole analysis: the study's questions, and everything exploratory beside them."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.contrast import Contrast, Outcome, Scope
from farm.audit.analysis.crossing import effects
from farm.audit.analysis.estimate import Estimate, adjust
from farm.audit.analysis.measure import ignores_answers
from farm.audit.analysis.measures import MEASURES, PRIMARIES, groups, leaving
from farm.audit.analysis.question import Overrides, Question, name_of, resolve_analysis
from farm.audit.analysis.rescoring import rescored_for
from farm.audit.analysis.verdict import judge, tell
from farm.base.errors import InputError, shorten, suggest
from farm.config.campaign import compared_arms
from farm.config.classifier import read_detector
from farm.config.declaration import share_outcome
from farm.store.steps.dataset import open_dataset
from farm.store.steps.study import Study, read_study


class Findings:
    """Every estimate of one analysis, judged and put into words.

    `comparisons` are on each arm's own goal and on each named outcome, and `exposure` compares the
    control's groups. `outcomes` has all that is counted in the feeds, the `main` one first.
    `every_comparison` has each once, though a tracked topic may be an arm's own goal.
    """

    def __init__(self, study: Study, question: Question) -> None:
        _check_primary(question.primary, study, question)
        self.main = Outcome.of(study, question)
        self.study, self.question = self.main.study, question
        self.aliases: dict[str, str] = {}
        self._own_outcomes = arm_outcomes(self.main)
        named, followed = further = further_outcomes(self.main)
        every = (self.main, *self._own_outcomes.values(), *named, *followed.values())
        first: dict[object, Outcome] = {}
        self.outcomes = list(dict.fromkeys(first.setdefault(o.question.key[:-1], o) for o in every))
        own, tracked = against_control(self.main, self._own_outcomes, further)
        self.comparisons = _measured(
            [*own, *([] if question.pairs or question.factors else self._between_other_arms())]
        )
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

    def called(self, account: str) -> str:
        """Its name for the reader. A report has `aliases` for names that may be serials."""
        return self.aliases.get(account, account)

    @property
    def lost(self) -> dict[str, list[str]]:
        return {
            arm: [self.called(a.feed.account) for a in self.accounts(arm) if a.lost]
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


def _check_primary(name: str, study: Study | None = None, asked: Question | None = None) -> None:
    """For the flag: its spelling before the steps are read, and then what the study holds."""
    if name not in PRIMARIES:
        raise InputError(f"--primary: '{shorten(name)}' is unknown. {suggest(name, PRIMARIES)}")
    if study and (needed := PRIMARIES[name].needs(study.schedule, len(study.groups) > 1)):
        raise InputError(f"--primary {name} needs {needed}, which {study.path} lacks.")
    if asked and asked.categories and PRIMARIES[name].reads_scores:
        raise InputError(f"--primary {name} is about scores, and not about given categories.")
    if asked and asked.direction != "both" and not PRIMARIES[name].sides:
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
            if not (
                contrast.scope == "tracked" and own.question.answer and ignores_answers(estimate)
            )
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


Further = tuple[list[Outcome], dict[str, Outcome]]
"""The named outcomes after the first, and the tracked goals by name."""


def further_outcomes(main: Outcome) -> Further:
    question = main.question
    as_a_share = {"primary": share_outcome(question.primary), "direction": "both", "answer": None}
    tracked = {n: main.for_goal(goal, n, **as_a_share) for n, goal in question.tracked.items()}
    return list(map(main.for_choice, question.choices[1:])), tracked


def against_control(
    main: Outcome, own_outcomes: dict[str, Outcome], further: Further | None = None
) -> tuple[list[Contrast], dict[str, list[Contrast]]]:
    """Each treated arm against the control, or else the pairs of arms that were named: on the arm's
    own goal and each named outcome, and then on each tracked goal.

    These are the study's questions, so Holm's method adjusts their outcomes as one family. A
    question that is asked twice counts once.
    """
    study, question = main.study, main.question
    named, followed = further or further_outcomes(main)
    if question.factors:
        return _of_factors(main, named, followed)
    goals = {arm: name_of(g.topic, g.sentiment) for arm, g in question.arm_goals.items()}
    by_name = {goals[arm]: own for arm, own in own_outcomes.items()} | {main.name: main} | followed
    by_name |= zip((choice.name for choice in question.choices), (main, *named), strict=False)
    made: dict[object, Contrast] = {}

    def contrast(arm: str, other: str, outcome: Outcome, rival: Outcome | None = None) -> Contrast:
        key = arm, other, outcome.question.key, (rival or outcome).question.key
        if key not in made:
            outcome = outcome.against(rival or outcome, other)
            scope: Scope = "own" if outcome is own_outcomes.get(arm, main) else "tracked"
            made[key] = Contrast(arm, other, outcome, scope)
        return made[key]

    own, tracked = [], dict[str, list[Contrast]]()
    for (arm, ours), (other, theirs) in question.compared(study):
        if ours and theirs:
            own.append(contrast(arm, other, by_name[ours], by_name[theirs]))
            continue
        own += [contrast(arm, other, each) for each in (own_outcomes.get(arm, main), *named)]
        for name, outcome in followed.items():
            tracked.setdefault(name, []).append(contrast(arm, other, outcome))
    adjust(e for each in made.values() for e in MEASURES[each.outcome.primary].of(each))
    return list(dict.fromkeys(own)), tracked


def _of_factors(
    main: Outcome, named: list[Outcome], followed: dict[str, Outcome]
) -> tuple[list[Contrast], dict[str, list[Contrast]]]:
    """The main effects and the interactions take the place of comparisons with a control."""
    asked = {own.question.key: own for own in (*followed.values(), *named, main)}
    made = {key: effects(own, "own" if own is main else "tracked") for key, own in asked.items()}
    adjust(e for each in chain(*made.values()) for e in MEASURES[each.outcome.primary].of(each))
    own = dict.fromkeys(each for own in (main, *named) for each in made[own.question.key])
    return list(own), {name: made[own.question.key] for name, own in followed.items()}


def verdicts_on(contrast: Contrast) -> list[Estimate[Any]]:
    """Only its primary estimates, judged but not put into words. That is much quicker."""
    measure = MEASURES[contrast.outcome.primary]
    for estimate in (estimates := measure.with_refusals(contrast)):
        judge(estimate, measure, contrast)
    return estimates
