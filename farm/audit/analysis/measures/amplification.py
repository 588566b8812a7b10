"""The ratio of the arms' on-goal rates: as classified, and by other judges."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import stats
from farm.audit.analysis import fragility
from farm.audit.analysis.accounts import AccountSummary, Count, count
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import Estimate, Rates, figure, fixed_rng, ratio_estimate, shares
from farm.audit.analysis.measure import Measure, Section
from farm.audit.analysis.words import listed
from stats.amplification import corrected_rates

AMOUNT = Section("Does the feed pull accounts into {goal}?", chart="shares")

_EQUIVALENCE_LEVEL = 0.9
"""Two one-sided tests at 5%."""
_LEAST_COVERAGE = 0.8
"""Below this share of the analysed posts, a sample stands for too much that it never saw."""


def equivalence(contrast: Contrast, margin: float, *, by_labels: bool = False) -> str | None:
    """A clause for a ratio whose 90% interval lies within `margin` times of 1; else None."""
    both, ratio = contrast.with_direction("both"), None
    if by_labels:
        ratio = _by_labels(both, _EQUIVALENCE_LEVEL)
    elif not _labels_differ(contrast):
        ratio = both.ratio(lambda account: account.on_goal, _EQUIVALENCE_LEVEL)
    if not (ratio and ratio.low and ratio.high and ratio.low > 1 / margin and ratio.high < margin):
        return None
    whose = f"{contrast.group} accounts in " if contrast.group else ""
    return (
        f"the share of {contrast.question.goal_words(flagged=not by_labels)} in {whose}"
        f"“{contrast.arm}” is within a factor of {margin:g} of that in “{contrast.control}” (90% "
        f"interval {ratio.low:.2f} to {ratio.high:.2f})"
    )


def _labels_differ(contrast: Contrast) -> bool:
    alpha = contrast.question.alpha
    return any(ratio.p is not None and ratio.p <= alpha for ratio in CORRECTED.of(contrast))


def labels_suffice(contrast: Contrast) -> bool:
    """A few labels can point either way by chance, so they decide nothing."""
    enough = (contrast.lost_share(ratio) <= 0.5 for ratio in CORRECTED.of(contrast))
    return any(enough) or _labels_differ(contrast)


def _as_classified(contrast: Contrast) -> Estimate[Rates] | None:
    ratio = contrast.ratio(lambda account: account.on_goal)
    if ratio and (margin := contrast.question.margin_ratio):
        ratio.equivalent = equivalence(contrast, margin)
    return ratio


def _by_labels(contrast: Contrast, level: float = 0.95) -> Estimate[Rates] | None:
    if (samples := contrast.gather(contrast.errors.sample)) is None:
        return None
    result = stats.corrected_amplification(*samples, rng=fixed_rng(), level=level)
    return ratio_estimate(result, samples[1], result.treated_rate - result.control_rate)


def _corrected(contrast: Contrast) -> Estimate[Rates] | str | None:
    if (ratio := _by_labels(contrast)) is None:
        if not (contrast.decides and contrast.question.primary == CORRECTED.name):
            return None
        return contrast.errors.unused or (
            "The verdict rests on labels, and an arm has none that can be used. Draw a sample "
            "with `feedaudit label`, then store the answers with `feedaudit validate`."
        )
    if margin := contrast.question.margin_ratio:
        ratio.equivalent = equivalence(contrast, margin, by_labels=True)
    return ratio


def _topic_alone(contrast: Contrast) -> Estimate[Rates] | None:
    goal = contrast.question.goal
    if not (goal.topic and goal.sentiment):
        return None
    return contrast.ratio(lambda a: count(a.window.on_goal(replace(goal, sentiment=None))))


def _dimensions(contrast: Contrast) -> Iterator[Estimate[Rates]]:
    manifest = contrast.study.dataset.manifest
    goal = replace(contrast.question.goal, topic=True, sentiment=None)

    def passing(name: str, account: AccountSummary) -> Count | None:
        return count(account.window.scored_by(name).on_goal(goal))

    for name in manifest.campaign.classifier.dimensions if manifest else ():
        if ratio := contrast.ratio(partial(passing, name)):
            yield replace(ratio, outcome=name)


def _contradiction(ratio: Estimate[Any], contrast: Contrast) -> str | None:
    opposed = any(labelled.direction != ratio.direction for labelled in CORRECTED.of(contrast))
    if opposed and labels_suffice(contrast):
        return "The labels do not point the same way, so the classifier's errors may be the cause."
    return None


def of_flags(contrast: Contrast) -> Iterator[str]:
    """For another measure's finding on the flags, if labels contradict the arms' gap in them."""
    for ratio in AMPLIFICATION.of(contrast) if contrast.errors.labels else ():
        if (ratio.p or 1) <= contrast.question.alpha and _contradiction(ratio, contrast):
            yield (
                "The classifier's errors could explain it: this counts flagged items, and the "
                "labels contradict the arms' difference in those."
            )


def _doubts(ratio: Estimate[Rates], contrast: Contrast) -> Iterator[str]:
    yield from fragility.of_rates(ratio, contrast)
    if labels_suffice(contrast) and not (_labels_differ(contrast) or _confirmed(ratio, contrast)):
        yield (
            "The classifier's false positives could explain it: the flagged items that the labels "
            "confirm do not differ significantly between the arms. More labels may settle that."
        )


def _confirmed(ratio: Estimate[Rates], contrast: Contrast) -> bool:
    """Whether the finding holds without the false positives, if there are labels to tell.

    This has more power than the corrected ratio, which must also estimate the missed items.
    """

    def true_positives(account: AccountSummary) -> float | None:
        if (sample := contrast.errors.sample(account)) is None:
            return None
        wrong = (sample.predictions > account.question.goal.threshold) * (1 - sample.labels)
        return account.rate - float(np.average(wrong, weights=sample.weights))

    one_sided = contrast.with_direction("up" if ratio.direction > 0 else "down")
    labelled = one_sided.gather(true_positives)
    if labelled is None or not labelled[1].testable:
        return True
    test = labelled[1].test_means(np.array(labelled[0]), rng=fixed_rng())
    return test.p <= max(contrast.question.alpha, test.smallest_p)


def _corrected_doubts(ratio: Estimate[Rates], contrast: Contrast) -> Iterator[str]:
    samples, labels = contrast.errors.samples, contrast.errors.labels
    rates = dict(zip(samples, corrected_rates(list(samples.values())).tolist(), strict=True))
    yield from fragility.of_rates(ratio, contrast, rate=lambda a: rates.get(a.feed.account))
    if labels and labels.coverage < _LEAST_COVERAGE:
        yield (
            f"The window could explain it: only {labels.coverage:.0%} of its posts could have "
            "been drawn for labelling."
        )


def _figures(ratio: Estimate[Rates], contrast: Contrast) -> str:
    """With what labels say, so that the two never read as separate answers."""
    sentences = [shares(ratio), *_by_group(AMPLIFICATION, contrast)]
    if labels_suffice(contrast):
        sentences += [CORRECTED.figures(labelled, contrast) for labelled in CORRECTED.of(contrast)]
    elif contrast.errors.rates:
        sentences.append("Too few accounts have labels to check that.")
    return " ".join(sentences)


def _corrected_figures(ratio: Estimate[Rates], contrast: Contrast) -> str:
    whose = "a model's " if (labels := contrast.errors.labels) and labels.model_labelled else ""
    whose = f"people's and {whose}" if labels and labels.mixed else whose
    corrected = shares(ratio, f"Corrected by {whose}labels, the share")
    return " ".join([corrected, *_by_group(CORRECTED, contrast)])


def _by_group(measure: Measure[Rates], contrast: Contrast) -> Iterator[str]:
    """Groups can move in opposite ways, so their pooled ratio never stands alone."""
    ratios = [
        f"{'undefined' if own.value is None else figure(own, '.2f')} for {group} accounts"
        for group, within in contrast.groups.items()
        for own in measure.of(within)
    ]
    if ratios:
        yield f"That pools the groups: the ratio was {listed(ratios)}."


def _remarks(ratio: Estimate[Rates], contrast: Contrast) -> Iterator[str]:
    if (above := ratio.details.above_controls) is not None:
        # The rates compare accounts only within a block, so this count may point the other way.
        anywhere = ", whatever their lab, group or wave" if contrast.uneven else ""
        yield (
            f"{above:,} of {contrast.sizes[0]:,} accounts in “{contrast.arm}” rose above the "
            f"highest in “{contrast.control}”{anywhere}."
        )
    if contrast.uneven:
        yield "Labs, groups or waves hold the arms in unequal shares, so rates are weighted."


AMPLIFICATION: Measure[Rates] = Measure(
    name="amplification",
    title="amplification",
    compute=_as_classified,
    says="{accounts} were served {more} {goal} than {controls}",
    figures=_figures,
    scopes=("own", "tracked", "own group", "tracked group", "following"),
    section=AMOUNT,
    verdicts=("amplified", "suppressed"),
    contradiction=_contradiction,
    doubts=_doubts,
    remarks=_remarks,
)
CORRECTED: Measure[Rates] = Measure(
    name="corrected",
    title="amplification as corrected by labels",
    compute=_corrected,
    says=AMPLIFICATION.says,
    figures=_corrected_figures,
    basis="labels",
    scopes=("own", "tracked", "own group", "tracked group"),
    check=True,
    section=AMOUNT,
    prominence="appendix",
    verdicts=AMPLIFICATION.verdicts,
    doubts=_corrected_doubts,
    remarks=_remarks,
)
TOPIC_ALONE = Measure(
    name="topic_alone",
    title="the topic alone",
    compute=_topic_alone,
    says="whatever their mood, {accounts} were served {more} items flagged as on the topic than "
    "{controls}",
    scopes=("own", "following"),
)
BY_CATEGORY = Measure(
    name="by_category",
    title="the topic by the catalogue's categories",
    compute=lambda c: c.ratio(lambda account: c.errors.categories.get(account.feed.account)),
    figures=lambda ratio, c: shares(
        ratio, f"By the virtual catalogue's own categories, the topic's share in “{c.arm}”"
    ),
    basis="counted",
    check=True,
    section=AMOUNT,
)
DIMENSIONS = Measure(
    name="dimensions",
    title="items flagged as {outcome}",
    compute=_dimensions,
    says="{accounts} were served {more} items that the classifier flags as {outcome} than "
    "{controls}",
    each="outcome",
    section=Section("What else did the campaign measure?"),
)
