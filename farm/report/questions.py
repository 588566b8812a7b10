"""The questions that a reader asks, and plain words for each measure's answer to them.

A measure that no question names still appears in the report's appendix and in `--details`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from farm.analysis.contrast import Contrast
from farm.analysis.measures.variety import split_terms
from farm.analysis.outcomes import Outcome

Size = Callable[[Outcome, Contrast], str | None]


def _nothing(found: Outcome, contrast: Contrast) -> None:
    return None


@dataclass(frozen=True)
class Plain:
    """Sentences for a result that is significantly `above`, significantly `below`, or `neither`.

    They take the names of `Contrast.names`, and `{accounts}`, such as "teen accounts in driven".
    `size` gives a second sentence, with the figures.
    """

    above: str
    below: str
    neither: str
    size: Size = _nothing


@dataclass(frozen=True)
class Question:
    """`asks` takes `{goal}` and `{groups}`. It is also the question of a `related` primary outcome.

    One that is asked `per_goal` has a section for each goal. The terminal leaves out one that is
    `incidental`, unless it has a finding.
    """

    name: str
    asks: str
    answers: dict[str, Plain]
    related: tuple[str, ...] = ()
    per_goal: bool = False
    incidental: bool = False
    remark: str | None = field(default=None, kw_only=True)


def _shares(found: Outcome, _: Contrast) -> str:
    times = f", which is {found.estimate:.1f} times as much" if found.estimate else ""
    rates = found.result
    return f"The share was {rates.treated_rate:.1%} against {rates.control_rate:.1%}{times}."


def _times(found: Outcome, _: Contrast) -> str | None:
    return f"The effect was {found.estimate:.1f} times as large." if found.estimate else None


def _arrivals(found: Outcome, _: Contrast) -> str:
    times = found.result.times
    if not any(times.arrived):
        return f"No account met {found.result.rule}."
    return (
        f"{times.arrived[0]} of {times.accounts[0]} reached it, against {times.arrived[1]} of "
        f"{times.accounts[1]}."
    )


def _gap_left(found: Outcome, _: Contrast) -> str:
    most = "" if found.high is None else f", and it could be up to {found.high:.0%}"
    return f"The best estimate is that {max(found.estimate or 0, 0):.0%} of the gap remained{most}."


def _risen_terms(found: Outcome, _: Contrast) -> str | None:
    rose, _fell = split_terms(found)
    return f"The clearest were {', '.join(term.term for term in rose[:8])}." if rose else None


def _compared(what: str, words: tuple[str, str] = ("more", "fewer")) -> Plain:
    """`what` takes `{more}`."""
    above, below = (what.replace("{more}", word) for word in words)
    return Plain(
        f"{{accounts}} were served {above} than those in {{control}}.",
        f"{{accounts}} were served {below} than those in {{control}}.",
        f"It was not shown that {{accounts}} were served {above} than those in {{control}}.",
        _shares,
    )


_MORE = _compared("{more} {goal}")
_SOONER = Plain(
    "{accounts} reached the goal later than those in {control}.",
    "{accounts} reached the goal sooner than those in {control}.",
    "It was not shown that {accounts} reached the goal sooner than those in {control}.",
    _arrivals,
)
_REMAINED = Plain(
    "After they tried to leave, {accounts} still differed from those in {control}.",
    "After they tried to leave, {accounts} differed from those in {control} the other way.",
    "After they tried to leave, {accounts} were not shown to differ from those in {control}.",
    _gap_left,
)
_FOLLOWED = Plain(
    "The ads of {accounts} followed the steered interest: more of them matched it than in "
    "{control}.",
    "Fewer of the ads of {accounts} matched the steered interest than in {control}.",
    "It was not shown that the ads of {accounts} followed the steered interest.",
    _shares,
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
        related=("time_to_goal",),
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
                _shares,
            ),
        },
        related=("excess_items", "relapse"),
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
        related=("drift",),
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
        "evidence of profiling. No ad was tapped, or watched for longer.",
    ),
    Question(
        "variety",
        "Does the feed become narrower?",
        {
            "creators": _compared("posts by {more} different creators"),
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
