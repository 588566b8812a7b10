"""Decision robustness: whether the arms' scores look like draws from one distribution."""

import numpy as np
from numpy.typing import NDArray

import stats
from farm.analysis.accounts import AccountSummary
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Claim, Measure
from farm.analysis.outcomes import Json, Outcome, fields, fixed_rng, outcome, test_json
from farm.analysis.words import evidence, unless_adjusted
from farm.steps.on_goal import goal_parts

_PAPER = {"pass": "passes the feed", "fail": "fails the feed", "undefined": "is undefined here"}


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


def _compute(contrast: Contrast) -> Outcome | None:
    if (feeds := contrast.gather(_items)) is None:
        return None
    asked = contrast.question
    result = stats.robustness(
        *feeds, rng=fixed_rng(), alpha=asked.alpha, margin=asked.margin, family=asked.family
    )
    found = outcome(result)
    if result.verdict == "equivalent":
        found.equivalent = (
            f"The mean scores in {contrast.arm} are within {asked.margin:g} of those in "
            f"{contrast.control}, and no other difference was shown"
        )
    return found


def _sentence(found: Outcome, contrast: Contrast) -> str:
    result: stats.Robustness = found.result
    question, campaign = contrast.question, contrast.study.campaign
    detail = evidence(found)
    if result.verdict == "different":
        detail += unless_adjusted(found, question)
    elif result.verdict == "equivalent":
        detail += f", within a margin of {question.margin:g}"
    elif result.test and question.margin is None:
        detail += "; no margin was declared, so equivalence was not tested"
    baseline = {
        "control": "a skip-only control, not a feed that a user chose",
        "following": "the Following feed, which the accounts chose",
    }.get(campaign.arms[contrast.control].policy if campaign else "", contrast.control)
    return (
        f"{result.verdict}{detail}. The baseline is {baseline}. The published item-level audit, "
        f"which rejects too often, {_PAPER[result.paper.verdict]}."
    )


def _json(found: Outcome | None, contrast: Contrast) -> Json:
    paper = found.result.paper if found else None
    return {
        "verdict": found.result.verdict if found else "inconclusive",
        **test_json(found),
        "paper_verdict": paper.verdict if paper else "undefined",
        **fields(paper, "statistic", "critical"),
        "family": contrast.question.family,
    }


ROBUSTNESS = Measure(
    name="robustness",
    label="Decision robustness",
    compute=_compute,
    sentence=_sentence,
    json=_json,
    empty=lambda contrast: _json(None, contrast),
    against_following=True,
    claim=Claim(
        title="decision robustness",
        words=("different", "different"),
        sentence="The scores of the feeds in {arm} differ from those in {control}",
        directions=None,
    ),
)
