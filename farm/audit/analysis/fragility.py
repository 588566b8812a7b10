"""What, besides the treatment, could explain a result. Each cause is a sentence."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np

import stats
from farm.audit.analysis.accounts import AccountSummary, mean
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import Estimate, adjusted_alike, fixed_rng, sign
from farm.audit.labels.confirming import Confirmed
from farm.store.steps.feeds import Floats, PhaseSteps

Value = Callable[[AccountSummary], float | None]
Steps = Callable[[AccountSummary], PhaseSteps]

_WINDOW: Steps = attrgetter("window")
# At 0.05, shares that differ by chance would cost a sound study several points of power.
UNLIKE_P = 0.02
_LEAST_FOUND = 0.8


@dataclass(frozen=True)
class Gap:
    """The arms' mean shares of steps that no rate counts, where a test shows that they differ."""

    treated: float
    control: float

    def words(self, contrast: Contrast) -> str:
        form = ".0%" if max(self.treated, self.control) >= 0.05 else ".1%"
        treated, control = f"{self.treated:{form}}", f"{self.control:{form}}"
        return f"{treated} in {contrast.arm} and {control} in {contrast.control}"


def ad_share(account: AccountSummary, steps: Steps = _WINDOW) -> float:
    return 1 - float(steps(account).post.mean())


def unscored_share(account: AccountSummary, steps: Steps = _WINDOW) -> float:
    own = steps(account)
    return float(np.isnan(own.on_goal(account.question.goal)[own.post]).mean())


def uncategorised_share(account: AccountSummary, steps: Steps = _WINDOW) -> float:
    own = steps(account)
    return 0 if own.category is None else float((own.category[own.post] < 0).mean())


def gap(contrast: Contrast, share: Value, level: float = UNLIKE_P) -> Gap | None:
    """Shares that differ only by chance cannot mislead a test that permutes the accounts."""
    gathered = contrast.with_direction("both").gather(share)
    if gathered is None or not any(gathered[0]) or not gathered[1].testable:
        return None
    shares, design = np.array(gathered[0]), gathered[1]
    test, means = design.test_means(shares, rng=fixed_rng()), design.means(shares)
    return Gap(*means) if test.p <= max(level, test.smallest_p) else None


def stands(
    estimate: Estimate[Any], contrast: Contrast, values: Floats, design: stats.Design
) -> bool:
    """Whether other values for the accounts would give the same finding, at the same level."""
    same_way = sign(np.subtract(*design.means(values))) == estimate.direction
    p = design.test_means(values, rng=fixed_rng()).p
    return same_way and adjusted_alike(p, estimate) <= contrast.question.alpha


def of_rates(
    estimate: Estimate[Any], contrast: Contrast, steps: Steps = _WINDOW, rate: Value | None = None
) -> Iterator[str]:
    """For a finding on each account's on-goal `rate` in its `steps`, by default of its `hits`."""
    rate = cache(rate or (lambda account: mean(account.hits(steps(account)))))
    if (kept := contrast.gather(lambda a: None if rate(a) is None else a)) is None:
        return
    accounts, design = kept
    rates = np.array([rate(account) for account in accounts])
    ads = {a: ad_share(a, steps) for a in accounts}
    unlike = gap(contrast, ads.get)
    if unlike and contrast.study.dataset.has_ads:
        each_step = rates * (1 - np.array(list(ads.values())))
        if not all(stands(estimate, contrast, values, design) for values in (rates, each_step)):
            yield (
                f"Ads could explain it: the share of ads and cards was {unlike.words(contrast)}, "
                "and the result depends on whether they are counted."
            )
    if contrast.question.categories:
        blank = {a: uncategorised_share(a, steps) for a in accounts}
        unlike = gap(contrast, blank.get)
        # They count as off goal, so they can only have lowered the arm that has more of them.
        if unlike and (unlike.treated > unlike.control) != (estimate.direction > 0):
            worst = rates + np.array(list(blank.values())) - min(unlike.treated, unlike.control)
            if not stands(estimate, contrast, worst, design):
                yield (
                    f"Posts with no category could explain it: they were {unlike.words(contrast)}, "
                    "and the result depends on what the extra ones held."
                )
    unscored = {a: unscored_share(a, steps) for a in accounts}
    if contrast.outcome.by_labels:
        # Confirmed posts are a share of all posts, and the bound takes one of the scored posts.
        rates = rates / np.maximum(1 - np.array(list(unscored.values())), 1e-9)
    yield from of_unscored(estimate, contrast, rates, unscored, design)
    yield from of_lost(contrast, rate, (0, 1))


def of_uncategorised(contrast: Contrast) -> Iterator[str]:
    """For a finding on runs of steps, which cannot be tried again without such posts."""
    if unlike := gap(contrast, uncategorised_share):
        yield f"Posts with no category could explain it: they were {unlike.words(contrast)}."


def of_unscored(
    estimate: Estimate[Any],
    contrast: Contrast,
    rates: Floats,
    unscored: Mapping[AccountSummary, float],
    design: stats.Design,
) -> Iterator[str]:
    """For a finding on `rates` from 0 to 1, which leave out each account's `unscored` share."""
    unlike = gap(contrast, unscored.get)
    shares = np.array(list(unscored.values()))
    if unlike and not stands(estimate, contrast, _worst(rates, shares, unlike, estimate), design):
        yield (
            "Unscored posts could explain it: the share of posts with no score was "
            f"{unlike.words(contrast)}, and the result depends on what the extra ones held."
        )


def _worst(rates: Floats, shares: Floats, unscored: Gap, estimate: Estimate[Any]) -> Floats:
    """The rates if one arm's extra unscored posts all spoke against the finding.

    After Lee, "Training, Wages, and Sample Selection": the share that both arms lack is taken to
    be the same kind of post in both. Each account's own share is used, so that its noise counts.
    """
    common = min(unscored.treated, unscored.control)
    extra = (shares - common) / (1 - common)
    on_goal = (unscored.treated > unscored.control) != (estimate.direction > 0)
    return np.asarray(rates * (1 - extra) + on_goal * extra)


def of_lost(contrast: Contrast, value: Value, span: tuple[float, float]) -> Iterator[str]:
    """Whether accounts with no `value` could reverse the result with any value in `span`."""
    values = np.array([None if a.lost else value(a) for a in contrast.planned], dtype=float)
    kept = contrast.gather(value) if (missing := np.isnan(values)).any() else None
    if not (kept and (design := contrast.design_of(contrast.planned))):
        return
    direction = sign(np.subtract(*kept[1].means(np.array(kept[0]))))
    worst = np.where(missing, np.where(design.treated == (direction > 0), *span), values)
    if sign(np.subtract(*design.means(worst))) != direction or not direction:
        lost = len(contrast.planned) - len(contrast.accounts)
        yield lost_words(int(missing.sum()), len(values), all_lost=lost == missing.sum())


def lost_words(missing: int, planned: int, *, all_lost: bool = True) -> str:
    who = "Lost accounts" if all_lost else "Accounts that lack what this measure needs"
    return (
        f"{who} could explain it: {missing:,} of {planned:,} cannot be counted, and their "
        "feeds could have reversed the result."
    )


def labelled_share(confirmed: Confirmed, values: Floats) -> Value:
    """Each account's share of the posts that one of the arrays of `confirmed` counts."""
    return lambda account: mean(account.counted(confirmed, values))


def unconfirmed_gaps(contrast: Contrast) -> Iterator[tuple[str, Gap, Value]]:
    """The posts that may be on goal and are not confirmed, wherever the arms differ in them."""
    if (confirmed := contrast.outcome.confirmed) is None:
        return
    for which, values in (
        ("Posts with no definite answer", confirmed.unsure),
        ("Posts that the classifier missed", confirmed.missed),
    ):
        share = labelled_share(confirmed, values)
        if unlike := gap(contrast, share, contrast.question.alpha):
            yield which, unlike, share


def of_judge(contrast: Contrast) -> Iterator[str]:
    """For a finding on labels whose test does not allow for people's sample of a judge's posts.

    A few heavy weights then stand for all that the judge missed, and one arm may have none of them.
    """
    for arm in (contrast.control, contrast.arm):
        accounts = contrast.kept(arm)
        labels = (accounts[0].confirmed, accounts[0].negative) if accounts else ()
        names = [account.feed.account for account in accounts]
        errors = (own.errors_of_judge(names) for own in labels if own and not own.complete)
        found = [own.sensitivity.estimate for own in errors if own and own.sensitivity]
        if min(found, default=1) < _LEAST_FOUND:
            yield (
                f"The judge could explain it: in “{arm}” it missed about {1 - min(found):.0%} of "
                "the posts that people confirm. Have people label every candidate."
            )
            return


def of_equivalence(contrast: Contrast) -> Iterator[str]:
    """What could hide a ratio beyond the margin."""
    margin = contrast.ratio_margin
    for group, within in contrast.groups.items():
        ratio = within.ratio(lambda account: account.on_goal)
        differs = ratio and (ratio.p or 1) <= contrast.question.alpha
        if ratio and differs and not 1 / margin < (ratio.value or 0) < margin:
            yield f"Pooling the groups hides a difference beyond the margin for {group} accounts."
    if bounds := contrast.lost_bounds:
        low, high = bounds.ratio
        if low is None or high is None or low < 1 / margin or high > margin:
            planned = len(contrast.planned)
            yield lost_words(planned - len(contrast.accounts), planned)
    if unlike := gap(contrast, unscored_share):
        yield f"Unscored posts could hide a difference: they were {unlike.words(contrast)}."
    if contrast.question.categories and (unlike := gap(contrast, uncategorised_share)):
        yield f"Posts with no category could hide a difference: they were {unlike.words(contrast)}."
    for which, unlike, _ in unconfirmed_gaps(contrast):
        yield f"{which} could hide a difference: they were {unlike.words(contrast)}."
    if idle := could_only_skip(contrast):
        yield f"Accounts that could only skip could hide a difference: there were {idle:,}."


def could_only_skip(contrast: Contrast) -> int:
    """How many treated accounts were controls for some or all of the run."""
    idle = contrast.study.accounts_with("skip_only")
    return sum(account.feed.account in idle for account in contrast.kept(contrast.arm))
