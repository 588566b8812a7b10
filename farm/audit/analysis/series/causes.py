"""What, besides the feed, could explain a change over a series. Each cause is a sentence."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set

import numpy as np

import stats
from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.fragility import (
    UNLIKE_P,
    ad_share,
    gap,
    lost_words,
    uncategorised_share,
    unscored_share,
)
from farm.audit.analysis.series.effects import AuditEffect, effect_of
from farm.audit.analysis.shares import unit_numbers
from farm.audit.analysis.words import names
from farm.store.steps.categories import folded
from farm.store.steps.feeds import Flags, Floats

Share = Callable[[AccountSummary], float]
Stands = Callable[[Sequence[stats.Effect | None]], bool]
"""Whether other effects would give the same finding. An audit with None is left out."""

# Where all steps count, accounts of two audits never took quite the same number.
_UNLIKE_LENGTHS = 1.25
# A category is seldom absent by chance where so many of its posts are due.
_LEAST_DUE = 5


def of_change(audits: Sequence[AuditEffect], change: stats.Change, stands: Stands) -> Iterator[str]:
    is_ratio = isinstance(audits[0].counted, Contrast)
    raising = change.weights * (change.estimate - is_ratio) > 0
    yield from _of_each(audits)
    yield from _of_steps(audits)
    if audits[0].counted.outcome.basis == "given":
        yield from _of_uncategorised(audits, raising, stands)
        yield from _of_recoding(audits, stands)
    yield from _of_ads(audits, stands)
    yield from _of_unscored(audits, raising, stands)
    yield from _of_lost(audits, raising, change)
    if audits[0].counted.outcome.basis == "classified" and change.explained_by is not None:
        yield (
            "The classifier's false positives could explain it: a false-positive rate of "
            f"{change.explained_by:.1%} hides more of the effect where the topic is rarer."
        )


def _path(audit: AuditEffect) -> str:
    return str(audit.counted.outcome.study.path)


def _of_each(audits: Sequence[AuditEffect]) -> Iterator[str]:
    where: dict[str, list[str]] = {}
    for audit in audits:
        for cause in filter(None, (audit.own.refusal, *audit.own.causes)):
            where.setdefault(cause, []).append(_path(audit))
    return (f"In {names(paths)}: {cause}" for cause, paths in where.items())


def _of_steps(audits: Sequence[AuditEffect]) -> Iterator[str]:
    schedules = [audit.counted.accounts[0].study.schedule for audit in audits]
    if all(schedule.all_steps for schedule in schedules):
        steps = [np.median([len(one.window) for one in a.counted.accounts]) for a in audits]
        unlike = max(steps) > _UNLIKE_LENGTHS * min(steps)
    else:
        unlike = len({schedule.window for schedule in schedules}) > 1
    if unlike:
        yield "The steps analysed could explain it, since they differ. Give one --window."


def _each(audit: AuditEffect, value: Share) -> Floats:
    return np.array(list(map(value, audit.counted.accounts)))


def _rates(audit: AuditEffect) -> Floats:
    return _each(audit, lambda account: account.rate)


def _unlike(audits: Sequence[AuditEffect], share: Share, of: str = "posts") -> str | None:
    """Words for a share of the steps, if it changed. Two arms must also have differed in it."""
    subjects = [audit.counted for audit in audits]
    each_arm: dict[bool, list[stats.Effect]] = {}
    for own in subjects:
        for treated in {account.feed.arm == own.arm for account in own.accounts}:
            accounts = [a for a in own.accounts if (a.feed.arm == own.arm) == treated]
            steps = np.array([len(account.window) for account in accounts])
            missing = steps * list(map(share, accounts))
            effect = stats.Effect(missing, steps, units=unit_numbers(accounts))
            each_arm.setdefault(treated, []).append(effect)
    varying = (arm for arm in each_arm.values() if any(effect.rates[0] for effect in arm))
    if not any((p := stats.heterogeneity(arm)) is not None and p <= UNLIKE_P for arm in varying):
        return None
    gaps = (gap(s, share, UNLIKE_P / len(audits)) for s in subjects if isinstance(s, Contrast))
    if len(each_arm) > 1 and not any(gaps):
        return None
    paths = list(map(_path, audits))
    rates = [(e.rates[0], p) for arm in each_arm.values() for e, p in zip(arm, paths, strict=True)]
    (least, one), (most, other) = min(rates), max(rates)
    whose = "an arm's" if len(each_arm) > 1 else "the"
    return f"from {least:.0%} of {whose} {of} in {one} to {most:.0%} in {other}"


def _extra(audits: Sequence[AuditEffect], shares: Sequence[Floats]) -> list[tuple[Floats, float]]:
    """Each account's share beyond the least, and that least: of its audit's arms, or else of all
    audits. As within one audit, the share that all lack is taken to be the same kind of post."""
    means = [effect_of(a.counted, own).rates for a, own in zip(audits, shares, strict=True)]
    least = [min(arms) if len(arms) > 1 else float(np.min(means)) for arms in means]
    return [(own - low, low) for own, low in zip(shares, least, strict=True)]


def _of_ads(audits: Sequence[AuditEffect], stands: Stands) -> Iterator[str]:
    ads = [_each(audit, ad_share) for audit in audits]
    pairs = zip(audits, ads, strict=True)
    each_step = (effect_of(audit.counted, _rates(audit) * (1 - own)) for audit, own in pairs)
    if (unlike := _unlike(audits, ad_share, "steps")) and not stands(list(each_step)):
        yield (
            f"Ads could explain it: those that were marked ranged {unlike}, and the result "
            "depends on whether they are counted."
        )


def _of_uncategorised(
    audits: Sequence[AuditEffect], raising: Flags, stands: Stands
) -> Iterator[str]:
    blank = [_each(audit, uncategorised_share) for audit in audits]
    if not (unlike := _unlike(audits, uncategorised_share)):
        return
    worst = [
        effect_of(audit.counted, _rates(audit) + extra * _against(audit, raises))
        for audit, (extra, _), raises in zip(audits, _extra(audits, blank), raising, strict=True)
    ]
    if not stands(worst):
        yield (
            f"Posts with no category could explain it: they ranged {unlike}, and the result "
            "depends on what the extra ones held."
        )


def _of_recoding(audits: Sequence[AuditEffect], stands: Stands) -> Iterator[str]:
    """A category that comes or goes may have been renamed, or merged with another."""
    counted = set(map(folded, audits[0].counted.outcome.question.categories))
    used = [_posts_by_category(audit) for audit in audits]
    posts = np.array([own.total() for own in used])
    absent: dict[str, Flags] = {}
    for name in sorted(set[str]().union(*used)):
        counts = np.array([own[name] for own in used])
        gone = (counts == 0) & (posts * counts.sum() / posts[counts > 0].sum() >= _LEAST_DUE)
        if gone.any():
            absent[name] = gone
    # An audit that lacks one of the outcome's categories may have another of them in its place.
    ours = np.array([absent[name] for name in counted & absent.keys()]).reshape(-1, len(audits))
    lacking = np.asarray(ours.any(axis=0) & ours.all(axis=0))
    others: list[list[stats.Effect | None]] = []
    if lacking.any():
        others.append([None if gone else a.effect for a, gone in zip(audits, lacking, strict=True)])
    if absent.keys() - counted:
        others.append([_counting(audit, counted | absent.keys()) for audit in audits])
    if not all(map(stands, others)):
        spelt = [n for n in audits[0].counted.outcome.study.categories if folded(n) in absent]
        yield f"A change in the coding could explain it: some audits never use {names(spelt)}."


def _posts_by_category(audit: AuditEffect) -> Counter[str]:
    """In any arm and phase."""
    study = audit.counted.outcome.study
    every = (steps.category for feed in study.feeds for steps in feed.phases.values())
    codes = np.concatenate([own[own >= 0] for own in every if own is not None])
    counts = zip(map(folded, study.categories), np.bincount(codes).tolist(), strict=False)
    return +Counter(dict(counts))


def _counting(audit: AuditEffect, categories: Set[str]) -> stats.Effect:
    known = audit.counted.outcome.study.categories
    codes = [code for code, name in enumerate(known) if folded(name) in categories]
    windows = (account.window for account in audit.counted.accounts)
    return effect_of(
        audit.counted, np.array([w.among(codes).topic[w.post].mean() for w in windows])
    )


def _against(audit: AuditEffect, raises: bool) -> Floats:
    """For each account, the rate of 0 or 1 that would speak most against the change."""
    return _each(audit, lambda account: (account.feed.arm == audit.counted.arm) != raises)


def _of_unscored(audits: Sequence[AuditEffect], raising: Flags, stands: Stands) -> Iterator[str]:
    unscored = [_each(audit, unscored_share) for audit in audits]
    if not (unlike := _unlike(audits, unscored_share)):
        return
    worst, extras = [], _extra(audits, unscored)
    for audit, shares, (more, least), raises in zip(audits, unscored, extras, raising, strict=True):
        extra, rates = more / (1 - least), _rates(audit)
        if audit.counted.outcome.by_labels:
            rates = rates / np.maximum(1 - shares, 1e-9)
        worst.append(effect_of(audit.counted, rates + extra * (_against(audit, raises) - rates)))
    if not stands(worst):
        yield (
            f"Unscored posts could explain it: they ranged {unlike}, and the result depends on "
            "what the extra ones held."
        )


def _of_lost(audits: Sequence[AuditEffect], raising: Flags, change: stats.Change) -> Iterator[str]:
    """Whether any feeds that the lost accounts might have had would reverse the change."""
    worst, lost, planned = [], 0, 0
    for audit, raises in zip(audits, raising, strict=True):
        own, arms = audit.counted, []
        everyone = own.planned if isinstance(own, Contrast) else own.outcome.accounts
        for place, rate in enumerate(audit.effect.rates):
            gone = [a.lost for a in everyone if (a.feed.arm != own.arm) == place]
            arms.append(rate + np.mean(gone) * ((place == raises) - rate))
            lost, planned = lost + sum(gone), planned + len(gone)
        lifted = np.log(np.maximum(arms, 1e-9))
        worst.append(lifted[0] - lifted[1] if len(arms) > 1 else arms[0])
    if lost and np.where(raising, 1, -1) * abs(change.weights) @ worst <= 0:
        yield lost_words(lost, planned)
