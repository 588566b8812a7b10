"""Decision robustness: whether the arms' scores look like draws from one distribution."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

import stats
from farm.analysis import fragility
from farm.analysis.accounts import AccountSummary, mean
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Claim, Measure
from farm.analysis.measures.amplification import equivalence
from farm.analysis.outcomes import Json, Outcome, fields, fixed_rng, outcome, test_json
from farm.analysis.words import evidence, unless_adjusted
from farm.steps.on_goal import goal_parts, goal_score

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
    found, within = outcome(result), None
    scores_alike = result.verdict == "equivalent"
    undecided = result.test is not None and result.verdict == "inconclusive"
    # Mean scores hardly move when a rare topic multiplies, so the rates must be alike too.
    if scores_alike or (undecided and asked.margin is None and asked.margin_ratio):
        within = equivalence(contrast, contrast.ratio_margin)
        found.result = replace(result, verdict="equivalent" if within else "inconclusive")
    if within:
        scores = f", the mean scores are within {asked.margin:g}" if scores_alike else ""
        found.equivalent = (
            f"The share of {contrast.names(found)['goal']} in {contrast.arm} is {within}{scores}, "
            "and no other difference was shown"
        )
    return found


def _sentence(found: Outcome, contrast: Contrast) -> str:
    result: stats.Robustness = found.result
    question, campaign = contrast.question, contrast.study.campaign
    detail = evidence(found)
    if result.verdict == "different":
        detail += unless_adjusted(found, question)
    elif result.verdict == "equivalent":
        detail += f", with on-goal rates within a factor of {contrast.ratio_margin:g}"
    elif result.test and question.margin is None and question.margin_ratio is None:
        detail += "; no margin was declared, so equivalence was not tested"
    baseline = {
        "control": "a skip-only control, not a feed that a user chose",
        "following": "the Following feed, which the accounts chose",
    }.get(campaign.arms[contrast.control].policy if campaign else "", contrast.control)
    return f"{result.verdict}{detail}. The baseline is {baseline}."


def _appendix(found: Outcome, contrast: Contrast) -> str:
    return (
        f"For {contrast.arm} against {contrast.control}, Algorithm 1 of Cen, Madry and Shah "
        f"{_PAPER[found.result.paper.verdict]}. That published test compares the two arms' items "
        "as if each item were independent. Items in one account's feed are not, so it often fails "
        "feeds that do not differ. It is given for comparison, and decides nothing here."
    )


def _doubts(_: Outcome, contrast: Contrast) -> Iterator[str]:
    def score(account: AccountSummary) -> float | None:
        return mean(goal_score(account.window.scores, account.question.goal)[account.window.post])

    yield from fragility.of_lost(contrast, score, (0, 1))
    if unlike := fragility.gap(contrast, lambda a: fragility.unscored_share(a.window, a)):
        yield f"Unscored posts could explain it: they were {unlike.words(contrast)}."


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
    appendix=_appendix,
    empty=lambda contrast: _json(None, contrast),
    against_following=True,
    claim=Claim(
        title="decision robustness",
        words=("different", "different"),
        sentence="The classifier's scores of the feeds in {arm} differ from those in {control}",
        directions=None,
        doubts=_doubts,
    ),
)
