"""The findings in plain words: the answer, how far to trust it, and a section for each question."""

from collections.abc import Iterator
from dataclasses import dataclass

from farm.analysis.contrast import Contrast
from farm.analysis.findings import Comparison, Findings
from farm.analysis.measures import CLAIMS
from farm.analysis.outcomes import Outcome, sign
from farm.analysis.primary import Decision
from farm.analysis.provenance import about_of
from farm.analysis.words import goal_words
from farm.errors import counted
from farm.report.questions import QUESTIONS, Plain, Question
from farm.report.results import Result, result

_PLAIN = {
    name: plain
    for question in QUESTIONS
    for name, plain in (question.answers | question.related).items()
}


@dataclass(frozen=True, kw_only=True)
class Answer:
    """`text` is for any reader, and `evidence` has the figures. `shown` marks a firm finding.

    It is `of_group` if it is about one group of accounts by itself.
    """

    text: str
    shown: bool = False
    primary: bool = False
    of_group: bool = False
    evidence: Result | None = None


@dataclass(frozen=True)
class Section:
    question: Question
    title: str
    comparisons: list[Comparison]
    answers: list[Answer]


def main_question(findings: Findings) -> str:
    """The campaign's own wording, unless flags have changed what is asked."""
    asked, stated = findings.question, about_of(findings.study.manifest).question
    if stated and not asked.exploratory:
        return stated
    goal = goal_words(asked)
    if asked.primary == "group_ratio":
        return f"Does the feed pull {_groups(findings)} accounts into {goal} differently?"
    question = next((q for q in QUESTIONS if asked.primary in (*q.answers, *q.related)), None)
    return ((question and question.headline) or QUESTIONS[0].asks).format(goal=goal)


def main_answers(findings: Findings) -> list[tuple[Decision, Answer]]:
    """One for each verdict."""
    return [
        (decision, _decided(comparison, decision))
        for comparison in findings.comparisons
        for decision in comparison.decisions
    ]


def reliability(findings: Findings) -> Iterator[str]:
    """The few things that most decide how far the answer can be trusted."""
    study, trust = findings.study, findings.trust
    if failure := study.integrity.failure:
        yield f"Do not rely on these figures. {failure}"
    decisions = [decision for c in findings.comparisons for decision in c.decisions]
    yield from dict.fromkeys(cause for decision in decisions for cause in decision.causes)
    accounts = counted(len(findings.everyone), "account")
    if study.campaign is None:
        yield f"It is not recorded whether the {accounts} were assigned to arms at random."
    elif findings.question.exploratory:
        yield f"{accounts} were assigned to arms at random, but this test was chosen afterwards."
    else:
        yield f"{accounts} were assigned to arms at random, and the test was fixed beforehand."
    if "search" in study.schedule.lengths:
        yield "The accounts also searched, so this is not what the feed does unprompted."
    if trust.errors:
        whose = "a model's labels" if trust.model_labelled else "labels"
        yield f"The classifier was checked against {whose} for {trust.errors.items:,} posts."
    else:
        yield "A classifier judged the posts, and its judgements have not been checked by labels."
    yield from losses(findings)
    if study.integrity.status == "verified":
        yield "The data are as the run recorded them."


def losses(findings: Findings) -> Iterator[str]:
    if lost := sum(map(len, findings.lost.values())):
        yield f"{lost:,} of the accounts did not get far enough to be counted."


def sections(findings: Findings) -> list[Section]:
    """A section for each question that the study can speak to."""
    found, main = [], goal_words(findings.question)
    own = {id(comparison.contrast) for comparison in findings.comparisons}
    tracked = [c for each in findings.tracked.values() for c in each if id(c.contrast) not in own]
    for question in QUESTIONS:
        goals: dict[str, list[Comparison]] = {main: []}
        for comparison in findings.comparisons + (tracked if question.per_goal else []):
            goal = goal_words(comparison.contrast.question) if question.per_goal else main
            goals.setdefault(goal, []).append(comparison)
        for goal, comparisons in goals.items():
            answers = [
                answer
                for comparison in comparisons
                for answer in _answers(question, comparison)
                if id(comparison.contrast) in own or not answer.of_group
            ]
            if answers:
                title = question.asks.format(goal=goal, groups=_groups(findings))
                found.append(Section(question, title, comparisons, answers))
    return found


def _groups(findings: Findings) -> str:
    return " and ".join(findings.study.groups)


def _answers(question: Question, comparison: Comparison) -> Iterator[Answer]:
    contrast = comparison.contrast
    for name, plain in question.answers.items():
        outcomes = [found for found in comparison.outcomes if found.name == name]
        for found in outcomes:
            decision = next((d for d in comparison.decisions if d.group == found.group), None)
            if found.primary and decision:
                yield _decided(comparison, decision)
            else:
                yield _exploratory(found, contrast, plain)
        if comparison.decisions and name.endswith("retained"):
            yield from _never_entered(name, outcomes, contrast)


def _never_entered(name: str, outcomes: list[Outcome], contrast: Contrast) -> Iterator[Answer]:
    """Accounts that were not pulled in have no exit to measure, and a reader must be told so."""
    if "exit" not in contrast.study.schedule.lengths or not contrast.study.finished:
        return
    parts = {"": contrast} if name == "retained" else contrast.groups
    for group, own in parts.items():
        if group not in {o.group or "" for o in outcomes} and CLAIMS["retained"].absent(own):
            who = _accounts(group, contrast)
            text = f"It was not shown that {who} were pulled in, so leaving was not measured."
            yield Answer(text=text, of_group=bool(group))


def _decided(comparison: Comparison, decision: Decision) -> Answer:
    contrast, claim = comparison.contrast, CLAIMS[decision.outcome]
    found = next((o for o in comparison.outcomes if o.primary and o.group == decision.group), None)
    if decision.word == "interim":
        text = f"There is no answer yet for “{contrast.arm}”. The study is not complete."
        return Answer(text=text, primary=True)
    if found is None or decision.word == "none":
        return Answer(
            text=f"There is no answer for “{contrast.arm}”. {decision.refusal}", primary=True
        )
    above, below = (claim.sentence.replace("{more}", w) + "." for w in claim.directions or ("", ""))
    neither = f"It was not shown that {{arm}} and {{control}} differ in {claim.title}."
    plain = _PLAIN.get(found.name) or Plain(above, below, neither, _estimate)
    if decision.word == "equivalent":
        first = f"{found.equivalent}."
    elif decision.causes:
        significant = (decision.p or 0) <= contrast.question.alpha
        suggested = _said(plain, found, contrast, decision.direction or 1)
        first = _not_firm(suggested if significant else f"{found.equivalent}.")
    elif decision.rejected:
        first = _said(plain, found, contrast, decision.direction or 1)
    elif sought := {"up": 1, "down": -1}.get(contrast.question.direction):
        first = f"It was not shown that {_clause(_said(plain, found, contrast, sought))}."
    else:
        first = _said(plain, found, contrast, 0)
    return _answer([first, plain.size(found, contrast)], found, contrast, decision.rejected)


def _estimate(found: Outcome, _: Contrast) -> str | None:
    claim = CLAIMS[found.name]
    if found.estimate is None:
        return None
    return f"The best estimate is {claim.size.format(format(found.estimate, claim.form))}."


def _exploratory(found: Outcome, contrast: Contrast, plain: Plain) -> Answer:
    study, alpha = contrast.study, contrast.question.alpha
    leaning = found.direction or sign(found.estimate or 0)
    if found.refusal or (found.p is None and found.name != "terms"):
        untested = _clause(_said(plain, found, contrast, leaning or 1))
        first = f"This study cannot test whether {untested}."
        return _answer(
            [first, found.refusal or plain.size(found, contrast)], found, contrast, False
        )
    direction = leaning if found.p is not None and found.p <= alpha else 0
    doubts = list(_doubts(found, contrast)) if direction else []
    if direction and (study.integrity.failure or study.interim):
        doubts.append("The study is not complete, or its data failed their check.")
    said = _said(plain, found, contrast, direction)
    first = _not_firm(said) if doubts else said
    shown = direction != 0 and not doubts
    if shown and (found.p_holm or 0) > alpha:
        first, shown = f"{first[:-1]}, though among so many tests that could be chance.", False
    return _answer([first, plain.size(found, contrast), *doubts], found, contrast, shown)


def _answer(sentences: list[str | None], found: Outcome, contrast: Contrast, shown: bool) -> Answer:
    text = " ".join(filter(None, sentences))
    return Answer(
        text=text[0].upper() + text[1:],
        shown=shown,
        primary=found.primary,
        of_group=_group(found) is not None,
        evidence=result(found, contrast),
    )


def _group(found: Outcome) -> str | None:
    """The group, if the outcome is some measure's result for one group by itself."""
    return (
        found.group if found.name.removeprefix("group_") in _PLAIN.keys() - {found.name} else None
    )


def _doubts(found: Outcome, contrast: Contrast) -> Iterator[str]:
    """A result is no firmer for being exploratory: what would weaken a verdict weakens it."""
    yield from filter(None, [found.doubt])
    name = found.name
    if group := _group(found):
        name, contrast = name.removeprefix("group_"), contrast.groups[group]
    if claim := CLAIMS.get(name):
        contradiction = claim.contradiction(found, contrast)
        yield from [contradiction] if contradiction else claim.doubts(found, contrast)


def _not_firm(finding: str) -> str:
    return f"The test suggests that {_clause(finding)}, but the result is not firm."


def _clause(sentence: str) -> str:
    """A sentence as part of a longer one. A group's name, such as "UK", keeps its capitals."""
    first, rest = sentence.removesuffix(".").split(" ", 1)
    return f"{first if rest.startswith('accounts in “') else first.lower()} {rest}"


def _said(plain: Plain, found: Outcome, contrast: Contrast, direction: int) -> str:
    names = contrast.names(found) | {"arm": f"“{contrast.arm}”", "control": f"“{contrast.control}”"}
    template = (plain.neither, plain.above, plain.below)[direction]
    return template.format(accounts=_accounts(_group(found), contrast), **names)


def _accounts(group: str | None, contrast: Contrast) -> str:
    return f"{group or ''} accounts in “{contrast.arm}”".lstrip()
