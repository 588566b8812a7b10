"""The further hypotheses that a campaign declares under `classifier.dimensions`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from farm.analysis.accounts import AccountSummary, Count, count
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Measure
from farm.analysis.outcomes import Outcome, ratio_json
from farm.analysis.words import ratio_words


def _passing(name: str, account: AccountSummary) -> Count | None:
    window = account.window
    if (scores := window.further.get(name)) is None:
        return None
    goal = replace(account.question.goal, topic=True, sentiment=None)
    return count(replace(window, topic=scores).on_goal(goal))


def _each(contrast: Contrast) -> Iterator[Outcome]:
    manifest = contrast.study.manifest
    for name in manifest.campaign.classifier.dimensions if manifest else ():
        if found := contrast.ratio(partial(_passing, name)):
            yield replace(found, group=name)


DIMENSIONS = Measure(
    name="dimensions",
    label="Items flagged as {group}",
    compute=_each,
    sentence=ratio_words,
    json=lambda outcomes, _: {found.group: ratio_json(found) for found in outcomes},
    by_group=True,
)
