"""The whole analysis: the primary test, and everything exploratory beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

import stats
from farm.analysis.accounts import AccountSummary, share_a_learner
from farm.analysis.classifier_errors import ClassifierErrors, by_category, trust
from farm.analysis.contrast import Contrast, fixed_rng
from farm.analysis.outcomes import Outcome, adjust, outcome
from farm.analysis.primary import Decision, against_control, decide, primary_outcomes
from farm.analysis.question import Question
from farm.steps.study import Study

_MEASURES = (
    "amplification",
    "topic_alone",
    "drift",
    "sentiment_difference",
    "robustness",
    "onset",
    "sentiment_onset",
    "time_to_goal",
    "excess_items",
    "relapse",
    "group_amplification",
    "group_ratio",
)
_AGAINST_FOLLOWING = ("amplification", "topic_alone", "sentiment_difference", "robustness")


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Only a comparison with the control has `decisions`.

    `corrected` and `by_category` are the amplification again, by labels and by the virtual
    catalogue's own categories. They check the classifier, and are not further hypotheses.
    """

    contrast: Contrast
    outcomes: list[Outcome]
    decisions: list[Decision] = field(default_factory=list)
    corrected: Outcome | None = None
    by_category: Outcome | None = None
    exit_time: stats.ExitTime | None = None
    balance: stats.Balance | None = None

    def find(self, name: str) -> Outcome | None:
        return next((outcome for outcome in self.outcomes if outcome.name == name), None)


@dataclass(frozen=True, kw_only=True)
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
        lost: dict[str, list[str]] = {arm: [] for arm in self.study.arms}
        for account in self.everyone:
            if account.lost:
                lost[account.feed.arm].append(account.feed.account)
        return lost


def analyse(study: Study, question: Question) -> Findings:
    absent = study.follow_nobody
    everyone = [AccountSummary(f, study, question) for f in study.feeds if f.account not in absent]
    contrasts = against_control(study, question, everyone)
    primaries = primary_outcomes(contrasts)
    trusted, categories = trust(study, question), by_category(study, question, everyone)
    comparisons = []
    for contrast in contrasts:
        others = [name for name in _MEASURES if name != question.primary]
        comparisons.append(
            Comparison(
                contrast=contrast,
                outcomes=primaries[contrast.arm] + _measured(contrast, others),
                decisions=decide(contrast, primaries[contrast.arm]),
                corrected=trusted.corrected(contrast),
                by_category=contrast.ratio("by_category", lambda a: categories.get(a.feed.account)),
                exit_time=contrast.exit_time(),
                balance=contrast.balance(),
            )
        )
    for baseline in (arm for arm in study.following if arm != question.control):
        for arm in (arm for arm in study.arms if arm not in study.following):
            contrast = Contrast(arm, baseline, everyone)
            if outcomes := _measured(contrast, _AGAINST_FOLLOWING):
                comparisons.append(Comparison(contrast=contrast, outcomes=outcomes))
    exposure = list(_exposure(study, question, everyone))
    adjust([*(o for c in comparisons for o in c.outcomes if not o.primary), *exposure])
    return Findings(
        study=study,
        question=question,
        everyone=everyone,
        comparisons=comparisons,
        exposure=exposure,
        trust=trusted,
    )


def _measured(contrast: Contrast, names: Sequence[str]) -> list[Outcome]:
    return [found for name in names for found in contrast.measure(name)]


def _exposure(
    study: Study, question: Question, everyone: list[AccountSummary]
) -> Iterator[Outcome]:
    groups = study.groups
    arm = question.control or study.arms[0]
    if question.control is None and len(study.arms) > 1:
        return
    for group in groups[1:]:
        accounts = [a for a in everyone if a.feed.arm == arm and a.feed.group in (groups[0], group)]
        accounts = [account for account in accounts if not account.lost]
        if len({account.feed.group for account in accounts}) == 2:
            design = stats.Design(
                [account.feed.group == group for account in accounts],
                blocks=[(account.feed.lab, account.feed.wave) for account in accounts],
                independent=not share_a_learner(accounts),
            )
            hits, items = np.array([account.on_goal for account in accounts]).T
            result = stats.amplification(hits, items, design, rng=fixed_rng())
            yield outcome("exposure", result, group=group)
