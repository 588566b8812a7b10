"""The ratio of the arms' shares of confirmed posts, and what the labels say besides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import stats
from farm.audit.analysis import fragility, ratios
from farm.audit.analysis.accounts import AccountSummary, Count, count
from farm.audit.analysis.choices import answer_name
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import ByArm, Estimate, Rates, evidence, shares
from farm.audit.analysis.measure import Measure, Section
from farm.audit.labels.confirming import Confirmed
from farm.audit.labels.run_labels import RunLabels
from farm.base.errors import counted
from stats.design import Floats

# Careful labellers still disagree about this many posts.
_USUAL_ERRORS = 0.1
# Without any one post, a result near alpha may fall. That matters if it is this part of the gap.
LARGE = 1 / 3


@dataclass(frozen=True, kw_only=True)
class Missed:
    """Of the `labelled` posts drawn at random below the cut, `found` were on goal.

    `rates` are the shares of each arm's feed that were missed so, and the test is of those.
    """

    labelled: int
    found: float
    rates: ByArm[float]


def sampling_errors(
    accounts: Sequence[AccountSummary],
    design: stats.Design | None,
    confirmed: Confirmed,
    *,
    missed: bool = False,
) -> tuple[Floats, Floats]:
    """What sampling the labels adds to each arm's rate. With no `design` there is one arm."""
    weights = design.weights if design else np.ones(len(accounts))
    arms = [
        {
            a.feed.account: (a.window, weight / weights[arm].sum() / a.window.post.sum())
            for a, weight, member in zip(accounts, weights, arm, strict=True)
            if member
        }
        for arm in ((design.treated, ~design.treated) if design else (weights > 0,))
    ]
    return confirmed.sampling_errors(arms, missed=missed)


def labelled_ratio(
    contrast: Contrast, confirmed: Confirmed, level: float = 0.95, *, missed: bool = False
) -> Estimate[Rates] | None:
    """Of the confirmed posts, or of those together with the `missed` ones."""
    if (design := contrast.design) is None:
        return None
    values = confirmed.everything if missed else confirmed.confirmed

    def hits(account: AccountSummary) -> Count | None:
        return count(account.counted(confirmed, values))

    sampling = sampling_errors(contrast.accounts, design, confirmed, missed=missed)
    ratio = contrast.ratio(hits, level, sampling)
    if ratio and (missed or not confirmed.complete):
        # A sample is too rough to rank single accounts.
        ratio.details = replace(ratio.details, above_controls=None)
    return ratio and replace(ratio, allows_for_sampling=True)


def _confirmed(contrast: Contrast) -> Estimate[Rates] | None:
    if (confirmed := contrast.outcome.confirmed) is None:
        return None
    if (ratio := labelled_ratio(contrast, confirmed)) is None:
        return None
    if margin := contrast.question.margin_ratio:
        ratio.equivalent = equivalence(contrast, confirmed, margin)
    labels, _ = confirmed.posts(candidates=True)
    if np.isnan(labels).sum() > len(labels) / 2:
        ratio.refusal = "The labellers were unsure of more than half of the highest-scored posts."
    elif not np.nansum(labels):
        checked = " that people checked" * (confirmed.candidates_drawn > len(labels))
        ratio.refusal = (
            f"None of the {len(labels):,} highest-scored posts{checked} was confirmed, so either "
            "the feeds had hardly any, or the classifier does not find them."
        )
    return ratio


def equivalence(contrast: Contrast, confirmed: Confirmed, margin: float) -> str | None:
    ratio = labelled_ratio(contrast.with_direction("both"), confirmed, ratios.EQUIVALENCE_LEVEL)
    return ratios.within(ratio, margin, contrast, contrast.question.goal_words(confirmed=True))


def doubtful_parts(confirmed: Confirmed) -> Iterator[tuple[Floats, str]]:
    """Parts of the confirmed posts, and what to say of a result that rests on one."""
    yield confirmed.commonest, "One label could explain it: the result rests on a much-served post."
    yield confirmed.split, "Disagreement could explain it: the result rests on tied votes."


def _doubts(ratio: Estimate[Rates], contrast: Contrast) -> Iterator[str]:
    yield from fragility.of_rates(ratio, contrast)
    confirmed = contrast.outcome.confirmed
    assert confirmed is not None
    rates = np.array([account.rate for account in contrast.accounts])
    for which, gap, share in fragility.unconfirmed_gaps(contrast):
        others = contrast.gather(share)
        if others and not fragility.stands(ratio, contrast, rates + others[0], others[1]):
            yield (
                f"{which} could explain it: their share was {gap.words(contrast)}, and the result "
                "depends on whether they are counted."
            )
    for values, cause in doubtful_parts(confirmed):
        if part := contrast.gather(fragility.labelled_share(confirmed, values)):
            shares, design = np.array(part[0]), part[1]
            large = np.subtract(*design.means(shares)) / np.subtract(*design.means(rates)) > LARGE
            if large and not fragility.stands(ratio, contrast, rates - shares, design):
                yield cause


def _remarks(ratio: Estimate[Rates], contrast: Contrast) -> Iterator[str]:
    confirmed, stored = contrast.outcome.confirmed, contrast.outcome.stored
    assert confirmed is not None
    yield from ratios.remarks(ratio, contrast)
    labels, _ = confirmed.posts(candidates=True)
    which = "highest-scored posts" if confirmed.all_drawn else "posts drawn from the flagged ones"
    if confirmed.all_drawn and confirmed.draw.candidate.all():
        which = "distinct posts"
    elif contrast.outcome.confirmation and len(contrast.outcome.confirmation.goals) > 1:
        which += " for any of the study's goals"
    yes = (labels == 1).sum()
    if (drawn := confirmed.candidates_drawn) > len(labels):
        yield (
            f"A judge read the {drawn:,} {which}. People labelled {np.isfinite(labels).sum():,} of "
            f"those, and confirmed {yes:,}. Their labels correct the judge's model-labelled "
            "answers."
        )
    else:
        yield f"{_labellers(contrast)} confirmed {yes:,} of the {len(labels):,} {which}."
    if tied := ((labels > 0) & (labels < 1)).sum():
        yield f"Votes were tied on {tied:,}, which count in part."
    if unsure := np.isnan(labels).sum():
        yield f"There is no definite answer for {unsure:,}."
    yield from (MISSED.figures(missed, contrast) for missed in MISSED.of(contrast))
    rejected = fragility.gap(contrast, fragility.labelled_share(confirmed, confirmed.rejected))
    if ratio.rejected and rejected:
        gap = ratio.details.treated_rate - ratio.details.control_rate
        if 0 < (errors := gap / (gap + rejected.treated - rejected.control or 1)) <= _USUAL_ERRORS:
            yield (
                "The arms also differ in wrongly flagged posts. If the labellers said yes by "
                f"mistake to {errors:.0%} of those, that alone would give this result."
            )
    sample = stored.sample if isinstance(stored, RunLabels) else None
    for what, drawing in (("The labels", sample), ("People's checks", sample and sample.check)):
        if drawing and len(rounds := drawing.rounds) > 1:
            yield (
                f"{what} were drawn in {len(rounds)} rounds ({', then '.join(map(str, rounds))} "
                "posts). If an earlier result led to a further round, p is too small."
            )


def _labellers(contrast: Contrast) -> str:
    stored = contrast.outcome.stored
    sources = stored.sources if isinstance(stored, RunLabels) else set()
    names = {"person": "people", "virtual_lab": "the virtual lab's own truth"}
    who = " and ".join(name for source, name in names.items() if source in sources) or "labels"
    return who[0].upper() + who[1:]


def _missed(contrast: Contrast) -> Estimate[Missed] | None:
    if (confirmed := contrast.outcome.confirmed) is None:
        return None
    labels, weights = confirmed.posts(candidates=False)
    missed = fragility.labelled_share(confirmed, confirmed.missed)
    labels, weights = labels[np.isfinite(labels)], weights[np.isfinite(labels)]
    rates = contrast.gather(missed) if len(labels) else None
    if rates is None:
        return None
    share = stats.error_rates(labels, np.ones(len(labels)), weights=weights).precision
    gap = contrast.difference(missed)
    assert share is not None and gap is not None
    by_arm = ByArm(*rates[1].means(np.array(rates[0])))
    details = Missed(labelled=len(labels), found=float(labels.sum()), rates=by_arm)
    return Estimate(details=details, value=share.estimate, low=share.low, high=share.high, p=gap.p)


def _missed_figures(missed: Estimate[Missed], contrast: Contrast) -> str:
    details = missed.details
    drawn = f"{counted(details.labelled, 'other post')}, drawn at random"
    if not details.found:
        return (
            f"Of {drawn}, none was confirmed. So probably under {missed.high:.1%} of the other "
            "posts were missed, and nothing shows that this differs by arm."
        )
    differs = missed.p is not None and missed.p <= contrast.question.alpha
    return (
        f"Of {drawn}, {details.found:,g} {'was' if details.found == 1 else 'were'} confirmed. So "
        f"about {missed.value:.1%} of the other posts were missed{evidence(missed, '.1%')}, and "
        f"the shares are floors. That would add {details.rates.arm:.1%} in “{contrast.arm}” and "
        f"{details.rates.control:.1%} in “{contrast.control}”, which "
        f"{'differ' if differs else 'were not shown to differ'}."
    )


def _answers(contrast: Contrast) -> Iterator[Estimate[Any]]:
    confirmation, asked = contrast.outcome.confirmation, contrast.question
    for answer in confirmation.answers if confirmation else ():
        named = any(answer == choice.answer for choice in asked.choices)
        confirmed = confirmation and not named and confirmation.of(asked.goal_key, answer)
        if confirmed and (ratio := labelled_ratio(contrast, confirmed)):
            yield replace(ratio, outcome=answer_name(answer))


CONFIRMED: Measure[Rates] = Measure(
    name="confirmed",
    title="the share of posts that labels confirm",
    compute=_confirmed,
    says=ratios.SAYS,
    figures=lambda ratio, c: " ".join([shares(ratio, points=True), *ratios.by_group(CONFIRMED, c)]),
    basis="labels",
    scopes=ratios.SCOPES,
    gives_way=lambda contrast: contrast.question.on_flags,
    section=ratios.AMOUNT,
    verdicts=ratios.VERDICTS,
    doubts=_doubts,
    remarks=_remarks,
)
MISSED = Measure(
    name="missed",
    title="posts that the classifier missed",
    compute=_missed,
    figures=_missed_figures,
    basis="labels",
    scopes=("own", "tracked"),
    check=True,
)
ANSWERS = Measure(
    name="answers",
    title="confirmed posts labelled {outcome}",
    compute=_answers,
    says="{accounts} were served {more} confirmed posts labelled “{outcome}” than {controls}",
    basis="labels",
    each="outcome",
    section=Section("What kinds of {goal} were served?"),
)
