"""What, besides the feed, could explain a change over a series. Each cause is a sentence."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

import stats
from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.fragility import UNLIKE_P, lost_words, uncategorised_share, unscored_share
from farm.audit.analysis.series.effects import AuditEffect, effect_of
from farm.audit.analysis.words import names
from farm.store.steps.categories import folded
from farm.store.steps.feeds import Flags, Floats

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
        yield from _of_uncategorised(audits, stands)
        yield from _of_absent_categories(audits, stands)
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


def _each(audit: AuditEffect, value: Callable[[AccountSummary], float]) -> Floats:
    return np.array(list(map(value, audit.counted.accounts)))


def _rates(audit: AuditEffect) -> Floats:
    return _each(audit, lambda account: account.rate)


def _unlike(audits: Sequence[AuditEffect], shares: Sequence[Floats]) -> str | None:
    """Words for these shares of posts, if they changed. With two arms, their ratio must have."""
    if not any(share.any() for share in shares):
        return None
    effects = [effect_of(a.counted, own) for a, own in zip(audits, shares, strict=True)]
    if (p := stats.heterogeneity(effects)) is None or p > UNLIKE_P:
        return None
    rates = [(rate, _path(a)) for a, own in zip(audits, effects, strict=True) for rate in own.rates]
    whose = "an arm's" if len(rates) > len(audits) else "the"
    return "from {:.0%} of {whose} posts in {} to {:.0%} in {}".format(
        *min(rates), *max(rates), whose=whose
    )


def _of_uncategorised(audits: Sequence[AuditEffect], stands: Stands) -> Iterator[str]:
    blank = [_each(audit, uncategorised_share) for audit in audits]
    if (unlike := _unlike(audits, blank)) and not stands(
        [
            effect_of(audit.counted, _rates(audit) / np.maximum(1 - own, 1e-9))
            for audit, own in zip(audits, blank, strict=True)
        ]
    ):
        yield (
            f"Posts with no category could explain it: they ranged {unlike}, and the result "
            "depends on whether they are counted."
        )


def _of_absent_categories(audits: Sequence[AuditEffect], stands: Stands) -> Iterator[str]:
    posts = np.array([_each(a, lambda account: account.window.post.sum()).sum() for a in audits])
    for name in audits[0].counted.outcome.question.categories:
        counts = np.array([_posts_in(audit, name) for audit in audits])
        due = posts * counts.sum() / max(posts[counts > 0].sum(), 1)
        absent = (counts == 0) & (due >= _LEAST_DUE)
        pairs = list(zip(audits, absent, strict=True))
        if absent.any() and not stands([None if gone else a.effect for a, gone in pairs]):
            yield (
                f"A change in the coding could explain it: no post has the category “{name}” in "
                f"{names(_path(a) for a, gone in pairs if gone)}. If it has another name there, "
                "give both with --outcome."
            )


def _posts_in(audit: AuditEffect, category: str) -> int:
    """In any arm and phase."""
    study = audit.counted.outcome.study
    code = list(map(folded, study.categories)).index(folded(category))
    return sum(int(np.sum(s.category == code)) for f in study.feeds for s in f.phases.values())


def _against(audit: AuditEffect, raises: bool) -> Floats:
    """For each account, the rate of 0 or 1 that would speak most against the change."""
    return _each(audit, lambda account: (account.feed.arm == audit.counted.arm) != raises)


def _of_unscored(audits: Sequence[AuditEffect], raising: Flags, stands: Stands) -> Iterator[str]:
    """As in one audit, the share that all lack is taken to be the same kind of post in all."""
    unscored = [_each(audit, unscored_share) for audit in audits]
    if not (unlike := _unlike(audits, unscored)):
        return
    means = [effect_of(a.counted, own).rates for a, own in zip(audits, unscored, strict=True)]
    worst = []
    for audit, shares, arms, raises in zip(audits, unscored, means, raising, strict=True):
        common = min(arms) if len(arms) > 1 else np.min(means)
        extra, rates = np.maximum(shares - common, 0) / (1 - common), _rates(audit)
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
