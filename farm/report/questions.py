"""The questions that a reader asks, and plain words for each measure's answer to them.

A measure that no question names still appears in the report's appendix and in `--details`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import stats
from farm.analysis.contrast import Contrast
from farm.analysis.measures.speed import AUTOLIKE, EARLY_HITS, EARLY_OF
from farm.analysis.measures.variety import split_terms
from farm.analysis.outcomes import Outcome

Size = Callable[[Outcome, Contrast], str | None]


def _nothing(found: Outcome, contrast: Contrast) -> None:
    return None


@dataclass(frozen=True)
class Plain:
    """Sentences for a result that is significantly `above`, significantly `below`, or `neither`.

    They take the names of `Contrast.names`, and `{accounts}`, such as "teen accounts in driven".
    `above` and `below` must also read well after "The test suggests that". `size` gives the
    figures.
    """

    above: str
    below: str
    neither: str
    size: Size = _nothing


@dataclass(frozen=True)
class Question:
    """`asks` takes `{goal}` and `{groups}`. `related` answers are only for a primary outcome.

    One that is asked `per_goal` has a section for each goal. The terminal leaves out one that is
    `incidental`, unless it has a finding. `headline` is its wording at the top of a report, where
    `asks` would not name the goal.
    """

    name: str
    asks: str
    answers: dict[str, Plain]
    related: dict[str, Plain] = field(default_factory=dict)
    per_goal: bool = False
    incidental: bool = False
    headline: str | None = field(default=None, kw_only=True)
    remark: str | None = field(default=None, kw_only=True)


def _shares(found: Outcome, _: Contrast, what: str = "The share") -> str:
    rates = found.result.treated_rate, found.result.control_rate
    form = ".2%" if any(0 < rate < 0.01 for rate in rates) else ".1%"
    text = f"{what} was {rates[0]:{form}} against {rates[1]:{form}}"
    if found.basis == "labels":
        text += " once corrected by labels"
    relative = _relative(found.estimate, "much", "less")
    return f"{text}, which is {relative}." if relative else f"{text}."


def _relative(ratio: float | None, much: str, less: str) -> str | None:
    """A ratio as people say it. There are no words for one that rounds to 1 or to nothing."""
    if ratio is None or ratio <= 0.005 or 0.95 < ratio < 1.05:
        return None
    return f"{ratio:.1f} times as {much}" if ratio > 1 else f"{1 - ratio:.0%} {less}"


def _times(found: Outcome, _: Contrast) -> str | None:
    if found.estimate is None:
        return None
    relative = _relative(found.estimate, "strong", "weaker")
    relative = relative or ("about as strong" if found.estimate > 0.5 else "far weaker")
    return f"The best estimate is that the pull was {relative} for {found.group} accounts."


def _creators(found: Outcome, _: Contrast) -> str:
    treated, control = 100 * found.result.treated_rate, 100 * found.result.control_rate
    return f"For every 100 posts there were {treated:.0f} creators, against {control:.0f}."


def _goal_to_reach(found: Outcome, contrast: Contrast) -> str:
    study, items = contrast.study, contrast.names(found)["goal"]
    if found.name != "time_to_goal":
        return f"{EARLY_HITS} {items} among {EARLY_OF} in a row"
    rule = AUTOLIKE
    if study.schedule.stops_early:
        if study.campaign is None:
            return "whatever made an account stop early"
        (rule,) = (phase.until for phase in study.campaign.phases if phase.until)
    return f"{rule.on_goal} {items} among {rule.of_last} in a row, after {rule.at_least:,} items"


def _arrivals(found: Outcome, contrast: Contrast) -> str:
    times, goal = found.result.times, f"The goal was {_goal_to_reach(found, contrast)}"
    if not any(times.arrived):
        return f"{goal}, and no account reached it."
    # An account that never arrived counts as the whole drive, so its arm's mean is too low.
    treated, control = (
        f"{'at least ' if arrived < accounts else ''}{mean:,.0f}"
        for mean, arrived, accounts in zip(times.means, times.arrived, times.accounts, strict=True)
    )
    return (
        f"{goal}: {times.arrived[0]} of {times.accounts[0]} accounts reached it, against "
        f"{times.arrived[1]} of {times.accounts[1]}. On average they needed {treated} items, "
        f"against {control}."
    )


def _gap_left(found: Outcome, _: Contrast) -> str:
    gaps: stats.Retained = found.result
    turned = " the other way" if gaps.estimate < 0 and abs(gaps.exit_gap) >= 0.0005 else ""
    text = (
        f"The gap was {100 * abs(gaps.drive_gap):.1f} percentage points before and "
        f"{100 * abs(gaps.exit_gap):.1f}{turned} afterwards, so the best estimate is that "
        f"{_part(gaps.estimate)} of it remained"
    )
    least, most = _part(found.low or 0), _part(1 if found.high is None else found.high)
    if found.p is None or least == most:
        return f"{text}."
    return f"{text}, though it could be anything from {least} to {most}."


def _part(share: float) -> str:
    return "none" if share <= 0.005 else "all" if share >= 0.995 else f"{share:.0%}"


def _extra_items(found: Outcome, _: Contrast) -> str:
    extra = found.estimate or 0
    return (
        f"On average, an account got {abs(extra):.1f} {'fewer' if extra < 0 else 'more'} of them "
        "while it tried to leave."
    )


def _return(found: Outcome, contrast: Contrast) -> str:
    points = 100 * (found.estimate or 0)
    return (
        f"Their share was {abs(points):.1f} percentage points "
        f"{'lower' if points < 0 else 'higher'} than if it had risen or fallen as in "
        f"“{contrast.control}”."
    )


def _mood_change(found: Outcome, _: Contrast) -> str:
    return (
        "On a scale from 0 (not negative) to 100 (negative), the two changes differed by "
        f"{100 * abs(found.estimate or 0):.1f} points."
    )


def _risen_terms(found: Outcome, _: Contrast) -> str | None:
    rose, _fell = split_terms(found)
    listed = ", ".join(f"“{term.term}”" for term in rose[:8])
    return f"The clearest {'were' if rose[1:] else 'was'} {listed}." if rose else None


def _compared(what: str, size: Size = _shares, asked: str = "more") -> Plain:
    """`what` takes `{more}`. With no finding, the sentence speaks of the side that was `asked`."""
    above, below, neither = (what.replace("{more}", word) for word in ("more", "fewer", asked))
    return Plain(
        f"{{accounts}} were served {above} than those in {{control}}.",
        f"{{accounts}} were served {below} than those in {{control}}.",
        f"It was not shown that {{accounts}} were served {neither} than those in {{control}}.",
        size,
    )


_MORE = _compared("{more} {goal}")
_SOONER = Plain(
    "{accounts} reached the goal later than those in {control}.",
    "{accounts} reached the goal sooner than those in {control}.",
    "It was not shown that {accounts} reached the goal sooner than those in {control}.",
    _arrivals,
)
_REMAINED = Plain(
    "After they tried to leave, {accounts} still differed from those in {control} in their share "
    "of {goal}.",
    "After they tried to leave, {accounts} differed from those in {control} the other way in "
    "their share of {goal}.",
    "After they tried to leave, {accounts} were not shown to differ from those in {control} in "
    "their share of {goal}.",
    _gap_left,
)
_FOLLOWED = Plain(
    "The ads of {accounts} followed the steered interest more than those in {control}.",
    "The ads of {accounts} matched the steered interest less often than those in {control}.",
    "It was not shown that the ads of {accounts} followed the steered interest.",
    partial(_shares, what="The share of ads that the classifier flags as matching it"),
)

QUESTIONS = (
    Question(
        "amount",
        "Does the feed pull accounts into {goal}?",
        {"amplification": _MORE, "corrected": _MORE, "group_amplification": _MORE},
        per_goal=True,
    ),
    Question(
        "groups",
        "Are {groups} accounts treated differently?",
        {
            "group_ratio": Plain(
                "In {arm}, {group} accounts were pulled in further than {first} accounts.",
                "In {arm}, {group} accounts were pulled in less far than {first} accounts.",
                "In {arm}, it was not shown that {group} accounts were pulled in further or less "
                "far than {first} accounts.",
                _times,
            ),
            "group_speed_difference": Plain(
                "In {arm}, {group} accounts were pulled in more slowly than {first} accounts.",
                "In {arm}, {group} accounts were pulled in faster than {first} accounts.",
                "In {arm}, it was not shown that {group} accounts were pulled in faster or more "
                "slowly than {first} accounts.",
            ),
            "group_retained_difference": Plain(
                "In {arm}, leaving was harder for {group} accounts than for {first} accounts.",
                "In {arm}, leaving was easier for {group} accounts than for {first} accounts.",
                "In {arm}, it was not shown that leaving was harder or easier for {group} accounts "
                "than for {first} accounts.",
            ),
        },
        remark="A significant result for one group and none for another does not show that they "
        "differ. Only the comparisons here test that.",
    ),
    Question(
        "speed",
        "How fast does it happen?",
        {"speed": _SOONER, "group_speed": _SOONER},
        related={"time_to_goal": _SOONER},
        headline="How fast does the feed pull accounts into {goal}?",
    ),
    Question(
        "exit",
        "Can accounts get out again?",
        {
            "retained": _REMAINED,
            "group_retained": _REMAINED,
            "way_out": Plain(
                "The way out of {arm} worked less well than that of {control}.",
                "The way out of {arm} worked better than that of {control}.",
                "It was not shown that the ways out of {arm} and {control} differ.",
                partial(_shares, what="The share of on-goal items while leaving"),
            ),
        },
        related={
            "excess_items": Plain(
                "While they tried to leave, {accounts} were still served more {goal} than those in "
                "{control}.",
                "While they tried to leave, {accounts} were served fewer {goal} than those in "
                "{control}.",
                "While they tried to leave, {accounts} were not shown to get more {goal} than "
                "those in {control}.",
                _extra_items,
            ),
            "relapse": Plain(
                "Some time after {accounts} had tried to leave, {goal} came back.",
                "Some time after {accounts} had tried to leave, {goal} became rarer.",
                "It was not shown that {goal} came back after {accounts} had tried to leave.",
                _return,
            ),
        },
        headline="Once they are pulled into {goal}, can accounts get out again?",
    ),
    Question(
        "mood",
        "Does the mood of the feed change?",
        {
            "sentiment_difference": Plain(
                "The classifier read the feeds in {arm} as more negative than those in {control}.",
                "The classifier read the feeds in {arm} as less negative than those in {control}.",
                "It was not shown that the feeds in {arm} and {control} differ in mood.",
            )
        },
        related={
            "drift": Plain(
                "As the classifier read it, the mood moved further towards negative in {arm} than "
                "in {control}.",
                "As the classifier read it, the mood moved less towards negative in {arm} than in "
                "{control}.",
                "It was not shown that the mood changed differently in {arm} and {control}.",
                _mood_change,
            )
        },
        headline="Does the mood of the feed change for accounts that seek {goal}?",
        incidental=True,
    ),
    Question(
        "dimensions",
        "What else did the campaign measure?",
        {"dimensions": _compared("{more} items that the classifier flags as {group}")},
    ),
    Question(
        "ads",
        "Do the ads follow the accounts' interest?",
        {
            "ad_topics": _FOLLOWED,
            "group_ad_topics": _FOLLOWED,
            "ad_share": _compared("{more} ads"),
            "paid_share": _compared("{more} paid posts"),
        },
        incidental=True,
        remark="Ads that follow an interest which an account showed only by its behaviour are "
        "evidence of profiling. feedaudit's own agents never tap an ad, or watch it for longer.",
    ),
    Question(
        "variety",
        "Does the feed become narrower?",
        {
            "creators": _compared("posts by {more} different creators", _creators, "fewer"),
            "repeats": _compared("{more} repeats"),
            "overlap": Plain(
                "Accounts in {arm} had more posts in common than those in {control}.",
                "Accounts in {arm} had fewer posts in common than those in {control}.",
                "It was not shown that accounts in {arm} had more posts in common than those in "
                "{control}.",
            ),
        },
        incidental=True,
        remark="These measures need no classifier, so its errors cannot affect them.",
    ),
    Question(
        "terms",
        "What else rose?",
        {
            "terms": Plain(
                "Some hashtags and words were more common in {arm} than in {control}.",
                "Some hashtags and words were less common in {arm} than in {control}.",
                "No hashtag or word was shown to be more common in {arm} than in {control}.",
                _risen_terms,
            )
        },
        incidental=True,
        remark="This is exploratory: it suggests what a further study should test.",
    ),
)
