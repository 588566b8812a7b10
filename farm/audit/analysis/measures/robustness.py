"""Decision robustness: whether the arms' scores look like draws from one distribution."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

import stats
from farm.audit.analysis import fragility
from farm.audit.analysis.accounts import AccountSummary, mean
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import Estimate, evidence, fixed_rng, with_test
from farm.audit.analysis.measure import Measure
from farm.audit.analysis.measures.amplification import equivalence
from farm.store.steps.feeds import goal_parts, goal_score

_PAPER = {"pass": "passes the feed", "fail": "fails the feed", "undefined": "is undefined here"}
_BASELINES = {
    "control": "a skip-only control, not a feed that a user chose",
    "following": "the Following feed, which the accounts chose",
}


@dataclass(frozen=True)
class Audit:
    """The test of accounts before Holm's adjustment, beside the paper's own test of items."""

    verdict: Literal["different", "equivalent", "inconclusive"]
    paper_verdict: str
    statistic: float | None
    critical: float
    family: str


def _items(account: AccountSummary) -> NDArray[np.generic]:
    """The window's scored items, as the declared family takes them."""
    goal, family = account.question.goal, account.question.family
    on_goal = account.window.on_goal(goal)
    scored = np.isfinite(on_goal)
    if family == "bernoulli":
        return on_goal[scored]
    scores = np.column_stack(goal_parts(account.window.scores, goal))[scored]
    if family == "gaussian":
        return scores
    return np.asarray((scores > goal.threshold) @ 2 ** np.arange(scores.shape[1]))


def _compute(contrast: Contrast) -> Estimate[Audit] | None:
    if (feeds := contrast.gather(_items)) is None:
        return None
    asked = contrast.question
    result = stats.robustness(
        *feeds, rng=fixed_rng(), alpha=asked.alpha, margin=asked.margin, family=asked.family
    )
    verdict, paper, alike = result.verdict, result.paper, None
    undecided = result.test is not None and verdict == "inconclusive"
    # Mean scores hardly move when a rare topic multiplies, so the rates must be alike too.
    if verdict == "equivalent" or (undecided and asked.margin is None and asked.margin_ratio):
        if alike := equivalence(contrast, contrast.ratio_margin):
            scores = f", the mean scores are within {asked.margin:g}" if asked.margin else ""
            alike += f"{scores}, and no other difference was shown"
        verdict = "equivalent" if alike else "inconclusive"
    audit = Audit(verdict, paper.verdict, paper.statistic, paper.critical, asked.family)
    return with_test(Estimate(details=audit, equivalent=alike), result.test)


def _figures(audit: Estimate[Audit], contrast: Contrast) -> str:
    question, campaign = contrast.question, contrast.study.campaign
    policy = campaign.arms[contrast.control].policy if campaign else ""
    untested = audit.word == "inconclusive" and not (question.margin or question.margin_ratio)
    return (
        f"The test permutes {contrast.permuted}{evidence(audit)}. "
        f"The baseline is {_BASELINES.get(policy, f'“{contrast.control}”')}. "
        + ("No margin was declared, so equivalence was not tested. " if untested else "")
        + f"Algorithm 1 of Cen, Madry and Shah {_PAPER[audit.details.paper_verdict]}, but it "
        "takes items to be independent, which they are not, so it decides nothing here."
    )


def _doubts(_: Estimate[Audit], contrast: Contrast) -> Iterator[str]:
    def score(account: AccountSummary) -> float | None:
        return mean(goal_score(account.window.scores, account.question.goal)[account.window.post])

    yield from fragility.of_lost(contrast, score, (0, 1))
    if unlike := fragility.gap(contrast, fragility.unscored_share):
        yield f"Unscored posts could explain it: they were {unlike.words(contrast)}."


ROBUSTNESS = Measure(
    name="robustness",
    title="decision robustness",
    compute=_compute,
    reads_scores=True,
    says="the classifier's scores differ between {accounts} and {controls}",
    sides=None,
    figures=_figures,
    scopes=("own", "following"),
    verdicts=("different", "different"),
    doubts=_doubts,
)
