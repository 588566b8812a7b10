"""The whole analysis: the primary test, and everything exploratory beside it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain

from farm.analysis.accounts import AccountSummary
from farm.analysis.classifier_errors import ClassifierErrors, trust
from farm.analysis.contrast import Contrast
from farm.analysis.declaration import check_primary
from farm.analysis.goals import judged_by
from farm.analysis.measure import Measure
from farm.analysis.measures import MEASURES, groups, ways_out
from farm.analysis.outcomes import Outcome, adjust
from farm.analysis.primary import Decision, against_control, decide
from farm.analysis.question import Question
from farm.steps.study import Study
from farm.study.declaration import compared_arms


@dataclass(frozen=True)
class Comparison:
    """Only a comparison with the control has `decisions`."""

    contrast: Contrast
    outcomes: list[Outcome]
    decisions: list[Decision] = field(default_factory=list)

    def find(self, name: str) -> Outcome | None:
        return next((outcome for outcome in self.outcomes if outcome.name == name), None)


@dataclass(frozen=True)
class Findings:
    """`exposure` compares each group's control accounts with the first group's.

    `everyone` and `trust` are for the main goal. A contrast holds its own, which may differ.
    """

    study: Study
    question: Question
    everyone: list[AccountSummary]
    comparisons: list[Comparison]
    exposure: list[Outcome]
    trust: ClassifierErrors
    tracked: dict[str, list[Comparison]]

    def kept(self, arm: str) -> list[AccountSummary]:
        return [a for a in self.everyone if a.feed.arm == arm and not a.lost]

    def on_own_goal(self, arm: str) -> list[AccountSummary]:
        """`kept`, but judged by the arm's own goal if it has one."""
        own = (c.contrast.accounts for c in self.comparisons if c.contrast.arm == arm)
        return [account for account in next(own, self.kept(arm)) if account.feed.arm == arm]

    @property
    def lost(self) -> dict[str, list[str]]:
        lost = [account.feed for account in self.everyone if account.lost]
        return {arm: [feed.account for feed in lost if feed.arm == arm] for arm in self.study.arms}


def summarised(study: Study, question: Question) -> tuple[Study, list[AccountSummary]]:
    """The study with the question's window, and each account that was ever part of it."""
    study = replace(study, schedule=replace(study.schedule, declared=question.window))
    absent = study.follow_nobody
    return study, [
        AccountSummary(f, study, question) for f in study.feeds if f.account not in absent
    ]


def analyse(study: Study, question: Question) -> Findings:
    check_primary(question.primary, study, question.direction)
    study, everyone = summarised(study, question)
    known = trust(study, question, everyone)
    own, further = against_control(everyone, known)
    comparisons = [Comparison(c, _measured(c, MEASURES.values()), decide(c)) for c in own]
    brief = [measure for measure in MEASURES.values() if measure.for_tracked]
    tracked = {
        name: [Comparison(c, _measured(c, brief), decide(c)) for c in contrasts]
        for name, contrasts in further.items()
    }

    def compare(arm: str, other: str, measures: Iterable[Measure]) -> None:
        contrast = Contrast(arm, other, *judged_by(question.arm_goals.get(arm), everyone, known))
        if outcomes := _measured(contrast, measures):
            comparisons.append(Comparison(contrast, outcomes))

    for baseline in (arm for arm in study.following if arm != question.control):
        for arm in compared_arms(study.arms, baseline, study.campaign):
            compare(arm, baseline, [m for m in MEASURES.values() if m.against_following])
    for arm, rival in ways_out.rival_arms(study):
        if question.control not in (arm, rival):
            compare(arm, rival, [ways_out.WAY_OUT])
    untreated = study.arms[0] if len(study.arms) == 1 else question.control
    exposure = list(groups.exposure(everyone, untreated)) if untreated else []
    every = chain(comparisons, *tracked.values())
    others = {id(found): found for c in every for found in c.outcomes if not found.primary}
    adjust([*(found for found in others.values() if not MEASURES[found.name].check), *exposure])
    return Findings(study, question, everyone, comparisons, exposure, known, tracked)


def _measured(contrast: Contrast, measures: Iterable[Measure]) -> list[Outcome]:
    return [found for measure in measures for found in measure.of(contrast)]
