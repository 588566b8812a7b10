"""The whole analysis: the primary test, and everything exploratory beside it."""

from dataclasses import dataclass, field, replace

from farm.analysis.accounts import AccountSummary
from farm.analysis.classifier_errors import ClassifierErrors, trust
from farm.analysis.contrast import Contrast
from farm.analysis.declaration import check_primary
from farm.analysis.measures import MEASURES, groups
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
    """`exposure` compares each group's control accounts with the first group's."""

    study: Study
    question: Question
    everyone: list[AccountSummary]
    comparisons: list[Comparison]
    exposure: list[Outcome]
    trust: ClassifierErrors

    def kept(self, arm: str) -> list[AccountSummary]:
        return [a for a in self.everyone if a.feed.arm == arm and not a.lost]

    @property
    def lost(self) -> dict[str, list[str]]:
        lost = [account.feed for account in self.everyone if account.lost]
        return {arm: [feed.account for feed in lost if feed.arm == arm] for arm in self.study.arms}


def analyse(study: Study, question: Question) -> Findings:
    check_primary(question.primary, study, question.direction)
    study = replace(study, schedule=replace(study.schedule, declared=question.window))
    absent = study.follow_nobody
    everyone = [AccountSummary(f, study, question) for f in study.feeds if f.account not in absent]
    known = trust(study, question, everyone)
    comparisons = [Comparison(c, _measured(c), decide(c)) for c in against_control(everyone, known)]
    for baseline in (arm for arm in study.following if arm != question.control):
        for arm in compared_arms(study.arms, baseline, study.campaign):
            contrast = Contrast(arm, baseline, everyone, known)
            if outcomes := _measured(contrast, following=True):
                comparisons.append(Comparison(contrast, outcomes))
    untreated = study.arms[0] if len(study.arms) == 1 else question.control
    exposure = list(groups.exposure(everyone, untreated)) if untreated else []
    others = [found for c in comparisons for found in c.outcomes if not found.primary]
    adjust([*(found for found in others if not MEASURES[found.name].check), *exposure])
    return Findings(study, question, everyone, comparisons, exposure, known)


def _measured(contrast: Contrast, *, following: bool = False) -> list[Outcome]:
    chosen = [m for m in MEASURES.values() if m.against_following or not following]
    return [found for measure in chosen for found in measure.of(contrast)]
