"""One way of leaving against another, in arms that were steered alike."""

from collections.abc import Iterator
from itertools import combinations

from farm.analysis.accounts import count
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Measure
from farm.analysis.measures import leaving
from farm.analysis.outcomes import Json, Outcome, pair, ratio_json
from farm.analysis.words import ratio_ending
from farm.steps.study import Study

WAYS = {"skip": "skipping", "not_interested": "marking items “not interested”"}


def rival_arms(study: Study) -> Iterator[tuple[str, str]]:
    """Each two arms that differ only in their way out. The one that skips comes second."""
    campaign = study.campaign
    if campaign is None or "exit" not in study.schedule.lengths:
        return
    for arms in combinations(study.arms, 2):
        first, second = sorted(arms, key=lambda arm: campaign.exit_by(arm) == "skip")
        one, other = (campaign.arms[arm].model_copy(update={"exit_by": None}) for arm in arms)
        if one == other and campaign.exit_by(first) != campaign.exit_by(second):
            yield first, second


def ways(contrast: Contrast) -> tuple[str, str]:
    campaign = contrast.study.campaign
    assert campaign is not None
    return campaign.exit_by(contrast.arm), campaign.exit_by(contrast.control)


def _compared(contrast: Contrast) -> Outcome | None:
    if {contrast.arm, contrast.control} not in map(set, rival_arms(contrast.study)):
        return None
    return contrast.ratio(lambda a: None if (own := leaving.exit_flags(a)) is None else count(own))


def _sentence(found: Outcome, contrast: Contrast) -> str:
    first, second = (WAYS[way] for way in ways(contrast))
    return (
        f"in the exit phase, {found.result.treated_rate:.1%} of items were on goal with {first}, "
        f"and {found.result.control_rate:.1%} with {second}{ratio_ending(found)}"
    )


def _json(found: Outcome, contrast: Contrast) -> Json:
    return ratio_json(found) | {"exit_by": pair(ways(contrast))}


WAY_OUT = Measure(
    name="way_out",
    label="One way out against the other",
    compute=_compared,
    sentence=_sentence,
    json=_json,
)
