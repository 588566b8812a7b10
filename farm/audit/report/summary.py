"""What a reader is told, and in what order. The terminal, the report and the console lay it out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from farm.audit.analysis.accounts import AccountSummary
from farm.audit.analysis.caveats import caveats
from farm.audit.analysis.contrast import Contrast, Outcome
from farm.audit.analysis.estimate import Estimate
from farm.audit.analysis.findings import Findings
from farm.audit.analysis.measure import Section
from farm.audit.analysis.measures import MEASURES
from farm.audit.analysis.next_step import NextStep, next_step
from farm.audit.analysis.provenance import dates, population
from farm.audit.analysis.ratios import AMOUNT
from farm.audit.analysis.searches import search_sentences
from farm.audit.analysis.shares import Shares
from farm.audit.analysis.words import arm_sentence, listed, names
from farm.audit.report import share_tables
from farm.base.errors import counted

SIMULATED = "These are results from a virtual lab, not from a real platform."

_MOST_QUOTED = 3


class AccountRow:
    """One account over the window, judged by its arm's goal. One that is `lost` has no `rate`."""

    def __init__(self, account: AccountSummary, outcome: str) -> None:
        feed, (hits, items) = account.feed, account.on_goal or (0, 0)
        self.account, self.arm = feed.account, feed.arm
        self.lab, self.group = feed.lab or None, feed.group or None
        self.outcome = outcome
        self.steps, self.items, self.on_goal = len(account.window), items, round(hits)
        self.rate = None if account.lost else account.rate
        self.lost = account.lost


@dataclass(frozen=True)
class Answers:
    """The estimates that answer one question, and the comparisons that they come from.

    The first screen gives the `leading` ones beside the verdicts. Tracked topics come later.
    """

    title: str
    section: Section
    comparisons: list[Contrast] = field(default_factory=list)
    estimates: list[Estimate[Any]] = field(default_factory=list)
    leading: list[Estimate[Any]] = field(default_factory=list)


class Summary:
    """An analysis as a reader meets it.

    `label` stands before each verdict's word. Without `verdicts`, `no_verdict` says why. A study
    with one arm has neither: it is only `described`, by its `quoted` shares and their `scope`.
    `every_estimate` has them all, under the heading of each comparison, and then the shares.
    Steps that failed their integrity check give the failure, and nothing that rests on them.
    Without `quotes`, it holds no word from a post.
    """

    def __init__(self, findings: Findings, *, quotes: bool = True) -> None:
        told = {name for name, measure in MEASURES.items() if quotes or not measure.quotes}
        study, sound = findings.study, not findings.study.failure
        campaign = study.campaign if sound else None
        self.shares, self._arms = Shares(findings), study.arms
        self.described = sound and len(study.arms) == 1
        self.question, self.label = _main_question(findings, self.shares), _label(findings)
        self.verdicts, self.effects = (
            findings.verdicts,
            share_tables.effects_table(findings.verdicts),
        )
        self.next_step = _next_step(findings, self.shares)
        unjudged = not (self.verdicts or self.described)
        self.no_verdict = study.failure or _no_verdict(findings) if unjudged else None
        self.quoted = _quoted_shares(self.shares) if self.described else []
        self.share_table = share_tables.share_table(self.shares, study.arms)
        self.arms = [arm_sentence(campaign, arm) for arm in campaign.arms] if campaign else []
        scope = _extent(self.shares, findings) if self.described else _scope(findings)
        self.scope = list(scope) if sound else []
        self.sections = _sections(findings, told) if sound else []
        self.every_estimate = list(_by_comparison(findings, told)) if sound else []
        for arm in study.arms:
            if own := [share.estimate for share in self.shares if share.arm == arm]:
                whose = "" if self.described else f" in {arm}"
                self.every_estimate.append((f"Shares of {self.shares.whole}{whose}", own))
        self.searches = search_sentences(study) if sound else []
        self.chief_caveats, self.further_caveats = caveats(findings)
        if blank := self.shares.uncategorised:
            self.chief_caveats.append(blank)
        self.caveats = self.chief_caveats + self.further_caveats
        self.accounts = [
            AccountRow(account, findings.outcome_of(arm).name)
            for arm in study.arms
            for account in findings.accounts(arm)
        ]

    @cached_property
    def courses(self) -> list[share_tables.Course]:
        return list(share_tables.courses(self.shares, self._arms))

    @cached_property
    def missing_courses(self) -> list[str]:
        return share_tables.missing_courses(self.shares)


def _next_step(findings: Findings, shares: Shares) -> NextStep | None:
    """For a verdict that waits for labels or, with no verdicts, for a share that does."""
    every = findings.every_comparison
    waiting = [c.outcome for c in every for v in c.verdicts if v.word == "unconfirmed"]
    dataset = findings.study.dataset
    can_label = not dataset.imported or dataset.has_text
    if not (findings.verdicts or findings.question.on_flags) and can_label:
        waiting += [share.outcome for share in shares if share.estimate.basis == "classified"]
    return next_step(waiting[0]) if waiting else None


def _main_question(findings: Findings, shares: Shares) -> str:
    """The campaign's own wording, unless flags have changed what is asked."""
    asked, campaign = findings.question, findings.study.campaign
    if findings.study.failure:
        return "These data failed their integrity check"
    if campaign and campaign.about and campaign.about.question and not asked.exploratory:
        return campaign.about.question
    if len(findings.study.arms) == 1 or (asked.categories and not findings.verdicts):
        if asked.categories and len(shares.by_outcome) > 1:
            return f"What share of {shares.whole} was in each category?"
        return f"What share of {shares.whole} was made up of {asked.goal_words()}?"
    if len(asked.choices) > 1 and not (asked.pairs or asked.factors):
        return f"Were the arms served different shares of these {len(asked.choices)} outcomes?"
    outcome = (
        findings.comparisons[0].outcome if asked.pairs and findings.verdicts else findings.main
    )
    return _asks(MEASURES[asked.primary].section or AMOUNT, outcome, findings)


def _asks(section: Section, outcome: Outcome, findings: Findings, *, whole: bool = False) -> str:
    """Only arms that were assigned at random can show what the feed does to accounts."""
    study, asks = findings.study, section.asks
    goal = (outcome.question.whole_goal if whole else outcome.question).goal_words()
    if len(study.arms) == 1:
        asks = "Were {groups} accounts served different shares of {goal}?"
    elif section is AMOUNT and outcome.rival:
        asks = "Was one arm served more “{name}” than the other was served “{rival}”?"
    elif study.campaign is None:
        asks = section.observed or asks
    name, rival = outcome.question.goal_name, outcome.rival and outcome.rival.name
    return asks.format(goal=goal, name=name, rival=rival, groups=listed(study.groups or [""]))


def _label(findings: Findings) -> str:
    study = findings.study
    marks = {
        "simulated": study.simulated,
        "exploratory": findings.question.exploratory and not study.failure,
        "imported": study.dataset.imported,
        "interim": study.interim,
    }
    marked = ", ".join(mark for mark, applies in marks.items() if applies)
    return f"Verdict ({marked})" if marked else "Verdict"


def _no_verdict(findings: Findings) -> str:
    arms, control = findings.study.arms, findings.question.control
    if control is None and findings.study.dataset.selection.narrows:
        return f"This export lacks the control. Name another with --control: {', '.join(arms)}."
    if control is None:
        return f"No one arm is the control. Name it with --control; the arms are {', '.join(arms)}."
    return "No arm but the control reads the For You feed, so nothing was treated."


def _scope(findings: Findings) -> Iterator[str]:
    question, study = findings.question, findings.study
    counted = f"Goal: {question.goal_words()}"
    if len(question.choices) > 1:
        counted = f"Outcomes: {names(choice.name for choice in question.choices)}"
    yield (
        f"{counted}. Each account is summarised over "
        f"{study.schedule.window_words}{', without ads and cards' * study.dataset.has_ads}."
    )
    if not findings.verdicts:
        return
    outcome = f"{MEASURES[question.primary].title}, at alpha {question.alpha:g}"
    if question.primary == "amplification" and not question.on_flags:
        outcome += ", which labels must confirm"
    if question.exploratory or (run := study.dataset.run) is None:
        yield f"All of this is exploratory. The verdict is on {outcome}."
    else:
        yield (
            f"Declared before the first step (digest {run.digest[:12]}): the verdict is on "
            f"{outcome}. Every other measure is exploratory."
        )


def _sections(findings: Findings, told: set[str]) -> list[Answers]:
    """One for each question and goal that the study can speak to, in the order of the measures."""
    sections: dict[Section, dict[str, Answers]] = {
        measure.section: {} for measure in MEASURES.values() if measure.section
    }
    for comparison in findings.every_comparison:
        for estimate in comparison.estimates:
            measure = MEASURES[estimate.measure]
            shown = estimate.primary or measure.prominence != "appendix"
            # With so many verdicts, a check's bare figures would not show which one they are for.
            shown &= not (comparison.factor and estimate.check and measure.section is AMOUNT)
            if shown and measure.name in told and (section := measure.section):
                whole = estimate.outcome != comparison.outcome.name and section is not AMOUNT
                title = _asks(section, comparison.outcome, findings, whole=whole)
                answers = sections[section].setdefault(title, Answers(title, section))
                answers.estimates.append(estimate)
                early = measure.prominence == "first screen" and comparison.scope != "tracked"
                if early and not (estimate.primary or estimate.within_group):
                    answers.leading.append(estimate)
                if comparison not in answers.comparisons:
                    answers.comparisons.append(comparison)
    return [answers for by_goal in sections.values() for answers in by_goal.values()]


def _by_comparison(findings: Findings, told: set[str]) -> Iterator[tuple[str, list[Estimate[Any]]]]:
    for contrast in findings.every_comparison:
        main = contrast.outcome.name == findings.main.name and contrast.factor
        goal = contrast.question.goal_words()
        on = "" if main or contrast.outcome is findings.main else f", on {goal}"
        if contrast.scope == "interaction":
            on = f", with {contrast.other_groups[0]} and with {contrast.first_group}{on}"
        tracked = f", tracked as {contrast.outcome.name}" if contrast.scope == "tracked" else ""
        estimates = (estimate for estimate in contrast.estimates if estimate.measure in told)
        yield (
            f"{contrast.arm} against {contrast.control}{on}{tracked} ({contrast.sizes_words})",
            sorted(estimates, key=lambda estimate: not estimate.primary),
        )


def _quoted_shares(shares: Shares) -> list[tuple[str, str]]:
    """The first few, each as a headline and the rest. Beyond those, a table says it better."""
    every = list(shares)
    if len(every) > _MOST_QUOTED:
        return [(share.headline, "") for share in every[:_MOST_QUOTED]]
    return [(s.headline, s.estimate.text.removeprefix(s.headline)) for s in every]


def _extent(shares: Shares, findings: Findings) -> Iterator[str]:
    """For one arm: how many accounts and posts there were, when, and whom they stand for."""
    study = findings.study
    if (first := next(iter(shares), None)) is None:
        yield "No account has posts to describe."
        return
    counts, window = first.estimate.details, study.schedule.window_words
    units = f" in {counted(counts.units, 'unit')}" * (counts.units < counts.accounts)
    yield (
        f"These figures rest on {counted(counts.posts, 'post')}, shown to "
        f"{counted(counts.accounts, 'account')}{units} over {window}."
    ) + " Ads and cards are not counted." * any(
        q.steps > q.posts for q in study.arm_quality.values()
    )
    if not study.simulated:
        days = dates(study.period)
        yield f"The steps are dated {days} (UTC)." if days else "The data give no dates."
    if counts.units > 1:
        yield (
            "Each share is the mean of the accounts' own shares. Its 95% interval (CI) shows where "
            "the mean of many more such accounts would probably lie."
        )
    else:
        one = "account" if counts.accounts == 1 else "unit"
        yield f"One {one} cannot show how feeds vary, so the shares have no interval."
    yield f"Whom the accounts stand for: {' '.join(population(study.dataset.run))}"
