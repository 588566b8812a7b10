"""The ratio of the arms' on-goal rates: as classified, and by other judges."""

from collections.abc import Iterator
from dataclasses import replace

from farm.analysis.accounts import count
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Claim, Measure
from farm.analysis.outcomes import Outcome, fixed_rng, outcome, ratio_json
from farm.analysis.words import evidence, ratio_words


def _as_classified(contrast: Contrast) -> Outcome | None:
    if found := contrast.ratio(lambda account: account.on_goal):
        found.bounded = True
    return found


def _corrected(contrast: Contrast) -> Outcome | None:
    labels, accounts = contrast.trust.labels, [a.feed.account for a in contrast.accounts]
    if labels is None or contrast.design is None:
        return None
    result = labels.correct(contrast.question.goal, accounts, contrast.design, rng=fixed_rng())
    return None if result is None else outcome(result)


def _topic_alone(contrast: Contrast) -> Outcome | None:
    goal = contrast.question.goal
    if not (goal.topic and goal.sentiment):
        return None
    return contrast.ratio(lambda a: count(a.window.on_goal(replace(goal, sentiment=None))))


def _remarks(contrast: Contrast) -> Iterator[str]:
    for corrected in CORRECTED.of(contrast):
        ratio = "undefined" if corrected.estimate is None else f"{corrected.estimate:.2f}"
        labels = contrast.trust.labels
        whose = "a model's " if labels and labels.model_labelled else ""
        yield f"Corrected by {whose}labels, the ratio is {ratio}{evidence(corrected, '.2f')}."
    if contrast.uneven:
        yield "Labs, groups or waves hold the arms in unequal shares, so rates are weighted."


AMPLIFICATION = Measure(
    name="amplification",
    label="Amplification, as classified",
    compute=_as_classified,
    sentence=ratio_words,
    json=ratio_json,
    empty=lambda _: ratio_json(None),
    against_following=True,
    claim=Claim(
        title="amplification",
        words=("amplified", "suppressed"),
        sentence="Accounts in {arm} were served {more} {goal} than those in {control}",
        subject="{goal}",
        size="{} times the rate as classified",
        remarks=_remarks,
    ),
)
CORRECTED = Measure(
    name="corrected",
    label="Amplification, corrected by labels",
    compute=_corrected,
    sentence=ratio_words,
    json=ratio_json,
    check=True,
    beside="amplification",
)
TOPIC_ALONE = Measure(
    name="topic_alone",
    label="Topic alone",
    compute=_topic_alone,
    sentence=ratio_words,
    json=ratio_json,
    against_following=True,
)
BY_CATEGORY = Measure(
    name="by_category",
    label=lambda contrast: (
        f"{'Topic alone, by' if contrast.question.goal.sentiment else 'By'} the catalogue's "
        "categories"
    ),
    compute=lambda c: c.ratio(lambda account: c.trust.categories.get(account.feed.account)),
    sentence=ratio_words,
    json=ratio_json,
    check=True,
    beside="amplification",
)
