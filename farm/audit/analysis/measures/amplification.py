"""The ratio of the arms' on-goal rates: as classified, and by other judges."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import stats
from farm.audit.analysis import fragility, ratios
from farm.audit.analysis.accounts import AccountSummary, Count, count
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import Estimate, Rates, fixed_rng, ratio_estimate, shares
from farm.audit.analysis.measure import Measure, Section
from farm.audit.analysis.measures import confirmed
from stats.amplification import corrected_rates

_LEAST_COVERAGE = 0.8
"""Below this share of the analysed posts, a sample stands for too much that it never saw."""


def equivalence(contrast: Contrast, margin: float) -> str | None:
    """A clause if the arms' on-goal shares are shown to be within `margin` times; else None."""
    if contrast.outcome.by_labels and contrast.outcome.confirmed:
        return confirmed.equivalence(contrast, contrast.outcome.confirmed, margin)
    if _labels_differ(contrast):
        return None
    ratio = contrast.with_direction("both").ratio(lambda a: a.flagged, ratios.EQUIVALENCE_LEVEL)
    return ratios.within(ratio, margin, contrast, contrast.question.goal_words(flagged=True))


def share_measure(contrast: Contrast) -> Measure[Rates]:
    """The ratio of what the other measures count: confirmed posts, or else flagged ones."""
    return confirmed.CONFIRMED if contrast.outcome.by_labels else AMPLIFICATION


def _check_of_flags(contrast: Contrast) -> Measure[Rates]:
    return confirmed.CONFIRMED if contrast.outcome.confirmed else CORRECTED


def labelled_ratios(contrast: Contrast) -> list[Estimate[Rates]]:
    """What labels say of a result on flags. A few can point either way, so they say nothing."""
    labelled = _check_of_flags(contrast).of(contrast)
    enough = any(contrast.lost_share(ratio) <= 0.5 for ratio in labelled)
    return labelled if enough or _labels_differ(contrast) else []


def _labels_differ(contrast: Contrast) -> bool:
    alpha, labelled = contrast.question.alpha, _check_of_flags(contrast).of(contrast)
    return any(ratio.p is not None and ratio.p <= alpha for ratio in labelled)


def _as_classified(contrast: Contrast) -> Estimate[Rates] | None:
    ratio = contrast.ratio(lambda account: account.flagged)
    if ratio and (margin := contrast.question.margin_ratio) and not contrast.outcome.by_labels:
        ratio.equivalent = equivalence(contrast, margin)
    return ratio


def _by_labels(contrast: Contrast, level: float = 0.95) -> Estimate[Rates] | None:
    if contrast.outcome.confirmed:
        return confirmed.labelled_ratio(contrast, contrast.outcome.confirmed, level, missed=True)
    if (samples := contrast.gather(contrast.errors.sample)) is None:
        return None
    result = stats.corrected_amplification(*samples, rng=fixed_rng(), level=level)
    return ratio_estimate(result, samples[1], result.treated_rate - result.control_rate)


def _corrected(contrast: Contrast) -> Estimate[Rates] | None:
    if (ratio := _by_labels(contrast)) is None:
        return None
    if margin := contrast.question.margin_ratio:
        narrower = _by_labels(contrast.with_direction("both"), ratios.EQUIVALENCE_LEVEL)
        ratio.equivalent = ratios.within(narrower, margin, contrast, contrast.question.goal_words())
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
    if any(labelled.direction != ratio.direction for labelled in labelled_ratios(contrast)):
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
    if labelled_ratios(contrast) and not (_labels_differ(contrast) or _holds(ratio, contrast)):
        yield (
            "The classifier's false positives could explain it: the flagged items that the labels "
            "confirm do not differ significantly between the arms. More labels may settle that."
        )


def _holds(ratio: Estimate[Rates], contrast: Contrast) -> bool:
    """Whether the finding holds without the false positives, if there are labels to tell.

    This has more power than the corrected ratio, which must also estimate the missed items.
    """

    def true_positives(account: AccountSummary) -> float | None:
        if labels := contrast.outcome.confirmed:
            return fragility.labelled_share(labels, labels.confirmed)(account)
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
    if own := contrast.outcome.confirmed:
        rate = fragility.labelled_share(own, own.everything)
        yield from fragility.of_rates(ratio, contrast, rate=rate)
    else:
        rates = dict(zip(samples, corrected_rates(list(samples.values())).tolist(), strict=True))
        yield from fragility.of_rates(ratio, contrast, rate=lambda a: rates.get(a.feed.account))
    if labels and labels.coverage < _LEAST_COVERAGE:
        yield (
            f"The window could explain it: only {labels.coverage:.0%} of its posts could have "
            "been drawn for labelling."
        )


def _figures(ratio: Estimate[Rates], contrast: Contrast) -> str:
    """With what labels say, so that the two never read as separate answers."""
    if ratio.check:
        return shares(ratio, "By the classifier's flags alone, the share")
    sentences = [shares(ratio, points=True), *ratios.by_group(AMPLIFICATION, contrast)]
    if labelled := labelled_ratios(contrast):
        sentences += [
            shares(own, "In confirmed posts, the share")
            if contrast.outcome.confirmed
            else CORRECTED.figures(own, contrast)
            for own in labelled
        ]
    elif contrast.errors.rates:
        sentences.append("Too few accounts have labels to check that.")
    return " ".join(sentences)


def _corrected_figures(ratio: Estimate[Rates], contrast: Contrast) -> str:
    whose = "a model's " if (labels := contrast.errors.labels) and labels.model_labelled else ""
    whose = f"people's and {whose}" if labels and labels.mixed else whose
    corrected = shares(ratio, f"Corrected by {whose}labels, the share", points=ratio.primary)
    return " ".join([corrected, *ratios.by_group(CORRECTED, contrast)])


def _corrected_decides(contrast: Contrast) -> bool:
    """In place of the confirmed posts, where each account has a labelled sample of its own."""
    return contrast.outcome.primary == CORRECTED.name != contrast.question.primary


AMPLIFICATION: Measure[Rates] = Measure(
    name="amplification",
    title="amplification",
    compute=_as_classified,
    says=ratios.SAYS,
    figures=_figures,
    scopes=ratios.SCOPES,
    labelled=lambda _: False,
    gives_way=lambda contrast: contrast.outcome.by_labels or _corrected_decides(contrast),
    section=ratios.AMOUNT,
    verdicts=ratios.VERDICTS,
    contradiction=_contradiction,
    doubts=_doubts,
    remarks=ratios.remarks,
)
CORRECTED: Measure[Rates] = Measure(
    name="corrected",
    title="amplification as corrected by labels",
    compute=_corrected,
    says=ratios.SAYS,
    figures=_corrected_figures,
    basis="labels",
    scopes=("own", "tracked", "own group", "tracked group"),
    check=True,
    labelled=lambda contrast: bool(CORRECTED.of(contrast)),
    section=ratios.AMOUNT,
    prominence="appendix",
    verdicts=ratios.VERDICTS,
    doubts=_corrected_doubts,
    remarks=ratios.remarks,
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
    section=ratios.AMOUNT,
)
DIMENSIONS = Measure(
    name="dimensions",
    title="items flagged as {outcome}",
    compute=_dimensions,
    says="{accounts} were served {more} items that the classifier flags as {outcome} than "
    "{controls}",
    reads_scores=True,
    each="outcome",
    section=Section("What else did the campaign measure?"),
)
