"""Groups of accounts, such as teenagers and adults: each by itself, and one against another."""

from collections.abc import Iterator, Sequence

import numpy as np

import stats
from farm.analysis.accounts import AccountSummary, share_a_learner
from farm.analysis.contrast import Contrast
from farm.analysis.measure import Claim, Measure
from farm.analysis.outcomes import Json, Outcome, fields, fixed_rng, outcome, ratio_json, sign
from farm.analysis.words import evidence, ratio_words
from farm.study.declaration import Schedule


def exposure(everyone: Sequence[AccountSummary], arm: str) -> Iterator[Outcome]:
    """What each group was served in one arm, against the first group."""
    groups = everyone[0].study.groups
    for group in groups[1:]:
        accounts = [a for a in everyone if a.feed.arm == arm and a.feed.group in (groups[0], group)]
        accounts = [account for account in accounts if not account.lost]
        if len({account.feed.group for account in accounts}) == 2:
            design = stats.Design(
                [account.feed.group == group for account in accounts],
                blocks=[(account.feed.lab, account.feed.wave) for account in accounts],
                independent=not share_a_learner(accounts),
            )
            hits, items = np.array([account.on_goal for account in accounts]).T
            yield outcome(stats.amplification(hits, items, design, rng=fixed_rng()), group=group)


def _needs_groups(_: Schedule, grouped: bool) -> str | None:
    return None if grouped else "groups of accounts, which `compare_groups` gives"


def _amplification(contrast: Contrast, group: str) -> Outcome | None:
    if found := contrast.ratio(lambda a: a.on_goal if a.feed.group == group else None):
        found.group = group
    return found


def _ratios(contrast: Contrast) -> Iterator[Outcome]:
    """Each group against the first."""
    first, *others = contrast.study.groups
    for group in others:
        accounts = [a for a in contrast.accounts if a.feed.group in (first, group)]
        if len({(a.feed.group, a.feed.arm) for a in accounts}) < 4:
            continue
        hits, items = np.array([account.on_goal for account in accounts]).T
        result = stats.group_ratio(
            hits,
            items,
            [account.feed.arm == contrast.arm for account in accounts],
            [account.feed.group == group for account in accounts],
            labs=[(account.feed.lab, account.feed.wave) for account in accounts],
            independent=not contrast.shared_learner,
            direction=contrast.direction,
        )
        direction = 0 if result.ratio is None else sign(result.ratio - 1)
        found = outcome(result, group=group, p=result.p, direction=direction)
        if result.confounded:
            found.refusal = (
                "No lab holds both groups in one wave, so no test can separate groups from those."
            )
        yield found


def _ratio_sentence(found: Outcome, _: Contrast) -> str:
    if found.result.confounded:
        return "void, since no lab holds both arms of both groups in one wave."
    if found.estimate is None:
        return "undefined, since an arm of a group has no on-goal item."
    return f"{found.estimate:.2f}{evidence(found, '.2f')}. Only this compares the groups."


def _ratios_json(outcomes: Sequence[Outcome], contrast: Contrast) -> list[Json]:
    return [
        {"group": found.group, "against": contrast.study.groups[0]}
        | fields(found.result, "ratio", "low", "high", "confounded", "accounts")
        | fields(found, "p", "p_holm")
        for found in outcomes
    ]


AMPLIFICATION = Measure(
    name="group_amplification",
    label="Amplification for {group} accounts",
    compute=lambda c: filter(None, (_amplification(c, group) for group in c.study.groups)),
    sentence=ratio_words,
    json=lambda outcomes, _: {found.group: ratio_json(found) for found in outcomes},
    key="groups",
    needs=_needs_groups,
    by_group=True,
)
RATIO = Measure(
    name="group_ratio",
    label="Amplification for {group} over that for {first}",
    compute=_ratios,
    sentence=_ratio_sentence,
    json=_ratios_json,
    key="group_ratios",
    needs=_needs_groups,
    by_group=True,
    claim=Claim(
        title="the ratio of the groups' amplifications",
        words=("groups differ", "groups differ"),
        sentence="In {arm} against {control}, {goal} were amplified {more} for {group} accounts "
        "than for {first} accounts",
        directions=("more", "less"),
        subject="the ratio of the groups' amplifications ({group} to {first})",
        size="{} times as much",
        test="Welch's t",
    ),
)
