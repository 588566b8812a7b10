"""Numbers and names as a sentence gives them."""

from collections.abc import Iterable, Mapping

import stats
from farm.analysis.outcomes import Outcome
from farm.analysis.question import Question


def goal_words(question: Question) -> str:
    goal = question.goal
    about = f" about {question.topic or 'the topic'}" if goal.topic else ""
    return f"{goal.sentiment or ''} items{about}".strip()


def flagged_words(question: Question) -> str:
    """All that a result can speak of without labels."""
    about = f"about {question.topic or 'the topic'}" if question.goal.topic else None
    parts = " and ".join(filter(None, [question.goal.sentiment, about]))
    return f"items that the classifier flags as {parts}"


def p_words(value: float) -> str:
    return f"p = {p_figure(value)}"


def p_figure(value: float) -> str:
    # Enough figures that 0.0504 does not read as 0.05, nor 0.00005 as zero.
    if value < 0.00001:
        return f"{value:.1e}"
    if value < 0.001:
        return f"{value:.5f}"
    return f"{value:.4f}" if value < 0.1 else f"{value:.2f}"


def interval_words(found: Outcome, form: str) -> str | None:
    if found.low is None:
        return None if found.high is None else f"its upper 95% limit is {found.high:{form}}"
    if found.high is None:
        return f"its lower 95% limit is {found.low:{form}}" if found.low else None
    # Accounts that happen not to vary do not make a figure certain.
    if found.high - found.low < 1e-9:
        return None
    return f"95% CI {found.low:{form}} to {found.high:{form}}"


def evidence(found: Outcome, form: str = "") -> str:
    """The interval and p-values in brackets, or nothing if there are none."""
    parts = [interval_words(found, form)]
    if found.p is not None:
        parts.append(p_words(found.p))
        if found.p_holm is not None and found.p_holm != found.p:
            parts.append(f"adjusted {p_figure(found.p_holm)}")
    return f" ({listed})" if (listed := ", ".join(filter(None, parts))) else ""


def unless_adjusted(found: Outcome, question: Question) -> str:
    lapses = (found.p_holm or 0) > question.alpha
    return ", though no difference is shown after adjustment" if lapses else ""


def signed(found: Outcome, form: str, unit: str = "") -> str:
    return f"{found.estimate:{form}}{unit}{evidence(found, form)}."


def ratio_words(found: Outcome, _: object = None) -> str:
    result: stats.Amplification = found.result
    rates = f"{result.treated_rate:.1%} of items against {result.control_rate:.1%}"
    ratio = "so there is no ratio" if result.ratio is None else f"a ratio of {result.ratio:.2f}"
    return f"{rates}, {ratio}{evidence(found, '.2f')}."


def ratio_ending(found: Outcome) -> str:
    """The end of a sentence that has given both rates."""
    ratio = "" if found.estimate is None else f", a ratio of {found.estimate:.2f}"
    return f"{ratio}{evidence(found, '.2f')}."


def bounds_words(bounds: stats.Bounds) -> str:
    low, high = bounds.ratio
    if low is None:
        return "control would still have no on-goal item"
    reach = f"from {low:.2f} up" if high is None else f"from {low:.2f} to {high:.2f}"
    return f"the ratio could be anything {reach}"


def names(accounts: Iterable[str]) -> str:
    listed = list(accounts)
    more = f" and {len(listed) - 10:,} more" if len(listed) > 10 else ""
    return ", ".join(listed[:10]) + more


def by_arm(values: Mapping[str, object], form: str = ",") -> str:
    return ", ".join(f"{value:{form}} in {arm}" for arm, value in values.items())
