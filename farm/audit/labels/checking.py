"""Which of the posts that a judge has read go to people, whose labels then correct its answers.

As in `confirming`, nothing here knows an account's arm. After Gligorić et al., "Can Unconfident LLM
Annotations Be Used for Confident Conclusions?".
"""

from collections.abc import Sequence

import numpy as np

import stats
from farm.audit.labels.confirming import MOST_CANDIDATE_SHARE, Draw, Sought, Views, ranks
from farm.store.steps.feeds import Flags, Floats

_FEWEST = 50
# A rare yes is wrong far more often than a no. So it gets up to this many times the chance.
_YES_BOOST = 4


def usual_checks(total: int) -> int:
    """How many of the judge's answers people check, if `total` posts were drawn for it."""
    return max(total // 4, min(total, _FEWEST))


def draw_checks(
    views: Views,
    draw: Draw,
    goals: Sequence[Sought],
    said: Floats,
    *,
    checks: int,
    most: int,
    lots: Floats,
    settled: Flags | None = None,
) -> Floats:
    """For each view, how many of the drawn posts its label stands for. 0 if people need not see it.

    `said` is whether the judge found a post on any goal, and NaN if it gave no answer. People get
    up to `most` of the posts with no answer, and `checks` of the others. Every post has a chance,
    so no error of the judge's can bias the estimate. Posts that people had `settled` before cost
    nothing. `lots` has a uniform random number for each view.
    """
    drawn = np.flatnonzero(draw.weight > 0)
    _, first, post = np.unique(draw.post[drawn], return_index=True, return_inverse=True)
    first, weight = drawn[first], np.zeros(len(first))
    said, lots, candidate = said[first], lots[first], draw.candidate[first]
    scores = [views.scores_for(sought)[drawn] for sought in goals]
    rank = np.minimum(ranks(post, scores, goals), len(first))
    stakes = np.bincount(post, (draw.weight * views.claim)[drawn])
    rarity = (said[candidate] == 0).sum() / max((said[candidate] > 0).sum(), 1)
    sizes = stakes / np.sqrt(rank) * np.where(said > 0, np.clip(rarity, 1, _YES_BOOST), 1)
    if settled is not None:
        weight[settled[first]] = 1
    free = weight == 0
    for posts, room in ((free & np.isnan(said), most), (free & np.isfinite(said), checks)):
        top, rest = posts & candidate, posts & ~candidate
        share = max(round(MOST_CANDIDATE_SHARE * room), room - int(rest.sum()))
        weight[top] = stats.priority_sample(sizes[top], lots[top], share)
        spare = room - min(share, int(top.sum()))
        weight[rest] = stats.priority_sample(sizes[rest], lots[rest], spare)
    check = np.zeros(len(draw.weight))
    check[drawn] = weight[post]
    return check
