"""The stored sample by which people check a judge: when it is drawn, kept and enlarged."""

from pathlib import Path

import numpy as np

from farm.audit.labels.checking import draw_checks, usual_checks
from farm.audit.labels.confirming import sought_by
from farm.audit.labels.sampling import DrawnPosts, Posts
from farm.audit.labels.store import REPLIES, JudgeCheck, Label, Sample, read_roster
from farm.audit.labels.votes import goal_labels, unfinished
from farm.base.errors import InputError
from farm.config import seeds
from farm.config.codebook import UNSURE, Codebook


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
