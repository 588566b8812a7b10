"""The whole analysis: the study's questions, and everything exploratory beside them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from classifiers.detector import Detector
from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.contrast import Contrast, Outcome, Scope
from farm.audit.analysis.declaration import check_primary
from farm.audit.analysis.estimate import Estimate, adjust
from farm.audit.analysis.measures import MEASURES, groups, leaving
from farm.audit.analysis.question import Overrides, Question, resolve_analysis
from farm.audit.analysis.rescoring import rescored_for
from farm.audit.analysis.verdict import judge, tell
from farm.config.campaign import compared_arms
from farm.store.steps.dataset import Dataset
from farm.store.steps.study import Study, read_study


@dataclass(frozen=True, eq=False)
class Comparison:
    """A contrast with all its estimates, those within each group among them."""

    contrast: Contrast
    estimates: list[Estimate[Any]]

    @property
    def verdicts(self) -> list[Estimate[Any]]:
        return [estimate for estimate in self.estimates if estimate.primary]

    def find(self, measure: str) -> Estimate[Any] | None:
        """A measure's estimate for all accounts, if it has one."""
        own = (e for e in self.estimates if e.measure == measure and e.measured and not e.group)
        return next(own, None)


@dataclass(frozen=True, kw_only=True)
class Findings:
    """Every estimate of one analysis, judged and put into words.

    `comparisons` are on each arm's own goal, and `exposure` compares the control's groups.
    """

    main: Outcome
    own_outcomes: dict[str, Outcome]
    comparisons: list[Comparison]
    tracked: dict[str, list[Comparison]]
    exposure: list[Comparison]

    @property
    def study(self) -> Study:
        return self.main.study

    @property
    def question(self) -> Question:
        return self.main.question

    @property
    def every_comparison(self) -> list[Comparison]:
        """Each once, though a tracked topic may be an arm's own goal."""
        return list(dict.fromkeys(chain(self.comparisons, *self.tracked.values(), self.exposure)))

    @property
    def verdicts(self) -> list[Estimate[Any]]:
        return [estimate for comparison in self.comparisons for estimate in comparison.verdicts]

    def outcome_of(self, arm: str) -> Outcome:
        """An arm's own goal, or else the campaign's."""
        return self.own_outcomes.get(arm, self.main)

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


def analyse_dataset(
    dataset: Dataset,
    overrides: Overrides | None = None,
    *,
    drive_steps: int | None = None,
    mode: str | None = None,
    detector: Detector | None = None,
) -> Findings:
    """Read a dataset and analyse it. `mode` and `detector` are for scoring it again."""
    overrides = overrides or Overrides()
    if overrides.primary is not None:
        check_primary(overrides.primary)
    study = read_study(dataset, drive_steps=drive_steps)
    question = resolve_analysis(study, overrides)
    return analyse(rescored_for(study, overrides.topics, mode, detector), question)


def analyse(study: Study, question: Question) -> Findings:
    check_primary(question.primary, study, question.direction)
    main = Outcome.of(study, question)
    own_outcomes = arm_outcomes(main)
    own, tracked = against_control(main, own_outcomes)

    def between(pairs: Iterable[tuple[str, str]], scope: Scope) -> list[Contrast]:
        return [Contrast(arm, other, own_outcomes.get(arm, main), scope) for arm, other in pairs]

    baselines = [arm for arm in study.following if arm != question.control]
    chosen = [(arm, b) for b in baselines for arm in compared_arms(study.arms, b, study.campaign)]
    rivals = [arms for arms in leaving.rival_arms(study) if question.control not in arms]
    others = between(chosen, "following") + between(rivals, "way out")
    untreated = study.arms[0] if len(study.arms) == 1 else question.control
    exposure = list(groups.exposures(main, untreated)) if untreated else []

    measured = {c: list(_measured(c)) for c in chain(own, *tracked.values(), others, exposure)}
    every = list(chain(*measured.values()))
    adjust(estimate for estimate, _ in every if not (estimate.primary or estimate.check))
    for step in (judge, tell):
        for estimate, contrast in every:
            step(estimate, MEASURES[estimate.measure], contrast)
    for estimate, _ in chain(*map(measured.__getitem__, exposure)):
        estimate.arm, estimate.control = untreated or "", None
    comparisons = {c: Comparison(c, [e for e, _ in each]) for c, each in measured.items() if each}

    def made(contrasts: list[Contrast]) -> list[Comparison]:
        return [comparisons[contrast] for contrast in contrasts if contrast in comparisons]

    return Findings(
        main=main,
        own_outcomes=own_outcomes,
        comparisons=made(own + others),
        tracked={name: made(contrasts) for name, contrasts in tracked.items()},
        exposure=made(exposure),
    )


def _measured(contrast: Contrast) -> Iterator[tuple[Estimate[Any], Contrast]]:
    """Each measure's estimates for all accounts, and then for each group."""
    for measure in MEASURES.values():
        for own in (contrast, *contrast.groups.values()):
            if own.scope in measure.scopes:
                yield from ((estimate, own) for estimate in measure.with_refusals(own))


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
