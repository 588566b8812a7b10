"""Which of the posts that a judge has read go to people, whose labels then correct its answers.

As in `confirming`, nothing here knows an account's arm. After Gligorić et al., "Can Unconfident LLM
Annotations Be Used for Confident Conclusions?".
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import stats
from farm.audit.labels.confirming import MOST_CANDIDATE_SHARE, Draw, Sought, Views, ranks, sought_by
from farm.audit.labels.sampling import DrawnPosts, Posts
from farm.audit.labels.store import REPLIES, JudgeCheck, Label, Sample, read_roster
from farm.audit.labels.votes import goal_labels, unfinished
from farm.base.errors import InputError
from farm.config import seeds
from farm.config.codebook import UNSURE, Codebook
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


def without_answer(judge: list[Label], book: Codebook, codes: set[str]) -> set[str]:
    """The posts that go to people because the judge refused, was unsure, or was not asked."""
    return unfinished([label for label in judge if label.answer != UNSURE], book, sorted(codes))


def choose_check(
    posts: Posts,
    sample: Sample,
    book: Codebook,
    people: list[Label],
    judge: list[Label],
    checks: int | None,
) -> JudgeCheck | None:
    """It follows the judge's answers until people begin on it. After that it can only grow."""
    assert sample.total
    due, earlier = sample.due, sample.check
    if earlier and not earlier.is_begun(people):
        checks, earlier = checks or earlier.rounds[-1], None
    if not (earlier or judge):
        return None
    rounds = earlier.rounds if earlier else []
    checks = checks or (rounds[-1] if rounds else usual_checks(sample.total))
    if earlier and checks < rounds[-1]:
        raise InputError(
            f"{posts.dataset.path}: people have begun to check {rounds[-1]:,} of the judge's "
            "answers, and that number can only grow."
        )
    if earlier and checks == rounds[-1] and sample.checked:
        return earlier
    settled = earlier.settled if earlier else sorted(due - unfinished(people, book, sorted(due)))
    campaign, drawn = posts.manifest.campaign, DrawnPosts(posts, sample)
    goals = list(sought_by(campaign).values())
    said = np.max([goal_labels(judge, drawn.codes, book, campaign, g) for g in goals], axis=0)
    said[np.isin(drawn.codes, [*without_answer(judge, book, due)])] = np.nan
    lots = [seeds.stream(campaign.seed, "checks", code).random() for code in drawn.codes]
    weights = draw_checks(
        posts,
        drawn.draw,
        goals,
        said[drawn.post],
        checks=checks,
        most=sample.total,
        lots=np.array(lots)[drawn.post],
        settled=np.isin(drawn.codes, settled)[drawn.post],
    )
    by_post = np.zeros(len(drawn.codes))
    np.maximum.at(by_post, drawn.post, weights)
    by_code = dict(zip(drawn.codes, by_post.tolist(), strict=True))
    return JudgeCheck(
        rounds=list(dict.fromkeys([*rounds, checks])),
        weights={code: by_code.get(code, 0) for code in sorted(due)},
        settled=settled,
        judges=_names(posts.dataset.path, judge),
    )


def _names(run: Path, judge: list[Label]) -> dict[int, str]:
    """An export has them, so a model loses its folder, and a sheet's labeller has no name."""
    models = {
        one.number: Path(one.name).name if Path(one.name).is_absolute() else one.name
        for one in read_roster(run).from_sheets
        if one.files == [REPLIES]
    }
    return {number: models.get(number, "") for number in sorted({x.labeller for x in judge})}
