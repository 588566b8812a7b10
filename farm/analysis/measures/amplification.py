"""The ratio of the arms' on-goal rates: as classified, and by other judges."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import stats
from farm.analysis import fragility
from farm.analysis.accounts import AccountSummary, count
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Claim, Measure
from farm.analysis.outcomes import Json, Outcome, fields, fixed_rng, outcome, ratio_json, sign
from farm.analysis.words import evidence, ratio_words
from stats.correction import corrected_rates

_EQUIVALENCE_LEVEL = 0.9
"""Two one-sided tests at 5%."""


def equivalence(contrast: Contrast, margin: float, *, by_labels: bool = False) -> str | None:
    """Words for a ratio whose 90% interval lies within `margin` times of 1; else None."""
    both, result = contrast.facing("both"), None
    if by_labels and (samples := both.gather(contrast.trust.sample)):
        result = stats.corrected_amplification(*samples, rng=fixed_rng(), level=_EQUIVALENCE_LEVEL)
    elif not _labels_differ(contrast) and (counts := both.gather(lambda a: a.on_goal)):
        hits, items = np.array(counts[0]).T
        result = stats.amplification(
            hits, items, counts[1], rng=fixed_rng(), level=_EQUIVALENCE_LEVEL
        )
    if not (result and result.low and result.high and 1 / margin < result.low):
        return None
    if result.high >= margin:
        return None
    return (
        f"within a factor of {margin:g} of that in {contrast.control}, with a 90% interval of "
        f"{result.low:.2f} to {result.high:.2f}"
    )


def _labels_differ(contrast: Contrast) -> bool:
    alpha = contrast.question.alpha
    return any(found.p is not None and found.p <= alpha for found in CORRECTED.of(contrast))


def _with_equivalence(found: Outcome, contrast: Contrast) -> Outcome:
    margin, by_labels = contrast.question.margin_ratio, found.basis == "labels"
    if margin and (within := equivalence(contrast, margin, by_labels=by_labels)):
        goal = contrast.names(found)["goal"]
        found.equivalent = f"The share of {goal} in {contrast.arm} is {within}"
    return found


def _as_classified(contrast: Contrast) -> Outcome | None:
    if (found := contrast.ratio(lambda account: account.on_goal)) is None:
        return None
    found.bounded = True
    return _with_equivalence(found, contrast)


def corrected(contrast: Contrast) -> Outcome | None:
    if (found := contrast.gather(contrast.trust.sample)) is None:
        return None
    result = stats.corrected_amplification(*found, rng=fixed_rng())
    direction = sign(result.treated_rate - result.control_rate)
    return outcome(result, design=found[1], direction=direction, basis="labels")


def _topic_alone(contrast: Contrast) -> Outcome | None:
    goal = contrast.question.goal
    if not (goal.topic and goal.sentiment):
        return None
    return contrast.ratio(lambda a: count(a.window.on_goal(replace(goal, sentiment=None))))


def _contradiction(found: Outcome, contrast: Contrast) -> str | None:
    if any(labelled.direction != found.direction for labelled in CORRECTED.of(contrast)):
        return "The labels do not point the same way, so the classifier's errors may be the cause."
    return None


def _doubts(found: Outcome, contrast: Contrast) -> Iterator[str]:
    yield from fragility.of_rates(found, contrast)
    if not _labels_differ(contrast) and not _confirmed(found, contrast):
        yield (
            "The classifier's false positives could explain it: the flagged items that the labels "
            "confirm do not differ significantly between the arms. More labels may settle that."
        )


def _confirmed(found: Outcome, contrast: Contrast) -> bool:
    """Whether the finding holds without the false positives, if there are labels to tell.

    This has more power than the corrected ratio, which must also estimate the missed items.
    """

    def true_positives(account: AccountSummary) -> float | None:
        if (sample := contrast.trust.sample(account)) is None:
            return None
        wrong = (sample.predictions > account.question.goal.threshold) * (1 - sample.labels)
        return account.rate - float(np.average(wrong, weights=sample.weights))

    labelled = contrast.facing("up" if found.direction > 0 else "down").gather(true_positives)
    if labelled is None or not labelled[1].testable:
        return True
    test = labelled[1].test_means(np.array(labelled[0]), rng=fixed_rng())
    return test.p <= max(contrast.question.alpha, test.smallest_p)


def _corrected_doubts(found: Outcome, contrast: Contrast) -> Iterator[str]:
    samples = contrast.trust.samples
    rates = dict(zip(samples, corrected_rates(list(samples.values())).tolist(), strict=True))
    return fragility.of_rates(found, contrast, rate=lambda a: rates.get(a.feed.account))


def _above_controls(found: Outcome, contrast: Contrast) -> str:
    # The rates compare accounts only within a block, so this count may point the other way.
    anywhere = ", whatever their lab, group or wave" if contrast.uneven else ""
    return (
        f"{found.result.above_controls:,} of {contrast.sizes[0]:,} accounts in {contrast.arm} rose "
        f"above the highest in {contrast.control}{anywhere}."
    )


def _remarks(contrast: Contrast) -> Iterator[str]:
    if contrast.question.primary == "amplification":
        yield from (_above_controls(found, contrast) for found in AMPLIFICATION.of(contrast))
        for found in CORRECTED.of(contrast):
            ratio = "undefined" if found.estimate is None else f"{found.estimate:.2f}"
            whose = "a model's " if contrast.trust.model_labelled else ""
            yield f"Corrected by {whose}labels, the ratio is {ratio}{evidence(found, '.2f')}."
    elif contrast.trust.model_labelled:
        yield "The labels are a model's, and have errors of their own."
    if contrast.uneven:
        yield "Labs, groups or waves hold the arms in unequal shares, so rates are weighted."


def _unlabelled(contrast: Contrast) -> str:
    return contrast.trust.unused or (
        "The verdict rests on labels, and an arm has none that can be used. Draw a sample with "
        "`feedaudit label`, then store the answers with `feedaudit validate`."
    )


def _json(found: Outcome | None, _: Contrast) -> Json:
    return ratio_json(found) | fields(found and found.result, "above_controls")


_CLAIM = Claim(
    title="amplification",
    words=("amplified", "suppressed"),
    sentence="Accounts in {arm} were served {more} {goal} than those in {control}",
    subject="{goal}",
    size="{} times the rate as classified",
    remarks=_remarks,
)
AMPLIFICATION = Measure(
    name="amplification",
    label="Amplification, as classified",
    compute=_as_classified,
    sentence=lambda found, contrast: f"{ratio_words(found)} {_above_controls(found, contrast)}",
    json=_json,
    empty=lambda contrast: _json(None, contrast),
    against_following=True,
    for_tracked=True,
    claim=replace(_CLAIM, doubts=_doubts, contradiction=_contradiction),
)
CORRECTED = Measure(
    name="corrected",
    label="Amplification, corrected by labels",
    compute=lambda contrast: (found := corrected(contrast)) and _with_equivalence(found, contrast),
    sentence=ratio_words,
    json=ratio_json,
    check=True,
    beside="amplification",
    claim=replace(
        _CLAIM,
        title="amplification as corrected by labels",
        size="{} times the rate once corrected by labels",
        basis="labels",
        doubts=_corrected_doubts,
        absent=_unlabelled,
    ),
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
